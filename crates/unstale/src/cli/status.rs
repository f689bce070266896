//! `status`.

use clap::Args;
use console::style;
use unstale::{Health, SourceStatus, Status as IndexStatus, WatchStatus};
use unstale_core::time::roughly;

use super::Context;
use super::exit::{Exit, Result};
use super::output::{Out, ago, counted, number, plain};

#[derive(Args)]
pub struct Status {
    /// Exit with 3 if a promise is broken, a removal is held, a sink or receiver is stuck, or an answer lacks its `expect`
    #[arg(long)]
    check: bool,
}

impl Status {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let status = context.open().await?.status().await?;
        let mut out = Out::new();
        if context.json {
            out.json(&status)?;
        } else {
            status
                .sources
                .iter()
                .flat_map(of_source)
                .chain(of_the_rest(&status))
                .try_for_each(|line| out.line(line))?;
        }
        out.finish()?;
        Ok(Exit::attention_if(self.check && !status.ok))
    }
}

fn of_source(source: &SourceStatus) -> Vec<String> {
    let promise = roughly(std::time::Duration::from_secs_f64(source.max_age_seconds));
    let verdict = match (source.stale, source.held) {
        _ if source.health == Health::Degraded => {
            style(format!("degraded, though within its promise of {promise}")).yellow()
        }
        _ if source.ok => style(format!("within its promise of {promise}")).green(),
        (0, 0) => style("not read yet".into()).yellow(),
        (0, held) => style(format!("{} held", number(held))).yellow(),
        (stale, _) => style(format!("{} older than {promise}", number(stale))).red(),
    };
    let name = plain(&source.name).bold();
    let pages = counted(source.pages, "page");
    let fresh = source.freshness * 100.0;
    let mut facts = vec![format!(
        "last scanned {}, last changed {}",
        source.last_scanned.map_or("never".into(), ago),
        source.last_changed.map_or("never".into(), ago)
    )];
    facts.extend((source.withheld > 0).then(|| format!("{} withheld from search", counted(source.withheld, "page"))));
    if source.checks_per_day > 0.0 {
        let [planned, saved] =
            [source.checks_per_day, source.checks_saved_per_day].map(|checks| checks.round() as usize);
        facts.push(format!(
            "plans {} a day, {} fewer than a fixed interval would take",
            counted(planned, "check"),
            number(saved)
        ));
    }
    facts.push(format!(
        "{} so far, and about {} saved",
        counted(source.checks, "check"),
        counted(source.embeddings_saved, "embedding")
    ));
    facts.extend(source.requests_per_second.map(|rate| format!("its host gets up to {rate} requests a second")));
    if let Some(stream) = &source.stream {
        facts.extend(stream.lag_seconds.map(|lag| format!("its stream was caught up {lag:.1} s ago")));
        facts.extend(
            stream.held_back_bytes.map(|bytes| format!("its slot holds back {} of log", indicatif::HumanBytes(bytes))),
        );
    }
    let mut lines = vec![format!("{name}  {pages}, {verdict}, about {fresh:.1}% fresh")];
    lines.extend(facts.iter().map(|fact| format!("  {}", style(fact).dim())));
    lines.extend(source.problems.iter().map(|problem| remark("problem", &problem.to_string())));
    lines.extend(source.advice.iter().map(|advice| remark("advice", advice)));
    lines
}

fn of_the_rest(status: &IndexStatus) -> Vec<String> {
    let behind =
        |pending, noun| if pending == 0 { "up to date".into() } else { format!("{} behind", counted(pending, noun)) };
    let mut lines: Vec<String> = status
        .sinks
        .iter()
        .map(|it| format!("sink {}  {}", plain(&it.name).bold(), behind(it.pending, "page")))
        .collect();
    lines.extend(
        status.notify.iter().map(|it| format!("notify {}  {}", plain(&it.name).bold(), behind(it.pending, "event"))),
    );
    lines.extend(status.watches.iter().map(of_watch));
    lines.extend(
        (status.chunks_pending > 0)
            .then(|| format!("{} without a vector yet", counted(status.chunks_pending, "chunk"))),
    );
    lines.extend(
        status.sources.is_empty().then(|| "unstale.toml has no [[source]]; add one with: unstale add URL".into()),
    );
    lines.extend(status.problems.iter().map(|problem| remark("problem", &problem.to_string())));
    lines.push(match status.health {
        Health::Ok => format!("health: {}", style("ok").green()),
        Health::Degraded => {
            format!("health: {}; something is failing, and every promise still holds", style("degraded").yellow())
        }
        Health::Broken => format!("health: {}", style("broken").red()),
    });
    lines
}

fn of_watch(watch: &WatchStatus) -> String {
    let answer = match watch.answer.first() {
        Some(best) => format!("answered by {}", plain(&best.link).cyan()),
        None => "no passage answers it".into(),
    };
    let changed = watch.last_changed.map(|time| format!(", changed {}", ago(time))).unwrap_or_default();
    format!("watch {}  {answer}{changed}", plain(&watch.name).bold())
}

fn remark(label: &str, text: &str) -> String {
    format!("  {}: {}", style(label).yellow(), plain(&text.replace('\n', "\n    ")))
}
