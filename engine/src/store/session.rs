//! Keeping leases that expire, and hearing the news of their stacks.
//!
//! A session has any number of leases, each with a seat. Its cost to the database does not depend
//! on their number: one renewal, one stream of hints, and a roll call in case a hint was lost.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use stepclock::{Cx, Instant, Watch, WatchReader};
use stepclock_resources::sync::lock;

use super::cluster::{Cluster, Held, Hint, Ticket};
use super::{Cursor, Lease, RETRY, Store, StoreError};
use crate::Error;

/// Longer than the pause before a step's note is stored.
const FIRST_DROWSE: Duration = Duration::from_millis(300);

pub(crate) struct Session {
    pub(crate) id: String,
    term: Duration,
    state: Mutex<State>,
    /// Rings after each attempt to renew.
    renewed: Event,
    seats: Mutex<HashMap<String, Weak<Seat>>>,
    /// Moves when there may be a stack to claim, or a session to reap.
    pub(crate) chores: Watch<()>,
    /// Moves when hints may have been lost.
    doubts: Watch<()>,
}

#[derive(Default)]
struct State {
    /// By this process's clock, and no later than by the database's.
    good_until: Option<Instant>,
    /// Why the latest renewal failed.
    trouble: Option<StoreError>,
    /// Why it has ended.
    end: Option<StoreError>,
    /// Others that were cut off with this one get until then to renew.
    lenient_until: Option<Instant>,
    should_reap: bool,
    /// Stacks that the database says it holds, and that have no seat. None until a claim has failed.
    strays: Option<Vec<(String, i64)>>,
}

/// One lease's place in a session.
pub(crate) struct Seat {
    pub(crate) session: Arc<Session>,
    stack: String,
    fence: i64,
    /// None if the session is this lease's alone, and so its holder's to keep.
    pub(crate) post: Option<Arc<Post>>,
    /// Moves when there may be news, or the stack is to be handed over.
    pub(super) bell: Watch<()>,
    heard: Mutex<Cursor>,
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

impl Session {
    pub(crate) const DEFAULT_TERM: Duration = Duration::from_secs(15);

    pub(crate) fn new(id: String, term: Duration) -> Arc<Self> {
        Arc::new(Self {
            id,
            term,
            state: Mutex::default(),
            renewed: Event::new(),
            seats: Mutex::default(),
            chores: Watch::new(()),
            doubts: Watch::empty(),
        })
    }

    pub(super) fn lease_alone(ticket: Ticket, stack: &str, fence: i64) -> Lease {
        let session = Self::new(ticket.id, Self::DEFAULT_TERM);
        let mut lease = Lease::new(stack, fence, ticket.proof_of_life);
        lease.seat = session.seat(stack, fence, None);
        lease
    }

    /// None if that lease has a seat already.
    pub(crate) fn seat(
        self: &Arc<Self>,
        stack: &str,
        fence: i64,
        post: Option<Arc<Post>>,
    ) -> Option<Arc<Seat>> {
        if self.find(stack).is_some_and(|seat| seat.fence >= fence) {
            return None;
        }
        let seat = Arc::new(Seat {
            session: self.clone(),
            stack: stack.to_owned(),
            fence,
            post,
            bell: Watch::empty(),
            heard: Mutex::default(),
            commits: AtomicI64::new(0),
            nap: Mutex::default(),
            naps: AtomicU32::new(0),
        });
        lock(&self.seats).insert(stack.to_owned(), Arc::downgrade(&seat));
        Some(seat)
    }

    fn find(&self, stack: &str) -> Option<Arc<Seat>> {
        lock(&self.seats).get(stack)?.upgrade()
    }

    /// Wakes every holder, in an order that repeats.
    pub(crate) fn ring_all(&self) {
        let mut seats = Vec::from_iter(lock(&self.seats).values().filter_map(Weak::upgrade));
        seats.sort_by(|a, b| a.stack.cmp(&b.stack));
        seats.iter().for_each(|seat| seat.bell.set(()));
    }

    /// Why it is over, if it is.
    pub(crate) fn end(&self) -> Option<StoreError> {
        lock(&self.state).end.clone()
    }

    /// Why the latest renewal failed, if it did.
    pub(crate) fn trouble(&self) -> Option<StoreError> {
        lock(&self.state).trouble.clone()
    }

    pub(crate) fn is_good_at(&self, now: Instant) -> bool {
        let state = lock(&self.state);
        state.end.is_none() && state.good_until.is_some_and(|until| now < until)
    }

    pub(crate) fn next_renewal(&self) -> event_listener::EventListener {
        self.renewed.listen()
    }

    /// Ends once nobody else can have taken its leases.
    pub(crate) async fn assured(&self, cx: &Cx) -> Result<(), Error> {
        while !self.is_good_at(cx.now()) {
            let renewed = self.renewed.listen();
            match self.end() {
                Some(error) => return Err(error.into()),
                None if self.is_good_at(cx.now()) => break,
                None => cx.wait(renewed).await?,
            }
        }
        Ok(())
    }

