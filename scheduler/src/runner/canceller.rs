//! Cancelling from afar.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::kernel::Shared;

/// Cancels a runner's task from any thread.
///
/// ```
/// use std::{thread, time::Duration};
/// use stepclock::TaskRunner;
///
/// let mut runner = TaskRunner::new(async |cx| cx.sleep(Duration::MAX).await);
/// let canceller = runner.canceller();
/// thread::spawn(move || canceller.cancel());
/// assert!(runner.run().unwrap_err().is_cancelled());
/// ```
#[derive(Clone)]
pub struct Canceller(Arc<Shared>);

impl Canceller {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self(shared)
    }

    /// Interrupts the task in its next step, and wakes whoever drives it. Does nothing once the
    /// task has ended.
    pub fn cancel(&self) {
        self.0.cancel_after(Duration::ZERO);
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}
