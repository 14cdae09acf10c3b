//! Commands that do nothing, run by `up` and by `make`, which records nothing.

use std::cell::RefCell;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Map, json};
use tempfile::TempDir;

use crate::project::{Project, scratch};

/// How many run at once, in both.
pub const PARALLEL: &str = "8";

/// The redirection makes `make` start a shell, as `up` does.
const LINE: &str = "echo >>ran";

pub struct Commands {
    count: usize,
    is_chain: bool,
    /// These are removed only at the end. For a while after thousands of files have been removed,
    /// ext4 is slow to make new ones.
    used_folders: RefCell<Vec<TempDir>>,
}

impl Commands {
    pub fn new(count: usize, is_chain: bool) -> Self {
        Self {
            count,
            is_chain,
            used_folders: RefCell::default(),
        }
    }

    pub fn time_up(&self, stepclock: &Path) -> f64 {
        let mut resources = Map::new();
        for number in 0..self.count {
            let resource = json!({
                "type": "Local::Command",
                "depends_on": self.needed_by(number),
                "properties": {"command": LINE},
            });
            resources.insert(format!("c{number}"), resource);
        }
        let project = Project::new(stepclock, &json!({"resources": resources}));
        let mut up = project.up();
        self.time(up.args(["--parallel", PARALLEL]), project.folder)
    }

    pub fn time_make(&self) -> f64 {
        let names = Vec::from_iter((0..self.count).map(|number| format!("c{number}"))).join(" ");
        let mut rules = format!(".PHONY: all {names}\nall: {names}\n");
        for number in 0..self.count {
            let needed = self.needed_by(number).unwrap_or_default();
            writeln!(rules, "c{number}: {needed}\n\t@{LINE}").unwrap();
        }
        let folder = scratch();
        fs::write(folder.path().join("Makefile"), rules).unwrap();
        let mut make = Command::new("make");
        make.args(["-j", PARALLEL]).current_dir(&folder);
        self.time(&mut make, folder)
    }

    fn needed_by(&self, number: usize) -> Option<String> {
        (self.is_chain && number > 0).then(|| format!("c{}", number - 1))
    }

    fn time(&self, command: &mut Command, folder: TempDir) -> f64 {
        let started = Instant::now();
        assert!(command.status().unwrap().success());
        let nanos = started.elapsed().as_nanos() as f64;
        assert_eq!(
            fs::read(folder.path().join("ran")).unwrap().len(),
            self.count
        );
        self.used_folders.borrow_mut().push(folder);
        nanos
    }
}
