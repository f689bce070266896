//! `add` and `remove`.

use std::path::{Path, absolute};

use clap::Args;
use unstale::{Index, Report, Source};

use super::exit::{Error, Exit, Result};
use super::output::{Out, counted, plain};
use super::{Context, flags, log, summary};

#[derive(Args)]
pub struct Add {
    /// A site (this folder and below), a sitemap, a feed or an llms.txt; a file, a folder or a glob; a git repository; or an s3://, postgres:// or kafka:// URL
    #[arg(value_name = "URL|PATH")]
    target: String,
    /// What to call the source [default: its host or file name]
    #[arg(long)]
    name: Option<String>,
    /// The promise: every page is checked at least this often, such as 6h [default: 7d]
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| flags::duration(text).map(|_| text.to_owned()))]
    max_age: Option<String>,
    /// Settings that suit a kind of content
    #[arg(long, value_parser = ["news", "inventory", "jobs", "pricing", "docs", "blog", "legal"])]
    preset: Option<String>,
    /// Read the site through its product's API: zendesk, confluence, wordpress, mediawiki or shopify
    #[arg(long, value_name = "NAME")]
    api: Option<String>,
    /// A label for its pages, which searches can filter by
    #[arg(long)]
    category: Option<String>,
    /// Take only paths that match this glob; may be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave out paths that match this glob; may be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Send this header, such as 'Authorization: Bearer ${TOKEN}'. In single quotes, the secret stays out of the file
    #[arg(long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// The table to follow, for a postgres:// URL
    #[arg(long)]
    table: Option<String>,
    /// What the target is, where its address and content do not tell
    #[arg(long, value_parser = ["site", "documents", "records", "git"])]
    kind: Option<String>,
    /// The branch, tag or commit of a git repository [default: the remote's HEAD]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// Where readers find its files, such as 'https://docs.example.com/{stem}/'
    #[arg(long, value_name = "TEMPLATE")]
    link: Option<String>,
    /// Give each of its pages this field, such as version=2.7; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    label: Vec<String>,
    /// Index this one URL only
    #[arg(long)]
    no_crawl: bool,
    /// Only write unstale.toml
    #[arg(long)]
    no_sync: bool,
}

impl Add {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let source = self.source(&context.dir)?;
        // The file is written first, so that a source that is refused leaves no new index behind.
        let name = Index::add_to_file(&context.dir, &source)?;
        if !self.no_sync {
            return first_sync(context, &name, source).await;
        }
        let mut out = Out::new();
        if context.json {
            out.json(&Report::default())?;
        } else {
            out.line(format_args!("added {} to unstale.toml; `unstale sync` will index it", plain(&name).bold()))?;
        }
        out.finish()?;
        Ok(Exit::Done)
    }

    fn source(&self, dir: &Path) -> Result<Source> {
        let mut source = source_at(self.target.clone(), dir).crawl(!self.no_crawl);
        source = self.name.iter().fold(source, Source::name);
        source = self.max_age.iter().fold(source, Source::max_age_text);
        source = self.preset.iter().fold(source, Source::preset);
        source = self.api.iter().fold(source, Source::api);
        source = self.category.iter().fold(source, Source::category);
        source = self.table.iter().fold(source, Source::table);
        source = self.include.iter().fold(source, Source::include);
        source = self.exclude.iter().fold(source, Source::exclude);
        source = self.kind.iter().fold(source, Source::kind);
        source = self.reference.iter().fold(source, Source::reference);
        source = self.link.iter().fold(source, Source::link);
        for label in &self.label {
            let (name, value) = label.split_once('=').ok_or_else(|| Error::usage("write --label as name=value"))?;
            source = source.label(name.trim(), value.trim());
        }
        for header in &self.header {
            let (name, value) = split_header(header)?;
            source = source.header(name, value);
        }
        Ok(source)
    }
}

/// Syncs the source that was just written. If that gives nothing, it says how to take the source out again.
async fn first_sync(context: &Context, name: &str, source: Source) -> Result<Exit> {
    let synced: Result<Report> = async { Ok(context.open().await?.add(source).await?) }.await;
    let gave_nothing = match &synced {
        Ok(report) => report.details.counts.pages == 0 && !report.problems.is_empty(),
        Err(_) => true,
    };
    let ended = synced.and_then(|report| summary::print(context, &report));
    if gave_nothing {
        log::note(&format!("`{name}` stays in unstale.toml; to drop it: unstale remove {name}"));
    }
    ended
}

/// The value is not echoed, as it may be a secret.
fn split_header(header: &str) -> Result<(String, String)> {
    let (name, value) = header.split_once(':').ok_or_else(|| Error::usage("write --header as 'Name: value'"))?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

/// Returns the source at a URL or path that a user gave, for the index in `dir`.
pub fn source_at(target: String, dir: &Path) -> Source {
    let target = as_written(target, dir);
    // A bare repository has no files of its own to read.
    let is_bare_repository = dir.join(&target).join("HEAD").is_file() && dir.join(&target).join("objects").is_dir();
    let source = Source::new(target);
    if is_bare_repository { source.kind("git") } else { source }
}

/// A path is typed relative to where the user stands, but written relative to the file.
fn as_written(target: String, dir: &Path) -> String {
    let target = url::Url::parse(&target)
        .ok()
        .and_then(|url| url.to_file_path().ok())
        .map_or(target, |it| it.display().to_string());
    let first = Path::new(&target).components().next().filter(|first| Path::new(first).exists());
    match (absolute(&target), absolute(dir)) {
        (Ok(path), Ok(dir)) if !target.contains("://") && first.is_some() => match path.strip_prefix(dir) {
            Ok(below) if below.as_os_str().is_empty() => ".".into(),
            below => below.unwrap_or(&path).display().to_string(),
        },
        _ => target,
    }
}

#[derive(Args)]
pub struct Remove {
    /// The source's name
    name: String,
}

impl Remove {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let report = context.open().await?.remove(&self.name).await?;
        if context.json {
            return summary::print(context, &report);
        }
        context.progress.clear();
        let mut out = Out::new();
        out.line(format_args!("removed {} and its {}", plain(&self.name).bold(), counted(report.removed, "page")))?;
        out.finish()?;
        Ok(summary::remarks(&report))
    }
}
