//! Standard error: the log, and the notes, warnings and errors of a command.
//!
//! Every line goes through [`write`], which hides secrets, drops control characters, and keeps clear of progress bars.

mod entry;

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::{LazyLock, OnceLock};

use clap::{ArgAction, Args, ValueEnum};
use console::Style;
use indicatif::MultiProgress;
use tracing::Level;
use tracing_subscriber::EnvFilter;
use unstale::{Index, Redactor};

pub use self::entry::Entry;

/// What is logged with no flag: unstale's warnings, and what `serve` and `mcp` say of their work. A target is matched
/// by its beginning, so `unstale` covers all of its crates and no library.
const DEFAULT_FILTER: &str = "unstale=warn,unstale::cli=info,unstale::http=info,unstale::mcp=info";
/// Comes before `RUST_LOG`, so that a setting meant for another program does not hide where `serve` listens.
const DAEMON_FILTER: &str = "unstale::cli=info";

static FORMAT: OnceLock<Format> = OnceLock::new();
/// Hides the secrets of the index, once that is open. A process opens only one.
static REDACTOR: OnceLock<Redactor> = OnceLock::new();
/// The progress bars, which are taken off the terminal while a line is written.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Args)]
pub struct LogFlags {
    /// Log each step on standard error; -vv logs each request and decision too. RUST_LOG is also read
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Global options")]
    verbose: u8,
    /// With json, each line on standard error is a JSON object
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", help_heading = "Global options")]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Starts the log. A `RUST_LOG` that cannot be read is reported and ignored.
pub fn start(flags: &LogFlags) {
    FORMAT.get_or_init(|| flags.log_format);
    let rust_log = std::env::var(EnvFilter::DEFAULT_ENV).unwrap_or_default();
    let filter = EnvFilter::try_new(directives(flags.verbose, &rust_log)).unwrap_or_else(|error| {
        warning(&format!("RUST_LOG is ignored: {error}\nWrite it as in RUST_LOG=unstale=debug"));
        EnvFilter::new(directives(flags.verbose, ""))
    });
    // The subscriber makes JSON for either format, so that the writer sees each value apart and unescaped.
    let subscriber = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false);
    subscriber.with_env_filter(filter).with_writer(|| EventWriter).init();
}

fn directives(verbose: u8, rust_log: &str) -> String {
    let of_flags = match verbose {
        0 if rust_log.is_empty() => DEFAULT_FILTER,
        0 => return format!("{DAEMON_FILTER},{rust_log}"),
        1 => "unstale=info",
        _ => "unstale=debug",
    };
    if rust_log.is_empty() { of_flags.into() } else { format!("{rust_log},{of_flags}") }
}

/// Switches to JSON if the arguments ask for it. It is for a command line that is wrong, and so was not parsed.
pub fn guess_format(arguments: &[OsString]) {
    let is_joined = arguments.iter().any(|argument| argument == "--log-format=json");
    if is_joined || arguments.windows(2).any(|pair| pair == ["--log-format", "json"]) {
        FORMAT.get_or_init(|| Format::Json);
    }
}

pub fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json)
}

/// Hides this index's secrets from now on, those of any configuration that it reloads too.
pub fn hide_secrets_of(index: &Index) {
    REDACTOR.get_or_init(|| index.redactor());
}

pub fn error(message: &str) {
    say(Level::ERROR, "error", Style::new().red().bold(), message);
}

pub fn warning(message: &str) {
    say(Level::WARN, "warning", Style::new().yellow().bold(), message);
}

pub fn note(message: &str) {
    say(Level::INFO, "note", Style::new().cyan(), message);
}

/// Says how far a task has come, where there are no bars.
pub fn progress(message: &str) {
    write(Entry::new(Level::INFO, message), |entry| entry.message().to_owned());
}

/// Writes a part of a command's output, which no log filter can turn off.
fn say(level: Level, label: &str, style: Style, message: &str) {
    let label = style.for_stderr().apply_to(label);
    write(Entry::new(level, message), |entry| format!("{label}: {}", entry.message().replace('\n', "\n  ")));
}

fn write(mut entry: Entry, as_text: impl FnOnce(&Entry) -> String) {
    entry.sanitise(REDACTOR.get());
    let line = if is_json() { entry.to_json() } else { as_text(&entry) } + "\n";
    // There is nowhere to report that standard error is closed.
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// Takes events from the subscriber, which writes each one whole, in one call.
struct EventWriter;

impl Write for EventWriter {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        write(Entry::parse(json), Entry::to_text);
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
