//! The logs of a stack's resources.

mod follow;

use std::fs;

use stepclock::Cx;
use stepclock_resources::resource::LogFile;

pub use self::follow::LogFollower;
use crate::ledger::{Ledger, is_within};
use crate::secrets::Secrets;
use crate::{Engine, Error, StoreError};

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

impl Engine {
    /// The logs of the resource at `path` and of those inside it, or of all, in order of path.
    /// Those of deleted resources are among them.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read.
    pub async fn logs(&self, cx: &Cx, path: Option<&str>) -> Result<Vec<Log>, Error> {
        let (engine, path) = (self.clone(), path.map(str::to_owned));
        let read = move || {
            let files = files(&engine, path.as_deref())?;
            let texts = files.into_iter().map(|(path, file)| match file.read() {
                Ok(bytes) => Ok((path, bytes)),
                Err(error) => Err(StoreError::io(file.path(), &error)),
            });
            texts.collect::<Result<Vec<_>, _>>()
        };
        let texts = self.store.offload(cx, read).await??;
        self.masked_logs(cx, texts).await
    }

    async fn masked_logs(&self, cx: &Cx, texts: Vec<(String, Vec<u8>)>) -> Result<Vec<Log>, Error> {
        if texts.is_empty() {
            return Ok(Vec::new());
        }
        // Read second, so that every secret in the logs is in the state.
        let stored = self.load(cx).await?;
        let mask = move || {
            let loose = stored.progress.map(|progress| progress.secrets);
            let mut secrets = Secrets::of(&loose.unwrap_or_default(), stored.instances.iter());
            let log = |(resource, bytes): (String, Vec<u8>)| Log {
                resource,
                text: secrets.mask(&String::from_utf8_lossy(&bytes)),
            };
            texts.into_iter().map(log).collect()
        };
        Ok(self.store.offload(cx, mask).await?)
    }
}

/// The logs at and inside `path`, or all, in order of path. It blocks.
fn files(engine: &Engine, path: Option<&str>) -> Result<Vec<(String, LogFile)>, StoreError> {
    let Some(folder) = engine.store.folder() else {
        return Ok(Vec::new());
    };
    let mut files = folder.list_logs(&engine.name)?;
    if let Some(path) = path {
        let own = folder.log(&engine.name, path);
        files.retain(|(other, file)| *file == own || is_within(other, path));
    }
    files.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(files)
}

/// Removes the oldest logs of resources that are not in the ledger.
pub(crate) async fn prune(cx: &Cx, engine: &Engine, ledger: Ledger) -> Result<(), Error> {
    let (Some(folder), stack) = (engine.store.folder().cloned(), engine.name.clone()) else {
        return Ok(());
    };
    let prune = move || {
        let live = ledger
            .iter()
            .map(|row| folder.log(&stack, &row.id.path).path().to_owned());
        let live: std::collections::HashSet<_> = live.collect();
        let mut orphans = folder.list_logs(&stack)?;
        orphans.retain(|(_, file)| !live.contains(file.path()));
        orphans.sort_by_cached_key(|(_, file)| fs::metadata(file.path()).ok()?.modified().ok());
        for (_, file) in orphans.iter().rev().skip(KEPT_LOGS) {
            file.remove()
                .map_err(|error| StoreError::io(file.path(), &error))?;
        }
        Ok(())
    };
    engine.store.offload(cx, prune).await?
}
