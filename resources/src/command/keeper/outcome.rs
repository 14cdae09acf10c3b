//! How a run ended, and the form in which that is stored.

use serde::{Deserialize, Serialize};

use crate::command::Exit;
use crate::command::exit::Ending;

/// How a [`Run`](super::Run) ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// The command's process ended by itself, well or badly.
    #[non_exhaustive]
    Ended {
        /// How.
        exit: Exit,
        /// Its standard output, unless that was over [`MAX_STDOUT_BYTES`](Self::MAX_STDOUT_BYTES).
        /// Bytes that are not UTF-8 are replaced.
        stdout: Option<String>,
    },
    /// The command could not be started, for this reason.
    NotStarted(String),
    /// The keeper stopped the command at the job's timeout.
    #[non_exhaustive]
    TimedOut {
        /// The [end of its output](Exit::last_output).
        last_output: String,
    },
    /// The keeper stopped the command because it was told to.
    Stopped,
    /// The keeper died, and left no record.
    #[non_exhaustive]
    Lost {
        /// The ids of the command's processes that are still running.
        running: Vec<u32>,
    },
}

impl Outcome {
    /// The most standard output that is kept apart from the log.
    pub const MAX_STDOUT_BYTES: usize = 1 << 20;
}

/// Later versions read what this one stores: add only fields that have a default.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Record {
    Ended {
        ending: Ending,
        last_output: String,
        hint: Option<String>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        has_detached: bool,
        stdout: Option<String>,
    },
    NotStarted(String),
    TimedOut {
        last_output: String,
    },
    Stopped,
    /// The real record does not fit on the disk yet, and the keeper goes on trying.
    Pending,
}

impl Record {
    pub(super) fn ended(exit: Exit, stdout: Option<&[u8]>) -> Self {
        Self::Ended {
            ending: exit.ending,
            last_output: exit.last_output,
            hint: exit.hint,
            has_detached: exit.has_detached,
            stdout: stdout.map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
        }
    }
}

impl From<Record> for Outcome {
    fn from(record: Record) -> Self {
        match record {
            Record::Ended {
                ending,
                last_output,
                hint,
                has_detached,
                stdout,
            } => {
                let exit = Exit {
                    ending,
                    last_output,
                    hint,
                    has_detached,
                };
                Self::Ended { exit, stdout }
            }
            Record::NotStarted(reason) => Self::NotStarted(reason),
            Record::TimedOut { last_output } => Self::TimedOut { last_output },
            Record::Stopped => Self::Stopped,
            Record::Pending => Self::Lost {
                running: Vec::new(),
            },
        }
    }
}
