//! The ways in which a command goes wrong.

use std::{fmt, io};

use stepclock::Interrupt;

use super::Exit;
use super::shortage::Shortage;
use super::table::Entry;
use crate::text::printable;

/// Why a command did not succeed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// It never ran.
    #[error(transparent)]
    Start(#[from] StartError),
    /// It exited with a status other than 0, or a signal ended it.
    #[error("{0}")]
    Failed(Exit),
    /// It was stopped, but some of its processes are still there.
    #[error(transparent)]
    Survivors(Survivors),
    /// The system would not say how it ended.
    #[error("cannot wait for the command: {0}")]
    Io(io::Error),
    /// The task timed out or was cancelled.
    #[error("{0}")]
    Interrupted(#[from] Interrupt),
}

impl CommandError {
    /// The interrupt that ended the command, if one did.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        match self {
            Self::Interrupted(interrupt) => Some(interrupt),
            Self::Survivors(survivors) => survivors.interrupt.as_ref(),
            _ => None,
        }
    }
}

/// Why a command could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot run \"{}\": {}", printable(.program), printable(.reason))]
pub struct StartError {
    pub(super) program: String,
    pub(super) reason: String,
    pub(super) kind: io::ErrorKind,
    pub(super) shortage: Option<Shortage>,
}

impl StartError {
    /// The kind of the system's error.
    pub fn kind(&self) -> io::ErrorKind {
        self.kind
    }

    /// The status that a shell gives for this: 127 if a file is missing, and otherwise 126.
    pub fn shell_code(&self) -> u8 {
        if self.kind == io::ErrorKind::NotFound {
            127
        } else {
            126
        }
    }
}

/// Processes that outlived `KILL`: they belong to another user, or are stuck in the kernel.
#[derive(Debug, thiserror::Error)]
pub struct Survivors {
    pub(super) processes: Vec<Entry>,
    #[source]
    pub(super) interrupt: Option<Interrupt>,
}

impl Survivors {
    /// Their process ids.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().map(Entry::id)
    }
}

impl fmt::Display for Survivors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_NAMED: usize = 20;
        f.write_str("still running after SIGKILL:")?;
        for (index, process) in self.processes.iter().take(MOST_NAMED).enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(
                f,
                "{comma} {} (pid {})",
                printable(&process.name),
                process.pid
            )?;
        }
        match self.processes.len().saturating_sub(MOST_NAMED) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
