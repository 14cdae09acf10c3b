//! Reading logs as they grow.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use stepclock::Cx;
use stepclock_resources::resource::LogPosition;

use super::{Log, Logs};
use crate::error::{Error, StoreError};
use crate::store::Watcher;

/// Logs are read no more often than this.
const PAUSE: Duration = Duration::from_millis(25);

/// How often they are read where the system cannot say that they have changed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A line that is longer is given in parts.
const MAX_LINE_BYTES: usize = 64 << 10;

/// Gives what a stack's resources add to their logs. See [`follow_logs`](crate::Engine::follow_logs).
pub struct LogFollower {
    logs: Logs,
    watcher: Option<Watcher>,
    is_behind: bool,
    tails: HashMap<String, Tail>,
}

#[derive(Clone, Default)]
struct Tail {
    position: LogPosition,
    /// A line that has not ended. A secret in it could not be masked yet.
    unfinished: Vec<u8>,
}

impl LogFollower {
    pub(crate) async fn start(cx: &Cx, logs: Logs) -> Result<Self, Error> {
        let folder = logs.store.folder().cloned();
        let stack = logs.stack.clone();
        let watch = move || {
            let Some(folder) = folder else {
                return Ok(None);
            };
            folder.make_logs(&stack)?;
            let any = folder.log(&stack, "");
            Ok::<_, StoreError>(any.path().parent().and_then(Watcher::on))
        };
        Ok(Self {
            watcher: logs.store.offload(cx, watch).await??,
            logs,
            is_behind: true,
            tails: HashMap::new(),
        })
    }

    /// Passes over all that has been written so far.
    ///
    /// # Errors
    ///
    /// If the logs cannot be listed.
    pub async fn skip(&mut self, cx: &Cx) -> Result<(), Error> {
        let logs = self.logs.clone();
        let ends = move || {
            let mut tails = HashMap::new();
            for (path, file) in logs.files()? {
                let tail = Tail {
                    position: file.end(),
                    unfinished: Vec::new(),
                };
                tails.insert(path, tail);
            }
            Ok::<_, StoreError>(tails)
        };
        self.tails = self.logs.store.offload(cx, ends).await??;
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
                cx.sleep(PAUSE).await?;
                match (&self.watcher, self.logs.store.folder()) {
                    // Whatever went wrong, the logs are read once more.
                    (Some(watcher), _) => drop(cx.io(watcher.changed()).await?),
                    (None, Some(_)) => cx.sleep(POLL_INTERVAL).await?,
                    (None, None) => cx.sleep(Duration::MAX).await?,
                }
                self.is_behind = true;
            }
            let logs = self.read(cx, false).await?;
            if !logs.is_empty() {
                return Ok(logs);
            }
        }
    }

    /// Gives what is left, with the lines that have not ended.
    ///
    /// # Errors
    ///
    /// As for [`next`](Self::next).
    pub async fn finish(mut self, cx: &Cx) -> Result<Vec<Log>, Error> {
        self.read(cx, true).await
    }

    async fn read(&mut self, cx: &Cx, is_last: bool) -> Result<Vec<Log>, Error> {
        let logs = self.logs.clone();
        let mut old = self.tails.clone();
        let read = move || {
            let (mut tails, mut texts) = (HashMap::new(), Vec::new());
            for (path, file) in logs.files()? {
                let mut tail = old.remove(&path).unwrap_or_default();
                let added = file.read_from(&mut tail.position);
                let mut text = std::mem::take(&mut tail.unfinished);
                text.extend(added.map_err(|error| StoreError::io(file.path(), &error))?);
                let whole = text
                    .iter()
                    .rposition(|&byte| byte == b'\n')
                    .map_or(0, |at| at + 1);
                if !is_last && text.len() - whole < MAX_LINE_BYTES {
                    tail.unfinished = text.split_off(whole);
                }
                if !text.is_empty() {
                    texts.push((path.clone(), text));
                }
                tails.insert(path, tail);
            }
            Ok::<_, StoreError>((tails, texts))
        };
        let (tails, texts) = self.logs.store.offload(cx, read).await??;
        let logs = self.logs.masked(cx, texts).await?;
        self.tails = tails;
        self.is_behind = false;
        Ok(logs)
    }
}

impl fmt::Debug for LogFollower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogFollower").field(&self.logs.path).finish()
    }
}
