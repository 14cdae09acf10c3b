//! From the database's errors to ours.

use std::path::PathBuf;

use crate::store::StoreError;

/// SQLite's primary result codes, which are the low byte of the extended ones.
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const NOT_A_DATABASE: i32 = 26;

/// The extended codes for a failed write, and for failing to grow the log's index.
const WRITE_ERRORS: [i32; 2] = [778, 4874];

/// An error that does not yet name the file.
pub(super) enum Fault {
    Sql(sqlx::Error),
    Corrupt(String),
    Named(StoreError),
}

impl Fault {
    pub(super) fn in_file(self, path: PathBuf) -> StoreError {
        let error = match self {
            Self::Sql(error) => error,
            Self::Corrupt(detail) => return StoreError::Corrupt { path, detail },
            Self::Named(error) => return error,
        };
        let database = error.as_database_error();
        let code = database.and_then(|error| error.code()?.parse::<i32>().ok());
        let mut detail = database.map_or_else(|| error.to_string(), |error| error.message().into());
        let is_misshapen = matches!(error, sqlx::Error::ColumnDecode { .. });
        match code.map(|code| code & 0xff) {
            Some(FULL) => return StoreError::Full(path),
            Some(CORRUPT | NOT_A_DATABASE) => return StoreError::Corrupt { path, detail },
            _ if is_misshapen => return StoreError::Corrupt { path, detail },
            _ => {}
        }
        if code.is_some_and(|code| WRITE_ERRORS.contains(&code)) {
            detail += "; the disk may be full, or a quota or a limit on file size reached";
        }
        StoreError::Unusable { path, detail }
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Named(error)
    }
}
