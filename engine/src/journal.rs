//! A held stack's records in memory, and the only way to change them.
//!
//! Tasks [`write`](Journal::write) to the journal, and one [`Writer`] commits for all of them.

mod group_commit;
mod load;
mod work_queue;
mod writer;

use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::IndexSet;
use stepclock::{Cx, Interrupt};
use stepclock_resources::resource::Value;
use stepclock_resources::resource::host::Entry;

pub(crate) use self::group_commit::GroupCommit;
pub(crate) use self::load::StoredStack;
pub(crate) use self::work_queue::{Work, WorkQueue};
pub(crate) use self::writer::{Owner, Writer};
use crate::error::Error;
use crate::state::{
    Event, Instance, InstanceId, Instances, Progress, Secrets, StepDetail, Timestamp,
};
use crate::store::{Batch, SessionLease};
use crate::sync::lock;

/// A reason is for a person to read. The whole story is in the log.
const MAX_REASON_BYTES: usize = 16 << 10;

/// How many secrets are kept, to mask old logs, after the stack has stopped using them.
const KEPT_SECRETS: usize = 1000;

/// Owns a stack's instances, progress and secrets while this process holds the stack.
///
/// The instances that it shows are always stored: a write changes them only once it is committed.
/// After a failed commit it has a fault, and whoever holds the stack next reads the store again.
pub(crate) struct Journal {
    commits: GroupCommit<Writes, Outcome>,
    instances: Mutex<Instances>,
    /// Ahead of the store while a write that changes it waits for its commit.
    progress: Mutex<Option<Progress>>,
    secrets: Mutex<Secrets>,
    /// Those of the parameters that the latest run has met.
    parameter_secrets: Mutex<Secrets>,
    /// The first error that is no resource's fault.
    fault: Mutex<Option<Error>>,
    work: WorkQueue,
    /// Set if the lease can expire.
    session_lease: Option<Arc<SessionLease>>,
}

/// What goes into the next commit.
#[derive(Default)]
struct Writes {
    batch: Option<Batch>,
    has_progress: bool,
    signals: Vec<(String, Entry)>,
}

/// How a commit went.
#[derive(Default)]
struct Outcome {
    is_committed: bool,
    /// Whether each signal's handle took it. Empty if they could not be stored.
    signals_taken: Vec<bool>,
}

/// A write was not committed. The journal has a fault, or the grace of an interrupt has run out.
#[derive(Debug)]
pub(crate) struct NotStored;

/// Why nothing new may start under this lease.
#[derive(Clone, Debug)]
pub(crate) enum Ending {
    /// The text of the journal's fault.
    Fault(String),
    /// A worker is draining, or is evicting the stack.
    HandOver,
}

/// The changes of one write. They are committed together or not at all.
pub(crate) struct Write<'a> {
    cx: &'a Cx,
    journal: &'a Journal,
    has_progress: &'a mut bool,
    /// For what the journal keeps no copy of, such as handles, notes and events.
    pub(crate) batch: &'a mut Batch,
}

impl From<Interrupt> for NotStored {
    fn from(_: Interrupt) -> Self {
        Self
    }
}

impl Journal {
    pub(crate) fn new(stored: StoredStack, session_lease: Option<Arc<SessionLease>>) -> Self {
        Self {
            commits: GroupCommit::new(),
            secrets: Mutex::new(stored.secrets()),
            parameter_secrets: Mutex::default(),
            instances: Mutex::new(stored.instances),
            progress: Mutex::new(stored.progress),
            fault: Mutex::default(),
            work: WorkQueue::new(),
            session_lease,
        }
    }

