//! Hearing of what others write.

use std::io;
use std::time::Duration;

use futures_lite::future::or;
use stepclock::{Cx, Watch, WatchReader};

use super::bell::{Bell, Ear};
use super::session::next;
use super::{Folder, Lease, Store};

/// How often to look where nothing can be pushed, and for a holder that has died.
const BEAT: Duration = Duration::from_secs(1);

/// PostgreSQL commits that notify cannot share a flush, so progress is not pushed.
const FOLLOWING_BEAT: Duration = Duration::from_millis(200);

/// One kind of write.
pub(super) struct Channel {
    here: Watch<()>,
    elsewhere: Option<Bell>,
}

pub(crate) struct Subscription {
    here: WatchReader<()>,
    ear: Option<Ear>,
    beat: Option<Duration>,
    /// What was written just before the ear was there has not been heard.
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
            elsewhere: Some(Bell::new(folder.bell(name))?),
        })
    }

    pub(super) fn ring(&self) {
        self.here.set(());
        self.elsewhere.iter().for_each(Bell::ring);
    }

    fn subscribe(&self) -> Subscription {
        let ear = self.elsewhere.as_ref().map(Bell::ear);
        Subscription {
            is_new: ear.is_some(),
            beat: matches!(ear, Some(None)).then_some(BEAT),
            ear: ear.flatten(),
            ..Subscription::to(&self.here)
        }
    }
}

impl Subscription {
    fn to(watch: &Watch<()>) -> Self {
        Self {
            here: watch.reader(),
            ear: None,
            beat: None,
            is_new: false,
        }
    }
}

impl Store {
    /// To the wishes, rulings and signals that a holder should hear of.
    pub(crate) fn subscribe(&self, lease: &Lease) -> Subscription {
        match &lease.seat {
            Some(seat) => Subscription::to(&seat.bell),
            None => self.channels.asked.subscribe(),
        }
    }

    /// To what holders write, and to their going.
    pub(crate) fn follow(&self) -> Subscription {
        let beat = match self.backend.cluster() {
            Some(_) => FOLLOWING_BEAT,
            None => BEAT,
        };
        Subscription {
            beat: Some(beat),
            ..self.channels.progress.subscribe()
        }
    }

    pub(crate) fn tell_followers(&self) {
        self.channels.progress.ring();
    }

    /// Ends when there may be something new.
    pub(crate) async fn changed(&self, cx: &Cx, seen: &mut Subscription) -> stepclock::Result<()> {
        if std::mem::take(&mut seen.is_new) {
            return Ok(());
        }
        let Subscription {
            here, ear, beat, ..
        } = seen;
        let heard = async {
            match &ear {
                Some(ear) => Ok(cx.wait(ear.hear()).await?.is_ok()),
                None => std::future::pending().await,
            }
        };
        let otherwise = or(next(cx, here), cx.sleep(beat.unwrap_or(Duration::MAX)));
        if !or(heard, async { otherwise.await.map(|()| true) }).await? {
            (*ear, *beat) = (None, Some(BEAT));
        }
        Ok(())
    }
}
