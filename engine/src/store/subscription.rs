//! Waking when another task or process has written to the store.

use std::io;
use std::time::Duration;

use futures_lite::future::or;
use stepclock::{Cx, Watch, WatchReader};

use super::Folder;
use super::notifier::{Notifier, Watcher};
use crate::sync::next_change;

/// How often to look where nothing can be pushed, and for a holder that has died.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// PostgreSQL commits that notify cannot share a flush, so progress is not pushed.
const FOLLOWER_POLL_INTERVAL: Duration = Duration::from_millis(200);

/// One kind of write.
pub(super) struct Channel {
    here: Watch<()>,
    elsewhere: Option<Notifier>,
}

pub(crate) struct Subscription {
    here: WatchReader<()>,
    watcher: Option<Watcher>,
    interval: Option<Duration>,
    /// What was written just before the watcher began has not been noticed.
    is_new: bool,
}

impl Default for Channel {
    fn default() -> Self {
        Self {
            here: Watch::empty(),
            elsewhere: None,
        }
    }
}

impl Channel {
    /// It blocks.
    pub(super) fn in_folder(folder: &Folder, name: &str) -> io::Result<Self> {
        Ok(Self {
            here: Watch::empty(),
            elsewhere: Some(Notifier::new(folder.notifier(name))?),
        })
    }

    pub(super) fn notify(&self) {
        self.here.set(());
        if let Some(notifier) = &self.elsewhere {
            notifier.notify();
        }
    }

    pub(super) fn subscribe(&self) -> Subscription {
        let watcher = self.elsewhere.as_ref().map(Notifier::watcher);
        Subscription {
            is_new: watcher.is_some(),
            interval: matches!(watcher, Some(None)).then_some(POLL_INTERVAL),
            watcher: watcher.flatten(),
            ..Subscription::to(&self.here)
        }
    }
}

impl Subscription {
    pub(super) fn to(watch: &Watch<()>) -> Self {
        Self {
            here: watch.reader(),
            watcher: None,
            interval: None,
            is_new: false,
        }
    }

    /// Makes it wake at an interval too, which is shorter in a database that machines share.
    pub(super) fn polling(mut self, is_shared: bool) -> Self {
        self.interval = Some(if is_shared {
            FOLLOWER_POLL_INTERVAL
        } else {
            POLL_INTERVAL
        });
        self
    }

    /// Ends when there may be something new.
    pub(crate) async fn changed(&mut self, cx: &Cx) -> stepclock::Result<()> {
        if std::mem::take(&mut self.is_new) {
            return Ok(());
        }
        let elsewhere = async {
            match &self.watcher {
                Some(watcher) => cx.wait(watcher.changed()).await,
                None => std::future::pending().await,
            }
        };
        let interval = cx.sleep(self.interval.unwrap_or(Duration::MAX));
        let here = or(next_change(cx, &mut self.here), interval);
        if let Err(error) = or(elsewhere, async { here.await.map(Ok) }).await? {
            tracing::warn!(%error, "the state folder cannot be watched, so it is polled");
            self.watcher = None;
            self.interval = Some(POLL_INTERVAL);
        }
        Ok(())
    }
}
