//! `audit`.

use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use console::{Alignment, Term, measure_text_width, pad_str, style};
use unstale::{AuditOptions, Auditor, Collection, StalePage};

use super::exit::{Error, Exit, Result};
use super::output::{Out, counted, number, plain};
use super::{Context, log};

/// The terminal shows this many pages, edits of each, and reasons for unconfirmed rows. The HTML report has more.
const SHOWN_PAGES: usize = 5;
const SHOWN_EDITS: usize = 2;
const SHOWN_REASONS: usize = 3;
/// The width of each side of an edit where standard output is no terminal, and the least on a narrow one.
const USUAL_COLUMN: usize = 46;
const NARROWEST_COLUMN: usize = 20;
/// The indent and the bar between the two sides take this many columns.
const MARGINS: usize = 6;

#[derive(Args)]
pub struct Audit {
    /// A file of rows: JSON Lines, JSON, CSV or Parquet
    #[arg(required_unless_present = "kind", conflicts_with_all = ["kind", "collection", "namespace"])]
    file: Option<PathBuf>,
    /// The database: chroma, pgvector, qdrant, weaviate, pinecone or milvus
    #[arg(long, requires_all = ["url", "collection"])]
    kind: Option<String>,
    /// The database's URL
    #[arg(long, env = "UNSTALE_SINK_URL", hide_env_values = true)]
    url: Option<String>,
    /// The collection, table, class or index
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,
    /// The schema, tenant, namespace or database that holds it
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// The database's key; one that may only read is enough
    #[arg(long, value_name = "KEY", env = "UNSTALE_SINK_KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// Check every row, and not a sample
    #[arg(long)]
    all: bool,
    /// The pages in the sample
    #[arg(long, value_name = "N", default_value_t = AuditOptions::default().pages, conflicts_with = "all")]
    pages: usize,
    /// Also write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The field with a row's text, if it has none of the usual names
    #[arg(long, value_name = "FIELD")]
    text_field: Option<String>,
    /// The field with a row's URL, such as metadata.origin
    #[arg(long, value_name = "FIELD")]
    url_field: Option<String>,
    /// The most requests a second to each host [default: as the host bears, from 4 up to 25]
    #[arg(long, value_name = "N")]
    requests_per_second: Option<f64>,
    /// A file of cookies, for a site that needs a login
    #[arg(long, value_name = "FILE")]
    cookies: Option<PathBuf>,
    /// Fetch what robots.txt bars, on a site of your own
    #[arg(long)]
    ignore_robots: bool,
    /// Refuse addresses on private networks
    #[arg(long)]
    public_only: bool,
    /// Count pages as gone even if so many went at once that the site may be at fault
    #[arg(long)]
    accept_removals: bool,
}

impl Audit {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        if let Some(report) = &self.html {
            self.check_report_path(report)?;
        }
        let auditor = Auditor::new(self.options()).observe(context.progress.observer());
        let audit = match &self.file {
            Some(file) => auditor.file(file).await?,
            None => auditor.collection(self.collection()?).await?,
        };
        context.progress.clear();
        audit.warnings.iter().for_each(|warning| log::warning(warning));
        // The report is written first, since a reader such as `head` may end the printing.
        let written = self.html.as_ref().map(|report| {
            let failed = |error| Error::failed(format!("cannot write {}: {error}", report.display()));
            std::fs::write(report, audit.html()).map_err(failed)
        });
        let mut out = Out::new();
        if context.json {
            out.json(&audit)?
        } else {
            print_audit(&mut out, &audit, self.file.is_none())?
        }
        out.finish()?;
        written.transpose()?;
        Ok(Exit::attention_if(audit.changed + audit.gone > 0))
    }

    /// Refuses, before the work, a report that would replace the rows or has no folder to go in.
    fn check_report_path(&self, report: &Path) -> Result<()> {
        let rows = self.file.as_ref().and_then(|file| file.canonicalize().ok());
        let has_folder = report.parent().is_some_and(|folder| folder.as_os_str().is_empty() || folder.is_dir());
        if rows.is_some() && rows == report.canonicalize().ok() {
            Err(Error::usage("--html names the file of rows; give the report another name"))
        } else if report.is_dir() || !has_folder {
            Err(Error::usage(format!("--html must name a file in a folder that exists, not {}", report.display())))
        } else {
            Ok(())
        }
    }

    fn options(&self) -> AuditOptions {
        let mut options = AuditOptions::default();
        options.all = self.all;
        options.pages = self.pages;
        options.text_field.clone_from(&self.text_field);
        options.url_field.clone_from(&self.url_field);
        options.requests_per_second = self.requests_per_second;
        options.cookies.clone_from(&self.cookies);
        options.ignore_robots = self.ignore_robots;
        options.public_only = self.public_only;
        options.accept_removals = self.accept_removals;
        options
    }

    fn collection(&self) -> Result<Collection> {
        let [kind, url, name] = [&self.kind, &self.url, &self.collection].map(|it| it.as_deref().unwrap_or_default());
        let mut collection = Collection::new(kind, url, name)?;
        if let Some(key) = &self.api_key {
            collection = collection.api_key(key);
        }
        if let Some(namespace) = &self.namespace {
            collection = collection.namespace(namespace);
        }
        Ok(collection)
    }
}

