//! `search`.

use std::io;
use std::time::Duration;

use clap::Args;
use console::style;
use unstale::{Hit, Mode, Query, Time};
use unstale_core::filter::values_at;
use unstale_core::terms;

use super::exit::{Exit, Result};
use super::output::{Out, age, plain};
use super::{Context, flags, log};

/// How much of a hit is shown without `--full`.
const EXCERPT_LINES: usize = 4;
const EXCERPT_WIDTH: usize = 320;

#[derive(Args)]
pub struct Search {
    /// A question, or words to look for. With --sort or --filter it may be left out
    #[arg(value_name = "QUERY")]
    query: Vec<String>,
    #[command(flatten)]
    flags: SearchFlags,
    /// One hit a page, in order of this field, among all pages that hold every word; -FIELD for the highest first
    #[arg(long, value_name = "[-]FIELD", allow_hyphen_values = true)]
    sort: Option<String>,
    /// Only the best hit for each value of this field, or of url
    #[arg(long, value_name = "FIELD")]
    group_by: Option<String>,
    /// Leave out this many of the first hits
    #[arg(long, default_value_t = 0, value_name = "N")]
    offset: usize,
    /// Give each passage with up to this many of its neighbours on each side
    #[arg(long, value_name = "N")]
    context: Option<usize>,
    /// Print each passage whole
    #[arg(long)]
    full: bool,
}

#[derive(Args)]
pub struct SearchFlags {
    /// How many passages
    #[arg(short, default_value_t = 5, value_name = "N")]
    k: usize,
    #[command(flatten)]
    ranking: RankingFlags,
    /// Check hits that are older than this at their origin before answering, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = flags::duration, conflicts_with = "as_of")]
    max_age: Option<Duration>,
}

#[derive(Args)]
pub struct RankingFlags {
    /// By meaning, by words (BM25), or both
    #[arg(long, default_value = "hybrid", value_parser = flags::one_of::<Mode>(&["hybrid", "keyword", "vector"]))]
    mode: Mode,
    /// A condition such as 'price<100', 'source in docs,blog', 'url^=https://example.com/v2/' or 'last_scanned>yesterday'; may be repeated
    #[arg(long, value_name = "FIELD OP VALUE")]
    filter: Vec<String>,
    /// Search the index as it stood then: a date, a time, or a duration ago
    #[arg(long, value_name = "TIME", value_parser = flags::time)]
    as_of: Option<Time>,
    /// Among passages that match about equally, prefer those published or changed within about this long, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    prefer_recent: Option<Duration>,
}

impl SearchFlags {
    pub fn query(self, text: &str) -> Query {
        self.max_age.into_iter().fold(self.ranking.query(text).k(self.k), Query::max_age)
    }
}

impl RankingFlags {
    pub fn query(self, text: &str) -> Query {
        let mut query = Query::new(text).mode(self.mode);
        query = self.filter.into_iter().fold(query, Query::filter);
        query = self.as_of.into_iter().map(Into::into).fold(query, Query::as_of);
        self.prefer_recent.into_iter().fold(query, Query::prefer_recent)
    }
}

impl Search {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let text = self.query.join(" ");
        let mut query = self.flags.query(&text).offset(self.offset);
        query = self.sort.iter().fold(query, Query::sort);
        query = self.group_by.iter().fold(query, Query::group_by);
        query = self.context.into_iter().fold(query, Query::context);
        let index = context.open().await?;
        let found = index.search(query.clone()).await?;
        context.progress.clear();
        let mut out = Out::new();
        for (rank, hit) in (self.offset.saturating_add(1)..=usize::MAX).zip(&found.hits) {
            if context.json {
                out.json(hit)?;
            } else {
                let keys = self.sort.iter().chain(&self.group_by).map(|key| key.trim_start_matches(['-', '+']));
                let values: String = keys.filter_map(|key| shown_field(hit, key)).collect();
                print_with(&mut out, rank, hit, (!self.full).then_some(&text), &values)?;
            }
        }
        out.finish()?;
        if found.hits.is_empty() && !context.json {
            let why = index.misspelt_filter(&query).await?.map(|why| format!(": {why}")).unwrap_or_default();
            log::note(&format!("nothing matches{why}"));
        }
        let is_listing = self.sort.is_some() || text.trim().is_empty();
        if let Some(offset) = found.next_offset.filter(|_| is_listing && !context.json) {
            log::note(&format!("more pages match; raise -k, or go on with --offset {offset}"));
        }
        found.problems.iter().for_each(|problem| log::warning(problem));
        Ok(Exit::attention_if(!found.problems.is_empty()))
    }
}

/// Prints a hit. With a `query` and no context, it prints only the lines that bear on it.
pub fn print_hit(out: &mut Out, rank: usize, hit: &Hit, query: Option<&str>) -> io::Result<()> {
    print_with(out, rank, hit, query, "")
}

/// Returns a field as it follows a hit's age, since the lines that are shown may not have it.
fn shown_field(hit: &Hit, key: &str) -> Option<String> {
    let values: Vec<String> = values_at(&hit.fields, key).iter().map(ToString::to_string).collect();
    (!values.is_empty()).then(|| format!("  {key}: {}", values.join(", ")))
}

/// Returns the headings to print after a page's title, which the first of them often repeats.
fn below_title(title: &str, headings: &str) -> String {
    match headings.strip_prefix(title) {
        Some(rest) if rest.is_empty() || rest.starts_with(" > ") => rest.to_owned(),
        _ if headings.is_empty() => String::new(),
        _ => format!(" > {headings}"),
    }
}

fn print_with(out: &mut Out, rank: usize, hit: &Hit, query: Option<&str>, fields: &str) -> io::Result<()> {
    let heading = below_title(&hit.title, &hit.heading);
    let age = age(hit.last_scanned.into(), hit.stale);
    out.line(format_args!("{} {}{}", style(format!("{rank}.")).dim(), plain(&hit.title).bold(), plain(&heading)))?;
    out.line(format_args!("   {}  {age}{}", plain(&hit.link).cyan(), plain(fields).bold()))?;
    let lines = match (&hit.context, query) {
        (None, Some(query)) => excerpt(&hit.text, query),
        (context, _) => context.as_ref().unwrap_or(&hit.text).lines().map(str::to_owned).collect(),
    };
    lines.iter().try_for_each(|line| out.line(format_args!("   {}", plain(line))))?;
    out.line("")
}

/// Returns the run of lines that has most of the query's terms.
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

#[cfg(test)]
mod tests {
    use super::below_title;

    #[test]
    fn a_title_is_not_printed_twice() {
        assert_eq!(below_title("Account", "Account > Reset"), " > Reset");
        assert_eq!(below_title("Account", "Accounts > Reset"), " > Accounts > Reset");
        assert_eq!(below_title("Account", "Account") + &below_title("Account", ""), "");
    }
}
