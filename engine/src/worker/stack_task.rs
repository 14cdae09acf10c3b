//! The task of one stack in a worker: holds it through its evictions, and gives it back.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_lite::FutureExt;
use futures_lite::future::or;
use stepclock::Cx;

use super::{Worker, WorkerEvent};
use crate::controller::{Observers, Setup, Terms, hold};
use crate::error::{Error, StoreError};
use crate::state::{Event, RunOutcome, Summary};
use crate::store::{Lease, SessionLease};
use crate::sync::next_change;

/// Whatever goes wrong with the stack, a panic too, ends only this task.
pub(super) async fn run_stack(cx: &Cx, worker: &Worker, lease: Arc<SessionLease>) {
    let stack = lease.stack();
    worker.metrics.tell(WorkerEvent::Took { stack });
    let ended = hold_through_evictions(cx, worker, &lease).await;
    let is_leaving = lease.is_leaving() || cx.interrupt().is_some();
    let unreadable = Error::Refused("this worker cannot read the stack; see its status".into());
    worker.metrics.tell(match &ended {
        Ok(Some(summary)) if is_over(summary) => WorkerEvent::Finished { stack, summary },
        Err(Error::Store(StoreError::Fenced)) => WorkerEvent::Lost { stack },
        Ok(None) if !is_leaving => WorkerEvent::Failed {
            stack,
            error: &unreadable,
        },
        Err(error) if !is_leaving => WorkerEvent::Failed { stack, error },
        _ => WorkerEvent::HandedOver { stack },
    });
    match ended {
        Err(Error::Store(StoreError::Fenced)) => return,
        // Given back at once, it would be claimed again at once. An interrupt only shortens this.
        Err(_) => drop(
            or(
                cx.sleep(worker.term),
                next_change(cx, &mut worker.draining.reader()),
            )
            .await,
        ),
        Ok(_) => {}
    }
    let held = Lease::of_worker(lease.clone());
    let release = worker
        .store
        .persist(cx, || worker.store.backend().release(&held));
    if let Err(error) = Box::pin(cx.shield(cx.timeout(worker.term, release))).await {
        tracing::warn!(stack, %error, "a stack was not given back, and will be taken up again");
        lease.session.expect_orphans();
    }
}

async fn hold_through_evictions(
    cx: &Cx,
    worker: &Worker,
    lease: &Arc<SessionLease>,
) -> Result<Option<Summary>, Error> {
    loop {
        let ended = Box::pin(hold_in_memory(cx, worker, lease)).await;
        let is_done = ended
            .as_ref()
            .map_or(true, |summary| summary.as_ref().is_some_and(is_over));
        let Some(mut eviction) = lease.take_eviction().filter(|_| !is_done) else {
            return ended;
        };
        drop(ended);
        or(
            next_change(cx, &mut eviction.incoming),
            cx.sleep_until(eviction.until),
        )
        .await?;
        if let Some(error) = lease.session.end() {
            return Err(error.into());
        }
        if lease.is_leaving() {
            return Ok(None);
        }
    }
}

async fn hold_in_memory(
    cx: &Cx,
    worker: &Worker,
    lease: &Arc<SessionLease>,
) -> Result<Option<Summary>, Error> {
    let metrics = worker.metrics.clone();
    let stack = lease.stack().to_owned();
    let on_event = move |event: &Event| {
        metrics.tell(WorkerEvent::Changed {
            stack: &stack,
            event,
        })
    };
    let setup = Setup {
        defers_hooks: true,
        store: worker.store.clone(),
        types: worker.types.clone(),
        name: lease.stack().to_owned(),
        observers: Observers {
            on_event: Some(Arc::new(on_event)),
            ..Observers::default()
        },
        // The lease is the same after an eviction, and the same seed would repeat its ids.
        seed: worker.seed.map(|seed| seed + u64::from(lease.evictions())),
    };
    let _in_memory = lease.count_in_memory();
    let held = hold(
        cx,
        &setup,
        Lease::of_worker(lease.clone()),
        None,
        None,
        Terms::worker(),
    );
    let panicked = |_| {
        Err(Error::Refused(
            "the worker panicked while it ran this stack".into(),
        ))
    };
    AssertUnwindSafe(held)
        .catch_unwind()
        .await
        .unwrap_or_else(panicked)
}

fn is_over(run: &Summary) -> bool {
    run.outcome() != RunOutcome::Interrupted
}
