//! Reading logs as they grow.

use std::collections::HashMap;
use std::fmt;

use std::time::Duration;

use stepclock::Cx;
use stepclock_resources::resource::LogPosition;

use super::{Log, files};
use crate::store::Ear;
use crate::{Engine, Error, StoreError};

/// Logs are read no more often than this.
const PAUSE: Duration = Duration::from_millis(25);

/// How often they are read where the system cannot say that they have changed.
const BEAT: Duration = Duration::from_millis(250);

/// A line that is longer is given in parts.
const MAX_LINE_BYTES: usize = 64 << 10;

/// Gives what a stack's resources add to their logs. See [`Engine::follow_logs`].
pub struct LogFollower {
    engine: Engine,
    path: Option<String>,
    ear: Option<Ear>,
    is_behind: bool,
    tails: HashMap<String, Tail>,
}

#[derive(Clone, Default)]
struct Tail {
    position: LogPosition,
    /// A line that has not ended. A secret in it could not be masked yet.
    unfinished: Vec<u8>,
}

impl Engine {
    /// Follows the logs that [`logs`](Self::logs) would give, from their start. It includes those
    /// of resources that come later.
    ///
    /// # Errors
    ///
    /// If the folder for the logs cannot be made.
    pub async fn follow_logs(&self, cx: &Cx, path: Option<&str>) -> Result<LogFollower, Error> {
        let (folder, stack) = (self.store.folder().cloned(), self.name.clone());
        let watch = move || {
            let Some(folder) = folder else {
                return Ok(None);
            };
            folder.make_logs(&stack)?;
            let any = folder.log(&stack, "");
            Ok::<_, StoreError>(any.path().parent().and_then(Ear::on))
        };
        Ok(LogFollower {
            engine: self.clone(),
            path: path.map(str::to_owned),
            ear: self.store.offload(cx, watch).await??,
            is_behind: true,
            tails: HashMap::new(),
        })
    }
}

impl LogFollower {
    /// Passes over all that has been written so far.
    ///
    /// # Errors
    ///
    /// If the logs cannot be listed.
    pub async fn skip(&mut self, cx: &Cx) -> Result<(), Error> {
        let (engine, path) = (self.engine.clone(), self.path.clone());
        let ends = move || {
            let tails = files(&engine, path.as_deref())?
                .into_iter()
                .map(|(path, file)| {
                    let (position, unfinished) = (file.end(), Vec::new());
                    (
                        path,
                        Tail {
                            position,
                            unfinished,
                        },
                    )
                });
            Ok::<_, StoreError>(tails.collect())
        };
        self.tails = self.engine.store.offload(cx, ends).await??;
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
                match (&self.ear, self.engine.store.folder()) {
                    // Whatever went wrong, the logs are read once more.
                    (Some(ear), _) => drop(cx.io(ear.hear()).await?),
                    (None, Some(_)) => cx.sleep(BEAT).await?,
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
        let (engine, path, mut old) = (self.engine.clone(), self.path.clone(), self.tails.clone());
        let read = move || {
            let (mut tails, mut texts) = (HashMap::new(), Vec::new());
            for (path, file) in files(&engine, path.as_deref())? {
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
                texts.extend((!text.is_empty()).then(|| (path.clone(), text)));
                tails.insert(path, tail);
            }
            Ok::<_, StoreError>((tails, texts))
        };
        let (tails, texts) = self.engine.store.offload(cx, read).await??;
        let logs = self.engine.masked_logs(cx, texts).await?;
        (self.tails, self.is_behind) = (tails, false);
        Ok(logs)
    }
}

impl fmt::Debug for LogFollower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LogFollower").field(&self.path).finish()
    }
}
