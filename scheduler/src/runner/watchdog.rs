//! Telling that a task under the test kit has stalled, on a clock that is not fake.

use std::future::poll_fn;

use futures_lite::future;

use super::root::Root;
use crate::clock::Settings;
use crate::{Clock, FakeClock, Instant, SystemClock};

/// Waits between two steps, and stalls the task once it has passed a fake clock's limits.
pub(super) struct Watchdog {
    limits: Settings,
    steps: u64,
}

impl Watchdog {
    pub(super) fn new(limits: &FakeClock) -> Self {
        Self {
            limits: limits.settings,
            steps: 0,
        }
    }

    /// Ends when the next step is due. The executor, which moves the clock, always gets a turn.
    pub(super) async fn until_due(&mut self, root: &mut Root) {
        self.steps += 1;
        if self.steps >= self.limits.step_limit {
            let steps = std::mem::take(&mut self.steps);
            root.stall(format!("it took {steps} steps (see FakeClock::step_limit)"));
        }
        future::yield_now().await;
        let has_timer = root.due() != Instant::NEVER;
        let woken = async {
            poll_fn(|context| root.poll_idle(Instant::NEVER, context)).await;
            true
        };
        let out_of_patience = async {
            if has_timer {
                return future::pending().await;
            }
            let end = SystemClock.now() + self.limits.patience;
            SystemClock.sleep_until(end).await;
            false
        };
        if !future::or(woken, out_of_patience).await {
            root.stall("nothing can wake it".to_owned());
        }
    }
}
