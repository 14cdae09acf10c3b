//! The logs of a stack's resources.

mod follow;

use std::collections::HashSet;
use std::fs;

use stepclock::Cx;
use stepclock_resources::resource::LogFile;

pub use self::follow::LogFollower;
use crate::error::{Error, StoreError};
use crate::journal::StoredStack;
use crate::state::Instances;
use crate::state::path::is_within;
use crate::store::Store;

/// How many logs are kept of resources that the stack no longer has.
const KEPT_LOGS: usize = 100;

/// What a resource has written, with its stack's secrets masked.
#[derive(Clone, Debug, Eq, PartialEq, serde::Serialize)]
pub struct Log {
    resource: String,
    text: String,
}

impl Log {
    /// The resource's name.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// What it wrote. It may hold any character, so escape it for a terminal.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Some of one stack's logs: those at and inside a path, or all.
#[derive(Clone)]
pub(crate) struct Logs {
    store: Store,
    stack: String,
    path: Option<String>,
}

impl Logs {
    pub(crate) fn new(store: &Store, stack: &str, path: Option<&str>) -> Self {
        Self {
            store: store.clone(),
            stack: stack.to_owned(),
            path: path.map(str::to_owned),
        }
    }

    pub(crate) async fn read(&self, cx: &Cx) -> Result<Vec<Log>, Error> {
        let logs = self.clone();
        let read = move || {
            let texts = logs
                .files()?
                .into_iter()
                .map(|(path, file)| match file.read() {
                    Ok(bytes) => Ok((path, bytes)),
                    Err(error) => Err(StoreError::io(file.path(), &error)),
                });
            texts.collect::<Result<Vec<_>, _>>()
        };
        let texts = self.store.offload(cx, read).await??;
        self.masked(cx, texts).await
    }

    /// Removes the oldest logs of resources that are not among `instances`.
    pub(crate) async fn prune(self, cx: &Cx, instances: Instances) -> Result<(), Error> {
        let Some(folder) = self.store.folder().cloned() else {
            return Ok(());
        };
        let stack = self.stack;
        let prune = move || {
            let logs = instances.iter().map(|row| folder.log(&stack, &row.id.path));
            let in_use: HashSet<_> = logs.map(|log| log.path().to_owned()).collect();
            let mut orphans = folder.list_logs(&stack)?;
            orphans.retain(|(_, file)| !in_use.contains(file.path()));
            orphans.sort_by_cached_key(|(_, file)| fs::metadata(file.path()).ok()?.modified().ok());
            for (_, file) in orphans.iter().rev().skip(KEPT_LOGS) {
                file.remove()
                    .map_err(|error| StoreError::io(file.path(), &error))?;
            }
            Ok(())
        };
        self.store.offload(cx, prune).await?
    }

    async fn masked(&self, cx: &Cx, texts: Vec<(String, Vec<u8>)>) -> Result<Vec<Log>, Error> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        // Read second, so that every secret in the logs is in the state.
        let stored = StoredStack::load(cx, &self.store, &self.stack).await?;
        let mask = move || {
            let mut secrets = stored.secrets();
            let log = |(resource, bytes): (String, Vec<u8>)| Log {
                resource,
                text: secrets.mask(&String::from_utf8_lossy(&bytes)),
            };
            texts.into_iter().map(log).collect()
        };
        Ok(self.store.offload(cx, mask).await?)
    }

    /// The files, in order of path. It blocks.
    fn files(&self) -> Result<Vec<(String, LogFile)>, StoreError> {
        let Some(folder) = self.store.folder() else {
            return Ok(Vec::new());
        };
        let mut files = folder.list_logs(&self.stack)?;
        if let Some(path) = &self.path {
            let own = folder.log(&self.stack, path);
            files.retain(|(other, file)| *file == own || is_within(other, path));
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }
}
