//! The block that a runner shares with its task.

use std::any::Any;
use std::mem;
use std::panic::Location;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::frame::Frame;
use super::holds::Holds;
use super::notifier::Notifier;
use super::observers::Observers;
use super::register::Register;
use super::spans::Spans;
use super::table::Table;
use super::tree::Tree;
use super::{NodeId, RosterId, Trap};
use crate::clock::FakeTime;
use crate::interrupt::{Cause, CleanUp, Reason, Recipient};
use crate::random::Random;
use crate::sync::lock;
use crate::text::Text;
use crate::time::Span;
use crate::{Clock, EventKind, FakeClock, Instant, Interrupt, Status};

/// Everything that a [`Cx`](crate::Cx) reaches. An ordinary step uses only the frame and the clock.
pub(crate) struct Shared {
    pub(crate) frame: Frame,
    pub(crate) clock: Box<dyn Clock>,
    /// The clock again, where it is a bare fake one, to be read without a virtual call.
    pub(crate) bare_fake: Option<Arc<FakeTime>>,
    pub(crate) is_fake: bool,
    pub(crate) poll_interval: Register<Span>,
    pub(crate) default_grace: Register<Span>,
    /// The runner's own deadline, for callers outside the step.
    pub(crate) root_deadline: Register<Instant>,
    /// Counts group members that have ended: a sign that a busy run is not stalled.
    pub(crate) members_ended: Register<u64>,
    /// Counts deliveries of interrupts: a sign that a poll got somewhere.
    pub(crate) deliveries: Register<u64>,
    /// Counts the failures in interrupted scopes that the interrupt does not explain: a shield that
    /// fails or is cut off, and a group whose member has failed.
    pub(crate) own_failures: Register<u64>,

    pub(crate) notifier: Arc<Notifier>,
    cancel_at: AtomicU64,
    has_outsiders: AtomicBool,
    causes: Mutex<Causes>,
    /// In an `Arc` of its own, so that a scope's roster can close itself when it is dropped.
    pub(crate) table: Arc<Mutex<Table>>,
    pub(crate) holds: Holds,

    pub(crate) tree: Mutex<Tree>,
    has_notes: AtomicBool,
    pub(crate) observers: Observers,
    pub(crate) spans: Spans,
    pub(crate) jitter: Random,

    /// Set by the test kit: the source of the order in which groups poll their ready members.
    pub(crate) shuffle: OnceLock<Random>,
    /// Set by the test kit: the source of the order in which races and joins poll their sides.
    pub(crate) side_shuffle: OnceLock<Random>,
    /// Set by the test kit.
    pub(crate) trap: OnceLock<Box<Trap>>,
}

#[derive(Default)]
struct Causes {
    /// Why the innermost interrupted scope that is being polled was interrupted.
    innermost: Option<Interrupt>,
    /// Why the runner's own scope was.
    root: Option<Interrupt>,
    ended: bool,
}

impl Shared {
    pub(crate) fn new(clock: impl Clock) -> Self {
        let seed = clock.as_fake().map(|fake| fake.settings.seed);
        let bare_fake = (&clock as &dyn Any).downcast_ref::<FakeClock>();
        Self {
            frame: Frame::new(),
            bare_fake: bare_fake.map(|fake| fake.fake_time.clone()),
            is_fake: seed.is_some(),
            clock: Box::new(clock),
            poll_interval: Register::new(Duration::from_secs(1).into()),
            default_grace: Register::new(Duration::from_secs(30).into()),
            root_deadline: Register::new(Instant::NEVER),
            members_ended: Register::new(0),
            deliveries: Register::new(0),
            own_failures: Register::new(0),
            notifier: Arc::default(),
            cancel_at: AtomicU64::new(Instant::NEVER.nanos()),
            has_outsiders: AtomicBool::new(false),
            causes: Mutex::default(),
            table: Arc::new(Mutex::new(Table::new())),
            holds: Holds::default(),
            tree: Mutex::new(Tree::new()),
            has_notes: AtomicBool::new(false),
            observers: Observers::default(),
            spans: Spans::default(),
            jitter: seed.map_or_else(Random::unpredictable, Random::seeded),
            shuffle: OnceLock::new(),
            side_shuffle: OnceLock::new(),
            trap: OnceLock::new(),
        }
    }

    /// Reads the clock, which may have moved since the step began.
    #[inline]
    pub(crate) fn now(&self) -> Instant {
        match &self.bare_fake {
            Some(fake) => fake.now(),
            None => self.ask_clock(),
        }
    }

    /// Reading a real clock costs far more than this call, so the fake one gets the short path.
    #[cold]
    pub(crate) fn ask_clock(&self) -> Instant {
        self.clock.now().min(Instant::LAST)
    }

    /// The moment from which a wait of `span` that begins now counts. A wait of zero counts from
    /// the start of the step, so that it is over even on a clock that runs.
    #[inline]
    pub(crate) fn start_of(&self, span: Span) -> Instant {
        if span == Span::ZERO {
            self.frame.now()
        } else {
            self.now()
        }
    }

