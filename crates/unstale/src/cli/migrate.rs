//! `migrate`.

use super::Context;
use super::exit::{Exit, Result};
use super::output::{Out, counted};

pub async fn run(context: &Context) -> Result<Exit> {
    let copied = context.open().await?.migrate().await?;
    let mut out = Out::new();
    if context.json {
        out.json(&copied)?;
    } else {
        let counts = [
            counted(copied.pages, "page"),
            counted(copied.versions, "version"),
            counted(copied.changes, "change"),
            counted(copied.vectors, "vector"),
        ];
        out.line(format_args!("copied {}", counts.join(", ")))?;
        out.line("The SQLite store in .unstale was left as it was, and is no longer used.")?;
    }
    out.finish()?;
    Ok(Exit::Done)
}
