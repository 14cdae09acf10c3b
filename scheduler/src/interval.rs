//! Doing something at a fixed rate.

use std::future::ready;
use std::time::Duration;

use crate::caller::Caller;
use crate::time::Span;
use crate::{Cx, Instant, Result};

/// Ticks once a period, however long the work between two ticks takes. The first tick is at once.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, Interval, TaskRunner};
///
/// let clock = FakeClock::new();
/// TaskRunner::with_clock(clock.clone(), async |cx| {
///     let mut interval = Interval::new(Duration::from_secs(10));
///     for _ in 0..3 {
///         interval.tick(cx).await?;
///         cx.sleep(Duration::from_secs(4)).await?;
///     }
///     stepclock::ok(())
/// })
/// .run()?;
/// assert_eq!(clock.elapsed(), Duration::from_secs(24));
/// # stepclock::ok(())
/// ```
#[derive(Clone, Debug)]
pub struct Interval {
    period: Span,
    on_missed: MissedTickBehavior,
    /// `None` before the first tick.
    next: Option<Instant>,
}

/// What an [`Interval`] does when a tick is asked for after it was due. That tick is given at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissedTickBehavior {
    /// All missed ticks come at once, until the interval has caught up.
    #[default]
    Burst,
    /// The next tick comes a whole period later, and the rest follow from there.
    Delay,
    /// The other missed ticks are left out. The next comes at its usual time.
    Skip,
}

impl Interval {
    /// An interval that starts with its first [`tick`](Self::tick).
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn new(period: Duration) -> Self {
        assert!(!period.is_zero(), "an interval's period must not be zero");
        Self {
            period: period.into(),
            on_missed: MissedTickBehavior::default(),
            next: None,
        }
    }

    /// Sets what happens after a tick that is late.
    #[must_use]
    pub fn missed_tick_behavior(mut self, behavior: MissedTickBehavior) -> Self {
        self.on_missed = behavior;
        self
    }

    /// Waits for the next tick, and gives the time at which it was due.
    ///
    /// # Errors
    ///
    /// If the task is interrupted. The tick is then kept for the next call.
    #[track_caller]
    pub fn tick(&mut self, cx: &Cx) -> impl Future<Output = Result<Instant>> {
        let caller = Caller::new(cx);
        async move {
            let asked = cx.now();
            let due = self.next.unwrap_or(asked);
            if due > asked {
                caller.sleep_until(due).await?;
            } else {
                caller.wait(ready(())).await?;
            }
            self.next = Some(self.next_after(due, asked, cx.now()));
            Ok(due)
        }
    }

    /// A timer always fires a little late, which must not make `Delay` drift. So a tick counts as
    /// missed only if it was `asked` for late, or if the one after it is due as well.
    fn next_after(&self, due: Instant, asked: Instant, now: Instant) -> Instant {
        let usual = due.after(self.period);
        if asked <= due && now < usual {
            return usual;
        }
        match self.on_missed {
            MissedTickBehavior::Burst => usual,
            MissedTickBehavior::Delay => now.after(self.period),
            MissedTickBehavior::Skip => {
                let into_period = now.since(due).nanos() % self.period.nanos();
                now.after(Span::from_nanos(self.period.nanos() - into_period))
            }
        }
    }
}
