//! What a task sees of its runner.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::kernel::Shared;
use crate::point::{Answerer, Sleep, SleepUntil, Tick, Timer, Wait, YieldNow};
use crate::scope::{Pair, Race, Shield, TryJoin};
use crate::time::Span;
use crate::{Instant, Interrupt, Result, Snapshot, Subtask, Timeout};

/// A task's way to wait, to read the time, and to hear that it must stop.
///
/// # Yield points
///
/// [`tick`](Self::tick), [`yield_now`](Self::yield_now), [`sleep`](Self::sleep),
/// [`sleep_until`](Self::sleep_until), [`wait`](Self::wait) and [`io`](Self::io) are where a task
/// gives way. Once its scope is interrupted, each of them gives `Err(interrupt)`, every time. The
/// task decides what that means: pass it on with `?`, make its own error of it, or return `Ok`.
///
/// # Scopes
///
/// The runner, each [`timeout`](Self::timeout), [`shield`](Self::shield) and
/// [`subtask`](Self::subtask), each side of a [`race`](Self::race) or
/// [`try_join`](Self::try_join), and each [group](crate::TaskGroup) member is a scope. A runner has
/// only one `Cx`: **a yield point belongs to the innermost scope that is polling it**. So:
///
/// - A scope interrupts all that it polls, even a borrowed or shared future. To stop waiting
///   without interrupting, use a combinator such as `or` with a sleep.
/// - Outside its runner's step, on another thread say, a yield point belongs to the runner's own
///   scope, and reports cancellation once the task has ended. A scope or a group panics there.
/// - Interrupts, shields and `io` do not cross from one runner into another. Nest with `subtask`.
///
/// A scope that is still pending after the step that interrupted it is dropped, unless something
/// in it is shielded. So a bare `.await` on any other future cannot hang a timeout. It only
/// forfeits the chance to react.
#[derive(Clone)]
pub struct Cx {
    pub(crate) shared: Arc<Shared>,
}

impl Cx {
    /// Sleeps for one [poll interval](crate::TaskRunner::poll_interval), or until the next
    /// [`step`](crate::TaskRunner::step) by hand. This is the generator's `yield`.
    ///
    /// ```
    /// # use stepclock::TaskRunner;
    /// let mut runner = TaskRunner::new(async |cx| cx.tick().await);
    /// assert!(runner.step().is_pending());
    /// assert!(runner.step().is_ready());
    /// ```
    #[inline]
    #[track_caller]
    pub fn tick(&self) -> impl Future<Output = Result<()>> + Unpin + Send + Sync {
        Timer::<Tick>::new(&self.shared, 0)
    }

    /// Gives way until the next step, with no sleep.
    #[inline]
    #[track_caller]
    pub fn yield_now(&self) -> impl Future<Output = Result<()>> + Unpin + Send + Sync {
        Timer::<YieldNow>::new(&self.shared, 0)
    }

    /// Sleeps for `duration`, counted from the first poll. It yields at least once, even for zero.
    ///
    /// Stepping by hand does not end it early. [`Duration::MAX`] sleeps until an interrupt.
    #[inline]
    #[track_caller]
    pub fn sleep(
        &self,
        duration: Duration,
    ) -> impl Future<Output = Result<()>> + Unpin + Send + Sync {
        Timer::<Sleep>::new(&self.shared, Span::from(duration).nanos())
    }

    /// Sleeps until `at`. It yields at least once, even if that has passed.
    #[inline]
    #[track_caller]
    pub fn sleep_until(
        &self,
        at: Instant,
    ) -> impl Future<Output = Result<()>> + Unpin + Send + Sync {
        Timer::<SleepUntil>::new(&self.shared, at.nanos())
    }

    /// Waits for a future that another task will end, such as a channel or a lock.
    ///
    /// It never loses a value: when an interrupt comes, a pending `future` is polled a last time,
    /// and wins if it is ready. Otherwise it is dropped. One begun after the interrupt is never
    /// polled. A fake clock jumps freely meanwhile; see [`io`](Self::io) for one that must not.
    ///
    /// ```
    /// # use std::{future::pending, time::Duration};
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
    ///     cx.wait(pending::<()>()).await
    /// })
    /// .timeout(Duration::from_secs(60))
    /// .run();
    /// assert!(result.unwrap_err().is_timeout());
    /// ```
    #[inline]
    #[track_caller]
    pub fn wait<F: Future>(&self, future: F) -> impl Future<Output = Result<F::Output>> {
        Wait::new(&self.shared, Answerer::Task, future)
    }

    /// Waits for a future that the real world will end: a socket, a file, a process, a thread.
    ///
    /// On the real clock this is [`wait`](Self::wait). A fake clock does not jump while it is
    /// pending, for up to its [patience](crate::FakeClock::patience), so that a real answer is not
    /// overtaken by a fake timeout. A mock that sleeps on the clock does not hold it.
    #[inline]
    #[track_caller]
    pub fn io<F: Future>(&self, future: F) -> impl Future<Output = Result<F::Output>> {
        Wait::new(&self.shared, Answerer::World, future)
    }

