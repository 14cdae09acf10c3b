//! A run that went wrong.

use std::panic::Location;
use std::{error, fmt};

use super::Fault;
use super::case::{Case, Strike};
use crate::kernel::Moment;

/// A run in which the invariant or the task panicked, or the task stalled.
///
/// It prints what was done and where, what went wrong, the end of the run's timeline, and the call
/// that replays only this run.
#[derive(Clone)]
pub struct Finding(pub(super) Box<Details>);

#[derive(Clone)]
pub(super) struct Details {
    pub(super) case: Case,
    /// Those of the case's faults that the task lived to meet.
    pub(super) strikes: Vec<Strike>,
    pub(super) problem: String,
    pub(super) timeline: String,
}

impl Finding {
    /// What was done to the task first, and the number of the yield point: the arguments of
    /// [`Everywhere::only`](super::Everywhere::only).
    pub fn fault(&self) -> Option<(Fault, usize)> {
        self.faults().next()
    }

    /// The faults of this run, in order. The run passed when any one of them was left out.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = (Fault, usize)> {
        let strikes = self.0.strikes.iter();
        strikes.map(|strike| (strike.fault, strike.point))
    }

    /// The yield point at which the first fault struck.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        Some(self.0.strikes.first()?.passage.location)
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
        match details.strikes.split_first() {
            None => f.write_str("in a run with no fault")?,
            Some((first, later)) => {
                write!(f, "when {first}")?;
                for strike in later {
                    write!(f, ", and then {strike}")?;
                }
            }
        }
        if let Some(seed) = details.case.seed {
            write!(f, ", with members in the order of seed {seed}")?;
        }
        write!(f, ", {}\n\n{}", details.problem, details.timeline)?;

        let mut replay = String::new();
        for (fault, point) in self.faults() {
            let method = if replay.is_empty() { "only" } else { "then" };
            replay += &format!(".{method}(Fault::{fault:?}, {point})");
        }
        if let (Some(seed), true) = (details.case.seed, details.case.is_one_of_many_orders) {
            replay = format!(".only({seed})");
        }
        if !replay.is_empty() {
            write!(f, "\nTo replay only this run, add `{replay}`.")?;
        }
        Ok(())
    }
}

impl fmt::Display for Strike {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = self.passage.location;
        let at = match self.passage.moment {
            Moment::Midway => "while waiting at",
            Moment::Start | Moment::Call(_) => "at",
        };
        match self.fault {
            Fault::Cancel => write!(f, "the task was cancelled {at} {location}"),
            Fault::Timeout => write!(f, "the task timed out {at} {location}"),
            Fault::Crash => write!(f, "the task crashed {at} {location}"),
            Fault::LostAnswer => write!(f, "the answer to the call at {location} was lost"),
            Fault::FailBefore => write!(f, "the call at {location} failed before its effect"),
            Fault::FailAfter => write!(f, "the call at {location} failed after its effect"),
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
