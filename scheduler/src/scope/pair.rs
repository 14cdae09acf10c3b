//! Two scopes side by side, of which one can end the other.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;

use super::{Polled, Scope};
use crate::Interrupt;
use crate::interrupt::Reason;
use crate::kernel::{Link, Shared, Wants};

/// What sets a race apart from a join.
pub(crate) trait Rule<A, B> {
    type Value;
    /// Why the loser is cancelled.
    const CLAUSE: &str;
    /// Whether a success decides, as an error always does.
    const SUCCESS_DECIDES: bool;

    /// The pair's value, from the successes that came before any decision.
    fn combine(a: Option<A>, b: Option<B>) -> Option<Self::Value>;
}

pub(crate) enum Race {}
pub(crate) enum TryJoin {}

impl<T> Rule<T, T> for Race {
    type Value = T;
    const CLAUSE: &str = "the other side of a race ended first";
    const SUCCESS_DECIDES: bool = true;

    fn combine(a: Option<T>, b: Option<T>) -> Option<T> {
        a.or(b)
    }
}

impl<A, B> Rule<A, B> for TryJoin {
    type Value = (A, B);
    const CLAUSE: &str = "the other side of a join failed";
    const SUCCESS_DECIDES: bool = false;

    fn combine(a: Option<A>, b: Option<B>) -> Option<(A, B)> {
        a.zip(b)
    }
}

#[pin_project]
pub(crate) struct Pair<'a, R, FA, A, FB, B, E> {
    #[pin]
    a: Side<FA, A>,
    #[pin]
    b: Side<FB, B>,
    verdict: Verdict<E>,
    link: Link<'a>,
    rule: PhantomData<fn() -> R>,
}

/// What the first side to decide has left. Whatever the other gives after that is dropped.
struct Verdict<E> {
    is_in: bool,
    error: Option<E>,
}

#[pin_project]
struct Side<F, T> {
    #[pin]
    body: Option<F>,
    scope: Scope,
    started: bool,
    value: Option<T>,
}

impl<'a, R, FA, A, FB, B, E> Pair<'a, R, FA, A, FB, B, E> {
    pub(crate) fn new(shared: &'a Shared, a: FA, b: FB) -> Self {
        Self {
            a: Side::new(a),
            b: Side::new(b),
            verdict: Verdict {
                is_in: false,
                error: None,
            },
            link: Link::new(shared),
            rule: PhantomData,
        }
    }
}

impl<F, T> Side<F, T> {
    fn new(body: F) -> Self {
        Self {
            body: Some(body),
            scope: Scope::new(),
            started: false,
            value: None,
        }
    }

    /// Gives this side a turn, and says what it wants if it is still pending.
    fn poll<E: From<Interrupt>>(
        self: Pin<&mut Self>,
        shared: &Shared,
        context: &mut Context<'_>,
        verdict: &mut Verdict<E>,
        (success_decides, clause): (bool, &str),
    ) -> Option<Wants>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut this = self.project();
        if verdict.is_in && !*this.started {
            this.body.set(None);
        }
        let body = this.body.as_mut().as_pin_mut()?;
        *this.started = true;
        let around = shared.frame.surroundings();
        if verdict.is_in && this.scope.cause().is_none() {
            let reason = Reason::cancelled_because(clause);
            this.scope.cancel(shared, around, reason);
        }
        let result = match this.scope.poll(shared, around, body, context).settle() {
            Polled::Pending(wants) => return Some(wants),
            Polled::Ready(result) => result,
        };
        this.body.set(None);
        this.scope.level().close();
        if !verdict.is_in {
            verdict.is_in = success_decides || result.is_err();
            match result {
                Ok(value) => *this.value = Some(value),
                Err(error) => verdict.error = Some(error),
            }
        }
        None
    }
}

impl<R, FA, A, FB, B, E> Future for Pair<'_, R, FA, A, FB, B, E>
where
    R: Rule<A, B>,
    FA: Future<Output = Result<A, E>>,
    FB: Future<Output = Result<B, E>>,
    E: From<Interrupt>,
{
    type Output = Result<R::Value, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let (shared, verdict) = (this.link.shared, this.verdict);
        shared.frame.assert_here();
        if !this.link.is_parked() && !this.link.admit(context) {
            return Poll::Pending;
        }
        let rule = (R::SUCCESS_DECIDES, R::CLAUSE);
        let mut a = this.a.as_mut().poll(shared, context, verdict, rule);
        let was_in = verdict.is_in;
        let b = this.b.as_mut().poll(shared, context, verdict, rule);
        if verdict.is_in && !was_in {
            a = this.a.as_mut().poll(shared, context, verdict, rule);
        }
        if let Some(wants) = a.into_iter().chain(b).reduce(Wants::and) {
            this.link.park(context, wants);
            return Poll::Pending;
        }
        this.link.finish_and_pay();
        let (a, b) = (this.a.project().value.take(), this.b.project().value.take());
        let result = verdict.error.take().map(Err);
        let result = result.or_else(|| R::combine(a, b).map(Ok));
        Poll::Ready(result.expect("a `race` or `try_join` was polled after it had finished"))
    }
}
