//! Groups the pages that failed or were skipped by cause, so that an outage is one line.

use crate::report::plural;
use crate::{Advice, Problem, ProblemKind};

/// At most this many distinct causes are kept. Causes that name a URL all differ, and a summary must stay short.
const KEPT: usize = 64;
const SHOWN: usize = 4;

#[derive(Default)]
pub struct Causes {
    /// Each cause, with its number of pages and the first of them.
    seen: Vec<(String, usize, String)>,
    total: usize,
}

impl Causes {
    pub fn add(&mut self, cause: &str, url: &str) {
        self.total += 1;
        match self.seen.iter().position(|(known, ..)| known == cause) {
            Some(index) => self.seen[index].1 += 1,
            None if self.seen.len() < KEPT => self.seen.push((cause.to_owned(), 1, url.to_owned())),
            None => {}
        }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// Returns a line for each of the commonest causes, and one for all others. Each begins with `verb`.
    pub fn summary(mut self, verb: &str, kind: ProblemKind) -> Vec<Problem> {
        self.seen.sort_by_key(|(_, pages, _)| std::cmp::Reverse(*pages));
        self.seen.truncate(SHOWN);
        let others = self.total - self.seen.iter().map(|(_, pages, _)| pages).sum::<usize>();
        let line = |(cause, pages, url): (String, usize, String)| match pages {
            1 => Problem::new(kind, format!("{verb} {url}: {cause}")).at_url(&url),
            _ => Problem::new(kind, format!("{verb} {pages} pages: {cause}"))
                .at_url(&url)
                .with_advice(Advice::Explain(url)),
        };
        let mut lines: Vec<Problem> = self.seen.into_iter().map(line).collect();
        if others > 0 {
            let detail = format!("{verb} {} for other reasons", plural(others, "page"));
            lines.push(Problem::new(kind, detail).with_advice(Advice::ListPages));
        }
        lines
    }
}
