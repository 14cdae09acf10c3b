//! How a store fails.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The state could not be read or written. Whatever was stored before is as it was.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no room to write.
    #[error(
        "cannot write {}: the disk is full; what was stored is intact, so make room and run again",
        .0.display()
    )]
    Full(PathBuf),
    /// The file does not hold a whole state.
    #[error(
        "the state in {} is corrupt ({detail}); restore it from a backup, \
         or move it away to start afresh, which forgets its resources",
        path.display()
    )]
    #[non_exhaustive]
    Corrupt {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        detail: String,
    },
    /// A later version wrote it.
    #[error(
        "the state in {} has format {found}, and this version reads up to {known}; upgrade stepclock",
        path.display()
    )]
    #[non_exhaustive]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format.
        found: i64,
        /// The latest that this version reads.
        known: i64,
    },
    /// The stack has a newer holder, so this one may write no more.
    #[error("another process has taken over the stack")]
    Fenced,
    /// Anything else.
    #[error("cannot use {}: {detail}", path.display())]
    #[non_exhaustive]
    Unusable {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        detail: String,
    },
}

impl StoreError {
    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::Full(path.to_owned()),
            _ => Self::Unusable {
                path: path.to_owned(),
                detail: error.to_string(),
            },
        }
    }
}
