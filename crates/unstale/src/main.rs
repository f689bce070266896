//! The `unstale` command. Its code is in the library, where the Python wheel finds it too.

fn main() -> std::process::ExitCode {
    unstale::command::run(std::env::args_os().collect()).into()
}
