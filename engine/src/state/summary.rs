//! How a run went.

use serde::Serializer;
use stepclock::Interrupt;
use stepclock_resources::resource::Map;

use crate::state::Event;
use crate::state::Holder;
use crate::state::Status;

/// How an `up` or a `down` went. All of it is stored.
#[derive(Clone, Debug)]
#[must_use = "a run whose resources failed is still `Ok`"]
pub struct Summary {
    pub(crate) status: Status,
    pub(crate) reason: String,
    pub(crate) outcome: RunOutcome,
    pub(crate) interrupt: Option<Interrupt>,
    pub(crate) supervisor: Option<Holder>,
    pub(crate) outputs: Map,
    pub(crate) tally: Tally,
    /// The summary of the rollback that followed, or why that was refused.
    pub(crate) rollback: Option<Result<Box<Summary>, String>>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum RunOutcome {
    /// The stack is as it was asked to be.
    Succeeded,
    /// Something failed, or waits for `resolve`.
    Failed,
    /// It was cancelled or timed out before its end. Something may have failed as well.
    Interrupted,
}

/// What became of the resources, nested stacks aside.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub(crate) created: usize,
    pub(crate) updated: usize,
    pub(crate) deleted: usize,
    pub(crate) unchanged: usize,
    pub(crate) failures: Vec<Event>,
}

impl Summary {
    /// How it ended.
    pub fn outcome(&self) -> RunOutcome {
        self.outcome
    }

    /// The stack's status.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why it did not succeed. Otherwise it is empty.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What interrupted it.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        self.interrupt.as_ref()
    }

    /// The supervisor that ran it, if that is another process and goes on supervising the stack.
    pub fn supervisor(&self) -> Option<&Holder> {
        self.supervisor.as_ref()
    }

    /// The resources that failed or wait for `resolve`, first failure first.
    pub fn failures(&self) -> &[Event] {
        &self.tally.failures
    }

    /// The stack's outputs. After a failed run, those that can be computed are new, and the others
    /// keep their old values.
    pub fn outputs(&self) -> &Map {
        &self.outputs
    }

    /// If it failed under [`Up::rollback_on_failure`](crate::Up::rollback_on_failure): how the rollback went, or why that
    /// could not begin. The outputs are then those after the rollback.
    pub fn rollback(&self) -> Option<Result<&Summary, &str>> {
        let rollback = self.rollback.as_ref()?;
        Some(rollback.as_deref().map_err(String::as_str))
    }

    pub(crate) fn is_rolled_back(&self) -> bool {
        matches!(self.rollback(), Some(Ok(rollback)) if rollback.outcome == RunOutcome::Succeeded)
    }

    /// How many resources it created. A replacement counts as one created and one deleted.
    pub fn created(&self) -> usize {
        self.tally.created
    }

    /// How many it updated in place.
    pub fn updated(&self) -> usize {
        self.tally.updated
    }

    /// How many it deleted.
    pub fn deleted(&self) -> usize {
        self.tally.deleted
    }

    /// How many resources needed no change.
    pub fn unchanged(&self) -> usize {
        self.tally.unchanged
    }
}

/// Serializes outputs with their secrets masked.
pub(crate) fn masked_outputs<S: Serializer>(outputs: &Map, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(outputs.iter().map(|(name, value)| (name, value.masked())))
}
