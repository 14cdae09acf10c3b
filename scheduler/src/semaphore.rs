//! Limiting how many tasks do something at once.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use futures_lite::future;

use crate::sync::lock;
use crate::{Cx, Result};

/// A fixed number of permits, handed out in the order in which they were asked for.
///
/// It limits one part of the work, where a group's `limit` counts whole tasks. Clones share the
/// permits, across runners and threads too.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Cx, FakeClock, Semaphore, TaskRunner};
///
/// async fn upload(cx: &Cx, slots: &Semaphore) -> stepclock::Result<()> {
///     let _permit = slots.acquire(cx).await?;
///     cx.sleep(Duration::from_secs(10)).await
/// }
///
/// let (clock, slots) = (FakeClock::new(), Semaphore::new(1));
/// TaskRunner::with_clock(clock.clone(), async |cx| {
///     cx.try_join(upload(cx, &slots), upload(cx, &slots)).await
/// })
/// .run()?;
/// assert_eq!(clock.elapsed(), Duration::from_secs(20));
/// # stepclock::ok(())
/// ```
#[derive(Clone)]
pub struct Semaphore(Arc<Mutex<Queue>>);

/// A freed permit goes straight to the first waiter, so `free` is zero while anyone waits, and
/// nobody can barge in. A ticket that is no longer in `waiting` owns a permit.
struct Queue {
    free: usize,
    waiting: BTreeMap<u64, Waker>,
    tickets: u64,
}

/// One of a [`Semaphore`]'s permits. Dropping it gives it back.
#[derive(Debug)]
#[must_use = "a permit is given back as soon as it is dropped"]
pub struct Permit(Semaphore);

impl Semaphore {
    /// A semaphore with this many permits.
    ///
    /// # Panics
    ///
    /// If `permits` is zero, since every `acquire` would wait for ever.
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        assert!(permits > 0, "a semaphore needs at least 1 permit");
        Self(Arc::new(Mutex::new(Queue {
            free: permits,
            waiting: BTreeMap::new(),
            tickets: 0,
        })))
    }

    /// Waits for a permit. This is a yield point, which joins the queue when it is first polled.
    ///
    /// # Errors
    ///
    /// If the task is interrupted. It then gets no permit, even one that came free in that step:
    /// a task that has been told to stop should not start the work that it queued for.
    #[track_caller]
    pub fn acquire(&self, cx: &Cx) -> impl Future<Output = Result<Permit>> {
        let mut place = Place {
            semaphore: self,
            ticket: None,
        };
        cx.wait(future::poll_fn(move |context| match cx.interrupt() {
            Some(_) => Poll::Pending,
            None => place.poll(context),
        }))
    }

    /// Takes a permit if one is free. No permit is free while a task is waiting.
    pub fn try_acquire(&self) -> Option<Permit> {
        let mut queue = lock(&self.0);
        queue.free = queue.free.checked_sub(1)?;
        Some(Permit(self.clone()))
    }

    /// How many permits are free.
    pub fn available(&self) -> usize {
        lock(&self.0).free
    }

    fn release(&self) {
        let mut queue = lock(&self.0);
        match queue.waiting.pop_first() {
            Some((_, next)) => {
                drop(queue);
                next.wake();
            }
            None => queue.free += 1,
        }
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queue = lock(&self.0);
        f.debug_struct("Semaphore")
            .field("available", &queue.free)
            .field("waiting", &queue.waiting.len())
            .finish()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// A place in the queue. Dropping it leaves the queue, and passes on a permit that it was given.
struct Place<'a> {
    semaphore: &'a Semaphore,
    ticket: Option<u64>,
}

impl Place<'_> {
    fn poll(&mut self, context: &Context<'_>) -> Poll<Permit> {
        let mut queue = lock(&self.semaphore.0);
        let ticket = match self.ticket {
            Some(ticket) if queue.waiting.contains_key(&ticket) => ticket,
            None if queue.free == 0 => {
                queue.tickets += 1;
                *self.ticket.insert(queue.tickets)
            }
            _ => {
                if self.ticket.take().is_none() {
                    queue.free -= 1;
                }
                return Poll::Ready(Permit(self.semaphore.clone()));
            }
        };
        let replaced = queue.waiting.insert(ticket, context.waker().clone());
        // Dropping a waker can run any code, so never under a lock.
        drop(queue);
        drop(replaced);
        Poll::Pending
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            let waker = lock(&self.semaphore.0).waiting.remove(&ticket);
            if waker.is_none() {
                self.semaphore.release();
            }
        }
    }
}
