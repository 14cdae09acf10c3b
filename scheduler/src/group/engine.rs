//! One poll of a running group: who gets a turn, and in which order.

mod commands;
mod ending;
mod turn;

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;
use std::{mem, panic};

use super::agenda::Agenda;
use super::edges::Edges;
use super::id::GroupId;
use super::mailbox::Port;
use super::members::Members;
use super::report::NAMES_IN_A_MESSAGE;
use super::wakes::Wakes;
use super::{Report, Settings, SkipCause, TaskGroup, TaskId};
use crate::interrupt::Reason;
use crate::kernel::{Phase, RosterId, Shared, Surroundings, Traits, Wants};
use crate::sync::lock;
use crate::text::Text;
use crate::{Instant, Interrupt};

/// How many members are pulled into the cache together, before they are polled.
const BATCH: usize = 32;

pub(super) struct Engine<'c, 'a, T, E> {
    shared: &'c Shared,
    id: GroupId,
    settings: Settings,
    members: Members<'c, 'a, T, E>,
    unstarted: usize,
    running: usize,

    edges: Edges,
    /// For any member, the submitted ones that wait for it.
    late_dependents: BTreeMap<TaskId, Vec<TaskId>>,
    /// Members whose last dependency has ended in this round.
    freed: Vec<u32>,
    /// Members that wait only for room under the limit, or for the next round.
    ready: VecDeque<u32>,

    agenda: Agenda,
    wakes: Wakes,
    /// Running members that are to get a turn in this poll.
    due: Vec<u32>,
    /// What surrounds the group in this poll.
    around: Surroundings,

    port: Option<Port<'a, T, E>>,
    /// No further task can be submitted.
    is_sealed: bool,
    is_paused: bool,
    /// Once set, nothing starts.
    halted: Option<SkipCause>,
    /// When the running members are to be cancelled, and why.
    cancellation: Option<(Instant, Reason)>,
    first_failure: Option<TaskId>,
    failures: usize,
    /// The notes of the first few members that the parent's interrupt found running.
    last_notes: Vec<(TaskId, Text)>,
    panic: Option<Box<dyn Any + Send>>,
}

impl<'c, 'a, T, E: From<Interrupt>> Engine<'c, 'a, T, E> {
    pub(super) fn new(shared: &'c Shared, group: TaskGroup<'a, T, E>) -> Self {
        let unstarted = group.slots.len();
        let edges = Edges::new(unstarted, group.needs);
        let members = Members::new(shared, group.id, group.slots, group.names);
        let wake_list = group.port.as_ref().map(|port| port.mailbox().wakes.clone());
        Self {
            shared,
            id: group.id,
            settings: group.settings,
            freed: members.indices().filter(|&m| edges.is_free(m)).collect(),
            members,
            unstarted,
            running: 0,
            edges,
            late_dependents: BTreeMap::new(),
            ready: VecDeque::new(),
            agenda: Agenda::default(),
            wakes: Wakes::new(wake_list.unwrap_or_default()),
            due: Vec::new(),
            around: Surroundings::OUTERMOST,
            is_sealed: group.port.is_none(),
            port: group.port,
            is_paused: false,
            halted: None,
            cancellation: None,
            first_failure: None,
            failures: 0,
            last_notes: Vec::new(),
            panic: None,
        }
    }

    /// What the group wants, or `None` once it has ended.
    pub(super) fn poll(&mut self, waker: &Waker) -> Option<Wants> {
        let frame = &self.shared.frame;
        self.wakes.take_due(waker, &mut self.due);
        let before = mem::replace(&mut self.around, frame.surroundings());
        let _descent = frame.descend(Surroundings {
            roster: RosterId::NONE,
            ..self.around
        });
        if self.around.phase != before.phase {
            self.pass_interrupt_on();
        }
        self.agenda
            .take_due(frame.now(), frame.is_manual(), &self.members, &mut self.due);

        // Each member has a budget of its own, and each round after the first costs the parent.
        let mut budget = frame.budget();
        let mut is_first_round = true;
        loop {
            self.serve_due();
            self.queue_freed();
            if !self.can_start() || !(mem::take(&mut is_first_round) || budget.spend()) {
                break;
            }
            self.start_round();
        }
        frame.set_budget(budget);
        self.wants()
    }

