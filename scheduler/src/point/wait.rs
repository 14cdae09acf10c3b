//! The yield points that wait for another future.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;

use crate::clock::sleeps_polled;
use crate::kernel::{Hold, Link, Passage, Shared, Site, Traits, Wants};
use crate::scope::{Level, Polled};
use crate::{Activity, Result};

/// Who will end the wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answerer {
    Task,
    /// A fake clock waits for this one.
    World,
}

#[pin_project]
pub(crate) struct Wait<'a, F> {
    #[pin]
    future: Option<F>,
    point: Point<'a>,
}

/// All of a [`Wait`] that does not depend on its future.
struct Point<'a> {
    link: Link<'a>,
    location: &'static Location<'static>,
    /// Sets the future of an `io` apart on a fake clock, to see whether it sleeps.
    level: Level,
    hold: Option<Hold>,
    answerer: Answerer,
    polled: bool,
}

impl<'a, F> Wait<'a, F> {
    #[inline]
    #[track_caller]
    pub(crate) fn new(shared: &'a Shared, answerer: Answerer, future: F) -> Self {
        Self {
            future: Some(future),
            point: Point {
                link: Link::new(shared),
                location: Location::caller(),
                level: Level::new(),
                hold: None,
                answerer,
                polled: false,
            },
        }
    }

    /// Has it count as being at `location`, and not where it was made.
    pub(crate) fn at(mut self, location: &'static Location<'static>) -> Self {
        self.point.location = location;
        self
    }
}

impl<F: Future> Future for Wait<'_, F> {
    type Output = Result<F::Output>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let (mut slot, point) = (this.future, this.point);
        let future = slot.as_mut().as_pin_mut();
        let future = future.expect("a `wait` or `io` was polled after it had finished");
        let shared = point.link.shared;
        let cause = shared.interrupt();
        let fresh = !point.link.is_parked();
        if fresh && shared.frame.is_here() && !point.admit(context) {
            return Poll::Pending;
        }

        let polled = if fresh && cause.is_some() {
            Polled::Pending(Wants::NOTHING)
        } else if point.answerer == Answerer::World && shared.is_fake {
            point.poll_holding_clock(future, context)
        } else {
            future.poll(context).into()
        };
        let result = match (polled, cause) {
            (Polled::Ready(value), _) => Ok(value),
            (Polled::Pending(_), Some(cause)) => Err(shared.deliver(&cause, point.location)),
            (Polled::Pending(inner), None) => {
                point.park(context, inner);
                return Poll::Pending;
            }
        };
        slot.set(None);
        point.link.finish_and_pay();
        point.release_clock();
        Poll::Ready(result)
    }
}

impl Point<'_> {
    /// Whether a new yield point may go on in this step.
    fn admit(&mut self, context: &Context<'_>) -> bool {
        if !self.link.shared.frame.is_interrupted() && self.is_trapped(false) {
            // Not parked, so that the kit's interrupt finds its future unpolled.
            context.waker().wake_by_ref();
            return false;
        }
        self.link.admit(context)
    }

    fn is_trapped(&self, midway: bool) -> bool {
        let location = self.location;
        let trap = self.link.shared.trap.get();
        trap.is_some_and(|trap| trap.pass(Passage { location, midway }))
    }

    fn park(&mut self, context: &Context<'_>, inner: Wants) {
        let activity = match self.answerer {
            Answerer::Task => Activity::Waiting,
            Answerer::World => Activity::Io,
        };
        let wants = inner.with(Traits::label(activity, Site::of(self.location)));
        if !self.link.shared.frame.is_here() {
            return self.link.park_outside(context, wants);
        }
        if !self.polled {
            self.polled = true;
            self.is_trapped(true);
        }
        self.link.park(context, wants);
    }

    /// Polls `future`, and holds the fake clock unless the future is a mock that sleeps on it.
    fn poll_holding_clock<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Polled<F::Output> {
        let shared = self.link.shared;
        let sleeps_before = sleeps_polled();
        let polled = if shared.frame.is_here() {
            let around = shared.frame.surroundings();
            self.level.poll(shared, around, future, context)
        } else {
            future.poll(context).into()
        };
        let Polled::Pending(wants) = polled else {
            return polled;
        };
        if wants.traits.has(Traits::ASLEEP) || sleeps_polled() != sleeps_before {
            self.release_clock();
        } else if self.hold.is_none() {
            self.hold = Some(shared.holds.take(self.location));
        }
        polled
    }

    /// A hold that the clock has given up on is kept, so that this `io` never takes another.
    fn release_clock(&mut self) {
        let shared = self.link.shared;
        if self.hold.is_some_and(|hold| shared.holds.release(hold)) {
            self.hold = None;
            if !shared.frame.is_here() {
                shared.bell.ring();
            }
        }
    }
}

impl Drop for Point<'_> {
    fn drop(&mut self) {
        self.release_clock();
    }
}
