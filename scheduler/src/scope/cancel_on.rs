//! A scope that is cancelled when a future ends.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use pin_project::pin_project;

use super::{Polled, Scope};
use crate::Interrupt;
use crate::interrupt::Reason;
use crate::kernel::{Link, Shared};

/// The future of [`Cx::cancel_on`](crate::Cx::cancel_on).
#[must_use = "futures do nothing unless they are awaited"]
#[pin_project]
pub struct CancelOn<'a, S, F> {
    #[pin]
    body: Option<F>,
    /// Dropped once the scope is interrupted, for any cause.
    #[pin]
    signal: Option<S>,
    /// Is asked when the signal comes.
    reason: Box<dyn Fn() -> Reason + Send + Sync + 'a>,
    scope: Scope,
    started: bool,
    link: Link<'a>,
}

impl<'a, S, F> CancelOn<'a, S, F> {
    pub(crate) fn new(shared: &'a Shared, signal: S, body: F) -> Self {
        Self {
            body: Some(body),
            signal: Some(signal),
            reason: Box::new(|| Reason::Cancelled(None)),
            scope: Scope::new(),
            started: false,
            link: Link::new(shared),
        }
    }

    /// Has the interrupt's message say that the task was cancelled because of `clause`.
    pub(crate) fn because(mut self, clause: impl Fn() -> String + Send + Sync + 'a) -> Self {
        self.reason = Box::new(move || Reason::cancelled_because(clause()));
        self
    }

    /// Sets how long its shields may go on after an interrupt, in place of the runner's grace.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.scope.set_grace(grace.into());
        self
    }
}

impl<S, F, T, E> Future for CancelOn<'_, S, F>
where
    S: Future,
    F: Future<Output = Result<T, E>>,
    E: From<Interrupt>,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let shared = this.link.shared;
        shared.frame.assert_here();
        let body = this.body.as_mut().as_pin_mut();
        let body = body.expect("a `cancel_on` was polled after it had finished");
        if !this.link.is_parked() && !this.link.admit(context) {
            return Poll::Pending;
        }
        if shared.frame.is_interrupted() {
            this.signal.set(None);
        }
        if let Some(signal) = this.signal.as_mut().as_pin_mut()
            && signal.poll(context).is_ready()
        {
            this.signal.set(None);
            let around = shared.frame.surroundings();
            this.scope.cancel(shared, around, (this.reason)());
        }
        let polled = match this.scope.cause() {
            Some(cause) if !*this.started => Polled::Ready(Err(cause.clone().into())),
            _ => {
                *this.started = true;
                let around = shared.frame.surroundings();
                this.scope.poll(shared, around, body, context).settle()
            }
        };
        match polled {
            Polled::Pending(wants) => {
                this.link.park(context, wants);
                Poll::Pending
            }
            Polled::Ready(result) => {
                this.body.set(None);
                this.signal.set(None);
                this.scope.level().close();
                this.link.finish_and_pay();
                Poll::Ready(result)
            }
        }
    }
}

impl<S, F> fmt::Debug for CancelOn<'_, S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancelOn").finish_non_exhaustive()
    }
}
