//! A detached stack, which is taken down when it is dropped.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub(crate) struct Stack<'a> {
    stepclock: &'a Path,
    folder: TempDir,
}

impl<'a> Stack<'a> {
    pub(crate) fn new(stepclock: &'a Path, template: &Value) -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::write(folder.path().join("stack.yaml"), template.to_string()).unwrap();
        Self { stepclock, folder }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives the supervisor's process id.
    pub(crate) fn up(&self) -> String {
        assert_eq!(self.read(&["up", "-d"])["outcome"], "success");
        self.read(&["status"])["holder"]["pid"].to_string()
    }

    pub(crate) fn run(&self, args: &[&str]) -> String {
        let mut command = Command::new(self.stepclock);
        command.args(args).current_dir(&self.folder);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    }

    pub(crate) fn read(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat())).unwrap_or_default()
    }
}

impl Drop for Stack<'_> {
    fn drop(&mut self) {
        self.run(&["down"]);
    }
}
