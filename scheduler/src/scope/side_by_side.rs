//! The future of a `race` or a `try_join`: scopes side by side, of which one can end the others.

use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;

use super::side::{Decision, Round, Rule};
use super::sides::{SameValue, Sides};
use crate::kernel::{Link, Shared};

/// Polls every side in each of its own polls, and ends only once all of them have ended.
#[pin_project]
pub(crate) struct SideBySide<'a, S, T, E> {
    #[pin]
    sides: S,
    rule: Rule,
    decision: Decision<E>,
    /// Takes the result out of the sides, if there was no error.
    take_value: fn(Pin<&mut S>) -> Option<T>,
    link: Link<'a>,
}

impl<'a, S: Sides<E>, T, E> SideBySide<'a, S, T, E> {
    #[track_caller]
    pub(crate) fn race(shared: &'a Shared, sides: S) -> Self
    where
        S: SameValue<T>,
    {
        assert!(sides.count() > 0, "a race needs at least 1 side");
        Self::new(shared, sides, Rule::Race, S::take_winner)
    }

    pub(crate) fn join(shared: &'a Shared, sides: S) -> Self
    where
        S: Sides<E, Values = T>,
    {
        Self::new(shared, sides, Rule::Join, S::take_values)
    }

    fn new(
        shared: &'a Shared,
        sides: S,
        rule: Rule,
        take_value: fn(Pin<&mut S>) -> Option<T>,
    ) -> Self {
        Self {
            sides,
            rule,
            decision: Decision {
                is_in: false,
                error: None,
            },
            take_value,
            link: Link::new(shared),
        }
    }
}

impl<S: Sides<E>, T, E> Future for SideBySide<'_, S, T, E> {
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let shared = this.link.shared;
        shared.frame.assert_here();
        if !this.link.is_parked() && !this.link.admit(context) {
            return Poll::Pending;
        }
        let mut round = Round {
            shared,
            context,
            rule: *this.rule,
            decision: this.decision,
            wants: None,
        };
        poll_sides(this.sides.as_mut(), &mut round);
        if let Some(wants) = round.wants {
            this.link.park(context, wants);
            return Poll::Pending;
        }
        this.link.finish_and_pay();
        if let Some(error) = this.decision.error.take() {
            return Poll::Ready(Err(error));
        }
        let value = (this.take_value)(this.sides);
        Poll::Ready(Ok(
            value.expect("a `race` or `try_join` was polled after it had finished")
        ))
    }
}

/// Gives each side a turn. If one of them decides, all the others hear of it in this same poll.
#[inline]
fn poll_sides<S: Sides<E>, E>(mut sides: Pin<&mut S>, round: &mut Round<'_, '_, E>) {
    let count = sides.count();
    let shuffled = round.shared.side_shuffle.get().map(|random| {
        let mut order = Vec::from_iter(0..count);
        random.shuffle(&mut order);
        order
    });
    let mut turns = 0..count;
    while let Some(turn) = turns.next() {
        let was_in = round.decision.is_in;
        let index = shuffled.as_ref().map_or(turn, |order| order[turn]);
        sides.as_mut().poll_side(index, round);
        if round.decision.is_in && !was_in {
            // What the earlier sides wanted is out of date, since they are now to be cancelled.
            round.wants = None;
            turns = 0..count;
        }
    }
}
