//! Hearing how a submitted task ended.

use std::fmt;
use std::sync::Arc;

use super::{Outcome, TaskId};
use crate::interrupt::Reason;
use crate::sync::Monitor;
use crate::{Cx, Result};

/// Stands for a [submitted](crate::GroupHandle::submit) task. Dropping it does not stop the task.
pub struct Ticket<R = Outcome<(), ()>> {
    id: TaskId,
    slot: OutcomeSlot<R>,
}

/// `None` until the task is gone, and then its outcome if it had one.
type OutcomeSlot<R> = Arc<Monitor<Option<Option<R>>>>;

impl<R> Ticket<R> {
    pub(super) fn new(id: TaskId, slot: OutcomeSlot<R>) -> Self {
        Self { id, slot }
    }

    /// The task's id, to depend on it, cancel it or find it in the report.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Waits for the task to end, or to be skipped.
    ///
    /// # Errors
    ///
    /// The caller's interrupt; or a cancellation, if the task panicked or its group was dropped.
    #[track_caller]
    pub fn outcome(&self, cx: &Cx) -> impl Future<Output = Result<R>>
    where
        R: Clone,
    {
        let ended = cx.wait(self.slot.until(|slot| slot.clone()));
        async {
            ended.await?.ok_or_else(|| {
                let reason = Reason::cancelled_because("the task that it waited for was dropped");
                cx.shared.cause(cx.shared.current_node(), reason)
            })
        }
    }
}

impl<R> Clone for Ticket<R> {
    fn clone(&self) -> Self {
        Self::new(self.id, self.slot.clone())
    }
}

impl<R> fmt::Debug for Ticket<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Ticket").field(&self.id).finish()
    }
}

/// The group's side of a ticket. However it goes, those who wait are woken.
pub(super) struct OutcomeSender<R> {
    slot: OutcomeSlot<R>,
    outcome: Option<R>,
}

impl<R> OutcomeSender<R> {
    pub(super) fn new() -> Self {
        Self {
            slot: Arc::new(Monitor::new(None)),
            outcome: None,
        }
    }

    pub(super) fn slot(&self) -> OutcomeSlot<R> {
        self.slot.clone()
    }

    pub(super) fn fulfil(mut self, outcome: R) {
        self.outcome = Some(outcome);
    }
}

impl<R> Drop for OutcomeSender<R> {
    fn drop(&mut self) {
        self.slot.update(|slot| *slot = Some(self.outcome.take()));
    }
}
