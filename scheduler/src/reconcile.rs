//! A loop that brings local state into line with remote state, one operation at a time.

mod driver;
mod handle;
mod pacing;
mod resolver;

use std::convert::Infallible;
use std::time::Duration;
use std::{fmt, future};

use self::driver::Driver;
pub use self::handle::ReconcileHandle;
pub use self::resolver::{Next, Recovery, Resolver};
use crate::attempt::{Attempt, attempt};
use crate::caller::Caller;
use crate::sync::Monitor;
use crate::{Backoff, Cx, Interrupt, Watch};

const DEFAULT_BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1))
    .cap(Duration::from_secs(300))
    .jitter(0.25);

/// Asks `resolver` what to do about the latest value of `remote`, does it, and asks again.
///
/// # Guarantees
///
/// - Nothing is resolved before `remote` has a value.
/// - Operations never overlap. After each, the loop yields, and resolves from fresh state.
/// - No operation starts once the task is interrupted.
/// - With nothing to do, the loop wakes only for a change, its handle, or a time that the resolver
///   asked for. Waking the loop does not reset its timers.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Cx, FakeClock, Instant, Interrupt, Next, Resolver, TaskRunner, Watch};
///
/// struct Pool { workers: u32 }
///
/// impl Resolver for Pool {
///     type Remote = u32;
///     type Operation = i32;
///     type Error = Interrupt;
///
///     fn resolve(&mut self, wanted: &u32, _now: Instant) -> Next<i32> {
///         match wanted.cmp(&self.workers) as i32 {
///             0 => Next::Idle,
///             change => Next::Run(change),
///         }
///     }
///
///     async fn run(&mut self, cx: &Cx, change: &i32) -> stepclock::Result<()> {
///         cx.sleep(Duration::from_secs(10)).await?;
///         self.workers = self.workers.saturating_add_signed(*change);
///         Ok(())
///     }
/// }
///
/// let (mut pool, wanted) = (Pool { workers: 0 }, Watch::new(3));
/// let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     stepclock::reconcile(&mut pool, &wanted).run(cx).await
/// });
/// assert!(runner.run_for(Duration::from_secs(60)).is_pending());
/// wanted.set(2);
/// assert!(runner.run_for(Duration::from_secs(60)).is_pending());
/// drop(runner);
/// assert_eq!(pool.workers, 2);
/// ```
pub fn reconcile<'a, R: Resolver>(
    resolver: &'a mut R,
    remote: &'a Watch<R::Remote>,
) -> Reconcile<'a, R, future::Ready<Result<(), R::Error>>> {
    Reconcile {
        resolver,
        remote,
        source: future::ready(Ok(())),
        backoff: DEFAULT_BACKOFF,
        handle: ReconcileHandle::new(),
    }
}

/// A resolver, what it watches, and the rules for its loop. Made by [`reconcile`].
#[must_use = "a reconcile loop does nothing until it is run"]
pub struct Reconcile<'a, R: Resolver, S> {
    resolver: &'a mut R,
    remote: &'a Watch<R::Remote>,
    source: S,
    backoff: Backoff,
    handle: ReconcileHandle,
}

impl<'a, R, S> Reconcile<'a, R, S>
where
    R: Resolver,
    S: Future<Output = Result<(), R::Error>>,
{
    /// Sets the pauses before a failed operation is tried again.
    ///
    /// By default they double from 1 s to 5 minutes, with a jitter of a quarter.
    pub fn backoff(mut self, backoff: impl Into<Backoff>) -> Self {
        self.backoff = backoff.into();
        self
    }

    /// Sets the task that keeps the watch up to date. It runs beside the loop, and is cancelled
    /// when the loop ends.
    ///
    /// If it fails, the loop finishes the operation under way, and ends with the source's error.
    /// If it returns `Ok`, the loop goes on with the last value.
    pub fn source<F>(self, source: F) -> Reconcile<'a, R, F>
    where
        F: Future<Output = Result<(), R::Error>>,
    {
        Reconcile {
            resolver: self.resolver,
            remote: self.remote,
            source,
            backoff: self.backoff,
            handle: self.handle,
        }
    }

    /// A handle through which any thread can tell the loop to retry, skip or look again.
    pub fn handle(&self) -> ReconcileHandle {
        self.handle.clone()
    }

    /// Runs the loop until the resolver answers [`Next::Stop`].
    ///
    /// # Errors
    ///
    /// If the source fails, the resolver answers a failure with [`Recovery::Fail`], or the task is
    /// interrupted.
    #[track_caller]
    pub fn run(self, cx: &Cx) -> impl Future<Output = Result<(), R::Error>> {
        let caller = Caller::new(cx);
        async move {
            let source_error = Monitor::new(None);
            let feed = async {
                if let Attempt::Ended(Err(error)) = attempt(cx, Duration::MAX, self.source).await {
                    source_error.update(|slot| *slot = Some(error));
                }
                Ok(())
            };
            let driver = Driver::new(caller, self.resolver, self.backoff, self.handle);
            let drive = async {
                let result = driver.run(self.remote, &source_error).await;
                Err::<Infallible, _>(Ended(result))
            };
            // To the join, any end of the loop is an error: that cancels the source, and lets it
            // clean up. No end of the source is, so that it never tears an operation.
            let Err(Ended(result)) = cx.try_join(feed, drive).await;
            result
        }
    }
}

impl<R: Resolver, S> fmt::Debug for Reconcile<'_, R, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconcile")
            .field("backoff", &self.backoff)
            .finish_non_exhaustive()
    }
}

/// The loop's result.
struct Ended<E>(Result<(), E>);

impl<E: From<Interrupt>> From<Interrupt> for Ended<E> {
    fn from(interrupt: Interrupt) -> Self {
        Self(Err(interrupt.into()))
    }
}
