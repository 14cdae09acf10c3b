//! Keeps a session, claims stacks in it, and gives each stack a task.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::{or, pending};
use stepclock::{Cx, GroupHandle, Interrupt, OnFailure, TaskGroup};

use super::stack_task::run_stack;
use super::{Worker, WorkerEvent};
use crate::error::{Error, StoreError};
use crate::state::{Holder, Role};
use crate::store::cluster::Ticket;
use crate::store::{Session, WorkerState};
use crate::sync::{lock, next_change};

/// Small, so that workers which hear of many stacks at once share them.
const STACKS_PER_CLAIM: usize = 32;

/// How many stacks may be in memory on their way to an eviction.
const MAX_STARTING: usize = 400;

struct Dispatcher<'a> {
    worker: &'a Worker,
    cx: &'a Cx,
    stacks: GroupHandle<'a, (), Interrupt>,
    shared: Arc<WorkerState>,
    /// Held from a claim until its stacks have their tasks, so that a drain leaves none out.
    claiming: async_lock::Mutex<()>,
    ticket: Mutex<Option<Ticket>>,
    fault: Mutex<Option<Error>>,
}

/// Ends once the worker has been drained or interrupted, and every stack's task has ended.
pub(super) async fn hold_stacks(cx: &Cx, worker: &Worker) -> Result<(), Error> {
    let mut group = TaskGroup::new()
        .on_failure(OnFailure::Continue)
        .forget_submitted();
    let dispatcher = Dispatcher {
        worker,
        cx,
        stacks: group.handle(),
        shared: Arc::new(WorkerState::new(worker.prefix(), worker.max_in_memory)),
        claiming: async_lock::Mutex::new(()),
        ticket: Mutex::default(),
        fault: Mutex::default(),
    };
    let stacks = async { drop(group.run(cx).await) };
    // Leases are needed for as long as any stack is cleaning up.
    let dispatch = async {
        let Err(error) = cx
            .shield(or(dispatcher.keep_sessions(), dispatcher.close_on_drain()))
            .await;
        tracing::debug!(%error, "the worker's stacks are dropped");
    };
    or(stacks, dispatch).await;

    let ticket = lock(&dispatcher.ticket).take();
    if let Some(ticket) = ticket {
        let leave = worker.store.within(
            cx,
            worker.term / 3,
            worker.store.cluster()?.leave(&ticket.id),
        );
        if let Ok(Err(error)) = cx.shield(leave).await {
            tracing::warn!(%error, "the worker's session was not ended, and will expire");
        }
    }
    let fault = lock(&dispatcher.fault).take();
    fault
        .or(cx.interrupt().map(Error::from))
        .map_or(Ok(()), Err)
}

impl Dispatcher<'_> {
    /// Begins a new session whenever one has been ended for being late.
    async fn keep_sessions(&self) -> Result<Infallible, Error> {
        let Self { worker, cx, .. } = *self;
        let fault = loop {
            let cluster = worker.store.cluster()?;
            let ticket = match worker.store.persist(cx, || cluster.join(worker.term)).await {
                Ok(ticket) => ticket,
                Err(error) => break error,
            };
            let session = Session::new(ticket.id.clone(), worker.term);
            *lock(&self.ticket) = Some(ticket);
            *lock(&worker.session) = Some(session.clone());
            let work = async { match or(self.claim(&session), self.report(&session)).await? {} };
            match or(session.keep(cx, &worker.store), work).await? {
                StoreError::Fenced => {}
                error => break error.into(),
            }
        };
        *lock(&self.fault) = Some(fault);
        worker.drain();
        pending().await
    }

    async fn close_on_drain(&self) -> Result<Infallible, Error> {
        next_change(self.cx, &mut self.worker.draining.reader()).await?;
        self.shared.drain();
        let session = lock(&self.worker.session).clone();
        if let Some(session) = session {
            session.notify_all();
        }
        drop(self.cx.wait(self.claiming.lock()).await?);
        self.stacks.close();
        pending().await
    }

    /// Tells the observer whenever the database goes away or comes back.
    async fn report(&self, session: &Session) -> Result<Infallible, Error> {
        let mut was_connected = None;
        loop {
            let renewal = session.next_renewal();
            let trouble = session.trouble();
            let is_known = trouble.is_some() || session.is_good_at(self.cx.now());
            if is_known && was_connected.replace(trouble.is_none()) != Some(trouble.is_none()) {
                self.worker.metrics.tell(match &trouble {
                    Some(error) => WorkerEvent::Disconnected { error },
                    None => WorkerEvent::Connected,
                });
            }
            self.cx.wait(renewal).await?;
        }
    }

    /// What fails here is tried again after the next renewal.
    async fn claim(&self, session: &Arc<Session>) -> Result<Infallible, Error> {
        let Self { worker, cx, .. } = *self;
        let store = &worker.store;
        let cluster = store.cluster()?;
        let mut has_work = session.has_work.reader();
        loop {
            next_change(cx, &mut has_work).await?;
            self.wait_for_evictions().await?;
            let _claiming = cx.wait(self.claiming.lock()).await?;
            if self.shared.is_draining() || !session.is_good_at(cx.now()) {
                continue;
            }
            if session.should_reap() {
                match store.within(cx, worker.term, cluster.reap()).await? {
                    Ok(0) => {}
                    Ok(processes) => worker.metrics.tell(WorkerEvent::Reaped { processes }),
                    Err(error) => tracing::warn!(%error, "expired sessions were not ended"),
                }
            }
            let mut claimed = session.take_orphans();
            let held = worker.metrics.stacks() + claimed.len();
            let room = worker.max_stacks.saturating_sub(held).min(STACKS_PER_CLAIM);
            if room > 0 {
                let me = Holder::this_process(cx, Role::Worker);
                match store
                    .within(cx, worker.term, cluster.claim(&session.id, &me, room))
                    .await?
                {
                    Ok(stacks) => {
                        if stacks.len() == room {
                            session.has_work.set(());
                        }
                        claimed.extend(stacks);
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a claim failed, and may have taken effect");
                        session.expect_orphans();
                    }
                }
            }
            for (stack, fence) in claimed {
                self.start(session, &stack, fence);
            }
        }
    }

    /// Stacks are claimed much faster than they get as far as an eviction. Some never do, so too
    /// many in memory only slow the claims down.
    async fn wait_for_evictions(&self) -> stepclock::Result<()> {
        for _ in 0..20 {
            if self.shared.excess() > MAX_STARTING {
                self.cx.sleep(Duration::from_millis(25)).await?;
            }
        }
        Ok(())
    }

    fn start(&self, session: &Arc<Session>, stack: &str, fence: i64) {
        let Some(lease) = session.add_lease(stack, fence, Some(self.shared.clone())) else {
            return;
        };
        let Self { worker, cx, .. } = *self;
        worker.metrics.add_stack();
        let task = async move {
            run_stack(cx, worker, lease).await;
            let was_full = worker.metrics.remove_stack() >= worker.max_stacks;
            if was_full && let Some(session) = &*lock(&worker.session) {
                session.has_work.set(());
            }
            Ok(())
        };
        // Only an interrupt closes the group under a claim. The lease then goes with the session.
        if self.stacks.submit("stack", task).is_err() {
            worker.metrics.remove_stack();
        }
    }
}
