//! Works out which hooks a change needs, and keeps the queue of them stored.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use stepclock::{Cx, Watch, WatchReader};
use stepclock_resources::resource::host::ChangeGuard;
use stepclock_resources::resource::{Map, Schema, Types, Value};

use super::hook_queue::HookQueue;
use crate::call::schema_of;
use crate::journal::{Journal, NotStored, Write};
use crate::state::path::is_within;
use crate::state::{Hook, Instance, PendingHook};
use crate::sync::lock;

/// A change's hooks are stored before the change is made, so a crash loses none.
pub(crate) struct Hooks {
    journal: Arc<Journal>,
    types: Types,
    queue: Mutex<HookQueue>,
    /// The paths of the resources that may reload on others.
    reloaders: Mutex<BTreeSet<String>>,
    /// Whether a hook has been enqueued since the queue was last given to the journal.
    is_unsaved: AtomicBool,
    changed: Watch<()>,
}

/// A change that a type is making. Dropping it ends it.
struct Change {
    hooks: Arc<Hooks>,
    number: u64,
    is_in_run: bool,
}

impl Drop for Change {
    fn drop(&mut self) {
        self.hooks.queue().end_change(self.number, self.is_in_run);
        self.hooks.notify();
    }
}

/// The paths that a resource with these properties reloads on.
pub(crate) fn reload_paths<'a>(schema: &Schema, props: &'a Map) -> Vec<&'a str> {
    let listed = schema.reload_property().and_then(|name| props.get(name));
    let listed = listed.into_iter().flat_map(|all| all.parts().chain([all]));
    listed.filter_map(Value::as_str).collect()
}

impl Hooks {
    pub(crate) fn new(journal: Arc<Journal>, types: Types) -> Arc<Self> {
        let queue = journal.progress(|progress| HookQueue::new(&progress.run_state.hooks));
        let mut reloaders = BTreeSet::new();
        for row in journal.instances().iter() {
            if schema_of(&types, row)
                .and_then(Schema::reload_property)
                .is_some()
            {
                reloaders.insert(row.id.path.clone());
            }
        }
        Arc::new(Self {
            journal,
            types,
            queue: Mutex::new(queue.unwrap_or_default()),
            reloaders: Mutex::new(reloaders),
            is_unsaved: AtomicBool::new(false),
            changed: Watch::empty(),
        })
    }

    /// Makes a live resource known. `position` orders its hook among those that are due together.
    pub(crate) fn register(&self, path: &str, position: &[usize], reloads: bool) {
        self.queue().set_position(path, position);
        if reloads {
            lock(&self.reloaders).insert(path.to_owned());
        }
    }

    /// Leaves the failed hooks to the run that begins, which tries each of them again.
    pub(crate) fn hold_failures(&self) {
        self.queue().hold_failures();
    }

    /// The hooks whose latest attempt failed.
    pub(crate) fn failed(&self) -> Vec<PendingHook> {
        self.queue().failed().cloned().collect()
    }

    /// The pending reload of an instance, unless a command that has to come first is failing.
    pub(crate) fn pending_reload(&self, row: &Instance) -> Option<PendingHook> {
        let queue = self.queue();
        let reload = queue.get(&Hook::Reload(row.id.path.clone()))?;
        let blocks = |other: &PendingHook| match &other.hook {
            Hook::AfterChange(path) => !other.failure.is_empty() && self.reloads_on(row, path),
            Hook::Reload(_) => false,
        };
        let is_blocked = queue.pending().any(blocks);
        (!is_blocked).then(|| reload.clone())
    }

    /// Drops a reload that an action has made needless.
    pub(crate) fn complete(&self, write: &mut Write<'_>, reload: &PendingHook) {
        self.queue().complete(reload);
        self.save(write);
    }

    /// Gives the pending hooks of moved resources their new paths, in the write that moves those.
    pub(crate) fn carry(&self, write: &mut Write<'_>, new_paths: &HashMap<&str, &str>) {
        self.queue().carry(new_paths);
        let mut reloaders = lock(&self.reloaders);
        let moved = Vec::from_iter(
            new_paths
                .iter()
                .filter(|(from, _)| reloaders.contains(**from)),
        );
        reloaders.extend(moved.into_iter().map(|(_, to)| (*to).to_owned()));
        self.save(write);
    }

    /// Forgets the paths at which there is no resource any more.
    pub(crate) fn prune(&self) {
        let exists = |path: &str| self.journal.latest(path).is_some();
        self.queue().prune(exists);
        lock(&self.reloaders).retain(|path| exists(path));
    }

    pub(crate) fn save(&self, write: &mut Write<'_>) {
        self.is_unsaved.store(false, Relaxed);
        let pending = self.queue().pending().cloned().collect();
        write.progress(|progress| progress.run_state.hooks = pending);
    }

    pub(super) fn queue(&self) -> MutexGuard<'_, HookQueue> {
        lock(&self.queue)
    }

    pub(super) fn notify(&self) {
        self.changed.set(());
    }

    /// Changes when a hook may have fallen due, or has a new time.
    pub(super) fn changes(&self) -> WatchReader<()> {
        self.changed.reader()
    }

    pub(super) fn begin_change(self: &Arc<Self>, is_in_run: bool) -> (u64, ChangeGuard) {
        let number = self.queue().begin_change();
        let change = Change {
            hooks: self.clone(),
            number,
            is_in_run,
        };
        (number, Box::new(change))
    }

    /// Stores the hooks of a change of the resource at `path`. With a key, its own is among them.
    pub(super) async fn enqueue(
        &self,
        cx: &Cx,
        change: u64,
        path: &str,
        key: Option<String>,
    ) -> Result<(), NotStored> {
        let mut hooks = Vec::new();
        for other in lock(&self.reloaders).iter() {
            if self
                .journal
                .latest(other)
                .is_some_and(|row| self.reloads_on(&row, path))
            {
                hooks.push((Hook::Reload(other.clone()), String::new()));
            }
        }
        if let Some(key) = key {
            hooks.push((Hook::AfterChange(path.to_owned()), key));
        }
        if hooks.is_empty() {
            return Ok(());
        }
        for (hook, key) in hooks {
            self.queue().enqueue(change, hook, key);
        }
        self.is_unsaved.store(true, Relaxed);
        // The queue is stored as a whole. Changes that come together then share one copy of it.
        cx.yield_now().await?;
        let save = |write: &mut Write<'_>| {
            if self.is_unsaved.load(Relaxed) {
                self.save(write);
            }
        };
        self.journal.write(cx, save).await?;
        // The commit that carried the hooks may have been an earlier one.
        if self.journal.has_fault() {
            return Err(NotStored);
        }
        Ok(())
    }

    /// Stores a reload of the resource at `path`, which is due at once.
    pub(super) async fn enqueue_reload(&self, cx: &Cx, path: &str) -> Result<(), NotStored> {
        let change = self.queue().begin_change();
        self.queue()
            .enqueue(change, Hook::Reload(path.to_owned()), String::new());
        let stored = self.journal.write(cx, |write| self.save(write)).await;
        self.queue().end_change(change, false);
        self.notify();
        stored
    }

    fn reloads_on(&self, row: &Instance, path: &str) -> bool {
        let Some((schema, inputs)) = schema_of(&self.types, row).zip(row.latest_inputs()) else {
            return false;
        };
        reload_paths(schema, &inputs.props)
            .iter()
            .any(|listed| is_within(path, listed))
    }
}
