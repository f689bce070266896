//! Lowers the priority of background threads, so that searches get the CPU first.

/// Permanently lowers the priority of this thread and of those that it starts. It does nothing outside Linux, as only
/// Linux has a nice value for each thread.
pub fn give_way() {
    #[cfg(target_os = "linux")]
    // SAFETY: `nice` touches no memory of ours.
    unsafe {
        libc::nice(10);
    }
}
