//! A shared database in memory, on a clock that a test sets, with a network that can fail.
//!
//! The checks in [`sharing`](super::sharing) hold it to what PostgreSQL does.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use event_listener::Event as Notification;
use futures_lite::future::{block_on, yield_now};
use stepclock_resources::resource::host::{Entry, SeededBytes};

use crate::signals::limits::stored_size;
use crate::state::{Command, Progress, Request};
use crate::state::{Event, HistoryRecord};
use crate::store::cluster::{Fill, Held, Hint, Hints, Renewal, Ticket};
use crate::store::{
    Answer, Backend, Batch, Cluster, Cursor, Home, Incoming, Lease, Listed, Memory, Stored,
};
use crate::sync::lock;
use crate::{Holder, StoreError};

pub(crate) struct Model {
    pub(crate) data: Box<dyn Backend>,
    pub(crate) now: Mutex<Duration>,
    /// Of every hundred calls, how many are lost on the way there, and how many on the way back.
    pub(crate) loss: Mutex<u64>,
    pub(crate) is_down: AtomicBool,
    pub(crate) drops_hints: AtomicBool,
    /// The machine that made each call.
    pub(crate) calls: Mutex<Vec<String>>,
    /// How often a whole stack has been read.
    pub(crate) loads: AtomicUsize,
    dice: SeededBytes,
    sessions: Mutex<BTreeMap<String, (Duration, Vec<Lease>)>>,
    /// The stack of each handle.
    tokens: Mutex<HashMap<String, String>>,
    listeners: Mutex<Vec<Weak<Mutex<VecDeque<Hint>>>>>,
    hinted: Notification,
}

/// One machine's way to the model.
#[derive(Clone)]
pub(crate) struct Link {
    model: Arc<Model>,
    home: Home,
    pub(crate) is_cut: Arc<AtomicBool>,
}

impl Model {
    pub(crate) fn new(seed: u64) -> Arc<Self> {
        Arc::new(Self {
            data: Box::new(Memory::default()),
            now: Mutex::default(),
            loss: Mutex::default(),
            is_down: false.into(),
            drops_hints: false.into(),
            calls: Mutex::default(),
            loads: AtomicUsize::default(),
            dice: SeededBytes::new(seed),
            sessions: Mutex::default(),
            tokens: Mutex::default(),
            listeners: Mutex::default(),
            hinted: Notification::new(),
        })
    }

    pub(crate) fn link(self: &Arc<Self>, machine: &str) -> Link {
        let (id, host) = (machine.to_owned(), machine.to_owned());
        Link {
            model: self.clone(),
            home: Home { id, host },
            is_cut: Arc::default(),
        }
    }

    /// A number below `sides`.
    pub(crate) fn roll(&self, sides: u64) -> u64 {
        let mut bytes = [0; 8];
        self.dice.fill(&mut bytes);
        u64::from_le_bytes(bytes) % sides
    }

    fn hint(&self, hint: Hint) {
        if !self.drops_hints.load(Relaxed) {
            let listeners = lock(&self.listeners);
            let queues = listeners.iter().filter_map(Weak::upgrade);
            for queue in queues {
                lock(&queue).push_back(hint.clone());
            }
            self.hinted.notify(usize::MAX);
        }
    }

    /// Taking a lease and dropping it raises the fence.
    fn free(&self, leases: Vec<Lease>) {
        for stack in Vec::from_iter(leases.into_iter().map(|lease| lease.stack)) {
            drop(now(self.data.take(&stack, &super::contract::holder(0))));
            self.hint(Hint::Work);
        }
    }
}

/// The answer of the memory, which has it at once.
pub(crate) fn now<T>(answer: Answer<'_, T>) -> T {
    block_on(answer).unwrap()
}

impl Link {
    fn check(&self, loss: u64) -> Result<(), StoreError> {
        let is_lost = self.model.roll(100) < loss;
        if is_lost || self.is_cut.load(Relaxed) || self.model.is_down.load(Relaxed) {
            Err(StoreError::Unreachable {
                place: "the model".into(),
                detail: "cut off".into(),
            })
        } else {
            Ok(())
        }
    }

    async fn travel(&self) -> Result<(), StoreError> {
        for _ in 0..self.model.roll(3) {
            yield_now().await;
        }
        self.check(*lock(&self.model.loss))
    }

