//! The cheap summary of a handle.

use super::SignalStatus;

/// How many signals a handle holds. A repeated id counts once.
///
/// ```
/// use stepclock_resources::wait::Counts;
///
/// let counts = Counts::new(2, 0).with_version(7);
/// assert_eq!(counts.successes(), 2);
/// assert_ne!(counts, counts.with_version(8));
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Counts {
    successes: usize,
    failures: usize,
    in_progress: usize,
    refusals: usize,
    version: Option<u64>,
}

impl Counts {
    /// The two numbers that decide a wait.
    pub fn new(successes: usize, failures: usize) -> Self {
        Self {
            successes,
            failures,
            ..Self::default()
        }
    }

    /// Adds how many senders are still at work, to be shown as progress.
    #[must_use]
    pub fn with_in_progress(self, in_progress: usize) -> Self {
        Self {
            in_progress,
            ..self
        }
    }

    /// Adds how many requests were refused, to be shown as progress.
    #[must_use]
    pub fn with_refusals(self, refusals: usize) -> Self {
        Self { refusals, ..self }
    }

    /// Adds a version number that changes with every signal, so that a change is seen even when the
    /// totals stay the same.
    #[must_use]
    pub fn with_version(mut self, version: u64) -> Self {
        self.version = Some(version);
        self
    }

    /// How many senders have succeeded.
    pub fn successes(&self) -> usize {
        self.successes
    }

    /// How many senders have failed.
    pub fn failures(&self) -> usize {
        self.failures
    }

    /// How many senders are still at work.
    pub fn in_progress(&self) -> usize {
        self.in_progress
    }

    /// How many requests were refused.
    pub fn refusals(&self) -> usize {
        self.refusals
    }

    /// The version, if the handle keeps one.
    pub fn version(&self) -> Option<u64> {
        self.version
    }

    pub(super) fn tally(&mut self, status: SignalStatus) -> &mut usize {
        match status {
            SignalStatus::Success => &mut self.successes,
            SignalStatus::Failure => &mut self.failures,
            SignalStatus::InProgress => &mut self.in_progress,
        }
    }
}
