//! Reading logs as they grow.

use std::collections::HashMap;
use std::fmt;

use stepclock::Cx;
use stepclock_resources::resource::{LogFile, LogPosition};

use super::changes::Changes;
use super::masker::{Masker, Tail};
use super::{Log, Logs};
use crate::error::{Error, StoreError};

/// How many batches `finish` reads, since a log may grow faster than that.
const MAX_LAST_BATCHES: usize = 64;

/// Once this much has been read, it is given before any more is.
const BATCH_BYTES: usize = 1 << 20;

/// Gives what a stack's resources add to their logs. See [`follow_logs`](crate::Engine::follow_logs).
pub struct LogFollower {
    logs: Logs,
    changes: Changes,
    is_behind: bool,
    masker: Masker,
    tails: HashMap<String, Tail>,
    /// The log with which the latest batch was full. The next batch begins after it.
    last_read: String,
}

/// What one look at the logs has read.
#[derive(Default)]
struct Batch {
    tails: Vec<(String, Tail)>,
    /// Whether a log has more, or has not been looked at.
    is_behind: bool,
}

impl LogFollower {
    pub(crate) async fn start(cx: &Cx, logs: Logs) -> Result<Self, Error> {
        let query = logs.query.clone();
        let mut follower = Self {
            changes: Changes::of(cx, &logs).await?,
            logs,
            is_behind: true,
            masker: Masker::default(),
            tails: HashMap::new(),
            last_read: String::new(),
        };
        follower.go_to(cx, move |file| query.start_in(file)).await?;
        Ok(follower)
    }

    /// Passes over all that has been written so far.
    ///
    /// # Errors
    ///
    /// If the logs cannot be listed.
    pub async fn skip(&mut self, cx: &Cx) -> Result<(), Error> {
        self.go_to(cx, |file| Ok(file.end())).await
    }

    async fn go_to(
        &mut self,
        cx: &Cx,
        position: impl Fn(&LogFile) -> Result<LogPosition, StoreError> + Send + 'static,
    ) -> Result<(), Error> {
        let logs = self.logs.clone();
        let find = move || {
            let mut tails = HashMap::new();
            for (path, file) in logs.files()? {
                tails.insert(path, Tail::at(position(&file)?));
            }
            Ok::<_, StoreError>(tails)
        };
        self.tails = self.logs.store.offload(cx, find).await??;
        Ok(())
    }

    /// Waits for whole lines, and gives them by resource. An interrupt loses none.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read, or the task is interrupted.
    pub async fn next(&mut self, cx: &Cx) -> Result<Vec<Log>, Error> {
        loop {
            if !self.is_behind {
                self.changes.next(cx).await?;
                self.is_behind = true;
            }
            let logs = self.read(cx).await?;
            if !logs.is_empty() {
                return Ok(logs);
            }
        }
    }

    /// Gives the remaining text, including lines that have no line break yet.
    ///
    /// # Errors
    ///
    /// As for [`next`](Self::next).
    pub async fn finish(mut self, cx: &Cx) -> Result<Vec<Log>, Error> {
        let mut logs = Vec::new();
        for _ in 0..MAX_LAST_BATCHES {
            logs.extend(self.read(cx).await?);
            if !self.is_behind {
                break;
            }
        }
        let mut unfinished = Vec::from_iter(self.tails.drain().filter(|(_, tail)| tail.len() > 0));
        unfinished.sort_by(|a, b| a.0.cmp(&b.0));
        for (resource, mut tail) in unfinished {
            let text = tail.take(&*self.masker.secrets(cx, &self.logs).await?, true);
            match logs.iter_mut().rfind(|log| log.resource == resource) {
                Some(log) => log.text += &text,
                None => logs.push(Log { resource, text }),
            }
        }
        Ok(logs)
    }

    async fn read(&mut self, cx: &Cx) -> Result<Vec<Log>, Error> {
        let logs = self.logs.clone();
        let tails = self.tails.clone();
        let last_read = self.last_read.clone();
        let read = move || read_batch(&logs, tails, &last_read);
        let Batch {
            mut tails,
            is_behind,
        } = self.logs.store.offload(cx, read).await??;

        let mut logs = Vec::new();
        if !tails.is_empty() {
            let secrets = self.masker.secrets(cx, &self.logs).await?;
            let mask = move || {
                let log = |(path, tail): &mut (String, Tail)| Log {
                    resource: path.clone(),
                    text: tail.take(&secrets, false),
                };
                (Vec::from_iter(tails.iter_mut().map(log)), tails)
            };
            (logs, tails) = self.logs.store.offload(cx, mask).await?;
        }
        let last = tails.last().filter(|_| is_behind);
        self.last_read = last.map(|(path, _)| path.clone()).unwrap_or_default();
        self.tails.extend(tails);
        self.is_behind = is_behind;
        logs.retain(|log| !log.text.is_empty());
        Ok(logs)
    }
}

/// Reads a piece of each log that has grown, beginning after `last_read`. It blocks.
fn read_batch(
    logs: &Logs,
    mut tails: HashMap<String, Tail>,
    last_read: &str,
) -> Result<Batch, StoreError> {
    let mut files = logs.files()?;
    let first = files.partition_point(|(path, _)| path.as_str() <= last_read);
    files.rotate_left(first);
    let mut batch = Batch::default();
    let mut bytes = 0;
    for (path, file) in files {
        if bytes >= BATCH_BYTES {
            batch.is_behind = true;
            break;
        }
        let mut tail = tails.remove(&path).unwrap_or_default();
        let before = tail.len();
        batch.is_behind |= tail.read(&file)?;
        if tail.len() > before {
            bytes += tail.len() - before;
            batch.tails.push((path, tail));
        }
    }
    Ok(batch)
}

impl fmt::Debug for LogFollower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogFollower")
            .field(&self.logs.query)
            .finish()
    }
}
