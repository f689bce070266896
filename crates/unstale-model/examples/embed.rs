//! Reads a JSON list of texts from each line of standard input, and prints a line with their vectors.
//!
//! Usage: `embed FOLDER int8|float32 THREADS [INSTRUCTIONS]`. `bench/model.py` drives it.

use std::error::Error;

use unstale_model::{Instructions, Model, Overrides, Precision};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, precision, threads, wanted @ ..] = &arguments[..] else {
        return Err("usage: embed FOLDER int8|float32 THREADS [INSTRUCTIONS]".into());
    };
    let precision = if precision == "int8" { Precision::Int8 } else { Precision::Float32 };
    let instructions = Instructions::available().find(|set| wanted.iter().all(|name| name == set.name()));
    let mut model = Model::open(folder.as_ref(), Overrides::default())?;
    model.run_on(instructions.ok_or("this CPU lacks those instructions")?);
    rayon::ThreadPoolBuilder::new().num_threads(threads.parse()?).build_global()?;
    for line in std::io::stdin().lines() {
        let texts: Vec<String> = serde_json::from_str(&line?)?;
        println!("{}", serde_json::to_string(&model.embed(&texts, "", precision)?)?);
    }
    Ok(())
}
