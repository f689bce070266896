//! `verify`.

use clap::Args;
use unstale::{Differences, SinkVerdict, Verification, VerifyOptions};

use super::exit::{Exit, Result};
use super::output::{Out, counted, plain};
use super::{Context, log};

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
        let options = VerifyOptions { repair: self.repair, take_over: self.take_over, ..VerifyOptions::default() };
        let verification = context.open().await?.verify(options).await?;
        let Verification { ok, faults, repaired, sinks, .. } = &verification;
        let mut out = Out::new();
        if context.json {
            out.json(&verification)?;
        } else {
            let mut mended = repaired.iter().filter(|fault| !faults.contains(fault));
            mended.try_for_each(|fault| out.line(format_args!("repaired {}", plain(fault))))?;
            if faults.is_empty() {
                out.line("the store is sound")?;
            }
            sinks.iter().filter_map(line).try_for_each(|line| out.line(plain(&line)))?;
        }
        out.finish()?;
        let way_out =
            if self.repair { "Move .unstale aside and sync again" } else { "To mend it: unstale verify --repair" };
        faults.iter().for_each(|fault| log::warning(&format!("{fault}\n{way_out}")));
        sinks.iter().flat_map(|sink| &sink.problems).for_each(|problem| log::warning(&problem.to_string()));
        Ok(Exit::attention_if(!ok))
    }
}

fn line(SinkVerdict { name, found, rows_written, rows_deleted, problems, .. }: &SinkVerdict) -> Option<String> {
    let Differences { rows, .. } = *found;
    match rows_written + rows_deleted {
        0 => problems.is_empty().then(|| format!("sink `{name}` is true to it, in {}", counted(rows, "row"))),
        _ => Some(format!("sink `{name}`: wrote {}, deleted {rows_deleted}", counted(*rows_written, "row"))),
    }
}
