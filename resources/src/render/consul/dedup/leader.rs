//! Holds a group's lock, and offers what this host has read.
//!
//! Each write is a transaction that first checks that the lock is as this leader left it. So Consul
//! refuses whatever a deposed leader writes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use stepclock::Cx;

use super::format::{self, Heartbeat};
use super::{Group, HEARTBEAT, Offers, Role, SESSION};
use crate::render::consul::agent::{Agent, Failure};
use crate::render::inputs::{from_now, next_change};
use crate::render::server::{Method, escaped};
use crate::sync::lock;

/// Consul takes 64 operations and 512 KiB in a transaction. Two operations are for the lock, and
/// base64 adds a third to the size.
const MAX_OPERATIONS: usize = 62;
const MAX_BYTES: usize = 360 << 10;

/// How long a process that is stopping tries to hand over.
const FAREWELL: Duration = Duration::from_secs(2);

/// Why a leader's term ends.
enum End {
    Failed(Failure),
    Interrupted(stepclock::Interrupt),
}

impl From<Failure> for End {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<stepclock::Interrupt> for End {
    fn from(interrupt: stepclock::Interrupt) -> Self {
        Self::Interrupted(interrupt)
    }
}

struct Term<'a> {
    group: &'a Group,
    agent: &'a Agent,
    session: String,
    /// That of its last write of the lock.
    index: Option<u64>,
    generation: u64,
    offered: Offers,
}

/// Tries for the lock, and leads until that fails.
pub(super) async fn lead(cx: &Cx, group: &Group, agent: &Agent) -> stepclock::Result<Failure> {
    let session = match own_session(cx, group, agent).await? {
        Ok(session) => session,
        Err(failure) => return Ok(failure),
    };
    // A session that is taken over must not repeat a generation.
    let generation = cx.now().since_origin().as_micros() as u64;
    let mut term = Term {
        group,
        agent,
        session,
        index: None,
        generation,
        offered: Offers::new(),
    };
    let Err(end) = term.serve(cx).await;
    if term.index.is_some() {
        group.role.set(Role::Undecided);
    }
    if matches!(end, End::Interrupted(_)) && group.hands_over {
        group.memory.lock().session = Some((group.folder.0.clone(), term.session));
    } else {
        // If this fails, the followers end it.
        let _ = cx
            .shield(cx.timeout(FAREWELL, end_session(cx, agent, &term.session)))
            .await;
    }
    match end {
        End::Failed(failure) => Ok(failure),
        End::Interrupted(interrupt) => Err(interrupt),
    }
}

/// The one that the last rendering has left, or a new one.
async fn own_session(
    cx: &Cx,
    group: &Group,
    agent: &Agent,
) -> stepclock::Result<Result<String, Failure>> {
    let left = group.memory.lock().session.take();
    if let Some((_, session)) = left.filter(|(folder, _)| *folder == group.folder.0) {
        return Ok(Ok(session));
    }
    let settings = json!({
        "Name": "stepclock de-duplication",
        "TTL": format!("{}s", SESSION.as_secs()),
        "Behavior": "delete",
        "LockDelay": "1ms",
    });
    let created = put(cx, agent, "/v1/session/create".into(), Some(settings)).await?;
    Ok(created.and_then(|json| {
        json["ID"]
            .as_str()
            .map(str::to_owned)
            .ok_or_else(|| agent.failure("it made no session"))
    }))
}

pub(super) async fn end_session(
    cx: &Cx,
    agent: &Agent,
    session: &str,
) -> stepclock::Result<Result<Json, Failure>> {
    put(
        cx,
        agent,
        format!("/v1/session/destroy/{}", escaped(session)),
        None,
    )
    .await
}

async fn put(
    cx: &Cx,
    agent: &Agent,
    path: String,
    json: Option<Json>,
) -> stepclock::Result<Result<Json, Failure>> {
    let reply = agent.ask(cx, Method::PUT, path, json).await?;
    Ok(reply.and_then(|reply| {
        let json = serde_json::from_slice(&reply.body)
            .ok()
            .filter(|_| reply.status == 200);
        json.ok_or_else(|| agent.failure(reply.refusal(&String::from_utf8_lossy(&reply.body))))
    }))
}

