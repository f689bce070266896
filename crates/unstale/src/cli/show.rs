//! `show`.

use clap::Args;
use unstale::{PageState, ShowOptions, TextFormat, Time};

use super::exit::{Exit, Result};
use super::output::{Out, ago, plain};
use super::{Context, flags, log};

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
    #[arg(long, default_value = "markdown", value_parser = flags::one_of::<TextFormat>(&["markdown", "text", "html"]))]
    format: TextFormat,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let options = ShowOptions { source: self.source, as_of: self.as_of, format: self.format };
        let shown = context.open().await?.show(&self.url, &options).await?;
        let mut out = Out::new();
        if context.json {
            out.json(&shown)?;
        } else {
            out.line(plain(shown.text.trim_end()))?;
        }
        out.finish()?;
        let page = shown.page;
        let doubtful =
            self.as_of.is_none() && (page.withheld || matches!(page.state, PageState::Failing | PageState::Held));
        if let Some(scanned) = page.last_scanned
            && doubtful
        {
            log::note(&format!("this text was last confirmed {}; see `unstale explain`", ago(scanned)));
        }
        Ok(Exit::Done)
    }
}
