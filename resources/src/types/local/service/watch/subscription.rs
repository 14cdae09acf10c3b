//! Asks the system for the events of the folders that a scan visits.

use std::path::{Path, PathBuf};
#[cfg(target_os = "linux")]
use std::sync::Arc;

#[cfg(target_os = "linux")]
use rustix::fs::inotify::ReadFlags;
use rustix::io::Errno;
use stepclock::Watch;

#[cfg(target_os = "linux")]
use crate::notifier::{Callback, Notifier, Spot, Watches};

/// Dropping it removes its watches.
pub(super) struct Subscription {
    /// The path of the latest change.
    changes: Watch<PathBuf>,
    #[cfg(target_os = "linux")]
    watches: Watches,
}

#[cfg(target_os = "linux")]
impl Subscription {
    pub(super) fn new(notifier: &Arc<Notifier>) -> Self {
        Self {
            changes: Watch::empty(),
            watches: Watches::new(notifier),
        }
    }

    /// Watches the way to `path`, and the file if it is one. It is reported as `shown`.
    pub(super) fn add_root(&mut self, path: &Path, shown: PathBuf) -> Result<(), Errno> {
        let changes = self.changes.clone();
        let callback: Callback = Arc::new(move |_, _| changes.set(shown.clone()));
        self.watches.add_route(path, &callback)
    }

    /// `counts` is given an entry's name and whether it is a folder, and gives the path to report.
    pub(super) fn add_folder(
        &mut self,
        folder: &Path,
        counts: impl Fn(&std::ffi::OsStr, bool) -> Option<PathBuf> + Send + Sync + 'static,
    ) -> Result<(), Errno> {
        let changes = self.changes.clone();
        let callback: Callback = Arc::new(move |name, flags| {
            if name.is_empty() {
                changes.set(PathBuf::new());
            } else if let Some(path) = counts(name, flags.contains(ReadFlags::ISDIR)) {
                changes.set(path);
            }
        });
        self.watches
            .add(&Spot::Entries(folder.to_owned()), &callback)
    }
}

#[cfg(not(target_os = "linux"))]
impl Subscription {
    pub(super) fn add_root(&mut self, _: &Path, _: PathBuf) -> Result<(), Errno> {
        Err(Errno::NOSYS)
    }

    pub(super) fn add_folder(
        &mut self,
        _: &Path,
        _: impl Fn(&std::ffi::OsStr, bool) -> Option<PathBuf>,
    ) -> Result<(), Errno> {
        Err(Errno::NOSYS)
    }
}

impl Subscription {
    pub(super) fn changes(&self) -> &Watch<PathBuf> {
        &self.changes
    }

    /// One that reports to the same place, and has no watches yet.
    pub(super) fn renewed(&self) -> Self {
        Self {
            changes: self.changes.clone(),
            #[cfg(target_os = "linux")]
            watches: self.watches.another(),
        }
    }
}
