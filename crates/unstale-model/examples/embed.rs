//! Embeds a JSON list of texts from standard input, and prints the vectors with the time they took.
//!
//! Usage: `embed FOLDER int8|float32 THREADS [INSTRUCTIONS]`. `bench/model.py` drives it.

use std::error::Error;
use std::io;
use std::time::Instant;

use unstale_model::{Instructions, Model, Precision};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, precision, threads, wanted @ ..] = &arguments[..] else {
        return Err("usage: embed FOLDER int8|float32 THREADS [INSTRUCTIONS]".into());
    };
    let precision = if precision == "int8" { Precision::Int8 } else { Precision::Float32 };
    let instructions = Instructions::available().find(|set| wanted.iter().all(|name| name == set.name()));
    let instructions = instructions.ok_or("this CPU lacks those instructions")?;
    let texts: Vec<String> = serde_json::from_str(&io::read_to_string(io::stdin())?)?;

    let started = Instant::now();
    let mut model = Model::open(folder.as_ref(), None)?;
    model.run_on(instructions, threads.parse()?);
    let opened = started.elapsed();
    let vectors = model.embed(&texts, "", precision)?;
    let report = serde_json::json!({
        "instructions": instructions.name(),
        "open_seconds": opened.as_secs_f64(),
        "seconds": (started.elapsed() - opened).as_secs_f64(),
        "vectors": vectors,
    });
    println!("{report}");
    Ok(())
}
