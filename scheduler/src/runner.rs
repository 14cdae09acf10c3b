//! Owning a task, and driving it.

mod canceller;
mod fake_run;
mod root;
mod tokio_budget;
mod watchdog;

use std::borrow::Cow;
use std::fmt;
use std::future::{self, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use crate::interrupt::Reason;
use crate::kernel::Shared;
use crate::scope::Polled;
use crate::sync::lock;
use crate::{Clock, Cx, Event, FakeClock, Instant, Interrupt, Snapshot, Status, SystemClock};
pub use canceller::Canceller;
use fake_run::{FakeRun, Next};
use root::{Root, Step};
use watchdog::Watchdog;

/// Owns a task: steps it by hand, runs it to the end, or is awaited for its result.
///
/// A task is an async function of [`&Cx`](Cx) that returns `Result<T, E>`, where
/// `E: From<Interrupt>`. It may borrow, and need not be `Send`. None of it runs before the runner
/// is first driven.
///
/// | To                                   | Call                                             |
/// |--------------------------------------|--------------------------------------------------|
/// | step it as a generator               | [`step`](Self::step)                             |
/// | block until it ends                  | [`run`](Self::run), [`run_for`](Self::run_for)   |
/// | run it on any executor               | `.await`                                         |
/// | test it there on a fake clock        | [`run_async`](Self::run_async)                   |
/// | drive it from a host loop of your own | [`step_due`](Self::step_due), then sleep for [`next_wake`](Self::next_wake) or until [the waker](Self::set_waker) is woken |
///
/// These can be mixed freely.
///
/// ```
/// use std::task::Poll;
/// use stepclock::{Cx, TaskRunner};
///
/// async fn countdown(cx: &Cx, from: u32) -> stepclock::Result<&'static str> {
///     for _ in 0..from {
///         cx.tick().await?;
///     }
///     Ok("lift-off")
/// }
///
/// let mut runner = TaskRunner::new(async |cx| countdown(cx, 1).await);
/// assert!(runner.step().is_pending());
/// assert_eq!(runner.step(), Poll::Ready(Ok("lift-off")));
/// ```
///
/// # Panics
///
/// The result is handed out once, and driving the runner after that panics. A panic in the task
/// passes through to whoever drives it, and leaves [`Status::Failed`].
#[must_use = "a task does nothing unless its runner is driven"]
pub struct TaskRunner<F: Future + ?Sized> {
    // First, so that the task has cleaned up by the time the root reports its end.
    task: Option<Pin<Box<F>>>,
    /// A result that `start` or `abort` reached, for the next step to hand out.
    kept: Option<F::Output>,
    root: Root,
}

/// A runner of any `Send` task, for fields and collections. See [`TaskRunner::boxed`].
pub type BoxRunner<'a, T, E = Interrupt> =
    TaskRunner<dyn Future<Output = Result<T, E>> + Send + 'a>;

/// A runner of any task. See [`TaskRunner::boxed_local`].
pub type LocalBoxRunner<'a, T, E = Interrupt> = TaskRunner<dyn Future<Output = Result<T, E>> + 'a>;

// The type here only gives the constructors a home. They return runners of the task's own future.
impl TaskRunner<future::Pending<()>> {
    /// A runner of `task` on the real clock.
    pub fn new<T, E: From<Interrupt>>(
        task: impl AsyncFnOnce(&Cx) -> Result<T, E>,
    ) -> TaskRunner<impl Future<Output = Result<T, E>>> {
        Self::with_clock(SystemClock, task)
    }

    /// A runner of `task` that takes its time and its sleep from `clock`.
    pub fn with_clock<T, E: From<Interrupt>>(
        clock: impl Clock,
        task: impl AsyncFnOnce(&Cx) -> Result<T, E>,
    ) -> TaskRunner<impl Future<Output = Result<T, E>>> {
        let shared = Arc::new(Shared::new(clock));
        let root = Root::new(shared.clone());
        let cx = Cx { shared };
        TaskRunner {
            task: Some(Box::pin(async move { task(&cx).await })),
            kept: None,
            root,
        }
    }
}

impl<'a, T, E: From<Interrupt>> BoxRunner<'a, T, E> {
    /// A boxed runner of a task that owns its [`Cx`].
    ///
    /// Use it in a function that is generic over the task. There the compiler cannot tell that the
    /// future of an `async` closure is `Send`, so [`boxed`](TaskRunner::boxed) does not compile.
    ///
    /// ```
    /// use stepclock::{BoxRunner, Cx, SystemClock};
    ///
    /// fn launch<F>(task: impl FnOnce(Cx) -> F + Send + 'static) -> BoxRunner<'static, ()>
    /// where
    ///     F: Future<Output = stepclock::Result<()>> + Send + 'static,
    /// {
    ///     BoxRunner::from_fn(SystemClock, task).name("plugin")
    /// }
    ///
    /// assert_eq!(launch(async |cx| cx.yield_now().await).run(), Ok(()));
    /// ```
    pub fn from_fn<F>(clock: impl Clock, task: impl FnOnce(Cx) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Result<T, E>> + Send + 'a,
    {
        let shared = Arc::new(Shared::new(clock));
        let root = Root::new(shared.clone());
        Self {
            task: Some(Box::pin(async move { task(Cx { shared }).await })),
            kept: None,
            root,
        }
    }
}

impl<F: Future<Output = Result<T, E>>, T, E> TaskRunner<F> {
    /// Erases the task's type.
    ///
    /// ```
    /// # use stepclock::{BoxRunner, TaskRunner};
    /// let mut runners: Vec<BoxRunner<()>> = vec![
    ///     TaskRunner::new(async |cx| cx.tick().await).boxed(),
    ///     TaskRunner::new(async |_| Ok(())).boxed(),
    /// ];
    /// runners.retain_mut(|runner| runner.step().is_pending());
    /// assert_eq!(runners.len(), 1);
    /// ```
    pub fn boxed<'a>(self) -> BoxRunner<'a, T, E>
    where
        F: Send + 'a,
    {
        TaskRunner {
            task: self.task.map(|task| task as _),
            kept: self.kept,
            root: self.root,
        }
    }

    /// Erases the type of a task that is not `Send`.
    pub fn boxed_local<'a>(self) -> LocalBoxRunner<'a, T, E>
    where
        F: 'a,
    {
        TaskRunner {
            task: self.task.map(|task| task as _),
            kept: self.kept,
            root: self.root,
        }
    }
}

impl<F: Future + ?Sized> TaskRunner<F> {
    /// Names the task in messages and snapshots. The default is `main`.
    pub fn name(self, name: impl Into<Cow<'static, str>>) -> Self {
        lock(&self.root.shared.tree).root_name = name.into();
        self
    }

    /// Interrupts the task this long after it is first driven. The default is never.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.root.set_timeout(timeout.into());
        self
    }

    /// Sets how long [shields](Cx::shield) may go on after an interrupt. The default is 30 s.
    ///
    /// It applies to every scope in the task that does not set its own grace.
    pub fn grace(self, grace: Duration) -> Self {
        self.root.shared.default_grace.set(grace.into());
        self
    }

    /// Sets the length of a [`tick`](Cx::tick). The default is 1 s.
    pub fn poll_interval(self, interval: Duration) -> Self {
        self.root.shared.poll_interval.set(interval.into());
        self
    }

    /// Adds an observer, which hears each named task start, note and finish.
    ///
    /// It is called inside the step, so it must not block.
    ///
    /// ```
    /// # use std::sync::mpsc;
    /// # use stepclock::TaskRunner;
    /// let (log, lines) = mpsc::channel();
    /// TaskRunner::new(async |cx| cx.subtask("db", cx.yield_now()).await)
    ///     .on_event(move |event| log.send(event.to_string()).unwrap())
    ///     .run()?;
    /// assert_eq!(
    ///     Vec::from_iter(lines.try_iter()),
    ///     ["main: started", "main/db: started", "main/db: succeeded", "main: succeeded"],
    /// );
    /// # stepclock::ok(())
    /// ```
    pub fn on_event(self, observer: impl Fn(&Event<'_>) + Send + Sync + 'static) -> Self {
        self.root.shared.observers.add(Arc::new(observer));
        self
    }

    /// How long a host loop may sleep before it calls [`step_due`](Self::step_due).
    ///
    /// Zero if the task is new or has been woken. `None` if the task waits only for an outside
    /// event, or if the result has been handed out.
    pub fn next_wake(&self) -> Option<Duration> {
        if self.root.status().is_finished() {
            return self.kept.as_ref().map(|_| Duration::ZERO);
        }
        let due = self.root.due().if_ever()?;
        Some(due - self.root.now())
    }

    /// Sets the waker that tells a host loop of an outside event, such as I/O or a cancellation.
    pub fn set_waker(&mut self, waker: Waker) {
        self.root.shared.notifier.set_host(waker);
    }

    /// Interrupts the task in the next step. If it has not started, it never will.
    ///
    /// Go on driving the runner, so that the task can clean up.
    pub fn cancel(&mut self) {
        self.cancel_after(Duration::ZERO);
    }

    /// Cancels the task once `delay` has passed from now. After several calls, the earliest time
    /// applies.
    pub fn cancel_after(&mut self, delay: Duration) {
        self.root.shared.cancel_after(delay);
    }

    /// A handle that cancels the task from any thread.
    pub fn canceller(&self) -> Canceller {
        Canceller::new(self.root.shared.clone())
    }

    /// How far the task has come, or how it ended.
    pub fn status(&self) -> Status {
        self.root.status()
    }

    /// The tree of live tasks, and what each waits for.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::take(&self.root.shared)
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.root.shared
    }

    /// Why the runner's own scope was interrupted, if it was.
    pub(crate) fn cause(&self) -> Option<&Interrupt> {
        self.root.cause()
    }

    /// Has the next step find that the task's time is up.
    pub(crate) fn time_out_now(&mut self) {
        let elapsed = self.root.now().since(Instant::ORIGIN);
        self.root.force(Reason::TimedOut(elapsed));
    }
}

impl<F, T, E> TaskRunner<F>
where
    F: Future<Output = Result<T, E>> + ?Sized,
    E: From<Interrupt>,
{
    /// Runs the task to its first yield point. A second call does nothing.
    ///
    /// If the task ends there and then, its result is kept for the next step.
    pub fn start(&mut self) {
        if self.status() == Status::NotStarted
            && let Poll::Ready(result) = self.step_due()
        {
            self.kept = Some(result);
        }
    }

    /// Takes one step, which ends every pending [`tick`](Cx::tick).
    ///
    /// It never blocks, sleeps or moves a clock. On a new runner it only starts the task, so a
    /// task with N ticks takes N + 1 steps.
    #[inline]
    pub fn step(&mut self) -> Poll<Result<T, E>> {
        tokio_budget::lifted(|| self.take_step(self.root.now(), true))
    }

    /// Takes a step if anything is due or has been woken. It ends no tick early.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use stepclock::{FakeClock, TaskRunner};
    /// let clock = FakeClock::new();
    /// let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| cx.tick().await);
    /// while runner.step_due().is_pending() {
    ///     clock.advance(runner.next_wake().unwrap());
    /// }
    /// assert_eq!(clock.elapsed(), Duration::from_secs(1));
    /// ```
    #[inline]
    pub fn step_due(&mut self) -> Poll<Result<T, E>> {
        tokio_budget::lifted(|| self.take_due_step())
    }

    #[inline]
    fn take_due_step(&mut self) -> Poll<Result<T, E>> {
        let now = self.root.now();
        if now < self.root.due() {
            return Poll::Pending;
        }
        self.take_step(now, false)
    }

    /// Drives the task to its end, and blocks this thread while nothing is due.
    ///
    /// A [fake clock](crate::FakeClock) jumps to each next wake instead.
    pub fn run(&mut self) -> Result<T, E> {
        loop {
            if let Poll::Ready(result) = self.run_for(Duration::MAX) {
                return result;
            }
        }
    }

    /// Like [`run`](Self::run), until `duration` has passed on the clock.
    ///
    /// What is due exactly then still happens. A fake clock is left at exactly that time, unless
    /// the task ends first.
    pub fn run_for(&mut self, duration: Duration) -> Poll<Result<T, E>> {
        let until = self.root.now() + duration;
        match FakeRun::new(&self.root, until) {
            Some(run) => futures_lite::future::block_on(self.run_fake(run, false)),
            None => async_io::block_on(poll_fn(|context| {
                tokio_budget::lifted(|| self.poll_until(until, context))
            })),
        }
    }

    /// [`run`](Self::run) without blocking, for an async test.
    ///
    /// Unlike awaiting the runner itself, it makes a fake clock jump.
    pub async fn run_async(&mut self) -> Result<T, E> {
        while let Some(run) = FakeRun::new(&self.root, Instant::NEVER) {
            if let Poll::Ready(result) = self.run_fake(run, true).await {
                return result;
            }
        }
        self.await
    }

    /// Drops the task at once, with no clean-up but its destructors, as dropping the runner does.
    ///
    /// The next step gives an interrupt that [`was_dropped`](Interrupt::was_dropped).
    pub fn abort(&mut self) {
        if !self.status().is_finished() {
            let interrupt = self.root.abort(|| self.task = None);
            self.kept = Some(Err(interrupt.into()));
        }
    }

    /// In most steps the root's scope has nothing to do, and the task is polled directly.
    #[inline]
    fn take_step(&mut self, now: Instant, manual: bool) -> Poll<Result<T, E>> {
        let Some(task) = self.task.as_mut().filter(|_| self.root.is_calm(now)) else {
            return self.take_full_step(now, manual);
        };
        let step = Step::begin(&mut self.root, now, manual);
        match step.poll_directly(task.as_mut()) {
            Poll::Pending if step.is_settled() => {
                step.end();
                Poll::Pending
            }
            polled => Self::complete_step(&mut self.task, step, polled),
        }
    }

    #[cold]
    #[inline(never)]
    fn take_full_step(&mut self, now: Instant, manual: bool) -> Poll<Result<T, E>> {
        if let Some(result) = self.kept.take() {
            return Poll::Ready(result);
        }
        self.root.assert_unfinished();
        let step = Step::begin(&mut self.root, now, manual);
        Self::complete_step(&mut self.task, step, Poll::Pending)
    }

    /// Polls the task through the root's scope, unless it has already given its result.
    #[cold]
    #[inline(never)]
    fn complete_step(
        task: &mut Option<Pin<Box<F>>>,
        mut step: Step<'_>,
        polled: Poll<Result<T, E>>,
    ) -> Poll<Result<T, E>> {
        let polled = match (polled, task.as_mut()) {
            (Poll::Pending, Some(task)) => step.poll(task.as_mut()).settle(),
            (polled, _) => polled.into(),
        };
        match polled {
            Polled::Pending(wants) => {
                step.end_wanting(wants);
                Poll::Pending
            }
            Polled::Ready(result) => {
                *task = None;
                step.end_with(&result);
                Poll::Ready(result)
            }
        }
    }

    /// Takes one step at most, so that a busy task still gives way to the executor.
    fn poll_until(
        &mut self,
        until: Instant,
        context: &mut Context<'_>,
    ) -> Poll<Poll<Result<T, E>>> {
        let is_last = until != Instant::NEVER && self.root.now() >= until;
        let polled = self.take_due_step();
        if polled.is_ready() || is_last {
            return Poll::Ready(polled);
        }
        ready!(self.root.poll_idle(until, context));
        context.waker().wake_by_ref();
        Poll::Pending
    }

    /// Runs the task until it ends, or until the test kit's trap has stopped it.
    ///
    /// A clock that is not fake cannot tell a stall, so `limits` stands in for a fake one's.
    pub(crate) async fn run_for_kit(
        &mut self,
        limits: &FakeClock,
        polite: bool,
    ) -> Poll<Result<T, E>> {
        if let Some(run) = FakeRun::new(&self.root, Instant::NEVER) {
            return self.run_fake(run, polite).await;
        }
        let mut watchdog = Watchdog::new(limits);
        loop {
            if let Poll::Ready(result) = self.step_due() {
                return Poll::Ready(result);
            }
            if self.is_stopped_by_kit() {
                return Poll::Pending;
            }
            watchdog.until_due(&mut self.root).await;
        }
    }

    fn is_stopped_by_kit(&self) -> bool {
        let trap = self.root.shared.trap.get();
        trap.is_some_and(|trap| trap.has_stopped())
    }

    /// A `polite` run shares an executor, whose other tasks get a turn before time moves on.
    async fn run_fake(&mut self, mut run: FakeRun, polite: bool) -> Poll<Result<T, E>> {
        loop {
            if let Poll::Ready(result) = self.step_due() {
                return Poll::Ready(result);
            }
            if self.is_stopped_by_kit() {
                return Poll::Pending;
            }
            if polite && run.should_give_way(&self.root) {
                futures_lite::future::yield_now().await;
            }
            match run.plan(&mut self.root) {
                Next::Step => {}
                Next::Wait => run.wait(&self.root.shared).await,
                Next::Return => return Poll::Pending,
            }
        }
    }
}

impl<F: Future + ?Sized> Unpin for TaskRunner<F> {}

/// Awaiting a runner drives it on any executor. That never moves a fake clock.
impl<F, T, E> Future for TaskRunner<F>
where
    F: Future<Output = Result<T, E>> + ?Sized,
    E: From<Interrupt>,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(self.get_mut().poll_until(Instant::NEVER, context))
    }
}

impl<F: Future + ?Sized> fmt::Debug for TaskRunner<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskRunner")
            .field("name", &self.root.name())
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}
