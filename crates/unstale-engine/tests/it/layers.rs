//! The engine's modules form layers with no cycle, and only the files that may do so read the clock or name commands.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// Each module may use only those that come before it.
const ORDER: [&str; 22] = [
    "lock", "clock", "advice", "error", "problem", "report", "event", "activity", "compute", "settings", "notes",
    "context", "lease", "migrate", "ingest", "sources", "follow", "sync", "query", "audit", "engine", "daemon",
];

/// Returns the path of each source file below `src`, with its text.
fn files() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let read = |path: &Path| {
        (path.strip_prefix(&root).unwrap().to_string_lossy().into_owned(), std::fs::read_to_string(path).unwrap())
    };
    files.map(|entry| read(entry.path())).collect()
}

#[test]
fn no_module_uses_one_of_a_later_layer() {
    let files = files();
    let root = &files.iter().find(|(path, _)| path == "lib.rs").unwrap().1;
    let rank = |module: &str| ORDER.iter().position(|known| *known == module);
    // A name that the crate's root exports counts as its module's.
    let exports = Regex::new(r"pub use (\w+)::([^;]+);").unwrap();
    let rank_of_name = |name: &str| {
        let has_name = |names: &str| names.split(|c: char| !c.is_alphanumeric() && c != '_').any(|one| one == name);
        rank(name)
            .or_else(|| exports.captures_iter(root).find(|export| has_name(&export[2])).and_then(|it| rank(&it[1])))
    };
    let uses = Regex::new(r"crate::(?:\{([^}]*)\}|(\w+))").unwrap();
    let mut checked = 0;
    for (path, text) in files.iter().filter(|(path, _)| path != "lib.rs") {
        let module = path.split(['/', '.']).next().unwrap();
        let own = rank(module).unwrap_or_else(|| panic!("`{module}` has no place in the order"));
        for found in uses.captures_iter(text) {
            for name in found.get(1).or(found.get(2)).unwrap().as_str().split(',').map(str::trim) {
                assert!(rank_of_name(name).is_none_or(|used| used <= own), "{path} uses `{name}`, of a later layer");
                checked += usize::from(rank_of_name(name).is_some());
            }
        }
    }
    assert!(checked > 200, "only {checked} uses were recognised");
}

#[test]
fn only_one_file_reads_the_time_of_day_and_only_one_names_commands() {
    for (pattern, allowed) in [
        (r"SystemTime::now|(?m)^[^/]*[^.:\w]now\(\)", "clock.rs"),
        (r"unstale (add|sync|serve|remove|explain|changes|pages|status|export|verify|migrate)\b", "advice.rs"),
    ] {
        let pattern = Regex::new(pattern).unwrap();
        let matching: Vec<String> =
            files().into_iter().filter(|(_, text)| pattern.is_match(text)).map(|it| it.0).collect();
        assert_eq!(matching, [allowed], "{pattern}");
    }
}
