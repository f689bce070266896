//! Collects the errors and warnings about a delivery, and keeps them short however many lines are concerned.

use std::collections::BTreeMap;

use unstale_extract::records::Doubt;

use crate::report::plural;
use crate::{ProblemKind, Run};

const SHOWN: usize = 5;

#[derive(Default)]
pub struct Diagnostics {
    /// The first lines and files that could not be read, each with its place and cause.
    pub damage: Vec<String>,
    pub damaged: usize,
    pub notes: Vec<String>,
    /// Holds each column's first doubtful value, and how many such values it had.
    doubts: BTreeMap<String, (String, usize)>,
}

impl Diagnostics {
    pub fn broken(&mut self, what: impl FnOnce() -> String) {
        self.damaged += 1;
        if self.damage.len() < SHOWN {
            self.damage.push(what());
        }
    }

    pub fn doubt(&mut self, place: &str, Doubt { column, message }: Doubt) {
        if let Some((_, count)) = self.doubts.get_mut(&column) {
            *count += 1;
        } else if self.doubts.len() < SHOWN * 2 {
            self.doubts.insert(column.clone(), (format!("{place}: {column}: {message}"), 1));
        }
    }

    /// Returns whether no damage and no doubtful value was found, so that reading the files again would report nothing.
    pub fn is_quiet(&self) -> bool {
        self.damaged == 0 && self.doubts.is_empty()
    }

    /// Reports the damage, notes and doubtful values to the run. `consequence` is a sentence on what the damage cost.
    pub fn tell(mut self, run: &Run, consequence: &str) {
        if self.damaged > self.damage.len() {
            self.damage.push(format!("and {} more", self.damaged - self.damage.len()));
        }
        if self.damaged > 0 {
            run.problem(ProblemKind::DamagedRecords, format!("{}\n{consequence}", self.damage.join("\n")));
        }
        self.notes.iter().take(SHOWN).for_each(|note| run.note(note));
        for (first, count) in self.doubts.into_values() {
            let others = if count > 1 {
                format!("\nThe same holds for {}", plural(count - 1, "other record"))
            } else {
                String::new()
            };
            run.note(first + &others);
        }
    }
}
