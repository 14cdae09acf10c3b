//! Starting and polling one member.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll};
use std::thread;

use super::Engine;
use crate::group::Outcome;
use crate::group::members::Entry;
use crate::group::slot::{Record, State};
use crate::kernel::{Phase, RosterId, Surroundings, Wants};
use crate::scope::Polled;
use crate::{Instant, Interrupt, Status};

impl<T, E: From<Interrupt>> Engine<'_, '_, T, E> {
    #[inline]
    pub(super) fn start(&mut self, member: u32) {
        let state = &mut self.members.slots[member as usize].state;
        let mut body = match mem::replace(state, State::Vacant) {
            State::Unstarted(body) => body,
            State::Unmade(recipe) => match recipe(&self.members.slots) {
                Ok(body) => body,
                Err(cause) => return self.skip_with_dependents(member, cause),
            },
            _ => unreachable!("only an unstarted member is ready"),
        };
        let Some(Entry { slot, branch, row }) = self.members.entry(member) else {
            return;
        };
        body.as_mut().start(self.shared.now());
        slot.state = State::Running(body);
        let mut deadline = Instant::NEVER;
        if let Some(extras) = &mut slot.extras {
            extras.scope.start(self.shared);
            deadline = extras.scope.deadline();
        }
        branch.start(row, deadline);
        self.unstarted -= 1;
        self.running += 1;
        self.turn(member);
    }

    /// Polls a member, if it is running. As with a runner's task, a scope that would have nothing
    /// to do is left out.
    pub(super) fn turn(&mut self, member: u32) {
        let frame = &self.shared.frame;
        let Some(Entry { slot, branch, row }) = self.members.entry(member) else {
            return;
        };
        let State::Running(body) = &mut slot.state else {
            return;
        };
        if slot.extras.is_some() || self.around.phase != Phase::Running {
            return self.turn_in_scope(member);
        }
        let waker = self.wakes.lend(member).arm();
        frame.begin_member(branch.node(row), waker);
        let entered = self.shared.spans.enter(branch.node(row));
        let polled = catch_unwind(AssertUnwindSafe(|| {
            body.as_mut().poll(&mut Context::from_waker(waker))
        }));
        entered.exit();
        frame.set_node(self.around.node);

        let is_settled = frame.is_settled();
        if !is_settled && frame.roster() != RosterId::NONE {
            slot.scope().level().adopt_roster(self.shared);
            frame.set_roster(RosterId::NONE);
        }
        match polled {
            Ok(Poll::Pending) if is_settled => self.park(member, frame.wants()),
            Ok(Poll::Pending) => self.turn_in_scope(member),
            Ok(Poll::Ready(result)) => self.finish(member, Ok(result)),
            Err(panic) => self.finish(member, Err(panic)),
        }
    }

    #[inline(never)]
    fn turn_in_scope(&mut self, member: u32) {
        let shared = self.shared;
        let Some(Entry { slot, branch, row }) = self.members.entry(member) else {
            return;
        };
        let (State::Running(body), extras) = (&mut slot.state, slot.extras.get_or_insert_default())
        else {
            return;
        };
        let kept = extras.waker.as_ref();
        let waker = kept.unwrap_or_else(|| self.wakes.lend(member));
        if extras.scope.level().has_roster() {
            waker.suppress();
            extras.scope.level().wake_due(shared, None);
        }
        let mut context = Context::from_waker(waker.arm());
        let around = Surroundings {
            node: branch.node(row),
            ..self.around
        };
        shared.frame.refill_budget();
        let entered = shared.spans.enter(around.node);
        let polled = catch_unwind(AssertUnwindSafe(|| {
            let turn = (extras.scope).poll(shared, around, body.as_mut(), &mut context);
            turn.settle()
        }));
        entered.exit();
        match polled {
            Ok(Polled::Pending(wants)) => self.park(member, wants),
            Ok(Polled::Ready(result)) => self.finish(member, Ok(result)),
            Err(panic) => self.finish(member, Err(panic)),
        }
    }

    #[inline(always)]
    fn park(&mut self, member: u32, wants: Wants) {
        let Some(Entry { slot, branch, row }) = self.members.entry(member) else {
            return;
        };
        let old = branch.row(row).replace(wants);
        self.agenda
            .change(member, old, wants, self.shared.frame.now());
        if let Some(waker) = self.wakes.reclaim() {
            slot.extras.get_or_insert_default().waker = Some(waker);
        }
    }

    #[inline(never)]
    fn finish(&mut self, member: u32, result: thread::Result<Result<T, E>>) {
        let Some(Entry { slot, branch, row }) = self.members.entry(member) else {
            return;
        };
        let State::Running(body) = mem::replace(&mut slot.state, State::Vacant) else {
            return;
        };
        let took = self.shared.now().since(body.started());
        let dropped = catch_unwind(AssertUnwindSafe(|| drop(body)));
        self.wakes.reclaim();
        let (old, now) = (branch.row(row).wants(), self.shared.frame.now());
        self.agenda.change(member, old, Wants::NOTHING, now);
        self.running -= 1;

        let scope = slot.extras.as_ref().map(|extras| &extras.scope);
        match result.and_then(|result| dropped.map(|()| result)) {
            Ok(result) => {
                branch.end(
                    row,
                    Status::of(&result, scope.and_then(|scope| scope.cause())),
                );
                let was_stopped = scope.is_some_and(|scope| scope.was_stopped_from_outside());
                let outcome = match result {
                    Ok(value) => Outcome::Succeeded(value),
                    Err(error) if was_stopped => Outcome::Cancelled(error),
                    Err(error) => Outcome::Failed(error),
                };
                self.end(member, Record { outcome, took });
            }
            Err(panic) => {
                branch.end(row, Status::Failed);
                self.end_in_panic(member, panic);
            }
        }
    }
}
