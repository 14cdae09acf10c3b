//! Scopes: the one path by which an interrupt reaches a runner, a timeout, a subtask, one side of
//! a race or a group member.

mod cancel_on;
mod level;
mod shield;
mod side;
mod side_by_side;
mod sides;
mod subtask;
mod timeout;

use std::pin::Pin;
use std::task::Context;

use crate::interrupt::Reason;
use crate::kernel::{Phase, Shared, Surroundings, Traits, Wants};
use crate::time::Span;
use crate::{Instant, Interrupt};
pub use cancel_on::CancelOn;
pub(crate) use level::{Level, Polled};
pub(crate) use shield::Shield;
pub(crate) use side_by_side::SideBySide;
pub(crate) use sides::{IntoSides, SameValue, Sides};
pub use subtask::Subtask;
pub use timeout::Timeout;

/// Polls a body, and stops it when its time is up, it is cancelled, or its parent is interrupted.
///
/// | `stop`         | The body sees         | If it is still pending, it is     |
/// |----------------|-----------------------|-----------------------------------|
/// | none           | nothing               | polled again when it is due       |
/// | within grace   | the cause, unshielded | dropped, unless it is in a shield |
/// | past its grace | the cause, everywhere | dropped                           |
pub(crate) struct Scope {
    started: Instant,
    timeout: Span,
    grace: Option<Span>,
    stop: Option<Box<Stop>>,
    level: Level,
}

struct Stop {
    cause: Interrupt,
    grace_end: Instant,
    /// The cause is this scope's own timeout.
    timed_out: bool,
}

/// What came of one poll of a scope.
pub(crate) enum Turn<T> {
    Ready(T),
    Pending(Wants),
    /// The owner must drop the body, and end with this.
    Doomed(Interrupt),
}

impl Default for Scope {
    fn default() -> Self {
        Self::new()
    }
}

impl Scope {
    #[inline]
    pub(crate) const fn new() -> Self {
        Self {
            started: Instant::NEVER,
            timeout: Span::FOREVER,
            grace: None,
            stop: None,
            level: Level::new(),
        }
    }

    #[inline]
    pub(crate) fn set_timeout(&mut self, timeout: Span) {
        self.timeout = timeout;
    }

    pub(crate) fn set_grace(&mut self, grace: Span) {
        self.grace = Some(grace);
    }

    /// Starts the timeout's count.
    #[inline]
    pub(crate) fn start(&mut self, shared: &Shared) {
        self.started = shared.start_of(self.timeout);
    }

    /// Starts the count now, so that the timeout ends at `deadline`.
    pub(crate) fn start_with_deadline(&mut self, shared: &Shared, deadline: Instant) {
        self.started = shared.now().min(deadline);
        self.timeout = deadline.since(self.started);
    }

    #[inline]
    pub(crate) fn has_started(&self) -> bool {
        self.started != Instant::NEVER
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Instant {
        self.started.after(self.timeout)
    }

    /// Why it was interrupted, if it was.
    #[inline]
    pub(crate) fn cause(&self) -> Option<&Interrupt> {
        self.stop.as_ref().map(|stop| &stop.cause)
    }

    /// Whether it was interrupted by anything but its own timeout.
    pub(crate) fn was_stopped_from_outside(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| !stop.timed_out)
    }

