//! Reads the logs as they are, in memory that does not grow with them.

use std::collections::VecDeque;
use std::fmt;

use stepclock::Cx;
use stepclock_resources::resource::LogFile;

use super::masker::{Masker, Tail};
use super::{Log, Logs};
use crate::error::{Error, StoreError};

/// A log holds about half as many pieces. One that grows faster than it is read ends here.
const MAX_PIECES: usize = 128;

/// Gives a stack's logs a piece at a time. See [`read_logs`](crate::Engine::read_logs).
pub struct LogReader {
    logs: Logs,
    masker: Masker,
    /// The logs that are left. The first is being read.
    files: VecDeque<(String, LogFile)>,
    tail: Tail,
    pieces: usize,
}

impl LogReader {
    pub(crate) async fn start(cx: &Cx, logs: Logs) -> Result<Self, Error> {
        let copy = logs.clone();
        Ok(Self {
            files: logs.store.offload(cx, move || copy.files()).await??.into(),
            logs,
            masker: Masker::default(),
            tail: Tail::default(),
            pieces: 0,
        })
    }

    /// The resources whose logs it has yet to finish.
    pub fn resources(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|(path, _)| path.as_str())
    }

    /// The next piece. It ends with a line, unless that is very long or is the last of its log.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read, or the task is interrupted. That loses nothing.
    pub async fn next(&mut self, cx: &Cx) -> Result<Option<Log>, Error> {
        let Some((resource, file)) = self.files.front().cloned() else {
            return Ok(None);
        };
        let store = &self.logs.store;
        let mut tail = self.tail.clone();
        let read = move || Ok::<_, StoreError>((tail.read(&file)?, tail));
        let (has_more, mut tail) = store.offload(cx, read).await??;
        let is_last = !has_more || self.pieces == MAX_PIECES;
        let secrets = self.masker.secrets(cx, &self.logs).await?;
        let mask = move || (tail.take(&secrets, is_last), tail);
        let (text, tail) = store.offload(cx, mask).await?;
        if is_last {
            self.files.pop_front();
            self.tail = Tail::default();
            self.pieces = 0;
        } else {
            self.tail = tail;
            self.pieces += 1;
        }
        Ok(Some(Log { resource, text }))
    }
}

impl fmt::Debug for LogReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogReader").field(&self.logs.path).finish()
    }
}
