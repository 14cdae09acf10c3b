//! How a wait ended.

use async_signal::Signal;
use stepclock_resources::command::CommandError;
use stepclock_resources::probe::ProbeError;
use stepclock_resources::wait::BarrierError;

use crate::exit::Exit;

pub(super) enum Outcome {
    Ready,
    /// The one check of `--once` found a target that is not ready.
    NotReady,
    Unmet(BarrierError),
    /// This Unix signal ended it.
    Signal(i32),
}

impl Outcome {
    pub(super) fn of_wait(result: Result<(), BarrierError>) -> Self {
        match result {
            Ok(()) => Self::Ready,
            Err(BarrierError::Command(error)) => match key_pressed(&error) {
                Some(number) => Self::Signal(number),
                None => Self::Unmet(BarrierError::Command(error)),
            },
            Err(error) => Self::Unmet(error),
        }
    }

    pub(super) fn of_check(result: Result<bool, ProbeError>) -> Self {
        match result {
            Ok(true) => Self::Ready,
            Ok(false) => Self::NotReady,
            Err(error) => Self::Unmet(error.into()),
        }
    }

    pub(super) fn exit(&self) -> Exit {
        match self {
            Self::Ready => Exit::Success,
            Self::Unmet(BarrierError::Timeout(_)) => Exit::Timeout,
            Self::NotReady | Self::Unmet(_) => Exit::Failure,
            Self::Signal(number) => Exit::Signal(*number),
        }
    }
}

/// While the `--run` line has the terminal, Ctrl-C and Ctrl-\ reach it alone. If it dies of one,
/// the user meant to interrupt the whole wait.
pub(super) fn key_pressed(error: &CommandError) -> Option<i32> {
    let CommandError::Failed(exit) = error else {
        return None;
    };
    exit.signal()
        .filter(|number| [Signal::Int as i32, Signal::Quit as i32].contains(number))
}
