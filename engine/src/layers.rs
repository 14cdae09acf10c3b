//! Checks that the engine's modules import each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// A module may import only those that come after it.
const LAYERS: [&str; 20] = [
    "client",
    "worker",
    "controller",
    "history",
    "apply",
    "plan",
    "checks",
    "goal",
    "walk",
    "supervisor",
    "call",
    "signals",
    "logs",
    "journal",
    "store",
    "error",
    "state",
    "stack",
    "digest",
    "sync",
];

/// The source files of the module at `path`, without its tests.
fn sources(path: &Path) -> Vec<PathBuf> {
    let mut files = vec![path.with_extension("rs")];
    for entry in fs::read_dir(path).into_iter().flatten() {
        let inner = entry.unwrap().path();
        if inner.extension().is_some_and(|it| it == "rs") && !inner.ends_with("tests.rs") {
            files.extend(sources(&inner.with_extension("")));
        }
    }
    files
}

/// The first name after each `crate::` in the code. Comments and test modules are left out.
fn imports(source: &str) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    let paths = lines.flat_map(|line| line.split("crate::").skip(1));
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    paths
        .map(|path| path.split(|it| !is_in_name(it)).next().unwrap())
        .collect()
}

#[test]
fn no_module_imports_one_above_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut seen = 0;
    for (place, layer) in LAYERS.iter().enumerate() {
        for file in sources(&root.join(layer)) {
            for import in imports(&fs::read_to_string(&file).unwrap()) {
                seen += 1;
                let is_allowed = LAYERS[place..].contains(&import);
                assert!(is_allowed, "{} imports crate::{import}", file.display());
            }
        }
    }
    assert!(seen > 100, "only {seen} imports were found");
}
