//! `migrate`.

use serde_json::json;

use super::Context;
use super::exit::{Exit, Result};
use super::output::{Out, counted};

pub async fn run(context: &Context) -> Result<Exit> {
    let (copied, mut out) = (context.open().await?.migrate().await?, Out::new());
    let counts =
        [("page", copied.pages), ("version", copied.versions), ("change", copied.changes), ("vector", copied.vectors)];
    if context.json {
        out.json(
            &counts.iter().map(|(noun, count)| (format!("{noun}s"), json!(count))).collect::<serde_json::Map<_, _>>(),
        )?;
    } else {
        out.line(format_args!("copied {}", counts.map(|(noun, count)| counted(count, noun)).join(", ")))?;
        out.line("The SQLite store in .unstale was left as it was, and is no longer used.")?;
    }
    out.finish()?;
    Ok(Exit::Done)
}
