//! The runner's own scope: all of a runner that does not depend on the type of its task.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use crate::clock::FakeTime;
use crate::interrupt::Reason;
use crate::kernel::{NodeId, Notifier, RosterId, Shared, Site, Surroundings, WakerId, Wants};
use crate::scope::{Scope, Turn};
use crate::sync::lock;
use crate::text::Text;
use crate::time::Span;
use crate::{EventKind, Instant, Interrupt, Snapshot, Status};

/// The most tasks that the message of a stall lists.
const STALL_SNAPSHOT_TASKS: usize = 50;

type Sleep = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) struct Root {
    pub(super) shared: Arc<Shared>,
    /// These two are the shared block's, one pointer nearer.
    bare_fake: Option<Arc<FakeTime>>,
    notifier: Arc<Notifier>,
    /// Sets the notifier.
    waker: Waker,
    /// Before this, and unless the notifier is set, a step need not go through the scope.
    calm_until: Instant,
    status: Status,
    scope: Scope,
    /// An interrupt that the next step must deliver.
    forced: Option<Box<Reason>>,
    /// The clock's sleep for whoever runs or awaits the runner, and when it ends.
    alarm: Option<(Instant, Sleep)>,
}

impl Root {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        shared.frame.set_wants(Wants::next_step(Site::UNKNOWN));
        Self {
            bare_fake: shared.bare_fake.clone(),
            notifier: shared.notifier.clone(),
            waker: shared.notifier.clone().into(),
            shared,
            calm_until: Instant::ORIGIN,
            status: Status::NotStarted,
            scope: Scope::new(),
            forced: None,
            alarm: None,
        }
    }

    pub(super) fn name(&self) -> Text {
        lock(&self.shared.tree).root_name.clone()
    }

    pub(super) fn status(&self) -> Status {
        self.status
    }

    pub(super) fn cause(&self) -> Option<&Interrupt> {
        self.scope.cause()
    }

    pub(super) fn set_timeout(&mut self, timeout: Span) {
        self.scope.set_timeout(timeout);
        if self.status != Status::NotStarted {
            self.notifier.notify();
        }
    }

    #[inline]
    pub(super) fn now(&self) -> Instant {
        match &self.bare_fake {
            Some(fake) => fake.now(),
            None => self.shared.ask_clock(),
        }
    }

    #[inline]
    pub(super) fn is_calm(&self, now: Instant) -> bool {
        now < self.calm_until && !self.notifier.is_set()
    }

    /// When a step will next have something to do.
    #[inline]
    pub(super) fn due(&self) -> Instant {
        if self.notifier.is_set() {
            Instant::ORIGIN
        } else {
            self.shared.frame.wants().at.min(self.interrupt_due())
        }
    }

    #[inline]
    fn interrupt_due(&self) -> Instant {
        match self.scope.cause() {
            Some(_) => Instant::NEVER,
            None => self.scope.deadline().min(self.shared.cancel_at()),
        }
    }

    /// Ready once a step is due, or `until` has come.
    pub(super) fn poll_idle(&mut self, until: Instant, context: &mut Context<'_>) -> Poll<()> {
        self.notifier.set_driver(context.waker());
        let at = self.due().min(until);
        if at <= self.shared.now() {
            return Poll::Ready(());
        }
        self.alarm.take_if(|(set_for, _)| *set_for != at);
        if at == Instant::NEVER {
            return Poll::Pending;
        }
        let clock = &self.shared.clock;
        let (_, sleep) = self
            .alarm
            .get_or_insert_with(|| (at, clock.sleep_until(at)));
        sleep.as_mut().poll(context).map(|()| self.alarm = None)
    }

    /// Has the next step interrupt the task for `reason`, or end its grace if it is stopping.
    pub(super) fn force(&mut self, reason: Reason) {
        self.forced = Some(Box::new(reason));
        self.notifier.notify();
    }

    /// Has the next step tell the task that it has stalled, with a snapshot of it as it is now.
    #[cold]
    pub(super) fn stall(&mut self, symptom: String) {
        let snapshot = Snapshot::take(&self.shared).abridged(STALL_SNAPSHOT_TASKS);
        self.force(Reason::Stalled { symptom, snapshot });
    }

    /// Ends the task, which `drop_task` must drop, and gives the interrupt that is its result.
    pub(super) fn abort(&mut self, drop_task: impl FnOnce()) -> Interrupt {
        let shared = self.shared.clone();
        let reason = Reason::Cancelled(None);
        self.scope.cancel(&shared, Surroundings::OUTERMOST, reason);
        let cause = self.scope.cause().cloned();
        let cause = cause.unwrap_or_else(|| shared.cause(NodeId::ROOT, Reason::Cancelled(None)));
        let location = shared.frame.wants().traits.site().location();
        let interrupt = cause.delivered(shared.recipient(NodeId::ROOT, location), true);
        shared.close_to_outsiders(Some(&cause), false);
        shared.notifier.notify();
        let step = Step(self);
        drop_task();
        step.end_with(&Err::<(), ()>(()));
        interrupt
    }

    pub(super) fn assert_unfinished(&self) {
        assert!(
            !self.status.is_finished(),
            "the runner of task {:?} was driven after it had finished ({}); \
             its result is handed out only once",
            self.name(),
            self.status,
        );
    }

    fn end(&mut self, status: Status) {
        let before = mem::replace(&mut self.status, status);
        let shared = &*self.shared;
        shared.frame.end_step();
        // So that any further call takes a full step, which finds that the task has ended.
        shared.frame.set_wants(Wants::next_step(Site::UNKNOWN));
        self.calm_until = Instant::ORIGIN;
        self.alarm = None;
        shared.notifier.disconnect();
        shared.close_to_outsiders(self.scope.cause(), true);
        self.scope.level().close();
        if before != Status::NotStarted {
            shared.task_ended(NodeId::ROOT, status);
        }
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        if !self.status.is_finished() {
            self.end(Status::Cancelled);
        }
    }
}

