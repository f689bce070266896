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
        let sinks = engine.verify_sinks(Mend { repair: self.repair, take_over: self.take_over }).await?;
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

fn line(SinkVerdict { name, found, rows_written, rows_deleted, problems, .. }: &SinkVerdict) -> Option<String> {
    let Differences { rows, .. } = *found;
    match rows_written + rows_deleted {
        0 => problems.is_empty().then(|| format!("sink `{name}` is true to it, in {}", counted(rows, "row"))),
        _ => Some(format!("sink `{name}`: wrote {}, deleted {rows_deleted}", counted(*rows_written, "row"))),
    }
}