impl Term<'_> {
    async fn serve(&mut self, cx: &Cx) -> Result<std::convert::Infallible, End> {
        // A plain write says when ACLs forbid it, where a transaction only fails.
        let path = format!(
            "/v1/kv/{}?acquire={}",
            escaped(&self.group.folder.lock()),
            escaped(&self.session)
        );
        let heartbeat = json!(Heartbeat::new(cx.wall_time(), self.generation));
        if put(cx, self.agent, path, Some(heartbeat)).await?? != true {
            return Err(self.agent.failure("another has the lock").into());
        }
        self.commit(
            cx,
            vec![json!({"Verb": "delete-tree", "Key": self.group.folder.inputs()})],
        )
        .await?;
        self.group.role.set(Role::Leader);

        let mut news = from_now(&self.group.news);
        let mut next_heartbeat = cx.now() + HEARTBEAT;
        loop {
            self.offer_changes(cx).await?;
            if cx.now() >= next_heartbeat {
                next_heartbeat = cx.now() + HEARTBEAT;
                put(
                    cx,
                    self.agent,
                    format!("/v1/session/renew/{}", escaped(&self.session)),
                    None,
                )
                .await??;
                self.commit(cx, Vec::new()).await?;
            }
            cx.race(next_change(cx, &mut news), cx.sleep_until(next_heartbeat))
                .await?;
        }
    }

    async fn offer_changes(&mut self, cx: &Cx) -> Result<(), End> {
        let readings = lock(&self.group.readings).clone();
        let earlier = std::mem::replace(&mut self.offered, readings);
        let mut changes = Vec::new();
        for (key, reading) in self
            .offered
            .iter()
            .filter(|(key, it)| earlier.get(key) != Some(it))
        {
            let bytes = format::encode(key, reading).filter(|it| it.len() <= MAX_BYTES);
            changes.push((self.group.folder.input(key), bytes));
        }
        let withdrawn = earlier.keys().filter(|key| !self.offered.contains_key(key));
        changes.extend(withdrawn.map(|key| (self.group.folder.input(key), None)));

        let mut operations = Vec::new();
        let mut size = 0;
        for (key, bytes) in changes {
            let length = bytes.as_ref().map_or(0, Vec::len);
            if operations.len() == MAX_OPERATIONS || size + length > MAX_BYTES {
                self.commit(cx, std::mem::take(&mut operations)).await?;
                size = 0;
            }
            size += length;
            operations.push(match bytes {
                Some(bytes) => self.write(&key, &bytes),
                None => json!({"Verb": "delete", "Key": key}),
            });
        }
        if !operations.is_empty() {
            self.generation += 1;
            self.commit(cx, operations).await?;
        }
        Ok(())
    }

    fn write(&self, key: &str, bytes: &[u8]) -> Json {
        json!({"Verb": "lock", "Key": key, "Value": BASE64_STANDARD.encode(bytes), "Session": self.session})
    }

    /// Makes these operations together with a heartbeat, or none of them.
    async fn commit(&mut self, cx: &Cx, operations: Vec<Json>) -> Result<(), End> {
        let lock = self.group.folder.lock();
        let check = match self.index {
            Some(index) => json!({"Verb": "check-index", "Key": lock, "Index": index}),
            None => json!({"Verb": "check-session", "Key": lock, "Session": self.session}),
        };
        let heartbeat = json!(Heartbeat::new(cx.wall_time(), self.generation)).to_string();
        let all = [check]
            .into_iter()
            .chain(operations)
            .chain([self.write(&lock, heartbeat.as_bytes())]);
        let body = all.map(|operation| json!({"KV": operation})).collect();
        let outcome = put(cx, self.agent, "/v1/txn".into(), Some(body)).await??;
        let last = outcome["Results"]
            .as_array()
            .and_then(|results| results.last());
        let index = last.and_then(|result| result["KV"]["ModifyIndex"].as_u64());
        self.index = Some(index.ok_or_else(|| self.agent.failure("a transaction gave no index"))?);
        Ok(())
    }
}
