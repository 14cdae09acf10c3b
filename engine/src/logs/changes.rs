//! Waits until a stack's logs may have grown.

use std::time::Duration;

use stepclock::Cx;

use super::Logs;
use crate::error::{Error, StoreError};
use crate::store::Watcher;

/// Logs are read no more often than this.
const PAUSE: Duration = Duration::from_millis(25);

/// How often they are read where the system cannot say that they have changed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(super) enum Changes {
    Reported(Watcher),
    Polled,
    /// The store is in memory, and keeps no logs.
    None,
}

impl Changes {
    pub(super) async fn of(cx: &Cx, logs: &Logs) -> Result<Self, Error> {
        let Some(folder) = logs.store.folder().cloned() else {
            return Ok(Self::None);
        };
        let stack = logs.stack.clone();
        let watch = move || {
            folder.make_logs(&stack)?;
            let any = folder.log(&stack, "");
            Ok::<_, StoreError>(any.path().parent().and_then(Watcher::on))
        };
        let watcher = logs.store.offload(cx, watch).await??;
        Ok(watcher.map_or(Self::Polled, Self::Reported))
    }

    pub(super) async fn next(&self, cx: &Cx) -> stepclock::Result<()> {
        cx.sleep(PAUSE).await?;
        match self {
            // Whatever went wrong, the logs are read once more.
            Self::Reported(watcher) => cx.io(watcher.changed()).await.map(drop),
            Self::Polled => cx.sleep(POLL_INTERVAL).await,
            Self::None => cx.sleep(Duration::MAX).await,
        }
    }
}
