//! Prints what a sync did: one line a source, what was saved, and what needs attention.

use console::style;
use unstale::{Counts, Report, SourceReport};

use super::exit::{Exit, Result};
use super::output::{Out, counted, number, plain};
use super::{Context, log};

pub fn print(context: &Context, report: &Report) -> Result<Exit> {
    context.progress.clear();
    let mut out = Out::new();
    if context.json {
        out.json(report)?;
    } else {
        lines(report).into_iter().try_for_each(|line| out.line(line))?;
    }
    out.finish()?;
    Ok(remarks(report))
}

/// Prints the notes and problems alone.
pub fn remarks(report: &Report) -> Exit {
    let report = &report.details;
    for SourceReport { name, notes, problems, .. } in &report.sources {
        notes.iter().for_each(|note| log::note(&format!("{name}: {note}")));
        problems.iter().for_each(|problem| log::warning(&format!("{name}: {problem}")));
    }
    report.notes.iter().for_each(|note| log::note(note));
    report.problems.iter().for_each(|problem| log::warning(&problem.to_string()));
    Exit::attention_if(report.needs_attention())
}

pub fn lines(report: &Report) -> Vec<String> {
    let report = &report.details;
    let width = report.sources.iter().map(|source| source.name.chars().count()).max().unwrap_or(0);
    let source = |source: &SourceReport| {
        let name = plain(&source.name).bold();
        let pages = counted(source.counts.pages.max(source.counts.added), "page");
        match source.counts {
            Counts { checked: 0, removed: 0, held: 0, failed: 0, reprocessed: 0, .. } if source.problems.is_empty() => {
                format!("{name:<width$}  nothing to do")
            }
            _ => format!("{name:<width$}  {pages} in {:.1} s: {}", source.seconds, outcomes(&source.counts)),
        }
    };
    let mut lines: Vec<String> = report.sources.iter().map(source).collect();
    let embedded = report.chunks_embedded;
    let reused = report.counts.chunks_reused;
    let verb = if report.dry_run { "would embed" } else { "embedded" };
    let mut cost = match embedded {
        0 => format!("{verb} nothing"),
        _ => format!("{verb} {} (about {})", counted(embedded, "chunk"), counted(report.tokens_embedded, "token")),
    };
    if reused > 0 {
        cost += &format!("; {} needed no new vector", counted(reused, "chunk"));
    }
    if report.dry_run {
        cost += ". This was a dry run, and nothing was stored";
    }
    lines.push(format!("{:width$}  {}", "", style(cost).dim()));
    for sink in report.sinks.iter().filter(|sink| sink.rows_written + sink.rows_deleted > 0) {
        let moved = format!(
            "sink {}: wrote {}, deleted {}",
            sink.lag.name,
            counted(sink.rows_written, "row"),
            number(sink.rows_deleted)
        );
        lines.push(format!("{:width$}  {}", "", plain(&moved).dim()));
    }
    lines
}

fn outcomes(counts: &Counts) -> String {
    let Counts { added, changed, removed, unchanged, reprocessed, duplicates, skipped, held, failed, .. } = *counts;
    let always = [(added, "added"), (changed, "changed"), (removed, "removed")];
    let if_any = [
        (unchanged, "unchanged"),
        (reprocessed, "reprocessed"),
        (duplicates, "folded as duplicates"),
        (skipped, "skipped"),
    ];
    let usual = always.into_iter().chain(if_any.into_iter().filter(|(count, _)| *count > 0));
    let troubled = [(held, "held"), (failed, "failed")].into_iter().filter(|(count, _)| *count > 0);
    let usual = usual.map(|(count, what)| format!("{} {what}", number(count)));
    let troubled = troubled.map(|(count, what)| style(format!("{} {what}", number(count))).yellow().to_string());
    usual.chain(troubled).collect::<Vec<_>>().join(", ")
}

/// Returns what a daemon did to one source, as one entry of its log.
pub fn in_a_log(report: &SourceReport) -> String {
    let mut lines = vec![format!("{}: {}", report.name, console::strip_ansi_codes(&outcomes(&report.counts)))];
    lines.extend(report.problems.iter().map(ToString::to_string));
    lines.join("\n")
}
