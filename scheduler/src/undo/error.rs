//! Why steps were undone, and what came of that.

use std::{error, fmt, io};

use crate::Interrupt;
use crate::attempt::Full;
use crate::text::{Escaped, Text};

/// The most names that the message has in each of its lists.
const MOST_SHOWN: usize = 20;

/// The first cause of a [`with_undo`](crate::with_undo) that failed, and what became of each step.
///
/// ```text
/// card declined; did not finish: charge; undone: hotel; failed to undo: flight (no answer)
/// ```
///
/// Each list has its steps in the order in which they ended. The `source` is the [`Interrupt`] that
/// reached `with_undo` from outside, if one did. A timeout inside the body is only in the
/// [`cause`](Self::cause).
#[derive(Clone, Debug)]
pub struct UndoError<E = Interrupt>(Box<Details<E>>);

#[derive(Clone, Debug)]
struct Details<E> {
    cause: E,
    interrupt: Option<Interrupt>,
    unfinished: Vec<Text>,
    compensations: Vec<(Text, Undone<E>)>,
}

/// What came of one compensation.
#[derive(Clone, Debug)]
pub(super) enum Undone<E> {
    Succeeded,
    Failed(E),
    NeverRun,
}

impl<E> UndoError<E> {
    pub(super) fn new(
        cause: E,
        interrupt: Option<Interrupt>,
        unfinished: Vec<Text>,
        compensations: Vec<(Text, Undone<E>)>,
    ) -> Self {
        Self(Box::new(Details {
            cause,
            interrupt,
            unfinished,
            compensations,
        }))
    }

    /// The error that began the undoing.
    pub fn cause(&self) -> &E {
        &self.0.cause
    }

    /// Returns the [`cause`](Self::cause) by value, and drops the lists of steps.
    pub fn into_cause(self) -> E {
        self.0.cause
    }

    /// The interrupt of the task that called `with_undo`, if it arrived before the undoing began.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        self.0.interrupt.as_ref()
    }

    /// The steps whose action gave an error. One that timed out may have taken effect, and is undone
    /// only if it was an [`attempt`](crate::Undo::attempt).
    pub fn unfinished(&self) -> impl Iterator<Item = &str> {
        self.0.unfinished.iter().map(|name| &**name)
    }

    /// The steps that were undone.
    pub fn undone(&self) -> impl Iterator<Item = &str> {
        self.names(|undone| matches!(undone, Undone::Succeeded))
    }

    /// The steps whose compensation failed or ran out of time, each with its error.
    pub fn failed(&self) -> impl Iterator<Item = (&str, &E)> {
        let compensations = self.0.compensations.iter();
        compensations.filter_map(|(name, undone)| match undone {
            Undone::Failed(error) => Some((&**name, error)),
            Undone::Succeeded | Undone::NeverRun => None,
        })
    }

    /// The steps whose compensation never ran, because the grace was over.
    pub fn never_run(&self) -> impl Iterator<Item = &str> {
        self.names(|undone| matches!(undone, Undone::NeverRun))
    }

    fn names(&self, is_wanted: fn(&Undone<E>) -> bool) -> impl Iterator<Item = &str> {
        let compensations = self.0.compensations.iter();
        let wanted = compensations.filter(move |(_, undone)| is_wanted(undone));
        wanted.map(|(name, _)| &**name)
    }
}

impl<E: From<Interrupt>> From<Interrupt> for UndoError<E> {
    fn from(interrupt: Interrupt) -> Self {
        let cause = interrupt.clone().into();
        Self::new(cause, Some(interrupt), Vec::new(), Vec::new())
    }
}

impl<E: fmt::Display> fmt::Display for UndoError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(Full(self.cause())).fmt(f)?;
        let failed = self.failed();
        let failed = failed.map(|(name, error)| format!("{name} ({})", Full(error)));
        write_list(f, "did not finish", self.unfinished())?;
        write_list(f, "undone", self.undone())?;
        write_list(f, "failed to undo", failed)?;
        write_list(f, "no time to undo", self.never_run())
    }
}

fn write_list(
    f: &mut fmt::Formatter<'_>,
    heading: &str,
    mut items: impl Iterator<Item = impl fmt::Display>,
) -> fmt::Result {
    let shown = items.by_ref().take(MOST_SHOWN);
    let shown = Vec::from_iter(shown.map(|item| Escaped(item).to_string()));
    if !shown.is_empty() {
        write!(f, "; {heading}: {}", shown.join(", "))?;
    }
    match items.count() {
        0 => Ok(()),
        more => write!(f, " and {more} more"),
    }
}

impl<E: fmt::Debug + fmt::Display> error::Error for UndoError<E> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.interrupt()?)
    }
}

/// Keeps the whole message, and takes its [`io::ErrorKind`] from the cause.
impl From<UndoError<io::Error>> for io::Error {
    fn from(error: UndoError<io::Error>) -> Self {
        Self::new(error.cause().kind(), error)
    }
}
