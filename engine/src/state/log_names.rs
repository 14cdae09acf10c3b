//! Which log each resource writes to, once some have been moved.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

/// The name of each log that is not named after its resource's path.
///
/// A move renames no file, since a keeper may be writing to it, or it may be on another machine.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct LogNames(BTreeMap<String, String>);

impl LogNames {
    pub(crate) fn of<'a>(&'a self, path: &'a str) -> &'a str {
        self.0.get(path).map_or(path, String::as_str)
    }

    /// The path that each such name belongs to.
    pub(crate) fn paths(&self) -> HashMap<&str, &str> {
        let pairs = self.0.iter();
        pairs
            .map(|(path, name)| (name.as_str(), path.as_str()))
            .collect()
    }

    /// Each log goes from the first path to the second. A path that is left gets an empty log, whose
    /// name has the number of the run.
    pub(crate) fn carry(&mut self, moves: &[(&str, &str)], run: i64) {
        let names = Vec::from_iter(moves.iter().map(|(from, _)| self.of(from).to_owned()));
        for (from, _) in moves {
            self.0.insert((*from).to_owned(), format!("{from}~{run}"));
        }
        for ((_, to), name) in moves.iter().zip(names) {
            self.0.insert((*to).to_owned(), name);
        }
        self.0.retain(|path, name| path != name);
    }
}
