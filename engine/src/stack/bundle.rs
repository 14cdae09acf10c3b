//! The text of every file that a stack needs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A stack's files, by their paths from the folder of its main template.
///
/// [`Stack::bundle`](super::Stack::bundle) gives all that was read, so a stack can be stored and
/// loaded again where its files are not.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bundle {
    pub(super) entry: String,
    pub(super) environments: Vec<String>,
    pub(super) texts: BTreeMap<String, Arc<str>>,
}

impl Bundle {
    /// Starts from the main template.
    pub fn new(name: &str, text: &str) -> Self {
        Self::named(join("", name), Vec::new()).file(name, text)
    }

    /// Adds a nested template, or a file for `get_file`.
    #[must_use]
    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.texts.insert(join("", path), text.into());
        self
    }

    /// Adds an environment file, which overrides those added before it.
    #[must_use]
    pub fn environment(mut self, path: &str, text: &str) -> Self {
        self.environments.push(join("", path));
        self.file(path, text)
    }

    /// The name of the stack file.
    pub(crate) fn entry(&self) -> &str {
        &self.entry
    }

    /// The paths of its environment files.
    pub(crate) fn environments(&self) -> impl Iterator<Item = &Path> {
        self.environments.iter().map(Path::new)
    }

    pub(super) fn named(entry: String, environments: Vec<String>) -> Self {
        Self {
            entry,
            environments,
            texts: BTreeMap::new(),
        }
    }
}

/// The texts are left out: they may hold secrets.
impl fmt::Debug for Bundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.texts.keys()).finish()
    }
}

/// The path from `folder` to `path`, with `.` and `..` worked out, so that a file has one name.
pub(super) fn join(folder: &str, path: &str) -> String {
    let folder = if path.starts_with('/') { "/" } else { folder };
    let absolute = folder.starts_with('/');
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            ".." if absolute => {}
            _ => parts.push(part),
        }
    }
    let root = if absolute { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}

/// The folder that holds `path`.
pub(super) fn folder_of(path: &str) -> String {
    join(path, "..")
}
