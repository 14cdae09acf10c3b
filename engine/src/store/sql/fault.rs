//! An error that does not yet name its database.

pub(in crate::store) enum Fault {
    Sql(sqlx::Error),
    Corrupt(String),
    Named(StoreError),
}

impl Fault {
    /// `by_code` is given the place and the detail of a driver's error, and says what it means.
    pub(in crate::store) fn at(
        self,
        place: String,
        by_code: impl FnOnce(&sqlx::Error, String, String) -> StoreError,
    ) -> StoreError {
        let error = match self {
            Self::Sql(error) => error,
            Self::Corrupt(detail) => return StoreError::Corrupt { place, detail },
            Self::Named(error) => return error,
        };
        let detail = match &error {
            sqlx::Error::Database(error) => error.message().to_owned(),
            sqlx::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        };
        match error {
            sqlx::Error::ColumnDecode { .. } => StoreError::Corrupt { place, detail },
            _ => by_code(&error, place, detail),
        }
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
use crate::error::StoreError;
