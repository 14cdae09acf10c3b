//! The state of the step that is running.

use std::task::Waker;

use super::presence::Presence;
use super::register::{Register, words};
use super::{NodeId, RosterId, Traits, Wants};
use crate::Instant;

/// The state of the running step, and of the innermost scope that is being polled in it.
///
/// Only the thread that is stepping writes here, so these are plain variables in all but type.
/// They are atomics because a [`Cx`](crate::Cx) may be shared with other threads, and relaxed
/// because the runner's `&mut self` already orders one step after another. On common processors
/// each access is an ordinary load or store. Any other thread learns from [`Self::is_here`] that
/// the frame is not its business.
pub(crate) struct Frame {
    presence: Register<Presence>,
    now: Register<Instant>,
    steps: Register<u64>,
    last_manual_step: Register<u64>,
    budget: Register<Budget>,

    waker: Register<WakerId>,
    deadline: Register<Instant>,
    grace_end: Register<Instant>,
    node: Register<NodeId>,
    roster: Register<RosterId>,

    wake_at: Register<Instant>,
    traits: Register<Traits>,
}

/// What a scope tells everything that it polls.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings {
    pub(crate) phase: Phase,
    /// The waker that the scope polls its body with.
    pub(crate) waker: WakerId,
    /// The earliest deadline that can interrupt the scope.
    pub(crate) deadline: Instant,
    /// The earliest end of grace among the scope and its ancestors, shielded or not.
    pub(crate) grace_end: Instant,
    /// The nearest named task.
    pub(crate) node: NodeId,
    pub(crate) roster: RosterId,
}

impl Surroundings {
    /// What lies around a runner's own scope.
    pub(crate) const OUTERMOST: Self = Self {
        phase: Phase::Running,
        waker: WakerId(0),
        deadline: Instant::NEVER,
        grace_end: Instant::NEVER,
        node: NodeId::ROOT,
        roster: RosterId::NONE,
    };
}

/// How far a scope is on its way to being stopped. It only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Running,
    /// Yield points report the interrupt, and shields hold it back.
    Interrupted,
    /// The grace is over: shields let the interrupt through, for this one last step.
    Expired,
}

/// Tells wakers apart without holding one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct WakerId(u64);

impl WakerId {
    #[inline]
    pub(crate) fn of(waker: &Waker) -> Self {
        Self(waker.data().addr() as u64)
    }
}

/// What a task or a group member may still do in this step without yielding.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Yield points and scopes that are ready at once.
    ready: u32,
    /// New yield points that report an interrupt. Far more than any orderly exit needs.
    reports: u32,
}

impl Budget {
    const FULL: Self = Self {
        ready: 128,
        reports: 65_536,
    };

    /// Takes one from what is left for being ready at once, unless that is used up.
    #[inline]
    pub(crate) fn spend(&mut self) -> bool {
        let had_any = self.ready > 0;
        self.ready -= u32::from(had_any);
        had_any
    }
}

impl Frame {
    pub(crate) fn new() -> Self {
        let outermost = Surroundings::OUTERMOST;
        Self {
            presence: Register::new(Presence::NOBODY),
            now: Register::new(Instant::ORIGIN),
            steps: Register::new(0),
            last_manual_step: Register::new(0),
            budget: Register::new(Budget::FULL),
            waker: Register::new(outermost.waker),
            deadline: Register::new(outermost.deadline),
            grace_end: Register::new(outermost.grace_end),
            node: Register::new(outermost.node),
            roster: Register::new(outermost.roster),
            wake_at: Register::new(Wants::NOTHING.at),
            traits: Register::new(Wants::NOTHING.traits),
        }
    }

    /// Opens a step on this thread. Only a `manual` one ends ticks early.
    #[inline]
    pub(crate) fn begin_step(&self, now: Instant, manual: bool) {
        let step = self.steps.get() + 1;
        self.presence.set(Presence::current());
        self.now.set(now);
        self.steps.set(step);
        if manual {
            self.last_manual_step.set(step);
        }
        self.budget.set(Budget::FULL);
        self.set_wants(Wants::NOTHING);
    }

    #[inline]
    pub(crate) fn end_step(&self) {
        self.presence.set(Presence::NOBODY);
    }

    /// Whether the caller is inside this runner's step.
    #[inline]
    pub(crate) fn is_here(&self) -> bool {
        self.presence.get().thread() == Presence::current()
    }

    /// Whether it is, and its scope is not interrupted, and the test kit is not watching.
    #[inline]
    pub(crate) fn is_routine(&self) -> bool {
        self.presence.get() == Presence::current()
    }

    /// Makes the rest of this step no routine one, so that yield points look for a trap.
    pub(crate) fn set_trapped(&self) {
        self.presence.set(self.presence.get().trapped());
    }

    /// When the step began. Whatever is due by then happens in it.
    #[inline]
    pub(crate) fn now(&self) -> Instant {
        self.now.get()
    }

    /// The number of the running step, or of the last one.
    #[inline]
    pub(crate) fn step(&self) -> u64 {
        self.steps.get()
    }

    #[inline]
    pub(crate) fn last_manual_step(&self) -> u64 {
        self.last_manual_step.get()
    }

    /// Whether the running step ends ticks early.
    #[inline]
    pub(crate) fn is_manual(&self) -> bool {
        self.last_manual_step() == self.step()
    }

