//! What a task sees of its runner.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::kernel::Shared;
use crate::point::{Answerer, Sleep, SleepUntil, Tick, Timer, TryIo, Wait, YieldNow};
use crate::scope::{IntoSides, SameValue, Shield, SideBySide, Sides};
use crate::time::Span;
use crate::{CancelOn, Instant, Interrupt, Result, Snapshot, Subtask, Timeout};

/// A task's way to wait, to read the time, and to hear that it must stop.
///
/// # Yield points
///
/// [`tick`](Self::tick), [`yield_now`](Self::yield_now), [`sleep`](Self::sleep),
/// [`sleep_until`](Self::sleep_until), [`wait`](Self::wait), [`io`](Self::io) and
/// [`try_io`](Self::try_io) are where a task gives way. Once its scope is interrupted, each of them
/// gives `Err(interrupt)`, every time. The task decides what that means: pass it on with `?`, make
/// its own error of it, or return `Ok`.
///
/// # Scopes
///
/// The runner, each [`timeout`](Self::timeout), [`shield`](Self::shield),
/// [`cancel_on`](Self::cancel_on) and [`subtask`](Self::subtask), each side of a
/// [`race`](Self::race) or [`try_join`](Self::try_join), and each [group](crate::TaskGroup) member
/// is a scope. A runner has only one `Cx`: **a yield point belongs to the innermost scope that is
/// polling it**. So:
///
/// - A scope interrupts all that it polls, even a borrowed or shared future. To stop waiting
///   without interrupting, use a combinator such as `or` with a sleep.
/// - Outside its runner's step, on another thread say, a yield point belongs to the runner's own
///   scope, and reports cancellation once the task has ended. A scope or a group panics there.
/// - Interrupts, shields and `io` do not cross from one runner into another. Nest with `subtask`.
///
/// A scope that is still pending after the step that interrupted it is dropped, unless something in
/// it is shielded. So a bare `.await` on any other future cannot hang a timeout. The task is just
/// dropped there, with no chance to handle the interrupt.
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
    /// and wins if it is ready. Otherwise it is dropped. A `wait` that starts after the interrupt
    /// never polls its future. On the losing side of a [`race`](Self::race), `future` gets no last
    /// poll, so a message stays in its channel.
    ///
    /// A fake clock may jump while this is pending. To keep the clock still, use [`io`](Self::io).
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

    /// Waits for a future that does real I/O: a socket, a file, a process, a thread.
    ///
    /// On the real clock this is [`wait`](Self::wait). A fake clock does not jump while it is
    /// pending, for up to its [patience](crate::FakeClock::patience), so that a real answer is not
    /// overtaken by a fake timeout. If `future` is a mock that sleeps on the fake clock, the clock
    /// still jumps.
    ///
    /// For a call that can fail, use [`try_io`](Self::try_io). Here its error would be inside an
    /// `Ok`, which a retry, a join or a group takes for success.
    #[inline]
    #[track_caller]
    pub fn io<F: Future>(&self, future: F) -> impl Future<Output = Result<F::Output>> {
        Wait::new(&self.shared, Answerer::World, future)
    }

    /// [`io`](Self::io) for a call that can fail. It returns one `Result`: an interrupt is
    /// converted into the call's error type.
    ///
    /// ```
    /// # use std::{io, time::Duration};
    /// # use stepclock::{FakeClock, TaskRunner, retry};
    /// async fn get() -> io::Result<String> {
    ///     Err(io::ErrorKind::ConnectionRefused.into())
    /// }
    ///
    /// let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
    ///     retry(Duration::from_secs(1), || cx.try_io(get())).attempts(5).run(cx).await
    /// })
    /// .run();
    /// assert_eq!(result.unwrap_err().attempts(), 5);
    /// ```
    ///
    /// If a client's error cannot be made from an [`Interrupt`], convert it inside the call:
    /// `cx.try_io(async { anyhow::Ok(client.get(url).send().await?) })`.
    #[inline]
    #[track_caller]
    pub fn try_io<F, T, E>(&self, future: F) -> impl Future<Output = Result<T, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt> + 'static,
    {
        TryIo(Wait::new(&self.shared, Answerer::World, future))
    }

    /// Interrupts `future`, and nothing around it, `limit` after it is first polled.
    ///
    /// Returns the result of `future`, which decides how to handle the interrupt. `future` may
    /// clean up in a [`shield`](Self::shield), so the call can take `limit` plus the grace.
    /// Afterwards, [`interrupt`](Self::interrupt) tells whether the caller is out of time as well.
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

    /// Like [`timeout`](Self::timeout), but it interrupts `future` at `deadline`.
    pub fn timeout_at<F, T, E>(&self, deadline: Instant, future: F) -> Timeout<'_, F>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt>,
    {
        Timeout::at(&self.shared, deadline, future)
    }

    /// Cancels `future` when `signal` completes, and returns the result of `future`.
    ///
    /// The signal can be Ctrl-C, a cancellation token or a channel. Its output is dropped. If it has
    /// ended already, `future` never starts.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let copied = TaskRunner::with_clock(FakeClock::new(), async |cx| {
    ///     let copy = async {
    ///         let mut files = 0;
    ///         while cx.tick().await.is_ok() {
    ///             files += 1;
    ///         }
    ///         stepclock::ok(files)
    ///     };
    ///     cx.cancel_on(cx.sleep(Duration::from_millis(2500)), copy).await
    /// })
    /// .run()?;
    /// assert_eq!(copied, 2);
    /// # stepclock::ok(())
    /// ```
    pub fn cancel_on<S, F, T, E>(&self, signal: S, future: F) -> CancelOn<'_, S, F>
    where
        S: Future,
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt>,
    {
        CancelOn::new(&self.shared, signal, future)
    }

    /// Holds back interrupts from outside while `future` runs, until the grace ends.
    ///
    /// This is how a task cleans up, or finishes a step that must not be torn. Timeouts set inside
    /// work as usual. The [grace](crate::TaskRunner::grace) counts from the interrupt, and further
    /// shields do not extend it. A shield does not hold back drops: `or`, `select!` and
    /// [`wait`](Self::wait) can drop it, where [`race`](Self::race) and groups would not.
    ///
    /// If `future` fails, or is still running when the grace ends, the [`Interrupt`] says so.
    /// Return the error that started the clean-up, and not the shield's error. To undo steps,
    /// [`with_undo`](crate::with_undo) does all this for you.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let (clock, second) = (FakeClock::new(), Duration::from_secs(1));
    /// let result = TaskRunner::with_clock(clock.clone(), async |cx| {
    ///     let result = cx.sleep(Duration::MAX).await;
    ///     let cleaned = cx.shield(cx.sleep(second * 2)).await;
    ///     result.and(cleaned)
    /// })
    /// .timeout(second * 10)
    /// .run();
    /// assert!(result.unwrap_err().is_timeout());
    /// assert_eq!(clock.elapsed(), second * 12);
    /// ```
    #[track_caller]
    pub fn shield<F, T, E>(&self, future: F) -> impl Future<Output = Result<T, E>>
    where
        F: Future<Output = Result<T, E>>,
        E: From<Interrupt>,
    {
        Shield::new(&self.shared, Location::caller(), future)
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
    /// An error cancels the other side, which cleans up before this returns. That side's result is
    /// dropped; a [group](crate::TaskGroup) keeps them all. If `a` fails without yielding, `b` never
    /// starts.
    pub fn try_join<A, B, E>(
        &self,
        a: impl Future<Output = Result<A, E>>,
        b: impl Future<Output = Result<B, E>>,
    ) -> impl Future<Output = Result<(A, B), E>>
    where
        E: From<Interrupt>,
    {
        SideBySide::join(&self.shared, (a, b).into_sides())
    }

    /// [`try_join`](Self::try_join) for a tuple of up to eight futures, or a `Vec` of them. The
    /// values come in the same shape.
    ///
    /// Each step polls every side, so for hundreds use a [group](crate::TaskGroup).
    ///
    /// ```
    /// # use stepclock::{TaskRunner, ok};
    /// TaskRunner::new(async |cx| {
    ///     let all = cx.try_join_all((async { ok(1) }, async { ok("two") }, cx.yield_now()));
    ///     assert_eq!(all.await?, (1, "two", ()));
    ///     let squares = Vec::from_iter((1..4).map(async |n| ok(n * n)));
    ///     assert_eq!(cx.try_join_all(squares).await?, [1, 4, 9]);
    ///     ok(())
    /// })
    /// .run()?;
    /// # ok(())
    /// ```
    pub fn try_join_all<S, T, E>(
        &self,
        futures: impl IntoSides<S>,
    ) -> impl Future<Output = Result<T, E>>
    where
        S: Sides<E, Values = T>,
    {
        SideBySide::join(&self.shared, futures.into_sides())
    }

    /// Runs both, and gives the first result, which is `a`'s in a tie.
    ///
    /// The other side is cancelled and cleans up before this returns. Its result is dropped, so a
    /// [`wait`](Self::wait) in it takes nothing more from its channel. If `a` ends without yielding,
    /// `b` never starts.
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
        SideBySide::race(&self.shared, (a, b).into_sides())
    }

    /// [`race`](Self::race) for a tuple of up to eight futures, or a `Vec` of them. The first in
    /// the list wins a tie.
    ///
    /// Prefer it to nested races, where a value can win the inner race, lose the outer one, and be
    /// dropped. Each step polls every side.
    ///
    /// # Panics
    ///
    /// If the `Vec` is empty.
    #[track_caller]
    pub fn race_all<S, T, E>(
        &self,
        futures: impl IntoSides<S>,
    ) -> impl Future<Output = Result<T, E>>
    where
        S: Sides<E> + SameValue<T>,
    {
        SideBySide::race(&self.shared, futures.into_sides())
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
    /// Inside a shield, deadlines from outside the shield do not count. Once a grace has begun, its
    /// end counts in their place.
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

    /// Fails as a yield point would, but never yields. Call it before work that must not start once
    /// the task has been told to stop.
    ///
    /// # Errors
    ///
    /// If the caller's scope is interrupted.
    #[track_caller]
    pub fn check_interrupt(&self) -> Result<()> {
        match self.shared.interrupt() {
            Some(cause) => Err(self.shared.deliver(&cause, Location::caller())),
            None => Ok(()),
        }
    }

    /// Says how the nearest named task is getting on, such as `2 of 3 received`.
    ///
    /// Snapshots and the messages of interrupts show the last note. Observers hear each change. An
    /// empty note clears the last one, and observers are not told.
    pub fn note(&self, note: impl Into<Cow<'static, str>>) {
        self.shared.note(note.into());
    }

    /// A snapshot of the nearest named task and the live tasks inside it. Its cost depends only on
    /// the number of those tasks.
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
