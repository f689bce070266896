//! Indexes a site, answers a question from text no older than ten minutes, and lists what has changed.
//!
//! `cargo run --example watch -- FOLDER URL QUESTION`

use std::time::Duration;

use unstale::{Error, Index, Query, Source};

pub async fn watch(folder: &str, url: &str, question: &str) -> Result<Vec<String>, Error> {
    let mut index = Index::open(folder).await?;
    let report = index.add(Source::new(url)).await?;
    let mut lines = report.problems;
    lines.push(format!("{} added, {} changed, {} removed", report.added, report.changed, report.removed));

    for hit in index.search(Query::new(question).k(1).max_age(Duration::from_secs(600))).await?.hits {
        lines.push(format!("{} (stale: {})\n{}", hit.url, hit.stale, hit.text));
    }
    for change in index.changes(0, 100).await? {
        lines.push(format!("{} {:?} {}", change.seq, change.kind, change.url));
    }
    Ok(lines)
}

#[cfg(not(test))]
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [folder, url, question] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("give a folder, a URL and a question".into());
    };
    println!("{}", watch(folder, url, question).await?.join("\n"));
    Ok(())
}
