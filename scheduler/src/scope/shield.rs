//! A scope that holds interrupts back.

use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project::pin_project;

use super::{Level, Polled};
use crate::kernel::{Link, Phase, Shared, Traits};

/// It has no cause and no grace of its own: the interrupted scope around it decides when the
/// grace is over, and drops it then.
#[pin_project]
pub(crate) struct Shield<'a, F> {
    #[pin]
    body: Option<F>,
    level: Level,
    link: Link<'a>,
}

impl<'a, F> Shield<'a, F> {
    pub(crate) fn new(shared: &'a Shared, body: F) -> Self {
        Self {
            body: Some(body),
            level: Level::new(),
            link: Link::new(shared),
        }
    }
}

impl<F: Future> Future for Shield<'_, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        let shared = this.link.shared;
        shared.frame.assert_here();
        let body = this.body.as_mut().as_pin_mut();
        let body = body.expect("a `shield` was polled after it had finished");
        let mut inside = shared.frame.surroundings();
        let holds = inside.phase != Phase::Expired;
        if !this.link.is_parked() {
            this.link.begin();
            let admitted = if holds {
                this.link.admit_on_budget(context, Traits::SHIELDED)
            } else {
                this.link.admit(context)
            };
            if !admitted {
                return Poll::Pending;
            }
        }
        inside.deadline = inside.grace_end;
        if holds {
            inside.phase = Phase::Running;
        }
        match this.level.poll(shared, inside, body, context) {
            Polled::Pending(wants) => {
                let wants = wants.with(Traits::SHIELDED.only_if(holds));
                this.link.park(context, wants);
                Poll::Pending
            }
            Polled::Ready(output) => {
                this.body.set(None);
                this.link.finish_and_pay();
                Poll::Ready(output)
            }
        }
    }
}
