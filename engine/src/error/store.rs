//! How a store fails.

use std::io::{self, ErrorKind};
use std::path::Path;

/// The state could not be read or written. Whatever was stored before is as it was.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no room to write.
    #[error(
        "cannot write {place}: the disk is full; what was stored is intact, so make room and run again"
    )]
    #[non_exhaustive]
    Full {
        /// The file, or the URL without its password.
        place: String,
    },
    /// The database does not hold a whole state.
    #[error(
        "the state in {place} is corrupt ({detail}); restore it from a backup, \
         or move it away to start afresh, which forgets its resources"
    )]
    #[non_exhaustive]
    Corrupt {
        /// The file, or the URL without its password.
        place: String,
        /// What is wrong with it.
        detail: String,
    },
    /// A later version wrote it.
    #[error(
        "the state in {place} has format {found}, and this version reads up to {known}; upgrade stepclock"
    )]
    #[non_exhaustive]
    Newer {
        /// The file, or the URL without its password.
        place: String,
        /// Its format.
        found: i64,
        /// The latest that this version reads.
        known: i64,
    },
    /// The stack has a newer holder, so this one may write no more.
    #[error("another process has taken over the stack")]
    Fenced,
    /// The URL of the database is wrong. The message does not quote it.
    #[error("cannot use that database URL: {0}")]
    Url(String),
    /// The database's server cannot be reached just now. A write may have taken effect.
    #[error("cannot reach {place}: {detail}")]
    #[non_exhaustive]
    Unreachable {
        /// The URL without its password.
        place: String,
        /// What the system or the server said.
        detail: String,
    },
    /// Anything else.
    #[error("cannot use {place}: {detail}")]
    #[non_exhaustive]
    Unusable {
        /// The file, the folder, or the URL without its password.
        place: String,
        /// What the system said.
        detail: String,
    },
}

impl StoreError {
    pub(crate) fn io(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::Full {
                place: path.display().to_string(),
            },
            _ => Self::Unusable {
                place: path.display().to_string(),
                detail: error.to_string(),
            },
        }
    }
}
