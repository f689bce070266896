//! `ask`.

use std::io::{self, Write};

use clap::Args;
use console::style;

use super::Context;
use super::exit::{Exit, Result};
use super::output::{self, Out, age, plain};
use super::search::SearchFlags;

#[derive(Args)]
pub struct Ask {
    #[arg(required = true, value_name = "QUESTION")]
    question: Vec<String>,
    #[command(flatten)]
    flags: SearchFlags,
}

impl Ask {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let mut show = |text: &str| {
            if !context.json {
                context.progress.clear();
                let _ = write!(io::stdout(), "{}", plain(text)).and_then(|()| io::stdout().flush());
            }
        };
        let answer = context.open().await?.ask(&self.flags.search(&self.question), &mut show).await?;
        let mut out = Out::new();
        if context.json {
            out.json(&answer)?;
        } else {
            out.line(if answer.citations.is_empty() { "" } else { "\n" })?;
            for cited in &answer.citations {
                let (number, age) = (style(format!("[{}]", cited.number)).dim(), age(cited.last_scanned, cited.stale));
                out.line(format_args!("{number} {}  {}  {age}", plain(&cited.title).bold(), plain(&cited.url).cyan()))?;
            }
        }
        out.finish()?;
        answer.problems.iter().for_each(|problem| output::warning(problem));
        Ok(Exit::attention_if(!answer.problems.is_empty()))
    }
}
