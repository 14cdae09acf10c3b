//! How a wait ends badly, and how it says so.

use std::fmt;

use stepclock::Interrupt;

use super::excerpt::{item, write_list};
use super::goal::Goal;
use super::{Counts, HandleError, Received, SignalStatus, Signals};

/// Why a wait condition did not complete. It prints as one line, safe for a terminal.
///
/// After a timeout or a cancellation, the `source` is the [`Interrupt`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WaitError {
    /// More senders reported a failure than are tolerated: `WaitConditionFailure: disk full`.
    Failure(Signals),
    /// Time ran out: `WaitConditionTimeout: 2 of 3 received - a;b`.
    Timeout(Shortfall),
    /// The wait was cancelled, or it stalled on a fake clock.
    Interrupted(Interrupt),
    /// The handle gave a permanent error.
    Handle(HandleError),
}

impl WaitError {
    /// What had arrived by the failure or the timeout.
    pub fn signals(&self) -> Option<&Signals> {
        match self {
            Self::Failure(signals) => Some(signals),
            Self::Timeout(shortfall) => Some(shortfall.signals()),
            Self::Interrupted(_) | Self::Handle(_) => None,
        }
    }
}

impl From<Interrupt> for WaitError {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupted(interrupt)
    }
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failure(signals) => {
                f.write_str("WaitConditionFailure: ")?;
                write_list(f, signals.failures().map(Received::reason), ";")
            }
            Self::Timeout(shortfall) => write!(f, "WaitConditionTimeout: {shortfall}"),
            Self::Interrupted(interrupt) => interrupt.fmt(f),
            Self::Handle(error) => {
                write!(f, "cannot read the handle: {}", item(&error.to_string()))
            }
        }
    }
}

impl std::error::Error for WaitError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Failure(_) => None,
            Self::Timeout(shortfall) => Some(&shortfall.interrupt),
            Self::Interrupted(interrupt) => Some(interrupt),
            Self::Handle(error) => error.source(),
        }
    }
}

/// What a wait had, and what it lacked, when its time ran out.
#[derive(Clone, Debug)]
pub struct Shortfall {
    pub(super) goal: Goal,
    pub(super) signals: Signals,
    pub(super) received: usize,
    /// The last counts, if the signals could not be read.
    pub(super) unread: Option<Box<Counts>>,
    pub(super) handle_error: Option<HandleError>,
    pub(super) interrupt: Interrupt,
}

impl Shortfall {
    /// What had arrived.
    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    /// How many successes counted.
    pub fn received(&self) -> usize {
        self.received
    }

    /// How many were needed.
    pub fn needed(&self) -> usize {
        self.goal.needed()
    }

    /// Every expected id that had not succeeded, in the order given.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        self.goal.missing(&self.signals)
    }

    /// The handle's latest transient error, if it gave one during the wait.
    pub fn handle_error(&self) -> Option<&HandleError> {
        self.handle_error.as_ref()
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} received", self.received, self.needed())?;

        let successes = || self.signals.with_status(SignalStatus::Success);
        let counted = successes().filter(|signal| self.goal.wants(signal));
        let strays = successes().filter(|signal| !self.goal.wants(signal));
        let working = self.signals.with_status(SignalStatus::InProgress);
        write_part(f, " - ", counted.map(Received::reason), ";")?;
        match self
            .unread
            .as_ref()
            .map(|counts| (counts.successes(), counts.failures()))
        {
            None | Some((0, 0)) => write_part(f, "; missing: ", self.missing(), ", ")?,
            // Any of the ids may be among those that were counted.
            Some((_, 0)) => {}
            Some((_, failures)) => write!(f, "; {failures} failed")?,
        }
        let failed = self.signals.failures();
        write_part(f, "; failed: ", failed.map(id_and_reason), ", ")?;
        write_part(f, "; not expected: ", strays.map(Received::id), ", ")?;
        write_part(f, "; in progress: ", working.map(id_and_reason), ", ")?;

        let why = item(self.signals.last_refusal().unwrap_or_default());
        match self.signals.counts().refusals() {
            0 => {}
            1 => write!(f, "; 1 request refused: {why}")?,
            refused => write!(f, "; {refused} requests refused, the last: {why}")?,
        }
        match &self.handle_error {
            Some(error) => write!(f, "; last handle error: {}", item(&error.to_string())),
            None => Ok(()),
        }
    }
}

fn id_and_reason(signal: &Received) -> String {
    match signal.signal().given_reason() {
        Some(reason) => format!("{} ({reason})", signal.id()),
        None => signal.id().to_owned(),
    }
}

fn write_part(
    f: &mut fmt::Formatter<'_>,
    heading: &str,
    items: impl Iterator<Item = impl AsRef<str>>,
    separator: &str,
) -> fmt::Result {
    let mut items = items.peekable();
    if items.peek().is_none() {
        return Ok(());
    }
    f.write_str(heading)?;
    write_list(f, items, separator)
}
