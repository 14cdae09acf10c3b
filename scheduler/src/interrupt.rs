//! The error that a yield point gives once its scope must stop.

use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::{error, fmt, io};

use crate::text::{Escaped, Text};
use crate::time::Span;

/// Tells a task to stop: its time is up, it was cancelled, or it stalled on a fake clock.
///
/// Only the scheduler makes these. The message names the task, where it was waiting, and its last
/// [note](crate::Cx::note). It also says if the clean-up that followed failed or was cut off.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner};
///
/// let interrupt = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     cx.note("2 of 3 received");
///     cx.sleep(Duration::MAX).await
/// })
/// .name("db")
/// .timeout(Duration::from_secs(5))
/// .run()
/// .unwrap_err();
///
/// assert!(interrupt.is_timeout());
/// let message = interrupt.to_string();
/// assert!(message.starts_with(r#"task "db" timed out after 5s, waiting at "#));
/// assert!(message.ends_with("(2 of 3 received) [fake time]"));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Interrupt(Arc<Delivery>);

/// The reason for an [`Interrupt`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InterruptKind {
    /// A deadline passed.
    Timeout,
    /// The task's owner cancelled it, or a sibling failed or won a race.
    Cancelled,
    /// A run on a fake clock would otherwise have hung.
    Stalled,
}

/// One cause, as it reached one yield point.
#[derive(PartialEq, Eq)]
struct Delivery {
    cause: Arc<Cause>,
    recipient: Recipient,
    dropped: bool,
    /// The scope that holds this as its cause has lost a race, so its result will be dropped.
    lost_race: bool,
}

/// Why a scope was interrupted. All the yield points that report it share this.
#[derive(PartialEq, Eq)]
pub(crate) struct Cause {
    pub(crate) task: Text,
    pub(crate) reason: Reason,
    pub(crate) fake_time: bool,
    pub(crate) slow_io: Option<SlowIo>,
    pub(crate) clean_up: CleanUp,
}

/// What went wrong in the shields that ran after a cause.
///
/// It is filled in later than the cause is delivered, and so shows even in an interrupt that a task
/// put aside before it cleaned up. Each field keeps the first such shield.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct CleanUp {
    pub(crate) failed: OnceLock<ShieldSite>,
    pub(crate) cut_off: OnceLock<ShieldSite>,
}

/// A shield, and the named task that it was in.
#[derive(PartialEq, Eq)]
pub(crate) struct ShieldSite {
    pub(crate) task: Text,
    pub(crate) location: &'static Location<'static>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Reason {
    TimedOut(Span),
    /// With the clause that follows "because", where the task's owner did not ask for it.
    Cancelled(Option<Arc<str>>),
    Stalled {
        symptom: String,
        snapshot: String,
    },
}

impl Reason {
    pub(crate) fn cancelled_because(clause: impl fmt::Display) -> Self {
        Self::Cancelled(Some(clause.to_string().into()))
    }
}

/// An `io` that outlasted a fake clock's patience.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SlowIo {
    pub(crate) location: &'static Location<'static>,
    pub(crate) patience: Span,
}

/// The task that an interrupt reached, and what it was doing.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Recipient {
    /// Set where it is not the task that the cause names, but one inside it.
    pub(crate) task: Option<Text>,
    pub(crate) location: Option<&'static Location<'static>>,
    pub(crate) note: Option<Text>,
}

impl Interrupt {
    pub(crate) fn new(cause: Cause, recipient: Recipient) -> Self {
        Self(Arc::new(Delivery {
            cause: Arc::new(cause),
            recipient,
            dropped: false,
            lost_race: false,
        }))
    }

    /// The same cause, as it reaches `recipient`.
    pub(crate) fn delivered(&self, mut recipient: Recipient, dropped: bool) -> Self {
        recipient.task.take_if(|task| task == self.task());
        recipient.note = recipient.note.or_else(|| self.0.recipient.note.clone());
        Self(Arc::new(Delivery {
            cause: self.0.cause.clone(),
            recipient,
            dropped,
            lost_race: false,
        }))
    }

    /// The same, as the cause of a side that has lost its race. Scopes inside it inherit this.
    pub(crate) fn for_race_loser(&self) -> Self {
        Self(Arc::new(Delivery {
            cause: self.0.cause.clone(),
            recipient: self.0.recipient.clone(),
            dropped: self.0.dropped,
            lost_race: true,
        }))
    }

    pub(crate) fn is_for_race_loser(&self) -> bool {
        self.0.lost_race
    }