    fn call<'a, T: Send>(
        &'a self,
        act: impl FnOnce(&Model) -> Result<T, StoreError> + Send + 'a,
    ) -> Answer<'a, T> {
        Box::pin(async move {
            self.travel().await?;
            lock(&self.model.calls).push(self.home.host.clone());
            let answer = act(&self.model);
            self.travel().await?;
            answer
        })
    }
}

impl Backend for Link {
    fn load<'a>(&'a self, stack: &'a str) -> Answer<'a, Stored> {
        self.call(|model| {
            model.loads.fetch_add(1, Relaxed);
            Ok(now(model.data.load(stack)))
        })
    }

    fn progress<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Progress>> {
        self.call(|model| Ok(now(model.data.progress(stack))))
    }

    fn incoming<'a>(&'a self, stack: &'a str, since: Cursor) -> Answer<'a, Incoming> {
        self.call(move |model| Ok(now(model.data.incoming(stack, since))))
    }

    fn timeline_from<'a>(
        &'a self,
        stack: &'a str,
        run: i64,
        skip: usize,
    ) -> Answer<'a, Vec<Event>> {
        self.call(move |model| Ok(now(model.data.timeline_from(stack, run, skip))))
    }

    fn history<'a>(&'a self, stack: &'a str) -> Answer<'a, Vec<HistoryRecord>> {
        self.call(|model| Ok(now(model.data.history(stack))))
    }

    fn snapshot<'a>(&'a self, stack: &'a str, digest: &'a str) -> Answer<'a, Option<String>> {
        self.call(|model| Ok(now(model.data.snapshot(stack, digest))))
    }

    fn list(&self) -> Answer<'_, Vec<Listed>> {
        self.call(|model| Ok(now(model.data.list())))
    }

    fn put_request<'a>(&'a self, stack: &'a str, request: &'a Request) -> Answer<'a, i64> {
        self.call(|model| {
            model.hint(Hint::Work);
            model.hint(Hint::Incoming(stack.into()));
            Ok(now(model.data.put_request(stack, request)))
        })
    }

    fn put_command<'a>(&'a self, stack: &'a str, command: &'a Command) -> Answer<'a, ()> {
        self.call(|model| {
            model.hint(Hint::Incoming(stack.into()));
            block_on(model.data.put_command(stack, command))
        })
    }

    fn append<'a>(&'a self, entries: &'a [(String, Entry)]) -> Answer<'a, Vec<bool>> {
        self.call(move |model| {
            let tokens = lock(&model.tokens);
            let stacks = entries.iter().filter_map(|(token, _)| tokens.get(token));
            for stack in stacks {
                model.hint(Hint::Incoming(stack.clone()));
            }
            Ok(now(model.data.append(entries)))
        })
    }

    fn take<'a>(&'a self, stack: &'a str, me: &'a Holder) -> Answer<'a, Result<Lease, Holder>> {
        self.call(|model| Ok(now(model.data.take(stack, me))))
    }

    fn holder<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Holder>> {
        self.call(|model| Ok(now(model.data.holder(stack))))
    }

    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()> {
        self.call(|model| {
            block_on(model.data.commit(lease, batch))?;
            let opened = batch
                .opened
                .iter()
                .map(|new| (new.token.clone(), lease.stack.clone()));
            lock(&model.tokens).extend(opened);
            Ok(())
        })
    }

    fn release<'a>(&'a self, lease: &'a Lease) -> Answer<'a, ()> {
        self.call(|model| {
            let is_it = |held: &mut Lease| (&held.stack, held.fence) == (&lease.stack, lease.fence);
            for (_, leases) in lock(&model.sessions).values_mut() {
                model.free(leases.extract_if(.., is_it).collect());
            }
            Ok(())
        })
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }
}

impl Cluster for Link {
    fn home(&self) -> &Home {
        &self.home
    }

