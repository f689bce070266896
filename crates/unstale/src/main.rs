//! The `unstale` command.

mod cli;
mod http;
mod mcp;

fn main() -> std::process::ExitCode {
    // glibc would keep a heap for each thread that ever met another, which adds a third to the memory of a sync.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, std::thread::available_parallelism().map_or(2, |cores| cores.get() as i32));
    }
    cli::run()
}
