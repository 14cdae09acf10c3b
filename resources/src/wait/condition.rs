//! The wait itself.

use std::fmt::{Display, Write};
use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::Duration;

use futures_lite::future::poll_once;
use stepclock::{Cx, Interrupt};

use super::excerpt::item;
use super::goal::Goal;
use super::{Counts, Handle, HandleError, Shortfall, Signals, WaitError};

/// How long the handle has to answer the look at the deadline.
const LAST_LOOK: Duration = Duration::from_secs(1);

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
}

impl<H: Handle> WaitCondition<H> {
    /// Waits for one success, with no timeout of its own.
    pub fn new(handle: H) -> Self {
        Self {
            handle,
            goal: Goal::Count(NonZeroUsize::MIN),
            timeout: Duration::MAX,
        }
    }

    /// Waits for this many successes. Beside [`expect`](Self::expect) it has no effect.
    ///
    /// # Panics
    ///
    /// If `count` is zero: such a wait would succeed without hearing from anyone.
    #[track_caller]
    pub fn count(mut self, count: usize) -> Self {
        let count = NonZeroUsize::new(count).expect("a wait condition needs a count of at least 1");
        if let Goal::Count(needed) = &mut self.goal {
            *needed = count;
        }
        self
    }

    /// Waits for a success from each of these ids. Other successes do not count, but a failure
    /// from anyone still ends the wait.
    ///
    /// # Panics
    ///
    /// If there are no ids.
    #[track_caller]
    pub fn expect(mut self, ids: impl IntoIterator<Item = impl Display>) -> Self {
        self.goal = Goal::of_ids(ids.into_iter().map(|id| id.to_string()))
            .expect("a wait condition needs at least 1 id to expect");
        self
    }

    /// Gives up this long after the wait starts. `Duration::MAX` means never.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The handle that it watches.
    pub fn handle(&self) -> &H {
        &self.handle
    }

    /// Waits, and gives the signals. Those sent before it starts count.
    ///
    /// It yields once, and then looks once for each tick or change. At its deadline, or at that of
    /// an enclosing scope, it takes a last look, which may take up to a second.
    ///
    /// # Errors
    ///
    /// See [`WaitError`]. Any failure ends the wait, even beside enough successes.
    pub async fn wait(&self, cx: &Cx) -> Result<Signals, WaitError> {
        let mut seen = Seen::default();
        let verdict = match cx.timeout(self.timeout, self.watch(cx, &mut seen)).await {
            Err(WaitError::Interrupted(interrupt)) if interrupt.is_timeout() => {
                // Boxed, because it would double the size of every wait that is still waiting.
                Box::pin(self.conclude(cx, seen)).await
            }
            verdict => verdict,
        };
        // Or a later timeout of the same task would quote "2 of 3 received".
        verdict.inspect(|_| cx.note(""))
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
        let could_decide = counts.failures() > 0 || counts.successes() >= self.goal.needed();
        if !could_decide || seen.listed.is_some_and(|listed| listed.at == counts) {
            return Ok(Look::Waiting);
        }

        let signals = self.handle.signals().await?;
        if let Some(verdict) = self.verdict(&signals, counts) {
            return Ok(Look::Verdict(verdict));
        }
        if counts.failures() > 0 || signals.counts().successes() < counts.successes() {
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
    fn verdict(&self, signals: &Signals, counts: Counts) -> Option<Result<Signals, WaitError>> {
        if signals.counts().failures() > 0 {
            return Some(Err(WaitError::Failure(signals.clone())));
        }
        let complete = counts.failures() == 0 && self.goal.received(signals) >= self.goal.needed();
        complete.then(|| Ok(signals.clone()))
    }

    /// The last look. What came in time counts, however late it is seen.
    async fn conclude(&self, cx: &Cx, mut seen: Seen) -> Result<Signals, WaitError> {
        let look = async {
            let mut read = pin!(async {
                match self.handle.counts().await {
                    Ok(counts) => seen.counts = counts,
                    Err(error) if error.is_transient() => seen.error = Some(error),
                    Err(error) => return Err(error),
                }
                self.handle.signals().await
            });
            // Once the grace is spent, `io` fails without polling.
            match poll_once(&mut read).await {
                Some(signals) => Ok(signals),
                None => cx.io(read).await,
            }
        };
        let found = cx.shield(cx.timeout(LAST_LOOK, look)).await;
        let unanswered = |_: Interrupt| Err(HandleError::transient("no answer at the deadline"));

        let (signals, received) = match found.unwrap_or_else(unanswered) {
            Ok(signals) => {
                if let Some(verdict) = self.verdict(&signals, seen.counts) {
                    return verdict;
                }
                let received = self.goal.received(&signals);
                (signals, received)
            }
            Err(error) if error.is_transient() => {
                seen.error = Some(error);
                (Signals::new(), self.known_to_count(&seen))
            }
            Err(error) => return Err(WaitError::Handle(error)),
        };
        Err(WaitError::Timeout(Shortfall {
            goal: self.goal.clone(),
            signals,
            received,
            handle_error: seen.error,
        }))
    }

    /// How many successes are known to count, without reading the list again.
    fn known_to_count(&self, seen: &Seen) -> usize {
        match self.goal {
            Goal::Count(_) => seen.counts.successes(),
            Goal::Ids(_) => seen.listed.map_or(0, |listed| listed.received),
        }
    }

    fn progress(&self, seen: &Seen, error: Option<&HandleError>) -> String {
        let (counts, needed) = (seen.counts, self.goal.needed());
        let successes = counts.successes();
        let unlisted = matches!(self.goal, Goal::Ids(_)) && (1..needed).contains(&successes);
        let mut note = if unlisted {
            format!("at most {successes} of {needed} received")
        } else {
            format!("{} of {needed} received", self.known_to_count(seen))
        };
        for (count, what) in [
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
