//! Exit codes, and the errors that end a command before it has begun.

use std::fmt::Display;
use std::io::ErrorKind;
use std::process::ExitCode;

use stepclock_resources::wait::ListenError;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Exit {
    Success,
    Failure,
    Usage,
    /// A plan has changes.
    Changes,
    Timeout,
    /// This Unix signal ended the work.
    Signal(i32),
    /// The status of a command that was run for the user.
    Passed(u8),
}

impl Exit {
    /// An address that is taken is the machine's fault, and all else is that of the arguments.
    pub(crate) fn of_listener(error: &ListenError) -> Self {
        match error {
            ListenError::Bind { error, .. } if error.kind() != ErrorKind::InvalidInput => {
                Self::Failure
            }
            _ => Self::Usage,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failure => 1,
            Exit::Usage => 2,
            Exit::Changes => 3,
            Exit::Timeout => 124,
            Exit::Signal(number) => u8::try_from(128 + number).unwrap_or(u8::MAX),
            Exit::Passed(code) => code,
        })
    }
}

#[derive(Debug)]
pub(crate) struct Fatal {
    pub(crate) exit: Exit,
    pub(crate) message: String,
}

impl Fatal {
    pub(crate) fn new(exit: Exit, message: impl Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
        }
    }

    /// The arguments are at fault.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// The machine is at fault.
    pub(crate) fn failure(message: impl Display) -> Self {
        Self::new(Exit::Failure, message)
    }
}
