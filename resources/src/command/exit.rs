//! How a command ended.

use std::fmt;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::signal::name_of;
use crate::text::{Colours, masked, printable, readable};

/// How a command's process ended, and what it printed last.
#[derive(Clone, Debug)]
pub struct Exit {
    pub(super) ending: Ending,
    pub(super) last_output: String,
    /// What is likely to be wrong, such as with a script that a shell reports only as "not found".
    pub(crate) hint: Option<String>,
    /// Whether it is that of a service which has put itself in the background.
    pub(crate) has_detached: bool,
}

/// A keeper stores this.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Ending {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// Whether it exited with status 0.
    pub fn success(&self) -> bool {
        self.ending == Ending::Code(0)
    }

    /// Its exit status, unless a signal ended it.
    pub fn code(&self) -> Option<i32> {
        match self.ending {
            Ending::Code(code) => Some(code),
            Ending::Signal(_) => None,
        }
    }

    /// The number of the signal that ended it, if one did.
    pub fn signal(&self) -> Option<i32> {
        match self.ending {
            Ending::Code(_) => None,
            Ending::Signal(number) => Some(number),
        }
    }

    /// The status that a shell gives for this: the exit status, or 128 plus the signal's number.
    pub fn shell_code(&self) -> u8 {
        let code = match self.ending {
            Ending::Code(code) => code,
            Ending::Signal(number) => 128 + number,
        };
        u8::try_from(code).unwrap_or(u8::MAX)
    }

    /// The end of its output, both streams together: at most 20 lines and 4 KiB.
    ///
    /// The text is neither escaped nor masked. It is empty if the output was not captured.
    pub fn last_output(&self) -> &str {
        &self.last_output
    }

    /// Whether it died of what Ctrl-C or Ctrl-\ sends.
    pub(super) fn is_from_keyboard(&self) -> bool {
        [Signal::INT, Signal::QUIT]
            .iter()
            .any(|key| self.signal() == Some(key.as_raw()))
    }

    /// The ending, without the output.
    pub(crate) fn headline(&self) -> String {
        let ending = match self.ending {
            Ending::Code(code) => format!("exited with status {code}"),
            Ending::Signal(number) => format!("killed by {}", name_of(number)),
        };
        match &self.hint {
            Some(hint) => format!("{ending} ({})", printable(hint)),
            None => ending,
        }
    }
}

/// Shows the ending and the last output, escaped and with passwords masked.
impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline())?;
        if self.last_output.is_empty() {
            return Ok(());
        }
        let separator = if self.last_output.contains('\n') {
            "\n  "
        } else {
            " "
        };
        f.write_str(":")?;
        self.last_output
            .lines()
            .try_for_each(|line| write!(f, "{separator}{}", masked(&readable(line, Colours::Drop))))
    }
}
