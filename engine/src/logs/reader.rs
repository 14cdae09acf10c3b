//! Reads the logs as they are, in memory that does not grow with them.

use std::collections::VecDeque;
use std::fmt;

use stepclock::Cx;
use stepclock_resources::resource::LogFile;

use super::masker::{Masker, Tail};
use super::{Log, LogQuery, Logs};
use crate::error::{Error, StoreError};

/// A log holds about half as many pieces. One that grows faster than it is read ends here.
const MAX_PIECES: usize = 128;

/// Once this much has been read, it is given before any more is.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_FILES: usize = 256;

/// Gives a stack's logs a piece at a time. See [`read_logs`](crate::Engine::read_logs).
pub struct LogReader {
    logs: Logs,
    masker: Masker,
    /// What has been read and not given.
    pieces: VecDeque<Log>,
    /// The logs that have not been read to their end.
    files: VecDeque<(String, LogFile)>,
    /// Of the first of those, once it has been begun.
    progress: Option<Progress>,
}

#[derive(Clone)]
struct Progress {
    tail: Tail,
    pieces: usize,
}

/// A piece of one log, not yet masked.
struct Unmasked {
    resource: String,
    progress: Progress,
    is_last: bool,
}

impl LogReader {
    pub(crate) async fn start(cx: &Cx, logs: Logs) -> Result<Self, Error> {
        let copy = logs.clone();
        Ok(Self {
            files: logs.store.offload(cx, move || copy.files()).await??.into(),
            logs,
            masker: Masker::default(),
            pieces: VecDeque::new(),
            progress: None,
        })
    }

    /// The resources whose logs it has yet to finish.
    pub fn resources(&self) -> impl Iterator<Item = &str> {
        let unread = self.files.iter().map(|(path, _)| path.as_str());
        let next_unread = unread.clone().next();
        let read = self.pieces.iter().map(Log::resource);
        read.filter(move |path| Some(*path) != next_unread)
            .chain(unread)
    }

    /// The next piece. It ends at a line break, unless the line is very long or is the last of its
    /// log.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read, or the task is interrupted. That loses nothing.
    pub async fn next(&mut self, cx: &Cx) -> Result<Option<Log>, Error> {
        while self.pieces.is_empty() && !self.files.is_empty() {
            self.read_batch(cx).await?;
        }
        Ok(self.pieces.pop_front())
    }

    /// Many short logs are read in one go.
    async fn read_batch(&mut self, cx: &Cx) -> Result<(), Error> {
        let store = &self.logs.store;
        let files = Vec::from_iter(self.files.iter().take(BATCH_FILES).cloned());
        let progress = self.progress.clone();
        let query = self.logs.query.clone();
        let mut batch = store
            .offload(cx, move || read(files, progress, &query))
            .await??;
        let secrets = self.masker.secrets(cx, &self.logs).await?;
        let mask = move || {
            let texts = batch
                .iter_mut()
                .map(|it| it.progress.tail.take(&secrets, it.is_last));
            (Vec::from_iter(texts), batch)
        };
        let (texts, batch) = store.offload(cx, mask).await?;
        for (text, piece) in texts.into_iter().zip(batch) {
            // A service that has printed nothing has a log all the same, for its starts and ends.
            if !text.is_empty() || piece.progress.pieces > 1 {
                let resource = piece.resource;
                self.pieces.push_back(Log { resource, text });
            }
            self.progress = Some(piece.progress).filter(|_| !piece.is_last);
            if piece.is_last {
                self.files.pop_front();
            }
        }
        Ok(())
    }
}

/// Reads a piece of each file, up to one that has more. `progress` is that of the first. It blocks.
fn read(
    files: Vec<(String, LogFile)>,
    mut progress: Option<Progress>,
    query: &LogQuery,
) -> Result<Vec<Unmasked>, StoreError> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    for (resource, file) in files {
        let mut progress = match progress.take() {
            Some(progress) => progress,
            None => Progress {
                tail: Tail::at(query.start_in(&file)?),
                pieces: 0,
            },
        };
        let has_more = progress.tail.read(&file)?;
        progress.pieces += 1;
        bytes += progress.tail.len();
        let is_last = !has_more || progress.pieces > MAX_PIECES;
        batch.push(Unmasked {
            resource,
            progress,
            is_last,
        });
        if !is_last || bytes >= BATCH_BYTES {
            break;
        }
    }
    Ok(batch)
}

impl fmt::Debug for LogReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogReader").field(&self.logs.query).finish()
    }
}
