//! One run, as an invariant sees it.

use std::panic::Location;

use crate::kernel::Action;
use crate::{FakeClock, Interrupt, Status};

/// What [`interrupt_everywhere`](super::interrupt_everywhere) does to a task.
///
/// The first three are tried by default. Ask for the others with
/// [`faults`](super::Everywhere::faults).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// Its runner is cancelled, and it may clean up.
    Cancel,
    /// Its runner times out, and it may clean up.
    Timeout,
    /// It is dropped, with no clean-up but its destructors.
    Crash,
    /// An [`io`](crate::Cx::io) or [`try_io`](crate::Cx::try_io) takes effect, and its answer never
    /// comes. The innermost timeout fires. If there is none, the task stalls, which is a finding.
    LostAnswer,
    /// A [`try_io`](crate::Cx::try_io) gives the [test's error](super::Everywhere::call_error), and
    /// has no effect.
    FailBefore,
    /// A [`try_io`](crate::Cx::try_io) takes effect, and then gives the test's error.
    FailAfter,
}

impl Fault {
    pub(super) fn action(self) -> Action {
        match self {
            Self::Cancel | Self::Timeout | Self::Crash => Action::Stop,
            Self::LostAnswer => Action::LoseAnswer,
            Self::FailBefore => Action::FailBefore,
            Self::FailAfter => Action::FailAfter,
        }
    }

    /// Whether this can still strike a task that `earlier` has struck.
    pub(super) fn can_follow(self, earlier: Self) -> bool {
        match earlier {
            Self::Crash => false,
            Self::Cancel | Self::Timeout => !matches!(self, Self::Cancel | Self::Timeout),
            Self::LostAnswer | Self::FailBefore | Self::FailAfter => true,
        }
    }
}

/// How one run of a task under test went.
#[derive(Debug)]
pub struct Trial<T, E = Interrupt> {
    pub(super) result: Result<T, E>,
    pub(super) status: Status,
    pub(super) faults: Vec<(Fault, &'static Location<'static>)>,
    pub(super) clock: FakeClock,
}

impl<T, E> Trial<T, E> {
    /// What the runner gave. After a crash, an interrupt that was [dropped](Interrupt::was_dropped).
    pub fn result(&self) -> &Result<T, E> {
        &self.result
    }

    /// The runner's last status.
    pub fn status(&self) -> Status {
        self.status
    }

    /// What was done to the task first, if anything.
    pub fn fault(&self) -> Option<Fault> {
        self.faults().next()
    }

    /// All that was done to the task, in order.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = Fault> {
        self.faults.iter().map(|&(fault, _)| fault)
    }

    /// The yield point at which the first fault struck.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.faults.first().map(|&(_, location)| location)
    }

    /// The run's clock, as it was left. An invariant can run a recovery on it.
    ///
    /// After a run on [another clock](super::Everywhere::clock), this is a fake clock that has been
    /// advanced by the run's duration.
    pub fn clock(&self) -> &FakeClock {
        &self.clock
    }
}
