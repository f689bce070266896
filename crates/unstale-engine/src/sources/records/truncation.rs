//! Detects a table file that was cut off in its last cell. The last row still has all its columns, so the only sign is
//! the missing line break.
//!
//! Many programs never end a file with a line break. So the row is doubted only if accepting it would change the index,
//! and either the source's files used to end in a line break or other stored records are missing.

use super::compare::Comparison;
use super::diagnostics::Diagnostics;
use crate::{Advice, Result, Run, notes};

/// The last row of a table that does not end in a line break.
pub struct OpenRow {
    /// Its number among the rows of the whole delivery.
    pub row: u32,
    pub url: String,
    /// Its file and line, as messages name them.
    pub place: String,
}

/// Takes each doubtful row out of `comparison`, and reports it as damage, so that nothing is removed either.
pub async fn doubt(
    run: &Run,
    open_rows: &[OpenRow],
    comparison: &mut Comparison,
    diagnostics: &mut Diagnostics,
) -> Result<()> {
    let (store, source) = (&run.context.store, &run.source);
    let note = notes::ends_in_line_break(&source.name);
    let used_to_end_in_a_break = note.read(store).await?.is_some();
    let is_believed = run.options.accept_removals || run.options.force;
    let mut is_doubted = false;
    for OpenRow { row, url, place } in open_rows.iter().filter(|_| !is_believed) {
        let is_news = comparison.wanted[*row as usize];
        let others_are_missing = !comparison.absent.is_empty();
        let is_doubtful = if used_to_end_in_a_break {
            is_news || others_are_missing
        } else {
            is_news && others_are_missing && store.page(&source.name, url).await?.is_some_and(|page| page.is_live())
        };
        if is_doubtful {
            is_doubted = true;
            comparison.wanted[*row as usize] = false;
            diagnostics.broken(|| {
                format!(
                    "{place}: the file ends here with no line break, so it may be cut short; \
                     if it is whole, end it with one\n{}",
                    Advice::Force(Some(source.name.clone()))
                )
            });
        }
    }
    let ends_in_a_break = open_rows.is_empty();
    if !is_doubted && diagnostics.damaged == 0 && ends_in_a_break != used_to_end_in_a_break {
        run.save(&note, ends_in_a_break.then_some(&true)).await?;
    }
    Ok(())
}
