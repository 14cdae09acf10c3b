//! Where time and sleep come from.

mod fake;
mod system;
#[cfg(feature = "tokio")]
mod tokio;

use std::pin::Pin;
use std::sync::Arc;
use std::time::SystemTime;

pub use fake::FakeClock;
pub(crate) use fake::{FakeTime, Settings, sleeps_polled};
pub use system::SystemClock;

#[cfg(feature = "tokio")]
pub use self::tokio::TokioClock;
use crate::Instant;

/// A source of time and of sleep. A [`TaskRunner`](crate::TaskRunner) knows no other.
///
/// Use [`SystemClock`] in production and [`FakeClock`] in tests. Implement this to take time from
/// a host engine, or to wrap one of those two:
///
/// ```
/// use std::{pin::Pin, time::{Duration, SystemTime}};
/// use stepclock::{Clock, FakeClock, Instant, TaskRunner};
///
/// /// A machine whose calendar is a day ahead.
/// struct Skewed(FakeClock);
///
/// impl Clock for Skewed {
///     fn now(&self) -> Instant {
///         self.0.now()
///     }
///     fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>> {
///         self.0.sleep_until(at)
///     }
///     fn wall_time(&self) -> SystemTime {
///         self.0.wall_time() + Duration::from_secs(86_400)
///     }
///     fn as_fake(&self) -> Option<&FakeClock> {
///         self.0.as_fake()
///     }
/// }
///
/// let (clock, hour) = (FakeClock::new(), Duration::from_secs(3600));
/// TaskRunner::with_clock(Skewed(clock.clone()), async |cx| cx.sleep(hour).await).run()?;
/// assert_eq!(clock.elapsed(), hour);
/// # stepclock::ok(())
/// ```
pub trait Clock: Send + Sync + 'static {
    /// The present. It must never go back.
    fn now(&self) -> Instant;

    /// A future that ends once [`now`](Self::now) has reached `at`.
    fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>>;

    /// The calendar time, for timestamps. No sleep or timeout depends on it.
    fn wall_time(&self) -> SystemTime {
        SystemClock.wall_time()
    }

    /// The fake clock behind this one. A wrapper forwards this, so that a run can still jump.
    fn as_fake(&self) -> Option<&FakeClock> {
        None
    }
}

/// Lets a program choose its clock at run time, as an `Arc<dyn Clock>`.
impl<C: Clock + ?Sized> Clock for Arc<C> {
    fn now(&self) -> Instant {
        C::now(self)
    }

    fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        C::sleep_until(self, at)
    }

    fn wall_time(&self) -> SystemTime {
        C::wall_time(self)
    }

    fn as_fake(&self) -> Option<&FakeClock> {
        C::as_fake(self)
    }
}
