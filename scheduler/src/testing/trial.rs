//! One run, as an invariant sees it.

use std::panic::Location;

use crate::{FakeClock, Interrupt, Status};

/// What [`interrupt_everywhere`](super::interrupt_everywhere) does to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// Its runner is cancelled, and it may clean up.
    Cancel,
    /// Its runner times out, and it may clean up.
    Timeout,
    /// It is dropped, with no clean-up but its destructors.
    Crash,
}

/// How one run of a task under test went.
#[derive(Debug)]
pub struct Trial<T, E = Interrupt> {
    pub(super) result: Result<T, E>,
    pub(super) status: Status,
    pub(super) fault: Option<(Fault, &'static Location<'static>)>,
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

    /// What was done to the task, if anything.
    pub fn fault(&self) -> Option<Fault> {
        self.fault.map(|(fault, _)| fault)
    }

    /// The yield point at which that was done.
    pub fn location(&self) -> Option<&'static Location<'static>> {
        self.fault.map(|(_, location)| location)
    }

    /// The run's clock, as it was left. An invariant can run a recovery on it.
    pub fn clock(&self) -> &FakeClock {
        &self.clock
    }
}
