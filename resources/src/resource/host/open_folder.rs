//! A folder that is found again after it has been moved.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Holds a folder open, so that it is found again after it, or a folder above it, has been renamed.
/// Only Linux can follow a move. Its methods block.
#[derive(Debug)]
pub struct OpenFolder {
    file: File,
    path: PathBuf,
    identity: (u64, u64),
}

impl OpenFolder {
    /// Opens the folder at `path`.
    ///
    /// # Errors
    ///
    /// If it cannot be opened.
    pub fn new(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        let file = File::open(&path)?;
        let found = file.metadata()?;
        Ok(Self {
            file,
            path,
            identity: (found.dev(), found.ino()),
        })
    }

    /// Where it is now. Once it has been removed, that is where it was opened.
    pub fn path(&self) -> PathBuf {
        self.find().unwrap_or_else(|| self.path.clone())
    }

    /// Where it is now, unless it has been removed.
    pub(crate) fn find(&self) -> Option<PathBuf> {
        let is_it = |path: &Path| identity(path) == Some(self.identity);
        if is_it(&self.path) {
            return Some(self.path.clone());
        }
        let moved = fs::read_link(format!("/proc/self/fd/{}", self.descriptor()));
        moved.ok().filter(|path| is_it(path))
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }
}

/// The device and the inode. A move keeps them, and a copy has others.
pub(crate) fn identity(path: &Path) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|it| (it.dev(), it.ino()))
}
