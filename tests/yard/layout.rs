//! The rules on what may depend on what.

use std::path::{Path, PathBuf};

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn crates_depend_only_on_the_events() {
    for (member, allowed) in
        [("events", &[][..]), ("actors", &["yardarm-events"]), ("projections", &["yardarm-events"])]
    {
        let manifest = std::fs::read_to_string(root().join(member).join("Cargo.toml")).unwrap();
        let ours =
            manifest.lines().filter(|line| line.starts_with("yardarm")).filter_map(|line| line.split('.').next());
        assert_eq!(Vec::from_iter(ours), allowed, "{member}");
    }
}

#[test]
fn state_machines_touch_no_clock_chance_or_world() {
    let shell = root().join("actors/src/shell");
    for path in sources(&root().join("actors/src")).iter().filter(|path| !path.starts_with(&shell)) {
        let source = std::fs::read_to_string(path).unwrap();
        for impure in ["::now(", "::fresh(", "rand::", "tokio", "std::fs", "std::env", "async ", ".as_str()"] {
            assert!(!source.contains(impure), "{} uses {impure}", path.display());
        }
    }
}
