//! Polling a body in surroundings of its own.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::kernel::{
    Descent, Phase, RosterId, Shared, Surroundings, Table, Traits, WakerId, Wants,
};
use crate::sync::lock;

/// A [`Poll`] that says what a pending future waits for.
pub(crate) enum Polled<T> {
    Ready(T),
    Pending(Wants),
}

impl<T> From<Poll<T>> for Polled<T> {
    #[inline]
    fn from(poll: Poll<T>) -> Self {
        match poll {
            Poll::Ready(value) => Self::Ready(value),
            Poll::Pending => Self::Pending(Wants::NOTHING),
        }
    }
}

/// One level of the tree of scopes: it gives a body its surroundings, and gathers its wants.
pub(crate) struct Level(Option<Box<Roster>>);

/// The yield points in a level's body that were polled with some other waker than the level's.
struct Roster {
    table: Arc<Mutex<Table>>,
    id: RosterId,
}

impl Drop for Roster {
    fn drop(&mut self) {
        let survivors = lock(&self.table).close(self.id);
        for waker in survivors {
            waker.wake();
        }
    }
}

impl Level {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self(None)
    }

    #[inline]
    pub(crate) fn has_roster(&self) -> bool {
        self.0.is_some()
    }

    /// Ends the level. Yield points that outlive it are woken, to find their next scope.
    #[inline]
    pub(crate) fn close(&mut self) {
        self.0 = None;
    }

    /// Takes over the roster that a yield point opened in the frame.
    #[cold]
    pub(crate) fn adopt_roster(&mut self, shared: &Shared) {
        let id = shared.frame.roster();
        if self.0.is_none() && id != RosterId::NONE {
            let table = shared.table.clone();
            self.0 = Some(Box::new(Roster { table, id }));
        }
    }

    /// Wakes the roster's members that are due, and gives the number of those not yet polled.
    ///
    /// [`Self::poll`] does so too. An owner that can suppress its own waker calls this first, which
    /// saves the step that these wakes would ask for.
    pub(crate) fn wake_due(&self, shared: &Shared, phase: Option<Phase>) -> u32 {
        let (Some(roster), frame) = (&self.0, &shared.frame) else {
            return 0;
        };
        let mut table = lock(&roster.table);
        let due = table.fire_due(roster.id, phase, frame.now(), frame.is_manual());
        let fired = table.fired(roster.id);
        drop(table);
        for waker in due {
            waker.wake();
        }
        fired
    }

    /// Polls `body` in the surroundings `inside`, and gives all that it wants if it is pending.
    ///
    /// It may poll the body several times, for the two reasons that [`Progress::conclude`] gives.
    #[inline]
    pub(crate) fn poll<F: Future + ?Sized>(
        &mut self,
        shared: &Shared,
        inside: Surroundings,
        mut body: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Polled<F::Output> {
        let guard = LevelGuard::begin(self, shared, inside, context.waker());
        let mut progress = Progress {
            deliveries: shared.deliveries.get(),
            fired: 0,
            refreshed: false,
        };
        // These are behind a combinator that polls only what was woken, so they are woken first.
        if guard.level.has_roster() {
            progress.fired = guard.level.wake_due(shared, Some(inside.phase));
        }
        loop {
            if let Poll::Ready(output) = body.as_mut().poll(context) {
                drop(guard);
                self.close();
                return Polled::Ready(output);
            }
            // The usual case: all that the body wants is in the frame, and none of it is stale.
            let is_plain = inside.phase == Phase::Running && !guard.level.has_roster();
            if is_plain && shared.frame.is_settled() {
                return Polled::Pending(shared.frame.wants());
            }
            if let Some(wants) = progress.conclude(guard.level, shared) {
                return Polled::Pending(wants);
            }
            shared.frame.set_wants(Wants::NOTHING);
        }
    }
}

/// The stay of the frame at one level. However it ends, a roster opened meanwhile gets its owner.
struct LevelGuard<'a> {
    level: &'a mut Level,
    shared: &'a Shared,
    _descent: Descent<'a>,
}

impl<'a> LevelGuard<'a> {
    #[inline]
    fn begin(
        level: &'a mut Level,
        shared: &'a Shared,
        inside: Surroundings,
        waker: &Waker,
    ) -> Self {
        let _descent = shared.frame.descend(Surroundings {
            waker: WakerId::of(waker),
            roster: level.0.as_ref().map_or(RosterId::NONE, |roster| roster.id),
            ..inside
        });
        Self {
            level,
            shared,
            _descent,
        }
    }
}

impl Drop for LevelGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.shared.frame.roster() != RosterId::NONE && !self.level.has_roster() {
            self.level.adopt_roster(self.shared);
        }
    }
}

/// Tells whether another poll of a pending body would get anywhere.
struct Progress {
    deliveries: u64,
    fired: u32,
    /// The body has already been polled again, to be rid of stale wants.
    refreshed: bool,
}

impl Progress {
    /// All that the body wants, or `None` if it must be polled again first. That is so when:
    ///
    /// - It is about to be dropped, and its last poll got somewhere. A combinator such as
    ///   `FuturesUnordered` may return after only some of its futures, and the rest must still hear
    ///   the interrupt. The allowance for reports bounds this.
    /// - Some of its wants belong to a future that it has dropped. One more poll gathers them afresh.
    ///   If those are stale too they are kept, which costs at most one needless wake.
    #[inline(never)]
    fn conclude(&mut self, level: &mut Level, shared: &Shared) -> Option<Wants> {
        let frame = &shared.frame;
        let mut wants = frame.wants();
        let mut fired = 0;
        if frame.roster() != RosterId::NONE {
            // A yield point may have opened the roster during this very poll.
            level.adopt_roster(shared);
            let summary = lock(&shared.table).summary(frame.roster());
            (wants, fired) = (summary.wants.and(wants), summary.fired);
            if summary.members == 0 {
                level.close();
                frame.set_roster(RosterId::NONE);
            }
        }

        // An interrupt was delivered, or a woken member of the roster has been polled.
        let advanced = shared.deliveries.get() != self.deliveries || fired < self.fired;
        (self.deliveries, self.fired) = (shared.deliveries.get(), fired);
        let is_stale = wants.traits.has(Traits::STALE);
        let is_doomed = match frame.phase() {
            Phase::Running => false,
            // A stale flag may be that of a shield which has been dropped, so it protects nothing.
            Phase::Interrupted => is_stale || !wants.traits.has(Traits::SHIELDED),
            Phase::Expired => true,
        };
        if is_doomed && advanced && frame.reports_left() > 0 {
            return None;
        }
        if is_stale && !self.refreshed {
            self.refreshed = true;
            return None;
        }
        wants.traits = wants.traits.without(Traits::STALE.and(Traits::ROSTERED));
        Some(wants)
    }
}
