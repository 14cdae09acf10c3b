//! Watches what each service was started from, and asks for its reload when that changes.
//!
//! A watcher is apart from the supervision, so that it goes on after the service has failed. It ends
//! with the first change, and the next one begins when the instance's guard is dropped.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};

use stepclock::{Cx, GroupHandle, Ticket};

use super::Hooks;
use crate::call::Caller;
use crate::state::{Instance, InstanceId};
use crate::sync::lock;

pub(super) struct Watchers {
    group: GroupHandle<'static, ()>,
    caller: Arc<Caller>,
    hooks: Arc<Hooks>,
    tickets: Mutex<BTreeMap<InstanceId, Ticket>>,
    /// The instances whose watchers have ended with a change.
    changed: Mutex<HashSet<InstanceId>>,
}

impl Watchers {
    pub(super) fn new(
        group: GroupHandle<'static, ()>,
        caller: Arc<Caller>,
        hooks: Arc<Hooks>,
    ) -> Arc<Self> {
        Arc::new(Self {
            group,
            caller,
            hooks,
            tickets: Mutex::default(),
            changed: Mutex::default(),
        })
    }

    /// Begins to watch for a service, unless it has had a watcher since its last guard.
    pub(super) fn start(self: &Arc<Self>, cx: &Cx, row: &Arc<Instance>) {
        let is_wanted =
            self.caller.is_stoppable(row) && !row.was_stopped_by_hand() && !row.is_being_deleted();
        if !is_wanted || lock(&self.tickets).contains_key(&row.id) {
            return;
        }
        let task = self.clone().watch(cx.clone(), row.clone());
        // The group refuses only once it is closed. No resource has this name.
        if let Ok(ticket) = self.group.submit(format!("/watch/{}", row.id.path), task) {
            lock(&self.tickets).insert(row.id.clone(), ticket);
        }
    }

    pub(super) fn has_seen_change(&self, id: &InstanceId) -> bool {
        lock(&self.changed).contains(id)
    }

    pub(super) fn cancel(&self, id: &InstanceId) {
        lock(&self.changed).remove(id);
        if let Some(ticket) = lock(&self.tickets).remove(id) {
            self.group.cancel(ticket.id());
        }
    }

    pub(super) fn cancel_all(&self) {
        for ticket in std::mem::take(&mut *lock(&self.tickets)).values() {
            self.group.cancel(ticket.id());
        }
    }

    async fn watch(self: Arc<Self>, cx: Cx, row: Arc<Instance>) -> stepclock::Result<()> {
        let has_changed = self.caller.watch(&cx, &row).await.unwrap_or(false);
        if has_changed && cx.interrupt().is_none() {
            lock(&self.changed).insert(row.id.clone());
            // If it is not stored, the journal has a fault, and that ends the holder.
            if self.hooks.enqueue_reload(&cx, &row.id.path).await.is_ok() {
                tracing::debug!(path = row.id.path, "what a service watches has changed");
            }
        }
        Ok(())
    }
}
