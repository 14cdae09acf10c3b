//! Keeping leases that expire, and hearing the news of their stacks.
//!
//! A session has any number of leases, each with a seat. Its cost to the database does not depend
//! on their number: one renewal, one stream of hints, and a roll call in case a hint was lost.

mod seat;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use stepclock::{Cx, Instant, Watch, WatchReader};
use stepclock_resources::sync::lock;

pub(crate) use self::seat::{Post, Seat};
use super::cluster::{Cluster, Held, Hint, Ticket};
use super::{Lease, RETRY, Store, StoreError};
use crate::Error;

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
        let seat = Arc::new(Seat::new(self.clone(), stack, fence, post));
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