    /// Whether it has nothing to remember from one poll to the next, beyond its settings.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.stop.is_none() && !self.level.has_roster()
    }

    pub(crate) fn level(&mut self) -> &mut Level {
        &mut self.level
    }

    /// Interrupts it for `reason`, unless it or its parent already has a cause.
    pub(crate) fn cancel(&mut self, shared: &Shared, around: Surroundings, reason: Reason) {
        if self.stop.is_none() && around.phase == Phase::Running {
            self.stop = Some(self.own_stop(shared, around, reason));
        }
    }

    /// Interrupts a side of a race that has no cause yet, and marks it as a loser.
    ///
    /// The mark is needed even when the cause is the parent's: the result is dropped all the same.
    #[cold]
    pub(crate) fn lose_race(&mut self, shared: &Shared, around: Surroundings) {
        let mut stop = if around.phase == Phase::Running {
            let reason = Reason::cancelled_because("the other side of a race ended first");
            self.own_stop(shared, around, reason)
        } else {
            self.first_stop(shared, around)
        };
        stop.cause = stop.cause.for_race_loser();
        self.stop = Some(stop);
    }

    pub(crate) fn end_grace(&mut self) {
        if let Some(stop) = &mut self.stop {
            stop.grace_end = Instant::ORIGIN;
        }
    }

    /// `around` is its parent's surroundings, but with its own node if it is named.
    #[inline]
    pub(crate) fn poll<F: Future + ?Sized>(
        &mut self,
        shared: &Shared,
        around: Surroundings,
        body: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Turn<F::Output> {
        let deadline = self.deadline();
        let mut inside = Surroundings {
            deadline: around.deadline.min(deadline),
            ..around
        };
        let undisturbed =
            self.stop.is_none() && around.phase == Phase::Running && shared.frame.now() < deadline;
        let stopping = (!undisturbed).then(|| self.begin_stopping(shared, &mut inside));
        match (self.level.poll(shared, inside, body, context), stopping) {
            (Polled::Ready(output), _) => Turn::Ready(output),
            (Polled::Pending(wants), None) => Turn::Pending(wants.by(deadline)),
            (Polled::Pending(wants), Some(stopping)) => match stopping.judge(inside, wants) {
                Ok(wants) => Turn::Pending(wants),
                Err(interrupt) => Turn::Doomed(interrupt),
            },
        }
    }

    /// Settles the cause and the grace if they are new, and shows them to the body.
    #[cold]
    fn begin_stopping<'a>(
        &mut self,
        shared: &'a Shared,
        inside: &mut Surroundings,
    ) -> Box<Stopping<'a>> {
        let stop = self.stop.take();
        let stop = stop.unwrap_or_else(|| self.first_stop(shared, *inside));
        let stop = self.stop.insert(stop);
        inside.grace_end = inside.grace_end.min(stop.grace_end);
        if inside.phase == Phase::Expired || shared.frame.now() >= inside.grace_end {
            inside.phase = Phase::Expired;
        } else {
            inside.phase = Phase::Interrupted;
        }
        Box::new(Stopping {
            shared,
            cause: stop.cause.clone(),
            outer_cause: shared.swap_cause(Some(stop.cause.clone())),
            allowance: shared.frame.reports_left(),
        })
    }

    /// The parent's cause comes before its own deadline.
    fn first_stop(&self, shared: &Shared, around: Surroundings) -> Box<Stop> {
        let inherited = (around.phase != Phase::Running).then(|| shared.interrupt());
        let Some(cause) = inherited.flatten() else {
            return self.own_stop(shared, around, Reason::TimedOut(self.timeout));
        };
        // Without a grace of its own it has all of its parent's, which may exceed the runner's.
        let grace = self.grace.unwrap_or(Span::FOREVER);
        Box::new(Stop {
            cause,
            grace_end: shared.frame.now().after(grace),
            timed_out: false,
        })
    }

    fn own_stop(&self, shared: &Shared, around: Surroundings, reason: Reason) -> Box<Stop> {
        let grace = self.grace.unwrap_or_else(|| shared.default_grace.get());
        Box::new(Stop {
            timed_out: matches!(reason, Reason::TimedOut(_)),
            cause: shared.cause(around.node, reason),
            grace_end: shared.frame.now().after(grace),
        })
    }
}

/// One poll of an interrupted scope. While it lasts, yield points report this scope's cause.
struct Stopping<'a> {
    shared: &'a Shared,
    cause: Interrupt,
    outer_cause: Option<Interrupt>,
    /// The allowance for reports when the poll began.
    allowance: u32,
}

impl Stopping<'_> {
    /// What a body that is still pending wants, or the interrupt to drop it with.
    #[cold]
    fn judge(&self, inside: Surroundings, wants: Wants) -> Result<Wants, Interrupt> {
        if inside.phase == Phase::Interrupted && wants.traits.has(Traits::SHIELDED) {
            return Ok(wants.by(inside.grace_end));
        }
        let shared = self.shared;
        shared.deliveries.set(shared.deliveries.get() + 1);
        let recipient = shared.recipient(inside.node, wants.traits.site().location());
        Err(self.cause.delivered(recipient, true))
    }
}

impl Drop for Stopping<'_> {
    fn drop(&mut self) {
        self.shared.swap_cause(self.outer_cause.take());
        // A body that burned the whole allowance must not cost its parent the way to clean-up.
        // Halving keeps a loop of such bodies finite.
        if self.shared.frame.reports_left() == 0 {
            self.shared.frame.set_reports_left(self.allowance / 2);
        }
    }
}

impl<T, E: From<Interrupt>> Turn<Result<T, E>> {
    /// The scope's result, if it has ended. The body must then be dropped.
    #[inline]
    pub(crate) fn settle(self) -> Polled<Result<T, E>> {
        match self {
            Self::Ready(result) => Polled::Ready(result),
            Self::Pending(wants) => Polled::Pending(wants),
            Self::Doomed(interrupt) => Polled::Ready(Err(interrupt.into())),
        }
    }
}
