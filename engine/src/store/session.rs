//! Renews leases that expire, and wakes their holders when something comes in for their stacks.
//!
//! A session has any number of leases. Its cost to the database does not depend on their number:
//! one renewal, one stream of hints, and a periodic resync in case a hint was lost.

mod lease;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future::or;
use stepclock::{Cx, Instant, Watch};

pub(crate) use self::lease::{SessionLease, WorkerState};
use super::cluster::{Cluster, Held, Hint, Ticket};
use super::{Lease, RETRY, Store, StoreError};
use crate::error::Error;
use crate::sync::{lock, next_change};

pub(crate) struct Session {
    pub(crate) id: String,
    term: Duration,
    state: Mutex<State>,
    /// Notified after each attempt to renew.
    renewed: Event,
    leases: Mutex<HashMap<String, Weak<SessionLease>>>,
    /// Is set when there may be a stack to claim, or a session to reap.
    pub(crate) has_work: Watch<()>,
    /// Is set when hints may have been lost.
    needs_resync: Watch<()>,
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
    /// Stacks that the database says it holds, and that it does not know of. None until a claim has failed.
    orphans: Option<Vec<(String, i64)>>,
}

impl Session {
    pub(crate) const DEFAULT_TERM: Duration = Duration::from_secs(15);

    pub(crate) fn new(id: String, term: Duration) -> Arc<Self> {
        Arc::new(Self {
            id,
            term,
            state: Mutex::default(),
            renewed: Event::new(),
            leases: Mutex::default(),
            has_work: Watch::new(()),
            needs_resync: Watch::empty(),
        })
    }

    pub(super) fn single_lease(ticket: Ticket, stack: &str, fence: i64) -> Lease {
        let session = Self::new(ticket.id, Self::DEFAULT_TERM);
        let mut lease = Lease::new(stack, fence, ticket.proof_of_life);
        lease.session_lease = session.add_lease(stack, fence, None);
        lease
    }

    /// Adds a lease to the session. None if it has that lease already.
    pub(crate) fn add_lease(
        self: &Arc<Self>,
        stack: &str,
        fence: i64,
        worker: Option<Arc<WorkerState>>,
    ) -> Option<Arc<SessionLease>> {
        if self
            .find(stack)
            .is_some_and(|session_lease| session_lease.fence >= fence)
        {
            return None;
        }
        let session_lease = Arc::new(SessionLease::new(self.clone(), stack, fence, worker));
        lock(&self.leases).insert(stack.to_owned(), Arc::downgrade(&session_lease));
        Some(session_lease)
    }

    fn find(&self, stack: &str) -> Option<Arc<SessionLease>> {
        lock(&self.leases).get(stack)?.upgrade()
    }

    /// Wakes every holder, in an order that repeats.
    pub(crate) fn notify_all(&self) {
        let mut leases = Vec::from_iter(lock(&self.leases).values().filter_map(Weak::upgrade));
        leases.sort_by(|a, b| a.stack.cmp(&b.stack));
        for lease in leases {
            lease.changed.set(());
        }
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

    /// A claim that failed may have taken effect. Resyncs look for its stacks from now on.
    pub(crate) fn expect_orphans(&self) {
        lock(&self.state).orphans.get_or_insert_default();
        self.needs_resync.set(());
    }

    pub(crate) fn take_orphans(&self) -> Vec<(String, i64)> {
        let orphans = &mut lock(&self.state).orphans;
        orphans.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// Renews and listens until the session is over, and gives the reason.
    pub(crate) async fn keep(&self, cx: &Cx, store: &Store) -> Result<StoreError, Error> {
        let cluster = store.cluster()?;
        let attend = or(self.listen(cx, cluster), self.resync(cx, store));
        let end = or(self.renew(cx, store), async { match attend.await? {} }).await?;
        lock(&self.state).end = Some(end.clone());
        self.renewed.notify(usize::MAX);
        self.notify_all();
        Ok(end)
    }

    async fn renew(&self, cx: &Cx, store: &Store) -> Result<StoreError, Error> {
        let (cluster, interval, mut failures) = (store.cluster()?, self.term / 3, 0);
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
            cx.sleep(pause.min(interval)).await?;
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
            self.needs_resync.set(());
        }
        let is_lenient = state.lenient_until.is_some_and(|until| now < until);
        state.should_reap = next_expiry == Some(Duration::ZERO) && !is_lenient;
        self.has_work.set(());
        (next_expiry.filter(|left| !left.is_zero())).unwrap_or(Duration::MAX)
    }

    async fn listen(&self, cx: &Cx, cluster: &dyn Cluster) -> Result<Infallible, Error> {
        let mut failures = 0;
        loop {
            // Asked outside `io`, so that waiting for a hint does not hold a fake clock.
            let connect = cx.timeout(self.term, cx.wait(cluster.hints()));
            if let Ok(Ok(mut hints)) = connect.await {
                failures = 0;
                self.needs_resync.set(());
                self.has_work.set(());
                let relay = async {
                    while let Ok(hint) = hints.next().await {
                        match hint {
                            Hint::Work => self.has_work.set(()),
                            Hint::Incoming(stack) => {
                                if let Some(lease) = self.find(&stack) {
                                    lease.changed.set(());
                                }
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

    async fn resync(&self, cx: &Cx, store: &Store) -> Result<Infallible, Error> {
        let (cluster, mut needs_resync) = (store.cluster()?, self.needs_resync.reader());
        loop {
            or(next_change(cx, &mut needs_resync), cx.sleep(self.term * 2)).await?;
            match store.persist(cx, || cluster.leases(&self.id)).await {
                Ok(leases) => {
                    for held in leases {
                        self.check(held);
                    }
                }
                Err(Error::Store(error)) => tracing::warn!(%error, "the leases could not be read"),
                Err(error) => return Err(error),
            }
        }
    }

    fn check(&self, held: Held) {
        if let Some(session_lease) = self.find(&held.stack) {
            let (cursor, latest) = (*lock(&session_lease.cursor), held.latest);
            if held.has_commands || latest.request > cursor.request || latest.entry > cursor.entry {
                session_lease.changed.set(());
            }
        } else if let Some(orphans) = &mut lock(&self.state).orphans {
            orphans.push((held.stack, held.fence));
            self.has_work.set(());
        }
    }
}
