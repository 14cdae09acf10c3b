//! What a reconcile loop asks, and the answers.

use std::fmt;
use std::time::Duration;

use crate::{Cx, Instant, Interrupt};

/// Local state, and how to bring it into line with remote state. [`reconcile`](crate::reconcile)
/// drives it.
///
/// [`resolve`](Self::resolve) only decides, and [`run`](Self::run) acts and records. The loop keeps
/// no queue: `resolve` must go on choosing an operation until local state shows that it is done.
pub trait Resolver {
    /// A snapshot of what is wanted.
    type Remote;
    /// One step towards it. The loop compares operations to recognise one that has just failed.
    type Operation: PartialEq;
    /// Why an operation, or the source of snapshots, failed.
    type Error: From<Interrupt> + fmt::Display;

    /// Chooses what to do next, given the latest snapshot and the time.
    fn resolve(&mut self, remote: &Self::Remote, now: Instant) -> Next<Self::Operation>;

    /// Carries out an operation, and records it in local state. Write it as an `async fn`.
    fn run(
        &mut self,
        cx: &Cx,
        operation: &Self::Operation,
    ) -> impl Future<Output = Result<(), Self::Error>>;

    /// Chooses what follows a failure. The default is to retry.
    ///
    /// `failures` is the number of failures since an operation last succeeded or was skipped, or
    /// the loop was idle, and includes this one. An interrupt of the loop is no failure, and never
    /// comes here.
    fn failed(
        &mut self,
        operation: &Self::Operation,
        error: &Self::Error,
        failures: u32,
    ) -> Recovery {
        let _ = (operation, error, failures);
        Recovery::Retry
    }

    /// Records that a failed operation is to be [skipped](crate::ReconcileHandle::skip).
    ///
    /// The default records nothing, so `resolve` chooses the operation again.
    fn skip(&mut self, operation: &Self::Operation) {
        let _ = operation;
    }

    /// Hears that the loop has gone from busy to idle. A loop starts out busy.
    fn idle(&mut self) {}
}

/// What a [`Resolver`] wants done next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next<O> {
    /// Run this operation, and ask again.
    Run(O),
    /// All is as it should be. Ask again when something changes.
    Idle,
    /// There is work, but it cannot go on yet. Ask again when something changes. This is not idle.
    Wait,
    /// Idle, but ask again after this long even if nothing changes.
    ///
    /// If an earlier answer set a time that comes sooner, that time stands.
    LookAgain(Duration),
    /// End the loop, with success.
    Stop,
}

/// What follows a failed operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// Pause, and then ask the resolver again.
    ///
    /// During the pause an operation runs only if it is a different one, and the remote state has
    /// changed or the loop was woken. So a correction applies at once, and nothing is hammered.
    Retry,
    /// Run nothing until the [handle](crate::ReconcileHandle) says to retry or skip.
    ///
    /// The resolver is still asked about each change, so that it can answer [`Next::Stop`].
    Park,
    /// End the loop with the operation's error.
    Fail,
}
