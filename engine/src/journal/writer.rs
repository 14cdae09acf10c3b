//! The one task that commits a journal's writes, and reads what other processes write.

use std::collections::HashSet;

use futures_lite::future::{or, pending};
use stepclock::Cx;
use stepclock_resources::resource::host::Entry;

use super::{Journal, Outcome, Writes};
use crate::error::{Error, StoreError};
use crate::state::{Event, Instance, InstanceId};
use crate::store::{Batch, Cursor, Incoming, Lease, Store, Subscription};
use crate::sync::lock;

/// What a writer needs from the controller that runs it.
pub(crate) trait Owner: Sync {
    /// Takes the signals and other mailbox entries that have been stored, in order.
    fn receive(&self, entries: Vec<(String, Entry)>);

    /// Is told of each event once it is stored.
    fn observe(&self, event: &Event);

    /// Whether this instance ties the stack to this machine.
    fn is_on_this_machine(&self, row: &Instance) -> bool;

    /// Whether the controller has stopped reconciling, and only cleans up.
    fn is_shutting_down(&self) -> bool;

    /// Runs while there is nothing to write or to read, and is dropped as soon as there is.
    fn while_idle(&self, cx: &Cx) -> impl Future<Output = stepclock::Result<()>> + Send;
}

/// Commits in order, under the lease. A write is reported as stored only while the lease is sure to
/// stand. Every action begins with a write, so a holder that cannot renew begins nothing.
pub(crate) struct Writer<'a, O> {
    journal: &'a Journal,
    store: &'a Store,
    lease: &'a Lease,
    owner: &'a O,
    cursor: Cursor,
    /// How many commits it has made, where no session counts them.
    commits: i64,
    /// The instances that tie the stack to this machine.
    local_instances: HashSet<InstanceId>,
}

impl<'a, O: Owner> Writer<'a, O> {
    /// Reads all stored entries and commands, and any request that is newer than `known_request`.
    pub(crate) async fn start(
        cx: &Cx,
        journal: &'a Journal,
        store: &'a Store,
        lease: &'a Lease,
        owner: &'a O,
        known_request: i64,
    ) -> Result<Self, Error> {
        let mut writer = Self {
            journal,
            store,
            lease,
            owner,
            cursor: Cursor {
                request: known_request,
                entry: 0,
            },
            commits: 0,
            local_instances: HashSet::new(),
        };
        if store.backend().cluster().is_some() {
            let instances = journal.instances();
            let local = instances.iter().filter(|row| owner.is_on_this_machine(row));
            writer.local_instances = local.map(|row| row.id.clone()).collect();
        }
        let incoming = writer.read(cx).await?;
        writer.take_incoming(incoming);
        Ok(writer)
    }

    /// Runs until the journal is closed and all of it is committed.
    pub(crate) async fn run(mut self, cx: &Cx) -> stepclock::Result<()> {
        let store = self.store;
        let session_lease = self.lease.session_lease.as_ref();
        // A worker renews its own session. Any other holder's session is kept here.
        let Some(own) = session_lease.filter(|lease| lease.worker.is_none()) else {
            return self.write_and_read(cx).await;
        };
        let renew = Box::pin(async {
            // The loop learns from the session that it has ended.
            if let Err(error) = own.session.keep(cx, store).await {
                tracing::debug!(%error, "the lease is no longer renewed");
            }
            pending().await
        });
        or(self.write_and_read(cx), renew).await
    }

    async fn write_and_read(&mut self, cx: &Cx) -> stepclock::Result<()> {
        let mut subscription = self.store.subscribe_to_incoming(self.lease);
        let mut has_told_of_ending = false;
        loop {
            if !has_told_of_ending {
                has_told_of_ending = self.check_lease();
            }
            let added = self.journal.commits.listen();
            if let Some((writes, receipt)) = self.journal.commits.take() {
                receipt.finish(Box::pin(self.store_writes(cx, writes)).await?);
            } else if self.journal.commits.is_closed() {
                return Ok(());
            } else if self.idle(cx, &mut subscription, added).await? {
                Box::pin(self.catch_up(cx)).await?;
            }
        }
    }

    /// Wakes the reconciler if the lease has gone or is to go, and says whether it did.
    fn check_lease(&self) -> bool {
        let Some(lease) = &self.lease.session_lease else {
            return false;
        };
        lease.set_cursor(self.cursor);
        if let Some(error) = lease.session.end() {
            self.journal.abort(error.into());
            return true;
        }
        if lease.is_leaving() {
            self.journal.work.wake();
        }
        lease.is_leaving()
    }

    /// Waits for anything to happen, and says whether there is something to read.
    async fn idle(
        &self,
        cx: &Cx,
        subscription: &mut Subscription,
        added: impl Future<Output = ()>,
    ) -> stepclock::Result<bool> {
        let incoming = async { subscription.changed(cx).await.map(|()| true) };
        let other = or(cx.wait(added), Box::pin(self.owner.while_idle(cx)));
        // In this order, so that the owner acts only when all that came in has been read.
        let has_incoming = or(incoming, async { other.await.map(|()| false) }).await?;
        Ok(has_incoming && !self.journal.is_handing_over())
    }

