//! A job's log, as its keeper writes it.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use super::Job;
use crate::log_file::{Event, LogFile};
use crate::resource::host::OpenFolder;

/// It follows a move of its folder, and is no longer written once the resource's folder is gone.
/// Its errors are dropped, since a full disk is no reason to harm the command.
pub(super) struct Log {
    home: OpenFolder,
    file: Option<(OpenFolder, OsString)>,
}

impl Log {
    /// `folder` is the run's.
    pub(super) fn new(job: &Job, folder: &Path) -> io::Result<Self> {
        let file = job.log.as_ref().and_then(|log| {
            let logs = OpenFolder::new(log.path().with_file_name(".")).ok()?;
            Some((logs, log.path().file_name()?.to_owned()))
        });
        let home = OpenFolder::new(folder.with_file_name("."))?;
        Ok(Self { home, file })
    }

    pub(super) fn append(&self, bytes: &[u8]) {
        if let Some(file) = self.file() {
            let _ = file.append(bytes);
        }
    }

    pub(super) fn add_event(&self, event: Event) {
        if let Some(file) = self.file() {
            let _ = file.add_event(event);
        }
    }

    fn file(&self) -> Option<LogFile> {
        let (logs, name) = self.file.as_ref()?;
        self.home.find()?;
        Some(LogFile::new(logs.path().join(name)))
    }
}
