#![doc = include_str!("cookbook.md")]

mod activity;
mod attempt;
mod background;
mod backoff;
mod caller;
mod clock;
mod cx;
mod debounce;
mod graph;
mod group;
mod interrupt;
mod interval;
mod kernel;
mod observer;
mod point;
mod poll;
mod random;
mod rate_limiter;
mod reconcile;
mod retry;
mod runner;
mod scope;
mod semaphore;
mod snapshot;
mod status;
mod sync;
pub mod testing;
mod text;
mod time;
mod timeout_each;
mod undo;
mod watch;

pub use activity::Activity;
pub use background::{Background, with_background};
pub use backoff::Backoff;
#[cfg(feature = "tokio")]
pub use clock::TokioClock;
pub use clock::{Clock, FakeClock, SystemClock};
pub use cx::Cx;
pub use debounce::Debounce;
pub use graph::{CycleError, Graph};
pub use group::{
    GroupClosed, GroupError, GroupHandle, Member, OnFailure, Outcome, Report, SkipCause,
    Submission, TaskGroup, TaskId, Ticket,
};
pub use interrupt::{Interrupt, InterruptKind};
pub use interval::{Interval, MissedTickBehavior};
pub use observer::{Event, EventKind};
pub use poll::{Check, PollError, Polling, poll};
pub use rate_limiter::RateLimiter;
pub use reconcile::{Next, Reconcile, ReconcileHandle, Recovery, Resolver, reconcile};
pub use retry::{Retry, RetryError, retry};
pub use runner::{BoxRunner, Canceller, LocalBoxRunner, TaskRunner};
pub use scope::{CancelOn, Subtask, Timeout};
pub use semaphore::{Permit, Semaphore};
pub use snapshot::{Snapshot, TaskSnapshot};
pub use status::Status;
pub use time::Instant;
pub use timeout_each::TimeoutEach;
pub use undo::{Undo, UndoError, with_undo};
pub use watch::{Reading, Watch, WatchReader};

/// The result of a task. Unless it has an error of its own, it fails only when it is interrupted.
pub type Result<T, E = Interrupt> = std::result::Result<T, E>;

/// `Ok`, with [`Interrupt`] as the error type. It ends an `async` block whose error type the
/// compiler could not otherwise infer.
///
/// ```
/// # use stepclock::TaskRunner;
/// let mut runner = TaskRunner::new(async |cx| {
///     cx.yield_now().await?;
///     stepclock::ok(7)
/// });
/// assert_eq!(runner.run(), Ok(7));
/// ```
pub fn ok<T>(value: T) -> Result<T> {
    Ok(value)
}
