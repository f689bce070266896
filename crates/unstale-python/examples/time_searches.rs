//! Times searches for `bench/python.py`. For each line of input, `MODE QUERY`, it prints the seconds and the hits' ids.
//!
//! `cargo run --release -p unstale-python --example time_searches -- FOLDER`

use std::time::Instant;

use unstale::{Index, Query};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let index = Index::open(std::env::args().nth(1).ok_or("give the folder of an index")?).await?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (mode, text) = line.split_once(' ').ok_or("give a mode and a query")?;
        let query = Query::new(text).mode(serde_json::from_value(mode.into())?);
        let began = Instant::now();
        let found = index.search(query).await?;
        let seconds = began.elapsed().as_secs_f64();
        let ids: Vec<_> = found.hits.into_iter().map(|hit| hit.id).collect();
        println!("{seconds} {}", ids.join(" "));
    }
    Ok(())
}