    /// Interrupts `future`, and nothing around it, `limit` after it is first polled.
    ///
    /// The result is whatever `future` makes of the interrupt. It may clean up in a
    /// [`shield`](Self::shield), so this can take `limit` plus the grace. Afterwards,
    /// [`interrupt`](Self::interrupt) tells whether the caller is out of time as well.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// TaskRunner::with_clock(FakeClock::new(), async |cx| {
    ///     let attempt = cx.timeout(Duration::from_secs(5), cx.sleep(Duration::MAX)).await;
    ///     assert!(attempt.unwrap_err().is_timeout());
    ///     assert!(cx.interrupt().is_none());
    ///     cx.tick().await
    /// })
    /// .run()?;
    /// # stepclock::ok(())
    /// ```
    #[inline]
    pub fn timeout<F, T, E>(&self, limit: Duration, future: F) -> Timeout<'_, F>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt>,
    {
        Timeout::new(&self.shared, limit, future)
    }

    /// Holds back interrupts from outside while `future` runs, until the grace ends.
    ///
    /// This is how a task cleans up, or finishes a step that must not be torn. Timeouts set inside
    /// work as usual. The [grace](crate::TaskRunner::grace) counts from the interrupt, and further
    /// shields do not extend it. A shield does not hold back drops: `or`, `select!` and
    /// [`wait`](Self::wait) can drop it, where [`race`](Self::race) and groups would not.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let (clock, second) = (FakeClock::new(), Duration::from_secs(1));
    /// let result = TaskRunner::with_clock(clock.clone(), async |cx| {
    ///     let result = cx.sleep(Duration::MAX).await;
    ///     cx.shield(cx.sleep(second * 2)).await?;
    ///     result
    /// })
    /// .timeout(second * 10)
    /// .run();
    /// assert!(result.unwrap_err().is_timeout());
    /// assert_eq!(clock.elapsed(), second * 12);
    /// ```
    pub fn shield<F, T, E>(&self, future: F) -> impl Future<Output = Result<T, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt>,
    {
        Shield::new(&self.shared, future)
    }

    /// Runs `future` under a name, which snapshots, observers and messages show.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
    ///     cx.subtask("db", cx.sleep(Duration::MAX)).timeout(Duration::from_secs(5)).await
    /// })
    /// .run();
    /// assert_eq!(result.unwrap_err().task(), "db");
    /// ```
    pub fn subtask<F, T, E>(&self, name: impl Into<Cow<'static, str>>, future: F) -> Subtask<'_, F>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt>,
    {
        Subtask::new(&self.shared, name.into(), future)
    }

    /// Runs both, and gives both values or the first error.
    ///
    /// An error cancels the other side, which cleans up before this returns. If `a` fails without
    /// yielding, `b` never starts.
    pub fn try_join<A, B, E>(
        &self,
        a: impl Future<Output = Result<A, E>>,
        b: impl Future<Output = Result<B, E>>,
    ) -> impl Future<Output = Result<(A, B), E>>
    where
        E: From<Interrupt>,
    {
        Pair::<TryJoin, _, _, _, _, _>::new(&self.shared, a, b)
    }

    /// Runs both, and gives the first result, which is `a`'s in a tie.
    ///
    /// The other side is cancelled and cleans up before this returns. Its result is dropped. If
    /// `a` ends without yielding, `b` never starts.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let winner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
    ///     let mirror = async |name, secs| cx.sleep(Duration::from_secs(secs)).await.map(|()| name);
    ///     cx.race(mirror("far", 9), mirror("near", 2)).await
    /// })
    /// .run()?;
    /// assert_eq!(winner, "near");
    /// # stepclock::ok(())
    /// ```
    pub fn race<T, E>(
        &self,
        a: impl Future<Output = Result<T, E>>,
        b: impl Future<Output = Result<T, E>>,
    ) -> impl Future<Output = Result<T, E>>
    where
        E: From<Interrupt>,
    {
        Pair::<Race, _, _, _, _, _>::new(&self.shared, a, b)
    }

    /// The time on the runner's clock.
    #[inline]
    pub fn now(&self) -> Instant {
        self.shared.now()
    }

    /// The calendar time on the runner's clock, for timestamps.
    pub fn wall_time(&self) -> SystemTime {
        self.shared.clock.wall_time()
    }

    /// The earliest deadline of the scopes around the caller.
    ///
    /// A shield hides those outside it. There it is the end of the grace, once one is running.
    pub fn deadline(&self) -> Option<Instant> {
        let shared = &self.shared;
        if shared.frame.is_here() {
            shared.frame.deadline().if_ever()
        } else {
            shared.root_deadline.get().if_ever()
        }
    }

    /// Why the caller's scope is interrupted, if it is. A shield hides this until the grace ends.
    #[inline]
    pub fn interrupt(&self) -> Option<Interrupt> {
        self.shared.interrupt()
    }

    /// Says how the nearest named task is getting on, such as `2 of 3 received`.
    ///
    /// Snapshots and the messages of interrupts show the last note. Observers hear each change.
    /// An empty note clears the last one, unannounced.
    pub fn note(&self, note: impl Into<Cow<'static, str>>) {
        self.shared.note(note.into());
    }

    /// The nearest named task and the live tasks inside it, at a cost in proportion to those alone.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of_branch(&self.shared, self.shared.current_node())
    }
}

impl fmt::Debug for Cx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cx")
            .field("now", &self.now())
            .finish_non_exhaustive()
    }
}
