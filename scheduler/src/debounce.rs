//! Waiting for a burst of changes to end.

use std::time::Duration;

use crate::caller::Caller;
use crate::{Cx, Instant, Reading, Result, WatchReader};

/// Turns a burst of changes into one event.
///
/// It fires at the earlier of `min` after the last change and `max` after the first, so a stream of
/// changes that never pauses cannot put it off for ever. [`settled`](Self::settled) follows a
/// [`Watch`](crate::Watch). For changes from elsewhere, call [`record`](Self::record) for each,
/// sleep until [`due`](Self::due), and call [`fire`](Self::fire).
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Debounce, Instant};
///
/// let at = |millis| Instant::from_origin(Duration::from_millis(millis));
/// let mut debounce = Debounce::new(Duration::from_secs(2)).max(Duration::from_secs(5));
///
/// debounce.record(at(0));
/// debounce.record(at(1500));
/// assert_eq!(debounce.due(), Some(at(3500)));
///
/// debounce.record(at(3000));
/// debounce.record(at(4500));
/// assert!(!debounce.fire(at(4999)));
/// assert!(debounce.fire(at(5000)));
/// assert_eq!(debounce.due(), None);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Debounce {
    min: Duration,
    max: Duration,
    burst: Option<Burst>,
    /// The last version that `settled` recorded in this burst, so that it records none twice.
    recorded: u64,
}

#[derive(Clone, Copy, Debug)]
struct Burst {
    first: Instant,
    last: Instant,
}

impl Debounce {
    /// Fires once nothing has changed for `min`, or four times that long after the first change.
    pub fn new(min: Duration) -> Self {
        Self {
            min,
            max: min.saturating_mul(4),
            burst: None,
            recorded: 0,
        }
    }

    /// Sets the longest wait, counted from the first change. It applies even if it is less than
    /// `min`.
    pub fn max(mut self, max: Duration) -> Self {
        self.max = max;
        self
    }

    /// Records a change. One that comes when the debounce is already due does not put it off.
    pub fn record(&mut self, now: Instant) {
        let is_due = self.is_due(now);
        let (first, last) = (now, now);
        let burst = self.burst.get_or_insert(Burst { first, last });
        if !is_due {
            burst.last = burst.last.max(now);
        }
    }

    /// When it will fire if nothing more changes. `None` if no change is waiting.
    pub fn due(&self) -> Option<Instant> {
        let Burst { first, last } = self.burst?;
        Some((last + self.min).min(first + self.max))
    }

    /// Says whether it is due, and if so forgets the changes.
    pub fn fire(&mut self, now: Instant) -> bool {
        let is_due = self.is_due(now);
        if is_due {
            self.forget();
        }
        is_due
    }

    /// Waits for changes that `reader` has not acknowledged to settle, and gives the latest value.
    ///
    /// A change counts from when this first sees it. Dropping the future and calling again, as
    /// a `select!` in a loop does, moves no timer. Use one debounce with one reader.
    ///
    /// ```
    /// use std::time::Duration;
    /// use stepclock::{Debounce, FakeClock, TaskRunner, Watch};
    ///
    /// let (clock, config) = (FakeClock::new(), Watch::new("draft"));
    /// let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
    ///     let mut debounce = Debounce::new(Duration::from_secs(2));
    ///     debounce.settled(cx, &config.reader()).await
    /// });
    /// assert!(runner.run_for(Duration::from_secs(1)).is_pending());
    /// config.set("final");
    /// assert_eq!(*runner.run()?, "final");
    /// assert_eq!(clock.elapsed(), Duration::from_secs(3));
    /// # stepclock::ok(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the task is interrupted.
    #[track_caller]
    pub fn settled<T>(
        &mut self,
        cx: &Cx,
        reader: &WatchReader<T>,
    ) -> impl Future<Output = Result<Reading<T>>> {
        let caller = Caller::new(cx);
        async move {
            if self.recorded <= reader.acknowledged {
                self.forget();
            }
            let watch = &reader.watch;
            loop {
                // It is a yield point even when due, so that a loop around it hears interrupts.
                let latest = caller.wait(watch.newer_than(reader.acknowledged)).await?;
                let now = cx.now();
                if latest.version() > self.recorded {
                    self.record(now);
                    self.recorded = latest.version();
                }
                if self.fire(now) {
                    return Ok(latest);
                }
                drop(latest);
                let change = async { drop(watch.newer_than(self.recorded).await) };
                caller.wait_until(self.due(), change).await?;
            }
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        self.due().is_some_and(|due| due <= now)
    }

    fn forget(&mut self) {
        self.burst = None;
        self.recorded = 0;
    }
}