    pub(crate) fn has_cause_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.cause, &other.0.cause)
    }

    pub(crate) fn clean_up(&self) -> &CleanUp {
        &self.0.cause.clean_up
    }

    /// The same, with `note` after any that it has.
    pub(crate) fn noting(&self, note: String) -> Self {
        let mut recipient = self.0.recipient.clone();
        recipient.note = Some(match recipient.note {
            Some(own) => format!("{own}; {note}").into(),
            None => note.into(),
        });
        self.delivered(recipient, self.0.dropped)
    }

    /// Why the task was interrupted.
    pub fn kind(&self) -> InterruptKind {
        match self.0.cause.reason {
            Reason::TimedOut(_) => InterruptKind::Timeout,
            Reason::Cancelled(_) => InterruptKind::Cancelled,
            Reason::Stalled { .. } => InterruptKind::Stalled,
        }
    }

    /// Whether a deadline passed.
    pub fn is_timeout(&self) -> bool {
        self.kind() == InterruptKind::Timeout
    }

    /// Whether the task was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.kind() == InterruptKind::Cancelled
    }

    /// Whether a run on a fake clock would otherwise have hung. The message holds a snapshot.
    pub fn is_stalled(&self) -> bool {
        self.kind() == InterruptKind::Stalled
    }

    /// Whether the task did not end by itself, and was dropped. Its clean-up may be unfinished.
    pub fn was_dropped(&self) -> bool {
        self.0.dropped
    }

    /// Whether a [shield](crate::Cx::shield) that this interrupt reached gave an error, or was cut
    /// off by the end of the grace. The message says which, and where.
    ///
    /// The answer covers every task that the same timeout or cancellation reached, so it can change
    /// until all of those tasks have ended.
    pub fn clean_up_failed(&self) -> bool {
        let CleanUp { failed, cut_off } = self.clean_up();
        failed.get().is_some() || cut_off.get().is_some()
    }

    /// The name of the task that timed out, was cancelled or stalled.
    ///
    /// For a plain [`timeout`](crate::Cx::timeout) this is the nearest named task around it.
    pub fn task(&self) -> &str {
        &self.0.cause.task
    }
}

impl fmt::Display for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Delivery {
            cause,
            recipient,
            dropped,
            ..
        } = &*self.0;
        write!(f, "task {:?} ", cause.task)?;
        match &cause.reason {
            Reason::TimedOut(limit) => write!(f, "timed out after {limit}")?,
            Reason::Cancelled(None) => f.write_str("was cancelled")?,
            Reason::Cancelled(Some(clause)) => write!(f, "was cancelled because {clause}")?,
            Reason::Stalled { symptom, .. } => write!(f, "stalled: {symptom}")?,
        }
        match (&recipient.task, recipient.location) {
            (Some(task), Some(at)) => write!(f, ", with {task:?} waiting at {at}")?,
            (Some(task), None) => write!(f, ", in {task:?}")?,
            (None, Some(at)) => write!(f, ", waiting at {at}")?,
            (None, None) => {}
        }
        if let Some(note) = &recipient.note {
            write!(f, " ({})", Escaped(note))?;
        }
        if *dropped {
            f.write_str(", and was dropped")?;
        }
        let CleanUp { failed, cut_off } = &cause.clean_up;
        for (shield, what) in [(failed.get(), "failed"), (cut_off.get(), "was cut off")] {
            match shield {
                Some(ShieldSite { task, location }) if *task == cause.task => {
                    write!(f, "; clean-up at {location} {what}")?;
                }
                Some(ShieldSite { task, location }) => {
                    write!(f, "; clean-up of {task:?} at {location} {what}")?;
                }
                None => {}
            }
        }
        match cause.slow_io {
            Some(SlowIo { location, patience }) => write!(
                f,
                " [fake time; the clock went on without the io at {location}, \
                 which outlasted its patience of {patience}]"
            )?,
            None if cause.fake_time => f.write_str(" [fake time]")?,
            None => {}
        }
        match &cause.reason {
            Reason::Stalled { snapshot, .. } => write!(f, "\n{snapshot}"),
            _ => Ok(()),
        }
    }
}

/// Shows the message, which is what `unwrap` and a `main` that fails should print.
impl fmt::Debug for Interrupt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Interrupt({self})")
    }
}

impl error::Error for Interrupt {}

/// A timeout becomes [`TimedOut`](io::ErrorKind::TimedOut), and the rest
/// [`Other`](io::ErrorKind::Other): callers take `Interrupted` to mean "try again".
impl From<Interrupt> for io::Error {
    fn from(interrupt: Interrupt) -> Self {
        let kind = match interrupt.kind() {
            InterruptKind::Timeout => io::ErrorKind::TimedOut,
            InterruptKind::Cancelled | InterruptKind::Stalled => io::ErrorKind::Other,
        };
        Self::new(kind, interrupt)
    }
}
