//! The clock for tests.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, SystemTime};
use std::{fmt, iter, mem};

use crate::sync::lock;
use crate::time::Span;
use crate::{Clock, Instant};

/// The calendar time at a fake clock's origin: the start of the year 2000, in UTC.
const CALENDAR_ORIGIN: Duration = Duration::from_secs(946_684_800);

/// A clock that moves only when it is told to.
///
/// It is an ordinary value, with no global state: clones share one time, and separate clocks have
/// nothing to do with each other. [`advance`](Self::advance) moves it by hand. Under a runner's
/// [`run`](crate::TaskRunner::run), [`run_for`](crate::TaskRunner::run_for) and
/// [`run_async`](crate::TaskRunner::run_async) it jumps to each next wake. Stepping or awaiting a
/// runner never moves it. Its calendar starts at the first second of the year 2000, unless it is
/// [set](Self::set_wall_time).
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner};
///
/// let (clock, hour) = (FakeClock::new(), Duration::from_secs(3600));
/// TaskRunner::with_clock(clock.clone(), async |cx| {
///     cx.sleep(hour).await?;
///     cx.sleep(hour * 11).await
/// })
/// .run()?;
/// assert_eq!(clock.sleeps(), [hour, hour * 11]);
/// # stepclock::ok(())
/// ```
///
/// The builder methods configure this handle and its later clones, so call them first.
#[derive(Clone)]
pub struct FakeClock {
    pub(crate) fake_time: Arc<FakeTime>,
    pub(crate) settings: Settings,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) patience: Duration,
    pub(crate) step_limit: u64,
    pub(crate) jump_limit: u64,
    pub(crate) seed: u64,
}

/// What a clock's clones share.
pub(crate) struct FakeTime {
    now: AtomicU64,
    /// The earliest sleeper's time, so that moving a clock that nobody sleeps on takes no lock.
    next_sleeper: AtomicU64,
    sleepers: Mutex<BTreeMap<(Instant, u64), Waker>>,
    tickets: AtomicU64,
    /// Equal jumps in a row are stored once, with their count: a long polling test stays small.
    jumps: Mutex<Vec<(Span, usize)>>,
    /// What the calendar was last set to, and when.
    calendar: Mutex<(SystemTime, Instant)>,
}

impl FakeTime {
    /// For a step, which orders nothing by it. A sleeper must use the clock's own reading.
    #[inline]
    pub(crate) fn now(&self) -> Instant {
        Instant::from_nanos(self.now.load(Relaxed))
    }
}

impl FakeClock {
    /// A clock that stands at its origin.
    pub fn new() -> Self {
        Self {
            fake_time: Arc::new(FakeTime {
                now: AtomicU64::new(Instant::ORIGIN.nanos()),
                next_sleeper: AtomicU64::new(Instant::NEVER.nanos()),
                sleepers: Mutex::default(),
                tickets: AtomicU64::new(0),
                jumps: Mutex::default(),
                calendar: Mutex::new((SystemTime::UNIX_EPOCH + CALENDAR_ORIGIN, Instant::ORIGIN)),
            }),
            settings: Settings {
                patience: Duration::from_secs(5),
                step_limit: 1_000_000,
                jump_limit: 10_000_000,
                seed: 0,
            },
        }
    }

    /// Sets how much real time a run waits, in all, at each fake instant. The default is 5 s.
    ///
    /// A run spends this time waiting for a pending [`io`](crate::Cx::io) before the clock jumps,
    /// and waiting for any wake before it reports the task as stalled.
    #[must_use]
    pub fn patience(mut self, patience: Duration) -> Self {
        self.settings.patience = patience;
        self
    }

