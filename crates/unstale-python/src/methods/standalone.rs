//! The functions that need no index.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use unstale::{AuditOptions, Auditor, Collection, Error, ExtractOptions, Extractor, SimulateOptions};

use super::to_json;
use crate::arguments::{Arguments, usage};
use crate::session::Shared;

pub async fn audit(shared: Arc<Shared>, arguments: Arguments) -> Result<String, Error> {
    let auditor = Auditor::new(audit_options(&arguments)?).observe(shared.events.observer());
    let audit = match (arguments.get::<PathBuf>("file")?, arguments.text("kind")?) {
        (Some(file), None) => auditor.file(file).await?,
        (None, Some(kind)) => auditor.collection(collection(&kind, &arguments)?).await?,
        _ => return Err(usage("give either `file`, or `kind` with `url` and `collection`")),
    };
    let mut json = json!(audit);
    json["headline"] = audit.headline().into();
    to_json(&json)
}

fn audit_options(arguments: &Arguments) -> Result<AuditOptions, Error> {
    let mut options = AuditOptions::default();
    options.all = arguments.flag("all")?;
    options.pages = arguments.get("pages")?.unwrap_or(options.pages);
    options.text_field = arguments.text("text_field")?;
    options.url_field = arguments.text("url_field")?;
    options.requests_per_second = arguments.get("requests_per_second")?;
    options.cookies = arguments.get("cookies")?;
    options.ignore_robots = arguments.flag("ignore_robots")?;
    options.public_only = arguments.flag("public_only")?;
    options.accept_removals = arguments.flag("accept_removals")?;
    Ok(options)
}

fn collection(kind: &str, arguments: &Arguments) -> Result<Collection, Error> {
    let url: String = arguments.required("url")?;
    let collection = Collection::new(kind, &url, &arguments.required::<String>("collection")?)?;
    let collection = arguments.text("api_key")?.into_iter().fold(collection, Collection::api_key);
    Ok(arguments.text("namespace")?.into_iter().fold(collection, Collection::namespace))
}

pub async fn extract(arguments: Arguments) -> Result<String, Error> {
    let options = ExtractOptions {
        base: arguments.parsed("base")?,
        select: arguments.text("select")?,
        ignore: arguments.list("ignore")?,
    };
    to_json(&Extractor::new(options)?.extract(&arguments.required::<String>("target")?).await?)
}

pub async fn simulate(arguments: Arguments) -> Result<String, Error> {
    let trace: PathBuf = arguments.required("trace")?;
    let usual = SimulateOptions::default();
    let options = SimulateOptions {
        policy: arguments.parsed("policy")?,
        every: arguments.duration("every")?.unwrap_or(usual.every),
        sitemap: arguments.parsed("sitemap")?.unwrap_or(usual.sitemap),
        max_age: arguments.duration("max_age")?,
        min_interval: arguments.duration("min_interval")?,
        hours: arguments.get("hours")?,
        seed: arguments.get("seed")?.unwrap_or(usual.seed),
    };
    to_json(&tokio::task::spawn_blocking(move || unstale::simulate(trace, &options)).await??)
}

pub fn read_questions(arguments: &Arguments) -> Result<String, Error> {
    let path: String = arguments.required("path")?;
    let file = File::open(&path).map_err(|error| usage(format!("cannot read {path}: {error}")))?;
    let questions = unstale::read_questions(file, &path)?.into_iter();
    to_json(&questions.map(|it| json!({ "text": it.text, "relevant": it.relevant })).collect::<Value>())
}
