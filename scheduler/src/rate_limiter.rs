//! Limiting how often tasks do something.

use std::collections::VecDeque;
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
    /// Has a permit for each place in a burst. A task holds one while it waits for its time, so a
    /// step that comes late can let a whole burst go.
    queue: Semaphore,
    schedule: Arc<Mutex<Schedule>>,
}

struct Schedule {
    /// When the next task could go on if there were no burst.
    next_even: Instant,
    /// The time of each task that holds a permit, earliest first.
    reserved: VecDeque<Instant>,
}

/// A time in the schedule, until it is dropped.
struct Reservation<'a> {
    schedule: &'a Mutex<Schedule>,
    time: Instant,
}

impl RateLimiter {
    /// Allows `count` calls of [`acquire`](Self::acquire) in each `period`, evenly spaced. The
    /// first call does not wait.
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
            schedule: Arc::new(Mutex::new(Schedule {
                next_even: Instant::ORIGIN,
                reserved: VecDeque::new(),
            })),
        }
    }

    /// Lets up to `size` tasks proceed at once after an idle period, as a token bucket of that size
    /// does. The default is 1. Set it before the limiter is cloned.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[must_use]
    #[track_caller]
    pub fn burst(mut self, size: u32) -> Self {
        assert!(size > 0, "a rate limiter's burst must be at least 1");
        self.burst = size;
        self.queue = Semaphore::new(size as usize);
        self
    }

    /// Waits until the caller may go on.
    ///
    /// # Errors
    ///
    /// If the task is interrupted. The call then does not count against the limit.
    #[track_caller]
    pub fn acquire(&self, cx: &Cx) -> impl Future<Output = Result<()>> {
        let caller = Caller::new(cx);
        let turn = self.queue.acquire(cx);
        async move {
            let _turn = turn.await?;
            let reservation = self.reserve();
            if reservation.time > cx.now() {
                caller.sleep_until(reservation.time).await?;
            }
            let mut schedule = lock(&self.schedule);
            schedule.next_even = schedule.next_even.max(cx.now()).after(self.spacing);
            drop(schedule);
            Ok(())
        }
    }

    /// The first time at which the bucket holds enough for the caller and for all before it.
    fn reserve(&self) -> Reservation<'_> {
        let mut schedule = lock(&self.schedule);
        let ahead = u32::try_from(schedule.reserved.len()).unwrap_or(u32::MAX);
        let spare = (self.burst - 1).saturating_sub(ahead);
        let allowed = schedule.next_even - Duration::from(self.spacing).saturating_mul(spare);
        let time = schedule
            .reserved
            .back()
            .map_or(allowed, |&last| allowed.max(last));
        schedule.reserved.push_back(time);
        Reservation {
            schedule: &self.schedule,
            time,
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let reserved = &mut lock(self.schedule).reserved;
        if let Ok(place) = reserved.binary_search(&self.time) {
            reserved.remove(place);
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
