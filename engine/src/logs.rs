//! The logs of a stack's resources.

mod changes;
mod follow;
mod masker;
mod merge;
mod query;
mod reader;

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::LogFile;

pub use self::follow::LogFollower;
pub use self::merge::{LogLine, LogMerger};
pub use self::query::LogQuery;
pub use self::reader::LogReader;
use crate::error::{Error, StoreError};
use crate::state::path::is_within;
use crate::state::{Instances, LogNames, Secrets};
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

/// The logs of one stack that a query picks.
#[derive(Clone)]
pub(crate) struct Logs {
    store: Store,
    stack: String,
    query: LogQuery,
    names: Arc<LogNames>,
}

impl Logs {
    /// All the logs of a stack.
    pub(crate) fn new(store: &Store, stack: &str, names: LogNames) -> Self {
        Self {
            store: store.clone(),
            stack: stack.to_owned(),
            query: LogQuery::new(),
            names: Arc::new(names),
        }
    }

    /// Those that `query` picks, as the stored progress names them.
    pub(crate) async fn open(
        cx: &Cx,
        store: &Store,
        stack: &str,
        query: LogQuery,
    ) -> Result<Self, Error> {
        let progress = cx.io(store.backend().progress(stack)).await??;
        Ok(Self {
            query,
            ..Self::new(
                store,
                stack,
                progress.map(|it| it.log_names).unwrap_or_default(),
            )
        })
    }

    /// Each log as a whole.
    pub(crate) async fn read(self, cx: &Cx) -> Result<Vec<Log>, Error> {
        let mut reader = LogReader::start(cx, self).await?;
        let mut logs = Vec::<Log>::new();
        while let Some(piece) = reader.next(cx).await? {
            match logs.last_mut().filter(|log| log.resource == piece.resource) {
                Some(log) => log.text += &piece.text,
                None => logs.push(piece),
            }
        }
        Ok(logs)
    }

    /// Those of `secrets` that occur in no log.
    pub(crate) async fn lacking(self, cx: &Cx, secrets: Vec<String>) -> Result<Vec<String>, Error> {
        let store = self.store.clone();
        let search = move || {
            let mut lacking = Secrets::of(&secrets, std::iter::empty());
            for (_, file) in self.files()? {
                let bytes = file
                    .read()
                    .map_err(|error| StoreError::io(file.path(), &error))?;
                lacking.forget_those_in(&String::from_utf8_lossy(&bytes));
            }
            Ok(lacking.beyond(&Secrets::default()))
        };
        store.offload(cx, search).await?
    }

    /// Removes the oldest logs of resources that are not among `instances`.
    pub(crate) async fn prune(self, cx: &Cx, instances: Instances) -> Result<(), Error> {
        let Some(folder) = self.store.folder().cloned() else {
            return Ok(());
        };
        let Self { stack, names, .. } = self;
        let prune = move || {
            let logs = instances
                .iter()
                .map(|row| folder.log(&stack, names.of(&row.id.path)));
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

    /// The files, in order of path. It blocks.
    fn files(&self) -> Result<Vec<(String, LogFile)>, StoreError> {
        let Some(folder) = self.store.folder() else {
            return Ok(Vec::new());
        };
        let mut files = folder.list_logs(&self.stack)?;
        let paths = self.names.paths();
        files.retain_mut(|(name, _)| match paths.get(name.as_str()) {
            Some(path) => {
                *name = (*path).to_owned();
                true
            }
            // Otherwise it is of a deleted resource, and a moved one has its path now.
            None => self.names.of(name) == name,
        });
        let wanted = &self.query.paths;
        if !wanted.is_empty() {
            // The name of a very long path's log is cut.
            let own = Vec::from_iter(
                wanted
                    .iter()
                    .map(|path| folder.log(&self.stack, self.names.of(path))),
            );
            files.retain(|(other, file)| {
                own.contains(file) || wanted.iter().any(|path| is_within(other, path))
            });
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(files)
    }
}
