//! How an action ends badly.

use std::{fmt, io};

use stepclock::{Interrupt, PollError, RetryError};

use crate::wait::WaitError;

/// Why an action did not succeed. Its message becomes the resource's reason.
///
/// Whatever error an action gives once the engine has interrupted it, the step counts as
/// interrupted, and the next run calls [`recover`](super::Resource::recover). Any other is a
/// failure, which the next run retries unless it [needs resolving](Self::needs_resolve).
///
/// ```
/// use stepclock_resources::resource::ResourceError;
///
/// let error = ResourceError::new("the migration timed out half-way").needs_resolve();
/// assert!(!error.is_retried());
/// ```
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct ResourceError {
    message: String,
    kind: ErrorKind,
    interrupt: Option<Interrupt>,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum ErrorKind {
    Failed,
    NeedsResolve,
    Unknown,
}

impl ResourceError {
    /// A failure with this message. It suits `map_err`.
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            kind: ErrorKind::Failed,
            interrupt: None,
        }
    }

    /// Nobody can tell whether the action took effect. It waits for `stepclock resolve`.
    pub fn unknown(reason: impl fmt::Display) -> Self {
        Self {
            kind: ErrorKind::Unknown,
            ..Self::new(reason)
        }
    }

    /// Makes it a failure that is not safe to retry. It waits for `stepclock resolve`.
    #[must_use]
    pub fn needs_resolve(mut self) -> Self {
        if self.is_retried() {
            self.kind = ErrorKind::NeedsResolve;
        }
        self
    }

    /// Whether the next run retries it without a `resolve`.
    pub fn is_retried(&self) -> bool {
        self.kind == ErrorKind::Failed
    }

    /// Whether the outcome is [unknown](Self::unknown).
    pub fn is_unknown(&self) -> bool {
        self.kind == ErrorKind::Unknown
    }

    /// The interrupt that it was made from.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        self.interrupt.as_ref()
    }
}

impl fmt::Display for ResourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ResourceError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.interrupt()?)
    }
}

impl From<Interrupt> for ResourceError {
    fn from(interrupt: Interrupt) -> Self {
        Self {
            interrupt: Some(interrupt.clone()),
            ..Self::new(interrupt)
        }
    }
}

impl From<io::Error> for ResourceError {
    fn from(error: io::Error) -> Self {
        Self::new(error)
    }
}

impl From<serde_json::Error> for ResourceError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}

impl From<WaitError> for ResourceError {
    fn from(error: WaitError) -> Self {
        match error {
            WaitError::Interrupted(interrupt) => interrupt.into(),
            error => Self::new(error),
        }
    }
}

impl From<PollError<Self>> for ResourceError {
    fn from(error: PollError<Self>) -> Self {
        match error {
            PollError::Fatal(error) => error,
            PollError::Interrupted { interrupt, .. } => interrupt.into(),
            error => Self::new(error),
        }
    }
}

impl From<RetryError<Self>> for ResourceError {
    fn from(error: RetryError<Self>) -> Self {
        Self {
            message: error.to_string(),
            ..error.into_inner()
        }
    }
}
