//! How each member of a group ended.

use std::fmt;
use std::time::Duration;

use super::id::GroupId;
use super::members::Reported;
use super::slot::Record;
use super::{GroupError, Outcome, SkipCause, TaskId};
use crate::Interrupt;
use crate::interrupt::{Cause, CleanUp, Reason, Recipient};
use crate::text::{Escaped, Text};

/// Names are padded to the longest, up to this.
const NAME_COLUMN: usize = 40;
pub(super) const NAMES_IN_A_MESSAGE: usize = 5;

/// How each member of a [`TaskGroup`](crate::TaskGroup) ended.
///
/// It prints one line for each:
///
/// ```text
/// network   succeeded after 2s
/// database  failed after 1m30s: the disk is full
/// app       skipped because "database" failed
/// ```
#[must_use = "members may have failed; see `into_result`"]
pub struct Report<T, E = Interrupt> {
    pub(super) group: GroupId,
    pub(super) reported: Reported<T, E>,
    pub(super) first_failure: Option<TaskId>,
    pub(super) last_notes: Vec<(TaskId, Text)>,
    pub(super) interrupt: Option<Interrupt>,
    pub(super) fake_time: bool,
}

impl<T, E> Report<T, E> {
    /// How a member ended.
    ///
    /// # Panics
    ///
    /// If `id` is from another group, or has been [forgotten](crate::TaskGroup::forget_submitted).
    /// So do [`name`](Self::name) and [`elapsed`](Self::elapsed).
    #[track_caller]
    pub fn outcome(&self, id: TaskId) -> &Outcome<T, E> {
        &self.reported.records[self.position(id)].outcome
    }

    /// A member's name.
    #[track_caller]
    pub fn name(&self, id: TaskId) -> &str {
        self.reported.names.get(self.position(id))
    }

    /// How long a member ran, clean-up included. Zero if it was skipped.
    #[track_caller]
    pub fn elapsed(&self, id: TaskId) -> Duration {
        self.reported.records[self.position(id)].took.into()
    }