    /// Sets how many steps in a row a run may take at one instant, with no group member
    /// finishing, before the task counts as stalled. The default is a million.
    #[must_use]
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.settings.step_limit = steps;
        self
    }

    /// Sets how many jumps one run may make before the task counts as stalled. The default is ten
    /// million.
    #[must_use]
    pub fn jump_limit(mut self, jumps: u64) -> Self {
        self.settings.jump_limit = jumps;
        self
    }

    /// Sets the seed from which runners on this clock draw jitter. The default is zero.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Moves the clock forward, and wakes whatever sleeps on it until then.
    #[inline]
    pub fn advance(&self, duration: Duration) {
        let later = |nanos| (Instant::from_nanos(nanos) + duration).min(Instant::LAST);
        let (Ok(before) | Err(before)) = self
            .fake_time
            .now
            .fetch_update(SeqCst, SeqCst, |nanos| Some(later(nanos).nanos()));
        if self.next_sleeper() <= later(before) {
            self.wake_sleepers();
        }
    }

    /// Sets the calendar, forward or back, for all clones. It runs on from there with the clock.
    ///
    /// No sleep or timeout is affected, as when a machine's date is set.
    ///
    /// ```
    /// # use std::time::{Duration, SystemTime};
    /// # use stepclock::{Clock, FakeClock};
    /// let (clock, hour) = (FakeClock::new(), Duration::from_secs(3600));
    /// clock.set_wall_time(SystemTime::UNIX_EPOCH);
    /// clock.advance(hour);
    /// assert_eq!(clock.wall_time(), SystemTime::UNIX_EPOCH + hour);
    /// ```
    pub fn set_wall_time(&self, time: SystemTime) {
        *lock(&self.fake_time.calendar) = (time, self.now());
    }

    /// How far the clock has moved.
    pub fn elapsed(&self) -> Duration {
        self.now().since_origin()
    }

    /// Each jump that a run has made, in order. Calls of [`advance`](Self::advance) are not listed.
    pub fn sleeps(&self) -> Vec<Duration> {
        lock(&self.fake_time.jumps)
            .iter()
            .flat_map(|&(span, count)| iter::repeat_n(span.into(), count))
            .collect()
    }

    /// A separate clock at its origin, with the same settings. Its calendar starts where this
    /// one's was last set.
    pub(crate) fn restarted(&self) -> Self {
        let clock = Self {
            settings: self.settings,
            ..Self::new()
        };
        clock.set_wall_time(lock(&self.fake_time.calendar).0);
        clock
    }

    pub(crate) fn jump(&self, span: Span) {
        let mut jumps = lock(&self.fake_time.jumps);
        match jumps.last_mut() {
            Some((last, count)) if *last == span => *count += 1,
            _ => jumps.push((span, 1)),
        }
        drop(jumps);
        self.advance(span.into());
    }

    /// When the first of those that sleep directly on this clock wants to wake.
    #[inline]
    pub(crate) fn next_sleeper(&self) -> Instant {
        Instant::from_nanos(self.fake_time.next_sleeper.load(SeqCst))
    }

    #[cold]
    fn wake_sleepers(&self) {
        let due = self.with_sleepers(|sleepers| {
            let later = sleepers.split_off(&(self.now(), u64::MAX));
            mem::replace(sleepers, later)
        });
        for waker in due.into_values() {
            waker.wake();
        }
    }

    fn with_sleepers<R>(
        &self,
        change: impl FnOnce(&mut BTreeMap<(Instant, u64), Waker>) -> R,
    ) -> R {
        let mut sleepers = lock(&self.fake_time.sleepers);
        let result = change(&mut sleepers);
        let next = sleepers.keys().next().map_or(Instant::NEVER, |key| key.0);
        self.fake_time.next_sleeper.store(next.nanos(), SeqCst);
        result
    }
}

impl Default for FakeClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for FakeClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FakeClock")
            .field("elapsed", &self.elapsed())
            .finish_non_exhaustive()
    }
}

impl Clock for FakeClock {
    #[inline]
    fn now(&self) -> Instant {
        Instant::from_nanos(self.fake_time.now.load(SeqCst))
    }

    fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(Sleeper {
            clock: self.clone(),
            key: (at, self.fake_time.tickets.fetch_add(1, SeqCst)),
        })
    }

    fn wall_time(&self) -> SystemTime {
        let (set_to, set_at) = *lock(&self.fake_time.calendar);
        set_to + (self.now() - set_at)
    }

    fn as_fake(&self) -> Option<&FakeClock> {
        Some(self)
    }
}

thread_local! {
    static SLEEPS_POLLED: Cell<u64> = const { Cell::new(0) };
}

/// How often this thread has found a fake clock's own sleep pending. If polling a future moves
/// this number, that future waits for fake time and not for the real world.
pub(crate) fn sleeps_polled() -> u64 {
    SLEEPS_POLLED.get()
}

struct Sleeper {
    clock: FakeClock,
    key: (Instant, u64),
}

impl Future for Sleeper {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { clock, key } = &*self;
        // Sign up first and look second: `advance` does the reverse, so one sees the other.
        clock.with_sleepers(|sleepers| sleepers.insert(*key, context.waker().clone()));
        if clock.now() >= key.0 {
            clock.with_sleepers(|sleepers| sleepers.remove(key));
            return Poll::Ready(());
        }
        SLEEPS_POLLED.set(sleeps_polled() + 1);
        Poll::Pending
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        self.clock
            .with_sleepers(|sleepers| sleepers.remove(&self.key));
    }
}