    /// The nearest named task around the caller.
    pub(crate) fn current_node(&self) -> NodeId {
        if self.frame.is_here() {
            self.frame.node()
        } else {
            NodeId::ROOT
        }
    }

    pub(crate) fn cancel_after(&self, delay: Duration) {
        self.cancel_at
            .fetch_min((self.now() + delay).nanos(), SeqCst);
        self.notifier.notify();
    }

    pub(crate) fn cancel_at(&self) -> Instant {
        Instant::from_nanos(self.cancel_at.load(SeqCst))
    }

    pub(super) fn announce_outsider(&self) {
        self.has_outsiders.store(true, SeqCst);
        self.notifier.notify();
    }

    /// Whether a yield point has ever been pending outside the step.
    pub(crate) fn has_outsiders(&self) -> bool {
        self.has_outsiders.load(SeqCst)
    }

    /// A new cause, for interrupting a scope in the task `node`.
    #[cold]
    pub(crate) fn cause(&self, node: NodeId, reason: Reason) -> Interrupt {
        let Recipient { task, note, .. } = self.recipient(node, None);
        let cause = Cause {
            task: task.unwrap_or_default(),
            reason,
            fake_time: self.is_fake,
            slow_io: self.is_fake.then(|| self.holds.slow_io()).flatten(),
            clean_up: CleanUp::default(),
        };
        let recipient = Recipient {
            note,
            ..Recipient::default()
        };
        Interrupt::new(cause, recipient)
    }

    pub(crate) fn recipient(
        &self,
        node: NodeId,
        location: Option<&'static Location<'static>>,
    ) -> Recipient {
        let tree = lock(&self.tree);
        Recipient {
            task: Some(tree.name(node).clone()),
            note: tree.note(node).cloned(),
            location,
        }
    }

    /// Why the caller's scope is interrupted, if it is.
    #[inline]
    pub(crate) fn interrupt(&self) -> Option<Interrupt> {
        if self.frame.is_routine() {
            None
        } else {
            self.look_up_interrupt()
        }
    }

    /// Inside the step that is the innermost cause. Outside it, that of the runner's own scope.
    #[cold]
    fn look_up_interrupt(&self) -> Option<Interrupt> {
        let causes = lock(&self.causes);
        if self.frame.is_here() {
            let cause = causes.innermost.as_ref();
            return cause.filter(|_| self.frame.is_interrupted()).cloned();
        }
        let (root, ended) = (causes.root.clone(), causes.ended);
        drop(causes);
        if ended && root.as_ref().is_none_or(|cause| !cause.is_cancelled()) {
            return Some(self.cause(NodeId::ROOT, Reason::cancelled_because("it has ended")));
        }
        root
    }

    /// `cause`, as the yield point at `location` reports it.
    #[cold]
    pub(crate) fn deliver(
        &self,
        cause: &Interrupt,
        location: &'static Location<'static>,
    ) -> Interrupt {
        if self.frame.is_here() {
            self.deliveries.set(self.deliveries.get() + 1);
        }
        cause.delivered(self.recipient(self.current_node(), Some(location)), false)
    }

    /// Makes `cause` the one that yield points report, and gives back the one it replaces.
    #[cold]
    pub(crate) fn swap_cause(&self, cause: Option<Interrupt>) -> Option<Interrupt> {
        mem::replace(&mut lock(&self.causes).innermost, cause)
    }

    pub(crate) fn has_ended(&self) -> bool {
        lock(&self.causes).ended
    }

    /// Tells the yield points outside the step that the runner is interrupted, or has `ended`.
    pub(crate) fn close_to_outsiders(&self, cause: Option<&Interrupt>, ended: bool) {
        let mut causes = lock(&self.causes);
        causes.root = cause.cloned();
        causes.ended = ended;
        drop(causes);
        let wakers = lock(&self.table).close(RosterId::OUTSIDERS);
        for waker in wakers {
            waker.wake();
        }
    }

    pub(crate) fn note(&self, note: Text) {
        let node = self.current_node();
        if note.is_empty() {
            return self.forget_note(node);
        }
        let mut tree = lock(&self.tree);
        if tree.note(node) == Some(&note) {
            return;
        }
        let is_heard = self.observers.any() || self.spans.are_wanted();
        let announced = is_heard.then(|| note.clone());
        tree.set_note(node, Some(note));
        self.has_notes.store(true, Relaxed);
        drop(tree);
        if let Some(note) = announced {
            self.announce(node, EventKind::Noted(&note));
        }
    }

    #[inline]
    pub(crate) fn announce(&self, node: NodeId, kind: EventKind<'_>) {
        if self.observers.any() {
            self.observers.tell(self, node, kind);
        }
        if self.spans.are_wanted() {
            self.spans.record(&self.tree, node, kind);
        }
    }

    #[inline]
    pub(crate) fn task_ended(&self, node: NodeId, status: Status) {
        self.announce(node, EventKind::Finished(status));
        self.forget_note(node);
    }

    #[inline]
    fn forget_note(&self, node: NodeId) {
        if self.has_notes.load(Relaxed) {
            let mut tree = lock(&self.tree);
            self.has_notes.store(tree.set_note(node, None) > 0, Relaxed);
        }
    }
}
