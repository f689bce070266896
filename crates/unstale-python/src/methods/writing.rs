//! The methods that change an index.

use unstale::command::source_at;
use unstale::{DaemonOptions, Error, Index, Source, SourceReport, SyncDetails, SyncOptions, VerifyOptions, Website};

use super::to_json;
use crate::arguments::Arguments;

type Setter = fn(Source, String) -> Source;

pub async fn add(mut index: Index, arguments: Arguments) -> Result<String, Error> {
    let source = source(&index, &arguments)?;
    if arguments.flag("sync")? {
        return to_json(&index.add(source).await?);
    }
    let mut added = SourceReport::default();
    added.name = index.add_without_sync(&source)?;
    let mut report = SyncDetails::default();
    report.sources.push(added);
    to_json(&report)
}

fn source(index: &Index, arguments: &Arguments) -> Result<Source, Error> {
    let mut source = source_at(arguments.required("target")?, index.folder());
    source = arguments.get("crawl")?.into_iter().fold(source, Source::crawl);
    let texts: [(&str, Setter); 9] = [
        ("name", Source::name),
        ("max_age", Source::max_age_text),
        ("preset", Source::preset),
        ("api", Source::api),
        ("category", Source::category),
        ("kind", Source::kind),
        ("ref", Source::reference),
        ("link", Source::link),
        ("table", Source::table),
    ];
    for (name, set) in texts {
        source = arguments.text(name)?.into_iter().fold(source, set);
    }
    source = arguments.list("include")?.into_iter().fold(source, Source::include);
    source = arguments.list("exclude")?.into_iter().fold(source, Source::exclude);
    source = arguments.pairs("headers")?.into_iter().fold(source, |source, (name, value)| source.header(name, value));
    Ok(arguments.pairs("labels")?.into_iter().fold(source, |source, (name, value)| source.label(name, value)))
}

pub async fn add_website(index: Index, arguments: Arguments) -> Result<String, Error> {
    let site: Website = arguments.required("site")?;
    to_json(&index.add_website(&site, arguments.flag("allow_private")?).await?)
}

pub async fn remove_website(index: Index, arguments: Arguments) -> Result<String, Error> {
    to_json(&index.remove_website(&arguments.required::<String>("source")?).await?)
}

pub async fn remove(index: Index, arguments: Arguments) -> Result<String, Error> {
    to_json(&index.remove(&arguments.required::<String>("source")?).await?)
}

pub async fn sync(index: Index, arguments: Arguments) -> Result<String, Error> {
    let options = SyncOptions {
        force: arguments.flag("force")?,
        dry_run: arguments.flag("dry_run")?,
        accept_removals: arguments.flag("accept_removals")?,
        accept_cost: arguments.flag("accept_cost")?,
        due: arguments.flag("due")?,
        shard: arguments.parsed("shard")?,
        roaming: arguments.flag("roaming")?,
        ..SyncOptions::default()
    };
    to_json(&index.sync_with(&arguments.list("sources")?, &options).await?)
}

pub async fn accept_removals(index: Index, arguments: Arguments) -> Result<String, Error> {
    to_json(&index.accept_removals(&arguments.required::<String>("source")?).await?)
}

pub async fn reprocess(index: Index, arguments: Arguments) -> Result<String, Error> {
    to_json(&index.reprocess(&arguments.list("sources")?).await?)
}

pub async fn request_check(index: Index, arguments: Arguments) -> Result<String, Error> {
    let urls: Option<Vec<String>> = arguments.get("urls")?;
    index.request_check(arguments.text("source")?.as_deref(), urls.as_deref()).await?;
    to_json(&())
}

pub async fn push_records(index: Index, arguments: Arguments, lines: Vec<u8>) -> Result<String, Error> {
    to_json(&index.push_records(&arguments.required::<String>("source")?, &lines).await?)
}

pub async fn delete_record(index: Index, arguments: Arguments) -> Result<String, Error> {
    let source: String = arguments.required("source")?;
    to_json(&index.delete_record(&source, &arguments.required::<String>("id")?).await?)
}

pub async fn verify(index: Index, arguments: Arguments) -> Result<String, Error> {
    let options = VerifyOptions {
        repair: arguments.flag("repair")?,
        take_over: arguments.flag("take_over")?,
        ..VerifyOptions::default()
    };
    to_json(&index.verify(options).await?)
}

pub async fn migrate(index: Index) -> Result<String, Error> {
    to_json(&index.migrate().await?)
}

pub async fn keep_fresh(index: Index, arguments: Arguments) -> Result<String, Error> {
    index.daemon(DaemonOptions { roaming: arguments.flag("roaming")? }).await?.run().await;
    to_json(&())
}