    /// Refuses a scope or a group that is polled where no step of its runner can reach it.
    #[inline]
    pub(crate) fn assert_here(&self) {
        assert!(
            self.is_here(),
            "a stepclock scope or group was polled outside its runner's step; \
             give work on another thread or executor a `TaskRunner` of its own"
        );
    }

    #[inline]
    pub(crate) fn surroundings(&self) -> Surroundings {
        Surroundings {
            phase: self.phase(),
            waker: self.waker.get(),
            deadline: self.deadline(),
            grace_end: self.grace_end.get(),
            node: self.node(),
            roster: self.roster(),
        }
    }

    #[inline]
    pub(crate) fn set_surroundings(&self, surroundings: Surroundings) {
        self.presence
            .set(self.presence.get().with(surroundings.phase));
        self.waker.set(surroundings.waker);
        self.deadline.set(surroundings.deadline);
        self.grace_end.set(surroundings.grace_end);
        self.node.set(surroundings.node);
        self.roster.set(surroundings.roster);
    }

    /// Goes down a level, into `inside`, until the guard is dropped.
    #[inline]
    pub(crate) fn descend(&self, inside: Surroundings) -> Descent<'_> {
        let descent = Descent {
            frame: self,
            outside: self.surroundings(),
            wanted_outside: self.wants(),
        };
        self.set_surroundings(inside);
        self.set_wants(Wants::NOTHING);
        descent
    }

    /// Readies a group's level for a member whose surroundings are otherwise the group's.
    #[inline]
    pub(crate) fn begin_member(&self, node: NodeId, waker: &Waker) {
        self.set_node(node);
        self.waker.set(WakerId::of(waker));
        self.set_wants(Wants::NOTHING);
        self.refill_budget();
    }

    #[inline]
    pub(crate) fn set_node(&self, node: NodeId) {
        self.node.set(node);
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.presence.get().phase()
    }

    #[inline]
    pub(crate) fn is_interrupted(&self) -> bool {
        self.phase() != Phase::Running
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Instant {
        self.deadline.get()
    }

    #[inline]
    pub(crate) fn node(&self) -> NodeId {
        self.node.get()
    }

    #[inline]
    pub(crate) fn roster(&self) -> RosterId {
        self.roster.get()
    }

    pub(crate) fn set_roster(&self, roster: RosterId) {
        self.roster.set(roster);
    }

    /// Whether `waker` is the innermost scope's own, so that its every poll reaches the caller.
    #[inline]
    pub(crate) fn is_scopes_own(&self, waker: &Waker) -> bool {
        self.waker.get() == WakerId::of(waker)
    }

    /// What has been found pending so far, in this poll of the innermost scope.
    #[inline]
    pub(crate) fn wants(&self) -> Wants {
        Wants {
            at: self.wake_at.get(),
            traits: self.traits.get(),
        }
    }

    /// Whether this poll of the innermost scope has neither dropped wants nor opened a roster.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        !self.traits.get().has(Traits::STALE.and(Traits::ROSTERED))
    }

    #[inline]
    pub(crate) fn set_wants(&self, wants: Wants) {
        self.wake_at.set(wants.at);
        self.traits.set(wants.traits);
    }

    #[inline]
    pub(crate) fn add_wants(&self, wants: Wants) {
        self.set_wants(self.wants().and(wants));
    }

    #[inline]
    pub(crate) fn budget(&self) -> Budget {
        self.budget.get()
    }

    #[inline]
    pub(crate) fn set_budget(&self, budget: Budget) {
        self.budget.set(budget);
    }

    #[inline]
    pub(crate) fn refill_budget(&self) {
        self.budget.set(Budget::FULL);
    }

    #[inline]
    pub(crate) fn has_budget(&self) -> bool {
        self.budget().ready > 0
    }

    #[inline]
    pub(crate) fn spend_budget(&self) {
        let mut budget = self.budget();
        budget.spend();
        self.set_budget(budget);
    }

    pub(crate) fn reports_left(&self) -> u32 {
        self.budget().reports
    }

    pub(crate) fn set_reports_left(&self, reports: u32) {
        self.set_budget(Budget {
            reports,
            ..self.budget()
        });
    }

    /// Takes one from the allowance for reporting interrupts, unless it is used up.
    pub(crate) fn spend_report(&self) -> bool {
        let left = self.reports_left();
        self.set_reports_left(left.saturating_sub(1));
        left > 0
    }
}

/// Restores the level outside when it is dropped, in a panic too.
pub(crate) struct Descent<'a> {
    frame: &'a Frame,
    outside: Surroundings,
    wanted_outside: Wants,
}

impl Drop for Descent<'_> {
    #[inline]
    fn drop(&mut self) {
        self.frame.set_surroundings(self.outside);
        self.frame.set_wants(self.wanted_outside);
    }
}

words! {
    WakerId: |id: WakerId| id.0, WakerId;
    NodeId: |id: NodeId| id.0, NodeId;
    RosterId: |id: RosterId| u64::from(id.0), |word| RosterId(word as u32);
    Traits: |traits: Traits| u64::from(traits.0), |word| Traits(word as u32);
    Budget: |budget: Budget| u64::from(budget.reports) << 32 | u64::from(budget.ready),
        |word: u64| Budget { ready: word as u32, reports: (word >> 32) as u32 };
}
