//! The wait itself.

use std::fmt::{Display, Write};
use std::num::NonZeroUsize;
use std::time::{Duration, SystemTime};

use stepclock::{Cx, Interrupt};

use super::excerpt::item;
use super::goal::{Goal, Senders};
use super::last_look::last_look;
use super::{Counts, Handle, HandleError, Shortfall, Signals, WaitError};

/// How often the last look asks a handle that gives transient errors. The first query after a
/// restart may find a dead connection.
const LAST_READS: usize = 3;

/// A task that watches a [`Handle`] until enough signals have succeeded, one has failed, or time
/// is up.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner};
/// use stepclock_resources::wait::{MemoryHandle, Signal, WaitCondition};
///
/// let handle = MemoryHandle::new();
/// let condition = WaitCondition::new(handle.clone()).count(3).timeout(Duration::from_secs(300));
/// let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await);
///
/// handle.send(Signal::success().id("web-1").reason("up").data("10.0.0.7"))?;
/// handle.send(Signal::success().id("web-2").reason("ok"))?;
/// let error = runner.run().unwrap_err();
/// assert_eq!(error.to_string(), "WaitConditionTimeout: 2 of 3 received - up;ok");
/// # Ok::<(), stepclock_resources::wait::HandleFull>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a wait condition does nothing until `wait` is awaited"]
pub struct WaitCondition<H> {
    handle: H,
    goal: Goal,
    timeout: Duration,
    deadline: Option<SystemTime>,
}

impl<H: Handle> WaitCondition<H> {
    /// Waits for one success, with no timeout of its own.
    pub fn new(handle: H) -> Self {
        Self {
            handle,
            goal: Goal::one_success(),
            timeout: Duration::MAX,
            deadline: None,
        }
    }

    /// Waits for this many successes. It has no effect if [`expect`](Self::expect) is set.
    ///
    /// # Panics
    ///
    /// If `count` is zero: such a wait would succeed without hearing from anyone.
    #[track_caller]
    pub fn count(mut self, count: usize) -> Self {
        let count = NonZeroUsize::new(count).expect("a wait condition needs a count of at least 1");
        if let Senders::Count(needed) = &mut self.goal.senders {
            *needed = count;
        }
        self
    }

    /// Waits for a success from each of these ids. Other successes do not count, but a failure
    /// from anyone still ends the wait.
    ///
    /// # Panics
    ///
    /// If there are no ids, or no more than it [tolerates](Self::tolerate).
    #[track_caller]
    pub fn expect(mut self, ids: impl IntoIterator<Item = impl Display>) -> Self {
        self.goal.senders = Senders::of_ids(ids.into_iter().map(|id| id.to_string()))
            .expect("a wait condition needs at least 1 id to expect");
        self.assert_needs_a_success();
        self
    }

    /// Allows this many failures. One more fails the wait. The default is none.
    ///
    /// With a [`count`](Self::count), that many successes are still needed: for three of five
    /// machines, count three and tolerate two. With [`expect`](Self::expect), the wait completes as
    /// soon as all but this many of the ids have succeeded. [`Signals::failures`] lists what was
    /// tolerated.
    ///
    /// # Panics
    ///
    /// If `failures` is not less than the number of expected ids, since then no success would be
    /// needed.
    #[track_caller]
    pub fn tolerate(mut self, failures: usize) -> Self {
        self.goal.tolerated = failures;
        self.assert_needs_a_success();
        self
    }

    /// Once too many have failed, waits for the other senders to succeed or fail before it returns
    /// the error. The error then has every failure, and no sender is still at work.
    ///
    /// It waits for every expected id or, without `expect`, for `count + tolerate` senders. If time
    /// runs out first, the error is still [`WaitError::Failure`]. Success is not delayed.
    pub fn all_verdicts(mut self) -> Self {
        self.goal.all_verdicts = true;
        self
    }

    #[track_caller]
    fn assert_needs_a_success(&self) {
        assert!(
            self.goal.needed() > 0,
            "a wait condition must tolerate fewer failures than it expects ids"
        );
    }

