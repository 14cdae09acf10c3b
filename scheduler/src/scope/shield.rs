//! A scope that holds interrupts back.

use std::panic::Location;
use std::pin::Pin;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use pin_project::pin_project;

use super::{Level, Polled};
use crate::interrupt::{CleanUp, ShieldSite};
use crate::kernel::{Link, Phase, Shared, Traits};
use crate::sync::lock;

/// It has no cause and no grace of its own: the interrupted scope around it decides when the
/// grace is over, and drops it then. If it fails or is cut off, it says so in that scope's cause.
#[pin_project]
pub(crate) struct Shield<'a, F> {
    #[pin]
    body: Option<F>,
    level: Level,
    link: Link<'a>,
    location: &'static Location<'static>,
}

impl<'a, F> Shield<'a, F> {
    pub(crate) fn new(shared: &'a Shared, location: &'static Location<'static>, body: F) -> Self {
        Self {
            body: Some(body),
            level: Level::new(),
            link: Link::new(shared),
            location,
        }
    }
}

impl<F: Future<Output = Result<T, E>>, T, E> Future for Shield<'_, F> {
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
        let deliveries = shared.deliveries.get();
        match this.level.poll(shared, inside, body, context) {
            Polled::Pending(wants) => {
                if !holds {
                    report(shared, this.location, |clean_up| &clean_up.cut_off);
                }
                let wants = wants.with(Traits::SHIELDED.only_if(holds));
                this.link.park(context, wants);
                Poll::Pending
            }
            Polled::Ready(output) => {
                if !holds && shared.deliveries.get() != deliveries {
                    report(shared, this.location, |clean_up| &clean_up.cut_off);
                } else if output.is_err() {
                    report(shared, this.location, |clean_up| &clean_up.failed);
                }
                this.body.set(None);
                this.link.finish_and_pay();
                Poll::Ready(output)
            }
        }
    }
}

/// Names the shield at `location` in one `field` of its scope's cause, if there is a cause.
#[cold]
fn report(
    shared: &Shared,
    location: &'static Location<'static>,
    field: fn(&CleanUp) -> &OnceLock<ShieldSite>,
) {
    if let Some(cause) = shared.interrupt() {
        shared.own_failures.set(shared.own_failures.get() + 1);
        let task = lock(&shared.tree).name(shared.frame.node()).clone();
        field(cause.clean_up()).get_or_init(|| ShieldSite { task, location });
    }
}
