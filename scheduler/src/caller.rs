//! Yield points that count as being on the line of a loop's caller.

use std::panic::Location;
use std::time::Duration;

use crate::point::{Answerer, SleepUntil, Timer, Wait, YieldNow};
use crate::{Cx, Instant, Result};

/// A `Cx`, and the line that started one of this crate's loops.
///
/// Messages, snapshots and the test kit name the line of a yield point, and a line inside `retry`
/// would tell the reader nothing.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(crate) cx: &'a Cx,
    location: &'static Location<'static>,
}

impl<'a> Caller<'a> {
    #[track_caller]
    pub(crate) fn new(cx: &'a Cx) -> Self {
        let location = Location::caller();
        Self { cx, location }
    }

    pub(crate) fn yield_now(self) -> impl Future<Output = Result<()>> {
        Timer::<YieldNow>::new(&self.cx.shared, 0).at(self.location)
    }

    /// Counts from the call, and not from the first poll.
    pub(crate) fn sleep(self, duration: Duration) -> impl Future<Output = Result<()>> {
        self.sleep_until(self.cx.now() + duration)
    }

    pub(crate) fn sleep_until(self, at: Instant) -> impl Future<Output = Result<()>> {
        Timer::<SleepUntil>::new(&self.cx.shared, at.nanos()).at(self.location)
    }

    pub(crate) fn wait<F: Future>(self, future: F) -> Wait<'a, F> {
        Wait::new(&self.cx.shared, Answerer::Task, future).at(self.location)
    }

    /// Waits for `future`, but no longer than `until`. Time that runs out interrupts nothing.
    pub(crate) async fn wait_until(
        self,
        until: Option<Instant>,
        future: impl Future<Output = ()>,
    ) -> Result<()> {
        match until {
            Some(at) => futures_lite::future::or(self.wait(future), self.sleep_until(at)).await,
            None => self.wait(future).await,
        }
    }
}
