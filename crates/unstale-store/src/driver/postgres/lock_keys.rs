//! The keys of the store's advisory locks.
//!
//! Workers of different versions share one store, and exclude each other only by equal keys. So these never change.

use xxhash_rust::xxh3::xxh3_64;

use crate::driver::Access;

/// The lock that a transaction holds until it ends. A reader takes none, and concurrent writers share theirs.
pub fn of_transaction(access: &Access) -> Option<i64> {
    match access {
        Access::Read => None,
        Access::Write | Access::Concurrent => Some(key("unstale Write")),
        Access::Apart(name) => Some(key(&format!("unstale Apart(\"{}\")", escaped(name)))),
    }
}

/// A lock that a concurrent transaction takes on its way.
pub fn within_transaction(name: &str) -> i64 {
    key(&format!("unstale transaction lock {name}"))
}

/// A lock that is held until it is dropped or its process dies.
pub fn of_process(name: &str) -> i64 {
    key(&format!("unstale lock {name}"))
}

fn key(name: &str) -> i64 {
    xxh3_64(name.as_bytes()) as i64
}

/// Spells a name as the inside of a Rust string literal, in which an apostrophe needs no escape.
fn escaped(name: &str) -> String {
    name.chars().map(|it| if it == '\'' { it.to_string() } else { it.escape_debug().to_string() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lock_keys_are_those_of_the_first_release() {
        let apart = |name: &str| of_transaction(&Access::Apart(name.into()));
        assert_eq!(of_transaction(&Access::Write), Some(-1_486_782_380_848_366_025));
        assert_eq!(apart("requests"), Some(4_664_519_435_892_103_462));
        assert_eq!(apart("lease source/Bo's \"caf\u{e9}\" \\ e\u{301}"), Some(-1_864_635_583_712_042_558));
        assert_eq!(of_process("source/docs"), -5_599_736_359_240_907_863);
    }
}
