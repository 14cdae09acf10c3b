//! How a member ended.

use super::TaskId;
use crate::Interrupt;

/// How a member of a [`TaskGroup`](crate::TaskGroup) ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome<T, E = Interrupt> {
    /// It returned this value, interrupted or not.
    Succeeded(T),
    /// It returned this error by itself, or after its own timeout.
    Failed(E),
    /// It returned this error after its group, or a scope around that, had interrupted it.
    Cancelled(E),
    /// It never started.
    Skipped(SkipCause),
}

/// Why a member never started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipCause {
    /// This member failed.
    Failure(TaskId),
    /// The member with this id, which is the skipped member or one of its dependencies, was
    /// [cancelled](crate::GroupHandle::cancel).
    Cancelled(TaskId),
    /// The task that ran the group was interrupted.
    Interrupted,
    /// The group was [drained](crate::GroupHandle::drain).
    Drained,
}

impl<T, E> Outcome<T, E> {
    /// The value of a member that succeeded.
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Succeeded(value) => Some(value),
            _ => None,
        }
    }

    /// The error of a member that failed or was cancelled.
    pub fn error(&self) -> Option<&E> {
        match self {
            Self::Failed(error) | Self::Cancelled(error) => Some(error),
            _ => None,
        }
    }

    pub(super) fn bare(&self) -> Outcome<(), ()> {
        match self {
            Self::Succeeded(_) => Outcome::Succeeded(()),
            Self::Failed(_) => Outcome::Failed(()),
            Self::Cancelled(_) => Outcome::Cancelled(()),
            Self::Skipped(cause) => Outcome::Skipped(*cause),
        }
    }

    /// Why those that need the member `id`, whose outcome this is, must be skipped.
    #[inline]
    pub(super) fn skip_cause(&self, id: TaskId) -> Option<SkipCause> {
        match self {
            Self::Succeeded(_) => None,
            Self::Failed(_) => Some(SkipCause::Failure(id)),
            Self::Cancelled(_) => Some(SkipCause::Cancelled(id)),
            Self::Skipped(cause) => Some(*cause),
        }
    }
}