    /// Gives up this long after the wait starts. `Duration::MAX` means never.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Gives up at this calendar time, or at the [`timeout`](Self::timeout) if that comes first.
    ///
    /// A host that stores the deadline can restart the wait without extending it. The calendar is
    /// read once, when the wait starts. If the deadline has passed by then, the wait still takes
    /// its last look.
    pub fn deadline(mut self, deadline: SystemTime) -> Self {
        self.deadline = Some(deadline);
        self
    }

    #[cfg(all(feature = "listener", feature = "probe"))]
    pub(super) fn goal(&self) -> &Goal {
        &self.goal
    }

    /// The handle that it watches.
    pub fn handle(&self) -> &H {
        &self.handle
    }

    /// Waits, and gives the signals. Those sent before it starts count.
    ///
    /// It yields once, and then reads the handle after each tick or change. At its deadline, or at
    /// that of an enclosing scope, it reads the handle once more. Every signal found by this last
    /// look counts.
    ///
    /// The last look may take up to 1,000 steps, as long as the handle's query keeps waking the
    /// task, so it works under a host that steps slowly. It ends when the query has not woken the
    /// task for a second, or when the grace of an enclosing scope is over.
    ///
    /// # Errors
    ///
    /// See [`WaitError`]. A failure that is not tolerated fails the wait, even if there are enough
    /// successes.
    pub async fn wait(&self, cx: &Cx) -> Result<Signals, WaitError> {
        let mut seen = Seen::default();
        let watched = cx.timeout(self.time_left(cx), self.watch(cx, &mut seen));
        let verdict = match watched.await {
            Err(WaitError::Interrupted(interrupt)) if interrupt.is_timeout() => {
                // Boxed, because it would double the size of every wait that is still waiting.
                Box::pin(self.conclude(cx, seen, interrupt)).await
            }
            verdict => verdict,
        };
        // Or a later timeout of the same task would quote "2 of 3 received".
        verdict.inspect(|_| cx.note(""))
    }

    fn time_left(&self, cx: &Cx) -> Duration {
        let Some(deadline) = self.deadline else {
            return self.timeout;
        };
        let left = deadline.duration_since(cx.wall_time());
        left.unwrap_or_default().min(self.timeout)
    }

    async fn watch(&self, cx: &Cx, seen: &mut Seen) -> Result<Signals, WaitError> {
        cx.note(self.progress(seen, None));
        cx.yield_now().await?;
        let mut noted = None;
        loop {
            match cx.io(self.look(seen)).await? {
                Ok(Look::Verdict(verdict)) => return verdict,
                Ok(Look::Waiting) => {
                    if noted.replace(seen.counts) != Some(seen.counts) {
                        cx.note(self.progress(seen, None));
                    }
                    self.handle.changed(cx, seen.counts).await?;
                }
                // In the cases below no push is owed to us, so only a tick brings another look.
                Ok(Look::ListLags) => cx.tick().await?,
                Err(error) if error.is_transient() => {
                    cx.note(self.progress(seen, Some(&error)));
                    noted = None;
                    seen.error = Some(error);
                    cx.tick().await?;
                }
                Err(error) => return Err(WaitError::Handle(error)),
            }
        }
    }

    async fn look(&self, seen: &mut Seen) -> Result<Look, HandleError> {
        let counts = self.handle.counts().await?;
        seen.counts = counts;
        let could_decide = self.goal.could_be_decided(counts);
        if !could_decide || seen.listed.is_some_and(|listed| listed.at == counts) {
            return Ok(Look::Waiting);
        }

        let signals = self.handle.signals().await?;
        if self.goal.ends_in_failure(&signals) {
            return Ok(Look::Verdict(Err(WaitError::Failure(signals))));
        }
        let listed = signals.counts();
        if listed.failures() < counts.failures() {
            return Ok(Look::ListLags);
        }
        if self.is_complete(&signals, counts) {
            return Ok(Look::Verdict(Ok(signals)));
        }
        if listed.successes() < counts.successes() {
            return Ok(Look::ListLags);
        }
        let received = self.goal.received(&signals);
        seen.listed = Some(Listed {
            at: counts,
            received,
        });
        Ok(Look::Waiting)
    }

