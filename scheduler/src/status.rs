//! How far a task has come.

use std::fmt;

use crate::{Interrupt, InterruptKind};

/// How far a task has come, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// None of it has run yet.
    NotStarted,
    /// It has started, and has not been interrupted.
    Running,
    /// It has been interrupted, and is cleaning up in a shield.
    Stopping,
    /// It returned `Ok`, interrupted or not.
    Succeeded,
    /// It returned an error of its own, stalled, or panicked.
    Failed,
    /// It ended in an error after a timeout reached it.
    TimedOut,
    /// It ended in an error after a cancellation reached it, or it was dropped.
    Cancelled,
}

impl Status {
    /// Whether the task has ended, in any way.
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::NotStarted | Self::Running | Self::Stopping)
    }

    /// The status of a task that gave `result`, and whose scope was interrupted by `cause`.
    pub(crate) fn of<T, E>(result: &Result<T, E>, cause: Option<&Interrupt>) -> Self {
        match (result, cause.map(Interrupt::kind)) {
            (Ok(_), _) => Self::Succeeded,
            (Err(_), Some(InterruptKind::Timeout)) => Self::TimedOut,
            (Err(_), Some(InterruptKind::Cancelled)) => Self::Cancelled,
            (Err(_), Some(InterruptKind::Stalled) | None) => Self::Failed,
        }
    }

    /// The status of a task that is being dropped before its end.
    pub(crate) fn of_unfinished() -> Self {
        if std::thread::panicking() {
            Self::Failed
        } else {
            Self::Cancelled
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::NotStarted => "not started",
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::Cancelled => "cancelled",
        })
    }
}
