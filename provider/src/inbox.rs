//! Takes a signal only if it will not be lost. Any other gets 503, and its sender tries again.
//!
//! A signal is taken if a running wait wants it, or if its handle was made by this process. What
//! no wait has used by the end is [`saved`] for the next apply.

mod saved;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use stepclock_resources::wait::{
    self, InboxError, MemoryHandle, Received, Refusal, Signal, SignalStatus, Signals, Token,
};

use self::saved::Saved;
use crate::lock;

/// So many ids that nobody expects are remembered, to be named if a wait fails.
const MAX_STRANGERS: usize = 100;

#[derive(Clone)]
pub(crate) struct Inbox(Arc<Shared>);

struct Shared {
    mailboxes: Mutex<HashMap<Token, Mailbox>>,
    saved: Saved,
}

#[derive(Default)]
struct Mailbox {
    /// All that a handle has been sent, if this process made it.
    all: Option<MemoryHandle>,
    /// What an earlier apply has saved.
    earlier: Option<Signals>,
    /// The ids whose verdicts a wait has had.
    used: HashSet<String>,
    waits: BTreeMap<u64, Waiter>,
    waits_ever: u64,
}

struct Waiter {
    /// None wants any.
    ids: Option<HashSet<String>>,
    handle: MemoryHandle,
    strangers: BTreeSet<String>,
    last_refusal: Option<String>,
}

/// One wait's use of the inbox.
pub(crate) struct Subscription {
    inbox: Inbox,
    token: Token,
    number: u64,
    pub(crate) handle: MemoryHandle,
}

/// All that came for one wait.
#[derive(Default)]
pub(crate) struct Heard {
    pub(crate) signals: Signals,
    /// The ids that it did not expect.
    pub(crate) strangers: BTreeSet<String>,
    /// Why the latest request with a mistake in it was turned away.
    pub(crate) last_refusal: Option<String>,
}

impl Mailbox {
    fn earlier(&mut self, saved: &Saved, token: &Token) -> io::Result<Signals> {
        let signals = match self.earlier.take() {
            Some(signals) => signals,
            None => saved.read(token)?,
        };
        Ok(self.earlier.insert(signals).clone())
    }
}

impl Waiter {
    /// Says whether it has taken it. One with no id may be any machine's failure.
    fn offer(&mut self, signal: &Signal) -> Result<bool, InboxError> {
        let stranger = signal
            .given_id()
            .filter(|&id| self.ids.as_ref().is_some_and(|ids| !ids.contains(id)));
        match stranger {
            None => self.handle.send(signal.clone())?,
            Some(id) if self.strangers.len() < MAX_STRANGERS => {
                self.strangers.insert(id.to_owned());
            }
            Some(_) => {}
        }
        Ok(stranger.is_none())
    }
}

