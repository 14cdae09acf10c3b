//! As much of Consul as de-duplication uses, and each host's link to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};
use stepclock::{Cx, Instant, Watch};

use super::Dice;
use crate::net::Fault;
use crate::render::inputs::{from_now, next_change};
use crate::render::server::{Call, Method, Reply, Replying, Server};
use crate::resource::host::SeededBytes;
use crate::sync::lock;

/// Consul gives a session twice the time that it asks for.
const SESSION_LIFE: Duration = Duration::from_secs(30);

pub(super) struct Cluster {
    state: Mutex<State>,
    changes: Watch<()>,
}

#[derive(Clone, Default)]
struct State {
    index: u64,
    keys: BTreeMap<String, Entry>,
    /// Each with its host, and its end.
    sessions: BTreeMap<String, (usize, Instant)>,
    sessions_ever: u64,
    away_until: Option<Instant>,
    restarts: u64,
    /// The hosts that have asked for an input.
    readers: BTreeSet<usize>,
    refused_transactions: usize,
}

#[derive(Clone)]
struct Entry {
    value: String,
    index: u64,
    session: Option<String>,
}

impl State {
    fn set(&mut self, key: &str, value: String, session: Option<String>) -> Json {
        self.index += 1;
        self.keys.insert(
            key.to_owned(),
            Entry {
                value,
                index: self.index,
                session,
            },
        );
        json!({"KV": {"ModifyIndex": self.index}})
    }

    fn lock(&mut self, key: &str, value: String, session: &str) -> Option<Json> {
        let is_free = self
            .keys
            .get(key)
            .and_then(|it| it.session.as_deref())
            .is_none_or(|it| it == session);
        (is_free && self.sessions.contains_key(session))
            .then(|| self.set(key, value, Some(session.to_owned())))
    }

    fn end_session(&mut self, session: &str) {
        self.index += 1;
        self.sessions.remove(session);
        self.keys
            .retain(|_, entry| entry.session.as_deref() != Some(session));
    }

    /// A key that is not there has the index of the whole store.
    fn read(&self, name: &str, is_prefix: bool) -> Reply {
        let found = self
            .keys
            .iter()
            .filter(|(key, _)| *key == name || (is_prefix && key.starts_with(name)));
        let index = found.clone().map(|(_, entry)| entry.index).max();
        let pairs = found.map(|(key, it)| json!({"Key": key, "Value": it.value, "ModifyIndex": it.index, "Session": it.session}));
        Reply {
            index: index.or(Some(self.index)),
            ..reply(if index.is_some() { 200 } else { 404 }, pairs.collect())
        }
    }

    fn operate(&mut self, operation: &Json) -> Option<Json> {
        let text = |name: &str| operation[name].as_str().unwrap_or_default();
        let entry = self.keys.get(text("Key"));
        match text("Verb") {
            "check-index" => entry
                .filter(|it| it.index == operation["Index"])
                .map(|_| json!({})),
            "check-session" => entry
                .filter(|it| it.session.as_deref() == Some(text("Session")))
                .map(|_| json!({})),
            "lock" => self.lock(text("Key"), text("Value").to_owned(), text("Session")),
            "delete" | "delete-tree" => {
                self.keys.retain(|key, _| !key.starts_with(text("Key")));
                Some(json!({}))
            }
            verb => panic!("{verb}"),
        }
    }

    fn write(&mut self, now: Instant, host: usize, path: &str, body: &Json) -> Reply {
        if let Some((key, session)) = path
            .strip_prefix("kv/")
            .and_then(|it| it.split_once("?acquire="))
        {
            return reply(
                200,
                json!(
                    self.lock(key, BASE64_STANDARD.encode(body.to_string()), session)
                        .is_some()
                ),
            );
        }
        match Vec::from_iter(path.split('/'))[..] {
            ["session", "create"] => {
                self.sessions_ever += 1;
                let id = format!("s{}", self.sessions_ever);
                self.sessions.insert(id.clone(), (host, now + SESSION_LIFE));
                reply(200, json!({"ID": id}))
            }
            ["session", "renew", id] => {
                let renewed = self
                    .sessions
                    .get_mut(id)
                    .map(|session| session.1 = now + SESSION_LIFE);
                reply(if renewed.is_some() { 200 } else { 404 }, json!([]))
            }
            ["session", "destroy", id] => {
                self.end_session(id);
                reply(200, json!(true))
            }
            ["txn"] => {
                let before = self.clone();
                let results: Option<Json> = body
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| self.operate(&it["KV"]))
                    .collect();
                if results.is_none() {
                    *self = State {
                        refused_transactions: before.refused_transactions + 1,
                        ..before
                    };
                }
                reply(
                    if results.is_some() { 200 } else { 409 },
                    json!({"Results": results}),
                )
            }
            _ => panic!("{path}"),
        }
    }
}

