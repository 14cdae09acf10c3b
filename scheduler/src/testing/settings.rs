//! What all the runs of one check have in common.

use std::sync::Arc;
use std::time::Duration;

use crate::kernel::ErrorSource;
use crate::{Clock, FakeClock, TaskRunner};

#[derive(Default)]
pub(super) struct Settings<'a> {
    /// Only its limits, its seed and its calendar count.
    pub(super) clock_like: FakeClock,
    pub(super) make_clock: Option<Box<dyn Fn() -> Arc<dyn Clock> + 'a>>,
    pub(super) timeout: Option<Duration>,
    pub(super) grace: Option<Duration>,
    pub(super) poll_interval: Option<Duration>,
    pub(super) errors: Vec<ErrorSource>,
}

impl Settings<'_> {
    pub(super) fn new_clock(&self) -> Arc<dyn Clock> {
        match &self.make_clock {
            Some(make) => make(),
            None => Arc::new(self.clock_like.restarted()),
        }
    }

    pub(super) fn apply<F: Future>(&self, mut runner: TaskRunner<F>) -> TaskRunner<F> {
        if let Some(timeout) = self.timeout {
            runner = runner.timeout(timeout);
        }
        if let Some(grace) = self.grace {
            runner = runner.grace(grace);
        }
        if let Some(interval) = self.poll_interval {
            runner = runner.poll_interval(interval);
        }
        runner
    }
}

/// The methods that both checks have, for a type with a `rig` field and the lifetime `$life`.
macro_rules! setters {
    ($life:lifetime) => {
        /// Gives each run's runner this [timeout](crate::TaskRunner::timeout).
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.rig.settings.timeout = Some(timeout);
            self
        }

        /// Gives each run's runner this [grace](crate::TaskRunner::grace).
        pub fn grace(mut self, grace: std::time::Duration) -> Self {
            self.rig.settings.grace = Some(grace);
            self
        }

        /// Gives each run's runner this [poll interval](crate::TaskRunner::poll_interval).
        pub fn poll_interval(mut self, interval: std::time::Duration) -> Self {
            self.rig.settings.poll_interval = Some(interval);
            self
        }

        /// Runs the task on a clock from `make`, such as `TokioClock::new` on a paused runtime.
        ///
        /// A clock that is not fake needs [`check_async`](Self::check_async). On such a clock, the
        /// task counts as stalled when it has no timer and is not woken within the
        /// [patience](crate::FakeClock::patience), or when it passes the step limit.
        pub fn clock<C: crate::Clock>(mut self, make: impl Fn() -> C + $life) -> Self {
            self.rig.settings.make_clock = Some(Box::new(move || std::sync::Arc::new(make())));
            self
        }
    };
}
pub(super) use setters;