    /// Whether another session has expired since this was last asked.
    pub(crate) fn should_reap(&self) -> bool {
        std::mem::take(&mut lock(&self.state).should_reap)
    }

    /// A claim that failed may have taken effect. Roll calls look for its stacks from now on.
    pub(crate) fn expect_strays(&self) {
        lock(&self.state).strays.get_or_insert_default();
        self.doubts.set(());
    }

    pub(crate) fn take_strays(&self) -> Vec<(String, i64)> {
        let strays = &mut lock(&self.state).strays;
        strays.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Renews and listens until the session is over, and gives the reason.
    pub(crate) async fn keep(&self, cx: &Cx, store: &Store) -> Result<StoreError, Error> {
        let cluster = store.cluster()?;
        let attend = or(self.listen(cx, cluster), self.call_rolls(cx, store));
        let end = or(self.renew(cx, store), async { match attend.await? {} }).await?;
        lock(&self.state).end = Some(end.clone());
        self.renewed.notify(usize::MAX);
        self.ring_all();
        Ok(end)
    }

    async fn renew(&self, cx: &Cx, store: &Store) -> Result<StoreError, Error> {
        let (cluster, beat, mut failures) = (store.cluster()?, self.term / 3, 0);
        loop {
            let asked = cx.now();
            let renewal = store.within(cx, self.term / 2, cluster.renew(&self.id, self.term));
            let pause = match renewal.await? {
                Ok(Some(renewal)) => {
                    failures = 0;
                    self.take_renewal(asked, cx.now(), renewal.next_expiry)
                }
                Ok(None) => return Ok(StoreError::Fenced),
                Err(error @ StoreError::Newer { .. }) => return Ok(error),
                Err(error) => {
                    lock(&self.state).trouble = Some(error);
                    failures += 1;
                    RETRY.delay(cx, failures - 1)
                }
            };
            self.renewed.notify(usize::MAX);
            cx.sleep(pause.min(beat)).await?;
        }
    }

    /// Gives the time until it is worth asking again whether another session has expired.
    fn take_renewal(
        &self,
        asked: Instant,
        now: Instant,
        next_expiry: Option<Duration>,
    ) -> Duration {
        let mut state = lock(&self.state);
        let had_lapsed = state.good_until.is_some_and(|until| until <= now);
        state.good_until = Some(asked + self.term);
        if state.trouble.take().is_some() || had_lapsed {
            state.lenient_until = Some(now + self.term / 2);
            self.doubts.set(());
        }
        let is_lenient = state.lenient_until.is_some_and(|until| now < until);
        state.should_reap = next_expiry == Some(Duration::ZERO) && !is_lenient;
        self.chores.set(());
        (next_expiry.filter(|left| !left.is_zero())).unwrap_or(Duration::MAX)
    }

    async fn listen(&self, cx: &Cx, cluster: &dyn Cluster) -> Result<Infallible, Error> {
        let mut failures = 0;
        loop {
            // Asked outside `io`, so that waiting for a hint does not hold a fake clock.
            let connect = cx.timeout(self.term, cx.wait(cluster.hints()));
            if let Ok(Ok(mut hints)) = connect.await {
                failures = 0;
                self.doubts.set(());
                self.chores.set(());
                let relay = async {
                    while let Ok(hint) = hints.next().await {
                        match hint {
                            Hint::Work => self.chores.set(()),
                            Hint::News(stack) => {
                                self.find(&stack).iter().for_each(|seat| seat.bell.set(()));
                            }
                        }
                    }
                };
                cx.wait(or(relay, self.until_troubled())).await?;
            }
            cx.sleep(RETRY.delay(cx, failures)).await?;
            failures += 1;
        }
    }

    /// A connection that only listens cannot tell silence from a network that has gone.
    async fn until_troubled(&self) {
        loop {
            self.renewed.listen().await;
            if self.trouble().is_some() {
                return;
            }
        }
    }

    async fn call_rolls(&self, cx: &Cx, store: &Store) -> Result<Infallible, Error> {
        let (cluster, mut doubts) = (store.cluster()?, self.doubts.reader());
        loop {
            or(next(cx, &mut doubts), cx.sleep(self.term * 2)).await?;
            match store.persist(cx, || cluster.roll(&self.id)).await {
                Ok(roll) => roll.into_iter().for_each(|held| self.check(held)),
                Err(Error::Store(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn check(&self, held: Held) {
        if let Some(seat) = self.find(&held.stack) {
            let (heard, latest) = (*lock(&seat.heard), held.latest);
            if held.has_rulings || latest.wish > heard.wish || latest.entry > heard.entry {
                seat.bell.set(());
            }
        } else if let Some(strays) = &mut lock(&self.state).strays {
            strays.push((held.stack, held.fence));
            self.chores.set(());
        }
    }
}

/// Waits for a watch to move, and acknowledges that.
pub(crate) async fn next(cx: &Cx, reader: &mut WatchReader<()>) -> stepclock::Result<()> {
    let reading = reader.changed(cx).await?;
    reader.acknowledge(&reading);
    Ok(())
}

impl Seat {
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
