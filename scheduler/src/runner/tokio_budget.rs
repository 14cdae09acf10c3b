//! Keeping tokio's budget from stalling a runner that tokio does not poll.
//!
//! Tokio lets a task use its locks, channels and sockets 128 times. After that they answer
//! `Pending`, and wake the task only once it has gone back to tokio's scheduler. A runner that is
//! run or stepped inside that task does not go back, so it would wait for a lock that is free.

/// Calls `step` with no limit from tokio. A step has a budget of its own.
#[cfg(feature = "tokio")]
#[inline]
pub(super) fn lifted<R>(step: impl FnOnce() -> R) -> R {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    let unconstrained = pin!(tokio::task::unconstrained(async { step() }));
    match unconstrained.poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => unreachable!("the block awaits nothing"),
    }
}

/// Without the `tokio` feature, the budget is out of reach.
#[cfg(not(feature = "tokio"))]
#[inline(always)]
pub(super) fn lifted<R>(step: impl FnOnce() -> R) -> R {
    step()
}
