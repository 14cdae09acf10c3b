//! Why a retry gave up.

use std::{error, fmt, io};

use crate::Interrupt;
use crate::attempt::{Full, describe_interrupt};
use crate::text::Escaped;

/// Why a [`retry`](crate::retry) gave up.
///
/// The message includes the task's error. The `source` is the [`Interrupt`], if one ended the
/// attempts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RetryError<E> {
    /// An attempt failed with an error that is not transient.
    #[non_exhaustive]
    Fatal {
        /// That error.
        error: E,
        /// How many attempts were made, including that one.
        attempts: u32,
    },
    /// The last attempt allowed failed.
    #[non_exhaustive]
    Exhausted {
        /// Its error.
        last: E,
        /// How many attempts were made.
        attempts: u32,
    },
    /// The retry's own timeout passed, or its caller was interrupted.
    #[non_exhaustive]
    Interrupted {
        /// What ended it.
        interrupt: Interrupt,
        /// How many attempts were begun.
        attempts: u32,
        /// The error of the last attempt that failed before the interrupt.
        last: Option<E>,
        /// The error that the interrupted attempt returned, if an attempt was running.
        cut_short: Option<E>,
    },
}

impl<E> RetryError<E> {
    /// How many attempts were begun.
    pub fn attempts(&self) -> u32 {
        let (Self::Fatal { attempts, .. }
        | Self::Exhausted { attempts, .. }
        | Self::Interrupted { attempts, .. }) = self;
        *attempts
    }

    /// The error of the last attempt that failed, not counting one that the interrupt cut short.
    pub fn last_error(&self) -> Option<&E> {
        match self {
            Self::Fatal { error, .. } | Self::Exhausted { last: error, .. } => Some(error),
            Self::Interrupted { last, .. } => last.as_ref(),
        }
    }

    /// The interrupt that ended the attempts, if one did.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        match self {
            Self::Interrupted { interrupt, .. } => Some(interrupt),
            _ => None,
        }
    }

    /// Converts to the task's own error type. An interrupt stays an interrupt.
    pub fn into_inner(self) -> E
    where
        E: From<Interrupt>,
    {
        match self {
            Self::Fatal { error, .. } | Self::Exhausted { last: error, .. } => error,
            Self::Interrupted {
                interrupt,
                cut_short,
                ..
            } => cut_short.unwrap_or_else(|| interrupt.into()),
        }
    }
}

impl<E> From<Interrupt> for RetryError<E> {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupted {
            interrupt,
            attempts: 0,
            last: None,
            cut_short: None,
        }
    }
}

impl<E: fmt::Display> fmt::Display for RetryError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fatal { error, attempts: 1 } => Escaped(Full(error)).fmt(f),
            Self::Fatal { error, attempts } => Escaped(Failure(*attempts, error)).fmt(f),
            Self::Exhausted { last, attempts } => {
                let plural = if *attempts == 1 { "" } else { "s" };
                let last = Escaped(Full(last));
                write!(f, "gave up after {attempts} attempt{plural}: {last}")
            }
            Self::Interrupted {
                interrupt,
                attempts,
                last,
                cut_short,
            } => {
                let failed = attempts.saturating_sub(cut_short.is_some().into());
                let saw = last.as_ref().map(|error| Failure(failed, error));
                describe_interrupt(f, interrupt, cut_short.as_ref(), saw)
            }
        }
    }
}

impl<E: fmt::Debug + fmt::Display> error::Error for RetryError<E> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.interrupt()?)
    }
}

/// Keeps the message, and the kind of the error or interrupt that ended it.
impl From<RetryError<io::Error>> for io::Error {
    fn from(error: RetryError<io::Error>) -> Self {
        let kind = match &error {
            RetryError::Fatal { error, .. } | RetryError::Exhausted { last: error, .. } => {
                error.kind()
            }
            RetryError::Interrupted { interrupt, .. } => Self::from(interrupt.clone()).kind(),
        };
        Self::new(kind, error)
    }
}

/// An attempt's number and its error, as notes and messages show them.
pub(super) struct Failure<'a, E>(pub(super) u32, pub(super) &'a E);

impl<E: fmt::Display> fmt::Display for Failure<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "attempt {} failed: {}", self.0, Full(self.1))
    }
}
