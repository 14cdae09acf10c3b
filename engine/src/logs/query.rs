//! Which logs to read, and from where.

use std::time::SystemTime;

use stepclock_resources::resource::{LogFile, LogPosition};

use crate::error::StoreError;

/// Which logs to read, and from where. A new one picks all that is kept.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LogQuery {
    pub(super) paths: Vec<String>,
    tail: Option<usize>,
    since: Option<SystemTime>,
}

impl LogQuery {
    /// Every line of every log.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn of(path: Option<&str>) -> Self {
        Self::new().resources(path)
    }

    /// Only the logs of the resources at or inside these paths.
    pub fn resources(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.paths.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Only the last lines of each log, up to this number.
    pub fn tail(mut self, lines: usize) -> Self {
        self.tail = Some(lines);
        self
    }

    /// Only the lines that were written at this time or later.
    pub fn since(mut self, time: SystemTime) -> Self {
        self.since = Some(time);
        self
    }

    /// Where to begin in one log. It blocks.
    pub(super) fn start_in(&self, file: &LogFile) -> Result<LogPosition, StoreError> {
        if self.tail.is_none() && self.since.is_none() {
            return Ok(LogPosition::default());
        }
        let found = file.seek(self.tail, self.since);
        found.map_err(|error| StoreError::io(file.path(), &error))
    }
}
