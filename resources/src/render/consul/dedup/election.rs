//! Watches a group's lock: follows whoever holds it, and tries for it when it is free.

use std::sync::Arc;
use std::time::Duration;

use stepclock::{Backoff, Cx, Instant};

use super::format::{self, Heartbeat};
use super::{Group, Offers, Role, SILENCE, leader};
use crate::render::consul::agent::{Agent, Failure};
use crate::render::consul::answers::{Pair, parse};
use crate::render::consul::query::Query;
use crate::render::consul::slots::Purpose;
use crate::render::server::{Method, Reply, escaped};

/// Between tries for a lock that stays free.
const BACKOFF: Backoff = Backoff::exponential(Duration::from_millis(50))
    .cap(Duration::from_secs(15))
    .jitter(0.5);

/// A leader that is being followed.
struct Followed {
    session: String,
    /// That of the lock's last change.
    index: u64,
    /// That of the offers that have been read.
    generation: Option<u64>,
    /// When this host saw the last change.
    heard_at: Instant,
    /// Earlier than the silence allows, if the heartbeat was old when this host first saw it.
    trusted_until: Instant,
}

struct Election<'a> {
    group: &'a Group,
    agent: &'a Agent,
    lock: Query<'a>,
    followed: Option<Followed>,
    /// How many tries in a row have not led to a leader.
    tries: u32,
}

/// Runs until it is interrupted.
pub(super) async fn take_part(cx: &Cx, group: &Group) -> stepclock::Result<()> {
    let Ok(agent) = group.consul.agent() else {
        return Ok(());
    };
    let path = format!("/v1/kv/{}?", escaped(&group.folder.lock()));
    let mut election = Election {
        group,
        agent,
        lock: Query::new(agent, path, Purpose::Service),
        followed: None,
        tries: 0,
    };
    loop {
        match election.next_lock(cx).await? {
            Ok(Some(lock)) if election.is_held_by_another(&lock) => {
                election.follow(cx, lock).await?
            }
            Ok(_) => election.stand(cx).await?,
            Err(failure) => election.go_alone(&failure),
        }
    }
}

impl Election<'_> {
    /// The lock, once it has changed or its holder has been silent for too long.
    async fn next_lock(&mut self, cx: &Cx) -> stepclock::Result<Result<Option<Pair>, Failure>> {
        let deadlines = self
            .followed
            .iter()
            .flat_map(|it| [it.trusted_until, it.heard_at + SILENCE]);
        let deadline = deadlines.filter(|&it| it > cx.now()).min();
        let mut reply = None;
        if let Some(deadline) = deadline {
            reply = cx.timeout_at(deadline, self.lock.next(cx)).await.ok();
            cx.check_interrupt()?;
            if reply.is_none() {
                // This process may be the one that has stood still, so the lock is read once more.
                self.stop_trusting(Role::Undecided);
                self.lock.restart();
            }
        }
        let reply = match reply {
            Some(reply) => reply,
            None => self.lock.next(cx).await?,
        };
        Ok(self.pairs(cx, reply).await?.map(|mut pairs| pairs.pop()))
    }

    async fn pairs(
        &self,
        cx: &Cx,
        reply: Result<Reply, Failure>,
    ) -> stepclock::Result<Result<Vec<Pair>, Failure>> {
        Ok(match reply {
            Ok(reply) => {
                let pairs = parse(cx, reply, |body| serde_json::from_slice(body)).await?;
                pairs.map_err(|reason| self.agent.failure(reason))
            }
            Err(failure) => Err(failure),
        })
    }

    fn is_held_by_another(&self, lock: &Pair) -> bool {
        let memory = self.group.memory.lock();
        let own = memory.session.as_ref().map(|(_, session)| session);
        lock.session
            .as_ref()
            .is_some_and(|session| !session.is_empty() && Some(session) != own)
    }

    fn go_alone(&mut self, failure: &Failure) {
        if failure.is_forbidden {
            self.group.warnings.warn(&format!(
                "cannot de-duplicate, so this host reads for itself: {}",
                failure.reason
            ));
        }
        self.stop_trusting(Role::Alone);
    }

    fn stop_trusting(&mut self, role: Role) {
        if let Some(followed) = &mut self.followed {
            followed.generation = None;
        }
        self.group.role.set(role);
    }

    /// Tries for the lock, and leads for as long as it holds it.
    async fn stand(&mut self, cx: &Cx) -> stepclock::Result<()> {
        if self.followed.take().is_some() {
            self.group.role.set(Role::Undecided);
        }
        if let Some(earlier) = self.tries.checked_sub(1) {
            cx.sleep(BACKOFF.delay(cx, earlier)).await?;
        }
        let began = cx.now();
        let failure = leader::lead(cx, self.group, self.agent).await?;
        self.tries = if cx.now() > began + SILENCE {
            0
        } else {
            self.tries.saturating_add(1)
        };
        if failure.is_forbidden {
            self.go_alone(&failure);
        }
        self.lock.restart();
        Ok(())
    }

    async fn follow(&mut self, cx: &Cx, lock: Pair) -> stepclock::Result<()> {
        self.tries = 0;
        let now = cx.now();
        let heartbeat: Heartbeat = serde_json::from_slice(&lock.bytes()).unwrap_or_default();
        let session = lock.session.unwrap_or_default();
        let earlier = self.followed.take();
        let age = if earlier.is_some() {
            Duration::ZERO
        } else {
            heartbeat.age(cx.wall_time())
        };
        let mut followed = match earlier.filter(|it| it.session == session) {
            Some(same) if same.index == lock.modify_index => same,
            earlier => Followed {
                session,
                index: lock.modify_index,
                generation: earlier.and_then(|it| it.generation),
                heard_at: now,
                trusted_until: now + SILENCE.saturating_sub(age),
            },
        };

        let is_silent = now >= followed.heard_at + SILENCE;
        let is_trusted = now < followed.trusted_until;
        let has_news =
            followed.generation.replace(heartbeat.generation) != Some(heartbeat.generation);
        let session = followed.session.clone();
        self.followed = Some(followed);

        if is_silent {
            self.stop_trusting(Role::Undecided);
            if let Err(failure) = leader::end_session(cx, self.agent, &session).await? {
                self.go_alone(&failure);
            }
        } else if !is_trusted {
            self.stop_trusting(Role::Alone);
        } else if has_news {
            match self.read_offers(cx, &session).await? {
                Ok(offers) => self.group.role.set(Role::Follower(Arc::new(offers))),
                Err(failure) => self.go_alone(&failure),
            }
        }
        Ok(())
    }

    async fn read_offers(
        &self,
        cx: &Cx,
        session: &str,
    ) -> stepclock::Result<Result<Offers, Failure>> {
        let path = format!("/v1/kv/{}?recurse", escaped(&self.group.folder.inputs()));
        let reply = self.agent.ask(cx, Method::GET, path, None).await?;
        Ok(self.pairs(cx, reply).await?.map(|pairs| {
            let held = pairs
                .iter()
                .filter(|pair| pair.session.as_deref() == Some(session));
            held.filter_map(|pair| format::decode(&pair.bytes()))
                .collect()
        }))
    }
}
