//! When an operation may run, given the failures before it.

use crate::Instant;

/// What the loop had heard from outside when it made a choice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Inputs {
    pub(super) version: u64,
    pub(super) wakes: u64,
}

pub(super) struct Pacing<O> {
    hold: Option<Hold<O>>,
    /// Failures since things last went well.
    failures: u32,
    /// Pauses since then that were waited to their end.
    pauses: u32,
}

/// A failed operation that may not run again yet.
struct Hold<O> {
    operation: O,
    chosen_from: Inputs,
    /// The end of the pause, or `None` if the loop is parked.
    until: Option<Instant>,
}

/// Whether an operation may run.
pub(super) enum Gate {
    Open,
    /// Not before this time, or if there is none, not before an order.
    Shut(Option<Instant>),
}

impl<O: PartialEq> Pacing<O> {
    pub(super) fn new() -> Self {
        Self {
            hold: None,
            failures: 0,
            pauses: 0,
        }
    }

    pub(super) fn pauses(&self) -> u32 {
        self.pauses
    }

    pub(super) fn is_holding(&self) -> bool {
        self.hold.is_some()
    }

    pub(super) fn is_parked(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| hold.until.is_none())
    }

    /// Counts a failure, and gives the number in a row.
    pub(super) fn count_failure(&mut self) -> u32 {
        self.failures = self.failures.saturating_add(1);
        self.failures
    }

    pub(super) fn hold(&mut self, operation: O, chosen_from: Inputs, until: Option<Instant>) {
        self.hold = Some(Hold {
            operation,
            chosen_from,
            until,
        });
    }

    /// Ends the hold early, which does not lengthen the next pause.
    pub(super) fn release(&mut self) -> Option<O> {
        self.hold.take().map(|hold| hold.operation)
    }

    /// Whether the hold is a pause that is over.
    pub(super) fn has_waited(&self, now: Instant) -> bool {
        let until = self.hold.as_ref().and_then(|hold| hold.until);
        until.is_some_and(|until| until <= now)
    }

    /// Ends a pause that was waited to its end, which does.
    pub(super) fn end_pause(&mut self) {
        self.hold = None;
        if self.failures > 0 {
            self.pauses = self.pauses.saturating_add(1);
        }
    }

    /// Starts the backoff afresh. A pause that is under way keeps its end.
    pub(super) fn reset(&mut self) {
        (self.failures, self.pauses) = (0, 0);
    }

    pub(super) fn gate(&self, operation: &O, inputs: Inputs) -> Gate {
        let Some(hold) = &self.hold else {
            return Gate::Open;
        };
        // With no change, a resolver that takes turns between two failing operations would spin.
        let is_new_work = inputs != hold.chosen_from && *operation != hold.operation;
        if is_new_work && hold.until.is_some() {
            Gate::Open
        } else {
            Gate::Shut(hold.until)
        }
    }
}