    /// The stored instances. Do not write to the journal while holding this.
    pub(crate) fn instances(&self) -> MutexGuard<'_, Instances> {
        lock(&self.instances)
    }

    pub(crate) fn instance(&self, id: &InstanceId) -> Option<Arc<Instance>> {
        self.instances().get(id).cloned()
    }

    /// The newest instance at `path`.
    pub(crate) fn latest(&self, path: &str) -> Option<Arc<Instance>> {
        self.instances().latest(path).cloned()
    }

    /// Reads the progress, unless the stack has never been run.
    pub(crate) fn progress<T>(&self, read: impl FnOnce(&Progress) -> T) -> Option<T> {
        lock(&self.progress).as_ref().map(read)
    }

    pub(crate) fn work(&self) -> &WorkQueue {
        &self.work
    }

    /// Adds to the next commit, and ends once that is durable. An interrupt does not stop it.
    pub(crate) async fn write(
        &self,
        cx: &Cx,
        add: impl FnOnce(&mut Write<'_>),
    ) -> Result<(), NotStored> {
        let ((), receipt) = self.commits.add(|writes| {
            add(&mut Write {
                cx,
                journal: self,
                has_progress: &mut writes.has_progress,
                batch: writes.batch.get_or_insert_default(),
            });
        });
        let outcome = cx.shield(cx.wait(receipt.outcome())).await?;
        outcome.is_committed.then_some(()).ok_or(NotStored)
    }

    /// Writes one instance, and nothing else.
    pub(crate) async fn put(&self, cx: &Cx, row: &Instance) -> Result<(), NotStored> {
        self.write(cx, |write| write.put(row)).await
    }

    /// Stores a signal. Gives whether its handle took it, or `None` if the store failed.
    pub(crate) async fn append_signal(&self, token: String, entry: Entry) -> Option<bool> {
        let session = self.session_lease.as_ref().map(|lease| &lease.session);
        if session.is_some_and(|session| session.trouble().is_some()) {
            return None;
        }
        let (place, receipt) = self.commits.add(|writes| {
            writes.signals.push((token, entry));
            writes.signals.len() - 1
        });
        receipt.outcome().await.signals_taken.get(place).copied()
    }

    /// Lets the writer end, once it has committed what there is.
    pub(crate) fn close(&self) {
        self.commits.close();
    }

    /// Records an error that ends this process's hold on the stack.
    pub(crate) fn abort(&self, error: Error) -> NotStored {
        tracing::debug!(%error, "the stack cannot be run any further");
        lock(&self.fault).get_or_insert(error);
        self.work.wake();
        NotStored
    }

    pub(crate) fn has_fault(&self) -> bool {
        lock(&self.fault).is_some()
    }

    pub(crate) fn take_fault(&self) -> Option<Error> {
        lock(&self.fault).take()
    }

    pub(crate) fn is_handing_over(&self) -> bool {
        self.session_lease
            .as_deref()
            .is_some_and(SessionLease::is_leaving)
    }

    /// Says that there is work left, so that a stack which is being evicted comes back at once.
    pub(crate) fn note_work_left(&self, cx: &Cx) {
        if let Some(lease) = &self.session_lease {
            lease.end_eviction_early(cx.now());
        }
    }

    /// Once this gives a reason, the [work queue](Self::work) is woken.
    pub(crate) fn ending(&self) -> Option<Ending> {
        match &*lock(&self.fault) {
            Some(fault) => Some(Ending::Fault(fault.to_string())),
            None => self.is_handing_over().then_some(Ending::HandOver),
        }
    }

    /// Text from outside, fit to be stored as a reason or a note.
    pub(crate) fn masked(&self, text: &str) -> String {
        let mut text = lock(&self.secrets).mask_message(text);
        if text.len() > MAX_REASON_BYTES {
            text.truncate(text.floor_char_boundary(MAX_REASON_BYTES));
            text += "...";
        }
        text
    }

    pub(crate) fn learn_secrets(&self, values: &[Value]) {
        for value in values {
            lock(&self.secrets).learn(value);
            lock(&self.parameter_secrets).learn(value);
        }
    }

    /// Learns the secrets of an instance that is not stored yet.
    pub(crate) fn learn_instance(&self, row: &Instance) {
        lock(&self.secrets).learn_instance(row);
    }

    /// The newest secrets that no instance holds. They are stored with the progress.
    pub(crate) fn past_secrets(&self) -> Vec<String> {
        let held = Secrets::of(&[], self.instances().iter().map(|row| &**row));
        let mut past = lock(&self.secrets).beyond(&held);
        past.split_off(past.len().saturating_sub(KEPT_SECRETS))
    }

    /// The past secrets that are not those of the parameters either, oldest first.
    pub(crate) fn unused_secrets(&self) -> Vec<String> {
        let past = Secrets::of(&self.past_secrets(), std::iter::empty());
        past.beyond(&lock(&self.parameter_secrets))
    }

    pub(crate) fn forget_secrets(&self, texts: &[String]) {
        lock(&self.secrets).forget(texts);
    }

    /// Is called as a run begins. Forgets what neither an instance nor the stored progress holds.
    pub(crate) fn begin_secrets(&self) {
        *lock(&self.parameter_secrets) = Secrets::default();
        self.trim_secrets();
    }

    fn trim_secrets(&self) {
        let mut past = self.past_secrets();
        if past.len() == KEPT_SECRETS {
            past.extend(
                lock(&self.parameter_secrets).beyond(&Secrets::of(&past, std::iter::empty())),
            );
            let kept = Secrets::of(&past, self.instances().iter().map(|row| &**row));
            *lock(&self.secrets) = kept;
        }
    }

    /// Stores an instance that has read other secrets. Its earlier ones may be in logs, so the
    /// progress takes them over in the same commit.
    pub(crate) async fn put_with_new_secrets(
        &self,
        cx: &Cx,
        row: &Instance,
    ) -> Result<(), NotStored> {
        self.trim_secrets();
        let earlier = Secrets::of(&[], self.instance(&row.id).as_deref().into_iter());
        let earlier = earlier.beyond(&Secrets::of(&[], std::iter::once(row)));
        let past = self.past_secrets();
        self.learn_instance(row);
        let stored = self.write(cx, |write| {
            write.put(row);
            write.progress(|progress| {
                // Another instance's may be in the same commit.
                let mut all = IndexSet::<String>::from_iter(progress.secrets.drain(..));
                all.extend(past.into_iter().chain(earlier));
                progress.secrets =
                    Vec::from_iter(all.split_off(all.len().saturating_sub(KEPT_SECRETS)));
            });
        });
        stored.await
    }
}

