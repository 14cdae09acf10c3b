//! Locking, and waiting for locked state to change.

use std::collections::BTreeMap;
use std::mem;
// The wake-up paths take these from here, so that `tests/loom` can give them loom's instead.
pub(crate) use std::sync::{Mutex, atomic};
use std::sync::{MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use futures_lite::future;

/// Locks through poison: a task's panic must not take the scheduler's books with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cfg(test)]
    tests::LOCKS.set(tests::LOCKS.get() + 1);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// State that any thread can change, and any future can wait on.
#[derive(Default)]
pub(crate) struct Monitor<S>(Mutex<Watched<S>>);

#[derive(Default)]
struct Watched<S> {
    state: S,
    waiters: BTreeMap<u64, Waker>,
    tickets: u64,
}

impl<S> Monitor<S> {
    pub(crate) fn new(state: S) -> Self {
        Self(Mutex::new(Watched {
            state,
            waiters: BTreeMap::new(),
            tickets: 0,
        }))
    }

    /// Gives access to the state without waking anyone.
    pub(crate) fn quietly<R>(&self, access: impl FnOnce(&mut S) -> R) -> R {
        access(&mut lock(&self.0).state)
    }

    /// Changes the state, then wakes the waiters in the order in which they came.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut S) -> R) -> R {
        let mut watched = lock(&self.0);
        let result = change(&mut watched.state);
        let waiters = mem::take(&mut watched.waiters);
        drop(watched);
        for waker in waiters.into_values() {
            waker.wake();
        }
        result
    }

    /// Asks `check` now and after each update, until it gives a value. No yield point by itself.
    pub(crate) fn until<R>(
        &self,
        mut check: impl FnMut(&mut S) -> Option<R>,
    ) -> impl Future<Output = R> {
        let mut place = Place {
            monitor: self,
            ticket: None,
        };
        future::poll_fn(move |context| {
            let place = &mut place;
            let mut watched = lock(&place.monitor.0);
            if let Some(value) = check(&mut watched.state) {
                return Poll::Ready(value);
            }
            let ticket = *place.ticket.get_or_insert_with(|| {
                watched.tickets += 1;
                watched.tickets
            });
            let replaced = watched.waiters.insert(ticket, context.waker().clone());
            // Dropping a waker can run any code, so never under a lock.
            drop(watched);
            drop(replaced);
            Poll::Pending
        })
    }
}

/// A waiter's place in a monitor, given up on drop.
struct Place<'a, S> {
    monitor: &'a Monitor<S>,
    ticket: Option<u64>,
}

impl<S> Drop for Place<'_, S> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let waker = lock(&self.monitor.0).waiters.remove(&ticket);
            drop(waker);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use crate::{FakeClock, TaskGroup, TaskRunner};

    thread_local! {
        /// The crate locks only through [`lock`](super::lock), so this counts them all.
        pub(super) static LOCKS: Cell<usize> = const { Cell::new(0) };
    }

    #[test]
    fn a_manual_step_takes_no_lock_even_through_scopes_and_a_group() {
        let (clock, hour) = (FakeClock::new(), Duration::from_secs(3600));
        let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
            let ticker = async || -> crate::Result<()> {
                loop {
                    cx.timeout(hour, cx.shield(cx.tick())).await?;
                }
            };
            let mut group = TaskGroup::new();
            group.add("member", cx.subtask("inner", ticker()));
            let group = async { group.run(cx).await.into_result() };
            cx.try_join(ticker(), group).await
        })
        .timeout(hour);
        runner.start();
        assert!(LOCKS.take() > 0);
        for _ in 0..1000 {
            clock.advance(Duration::from_millis(1));
            assert!(runner.step().is_pending());
        }
        assert_eq!(LOCKS.get(), 0);
    }
}
