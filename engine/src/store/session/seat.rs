//! What a session knows of each of its leases.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Instant, Watch, WatchReader};
use stepclock_resources::sync::lock;

use super::Session;
use crate::store::Cursor;

/// Longer than the pause before a step's note is stored.
const FIRST_DROWSE: Duration = Duration::from_millis(300);

/// One lease's place in a session.
pub(crate) struct Seat {
    pub(crate) session: Arc<Session>,
    pub(super) stack: String,
    pub(super) fence: i64,
    /// None if the session is this lease's alone, and so its holder's to keep.
    pub(crate) post: Option<Arc<Post>>,
    /// Moves when there may be news, or the stack is to be handed over.
    pub(in crate::store) bell: Watch<()>,
    pub(super) heard: Mutex<Cursor>,
    commits: AtomicI64,
    /// From when its holder is told to leave for a nap, until the worker has heard why it left.
    nap: Mutex<Option<Nap>>,
    naps: AtomicU32,
}

/// A time during which a stack keeps its lease, and has no holder in memory.
pub(crate) struct Nap {
    pub(crate) until: Instant,
    pub(crate) news: WatchReader<()>,
}

/// What a worker's stacks have in common.
pub(crate) struct Post {
    /// The start of the URL of a handle that is served by workers.
    pub(crate) prefix: String,
    pub(crate) is_leaving: AtomicBool,
    /// How many are in memory, and how many may be before those that only wait take naps.
    pub(crate) awake: AtomicUsize,
    pub(crate) room: usize,
}

impl Seat {
    pub(super) fn new(
        session: Arc<Session>,
        stack: &str,
        fence: i64,
        post: Option<Arc<Post>>,
    ) -> Self {
        Self {
            session,
            stack: stack.to_owned(),
            fence,
            post,
            bell: Watch::empty(),
            heard: Mutex::default(),
            commits: AtomicI64::new(0),
            nap: Mutex::default(),
            naps: AtomicU32::new(0),
        }
    }

    pub(crate) fn has_heard(&self, cursor: Cursor) {
        *lock(&self.heard) = cursor;
    }

    pub(crate) fn next_commit(&self) -> i64 {
        self.commits.fetch_add(1, Relaxed) + 1
    }

    /// Whether its holder is to leave, for another worker or for a nap.
    pub(crate) fn is_leaving(&self) -> bool {
        lock(&self.nap).is_some()
            || (self.post.as_ref()).is_some_and(|post| post.is_leaving.load(Relaxed))
    }

    /// How long it has to be quiet to take a nap, if its worker is crowded. Waking costs a few
    /// commits, so a stack that is woken often soon stays awake.
    pub(crate) fn drowse(&self) -> Option<Duration> {
        let post = self.post.as_ref()?;
        let is_crowded = post.awake.load(Relaxed) > post.room;
        is_crowded.then(|| FIRST_DROWSE * 8_u32.pow(self.naps.load(Relaxed).min(4)))
    }

    /// All news so far must have been heard.
    pub(crate) fn begin_nap(&self, until: Instant) {
        let mut news = self.bell.reader();
        self.bell.latest().inspect(|heard| news.acknowledge(heard));
        self.naps.fetch_add(1, Relaxed);
        *lock(&self.nap) = Some(Nap { until, news });
    }

    /// A step has got somewhere while its holder was leaving, so there is more to do.
    pub(crate) fn spoil_nap(&self, now: Instant) {
        if let Some(nap) = &mut *lock(&self.nap) {
            nap.until = now;
        }
    }

    pub(crate) fn take_nap(&self) -> Option<Nap> {
        lock(&self.nap).take()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut seats = lock(&self.session.seats);
        if (seats.get(&self.stack)).is_some_and(|seat| seat.strong_count() == 0) {
            seats.remove(&self.stack);
        }
    }
}
