//! The mailboxes of a stack's handles.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use stepclock_resources::resource::Mailbox;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::{InboxError, Token};

use super::limits::{room_after, stored_size};
use crate::state::InstanceId;
use crate::store::HandleRow;
use crate::sync::lock;

/// Finds a handle's mailbox by its token, its instance, its path or its URL. A mailbox holds only
/// entries that are stored.
#[derive(Default)]
pub(crate) struct Mailboxes(Mutex<Index>);

#[derive(Default)]
struct Index {
    open: HashMap<Token, Open>,
    by_owner: BTreeMap<InstanceId, Mailbox>,
    /// The run in which each deleted handle was closed. Its senders are told that it is gone.
    closed: HashMap<Token, i64>,
}

struct Open {
    mailbox: Mailbox,
    entries: usize,
    bytes: usize,
}

impl Mailboxes {
    /// The mailboxes of stored handles, still empty. `prefix` is the start of their URLs, and `run`
    /// the number of the stack's latest run.
    pub(crate) fn new(handles: &[HandleRow], prefix: &str, run: i64) -> Self {
        let mailboxes = Self::default();
        for HandleRow { token, owner } in handles {
            match (owner, token.parse()) {
                (Some(owner), _) => mailboxes.open(owner, token, prefix),
                (None, Ok(token)) => drop(lock(&mailboxes.0).closed.insert(token, run)),
                (None, Err(_)) => {}
            }
        }
        mailboxes
    }

    pub(crate) fn open(&self, owner: &InstanceId, token: &str, prefix: &str) {
        let Ok(key) = token.parse() else { return };
        let mailbox = Mailbox::new(token, format!("{prefix}{token}"));
        let mut index = lock(&self.0);
        index.by_owner.insert(owner.clone(), mailbox.clone());
        let open = Open {
            mailbox,
            entries: 0,
            bytes: 0,
        };
        index.open.insert(key, open);
    }

    pub(crate) fn close(&self, owner: &InstanceId, run: i64) {
        let mut index = lock(&self.0);
        let closed = index.by_owner.remove(owner);
        if let Some(token) = closed.and_then(|mailbox| mailbox.token().parse().ok()) {
            index.open.remove(&token);
            index.closed.insert(token, run);
        }
    }

    /// Gives the mailboxes of moved handles to their new owners.
    pub(crate) fn carry(&self, moves: &[(InstanceId, InstanceId)]) {
        let by_owner = &mut lock(&self.0).by_owner;
        let taken = moves
            .iter()
            .filter_map(|(from, to)| Some((to.clone(), by_owner.remove(from)?)));
        let taken = Vec::from_iter(taken);
        by_owner.extend(taken);
    }

    /// Forgets the tokens that were closed in this run or before it, as the store does.
    pub(crate) fn forget_closed(&self, run: i64) {
        lock(&self.0).closed.retain(|_, closed_in| *closed_in > run);
    }

    pub(crate) fn of(&self, owner: &InstanceId) -> Option<Mailbox> {
        lock(&self.0).by_owner.get(owner).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Mailbox> {
        lock(&self.0).by_owner.values().cloned().collect()
    }

    /// The mailbox of the newest handle at this path, or of the one with this URL.
    pub(crate) fn find(&self, reference: &str) -> Option<Mailbox> {
        let at = |generation| InstanceId {
            path: reference.to_owned(),
            generation,
        };
        let index = lock(&self.0);
        if let Some((_, mailbox)) = index.by_owner.range(at(0)..=at(u32::MAX)).next_back() {
            return Some(mailbox.clone());
        }
        let token = reference.rsplit_once("/v1/signal/")?.1.parse().ok()?;
        Some(index.open.get(&token)?.mailbox.clone())
    }

    /// The mailbox that a token opens, if it has room.
    pub(crate) fn admit(&self, token: &Token) -> Result<Mailbox, InboxError> {
        let index = lock(&self.0);
        let Some(open) = index.open.get(token) else {
            if index.closed.contains_key(token) {
                return Err(InboxError::Deleted);
            }
            return Err(InboxError::UnknownToken);
        };
        room_after(open.entries, open.bytes)?;
        Ok(open.mailbox.clone())
    }

    /// Hands stored entries to their mailboxes.
    pub(crate) fn deliver(&self, entries: Vec<(String, Entry)>) {
        let mut index = lock(&self.0);
        for (token, entry) in entries {
            if let Some(open) = token.parse().ok().and_then(|it| index.open.get_mut(&it)) {
                open.entries += 1;
                open.bytes += stored_size(&entry);
                open.mailbox.apply(entry);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_token_is_remembered_only_as_long_as_its_run() {
        let mailboxes = Mailboxes::default();
        let token = "a".repeat(32);
        let owner = InstanceId {
            path: "ready".into(),
            generation: 1,
        };
        let admitted = || mailboxes.admit(&token.parse().unwrap());
        mailboxes.open(&owner, &token, "");
        mailboxes.close(&owner, 5);
        mailboxes.forget_closed(4);
        assert!(matches!(admitted(), Err(InboxError::Deleted)));
        mailboxes.forget_closed(5);
        assert!(matches!(admitted(), Err(InboxError::UnknownToken)));
    }
}
