//! `search`.

use std::io;
use std::time::Duration;

use clap::Args;
use console::style;
use unstale_core::{Time, terms};
use unstale_engine::{Hit, Mode};

use super::exit::{Exit, Result};
use super::output::{self, Out, age, plain};
use super::{Context, flags};

/// How much of a hit is shown without `--full`.
const EXCERPT_LINES: usize = 4;
const EXCERPT_WIDTH: usize = 320;

#[derive(Args)]
pub struct Search {
    /// A question, or words to look for
    #[arg(required = true, value_name = "QUERY")]
    query: Vec<String>,
    #[command(flatten)]
    flags: SearchFlags,
    /// Print each passage whole
    #[arg(long)]
    full: bool,
}

#[derive(Args)]
pub struct SearchFlags {
    /// How many passages
    #[arg(short, default_value_t = 5, value_name = "N")]
    k: usize,
    /// By meaning, by words (BM25), or both
    #[arg(long, default_value = "hybrid", value_parser = flags::one_of::<Mode>(&["hybrid", "keyword", "vector"]))]
    mode: Mode,
    /// A condition such as 'price<100', 'source=docs' or 'last_scanned>yesterday'; may be repeated
    #[arg(long, value_name = "FIELD OP VALUE")]
    filter: Vec<String>,
    /// Check hits that are older than this at their origin before answering, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    max_age: Option<Duration>,
    /// Search the index as it stood then: a date, a time, or a duration ago
    #[arg(long, value_name = "TIME", value_parser = flags::time, conflicts_with = "max_age")]
    as_of: Option<Time>,
    /// Among passages that match about equally, prefer those published or changed within about this long, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    prefer_recent: Option<Duration>,
}

impl SearchFlags {
    pub fn search(self, words: &[String]) -> unstale_engine::Search {
        let Self { k, mode, filter: filters, max_age, as_of, prefer_recent } = self;
        unstale_engine::Search { query: words.join(" "), k, mode, filters, max_age, as_of, prefer_recent }
    }
}

impl Search {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let search = self.flags.search(&self.query);
        let engine = context.open().await?;
        let found = engine.search(&search).await?;
        context.progress.clear();
        let mut out = Out::new();
        for (index, hit) in found.hits.iter().enumerate() {
            if context.json {
                out.json(hit)?;
            } else {
                print_hit(&mut out, index + 1, hit, (!self.full).then_some(&search.query))?;
            }
        }
        out.finish()?;
        if found.hits.is_empty() && !context.json {
            let why = engine.misspelt_filter(&search).await?.map(|why| format!(": {why}")).unwrap_or_default();
            output::note(&format!("nothing matches{why}"));
        }
        found.problems.iter().for_each(|problem| output::warning(problem));
        Ok(Exit::attention_if(!found.problems.is_empty()))
    }
}

/// With a `query`, only the lines that bear on it.
pub fn print_hit(out: &mut Out, rank: usize, hit: &Hit, query: Option<&str>) -> io::Result<()> {
    let chunk = &hit.chunk;
    let heading = if chunk.heading.is_empty() || chunk.heading == chunk.title {
        String::new()
    } else {
        format!(" > {}", chunk.heading)
    };
    let age = age(chunk.last_scanned, hit.stale);
    out.line(format_args!("{} {}{}", style(format!("{rank}.")).dim(), plain(&chunk.title).bold(), plain(&heading)))?;
    out.line(format_args!("   {}  {age}", plain(&chunk.url).cyan()))?;
    let lines =
        query.map_or_else(|| chunk.text.lines().map(str::to_owned).collect(), |query| excerpt(&chunk.text, query));
    lines.iter().try_for_each(|line| out.line(format_args!("   {}", plain(line))))?;
    out.line("")
}

/// The run of lines that has most of the query's terms.
fn excerpt(text: &str, query: &str) -> Vec<String> {
    let wanted = terms::of_query(query);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("# ")).collect();
    let matches = |lines: &[&str]| {
        let terms = terms::of_text(&lines.join(" "));
        wanted.iter().filter(|term| terms.split(' ').any(|found| found == *term)).count()
    };
    let best = lines.windows(EXCERPT_LINES).rev().max_by_key(|window| matches(window)).unwrap_or(&lines);
    best.iter().map(|line| console::truncate_str(line, EXCERPT_WIDTH, "…").into_owned()).collect()
}
