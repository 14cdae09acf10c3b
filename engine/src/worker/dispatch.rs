//! Keeping a session, claiming stacks in it, and giving each a task.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::{or, pending};
use stepclock::{Cx, GroupHandle, Interrupt, OnFailure, TaskGroup};
use stepclock_resources::sync::lock;

use super::{Worker, WorkerEvent};
use crate::holder::Role;
use crate::run::hold;
use crate::store::cluster::Ticket;
use crate::store::{Lease, Post, Seat, Session, next};
use crate::summary::{RunOutcome, Summary};
use crate::terms::Terms;
use crate::{Engine, Error, Holder, StoreError};

/// Small, so that workers which hear of many stacks at once share them.
const STACKS_PER_CLAIM: usize = 32;

/// How many stacks may be in memory on their way to a nap.
const MOST_STARTING: usize = 400;

struct Dispatch<'a> {
    worker: &'a Worker,
    cx: &'a Cx,
    stacks: GroupHandle<'a, (), Interrupt>,
    post: Arc<Post>,
    /// Held from a claim until its stacks have their tasks, so that a drain leaves none out.
    claiming: async_lock::Mutex<()>,
    ticket: Mutex<Option<Ticket>>,
    fault: Mutex<Option<Error>>,
}

impl Worker {
    pub(super) async fn hold_stacks(&self, cx: &Cx) -> Result<(), Error> {
        let mut group = TaskGroup::new()
            .on_failure(OnFailure::Continue)
            .forget_submitted();
        let dispatch = Dispatch {
            worker: self,
            cx,
            stacks: group.handle(),
            post: Arc::new(Post {
                prefix: self.prefix(),
                is_leaving: false.into(),
                awake: 0.into(),
                room: self.max_awake,
            }),
            claiming: async_lock::Mutex::new(()),
            ticket: Mutex::default(),
            fault: Mutex::default(),
        };
        let stacks = async { drop(group.run(cx).await) };
        // Leases are needed for as long as any stack is cleaning up.
        let attend = async {
            let _ = cx
                .shield(or(dispatch.keep_sessions(), dispatch.close()))
                .await;
        };
        or(stacks, attend).await;

        let (cluster, ticket) = (self.store.cluster()?, lock(&dispatch.ticket).take());
        if let Some(ticket) = ticket {
            // If that fails, it expires.
            let leave = self
                .store
                .within(cx, self.term / 3, cluster.leave(&ticket.id));
            let _ = cx.shield(leave).await;
        }
        let fault = lock(&dispatch.fault).take();
        fault
            .or(cx.interrupt().map(Error::from))
            .map_or(Ok(()), Err)
    }

    /// Holds a stack until it is done or is to go, however many naps it takes.
    async fn hold_stack(
        &self,
        cx: &Cx,
        stack: &str,
        fence: i64,
        seat: &Arc<Seat>,
    ) -> Result<Option<Summary>, Error> {
        loop {
            let ended =
                Box::pin(self.hold_awake(cx, Lease::seated(stack, fence, seat.clone()))).await;
            let is_done = ended
                .as_ref()
                .map_or(true, |run| run.as_ref().is_some_and(is_over));
            let Some(mut nap) = seat.take_nap().filter(|_| !is_done) else {
                return ended;
            };
            drop(ended);
            or(next(cx, &mut nap.news), cx.sleep_until(nap.until)).await?;
            match seat.session.end() {
                Some(error) => return Err(error.into()),
                None if seat.is_leaving() => return Ok(None),
                None => {}
            }
        }
    }

    async fn hold_awake(&self, cx: &Cx, lease: Lease) -> Result<Option<Summary>, Error> {
        let (newsroom, name) = (self.newsroom.clone(), lease.stack.clone());
        let mut engine = Engine::new(self.store.clone(), self.types.clone())
            .name(&name)
            .on_event(move |event| {
                newsroom.tell(WorkerEvent::Changed {
                    stack: &name,
                    event,
                })
            });
        engine.seed = self.seed;
        let post = lease.seat.as_ref().and_then(|seat| seat.post.clone());
        post.iter()
            .for_each(|post| _ = post.awake.fetch_add(1, Relaxed));
        let ended = hold(cx, &engine, lease, None, None, Terms::worker()).await;
        post.iter()
            .for_each(|post| _ = post.awake.fetch_sub(1, Relaxed));
        ended
    }

