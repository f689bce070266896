//! `explain`.

use clap::Args;

use super::Context;
use super::exit::{Error, Exit, Result};
use super::output::{Out, plain};

#[derive(Args)]
pub struct Explain {
    /// Any URL, or a file's path
    url: String,
}

impl Explain {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let explanations = context.open().await?.explain(&self.url).await?;
        if explanations.is_empty() {
            return Err(Error::usage(
                "unstale.toml has no [[source]], so nothing is indexed\nAdd one with: unstale add URL",
            ));
        }
        let mut out = Out::new();
        for explanation in &explanations {
            if context.json {
                out.json(explanation)?;
                continue;
            }
            out.line(format_args!("{}  {}", plain(&explanation.source).bold(), plain(&explanation.url).cyan()))?;
            explanation.reasons.iter().try_for_each(|reason| out.line(format_args!("  {}", plain(reason))))?;
        }
        out.finish()?;
        Ok(Exit::Done)
    }
}
