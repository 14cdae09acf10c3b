//! What the outcome of a run means for a command.

use super::attempts::Attempts;
use crate::command::keeper::Outcome;
use crate::resource::{Recovered, ResourceError};
use crate::text::{Colours, masked, readable};

pub(super) enum Verdict {
    /// It succeeded, with this standard output unless that was too long.
    Done(Option<String>),
    /// It did not, and may be run again.
    Again(ResourceError),
    /// It did not, and is not to be run again now.
    Halt(ResourceError),
}

impl Verdict {
    pub(super) fn of(outcome: Outcome, attempts: Attempts) -> Self {
        let is_lost = matches!(outcome, Outcome::Lost { .. });
        // Whatever did not choose its own end may have stopped half-way through anything.
        let cut_short = match outcome {
            Outcome::Ended { exit, stdout } if exit.success() => return Self::Done(stdout),
            Outcome::Ended { exit, .. } if exit.code().is_some() => {
                return Self::Again(ResourceError::new(exit));
            }
            Outcome::NotStarted(reason) => return Self::Again(ResourceError::new(reason)),
            Outcome::Ended { exit, .. } => exit.to_string(),
            Outcome::TimedOut { last_output } => {
                let timeout = humantime::format_duration(attempts.timeout.0);
                let last = last_output
                    .lines()
                    .next_back()
                    .map(|line| readable(line, Colours::Drop));
                let last = last.map(|line| format!(" (last output: {})", masked(&line)));
                format!("timed out after {timeout}{}", last.unwrap_or_default())
            }
            Outcome::Stopped => "stopped before it finished".to_owned(),
            Outcome::Lost { running } => {
                let still = running.first();
                let still = still.map(|id| format!(", and process {id} is still running"));
                let still = still.unwrap_or_default();
                format!("outcome unknown: its keeper died and left no record{still}")
            }
        };
        if attempts.repeatable {
            return Self::Again(ResourceError::new(cut_short));
        }
        let reason = format!("{cut_short}; it is not marked repeatable");
        Self::Halt(if is_lost {
            ResourceError::unknown(reason)
        } else {
            ResourceError::new(reason).needs_resolve()
        })
    }

    /// What it means for an action that was cut short. `Done` has the standard output.
    pub(super) fn into_recovered(self) -> Result<Recovered<Option<String>>, ResourceError> {
        match self {
            Self::Done(stdout) => Ok(Recovered::Done(stdout)),
            Self::Again(_) => Ok(Recovered::Redo),
            Self::Halt(error) if error.is_unknown() => Ok(Recovered::Unknown(error.to_string())),
            Self::Halt(error) => Err(error),
        }
    }

    pub(super) fn into_result(self) -> Result<Option<String>, ResourceError> {
        match self {
            Self::Done(stdout) => Ok(stdout),
            Self::Again(error) | Self::Halt(error) => Err(error),
        }
    }
}
