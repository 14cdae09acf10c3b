//! A scope with a name.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use pin_project::pin_project;

use super::{Polled, Scope};
use crate::kernel::{Branch, Link, Names, Shared, Surroundings, Traits};
use crate::text::Text;
use crate::{Interrupt, Status};

/// The future of [`Cx::subtask`](crate::Cx::subtask).
#[must_use = "futures do nothing unless they are awaited"]
#[pin_project]
pub struct Subtask<'a, F> {
    // First, so that the tasks inside it end before it does when all are dropped.
    #[pin]
    body: Option<F>,
    scope: Scope,
    /// Moves into the branch at the start.
    name: Text,
    branch: Option<Branch<'a>>,
    link: Link<'a>,
}

impl<'a, F> Subtask<'a, F> {
    pub(crate) fn new(shared: &'a Shared, name: Text, body: F) -> Self {
        Self {
            body: Some(body),
            scope: Scope::new(),
            name,
            branch: None,
            link: Link::new(shared),
        }
    }

    /// Interrupts it this long after it is first polled.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.scope.set_timeout(timeout.into());
        self
    }

    /// Sets how long its shields may go on after an interrupt, in place of the runner's grace.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.scope.set_grace(grace.into());
        self
    }
}

impl<F, T, E> Future for Subtask<'_, F>
where
    F: Future<Output = Result<T, E>>,
    E: From<Interrupt>,
{
    type Output = Result<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let shared = this.link.shared;
        shared.frame.assert_here();
        let body = this.body.as_mut().as_pin_mut();
        let body = body.expect("a `subtask` was polled after it had finished");
        if !this.link.is_parked() {
            this.scope.start(shared);
            if !this.link.admit(context) {
                return Poll::Pending;
            }
        }
        let branch = this.branch.get_or_insert_with(|| {
            let branch = Branch::graft(shared, Names::one(mem::take(this.name)));
            branch.start(0, this.scope.deadline());
            branch
        });
        let around = Surroundings {
            node: branch.node(0),
            ..shared.frame.surroundings()
        };
        let entered = shared.spans.enter(around.node);
        let polled = this.scope.poll(shared, around, body, context).settle();
        entered.exit();
        match polled {
            Polled::Pending(wants) => {
                branch.row(0).set(wants);
                this.link.park(context, wants.with(Traits::CHILDREN));
                Poll::Pending
            }
            Polled::Ready(result) => {
                this.body.set(None);
                this.scope.level().close();
                branch.end(0, Status::of(&result, this.scope.cause()));
                *this.branch = None;
                this.link.finish_and_pay();
                Poll::Ready(result)
            }
        }
    }
}

impl<F> fmt::Debug for Subtask<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.branch.as_ref().map_or(&self.name, |b| b.name(0));
        f.debug_struct("Subtask")
            .field("name", name)
            .finish_non_exhaustive()
    }
}