    async fn run_stack(&self, cx: &Cx, stack: &str, fence: i64, seat: Arc<Seat>) {
        self.newsroom.tell(WorkerEvent::Took { stack });
        let ended = self.hold_stack(cx, stack, fence, &seat).await;
        let is_leaving = seat.is_leaving() || cx.interrupt().is_some();
        let unreadable = Error::Refused("this worker cannot read the stack; see its status".into());
        self.newsroom.tell(match &ended {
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
            // Given back at once, it would be claimed again at once.
            Err(_) => drop(or(cx.sleep(self.term), next(cx, &mut self.draining.reader())).await),
            Ok(_) => {}
        }
        let lease = Lease::seated(stack, fence, seat.clone());
        let release = (self.store).persist(cx, || self.store.backend().release(&lease));
        if (Box::pin(cx.shield(cx.timeout(self.term, release))).await).is_err() {
            seat.session.expect_strays();
        }
    }
}

fn is_over(run: &Summary) -> bool {
    run.outcome() != RunOutcome::Interrupted
}

impl Dispatch<'_> {
    /// Begins a new session whenever one has been ended for being late.
    async fn keep_sessions(&self) -> Result<Infallible, Error> {
        let (worker, cx) = (self.worker, self.cx);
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

    async fn close(&self) -> Result<Infallible, Error> {
        next(self.cx, &mut self.worker.draining.reader()).await?;
        self.post.is_leaving.store(true, Relaxed);
        let session = lock(&self.worker.session).clone();
        session.iter().for_each(|session| session.ring_all());
        drop(self.cx.wait(self.claiming.lock()).await?);
        self.stacks.close();
        pending().await
    }

    async fn report(&self, session: &Session) -> Result<Infallible, Error> {
        let mut was_connected = None;
        loop {
            let renewal = session.next_renewal();
            let trouble = session.trouble();
            let is_known = trouble.is_some() || session.is_good_at(self.cx.now());
            if is_known && was_connected.replace(trouble.is_none()) != Some(trouble.is_none()) {
                let event = (trouble.as_ref()).map_or(WorkerEvent::Connected, |error| {
                    WorkerEvent::Disconnected { error }
                });
                self.worker.newsroom.tell(event);
            }
            self.cx.wait(renewal).await?;
        }
    }

    /// What fails here is tried again after the next renewal.
    async fn claim(&self, session: &Arc<Session>) -> Result<Infallible, Error> {
        let (worker, cx, store) = (self.worker, self.cx, &self.worker.store);
        let (cluster, mut chores) = (store.cluster()?, session.chores.reader());
        loop {
            next(cx, &mut chores).await?;
            self.until_there_is_air().await?;
            let _alone = cx.wait(self.claiming.lock()).await?;
            if self.post.is_leaving.load(Relaxed) || !session.is_good_at(cx.now()) {
                continue;
            }
            if session.should_reap()
                && let Ok(processes @ 1..) = store.within(cx, worker.term, cluster.reap()).await?
            {
                worker.newsroom.tell(WorkerEvent::Reaped { processes });
            }
            let mut claimed = session.take_strays();
            let held = worker.newsroom.stacks.load(Relaxed) + claimed.len();
            let room = worker.max_stacks.saturating_sub(held).min(STACKS_PER_CLAIM);
            if room > 0 {
                let mut me = Holder::this_process(cx);
                me.role = Role::Worker;
                let claim = cluster.claim(&session.id, &me, room);
                match store.within(cx, worker.term, claim).await? {
                    Ok(stacks) => {
                        if stacks.len() == room {
                            session.chores.set(());
                        }
                        claimed.extend(stacks);
                    }
                    Err(_) => session.expect_strays(),
                }
            }
            for (stack, fence) in claimed {
                self.start(session, stack, fence);
            }
        }
    }

    /// Stacks are claimed much faster than they get as far as a nap. But some never do, so a crowd
    /// only slows the claims.
    async fn until_there_is_air(&self) -> stepclock::Result<()> {
        let most = self.post.room.saturating_add(MOST_STARTING);
        for _ in 0..20 {
            if self.post.awake.load(Relaxed) > most {
                self.cx.sleep(Duration::from_millis(25)).await?;
            }
        }
        Ok(())
    }

    fn start(&self, session: &Arc<Session>, stack: String, fence: i64) {
        let Some(seat) = session.seat(&stack, fence, Some(self.post.clone())) else {
            return;
        };
        let (worker, cx) = (self.worker, self.cx);
        worker.newsroom.stacks.fetch_add(1, Relaxed);
        let task = async move {
            worker.run_stack(cx, &stack, fence, seat).await;
            if worker.newsroom.stacks.fetch_sub(1, Relaxed) >= worker.max_stacks {
                (lock(&worker.session).iter()).for_each(|session| session.chores.set(()));
            }
            Ok(())
        };
        // Only an interrupt closes the group under a claim. The lease then goes with the session.
        if self.stacks.submit("stack", task).is_err() {
            worker.newsroom.stacks.fetch_sub(1, Relaxed);
        }
    }
}
