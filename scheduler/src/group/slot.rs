//! One member, from before its start until after its end.

use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;

use super::wakes::MemberWaker;
use super::{Outcome, SkipCause, TaskId};
use crate::Instant;
use crate::scope::Scope;
use crate::time::Span;

/// A member. A sleeping one costs this, its future, its name, its row and one timer.
pub(super) struct Slot<'a, T, E> {
    pub(super) state: State<'a, T, E>,
    /// Most members never need these.
    pub(super) extras: Option<Box<Extras>>,
}

pub(super) enum State<'a, T, E> {
    /// Waits for the values that its future is made from.
    Unmade(Recipe<'a, T, E>),
    Unstarted(Body<'a, T, E>),
    Running(Body<'a, T, E>),
    Ended(Record<T, E>),
    /// Its member panicked, or was a submitted one and has left.
    Vacant,
}

#[derive(Default)]
pub(super) struct Extras {
    pub(super) scope: Scope,
    /// Set once the member has cloned the waker that it was lent.
    pub(super) waker: Option<MemberWaker>,
}

pub(super) struct Record<T, E> {
    pub(super) outcome: Outcome<T, E>,
    pub(super) took: Span,
}

pub(super) type Body<'a, T, E> = Pin<Box<dyn Task<Output = Result<T, E>> + Send + 'a>>;

/// A member's future, with when it started.
pub(super) trait Task: Future {
    fn start(self: Pin<&mut Self>, now: Instant);
    fn started(&self) -> Instant;
    /// Reads both its ends, to pull it into the cache.
    fn warm(&self) -> u64;
}

/// Safe code cannot read a future's own bytes, so it lies between two plain fields.
#[pin_project]
#[repr(C)]
struct Cell<F> {
    head: u8,
    #[pin]
    future: F,
    started: Instant,
}

impl<F: Future> Future for Cell<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(context)
    }
}

impl<F: Future> Task for Cell<F> {
    fn start(self: Pin<&mut Self>, now: Instant) {
        *self.project().started = now;
    }

    fn started(&self) -> Instant {
        self.started
    }

    fn warm(&self) -> u64 {
        u64::from(self.head) ^ self.started.nanos()
    }
}

#[inline]
pub(super) fn body<'a, T, E>(
    future: impl Future<Output = Result<T, E>> + Send + 'a,
) -> Body<'a, T, E> {
    Box::pin(Cell {
        head: 0,
        future,
        started: Instant::NEVER,
    })
}

/// Makes a body from the values in its group's slots, or says why one is missing.
pub(super) type Recipe<'a, T, E> =
    Box<dyn FnOnce(&[Slot<'a, T, E>]) -> Result<Body<'a, T, E>, SkipCause> + Send + 'a>;

pub(super) fn recipe<'a, const N: usize, T, E, F>(
    inputs: [TaskId; N],
    make: impl FnOnce([T; N]) -> F + Send + 'a,
) -> Recipe<'a, T, E>
where
    T: Clone + Send + 'a,
    F: Future<Output = Result<T, E>> + Send + 'a,
{
    Box::new(move |slots| {
        let outcomes = inputs.map(|id| {
            let slot = id.added_index().map(|index| &slots[index as usize]);
            let outcome = slot.and_then(Slot::outcome);
            (id, outcome.expect("a member starts after its inputs end"))
        });
        if let Some(cause) = outcomes.iter().find_map(|(id, end)| end.skip_cause(*id)) {
            return Err(cause);
        }
        let values = outcomes.map(|(_, end)| end.value().cloned().expect("it had no setback"));
        // `make` is the member's own code, so it runs in the member's scope.
        Ok(body(async move { make(values).await }))
    })
}

/// The index of the slot that follows `len` others.
#[inline]
pub(super) fn index(len: usize) -> u32 {
    u32::try_from(len).expect("a group holds at most 4,294,967,296 members at once")
}

impl<'a, T, E> Slot<'a, T, E> {
    #[inline]
    pub(super) fn new(state: State<'a, T, E>) -> Self {
        Self {
            state,
            extras: None,
        }
    }

    pub(super) fn scope(&mut self) -> &mut Scope {
        &mut self.extras.get_or_insert_default().scope
    }

    #[inline]
    pub(super) fn is_unstarted(&self) -> bool {
        matches!(self.state, State::Unmade(_) | State::Unstarted(_))
    }

    #[inline]
    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, State::Running(_))
    }

    pub(super) fn outcome(&self) -> Option<&Outcome<T, E>> {
        match &self.state {
            State::Ended(record) => Some(&record.outcome),
            _ => None,
        }
    }
}
