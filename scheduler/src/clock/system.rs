//! The real clock.
#![expect(
    clippy::disallowed_methods,
    reason = "the one place that reads the system's time or sets a timer"
)]

use std::pin::Pin;
use std::sync::LazyLock;
use std::time::{self, SystemTime};

use async_io::Timer;

use crate::{Clock, Instant};

/// One origin for the process, so that instants from different runners can be compared.
static ORIGIN: LazyLock<time::Instant> = LazyLock::new(time::Instant::now);

/// The machine's monotonic clock. Setting the date does not move it.
///
/// Its origin is the first time that the process reads it.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Instant {
        Instant::from_origin(ORIGIN.elapsed())
    }

    fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        let timer = ORIGIN
            .checked_add(at.since_origin())
            .map_or_else(Timer::never, Timer::at);
        Box::pin(async {
            timer.await;
        })
    }

    fn wall_time(&self) -> SystemTime {
        SystemTime::now()
    }
}
