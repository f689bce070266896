//! `verify`.

use clap::Args;
use serde_json::json;
use unstale_engine::{Differences, Mend, SinkVerdict};

use super::Context;
use super::exit::{Exit, Result};
use super::output::{self, Out, counted, plain};

#[derive(Args)]
pub struct Verify {
    /// Mend what is found
    #[arg(long)]
    repair: bool,
    /// Also delete other writers' rows for this index's URLs from each sink, once ours have landed
    #[arg(long)]
    take_over: bool,
}

impl Verify {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let engine = context.open().await?;
        let repaired = if self.repair { engine.verify(true).await? } else { Vec::new() };
        let faults = engine.verify(false).await?;
        let sinks = if engine.is_read_only() && !self.take_over {
            engine.config().sinks.iter().map(|sink| unverified(&sink.name)).collect()
        } else {
            engine.verify_sinks(Mend { repair: self.repair, take_over: self.take_over }).await?
        };
        let problems: Vec<&String> = sinks.iter().flat_map(|sink| &sink.problems).collect();
        let sound = faults.is_empty() && problems.is_empty();
        let mut out = Out::new();
        if context.json {
            out.json(&json!({ "ok": sound, "faults": faults, "repaired": repaired, "sinks": sinks }))?;
        } else {
            let mut mended = repaired.iter().filter(|fault| !faults.contains(fault));
            mended.try_for_each(|fault| out.line(format_args!("repaired {}", plain(fault))))?;
            faults.is_empty().then(|| out.line("the store is sound")).transpose()?;
            sinks.iter().filter_map(line).try_for_each(|line| out.line(plain(&line)))?;
        }
        out.finish()?;
        let way_out =
            if self.repair { "Move .unstale aside and sync again" } else { "To mend it: unstale verify --repair" };
        faults.iter().for_each(|fault| output::warning(&format!("{fault}\n{way_out}")));
        problems.into_iter().for_each(|problem| output::warning(problem));
        Ok(Exit::attention_if(!sound))
    }
}

/// A sink is compared under a lease, which keeps deliveries out meanwhile, and taking a lease writes to the store.
fn unverified(name: &str) -> SinkVerdict {
    let problem =
        format!("sink `{name}` was not verified, as the store is read-only\nRun it as a user who may write there");
    let mut verdict = SinkVerdict::default();
    verdict.name = name.into();
    verdict.problems.push(problem);
    verdict
}

fn line(SinkVerdict { name, found, rows_written, rows_deleted, problems, .. }: &SinkVerdict) -> Option<String> {
    let Differences { rows, .. } = *found;
    match rows_written + rows_deleted {
        0 => problems.is_empty().then(|| format!("sink `{name}` is true to it, in {}", counted(rows, "row"))),
        _ => Some(format!("sink `{name}`: wrote {}, deleted {rows_deleted}", counted(*rows_written, "row"))),
    }
}