    /// A failure that the counts show and the list does not show yet still rules out success.
    fn is_complete(&self, signals: &Signals, counts: Counts) -> bool {
        !self.goal.has_too_many_failures(counts)
            && !self.goal.has_too_many_failures(signals.counts())
            && self.goal.received(signals) >= self.goal.needed()
    }

    /// The last look. What came in time counts, however late it is seen.
    async fn conclude(
        &self,
        cx: &Cx,
        mut seen: Seen,
        interrupt: Interrupt,
    ) -> Result<Signals, WaitError> {
        let read = async {
            for _ in 1..LAST_READS {
                match self.read_all(&mut seen).await {
                    Err(error) if error.is_transient() => seen.error = Some(error),
                    answer => return answer,
                }
            }
            self.read_all(&mut seen).await
        };
        let found = last_look(cx, read).await;
        let unanswered = || Err(HandleError::transient("no answer at the deadline"));

        let mut unread = None;
        let (signals, received) = match found.unwrap_or_else(unanswered) {
            Ok(signals) if self.goal.has_too_many_failures(signals.counts()) => {
                return Err(WaitError::Failure(signals));
            }
            Ok(signals) if self.is_complete(&signals, seen.counts) => return Ok(signals),
            Ok(signals) => {
                let received = self.goal.received(&signals);
                (signals, received)
            }
            Err(error) if error.is_transient() => {
                seen.error = Some(error);
                unread = Some(Box::new(seen.counts));
                (Signals::new(), self.known_to_count(&seen))
            }
            Err(error) => return Err(WaitError::Handle(error)),
        };
        Err(WaitError::Timeout(Shortfall {
            goal: self.goal.clone(),
            signals,
            received,
            unread,
            handle_error: seen.error,
            interrupt,
        }))
    }

    async fn read_all(&self, seen: &mut Seen) -> Result<Signals, HandleError> {
        match self.handle.counts().await {
            Ok(counts) => seen.counts = counts,
            Err(error) if error.is_transient() => seen.error = Some(error),
            Err(error) => return Err(error),
        }
        self.handle.signals().await
    }

    /// How many successes are known to count, without reading the list again.
    fn known_to_count(&self, seen: &Seen) -> usize {
        match self.goal.senders {
            Senders::Count(_) => seen.counts.successes(),
            Senders::Ids(_) => seen.listed.map_or(0, |listed| listed.received),
        }
    }

    fn progress(&self, seen: &Seen, error: Option<&HandleError>) -> String {
        let (counts, needed) = (seen.counts, self.goal.needed());
        let successes = counts.successes();
        let unlisted = self.goal.has_ids() && (1..needed).contains(&successes);
        let mut note = if unlisted {
            format!("at most {successes} of {needed} received")
        } else {
            format!("{} of {needed} received", self.known_to_count(seen))
        };
        for (count, what) in [
            (counts.failures(), "failed"),
            (counts.in_progress(), "in progress"),
            (counts.refusals(), "refused"),
        ] {
            if count > 0 {
                let _ = write!(note, ", {count} {what}");
            }
        }
        if let Some(error) = error {
            let _ = write!(note, "; handle error: {}", item(&error.to_string()));
        }
        note
    }
}

/// What one wait knows. It keeps no list, because holding one makes a `MemoryHandle` copy it.
#[derive(Default)]
struct Seen {
    counts: Counts,
    listed: Option<Listed>,
    error: Option<HandleError>,
}

/// The latest reading of the list that gave no verdict.
#[derive(Clone, Copy)]
struct Listed {
    at: Counts,
    received: usize,
}

enum Look {
    Verdict(Result<Signals, WaitError>),
    Waiting,
    /// The list is behind the counts, as on a replica.
    ListLags,
}
