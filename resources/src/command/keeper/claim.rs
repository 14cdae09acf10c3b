//! What a keeper records of itself before it starts its command. Everything here blocks.

use std::fs;
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Job, identity};
use crate::command::table::Entry;
use crate::resource::host::{OpenFolder, open_folder};

/// It tells a run's folder from a copy of it. Earlier versions left it empty, and later ones read
/// what this one stores: add only fields that have a default.
#[derive(Deserialize, Serialize)]
pub(super) struct Claim {
    /// What the command's processes have in their environment: the folder's path at the start.
    pub(super) mark: String,
    /// The folder's device and inode.
    folder: Option<(u64, u64)>,
    /// The keeper's identity, and the descriptor by which it holds the folder open.
    keeper: Option<String>,
    descriptor: RawFd,
    pub(super) stop_timeout: Duration,
    /// Where the script goes if another user is to read it.
    pub(super) shared_script: PathBuf,
}

impl Claim {
    pub(super) fn new(folder: &OpenFolder, job: &Job) -> std::io::Result<Self> {
        let path = fs::canonicalize(folder.path())?;
        let name = getrandom::u64().map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self {
            mark: path.to_string_lossy().into_owned(),
            folder: open_folder::identity(&path),
            keeper: identity::of(std::process::id()),
            descriptor: folder.descriptor(),
            stop_timeout: job.command.stop_timeout,
            // Nobody else can enter the run's folder, and `TMPDIR` may be as private.
            shared_script: format!("/tmp/stepclock-script-{name:016x}").into(),
        })
    }

    /// The keeper, if it is still there.
    pub(super) fn keeper(&self) -> Option<Entry> {
        identity::find(self.keeper.as_deref()?)
    }

    /// Whether `folder` is a copy, and the folder that was claimed still exists.
    pub(super) fn is_copy(&self, folder: &Path) -> bool {
        let is_original = |path: &Path| open_folder::identity(path) == self.folder;
        let held_by = |keeper: Entry| {
            fs::read_link(format!("/proc/{}/fd/{}", keeper.pid, self.descriptor)).ok()
        };
        !is_original(folder)
            && (is_original(Path::new(&self.mark))
                || self
                    .keeper()
                    .and_then(held_by)
                    .is_some_and(|it| is_original(&it)))
    }
}