    async fn store_writes(&mut self, cx: &Cx, writes: Writes) -> stepclock::Result<Outcome> {
        let mut outcome = Outcome::default();
        let mut has_entries = !writes.signals.is_empty();
        if let Some(mut batch) = writes.batch {
            has_entries |= !batch.entries.is_empty();
            self.label(cx, &mut batch, writes.has_progress);
            let committed = or(self.commit(cx, &batch), self.give_up_waiting(cx)).await;
            outcome.is_committed = self.check(committed)?.is_some();
            if outcome.is_committed {
                self.take_committed(batch);
            }
        }
        if !writes.signals.is_empty() {
            match cx.io(self.store.backend().append(&writes.signals)).await? {
                Ok(taken) => outcome.signals_taken = taken,
                Err(error @ StoreError::Unreachable { .. }) => {
                    tracing::debug!(%error, "signals were not stored, and their senders try again");
                }
                Err(error) => {
                    self.journal.abort(error.into());
                }
            }
        }
        // A mailbox gets its entries from the store, so that it has them in their stored order.
        if has_entries {
            self.catch_up(cx).await?;
        }
        Ok(outcome)
    }

    /// Adds what concerns the stack as a whole.
    fn label(&mut self, cx: &Cx, batch: &mut Batch, has_progress: bool) {
        self.commits += 1;
        batch.number = match &self.lease.session_lease {
            Some(lease) => lease.next_commit(),
            None => self.commits,
        };
        batch.run = self.journal.progress(|it| it.run).unwrap_or(0);
        if has_progress {
            batch.progress = self.journal.progress(Clone::clone);
        }
        let Some(cluster) = self.store.backend().cluster() else {
            return;
        };
        let had_home = !self.local_instances.is_empty();
        for (id, row) in &batch.instances {
            if row.as_ref().is_none_or(|row| !row.nested) {
                self.journal.note_work_left(cx);
            }
            if row
                .as_ref()
                .is_some_and(|row| self.owner.is_on_this_machine(row))
            {
                self.local_instances.insert(id.clone());
            } else {
                self.local_instances.remove(id);
            }
        }
        let has_home = !self.local_instances.is_empty();
        if has_home != had_home {
            batch.home = Some(has_home.then(|| cluster.home().clone()));
        }
    }

    async fn commit(&self, cx: &Cx, batch: &Batch) -> Result<(), Error> {
        let session = self.lease.session_lease.as_ref().map(|it| &it.session);
        if let Some(session) = session {
            session.assured(cx).await?;
        }
        let commit = || self.store.backend().commit(self.lease, batch);
        self.store.persist(cx, commit).await?;
        self.store.tell_followers();
        if let Some(session) = session {
            session.assured(cx).await?;
        }
        Ok(())
    }

    fn take_committed(&self, batch: Batch) {
        for (id, row) in batch.instances {
            if let Some(row) = &row {
                self.journal.learn_instance(row);
            }
            lock(&self.journal.instances).set(&id, row);
        }
        for event in &batch.events {
            self.owner.observe(event);
        }
    }

    async fn read(&self, cx: &Cx) -> Result<Incoming, Error> {
        let read = || {
            self.store
                .backend()
                .incoming(&self.lease.stack, self.cursor)
        };
        self.store.persist(cx, read).await
    }

    async fn catch_up(&mut self, cx: &Cx) -> stepclock::Result<()> {
        let incoming = or(self.read(cx), self.give_up_waiting(cx)).await;
        if let Some(incoming) = self.check(incoming)? {
            self.take_incoming(incoming);
        }
        Ok(())
    }

    fn take_incoming(&mut self, incoming: Incoming) {
        self.cursor = incoming.cursor;
        self.owner.receive(incoming.entries);
        let request = incoming.request.map(|it| (self.cursor.request, it));
        self.journal.work.add(request, incoming.commands);
    }

    /// Fails once a holder that is shutting down has been without the database for a whole lease.
    async fn give_up_waiting<T>(&self, cx: &Cx) -> Result<T, Error> {
        let Some(lease) = &self.lease.session_lease else {
            return pending().await;
        };
        loop {
            let renewal = lease.session.next_renewal();
            if self.owner.is_shutting_down()
                && !lease.session.is_good_at(cx.now())
                && let Some(trouble) = lease.session.trouble()
            {
                return Err(trouble.into());
            }
            cx.wait(renewal).await?;
        }
    }

    /// After a failed call, what is stored is in doubt. So the failure becomes the journal's fault.
    fn check<T>(&self, result: Result<T, Error>) -> stepclock::Result<Option<T>> {
        match result {
            Err(Error::Interrupted(interrupt)) => Err(interrupt),
            result => Ok(result.map_err(|error| self.journal.abort(error)).ok()),
        }
    }
}