    #[cold]
    fn pass_interrupt_on(&mut self) {
        if self.around.phase != Phase::Running {
            self.halt(SkipCause::Interrupted);
            self.keep_notes();
        }
        let members = &self.members;
        self.due
            .extend(members.indices().filter(|&m| members.slot(m).is_running()));
    }

    fn keep_notes(&mut self) {
        if !self.last_notes.is_empty() {
            return;
        }
        let running = self
            .members
            .indices()
            .filter(|&m| self.members.slot(m).is_running());
        for member in Vec::from_iter(running.take(NAMES_IN_A_MESSAGE)) {
            let node = self
                .members
                .entry(member)
                .map(|entry| entry.branch.node(entry.row));
            let note = node.and_then(|node| lock(&self.shared.tree).note(node).cloned());
            self.last_notes
                .extend(note.map(|note| (self.members.id(member), note)));
        }
    }

    /// Gives each due member its turn. A cancellation comes only after those, so that a member
    /// that was about to end by itself is not counted as cancelled.
    fn serve_due(&mut self) {
        self.read_mail();
        loop {
            let mut due = mem::take(&mut self.due);
            due.sort_unstable();
            due.dedup();
            self.shuffle(&mut due);
            for batch in due.chunks(BATCH) {
                self.members.warm(batch);
                for &member in batch {
                    self.turn(member);
                }
            }
            due.clear();
            self.due = due;
            self.read_mail();
            self.cancel_if_due();
            if self.due.is_empty() {
                return;
            }
        }
    }

    #[inline]
    fn can_start(&self) -> bool {
        !self.ready.is_empty() && self.running < self.settings.limit && !self.is_paused
    }

    /// Starts the members that are ready now. Those that they free belong to the next round.
    fn start_round(&mut self) {
        for started in 0..self.ready.len() {
            self.read_mail();
            if !self.can_start() {
                return;
            }
            if started % BATCH == 0 {
                let next = self.ready.as_slices().0;
                let room = self.settings.limit - self.running;
                self.members.warm(&next[..next.len().min(room).min(BATCH)]);
            }
            if let Some(member) = self.ready.pop_front()
                && self.members.is_ready(member)
            {
                self.start(member);
            }
        }
        self.ready.shrink_to(BATCH * BATCH);
    }

    fn wants(&mut self) -> Option<Wants> {
        if self.running == 0 && self.unstarted == 0 && self.is_sealed {
            return None;
        }
        let mut wants = self.agenda.wants(&self.members, self.running);
        if self.can_start() {
            wants.at = Instant::ORIGIN;
        } else if let (0, Some(port)) = (self.running, &mut self.port) {
            port.say_idle();
        }
        if let Some((at, _)) = self.cancellation {
            wants = wants.by(at);
        }
        Some(wants.with(Traits::CHILDREN))
    }

    /// `interrupt` is the parent's, if it has one. Resumes a member's panic instead of reporting.
    pub(super) fn into_report(self, interrupt: Option<Interrupt>) -> Report<T, E> {
        if let Some(payload) = self.panic {
            panic::resume_unwind(payload);
        }
        Report {
            group: self.id,
            reported: self.members.into_reported(),
            first_failure: self.first_failure,
            last_notes: self.last_notes,
            interrupt,
            fake_time: self.shared.is_fake,
        }
    }
}

impl<T, E> Engine<'_, '_, T, E> {
    fn queue_freed(&mut self) {
        self.edges.take_freed(&mut self.freed);
        if !self.freed.is_empty() {
            let mut freed = mem::take(&mut self.freed);
            freed.sort_unstable();
            self.shuffle(&mut freed);
            self.ready.extend(freed.drain(..));
            freed.shrink_to(BATCH * BATCH);
            self.freed = freed;
        }
    }

    #[inline]
    fn shuffle(&self, members: &mut [u32]) {
        if let Some(random) = self.shared.shuffle.get() {
            random.shuffle(members);
        }
    }
}
