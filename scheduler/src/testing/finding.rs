//! A run that went wrong.

use std::panic::Location;
use std::{error, fmt};

use super::Fault;
use super::rig::Case;
use crate::kernel::Passage;

/// A run in which the invariant or the task panicked, or the task stalled.
///
/// It prints what was done and where, what went wrong, the end of the run's timeline, and the call
/// that replays only this run.
#[derive(Clone)]
pub struct Finding(pub(super) Box<Details>);

#[derive(Clone)]
pub(super) struct Details {
    pub(super) case: Case,
    /// Where the case's fault struck, if the task got that far.
    pub(super) struck: Option<Passage>,
    pub(super) problem: String,
    pub(super) timeline: String,
}

impl Finding {
    /// What was done to the task, and the number of the yield point: the arguments of
    /// [`Everywhere::only`](super::Everywhere::only).
    pub fn fault(&self) -> Option<(Fault, usize)> {
        self.0.case.fault
    }

    /// The yield point at which that was done.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.0.struck.map(|passage| passage.location)
    }

    /// The seed of the order, if members were shuffled: the argument of
    /// [`AnyOrder::only`](super::AnyOrder::only).
    pub fn seed(&self) -> Option<u64> {
        self.0.case.seed
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &*self.0;
        match (details.case.fault, details.struck) {
            (Some((fault, _)), Some(Passage { location, midway })) => {
                let deed = match fault {
                    Fault::Cancel => "was cancelled",
                    Fault::Timeout => "timed out",
                    Fault::Crash => "crashed",
                };
                let moment = if midway { "while waiting at" } else { "at" };
                write!(f, "when the task {deed} {moment} {location}")?;
            }
            _ => f.write_str("in a run with no fault")?,
        }
        if let Some(seed) = details.case.seed {
            write!(f, ", with members in the order of seed {seed}")?;
        }
        write!(f, ", {}\n\n{}", details.problem, details.timeline)?;
        match (details.case.fault, details.case.seed) {
            (Some((fault, point)), _) => write!(
                f,
                "\nTo replay only this run, add `.only(Fault::{fault:?}, {point})`."
            ),
            (None, Some(seed)) if details.case.is_one_of_many_orders => {
                write!(f, "\nTo replay only this run, add `.only({seed})`.")
            }
            _ => Ok(()),
        }
    }
}

/// Shows the message, which is what `unwrap` should print.
impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Finding({self})")
    }
}

impl error::Error for Finding {}
