//! What is known about a target.

use std::fmt;
use std::time::Duration;

use super::Target;

/// What a probe saw last.
#[derive(Clone, Debug)]
pub struct TargetState {
    pub(super) target: Target,
    pub(super) detail: String,
    pub(super) attempts: u32,
    pub(super) ready_after: Option<Duration>,
}

impl TargetState {
    pub(super) fn new(target: &Target) -> Self {
        Self {
            target: target.clone(),
            detail: "not checked yet".into(),
            attempts: 0,
            ready_after: None,
        }
    }

    /// The target.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether it is ready; or gone, if that is what the probe waits for.
    pub fn is_ready(&self) -> bool {
        self.ready_after.is_some()
    }

    /// One line that is safe to show, such as `connection refused` or `HTTP 200 OK`.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// How many attempts have been made.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// How long it took to become ready, if it has.
    pub fn ready_after(&self) -> Option<Duration> {
        self.ready_after
    }
}

/// Shows `target (detail)`.
impl fmt::Display for TargetState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.target, self.detail)
    }
}
