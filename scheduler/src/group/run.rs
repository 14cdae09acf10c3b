//! A group as a future.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::engine::Engine;
use super::{Report, TaskGroup};
use crate::Interrupt;
use crate::kernel::{Link, Shared};

pub(super) struct Run<'c, 'a, T, E> {
    /// Becomes the engine in the first poll, which knows the task that the members belong under.
    group: Option<Box<TaskGroup<'a, T, E>>>,
    engine: Option<Box<Engine<'c, 'a, T, E>>>,
    link: Link<'c>,
    location: &'static Location<'static>,
}

impl<'c, 'a, T, E> Run<'c, 'a, T, E> {
    #[track_caller]
    pub(super) fn new(shared: &'c Shared, group: TaskGroup<'a, T, E>) -> Self {
        Self {
            group: Some(Box::new(group)),
            engine: None,
            link: Link::new(shared),
            location: Location::caller(),
        }
    }
}

impl<T, E: From<Interrupt>> Future for Run<'_, '_, T, E> {
    type Output = Report<T, E>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let shared = this.link.shared;
        shared.frame.assert_here();
        if !this.link.is_parked() && !this.link.admit(context) {
            return Poll::Pending;
        }
        let fresh = this.group.take();
        let fresh = fresh.map(|group| Box::new(Engine::new(shared, *group)));
        let engine = fresh.or_else(|| this.engine.take());
        let mut engine = engine.expect("a group was polled after it had finished");
        if let Some(wants) = engine.poll(context.waker()) {
            this.engine = Some(engine);
            this.link.park(context, wants);
            return Poll::Pending;
        }
        this.link.finish_and_pay();
        let interrupt = shared.interrupt();
        let interrupt = interrupt.map(|cause| shared.deliver(&cause, this.location));
        let is_interrupted = interrupt.is_some();
        let report = engine.into_report(interrupt);
        if is_interrupted && report.first_failure().is_some() {
            shared.own_failures.set(shared.own_failures.get() + 1);
        }
        Poll::Ready(report)
    }
}