fn print_audit(out: &mut Out, audit: &unstale::Audit, has_sink: bool) -> io::Result<()> {
    out.line(style(audit.headline()).bold())?;
    let counts = [
        (audit.current, "current"),
        (audit.changed, "changed"),
        (audit.gone, "gone"),
        (audit.unconfirmed, "unconfirmed"),
        (audit.unknown, "unknown"),
    ];
    let counts = counts.iter().filter(|(rows, _)| *rows > 0).map(|(rows, state)| format!("{} {state}", number(*rows)));
    let pages = format!("{} of {}", number(audit.checked_pages), counted(audit.total_pages, "page"));
    let rest = if audit.checked_pages < audit.total_pages { "; --all checks the rest" } else { "" };
    out.line(format_args!("Rows on {pages}: {}{rest}", counts.collect::<Vec<_>>().join(", ")))?;
    for (reason, rows) in audit.unconfirmed_reasons().into_iter().take(SHOWN_REASONS) {
        out.line(format_args!("  {} unconfirmed: {}", number(rows), plain(reason)))?;
    }
    for page in audit.worst.iter().take(SHOWN_PAGES) {
        print_page(out, page)?;
    }
    if !audit.configuration.is_empty() {
        let then = if has_sink { "`unstale sync`, then `unstale verify --take-over`" } else { "`unstale sync`" };
        out.line(style(format!("\nTo keep it fresh, save this as unstale.toml and run {then}:\n")).bold())?;
        out.line(plain(audit.configuration.trim_end()))?;
    }
    Ok(())
}

fn print_page(out: &mut Out, page: &StalePage) -> io::Result<()> {
    let what = match &page.reason {
        Some(reason) => format!("{} gone: {}", counted(page.stale, "row"), plain(reason)),
        None => format!("{} of {} changed", number(page.stale), counted(page.rows, "row")),
    };
    out.line(format_args!("\n{}  {what}", plain(&page.url).cyan()))?;
    let column = |(_, columns): (u16, u16)| (usize::from(columns).saturating_sub(MARGINS) / 2).max(NARROWEST_COLUMN);
    let width = Term::stdout().size_checked().map_or(USUAL_COLUMN, column);
    for edit in page.edits.iter().take(SHOWN_EDITS) {
        let old = wrapped(&format!("- {}", edit.old), width);
        let new = wrapped(&if edit.new.is_empty() { "(removed)".into() } else { format!("+ {}", edit.new) }, width);
        for line in 0..old.len().max(new.len()) {
            let [left, right] = [&old, &new].map(|side| side.get(line).map_or("", String::as_str));
            let left = pad_str(left, width, Alignment::Left, None);
            out.line(format_args!("  {} │ {}", style(left).red(), style(right).green()))?;
        }
    }
    Ok(())
}

/// Breaks text into printable lines of at most `width` columns, between words where it can.
fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for character in unstale_core::printable(text).chars() {
        line.push(character);
        if measure_text_width(&line) > width {
            let last = line.len() - character.len_utf8();
            let rest = line.split_off(line.rfind(' ').filter(|space| *space > "- ".len()).unwrap_or(last));
            lines.push(std::mem::replace(&mut line, format!("  {}", rest.trim_start())));
        }
    }
    lines.push(line);
    lines
}
