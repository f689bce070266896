//! Lets bulk work run behind whoever waits for an answer.

/// Lowers the priority of this thread, and of those that it starts, for good. Only Linux keeps one for each thread.
pub fn give_way() {
    #[cfg(target_os = "linux")]
    // SAFETY: `nice` touches no memory of ours.
    unsafe {
        libc::nice(10);
    }
}
