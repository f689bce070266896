//! `export`.

use clap::Args;

use super::Context;
use super::exit::{Exit, Result};
use super::output::Out;

#[derive(Args)]
pub struct Export {}

impl Export {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let (mut chunks, mut out) = (context.open().await?.chunks(), Out::new());
        while let Some(stretch) = chunks.recv().await {
            stretch.map_err(unstale_engine::Error::from)?.iter().try_for_each(|chunk| out.json(chunk))?;
        }
        out.finish()?;
        Ok(Exit::Done)
    }
}