fn reply(status: u16, json: Json) -> Reply {
    Reply {
        status,
        body: json.to_string().into_bytes(),
        ..Reply::default()
    }
}

impl Cluster {
    pub(super) fn new() -> Self {
        Self {
            state: Mutex::default(),
            changes: Watch::empty(),
        }
    }

    pub(super) fn put(&self, key: &str, value: &str) {
        lock(&self.state).set(key, BASE64_STANDARD.encode(value), None);
        self.changes.set(());
    }

    /// If it loses its data, the inputs are put back, and all else is gone.
    pub(super) fn restart(&self, back_at: Instant, loses_data: bool) {
        let mut state = lock(&self.state);
        state.restarts += 1;
        state.away_until = Some(back_at);
        if loses_data {
            state.index = 0;
            state.sessions.clear();
            for (key, entry) in std::mem::take(&mut state.keys)
                .into_iter()
                .filter(|(key, _)| key.starts_with("app/"))
            {
                state.set(&key, entry.value, None);
            }
        }
        self.changes.set(());
    }

    pub(super) fn leader(&self) -> Option<usize> {
        let state = lock(&self.state);
        let (_, entry) = state
            .keys
            .iter()
            .find(|(key, _)| key.ends_with("/leader"))?;
        Some(state.sessions[entry.session.as_ref()?].0)
    }

    pub(super) fn take_readers(&self) -> BTreeSet<usize> {
        std::mem::take(&mut lock(&self.state).readers)
    }

    pub(super) fn refused_transactions(&self) -> usize {
        lock(&self.state).refused_transactions
    }

    async fn serve(&self, cx: &Cx, host: usize, call: Call) -> Result<Reply, Fault> {
        let path = call.path.strip_prefix("/v1/").unwrap();
        let end = cx.now() + Duration::from_secs(60);
        let restarts = lock(&self.state).restarts;
        if path.starts_with("kv/app/") {
            lock(&self.state).readers.insert(host);
        }
        let mut changes = from_now(&self.changes);
        loop {
            {
                let mut state = lock(&self.state);
                if state.restarts != restarts || state.away_until.is_some_and(|it| cx.now() < it) {
                    return Err(Fault::Absent("connection refused".into()));
                }
                for (id, _) in state
                    .sessions
                    .clone()
                    .iter()
                    .filter(|(_, session)| session.1 <= cx.now())
                {
                    state.end_session(id);
                    self.changes.set(());
                }
                if call.method == Method::PUT {
                    self.changes.set(());
                    return Ok(state.write(cx.now(), host, path, &call.json.unwrap_or_default()));
                }
                let (name, query) = path.strip_prefix("kv/").unwrap().split_once('?').unwrap();
                let wanted = query
                    .split('&')
                    .find_map(|it| it.strip_prefix("index=")?.parse().ok());
                let reply = state.read(name, query.contains("recurse"));
                if reply.index > wanted.filter(|&it| it > 0) || cx.now() >= end {
                    return Ok(reply);
                }
            }
            cx.race(next_change(cx, &mut changes), cx.sleep_until(end))
                .await?;
        }
    }
}

/// Delays each request and each reply a little.
pub(super) struct Link {
    cluster: Arc<Cluster>,
    host: usize,
    dice: Dice,
    stalled_until: Mutex<Option<Instant>>,
    writes_stalled_until: Mutex<Option<Instant>>,
}

impl Link {
    pub(super) fn new(cluster: &Arc<Cluster>, host: usize, seed: u64) -> Self {
        Self {
            cluster: cluster.clone(),
            host,
            dice: Dice(SeededBytes::new((seed, host))),
            stalled_until: Mutex::default(),
            writes_stalled_until: Mutex::default(),
        }
    }

    pub(super) fn stall_until(&self, end: Instant) {
        *lock(&self.stalled_until) = Some(end);
    }

    /// The next transaction arrives then, though its sender has given up.
    pub(super) fn stall_writes_until(&self, end: Instant) {
        *lock(&self.writes_stalled_until) = Some(end);
    }

    async fn travel(&self, cx: &Cx) -> stepclock::Result<()> {
        cx.sleep(self.dice.up_to(Duration::from_millis(20))).await?;
        let end = *lock(&self.stalled_until);
        cx.sleep_until(end.unwrap_or(cx.now())).await
    }
}

impl Server for Link {
    fn send<'a>(&'a self, cx: &'a Cx, call: Call) -> Replying<'a> {
        Box::pin(async move {
            let late = lock(&self.writes_stalled_until).take_if(|_| call.path == "/v1/txn");
            if let Some(end) = late {
                let arrive = async {
                    cx.sleep_until(end).await?;
                    self.cluster.serve(cx, self.host, call).await
                };
                return cx.shield(arrive).await;
            }
            self.travel(cx).await?;
            let reply = self.cluster.serve(cx, self.host, call).await;
            self.travel(cx).await?;
            reply
        })
    }

    fn origin(&self) -> String {
        "the fake".into()
    }
}
