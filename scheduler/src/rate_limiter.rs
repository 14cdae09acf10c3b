//! Limiting how often tasks do something.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::caller::Caller;
use crate::sync::lock;
use crate::time::Span;
use crate::{Cx, Instant, Result, Semaphore};

/// Lets tasks go on at an even rate, in the order in which they asked.
///
/// Clones share the rate. Runners that share it must share a clock too.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, RateLimiter, TaskRunner};
///
/// let clock = FakeClock::new();
/// let limiter = RateLimiter::new(10, Duration::from_secs(1));
/// TaskRunner::with_clock(clock.clone(), async |cx| {
///     for _ in 0..4 {
///         limiter.acquire(cx).await?;
///     }
///     stepclock::ok(())
/// })
/// .run()?;
/// assert_eq!(clock.elapsed(), Duration::from_millis(300));
/// # stepclock::ok(())
/// ```
#[derive(Clone)]
pub struct RateLimiter {
    spacing: Span,
    burst: u32,
    /// Has one permit, which the first task in the queue holds while it waits for its time.
    queue: Semaphore,
    /// When the next task could go on if there were no burst.
    next_even: Arc<Mutex<Instant>>,
}

impl RateLimiter {
    /// A limit of `count` in each `period`, evenly spaced. The first goes at once.
    ///
    /// # Panics
    ///
    /// If `count` is zero.
    #[track_caller]
    pub fn new(count: u32, period: Duration) -> Self {
        assert!(count > 0, "a rate limiter's count must be at least 1");
        Self {
            spacing: Span::from_nanos(Span::from(period).nanos().div_ceil(count.into())),
            burst: 1,
            queue: Semaphore::new(1),
            next_even: Arc::new(Mutex::new(Instant::ORIGIN)),
        }
    }

    /// Lets this many go at once after a quiet time, as a token bucket of that size does. The
    /// default is 1. Set it before the limiter is cloned.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[must_use]
    #[track_caller]
    pub fn burst(mut self, size: u32) -> Self {
        assert!(size > 0, "a rate limiter's burst must be at least 1");
        self.burst = size;
        self
    }

    /// Waits until the caller may go on.
    ///
    /// # Errors
    ///
    /// If the task is interrupted. It then uses none of the rate.
    #[track_caller]
    pub fn acquire(&self, cx: &Cx) -> impl Future<Output = Result<()>> {
        let caller = Caller::new(cx);
        let turn = self.queue.acquire(cx);
        async move {
            let _turn = turn.await?;
            let next_even = *lock(&self.next_even);
            let head_start = Duration::from(self.spacing).saturating_mul(self.burst - 1);
            let allowed = next_even - head_start;
            if allowed > cx.now() {
                caller.sleep_until(allowed).await?;
            }
            *lock(&self.next_even) = next_even.max(cx.now()).after(self.spacing);
            Ok(())
        }
    }
}

impl fmt::Debug for RateLimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimiter")
            .field("spacing", &Duration::from(self.spacing))
            .field("burst", &self.burst)
            .finish_non_exhaustive()
    }
}
