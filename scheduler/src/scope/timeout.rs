//! A scope with a deadline.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project::pin_project;

use super::{Polled, Scope};
use crate::kernel::{Link, Shared};
use crate::{Instant, Interrupt};

/// The future of [`Cx::timeout`](crate::Cx::timeout) and [`Cx::timeout_at`](crate::Cx::timeout_at).
#[must_use = "futures do nothing unless they are awaited"]
#[pin_project]
pub struct Timeout<'a, F> {
    #[pin]
    body: Option<F>,
    scope: Scope,
    link: Link<'a>,
}

impl<'a, F> Timeout<'a, F> {
    #[inline]
    pub(crate) fn new(shared: &'a Shared, limit: Duration, body: F) -> Self {
        let mut scope = Scope::new();
        scope.set_timeout(limit.into());
        Self {
            body: Some(body),
            scope,
            link: Link::new(shared),
        }
    }

    pub(crate) fn at(shared: &'a Shared, deadline: Instant, body: F) -> Self {
        let mut timeout = Self::new(shared, Duration::MAX, body);
        timeout.scope.start_with_deadline(shared, deadline);
        timeout
    }

    /// Sets how long its shields may go on after an interrupt, in place of the runner's grace.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.scope.set_grace(grace.into());
        self
    }
}

impl<F, T, E> Future for Timeout<'_, F>
where
    F: Future<Output = Result<T, E>>,
    E: From<Interrupt>,
{
    type Output = Result<T, E>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let shared = this.link.shared;
        shared.frame.assert_here();
        let body = this.body.as_mut().as_pin_mut();
        let body = body.expect("a `timeout` was polled after it had finished");
        if !this.link.is_parked() {
            if !this.scope.has_started() {
                this.scope.start(shared);
            }
            if !this.link.admit(context) {
                return Poll::Pending;
            }
        }
        let around = shared.frame.surroundings();
        match this.scope.poll(shared, around, body, context).settle() {
            Polled::Pending(wants) => {
                this.link.park(context, wants);
                Poll::Pending
            }
            Polled::Ready(result) => {
                this.body.set(None);
                this.scope.level().close();
                this.link.finish_and_pay();
                Poll::Ready(result)
            }
        }
    }
}

impl<F> fmt::Debug for Timeout<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeout").finish_non_exhaustive()
    }
}
