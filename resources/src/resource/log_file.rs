//! A resource's log, which never grows past a bound.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// A log in two files: the current one, and the one before it. Its methods block.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct LogFile(PathBuf);

impl LogFile {
    /// Once the current file is this long, it takes the place of the one before it.
    pub const MAX_BYTES: u64 = 8 << 20;

    /// The log whose current file is at `path`. Nothing is made until something is written.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The current file.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Adds bytes to the end. The file is private to the user.
    ///
    /// # Errors
    ///
    /// If the file cannot be written or rotated.
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        let mut options = OpenOptions::new();
        options.create(true).append(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.open(&self.0)?;
        if file.metadata()?.len() >= Self::MAX_BYTES {
            fs::rename(&self.0, self.older())?;
            file = options.open(&self.0)?;
        }
        file.write_all(bytes)
    }

    /// All that is kept, oldest first.
    ///
    /// # Errors
    ///
    /// If a file is there and cannot be read.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = or_default(fs::read(self.older()))?;
        bytes.extend(or_default(fs::read(&self.0))?);
        Ok(bytes)
    }

    /// Removes both files.
    ///
    /// # Errors
    ///
    /// If a file is there and cannot be removed.
    pub fn remove(&self) -> io::Result<()> {
        or_default(fs::remove_file(self.older()))?;
        or_default(fs::remove_file(&self.0))
    }

    fn older(&self) -> PathBuf {
        let mut path = self.0.clone().into_os_string();
        path.push(".1");
        path.into()
    }
}

fn or_default<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}
