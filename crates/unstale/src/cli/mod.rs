//! The command line: one module a command. Flags are checked here, and all work is done by [`Index`].

mod ask;
mod audit;
mod changes;
mod check;
mod demo;
mod eval;
mod exit;
mod explain;
mod export;
mod extract;
mod flags;
mod log;
mod manual;
mod migrate;
mod output;
mod pages;
mod progress;
mod search;
mod serve;
mod show;
mod simulate;
mod sources;
mod status;
mod summary;
mod sync;
mod verify;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::{Parser, Subcommand};
use unstale::{Index, OpenOptions};

pub use self::exit::is_harmless_panic;
use self::exit::{Error, Exit, Result};
pub use self::export::export_to_file;
pub use self::log::Entry;
use self::progress::Progress;
pub use self::sources::source_at;

const AFTER_HELP: &str = "\
Start with:
  unstale demo
  unstale add https://docs.example.com/
  unstale search \"how do I reset a password\"

Exit status: 0 done, 1 failed, 2 wrong usage or configuration, 3 finished but something needs attention.";

/// Keeps a RAG index true to the live web
#[derive(Parser)]
#[command(name = "unstale", version, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    /// The index: a folder with unstale.toml
    #[arg(long, global = true, env = "UNSTALE_DIR", default_value = ".", help_heading = "Global options")]
    dir: PathBuf,
    /// Print JSON: one object, or one a line for a list
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(flatten)]
    log: log::LogFlags,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the whole loop on a small built-in site
    Demo,
    /// Find out how much of another pipeline's index is no longer true
    Audit(audit::Audit),
    /// Add a site, sitemap, feed, llms.txt, file, folder, repository or bucket, and sync it
    Add(sources::Add),
    /// Drop a source and its pages
    Remove(sources::Remove),
    /// Check every page now, and embed only what changed
    Sync(sync::Sync),
    /// Find the best passages, each with its link and age
    Search(search::Search),
    /// Answer a question, with links and the age of each
    Ask(ask::Ask),
    /// Say whether passages that were cited are still current, changed or gone
    Check(check::Check),
    /// Measure searches on your own questions, or try another model on them
    Eval(eval::Eval),
    /// List every page that was checked, and its state
    Pages(pages::Pages),
    /// Print a page's stored text, one section of it, or its outline
    Show(show::Show),
    /// Print the change log, with diffs
    Changes(changes::Changes),
    /// Say why a URL is or is not indexed
    Explain(explain::Explain),
    /// Show how fresh each source is
    Status(status::Status),
    /// Keep the index fresh, and serve the HTTP API, the dashboard, metrics and MCP
    Serve(serve::Serve),
    /// Serve MCP over standard input and output, and do due checks meanwhile
    Mcp(serve::Mcp),
    /// Write out what is searchable now
    Export(export::Export),
    /// Extract the main text of files or URLs, with no index
    Extract(extract::Extract),
    /// Extract and chunk again from stored bodies, asking no site
    Reprocess(sync::Reprocess),
    /// Compare the store with itself and with each sink
    Verify(verify::Verify),
    /// Replay a history of changes, and compare scheduling policies at equal cost
    Simulate(simulate::Simulate),
    /// Copy the SQLite store into the PostgreSQL database that [store] names
    Migrate,
    /// Print a completion script for a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man,
}

/// What every command is given.
pub struct Context {
    pub dir: PathBuf,
    pub json: bool,
    pub progress: Progress,
    /// The index that the command opened, which is closed however the command ends.
    opened: OnceLock<Index>,
}

impl Context {
    /// Opens the index in `--dir`, which must exist, and shows its progress.
    pub async fn open(&self) -> Result<Index> {
        let index = self.open_with(OpenOptions::new().must_exist(true)).await?;
        self.progress.follow(&index);
        Ok(index)
    }

    /// Opens the index in `--dir`, and shows none of its events.
    pub async fn open_with(&self, options: OpenOptions) -> Result<Index> {
        let index = options.open(&self.dir).await?;
        log::hide_secrets_of(&index);
        Ok(self.opened.get_or_init(|| index).clone())
    }

    /// Drops the index too, so that SQLite moves its write-ahead log into the store's file.
    async fn close(self) {
        self.progress.clear();
        if let Some(index) = self.opened.into_inner() {
            index.close().await;
        }
    }
}

/// Runs the command that `arguments` give, whose first is the program's name, and returns the exit status.
///
/// It takes over the process's log, signals and panic hook, so it is called once, and the process then ends.
pub fn run(arguments: Vec<OsString>) -> u8 {
    limit_heaps();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error, &arguments),
    };
    log::start(&cli.log);
    exit::report_panics();
    let context = Context { dir: cli.dir, json: cli.json, progress: Progress::new(), opened: OnceLock::new() };
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => return exit::code(Err(error.into())),
    };
    let ended = runtime.block_on(async {
        let ended = dispatch(cli.command, &context).await;
        context.close().await;
        ended
    });
    // What is still running holds nothing that a crash could not also lose.
    runtime.shutdown_background();
    exit::code(ended)
}

/// Keeps glibc from making a heap for each thread that ever met another, which adds a third to the memory of a sync.
fn limit_heaps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two integers, and glibc sets the limit under its own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, std::thread::available_parallelism().map_or(2, |cores| cores.get() as i32));
    }
}

/// Prints what clap has to say, which may be the help or the version, and ends with its status.
fn refuse_arguments(error: &clap::Error, arguments: &[OsString]) -> u8 {
    log::guess_format(arguments);
    if !(error.use_stderr() && log::is_json()) {
        error.exit();
    }
    exit::code(Err(Error::usage(error.to_string().trim_end())))
}

async fn dispatch(command: Command, context: &Context) -> Result<Exit> {
    let stops_by_itself = matches!(command, Command::Serve(_) | Command::Mcp(_));
    let work = async {
        match command {
            Command::Demo => demo::run(context).await,
            Command::Audit(command) => command.run(context).await,
            Command::Add(command) => command.run(context).await,
            Command::Remove(command) => command.run(context).await,
            Command::Sync(command) => command.run(context).await,
            Command::Search(command) => command.run(context).await,
            Command::Pages(command) => command.run(context).await,
            Command::Show(command) => command.run(context).await,
            Command::Changes(command) => command.run(context).await,
            Command::Explain(command) => command.run(context).await,
            Command::Export(command) => command.run(context).await,
            Command::Extract(command) => command.run(context).await,
            Command::Reprocess(command) => command.run(context).await,
            Command::Verify(command) => command.run(context).await,
            Command::Completions(command) => command.run(),
            Command::Simulate(command) => command.run(context).await,
            Command::Status(command) => command.run(context).await,
            Command::Migrate => migrate::run(context).await,
            Command::Ask(command) => command.run(context).await,
            Command::Check(command) => command.run(context).await,
            Command::Eval(command) => command.run(context).await,
            Command::Serve(command) => command.run(context).await,
            Command::Mcp(command) => command.run(context).await,
            Command::Man => manual::man(),
        }
    };
    tokio::select! {
        ended = work => ended,
        Ok(()) = tokio::signal::ctrl_c(), if !stops_by_itself => Ok(Exit::Interrupted),
    }
}
