//! Where a worker takes signals, for any stack. Those that come together share a commit.

use std::collections::HashMap;
use std::convert::Infallible;
use std::mem::take;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_lock::OnceCell;
use event_listener::Event;
use stepclock::Cx;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::sync::lock;
use stepclock_resources::wait::{Inbox, InboxError, Refusal, Signal, Token};

use super::{Worker, WorkerEvent};
use crate::mailroom::{room_after, stored_size};

/// After this long the senders are told to try again.
const POST_TIMEOUT: Duration = Duration::from_secs(10);

/// How many signals, and how many bytes, a handle takes here before its limits are checked again.
const ALLOWANCE: (usize, usize) = (4096, 4 << 20);

const MAX_REMEMBERED_TOKENS: usize = 20_000;

pub(super) struct Counter<'a> {
    worker: &'a Worker,
    /// What is left of the allowance of handles that were open when last seen.
    allowances: Mutex<HashMap<Token, (usize, usize)>>,
    tray: Mutex<Tray>,
    bell: Event,
}

#[derive(Default)]
struct Tray {
    entries: Vec<(String, Entry)>,
    /// Whether each was taken. Empty if they could not be stored.
    receipt: Arc<OnceCell<Vec<bool>>>,
}

impl<'a> Counter<'a> {
    pub(super) fn new(worker: &'a Worker) -> Self {
        Self {
            worker,
            allowances: Mutex::default(),
            tray: Mutex::default(),
            bell: Event::new(),
        }
    }

    /// Stores what is in the tray, for ever.
    pub(super) async fn post(&self, cx: &Cx) -> stepclock::Result<Infallible> {
        let store = &self.worker.store;
        loop {
            let bell = self.bell.listen();
            let Tray { entries, receipt } = take(&mut *lock(&self.tray));
            if entries.is_empty() {
                cx.wait(bell).await?;
                continue;
            }
            let append = store.backend().append(&entries);
            let taken = (store.within(cx, POST_TIMEOUT, append).await?).unwrap_or_default();
            let count = taken.iter().filter(|&&is_taken| is_taken).count();
            lock(&self.worker.newsroom.totals).signals += count as u64;
            let _ = receipt.set(taken).await;
        }
    }

    fn spend(&self, token: &Token, size: usize) {
        let mut allowances = lock(&self.allowances);
        match allowances.get_mut(token) {
            Some((entries, bytes)) if *entries > 1 && *bytes > size => {
                (*entries, *bytes) = (*entries - 1, *bytes - size);
            }
            _ => drop(allowances.remove(token)),
        }
    }
}

impl Inbox for Counter<'_> {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        let session = lock(&self.worker.session).clone();
        if session.is_some_and(|session| session.trouble().is_some()) {
            return Err(InboxError::Unavailable);
        }
        if lock(&self.allowances).contains_key(token) {
            return Ok(());
        }
        let cluster = self.worker.store.backend().cluster();
        let fill = cluster.ok_or(InboxError::Unavailable)?.fill(token.reveal());
        let (entries, bytes) = match fill.await.map_err(|_| InboxError::Unavailable)? {
            Some(fill) if fill.is_open => room_after(fill.entries, fill.bytes)?,
            Some(_) => return Err(InboxError::Deleted),
            None => return Err(InboxError::UnknownToken),
        };
        let mut allowances = lock(&self.allowances);
        if allowances.len() >= MAX_REMEMBERED_TOKENS {
            allowances.clear();
        }
        let allowance = (entries.min(ALLOWANCE.0), bytes.min(ALLOWANCE.1));
        allowances.insert(token.clone(), allowance);
        Ok(())
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        let entry = Entry::Signal(signal);
        self.spend(token, stored_size(&entry));
        let (place, receipt) = {
            let mut tray = lock(&self.tray);
            tray.entries.push((token.reveal().to_owned(), entry));
            (tray.entries.len() - 1, tray.receipt.clone())
        };
        self.bell.notify(1);
        match receipt.wait().await.get(place) {
            Some(true) => Ok(()),
            Some(false) => Err(InboxError::Deleted),
            None => Err(InboxError::Unavailable),
        }
    }

    async fn refused(&self, refusal: &Refusal) {
        self.worker.newsroom.tell(WorkerEvent::Refused { refusal });
    }
}