impl Inbox {
    /// `folder` is where signals are saved.
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self(Arc::new(Shared {
            mailboxes: Mutex::default(),
            saved: Saved(folder),
        }))
    }

    /// For a new handle, whose machines may report before their wait begins.
    pub(crate) fn open(&self, token: &Token) {
        lock(&self.0.mailboxes)
            .entry(token.clone())
            .or_default()
            .all = Some(MemoryHandle::new());
    }

    /// For a handle that is deleted.
    pub(crate) fn close(&self, token: &Token) -> io::Result<()> {
        lock(&self.0.mailboxes).remove(token);
        self.0.saved.write(token, &[])
    }

    /// Adds to what will be saved.
    pub(crate) fn keep(&self, token: &Token, signals: Vec<Signal>) -> io::Result<()> {
        let mut mailboxes = lock(&self.0.mailboxes);
        let mailbox = mailboxes.entry(token.clone()).or_default();
        let earlier = mailbox.earlier(&self.0.saved, token)?;
        let kept = earlier
            .iter()
            .map(|it| it.signal().clone())
            .chain(signals)
            .collect();
        mailbox.earlier = Some(kept);
        Ok(())
    }

    /// With no ids, it gets all that this process has been sent. It gets what was saved only if it
    /// `takes_saved`.
    pub(crate) fn subscribe(
        &self,
        token: &Token,
        ids: Option<HashSet<String>>,
        takes_saved: bool,
    ) -> io::Result<Subscription> {
        let mut mailboxes = lock(&self.0.mailboxes);
        let mailbox = mailboxes.entry(token.clone()).or_default();
        let earlier = mailbox.earlier(&self.0.saved, token)?;
        let earlier = earlier.iter().filter(|_| takes_saved);
        let received = mailbox
            .all
            .as_ref()
            .map(MemoryHandle::received)
            .unwrap_or_default();
        let so_far = Vec::from_iter(earlier.chain(&received));
        let handle = MemoryHandle::new();
        let mut waiter = Waiter {
            ids,
            handle: handle.clone(),
            strangers: BTreeSet::new(),
            last_refusal: None,
        };
        for received in so_far {
            waiter.offer(received.signal()).map_err(io::Error::other)?;
        }
        mailbox.waits_ever += 1;
        mailbox.waits.insert(mailbox.waits_ever, waiter);
        Ok(Subscription {
            inbox: self.clone(),
            token: token.clone(),
            number: mailbox.waits_ever,
            handle,
        })
    }

    /// Saves the verdicts that no wait has had. A wait that is still running has had none.
    pub(crate) fn save(&self) -> io::Result<()> {
        for (token, mailbox) in lock(&self.0.mailboxes).drain() {
            let handles = mailbox
                .all
                .iter()
                .chain(mailbox.waits.values().map(|it| &it.handle));
            let lists = Vec::from_iter(
                mailbox
                    .earlier
                    .iter()
                    .cloned()
                    .chain(handles.map(MemoryHandle::received)),
            );
            let is_unused = |it: &&Received| {
                it.status() != SignalStatus::InProgress
                    && it
                        .signal()
                        .given_id()
                        .is_some_and(|id| !mailbox.used.contains(id))
            };
            let unused = Vec::from_iter(
                lists
                    .iter()
                    .flatten()
                    .filter(is_unused)
                    .map(Received::signal),
            );
            self.0.saved.write(&token, &unused)?;
        }
        Ok(())
    }
}

impl Subscription {
    /// From now on it is sent nothing, so this has every signal that was answered with 200.
    pub(crate) fn end(self) -> Heard {
        let mut mailboxes = lock(&self.inbox.0.mailboxes);
        let mut heard = Heard {
            signals: self.handle.received(),
            ..Heard::default()
        };
        if let Some(mailbox) = mailboxes.get_mut(&self.token)
            && let Some(waiter) = mailbox.waits.remove(&self.number)
        {
            let verdicts = heard
                .signals
                .iter()
                .filter(|it| it.status() != SignalStatus::InProgress);
            mailbox.used.extend(
                verdicts
                    .filter_map(|it| it.signal().given_id())
                    .map(str::to_owned),
            );
            heard.strangers = waiter.strangers;
            heard.last_refusal = waiter.last_refusal;
        }
        heard
    }
}

impl wait::Inbox for Inbox {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        if !lock(&self.0.mailboxes).contains_key(token) {
            return Err(InboxError::Unavailable);
        }
        Ok(())
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        let mut mailboxes = lock(&self.0.mailboxes);
        let mailbox = mailboxes.get_mut(token).ok_or(InboxError::Unavailable)?;
        let mut is_taken = false;
        for waiter in mailbox.waits.values_mut() {
            is_taken |= waiter.offer(&signal)?;
        }
        match &mailbox.all {
            Some(all) => Ok(all.send(signal)?),
            None if is_taken => Ok(()),
            None => Err(InboxError::Unavailable),
        }
    }

    async fn refused(&self, refusal: &Refusal) {
        let mut mailboxes = lock(&self.0.mailboxes);
        let is_mistake = refusal.reason() != InboxError::Unavailable.to_string();
        let mailbox = refusal
            .token()
            .filter(|_| is_mistake)
            .and_then(|token| mailboxes.get_mut(token));
        for waiter in mailbox.into_iter().flat_map(|it| it.waits.values_mut()) {
            waiter.last_refusal = Some(refusal.to_string());
        }
    }
}
