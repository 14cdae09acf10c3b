//! The mailboxes of a stack's handles.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use stepclock::Cx;
use stepclock_resources::resource::host::{Assignment, Driver, Entry, Host, Pending, Record};
use stepclock_resources::resource::{Mailbox, Map, ResourceError, Site};
use stepclock_resources::sync::lock;
use stepclock_resources::wait::{HandleFull, InboxError, MemoryHandle, Token};

use crate::instance::InstanceId;
use crate::store::HandleRow;

/// The start of a handle's URL in a stack that has no listener. No such host can exist.
pub(crate) const NO_LISTENER: &str = "http://stepclock.invalid/v1/signal/";

/// Repeats count too, since every entry is stored.
const MAX_ENTRIES: usize = MemoryHandle::MAX_SIGNALS;
const MAX_BYTES: usize = 128 << 20;

/// How many more entries and bytes a handle takes, if any.
pub(crate) fn room_after(entries: usize, bytes: usize) -> Result<(usize, usize), HandleFull> {
    match (entries, bytes) {
        (MAX_ENTRIES.., _) => Err(HandleFull::Signals(MAX_ENTRIES)),
        (_, MAX_BYTES..) => Err(HandleFull::Bytes(MAX_BYTES)),
        _ => Ok((MAX_ENTRIES - entries, MAX_BYTES - bytes)),
    }
}

pub(crate) fn stored_size(entry: &Entry) -> usize {
    serde_json::to_vec(entry).map_or(0, |text| text.len())
}

#[derive(Default)]
pub(crate) struct Mailroom(Mutex<Shelves>);

#[derive(Default)]
struct Shelves {
    /// None for a handle that has been deleted.
    by_token: HashMap<Token, Option<Shelf>>,
    by_owner: BTreeMap<InstanceId, Mailbox>,
}

struct Shelf {
    mailbox: Mailbox,
    entries: usize,
    bytes: usize,
}

impl Mailroom {
    pub(crate) fn add(&self, HandleRow { token, owner }: &HandleRow, prefix: &str) {
        let Ok(key) = token.parse() else { return };
        let mut shelves = lock(&self.0);
        let shelf = owner.as_ref().map(|owner| {
            let mailbox = Mailbox::new(token, format!("{prefix}{token}"));
            shelves.by_owner.insert(owner.clone(), mailbox.clone());
            Shelf {
                mailbox,
                entries: 0,
                bytes: 0,
            }
        });
        shelves.by_token.insert(key, shelf);
    }

    pub(crate) fn close(&self, owner: &InstanceId) {
        let mut shelves = lock(&self.0);
        let closed = shelves.by_owner.remove(owner);
        if let Some(token) = closed.and_then(|mailbox| mailbox.token().parse().ok()) {
            shelves.by_token.insert(token, None);
        }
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
        let shelves = lock(&self.0);
        if let Some((_, mailbox)) = shelves.by_owner.range(at(0)..=at(u32::MAX)).next_back() {
            return Some(mailbox.clone());
        }
        let token = reference.rsplit_once("/v1/signal/")?.1.parse().ok()?;
        Some(shelves.by_token.get(&token)?.as_ref()?.mailbox.clone())
    }

    /// The mailbox that a token opens, if it has room.
    pub(crate) fn admit(&self, token: &Token) -> Result<Mailbox, InboxError> {
        let shelves = lock(&self.0);
        let shelf = shelves
            .by_token
            .get(token)
            .ok_or(InboxError::UnknownToken)?;
        let shelf = shelf.as_ref().ok_or(InboxError::Deleted)?;
        room_after(shelf.entries, shelf.bytes)?;
        Ok(shelf.mailbox.clone())
    }

    /// Hands stored entries to their mailboxes.
    pub(crate) fn sort(&self, entries: Vec<(String, Entry)>) {
        let by_token = &mut lock(&self.0).by_token;
        for (token, entry) in entries {
            if let Some(Some(shelf)) = token.parse().ok().and_then(|t| by_token.get_mut(&t)) {
                shelf.entries += 1;
                shelf.bytes += stored_size(&entry);
                shelf.mailbox.apply(entry);
            }
        }
    }

    /// Asks a type for a fingerprint, at a site that can read the mailboxes and change nothing.
    pub(crate) async fn fingerprint(
        self: &Arc<Self>,
        cx: &Cx,
        driver: &Driver,
        path: &str,
        directory: PathBuf,
        props: &Map,
    ) -> Result<Option<String>, ResourceError> {
        let mut assignment = Assignment::new(path, cx.wall_time());
        assignment.directory = directory;
        let site = Site::new(assignment, self.clone());
        driver.fingerprint(cx, &site, props).await
    }
}

impl Host for Mailroom {
    fn store<'a>(&'a self, _: &'a Cx, _: Record) -> Pending<'a, ()> {
        Box::pin(async { Err(ResourceError::new("a fingerprint may store nothing")) })
    }

    fn mailbox(&self, reference: &str) -> Option<Mailbox> {
        self.find(reference)
    }

    fn fill_random(&self, _: &mut [u8]) -> Result<(), ResourceError> {
        Err(ResourceError::new("a fingerprint may not be random"))
    }
}
