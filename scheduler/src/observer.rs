//! Hearing of tasks as they start, note and finish.

use std::fmt;

use crate::text::{Escaped, Text};
use crate::{Instant, Status};

/// Something that a named task did, as an [observer](crate::TaskRunner::on_event) hears of it.
///
/// It prints as `main/db: started`.
#[derive(Clone, Copy, Debug)]
pub struct Event<'a> {
    time: Instant,
    number: u64,
    path: &'a [Text],
    kind: EventKind<'a>,
}

/// What a task did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind<'a> {
    /// It is about to be polled for the first time.
    Started,
    /// It changed its [note](crate::Cx::note) to this.
    Noted(&'a str),
    /// It ended. Every task that started does so exactly once, even if it is dropped.
    Finished(Status),
    /// It is a group member that will never start.
    Skipped,
}

impl<'a> Event<'a> {
    pub(crate) fn new(time: Instant, number: u64, path: &'a [Text], kind: EventKind<'a>) -> Self {
        Self {
            time,
            number,
            path,
            kind,
        }
    }

    /// The time on the runner's clock.
    pub fn time(&self) -> Instant {
        self.time
    }

    /// The task's name.
    pub fn task(&self) -> &'a str {
        self.path.last().map_or("", |name| name)
    }

    /// A number that no other task of this runner has, even one of the same name.
    pub fn task_number(&self) -> u64 {
        self.number
    }

    /// The names of the tasks that lead to this one: first the runner's, and last its own.
    pub fn path(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        self.path.iter().map(|name| &**name)
    }

    /// What happened.
    pub fn kind(&self) -> EventKind<'a> {
        self.kind
    }
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", Escaped(self.path.join("/")), self.kind)
    }
}

impl fmt::Display for EventKind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started => f.write_str("started"),
            Self::Noted(note) => Escaped(note).fmt(f),
            Self::Finished(status) => status.fmt(f),
            Self::Skipped => f.write_str("skipped"),
        }
    }
}
