//! `changes`.

use std::io;

use clap::Args;
use console::style;
use unstale::{Change, ChangeKind, ChangeQuery, Direction, Time};

use super::exit::{Exit, Result};
use super::output::{Out, plain};
use super::{Context, flags};

/// Changes that are read at a time. Each may hold a whole page as its diff.
const BATCH_SIZE: usize = 200;

#[derive(Args)]
pub struct Changes {
    /// Only those after this `seq`, or since a date, a time or a duration ago
    #[arg(long, value_name = "SEQ|TIME", value_parser = since)]
    since: Option<(i64, Option<Time>)>,
    /// Only this page's
    #[arg(long)]
    url: Option<String>,
    /// Only this source's
    #[arg(long)]
    source: Option<String>,
    /// Only those of this kind
    #[arg(long, value_parser = ["added", "changed", "removed"])]
    kind: Option<String>,
    /// Only those that altered this field, such as price or specs.weight. Their diffs are then not printed
    #[arg(long)]
    field: Option<String>,
    /// Only those in which the field is a number that went this way
    #[arg(long, requires = "field", value_parser = flags::one_of::<Direction>(&["fell", "rose"]))]
    direction: Option<Direction>,
}

fn since(text: &str) -> std::result::Result<(i64, Option<Time>), String> {
    text.parse().map(|seq| (seq, None)).or_else(|_| flags::time(text).map(|time| (0, Some(time))))
}

impl Changes {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let index = context.open().await?;
        let mut out = Out::new();
        let (after, since) = self.since.unwrap_or_default();
        let mut query = ChangeQuery {
            after,
            since,
            url: self.url,
            source: self.source,
            kind: self.kind,
            field: self.field,
            direction: self.direction,
            limit: BATCH_SIZE,
            ..ChangeQuery::default()
        };
        loop {
            let changes = index.changes_matching(query.clone()).await?;
            let Some(last) = changes.last() else { break };
            query.after = last.seq.cast_signed();
            for mut change in changes {
                if context.json {
                    out.json(&change)?;
                    continue;
                }
                if query.field.is_some() {
                    change.diff.clear();
                }
                print_change(&mut out, &change)?;
            }
        }
        out.finish()?;
        Ok(Exit::Done)
    }
}

/// A page that came or went is one line, since its diff is its whole text.
pub fn print_change(out: &mut Out, change: &Change) -> io::Result<()> {
    let kind = match change.kind {
        ChangeKind::Added => style("added").green(),
        ChangeKind::Changed => style("changed").yellow(),
        ChangeKind::Removed => style("removed").red(),
    };
    let when = style(format!("{:>5}  {}", change.seq, Time::from(change.at).timestamp().strftime("%F %TZ"))).dim();
    out.line(format_args!("{when}  {kind:<7}  {}", plain(&change.url)))?;
    for (field, values) in &change.fields {
        out.line(format_args!("       {}", plain(&format!("{field}: {} → {}", values["from"], values["to"])).bold()))?;
    }
    if change.kind == ChangeKind::Changed { print_diff(out, &change.diff) } else { Ok(()) }
}

pub fn print_diff(out: &mut Out, diff: &str) -> io::Result<()> {
    for line in diff.lines().filter(|line| !line.trim().is_empty()) {
        let line = match line.chars().next() {
            Some('+') => plain(line).green(),
            Some('-') => plain(line).red(),
            _ => plain(line).dim(),
        };
        out.line(format_args!("       {line}"))?;
    }
    Ok(())
}
