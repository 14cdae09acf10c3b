//! The yield points that wait for time, or for a step.

use std::marker::PhantomData;
use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::kernel::{Link, Moment, Passage, Shared, Site, Traits, Wants};
use crate::time::Span;
use crate::{Activity, Instant, Result};

/// What sets one kind of [`Timer`] apart. The kinds are types, so each compiles to its own code.
pub(crate) trait Kind {
    const ACTIVITY: Activity;
    const TRAITS: Traits;

    /// When a timer that was made with `given` is due, if it is first polled now.
    fn due(shared: &Shared, given: u64) -> Instant;
}

pub(crate) enum Tick {}
pub(crate) enum YieldNow {}
pub(crate) enum Sleep {}
pub(crate) enum SleepUntil {}

impl Kind for Tick {
    const ACTIVITY: Activity = Activity::Ticking;
    const TRAITS: Traits = Traits::TICKING.and(Traits::ASLEEP);

    #[inline]
    fn due(shared: &Shared, _: u64) -> Instant {
        Sleep::due(shared, shared.poll_interval.get().nanos())
    }
}

impl Kind for YieldNow {
    const ACTIVITY: Activity = Activity::Ready;
    const TRAITS: Traits = Traits::NONE;

    #[inline]
    fn due(_: &Shared, _: u64) -> Instant {
        Instant::ORIGIN
    }
}

impl Kind for Sleep {
    const ACTIVITY: Activity = Activity::Sleeping;
    const TRAITS: Traits = Traits::ASLEEP;

    #[inline]
    fn due(shared: &Shared, length: u64) -> Instant {
        shared.now().after(Span::from_nanos(length))
    }
}

impl Kind for SleepUntil {
    const ACTIVITY: Activity = Sleep::ACTIVITY;
    const TRAITS: Traits = Sleep::TRAITS;

    #[inline]
    fn due(_: &Shared, at: u64) -> Instant {
        Instant::from_nanos(at)
    }
}

/// A yield point that ends in a later step than the one that first polled it.
pub(crate) struct Timer<'a, K> {
    link: Link<'a>,
    /// Nanoseconds: what the caller gave until the first poll, and then the instant it is due.
    time: u64,
    location: &'static Location<'static>,
    kind: PhantomData<fn() -> K>,
}

impl<'a, K: Kind> Timer<'a, K> {
    #[inline]
    #[track_caller]
    pub(crate) fn new(shared: &'a Shared, given: u64) -> Self {
        Self {
            link: Link::new(shared),
            time: given,
            location: Location::caller(),
            kind: PhantomData,
        }
    }

    /// Has it count as being at `location`, and not where it was made.
    pub(crate) fn at(mut self, location: &'static Location<'static>) -> Self {
        self.location = location;
        self
    }

    #[inline(always)]
    fn begin(&mut self, shared: &Shared) {
        self.link.begin();
        self.time = K::due(shared, self.time).nanos();
    }

    #[inline(always)]
    fn is_over(&self, now: impl FnOnce() -> Instant) -> bool {
        let frame = &self.link.shared.frame;
        let step = frame.step();
        let age = self.link.age_at(step);
        let stepped_by_hand = || step.wrapping_sub(frame.last_manual_step()) < age;
        (K::TRAITS.has(Traits::TICKING) && stepped_by_hand())
            || (age > 0 && now().nanos() >= self.time)
    }

    #[inline(always)]
    fn wants(&self) -> Wants {
        Wants {
            at: Instant::from_nanos(self.time),
            traits: K::TRAITS.and(Traits::label(K::ACTIVITY, Site::of(self.location))),
        }
    }

    #[inline(never)]
    fn poll_in_full(&mut self, context: &Context<'_>) -> Poll<Result<()>> {
        let shared = self.link.shared;
        let is_here = shared.frame.is_here();
        if let Some(cause) = shared.interrupt() {
            if is_here && !self.link.is_parked() && !shared.frame.spend_report() {
                // Nothing will wake it: its scope drops it, once no shield is left there.
                return Poll::Pending;
            }
            self.link.finish();
            return Poll::Ready(Err(shared.deliver(&cause, self.location)));
        }
        if !self.link.is_parked() {
            self.begin(shared);
            if let (true, Some(trap)) = (is_here, shared.trap.get()) {
                trap.pass(Passage {
                    location: self.location,
                    moment: Moment::Start,
                });
            }
        } else if self.is_over(|| {
            if is_here {
                shared.frame.now()
            } else {
                shared.now()
            }
        }) {
            self.link.finish();
            return Poll::Ready(Ok(()));
        }
        if is_here {
            self.link.park(context, self.wants());
        } else {
            self.link.park_outside(context, self.wants());
        }
        Poll::Pending
    }
}

impl<K: Kind> Future for Timer<'_, K> {
    type Output = Result<()>;

    /// A plain start and a plain end, which are most polls, take a few instructions in the task.
    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let this = self.get_mut();
        let shared = this.link.shared;
        if shared.frame.is_routine() {
            if !this.link.is_parked() && shared.frame.is_scopes_own(context.waker()) {
                this.begin(shared);
                let wants = this.wants();
                this.link.park_in_frame(wants);
                return Poll::Pending;
            }
            if this.link.is_in_frame() && this.is_over(|| shared.frame.now()) {
                this.link.finish();
                return Poll::Ready(Ok(()));
            }
        }
        this.poll_in_full(context)
    }
}
