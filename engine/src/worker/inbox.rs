//! Where a worker takes signals, for any stack. Those that come together share a commit.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use stepclock::Cx;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::{Inbox, InboxError, Refusal, Signal, Token};

use super::{Worker, WorkerEvent};
use crate::journal::GroupCommit;
use crate::signals::limits::{room_after, stored_size};
use crate::sync::lock;

/// After this long the senders are told to try again.
const APPEND_TIMEOUT: Duration = Duration::from_secs(10);

/// How many signals, and how many bytes, a handle takes here before its limits are checked again.
const ALLOWANCE: (usize, usize) = (4096, 4 << 20);

const MAX_REMEMBERED_TOKENS: usize = 20_000;

/// Acknowledges a signal only once it is stored.
pub(super) struct WorkerInbox<'a> {
    worker: &'a Worker,
    /// What is left of the allowance of handles that were open when last seen.
    allowances: Mutex<HashMap<Token, (usize, usize)>>,
    /// The outcome says whether each entry was taken. It is empty if they could not be stored.
    commits: GroupCommit<Vec<(String, Entry)>, Vec<bool>>,
}

impl<'a> WorkerInbox<'a> {
    pub(super) fn new(worker: &'a Worker) -> Self {
        Self {
            worker,
            allowances: Mutex::default(),
            commits: GroupCommit::new(),
        }
    }

    /// Stores the signals that are delivered, until it is interrupted.
    pub(super) async fn keep_storing(&self, cx: &Cx) -> stepclock::Result<Infallible> {
        let store = &self.worker.store;
        loop {
            let added = self.commits.listen();
            let Some((entries, receipt)) = self.commits.take() else {
                cx.wait(added).await?;
                continue;
            };
            let stored = store
                .within(cx, APPEND_TIMEOUT, store.backend().append(&entries))
                .await?;
            let taken = stored.unwrap_or_else(|error| {
                tracing::warn!(%error, "signals were not stored, and their senders try again");
                Vec::new()
            });
            self.worker
                .metrics
                .count_signals(taken.iter().filter(|&&is_taken| is_taken).count());
            receipt.finish(taken);
        }
    }

    fn spend(&self, token: &Token, size: usize) {
        let mut allowances = lock(&self.allowances);
        match allowances.get_mut(token) {
            Some((entries, bytes)) if *entries > 1 && *bytes > size => {
                *entries -= 1;
                *bytes -= size;
            }
            _ => drop(allowances.remove(token)),
        }
    }
}

impl Inbox for WorkerInbox<'_> {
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
        let fill = fill.await.map_err(|error| {
            tracing::warn!(%error, "a token could not be checked, and its sender tries again");
            InboxError::Unavailable
        });
        let (entries, bytes) = match fill? {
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
        let (place, receipt) = self.commits.add(|entries| {
            entries.push((token.reveal().to_owned(), entry));
            entries.len() - 1
        });
        match receipt.outcome().await.get(place) {
            Some(true) => Ok(()),
            Some(false) => Err(InboxError::Deleted),
            None => Err(InboxError::Unavailable),
        }
    }

    async fn refused(&self, refusal: &Refusal) {
        self.worker.metrics.tell(WorkerEvent::Refused { refusal });
    }
}