impl Write<'_> {
    /// Stores an instance, with an event if its status or its reason has changed.
    pub(crate) fn put(&mut self, row: &Instance) {
        let is_same =
            |old: Arc<Instance>| old.status() == row.status() && old.reason() == row.reason();
        if !self.journal.instance(&row.id).is_some_and(is_same) {
            self.event(row);
        }
        let stored = Some(Arc::new(row.clone()));
        self.batch.instances.insert(row.id.clone(), stored);
    }

    /// As [`put`](Self::put). With a detail there is always an event, which begins a step of the
    /// history.
    pub(crate) fn put_step(&mut self, row: &Instance, detail: Option<StepDetail>) {
        if detail.is_none() {
            return self.put(row);
        }
        self.step_event(row, detail);
        let stored = Some(Arc::new(row.clone()));
        self.batch.instances.insert(row.id.clone(), stored);
    }

    /// Adds the status and the reason of `row` to the timeline.
    pub(crate) fn step_event(&mut self, row: &Instance, detail: Option<StepDetail>) {
        let mut event = Event::new(self.now(), row);
        event.detail = detail.map(Box::new);
        self.batch.events.push(event);
    }

    pub(crate) fn now(&self) -> Timestamp {
        Timestamp::now(self.cx)
    }

    /// Drops the record of an instance, with an event that has its last status.
    pub(crate) fn remove(&mut self, row: &Instance, detail: Option<StepDetail>) {
        self.batch.instances.insert(row.id.clone(), None);
        self.step_event(row, detail);
    }

    /// As [`step_event`](Self::step_event), with one that begins no step.
    pub(crate) fn event(&mut self, row: &Instance) {
        self.step_event(row, None);
    }

    /// Changes the progress, unless the stack has never been run.
    pub(crate) fn progress<T>(&mut self, change: impl FnOnce(&mut Progress) -> T) -> Option<T> {
        *self.has_progress = true;
        lock(&self.journal.progress).as_mut().map(change)
    }

    /// Gives a stack that has never been run its first progress.
    pub(crate) fn init_progress(&mut self, first: Progress) {
        lock(&self.journal.progress).get_or_insert(first);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_past_secrets_are_kept_in_memory() {
        let journal = Journal::new(StoredStack::default(), None);
        let secret = |number: usize| format!("secret-{number}-end");
        for number in 0..KEPT_SECRETS + 5 {
            journal.learn_secrets(&[Value::from(secret(number).as_str()).secret()]);
        }
        journal.begin_secrets();
        assert_eq!(journal.masked(&secret(4)), secret(4));
        assert_eq!(journal.masked(&secret(5)), Value::MASK);
    }
}
