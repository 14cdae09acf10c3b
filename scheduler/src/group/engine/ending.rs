//! What one member's end does to the others.

use std::any::Any;
use std::collections::VecDeque;

use super::Engine;
use crate::group::edges::Edges;
use crate::group::members::{Entry, Keep};
use crate::group::slot::Record;
use crate::group::{OnFailure, Outcome, SkipCause, TaskId};
use crate::interrupt::Reason;
use crate::kernel::Surroundings;
use crate::time::Span;
use crate::{EventKind, Instant};

/// Members that are to be skipped, and why. A list, since a chain may be a million long.
type Skips = VecDeque<(u32, SkipCause)>;

impl<T, E> Engine<'_, '_, T, E> {
    /// Files the end of a member that ran.
    #[inline]
    pub(super) fn end(&mut self, member: u32, record: Record<T, E>) {
        let id = self.members.id(member);
        let skip_cause = record.outcome.skip_cause(id);
        if matches!(record.outcome, Outcome::Failed(_)) {
            self.count_failure(member, id);
        }
        self.retire(member, id, record);
        let mut skips = Skips::new();
        self.tell_dependents(member, id, skip_cause, &mut skips);
        if !skips.is_empty() {
            self.skip_all(skips);
        }
    }

    #[cold]
    fn count_failure(&mut self, member: u32, id: TaskId) {
        self.first_failure.get_or_insert(id);
        self.failures += 1;
        match (self.settings.on_failure, self.failures) {
            (OnFailure::Cancel, 1) => self.stop_for(member, "failed", Span::ZERO),
            (OnFailure::Drain(delay), 1) => self.stop_for(member, "failed", delay.into()),
            (OnFailure::StopAfterFailures(budget), failures) if failures == budget => {
                self.halt(SkipCause::Failure(id));
            }
            _ => {}
        }
    }

    #[cold]
    pub(super) fn end_in_panic(&mut self, member: u32, payload: Box<dyn Any + Send>) {
        self.panic.get_or_insert(payload);
        self.stop_for(member, "panicked", Span::ZERO);
        self.members.discard(member);
    }

    /// Starts nothing more, and cancels the running after `delay`, because of what `member` did.
    #[cold]
    fn stop_for(&mut self, member: u32, deed: &str, delay: Span) {
        if let Some(Entry { branch, row, .. }) = self.members.entry(member) {
            let reason = Reason::cancelled_because(format_args!("{:?} {deed}", branch.name(row)));
            self.cancellation = Some((self.shared.frame.now().after(delay), reason));
        }
        self.halt(SkipCause::Failure(self.members.id(member)));
    }

    /// Skips every member that has not started, now and from now on.
    #[cold]
    pub(super) fn halt(&mut self, cause: SkipCause) {
        if self.halted.is_some() {
            return;
        }
        self.halted = Some(cause);
        if let (false, Some(port)) = (self.is_sealed, &self.port) {
            port.close();
        }
        self.edges = Edges::default();
        self.ready.clear();
        self.freed.clear();
        self.late_dependents.clear();
        for member in self.members.indices() {
            if self.members.slot(member).is_unstarted() {
                self.skip(member, cause);
            }
        }
    }

    #[inline]
    pub(super) fn cancel_if_due(&mut self) {
        let is_due = |(at, _): &mut (Instant, _)| *at <= self.shared.frame.now();
        if let Some((_, reason)) = self.cancellation.take_if(is_due) {
            for member in self.members.indices() {
                self.cancel(member, &reason);
            }
        }
    }

    /// Interrupts a member, if it is running and has no other cause, and makes it due.
    pub(super) fn cancel(&mut self, member: u32, reason: &Reason) {
        if let Some(Entry { slot, branch, row }) = self.members.entry(member)
            && slot.is_running()
            && slot.scope().cause().is_none()
        {
            let around = Surroundings {
                node: branch.node(row),
                ..self.around
            };
            // A deadline that has already passed came first, and stays the member's own failure.
            if self.shared.frame.now() < slot.scope().deadline() {
                slot.scope().cancel(self.shared, around, reason.clone());
            }
            self.due.push(member);
        }
    }

    pub(super) fn skip_with_dependents(&mut self, member: u32, cause: SkipCause) {
        let (id, mut skips) = (self.members.id(member), Skips::new());
        self.skip(member, cause);
        self.tell_dependents(member, id, Some(cause), &mut skips);
        self.skip_all(skips);
    }

    #[inline(never)]
    fn skip_all(&mut self, mut skips: Skips) {
        while let Some((member, cause)) = skips.pop_front() {
            if self.members.slot(member).is_unstarted() {
                let id = self.members.id(member);
                self.skip(member, cause);
                self.tell_dependents(member, id, Some(cause), &mut skips);
            }
        }
    }

    fn skip(&mut self, member: u32, cause: SkipCause) {
        if let Some(Entry { branch, row, .. }) = self.members.entry(member) {
            self.shared.announce(branch.node(row), EventKind::Skipped);
        }
        self.unstarted -= 1;
        let record = Record {
            outcome: Outcome::Skipped(cause),
            took: Span::ZERO,
        };
        self.retire(member, self.members.id(member), record);
    }

    #[inline]
    fn retire(&mut self, member: u32, id: TaskId, record: Record<T, E>) {
        let ended = &self.shared.members_ended;
        ended.set(ended.get() + 1);
        let keep = Keep {
            record: !self.settings.forget_submitted || self.first_failure == Some(id),
            skip_cause: self.skips_dependents(),
        };
        self.members.retire(member, record, keep);
    }

    /// Frees the dependents of a member that has ended, or adds them to `skips`.
    #[inline]
    fn tell_dependents(
        &mut self,
        member: u32,
        id: TaskId,
        skip_cause: Option<SkipCause>,
        skips: &mut Skips,
    ) {
        if self.halted.is_some() {
            return;
        }
        let skip_cause = skip_cause.filter(|_| self.skips_dependents());
        match skip_cause {
            None => self.edges.release(member),
            Some(cause) => skips.extend(self.edges.dependents(member).iter().map(|&m| (m, cause))),
        }
        if !self.late_dependents.is_empty() {
            self.tell_late_dependents(id, skip_cause, skips);
        }
    }

    fn tell_late_dependents(
        &mut self,
        id: TaskId,
        skip_cause: Option<SkipCause>,
        skips: &mut Skips,
    ) {
        for dependent in self.late_dependents.remove(&id).into_iter().flatten() {
            match (self.members.find_unfinished(dependent), skip_cause) {
                (Some(late_member), Some(cause)) => skips.push_back((late_member, cause)),
                (Some(late_member), None) if self.members.release_late_member(late_member) => {
                    self.freed.push(late_member)
                }
                _ => {}
            }
        }
    }

    #[inline]
    pub(super) fn skips_dependents(&self) -> bool {
        self.settings.on_failure != OnFailure::Continue
    }
}
