//! Starting and polling one member.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Context;

use super::Engine;
use crate::group::Outcome;
use crate::group::members::Seat;
use crate::group::slot::{Record, State};
use crate::kernel::{Surroundings, Wants};
use crate::scope::{Polled, Scope};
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
        let Some(Seat { slot, branch, row }) = self.members.seat(member) else {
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

    /// Polls a member, if it is running.
    pub(super) fn turn(&mut self, member: u32) {
        let shared = self.shared;
        let Some(Seat { slot, branch, row }) = self.members.seat(member) else {
            return;
        };
        let State::Running(body) = &mut slot.state else {
            return;
        };
        // A member with nothing to remember borrows a scope, as it does a waker.
        let mut lent_scope = Scope::new();
        let (scope, kept_waker) = match slot.extras.as_deref_mut() {
            Some(extras) => (&mut extras.scope, extras.waker.as_ref()),
            None => (&mut lent_scope, None),
        };
        let waker = kept_waker.unwrap_or_else(|| self.wakes.lend(member));
        if scope.level().has_roster() {
            waker.muffle();
            scope.level().wake_due(shared, None);
        }
        let mut context = Context::from_waker(waker.arm());
        let around = Surroundings {
            node: branch.node(row),
            ..self.around
        };
        shared.frame.refill_budget();
        let polled = catch_unwind(AssertUnwindSafe(|| {
            scope
                .poll(shared, around, body.as_mut(), &mut context)
                .settle()
        }));

        let (old, now) = (branch.row(row).wants(), shared.frame.now());
        let result = match polled {
            Ok(Polled::Pending(wants)) => {
                branch.row(row).set(wants);
                self.agenda.change(member, old, wants, now);
                if !lent_scope.is_plain() {
                    *slot.scope() = lent_scope;
                }
                if let Some(waker) = self.wakes.reclaim() {
                    slot.extras().waker = Some(waker);
                }
                return;
            }
            Ok(Polled::Ready(result)) => Ok(result),
            Err(panic) => Err(panic),
        };

        let took = shared.now().since(body.started());
        let state = mem::replace(&mut slot.state, State::Vacant);
        let dropped = catch_unwind(AssertUnwindSafe(|| drop(state)));
        self.wakes.reclaim();
        self.agenda.change(member, old, Wants::NOTHING, now);
        self.running -= 1;
        let scope = slot.extras.as_ref().map_or(&lent_scope, |e| &e.scope);
        match result.and_then(|result| dropped.map(|()| result)) {
            Ok(result) => {
                branch.end(row, Status::of(&result, scope.cause()));
                let outcome = match result {
                    Ok(value) => Outcome::Succeeded(value),
                    Err(error) if scope.was_stopped_from_outside() => Outcome::Cancelled(error),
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
