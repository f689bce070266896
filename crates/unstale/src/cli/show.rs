//! `show`.

use clap::Args;
use serde_json::json;
use unstale_core::Time;
use unstale_core::page::State;
use unstale_engine::Format;

use super::exit::{Exit, Result};
use super::output::{self, Out, ago, plain};
use super::{Context, flags};

#[derive(Args)]
pub struct Show {
    /// The page's URL, or a file's path
    url: String,
    /// Which source's, where several have the page
    #[arg(long)]
    source: Option<String>,
    /// The text as it stood then: a date, a time, or a duration ago
    #[arg(long, value_name = "TIME", value_parser = flags::time)]
    as_of: Option<Time>,
    /// `html` is the body as it arrived
    #[arg(long, default_value = "markdown", value_parser = flags::one_of::<Format>(&["markdown", "text", "html"]))]
    format: Format,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let (page, text) =
            context.open().await?.show(&self.url, self.source.as_deref(), self.as_of, self.format).await?;
        let mut out = Out::new();
        if context.json {
            out.json(
                &json!({ "url": page.url, "source": page.source, "as_of": self.as_of, "text": text, "page": page }),
            )?;
        } else {
            out.line(plain(text.trim_end()))?;
        }
        out.finish()?;
        let doubtful = self.as_of.is_none() && (page.withheld || matches!(page.state, State::Failing | State::Held));
        if let Some(scanned) = page.last_scanned.filter(|_| doubtful) {
            output::note(&format!("this text was last confirmed {}; see `unstale explain`", ago(scanned)));
        }
        Ok(Exit::Done)
    }
}
