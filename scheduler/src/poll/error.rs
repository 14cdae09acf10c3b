//! Why a poll ended before its check was ready.

use std::time::Duration;
use std::{error, fmt, io};

use crate::Interrupt;
use crate::attempt::{Full, describe_interrupt};
use crate::text::Escaped;
use crate::time::Span;

/// Why a [`poll`](crate::poll) ended before its check was ready.
///
/// The message includes the check's error. The `source` is the [`Interrupt`], if one ended the poll.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum PollError<E> {
    /// A check failed.
    Fatal(E),
    /// The [progress timeout](crate::Polling::progress_timeout) passed.
    #[non_exhaustive]
    Stuck {
        /// The timeout itself.
        interrupt: Interrupt,
        /// How long the observation had been the same.
        unchanged_for: Duration,
        /// What was seen last, if any check had answered.
        last: Option<String>,
        /// The error of the check that was under way, if one was.
        cut_short: Option<E>,
    },
    /// The poll's own [timeout](crate::Polling::timeout) passed, or its caller was interrupted.
    #[non_exhaustive]
    Interrupted {
        /// What ended it.
        interrupt: Interrupt,
        /// What was seen last, if any check had answered.
        last: Option<String>,
        /// The error of the check that was under way, if one was.
        cut_short: Option<E>,
    },
}

impl<E> PollError<E> {
    /// Whether time ran out: the poll's, the time allowed for progress, or the caller's.
    pub fn is_timeout(&self) -> bool {
        self.interrupt().is_some_and(Interrupt::is_timeout)
    }

    /// The interrupt that ended the poll. There is none for a fatal error.
    pub fn interrupt(&self) -> Option<&Interrupt> {
        match self {
            Self::Fatal(_) => None,
            Self::Stuck { interrupt, .. } | Self::Interrupted { interrupt, .. } => Some(interrupt),
        }
    }

    /// The last observation before the interrupt, with any transient error since.
    pub fn last_seen(&self) -> Option<&str> {
        match self {
            Self::Fatal(_) => None,
            Self::Stuck { last, .. } | Self::Interrupted { last, .. } => last.as_deref(),
        }
    }

    /// Converts to the check's own error type. An interrupt stays an interrupt.
    pub fn into_inner(self) -> E
    where
        E: From<Interrupt>,
    {
        match self {
            Self::Fatal(error) => error,
            Self::Stuck {
                interrupt,
                cut_short,
                ..
            }
            | Self::Interrupted {
                interrupt,
                cut_short,
                ..
            } => cut_short.unwrap_or_else(|| interrupt.into()),
        }
    }
}

impl<E> From<Interrupt> for PollError<E> {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupted {
            interrupt,
            last: None,
            cut_short: None,
        }
    }
}

impl<E: fmt::Display> fmt::Display for PollError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fatal(error) => Escaped(Full(error)).fmt(f),
            Self::Stuck {
                interrupt,
                unchanged_for,
                last,
                cut_short,
            } => {
                write!(f, "no progress for {}: ", Span::from(*unchanged_for))?;
                describe_interrupt(f, interrupt, cut_short.as_ref(), last.as_ref())
            }
            Self::Interrupted {
                interrupt,
                last,
                cut_short,
            } => describe_interrupt(f, interrupt, cut_short.as_ref(), last.as_ref()),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> error::Error for PollError<E> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        Some(self.interrupt()?)
    }
}

/// Keeps the message, and the kind of the error or interrupt that ended it.
impl From<PollError<io::Error>> for io::Error {
    fn from(error: PollError<io::Error>) -> Self {
        let kind = match &error {
            PollError::Fatal(error) => error.kind(),
            PollError::Stuck { interrupt, .. } | PollError::Interrupted { interrupt, .. } => {
                Self::from(interrupt.clone()).kind()
            }
        };
        Self::new(kind, error)
    }
}
