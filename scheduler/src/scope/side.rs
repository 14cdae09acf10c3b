//! One side of a `race` or a `try_join`.

use std::pin::Pin;
use std::task::Context;

use pin_project::pin_project;

use super::{Polled, Scope};
use crate::Interrupt;
use crate::interrupt::Reason;
use crate::kernel::{Shared, Wants};

/// What ends a set of sides early.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    /// The first result of any kind.
    Race,
    /// The first error.
    Join,
}

/// What the first side to decide has left. Whatever another side gives after that is dropped.
pub(super) struct Decision<E> {
    pub(super) is_in: bool,
    pub(super) error: Option<E>,
}

/// What the sides share during one poll.
#[expect(missing_debug_implementations, reason = "it is not exported")]
pub struct Round<'r, 'w, E> {
    pub(super) shared: &'r Shared,
    pub(super) context: &'r mut Context<'w>,
    pub(super) rule: Rule,
    pub(super) decision: &'r mut Decision<E>,
    /// What the sides that were found pending want, if any was.
    pub(super) wants: Option<Wants>,
}

/// A future in a scope of its own, and its value if it succeeded before the decision.
#[pin_project]
pub(super) struct Side<F, T> {
    #[pin]
    body: Option<F>,
    scope: Scope,
    started: bool,
    value: Option<T>,
}

impl<F, T> Side<F, T> {
    pub(super) fn new(body: F) -> Self {
        Self {
            body: Some(body),
            scope: Scope::new(),
            started: false,
            value: None,
        }
    }

    pub(super) fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }

    /// Gives this side a turn. Once the decision is in, it is cancelled, or never starts.
    pub(super) fn poll<E: From<Interrupt>>(self: Pin<&mut Self>, round: &mut Round<'_, '_, E>)
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut this = self.project();
        let shared = round.shared;
        if round.decision.is_in && !*this.started {
            this.body.set(None);
        }
        let Some(body) = this.body.as_mut().as_pin_mut() else {
            return;
        };
        *this.started = true;
        let around = shared.frame.surroundings();
        if round.decision.is_in && this.scope.cause().is_none() {
            match round.rule {
                Rule::Race => this.scope.lose_race(shared, around),
                Rule::Join => {
                    let reason = Reason::cancelled_because("the other side of a join failed");
                    this.scope.cancel(shared, around, reason);
                }
            }
        }
        let turn = this.scope.poll(shared, around, body, round.context);
        let result = match turn.settle() {
            Polled::Pending(wants) => {
                round.wants = Some(round.wants.map_or(wants, |others| others.and(wants)));
                return;
            }
            Polled::Ready(result) => result,
        };
        this.body.set(None);
        this.scope.level().close();
        if !round.decision.is_in {
            round.decision.is_in = round.rule == Rule::Race || result.is_err();
            match result {
                Ok(value) => *this.value = Some(value),
                Err(error) => round.decision.error = Some(error),
            }
        }
    }
}
