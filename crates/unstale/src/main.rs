//! The `unstale` command.

mod cli;
mod http;
mod mcp;

fn main() -> std::process::ExitCode {
    cli::run()
}