    /// Each member's id, name and outcome: first as added, and then as submitted.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (TaskId, &str, &Outcome<T, E>)> {
        let records = self.reported.records.iter().enumerate();
        records.map(|(position, record)| {
            let id = match position.checked_sub(self.added()) {
                Some(later) => self.reported.submitted[later],
                None => self.group.added(position as u32),
            };
            (id, &**self.reported.names.get(position), &record.outcome)
        })
    }

    /// The member that failed first.
    pub fn first_failure(&self) -> Option<TaskId> {
        self.first_failure
    }

    /// What [`iter`](Self::iter) gives, by value: every value, and every error.
    pub fn into_outcomes(self) -> impl ExactSizeIterator<Item = (TaskId, String, Outcome<T, E>)> {
        let members = Vec::from_iter(self.iter().map(|(id, name, _)| (id, name.to_owned())));
        let records = members.into_iter().zip(self.reported.records);
        records.map(|((id, name), record)| (id, name, record.outcome))
    }

    /// The values in the order of [`iter`](Self::iter), if every member succeeded.
    ///
    /// # Errors
    ///
    /// Returns the first failure, even if a timeout or a failed clean-up followed it. If no member
    /// failed, returns the interrupt of the task that ran the group. If there is no interrupt
    /// either, a handle cancelled a member or drained the group, and the error is the cancellation
    /// of the first member that did not succeed.
    ///
    /// The other members' errors are dropped. [`into_full_result`](Self::into_full_result) keeps
    /// them.
    pub fn into_result(mut self) -> Result<Vec<T>, E>
    where
        E: From<Interrupt>,
    {
        let position = match (self.first_failure, self.interrupt.take()) {
            (Some(id), _) => Some(self.position(id)),
            (None, Some(interrupt)) => return Err(self.name_unfinished(interrupt).into()),
            (None, None) => self.first_unsuccessful(),
        };
        if let Some(position) = position {
            let cancellation = self.cancellation_of(position);
            return Err(match self.reported.records.swap_remove(position).outcome {
                Outcome::Failed(error) | Outcome::Cancelled(error) => error,
                _ => cancellation.into(),
            });
        }
        Ok(self.into_values())
    }

    /// Like [`into_result`](Self::into_result), but its error holds the error of every member.
    ///
    /// Use it when several members may fail, or when a member that is cancelled may fail to clean
    /// up.
    ///
    /// # Errors
    ///
    /// If a member did not succeed, or the task that ran the group was interrupted.
    pub fn into_full_result(mut self) -> Result<Vec<T>, GroupError<E>> {
        let has_errors = self.iter().any(|(.., outcome)| outcome.error().is_some());
        let interrupt = match (self.interrupt.take(), self.first_unsuccessful()) {
            (None, None) => return Ok(self.into_values()),
            (None, Some(position)) if !has_errors => Some(self.cancellation_of(position)),
            (interrupt, _) => interrupt,
        };
        let first_failure = self.first_failure;
        Err(GroupError::new(
            interrupt,
            first_failure,
            self.into_outcomes(),
        ))
    }

    fn into_values(self) -> Vec<T> {
        let records = self.reported.records.into_iter();
        let values = records.filter_map(|record| match record.outcome {
            Outcome::Succeeded(value) => Some(value),
            _ => None,
        });
        values.collect()
    }

    fn first_unsuccessful(&self) -> Option<usize> {
        let mut records = self.reported.records.iter();
        records.position(|record| record.outcome.value().is_none())
    }

    /// The error for a member that a handle kept from starting.
    fn cancellation_of(&self, position: usize) -> Interrupt {
        let cause = Cause {
            task: self.reported.names.get(position).clone(),
            reason: match self.reported.records[position].outcome {
                Outcome::Skipped(SkipCause::Drained) => {
                    Reason::cancelled_because(Why(self, SkipCause::Drained))
                }
                _ => Reason::Cancelled(None),
            },
            fake_time: self.fake_time,
            slow_io: None,
            clean_up: CleanUp::default(),
        };
        Interrupt::new(cause, Recipient::default())
    }

    fn name_unfinished(&self, interrupt: Interrupt) -> Interrupt {
        let mut stopped = self
            .iter()
            .filter(|member| matches!(member.2, Outcome::Cancelled(_)));
        let named = |(id, name, _): (_, &str, _)| match self
            .last_notes
            .iter()
            .find(|(noted, _)| *noted == id)
        {
            Some((_, note)) => format!("{name} [{note}]"),
            None => name.to_owned(),
        };
        let listed = Vec::from_iter(stopped.by_ref().take(NAMES_IN_A_MESSAGE).map(named));
        match (listed.is_empty(), listed.join(", "), stopped.count()) {
            (true, ..) => interrupt,
            (_, listed, 0) => interrupt.noting(format!("unfinished: {listed}")),
            (_, listed, more) => interrupt.noting(format!("unfinished: {listed} and {more} more")),
        }
    }

    fn added(&self) -> usize {
        self.reported.records.len() - self.reported.submitted.len()
    }

    fn find(&self, id: TaskId) -> Option<usize> {
        match id.added_index() {
            Some(index) => Some(index as usize),
            None => Some(self.added() + self.reported.submitted.binary_search(&id).ok()?),
        }
    }

    #[track_caller]
    fn position(&self, id: TaskId) -> usize {
        self.group.assert_owns(id);
        let Some(position) = self.find(id) else {
            panic!("{id:?} is not in the report, because its group was set to `forget_submitted`");
        };
        position
    }
}

/// The clause that follows "because".
struct Why<'r, T, E>(&'r Report<T, E>, SkipCause);

impl<T, E> fmt::Display for Why<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(report, cause) = self;
        let (id, deed) = match cause {
            SkipCause::Failure(id) => (id, "failed"),
            SkipCause::Cancelled(id) => (id, "was cancelled"),
            SkipCause::Interrupted => return f.write_str("its group was interrupted"),
            SkipCause::Drained => return f.write_str("its group was drained"),
        };
        match report.find(*id) {
            Some(position) => write!(f, "{:?} {deed}", report.reported.names.get(position)),
            None => write!(f, "a submitted task {deed}"),
        }
    }
}

impl<T, E: fmt::Display> fmt::Display for Report<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = || self.iter().map(|(_, name, _)| Escaped(name).to_string());
        let widths = names().map(|name| name.chars().count());
        let width = widths.max().unwrap_or(0).min(NAME_COLUMN);
        let mut separator = "";
        for (name, Record { outcome, took }) in names().zip(&self.reported.records) {
            write!(f, "{separator}{name:width$}  ")?;
            separator = "\n";
            match outcome {
                Outcome::Succeeded(_) => write!(f, "succeeded after {took}"),
                Outcome::Failed(error) => write!(f, "failed after {took}: {}", Escaped(error)),
                Outcome::Cancelled(error) => {
                    write!(f, "cancelled after {took}: {}", Escaped(error))
                }
                Outcome::Skipped(cause) => write!(f, "skipped because {}", Why(self, *cause)),
            }?;
        }
        Ok(())
    }
}

impl<T: fmt::Debug, E: fmt::Debug> fmt::Debug for Report<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.iter().map(|(_, name, outcome)| (name, outcome));
        f.debug_map().entries(entries).finish()
    }
}
