//! How a step ends when it does not succeed.

use std::sync::Arc;

use stepclock::{Interrupt, OnFailure, Outcome, Report, TaskGroup};

use crate::journal::NotStored;
use crate::state::Instance;

/// Why a step did not do its work. Whatever there is to record has been recorded.
#[derive(Clone, Debug)]
pub(crate) enum StepError {
    /// It failed, or something inside it did: the path, and the reason.
    Failed(Arc<str>),
    /// It was stopped, or never began.
    Stopped,
}

impl StepError {
    /// The failure of an instance, for the reason that it has.
    pub(crate) fn of(row: &Instance) -> Self {
        Self::Failed(format!("{}: {}", row.id.path, row.reason()).into())
    }
}

impl From<Interrupt> for StepError {
    fn from(_: Interrupt) -> Self {
        Self::Stopped
    }
}

impl From<NotStored> for StepError {
    fn from(_: NotStored) -> Self {
        Self::Stopped
    }
}

/// A group that goes on past a failure. Once a run is stopped, each step refuses to start.
pub(crate) fn step_group<'a>() -> TaskGroup<'a, (), StepError> {
    TaskGroup::new().on_failure(OnFailure::SkipDependents)
}

/// The first failure in a group, or else whether all of it was done.
pub(crate) fn first_error(report: &Report<(), StepError>) -> Result<(), StepError> {
    let first = report.first_failure().map(|id| report.outcome(id));
    let all = report.iter().map(|(_, _, outcome)| outcome);
    let mut result = Ok(());
    for outcome in first.into_iter().chain(all) {
        match (outcome, outcome.error()) {
            (Outcome::Succeeded(()), _) => {}
            (_, Some(failure @ StepError::Failed(_))) => return Err(failure.clone()),
            _ => result = Err(StepError::Stopped),
        }
    }
    result
}
