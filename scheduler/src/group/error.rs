//! All that went wrong in a group, as one error.

use std::{error, fmt};

use super::{Outcome, TaskId};
use crate::Interrupt;
use crate::attempt::Full;
use crate::text::Escaped;

/// The most members' errors that the message shows.
const MOST_SHOWN: usize = 20;

/// Every error of a [group](crate::TaskGroup). Made by
/// [`Report::into_full_result`](crate::Report::into_full_result).
///
/// It prints a line for each, with the first cause at the top:
///
/// ```text
/// "db" failed: the disk is full
/// "web" was cancelled: cannot release the address
/// 3 of 6 never started
/// ```
///
/// The `source` is the [`Interrupt`], if there was one.
#[derive(Clone, Debug)]
pub struct GroupError<E = Interrupt> {
    interrupt: Option<Interrupt>,
    /// The first failure, then the other failures, and then the cancelled members.
    errors: Vec<MemberError<E>>,
    skipped: usize,
    members: usize,
}

#[derive(Clone, Debug)]
struct MemberError<E> {
    name: String,
    was_cancelled: bool,
    error: E,
}

impl<E> GroupError<E> {
    pub(super) fn new<T>(
        interrupt: Option<Interrupt>,
        first_failure: Option<TaskId>,
        outcomes: impl ExactSizeIterator<Item = (TaskId, String, Outcome<T, E>)>,
    ) -> Self {
        let members = outcomes.len();
        let mut skipped = 0;
        let mut errors = Vec::new();
        for (id, name, outcome) in outcomes {
            let (error, was_cancelled) = match outcome {
                Outcome::Failed(error) => (error, false),
                Outcome::Cancelled(error) => (error, true),
                Outcome::Succeeded(_) => continue,
                Outcome::Skipped(_) => {
                    skipped += 1;
                    continue;
                }
            };
            let is_first = Some(id) == first_failure;
            let place = if is_first { 0 } else { errors.len() };
            let member = MemberError {
                name,
                was_cancelled,
                error,
            };
            errors.insert(place, member);
        }
        errors.sort_by_key(|member| member.was_cancelled);
        Self {
            interrupt,
            errors,
            skipped,
            members,
        }
    }

    /// The interrupt of the task that ran the group. If a handle stopped a member from starting, it
    /// can be that member's cancellation.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        self.interrupt.as_ref()
    }

    /// Each member's name and error: the first failure, the other failures, and then the members
    /// that were cancelled.
    pub fn errors(&self) -> impl ExactSizeIterator<Item = (&str, &E)> {
        let errors = self.errors.iter();
        errors.map(|member| (member.name.as_str(), &member.error))
    }

    /// Like [`errors`](Self::errors), but by value.
    pub fn into_errors(self) -> impl ExactSizeIterator<Item = (String, E)> {
        let errors = self.errors.into_iter();
        errors.map(|member| (member.name, member.error))
    }
}

impl<E> From<Interrupt> for GroupError<E> {
    fn from(interrupt: Interrupt) -> Self {
        Self {
            interrupt: Some(interrupt),
            errors: Vec::new(),
            skipped: 0,
            members: 0,
        }
    }
}

impl<E: fmt::Display> fmt::Display for GroupError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.errors[..self.errors.len().min(MOST_SHOWN)];
        let mut lines: Vec<String> = shown.iter().map(ToString::to_string).collect();
        if let Some(interrupt) = &self.interrupt {
            // It came after the failures, and is why the other members were cancelled.
            let failures = shown.partition_point(|member| !member.was_cancelled);
            lines.insert(failures, interrupt.to_string());
        }
        if self.errors.len() > shown.len() {
            lines.push(format!("and {} more", self.errors.len() - shown.len()));
        }
        if self.skipped > 0 {
            lines.push(format!(
                "{} of {} never started",
                self.skipped, self.members
            ));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl<E: fmt::Display> fmt::Display for MemberError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.was_cancelled {
            "was cancelled"
        } else {
            "failed"
        };
        let error = Escaped(Full(&self.error));
        write!(f, "{:?} {ending}: {error}", self.name)
    }
}

impl<E: fmt::Debug + fmt::Display> error::Error for GroupError<E> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.interrupt()?)
    }
}
