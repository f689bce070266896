//! `extract`.

use std::sync::Arc;

use clap::Args;
use futures_util::{StreamExt, stream};
use serde_json::json;
use unstale_extract::{Recipe, plain_text};
use url::Url;

use super::Context;
use super::exit::{Error, Exit, Result};
use super::output::{self, Out, plain};

const AT_ONCE: usize = 4;

#[derive(Args)]
pub struct Extract {
    /// HTML, Markdown, text or PDF
    #[arg(required = true, value_name = "FILE|URL")]
    inputs: Vec<String>,
    /// The address that the files came from
    #[arg(long, value_name = "BASE")]
    url: Option<Url>,
    /// Try a source's `select`: where the content is
    #[arg(long, value_name = "CSS")]
    select: Option<String>,
    /// Try a source's `ignore`: what never counts; may be repeated
    #[arg(long, value_name = "CSS")]
    ignore: Vec<String>,
}

impl Extract {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let recipe = Recipe { select: self.select, ignore: self.ignore, ..Recipe::default() };
        recipe.check().map_err(Error::usage)?;
        let (shared, total) = (Arc::new((self.url, recipe)), self.inputs.len());
        let mut documents = stream::iter(self.inputs)
            .map(|input| {
                let shared = shared.clone();
                tokio::spawn(
                    async move { (unstale_engine::extract_one(&input, shared.0.as_ref(), &shared.1).await, input) },
                )
            })
            .buffered(AT_ONCE);
        let (mut out, mut failed) = (Out::new(), 0);
        while let Some(done) = documents.next().await {
            match done.map_err(unstale_engine::Error::from)? {
                (Ok(document), input) if context.json => out.json(&json!({
                    "input": input,
                    "title": document.title,
                    "markdown": document.markdown(),
                    "text": plain_text(&document.body()),
                    "language": document.language,
                    "fields": document.fields,
                }))?,
                (Ok(document), input) => {
                    if total > 1 {
                        out.line(plain(&format!("==> {input} <==")).dim())?;
                    }
                    out.line(plain(&document.markdown()))?;
                }
                (Err(error), input) => {
                    failed += 1;
                    output::warning(&format!("{input}: {error}"));
                    if context.json {
                        out.json(&json!({ "input": input, "error": error }))?;
                    }
                }
            }
        }
        out.finish()?;
        Ok(if failed == total { Exit::Failed } else { Exit::attention_if(failed > 0) })
    }
}
