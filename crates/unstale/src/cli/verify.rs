//! `verify`.

use clap::Args;
use serde_json::json;

use super::Context;
use super::exit::{Exit, Result};
use super::output::{self, Out, plain};

#[derive(Args)]
pub struct Verify {
    /// Mend what is found
    #[arg(long)]
    repair: bool,
}

impl Verify {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let engine = context.open().await?;
        let repaired = if self.repair { engine.verify(true).await? } else { Vec::new() };
        let faults = engine.verify(false).await?;
        let mut out = Out::new();
        if context.json {
            out.json(&json!({ "ok": faults.is_empty(), "faults": faults, "repaired": repaired }))?;
        } else {
            let mut mended = repaired.iter().filter(|fault| !faults.contains(fault));
            mended.try_for_each(|fault| out.line(format_args!("repaired {}", plain(fault))))?;
            faults.is_empty().then(|| out.line("the store is sound")).transpose()?;
        }
        out.finish()?;
        let way_out =
            if self.repair { "Move .unstale aside and sync again" } else { "To mend it: unstale verify --repair" };
        faults.iter().for_each(|fault| output::warning(&format!("{fault}\n{way_out}")));
        Ok(Exit::attention_if(!faults.is_empty()))
    }
}
