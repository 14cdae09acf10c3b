//! Why a wait for targets ended before they were ready.

use std::fmt;

use stepclock::Interrupt;

use super::{Target, TargetState};

/// Why a wait for targets ended before they were ready.
#[derive(Debug)]
#[non_exhaustive]
pub enum ProbeError {
    /// No later attempt could succeed: a proxy variable is unusable, say, or a user is unknown.
    #[non_exhaustive]
    Failed {
        /// The target that cannot be checked.
        target: Box<Target>,
        /// Why not, in one line that is safe to show.
        reason: String,
    },
    /// The task timed out or was cancelled.
    #[non_exhaustive]
    Interrupted {
        /// Which of the two.
        interrupt: Interrupt,
        /// The targets that were not ready, with what was seen last.
        pending: Vec<TargetState>,
    },
}

impl ProbeError {
    /// The interrupt that ended the wait, if one did.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        match self {
            Self::Failed { .. } => None,
            Self::Interrupted { interrupt, .. } => Some(interrupt),
        }
    }
}

impl From<Interrupt> for ProbeError {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupted {
            interrupt,
            pending: Vec::new(),
        }
    }
}

impl fmt::Display for ProbeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { target, reason } => write!(f, "cannot check {target}: {reason}"),
            Self::Interrupted { interrupt, pending }
                if pending.is_empty() || interrupt.is_stalled() =>
            {
                interrupt.fmt(f)
            }
            Self::Interrupted { interrupt, pending } => {
                let what = if interrupt.is_timeout() {
                    "timed out"
                } else {
                    "cancelled while"
                };
                let pending: Vec<_> = pending.iter().map(TargetState::to_string).collect();
                write!(f, "{what} waiting for {}", pending.join(", "))
            }
        }
    }
}

impl std::error::Error for ProbeError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.interrupt()?)
    }
}
