//! The clock that follows tokio's.

use std::future::pending;
use std::pin::Pin;
use std::time::SystemTime;

use tokio::runtime::Handle;
use tokio::time;

use super::SystemClock;
use crate::{Clock, Instant};

/// A tokio runtime's time, paused or not. It needs the `tokio` feature.
///
/// Use it when the task also uses `tokio::time`, as many clients do. On a paused runtime, the
/// runner's timeouts and tokio's sleeps then pass together. Await the runner:
/// [`run`](crate::TaskRunner::run) would block the runtime that moves this clock.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{TaskRunner, TokioClock};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let runner = TaskRunner::with_clock(TokioClock::new(), async |cx| {
///     cx.io(tokio::time::sleep(Duration::from_secs(30))).await
/// });
/// let error = runner.timeout(Duration::from_secs(15)).await.unwrap_err();
/// assert!(error.is_timeout());
/// # }
/// ```
///
/// Its origin is the moment when it was made, and clones share that. Its calendar starts at the
/// system's, and then moves with tokio's time.
#[derive(Clone, Debug)]
pub struct TokioClock {
    runtime: Handle,
    origin: time::Instant,
    calendar_origin: SystemTime,
}

impl TokioClock {
    /// A clock on the time of the current runtime, which must have its timers enabled.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    #[track_caller]
    #[expect(clippy::new_without_default, reason = "it needs a runtime")]
    pub fn new() -> Self {
        Self {
            runtime: Handle::current(),
            origin: time::Instant::now(),
            calendar_origin: SystemClock.wall_time(),
        }
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Instant {
        // On a thread outside the runtime, tokio would give the real time in place of paused time.
        let _runtime = self.runtime.enter();
        Instant::from_origin(self.origin.elapsed())
    }

    fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let _runtime = self.runtime.enter();
        match self.origin.checked_add(at.since_origin()) {
            Some(at) => Box::pin(time::sleep_until(at)),
            None => Box::pin(pending()),
        }
    }

    fn wall_time(&self) -> SystemTime {
        self.calendar_origin + self.now().since_origin()
    }
}