    fn join(&self, term: Duration) -> Answer<'_, Ticket> {
        self.call(move |model| {
            let (id, proof_of_life) = (model.roll(u64::MAX).to_string(), Box::new(()));
            lock(&model.sessions).insert(id.clone(), (*lock(&model.now) + term, Vec::new()));
            Ok(Ticket { id, proof_of_life })
        })
    }

    fn renew<'a>(&'a self, session: &'a str, term: Duration) -> Answer<'a, Option<Renewal>> {
        self.call(move |model| {
            let (mut sessions, time) = (lock(&model.sessions), *lock(&model.now));
            let others = sessions.iter().filter(|(id, _)| *id != session);
            let next_expiry = others.map(|(_, other)| other.0.saturating_sub(time)).min();
            Ok(sessions.get_mut(session).map(|(expires, _)| {
                *expires = time + term;
                Renewal { next_expiry }
            }))
        })
    }

    fn reap(&self) -> Answer<'_, usize> {
        self.call(|model| {
            let (mut sessions, time) = (lock(&model.sessions), *lock(&model.now));
            let expired = sessions.extract_if(.., |_, (expires, _)| *expires <= time);
            Ok(expired.map(|(_, (_, leases))| model.free(leases)).count())
        })
    }

    fn leave<'a>(&'a self, session: &'a str) -> Answer<'a, ()> {
        self.call(move |model| {
            model.free(lock(&model.sessions).remove(session).unwrap_or_default().1);
            Ok(())
        })
    }

    fn claim<'a>(
        &'a self,
        session: &'a str,
        me: &'a Holder,
        most: usize,
    ) -> Answer<'a, Vec<(String, i64)>> {
        self.call(move |model| {
            let mut sessions = lock(&model.sessions);
            let (_, leases) = sessions.get_mut(session).ok_or(StoreError::Fenced)?;
            let is_ours = |one: &Listed| one.home.as_ref().is_none_or(|home| *home == self.home);
            let due = now(model.data.list())
                .into_iter()
                .filter(|one| one.is_due && is_ours(one));
            let taken = due.filter_map(|one| now(model.data.take(&one.name, me)).ok());
            let first = leases.len();
            leases.extend(taken.take(most));
            Ok(Vec::from_iter(
                leases[first..]
                    .iter()
                    .map(|new| (new.stack.clone(), new.fence)),
            ))
        })
    }

    fn leases<'a>(&'a self, session: &'a str) -> Answer<'a, Vec<Held>> {
        self.call(move |model| {
            let sessions = lock(&model.sessions);
            let leases = sessions
                .get(session)
                .into_iter()
                .flat_map(|(_, leases)| leases);
            let held = leases.map(|lease| {
                let incoming = now(model.data.incoming(&lease.stack, Cursor::default()));
                Held {
                    stack: lease.stack.clone(),
                    fence: lease.fence,
                    latest: incoming.cursor,
                    has_commands: !incoming.commands.is_empty(),
                }
            });
            Ok(held.collect())
        })
    }

    fn holders(&self) -> Answer<'_, HashMap<String, Holder>> {
        self.call(|model| {
            let held = |one: Listed| Some((one.name.clone(), now(model.data.holder(&one.name))?));
            Ok(now(model.data.list())
                .into_iter()
                .filter_map(held)
                .collect())
        })
    }

    fn fill<'a>(&'a self, token: &'a str) -> Answer<'a, Option<Fill>> {
        self.call(move |model| {
            Ok(lock(&model.tokens).get(token).map(|stack| {
                let mut entries = now(model.data.incoming(stack, Cursor::default())).entries;
                entries.retain(|(other, _)| other == token);
                let handles = now(model.data.load(stack)).handles;
                Fill {
                    is_open: handles
                        .iter()
                        .any(|one| one.token == token && one.owner.is_some()),
                    entries: entries.len(),
                    bytes: entries.iter().map(|(_, entry)| stored_size(entry)).sum(),
                }
            }))
        })
    }

    fn hints(&self) -> Answer<'_, Box<dyn Hints + '_>> {
        self.call(move |model| {
            let queue = Arc::default();
            lock(&model.listeners).push(Arc::downgrade(&queue));
            Ok(Box::new(Listener(self, queue)) as Box<dyn Hints>)
        })
    }
}

struct Listener<'a>(&'a Link, Arc<Mutex<VecDeque<Hint>>>);

impl Hints for Listener<'_> {
    fn next(&mut self) -> Answer<'_, Hint> {
        Box::pin(async {
            loop {
                let (hinted, hint) = (self.0.model.hinted.listen(), lock(&self.1).pop_front());
                match hint {
                    Some(hint) => return self.0.check(0).map(|()| hint),
                    None => hinted.await,
                }
            }
        })
    }
}