/// A step in progress. Only a panic drops one.
pub(super) struct Step<'a>(&'a mut Root);

impl<'a> Step<'a> {
    #[inline]
    pub(super) fn begin(root: &'a mut Root, now: Instant, manual: bool) -> Self {
        root.shared.frame.begin_step(now, manual);
        Self(root)
    }

    /// Polls the task past the root's scope, which is right only while that is calm.
    #[inline]
    pub(super) fn poll_directly<F: Future + ?Sized>(&self, task: Pin<&mut F>) -> Poll<F::Output> {
        let _entered = self.0.shared.spans.enter(NodeId::ROOT);
        task.poll(&mut Context::from_waker(&self.0.waker))
    }

    /// Whether a direct poll has left the scope nothing to do.
    #[inline]
    pub(super) fn is_settled(&self) -> bool {
        self.0.shared.frame.is_settled()
    }

    /// Polls the task through the root's scope.
    pub(super) fn poll<F: Future + ?Sized>(&mut self, task: Pin<&mut F>) -> Turn<F::Output> {
        if let Err(interrupt) = self.prepare() {
            return Turn::Doomed(interrupt);
        }
        let Root {
            shared,
            waker,
            scope,
            ..
        } = self.0;
        let _entered = shared.spans.enter(NodeId::ROOT);
        let mut context = Context::from_waker(waker);
        scope.poll(shared, Surroundings::OUTERMOST, task, &mut context)
    }

    /// Takes in what has happened since the last step. Fails if the task must never start.
    fn prepare(&mut self) -> Result<(), Interrupt> {
        let root = &mut *self.0;
        let (shared, scope) = (&*root.shared, &mut root.scope);
        let (frame, outermost) = (&shared.frame, Surroundings::OUTERMOST);
        let now = frame.now();

        if shared.trap.get().is_some() {
            frame.set_trapped();
        }
        // A direct poll leaves any roster that it opened in the frame.
        scope.level().adopt_roster(shared);
        frame.set_roster(RosterId::NONE);
        if scope.level().has_roster() {
            // These wakes are for the poll that follows, and must not ask for another step.
            shared.notifier.suppress();
            scope.level().wake_due(shared, None);
        }
        shared.notifier.clear();
        if shared.has_outsiders() {
            let outsiders = RosterId::OUTSIDERS;
            let due = lock(&shared.table).fire_due(outsiders, None, now, frame.is_manual());
            for waker in due {
                waker.wake();
            }
        }

        if root.status == Status::NotStarted {
            if shared.cancel_at() <= now {
                scope.cancel(shared, outermost, Reason::Cancelled(None));
            }
            if let Some(cause) = scope.cause() {
                return Err(cause.clone());
            }
            root.status = Status::Running;
            scope.start(shared);
            shared.root_deadline.set(scope.deadline());
            shared.announce(NodeId::ROOT, EventKind::Started);
        }
        shared.root_deadline.set(scope.deadline());

        // If the deadline came first, the scope finds that by itself, and it stays the cause.
        let cancel_at = shared.cancel_at();
        if cancel_at <= now && cancel_at < scope.deadline() {
            scope.cancel(shared, outermost, Reason::Cancelled(None));
        }
        if let Some(reason) = root.forced.take() {
            scope.end_grace();
            scope.cancel(shared, outermost, *reason);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn end(self) {
        self.0.shared.frame.end_step();
        mem::forget(self);
    }

    /// Ends a step that went through the scope, and sets the frame up for direct ones.
    pub(super) fn end_wanting(self, mut wants: Wants) {
        let root = &mut *self.0;
        let shared = &*root.shared;
        if let (Status::Running, Some(cause)) = (root.status, root.scope.cause()) {
            root.status = Status::Stopping;
            shared.close_to_outsiders(Some(cause), false);
        }
        let mut is_plain = root.scope.is_plain() && shared.trap.get().is_none();
        if shared.has_outsiders() {
            let summary = lock(&shared.table).summary(RosterId::OUTSIDERS);
            wants = wants.by(summary.wants.at);
            is_plain &= summary.members == 0;
        }
        shared.frame.set_wants(wants);
        shared.frame.set_surroundings(Surroundings {
            waker: WakerId::of(&root.waker),
            deadline: root.scope.deadline(),
            ..Surroundings::OUTERMOST
        });
        // Until then a step may poll the task directly, in the surroundings that were just set.
        root.calm_until = if is_plain {
            root.interrupt_due()
        } else {
            Instant::ORIGIN
        };
        self.end();
    }

    /// Ends the step and the task, which has been dropped.
    pub(super) fn end_with<T, E>(mut self, result: &Result<T, E>) {
        self.end_task(Status::of(result, self.0.scope.cause()));
        mem::forget(self);
    }

    fn end_task(&mut self, status: Status) {
        let root = &mut *self.0;
        if !root.status.is_finished() {
            root.scope.level().adopt_roster(&root.shared);
            root.end(status);
        }
    }
}

impl Drop for Step<'_> {
    #[cold]
    fn drop(&mut self) {
        self.end_task(Status::Failed);
    }
}
