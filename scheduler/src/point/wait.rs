//! The yield points that wait for another future.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;

use crate::clock::sleeps_polled;
use crate::kernel::{
    Action, ErrorType, Hold, Link, Moment, Passage, Shared, Site, Traits, Trap, Wants,
};
use crate::scope::{Level, Polled};
use crate::{Activity, Instant, Interrupt, Result};

/// The code that only tests run takes this, so that it is not compiled again for every future.
type Erased<'a, T> = Pin<&'a mut (dyn Future<Output = T> + 'a)>;

/// Who will end the wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// Boxed, since only a test has one.
    injection: Option<Box<Injection>>,
    answerer: Answerer,
    polled: bool,
}

/// What the test kit has in store for one call.
#[derive(Clone, Copy)]
enum Injection {
    DelayUntil(Instant),
    LoseAnswer,
    /// The future has finished, and must not be polled again.
    AnswerLost,
    FailBefore,
    FailAfter,
}

/// How a fallible call whose output is `O` can be made to fail.
struct Fallible<O> {
    error_type: fn() -> ErrorType,
    failure: fn(&Trap) -> Option<O>,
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
                injection: None,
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

impl<F: Future> Wait<'_, F> {
    #[inline]
    fn poll_call(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        fallible: Option<&Fallible<F::Output>>,
    ) -> Poll<Result<F::Output>> {
        let this = self.project();
        let (mut slot, point) = (this.future, this.point);
        let future = slot.as_mut().as_pin_mut();
        let future = future.expect("a `wait` or `io` was polled after it had finished");
        let shared = point.link.shared;
        let cause = shared.interrupt();
        let fresh = !point.link.is_parked();
        let error_type = fallible.map(|fallible| fallible.error_type);
        if fresh && shared.frame.is_here() && !point.admit(context, error_type) {
            return Poll::Pending;
        }

        let polled = match &cause {
            Some(_) if fresh => Polled::Pending(Wants::NOTHING),
            // A last poll could take a message, which the race would then drop.
            Some(cause) if point.answerer == Answerer::Task && cause.is_for_race_loser() => {
                Polled::Pending(Wants::NOTHING)
            }
            _ if point.injection.is_some() => point.poll_injected(future, context, fallible),
            _ if point.holds_clock() => point.poll_holding_clock(future, context),
            _ => future.poll(context).into(),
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

impl<F: Future> Future for Wait<'_, F> {
    type Output = Result<F::Output>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_call(context, None)
    }
}

/// An `io` whose own error and whose interrupt are one error.
#[pin_project]
pub(crate) struct TryIo<'a, F>(#[pin] pub(crate) Wait<'a, F>);

impl<F, T, E> Future for TryIo<'_, F>
where
    F: Future<Output = Result<T, E>>,
    E: From<Interrupt> + 'static,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let fallible = Fallible {
            error_type: ErrorType::of::<E>,
            failure: |trap| trap.error().map(Err),
        };
        let polled = self.project().0.poll_call(context, Some(&fallible));
        polled.map(|answer| answer?)
    }
}

impl Point<'_> {
    /// Whether a new yield point may go on in this step.
    fn admit(&mut self, context: &Context<'_>, error_type: Option<fn() -> ErrorType>) -> bool {
        let shared = self.link.shared;
        if let Some(trap) = shared.trap.get()
            && !shared.frame.is_interrupted()
        {
            let moment = match self.answerer {
                Answerer::Task => Moment::Start,
                Answerer::World => Moment::Call(error_type.map(|error_type| error_type())),
            };
            let location = self.location;
            let injection = match trap.pass(Passage { location, moment }) {
                Some(Action::Stop) => {
                    // Not parked, so that the kit's interrupt finds its future unpolled.
                    context.waker().wake_by_ref();
                    return false;
                }
                Some(Action::LoseAnswer) => Some(Injection::LoseAnswer),
                Some(Action::FailBefore) => Some(Injection::FailBefore),
                Some(Action::FailAfter) => Some(Injection::FailAfter),
                None if self.answerer == Answerer::Task => None,
                None => trap
                    .next_delay()
                    .map(|delay| Injection::DelayUntil(shared.now().after(delay))),
            };
            self.injection = injection.map(Box::new);
        }
        self.link.admit(context)
    }

    #[inline]
    fn holds_clock(&self) -> bool {
        self.answerer == Answerer::World && self.link.shared.is_fake
    }

    /// Polls a call that the test kit delays, silences or fails.
    #[cold]
    fn poll_injected<T>(
        &mut self,
        future: Erased<'_, T>,
        context: &mut Context<'_>,
        fallible: Option<&Fallible<T>>,
    ) -> Polled<T> {
        let shared = self.link.shared;
        let failure = || (fallible?.failure)(shared.trap.get()?);
        // It counts as asleep, so that no `io` around it holds a fake clock.
        let asleep = Wants::untimed(Traits::ASLEEP);
        let injection = self.injection.as_deref().copied();
        match injection {
            Some(Injection::DelayUntil(at)) if shared.now() < at => {
                return Polled::Pending(asleep.by(at));
            }
            Some(Injection::AnswerLost) => return Polled::Pending(asleep),
            Some(Injection::FailBefore) => {
                if let Some(failure) = failure() {
                    return Polled::Ready(failure);
                }
            }
            _ => {}
        }
        let polled = if self.holds_clock() {
            self.poll_holding_clock(future, context)
        } else {
            future.poll(context).into()
        };
        match (polled, injection) {
            (Polled::Ready(_), Some(Injection::LoseAnswer)) => {
                self.injection = Some(Box::new(Injection::AnswerLost));
                self.release_clock();
                Polled::Pending(asleep)
            }
            (Polled::Ready(answer), Some(Injection::FailAfter)) => {
                Polled::Ready(failure().unwrap_or(answer))
            }
            (polled, _) => polled,
        }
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
            if let Some(trap) = self.link.shared.trap.get() {
                trap.pass(Passage {
                    location: self.location,
                    moment: Moment::Midway,
                });
            }
        }
        self.link.park(context, wants);
    }

    /// Polls `future`, and holds the fake clock unless the future is a mock that sleeps on it.
    fn poll_holding_clock<T>(
        &mut self,
        future: Erased<'_, T>,
        context: &mut Context<'_>,
    ) -> Polled<T> {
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
                shared.notifier.notify();
            }
        }
    }
}

impl Drop for Point<'_> {
    fn drop(&mut self) {
        self.release_clock();
    }
}
