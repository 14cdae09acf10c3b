//! The one task that writes. What is asked for while it commits goes in its next commit.

mod nap;

use std::collections::HashSet;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use event_listener::Event;
use futures_lite::future;
use stepclock::{Cx, Watch};
use stepclock_resources::resource::Schema;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::sync::lock;

use super::{Setback, Tenure};
use crate::instance::{Instance, InstanceId};
use crate::store::{Batch, Cursor, Lease, News, Ruling, Wish};
use crate::{Error, StoreError};

#[derive(Default)]
pub(super) struct Journal {
    queue: Mutex<Queue>,
    bell: Event,
    /// Whether the loop has ended, so that the database is waited for only while the lease lasts.
    pub(super) is_parting: AtomicBool,
}

#[derive(Default)]
struct Queue {
    batch: Option<Batch>,
    signals: Vec<(String, Entry)>,
    receipt: Arc<Receipt>,
    is_closed: bool,
}

/// What all who wrote to one batch wait for.
#[derive(Default)]
struct Receipt {
    verdict: OnceLock<Verdict>,
    given: Event,
}

#[derive(Default)]
struct Verdict {
    is_committed: bool,
    /// Whether each signal was taken. Empty if they could not be stored.
    taken: Vec<bool>,
}

/// What others have asked of the stack since its holder came.
#[derive(Clone, Default)]
pub(super) struct Asked {
    pub(super) wish: Option<(i64, Arc<Wish>)>,
    pub(super) rulings: Vec<(i64, Ruling)>,
}

/// Lets the writer end once it is dropped.
pub(super) struct Open<'a>(&'a Journal);

impl Journal {
    pub(super) fn open(&self) -> Open<'_> {
        Open(self)
    }

    fn post<T>(&self, add: impl FnOnce(&mut Queue) -> T) -> (T, Arc<Receipt>) {
        let mut queue = lock(&self.queue);
        let posted = (add(&mut queue), queue.receipt.clone());
        drop(queue);
        self.bell.notify(1);
        posted
    }

    /// Stores a signal. Gives whether its handle took it, or `None` if the store failed.
    pub(super) async fn append(&self, token: String, entry: Entry) -> Option<bool> {
        let (place, receipt) = self.post(|queue| {
            queue.signals.push((token, entry));
            queue.signals.len() - 1
        });
        receipt.verdict().await.taken.get(place).copied()
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        self.0.post(|queue| queue.is_closed = true);
    }
}

impl Receipt {
    async fn verdict(&self) -> &Verdict {
        loop {
            let given = self.given.listen();
            match self.verdict.get() {
                Some(verdict) => return verdict,
                None => given.await,
            }
        }
    }
}

impl Tenure {
    /// Adds to the next commit, and ends once that is durable. An interrupt does not stop it.
    pub(super) async fn write(&self, cx: &Cx, add: impl FnOnce(&mut Batch)) -> Result<(), Setback> {
        let ((), receipt) = (self.journal).post(|queue| add(queue.batch.get_or_insert_default()));
        match cx.shield(cx.wait(receipt.verdict())).await?.is_committed {
            true => Ok(()),
            false => Err(Setback::Stopped),
        }
    }

    /// Whether a worker is handing the stack over.
    pub(super) fn is_leaving(&self) -> bool {
        (self.reception.seat.as_ref()).is_some_and(|seat| seat.is_leaving())
    }

    /// Commits, and reads what others write, until the journal is closed and empty.
    pub(super) async fn keep_journal(
        &self,
        cx: &Cx,
        lease: &Lease,
        cursor: Cursor,
        asked: &Watch<Asked>,
    ) -> stepclock::Result<()> {
        let writer = self.write_and_read(cx, lease, cursor, asked);
        let Some(seat) = lease.seat.as_ref().filter(|seat| seat.post.is_none()) else {
            return writer.await;
        };
        let keep = Box::pin(async {
            // The writer hears how it ended.
            let _ = seat.session.keep(cx, &self.engine.store).await;
            future::pending().await
        });
        future::or(writer, keep).await
    }

    async fn write_and_read(
        &self,
        cx: &Cx,
        lease: &Lease,
        mut cursor: Cursor,
        asked: &Watch<Asked>,
    ) -> stepclock::Result<()> {
        let store = &self.engine.store;
        let (mut writes, mut anchors, mut commits) = (store.subscribe(lease), self.anchors(), 0);
        let mut has_stopped = false;
        loop {
            if let Some(seat) = lease.seat.as_ref().filter(|_| !has_stopped) {
                seat.has_heard(cursor);
                has_stopped = self.stop_if_told(seat.session.end(), asked);
            }
            let bell = self.journal.bell.listen();
            let (batch, signals, receipt, is_closed) = {
                let queue = &mut *lock(&self.journal.queue);
                let receipt = take(&mut queue.receipt);
                (
                    queue.batch.take().map(Box::new),
                    take(&mut queue.signals),
                    receipt,
                    queue.is_closed,
                )
            };
            let mut has_news = !signals.is_empty();
            if batch.is_none() && signals.is_empty() {
                if is_closed {
                    return Ok(());
                }
                let rung = async { cx.wait(bell).await.map(|()| false) };
                let changed = async { store.changed(cx, &mut writes).await.map(|()| true) };
                let drowse = async { Box::pin(self.drowse(cx, lease)).await.map(|()| false) };
                has_news = future::or(changed, future::or(rung, drowse)).await?;
                has_news &= !self.is_leaving();
            }

            let mut verdict = Verdict::default();
            if let Some(mut batch) = batch {
                has_news |= !batch.entries.is_empty();
                commits += 1;
                batch.number = commits;
                if let Some(seat) = &lease.seat {
                    batch.number = seat.next_commit();
                    if (batch.instances.values())
                        .any(|row| row.as_ref().is_none_or(|row| !row.nested))
                    {
                        seat.spoil_nap(cx.now());
                    }
                }
                self.label(&mut batch, &mut anchors);
                let commit = self.commit(cx, lease, &batch);
                let committed = Box::pin(future::or(commit, self.give_up_waiting(cx))).await;
                verdict.is_committed = self.check(committed)?.is_some();
                if verdict.is_committed {
                    self.take_in(*batch);
                }
            }
            if !signals.is_empty() {
                verdict.taken = match cx.io(store.backend().append(&signals)).await? {
                    // Their senders try again.
                    Err(StoreError::Unreachable { .. }) => Vec::new(),
                    taken => self.check(taken.map_err(Error::Store))?.unwrap_or_default(),
                };
            }
            if has_news {
                let news = store.persist(cx, || store.backend().news(&lease.stack, cursor));
                let news = Box::pin(future::or(news, self.give_up_waiting(cx))).await;
                if let Some(news) = self.check(news)? {
                    cursor = self.hear(news, asked);
                }
            }
            let _ = receipt.verdict.set(verdict);
            receipt.given.notify(usize::MAX);
        }
    }

    /// Fails once a holder that is on its way out has been without the database for a whole lease.
    async fn give_up_waiting<T>(&self, cx: &Cx) -> Result<T, Error> {
        let Some(seat) = &self.reception.seat else {
            return future::pending().await;
        };
        loop {
            let renewal = seat.session.next_renewal();
            if self.journal.is_parting.load(Ordering::Relaxed)
                && !seat.session.is_good_at(cx.now())
                && let Some(trouble) = seat.session.trouble()
            {
                return Err(trouble.into());
            }
            cx.wait(renewal).await?;
        }
    }

    /// Halts the run if the lease has gone or is to go, and says whether it did.
    fn stop_if_told(&self, end: Option<StoreError>, asked: &Watch<Asked>) -> bool {
        match end {
            Some(error) => drop(self.abort(error.into())),
            None if self.is_leaving() => self.halt(|| "the stack is being handed over".into()),
            None => return false,
        }
        asked.update(|_| {});
        true
    }

    /// Every step begins with a commit. So by answering only while the lease is sure to stand,
    /// this is what keeps a holder that cannot renew from beginning anything.
    async fn commit(&self, cx: &Cx, lease: &Lease, batch: &Batch) -> Result<(), Error> {
        let store = &self.engine.store;
        if let Some(seat) = &lease.seat {
            seat.session.assured(cx).await?;
        }
        (store.persist(cx, || store.backend().commit(lease, batch))).await?;
        store.tell_followers();
        match &lease.seat {
            Some(seat) => seat.session.assured(cx).await,
            None => Ok(()),
        }
    }

    /// The instances that tie the stack to this machine. A command that has run does not.
    fn anchors(&self) -> HashSet<InstanceId> {
        let ledger = lock(&self.ledger);
        let rows = ledger.iter().filter(|row| self.is_anchor(row));
        rows.map(|row| row.id.clone()).collect()
    }

    fn is_anchor(&self, row: &Instance) -> bool {
        let schema = || self.engine.types.schema(&row.type_name);
        let stays = |schema: &Schema| schema.is_host_bound() && schema.is_live();
        self.reception.seat.is_some() && schema().is_some_and(stays)
    }

    /// Adds what the batch means for the stack as a whole.
    fn label(&self, batch: &mut Batch, anchors: &mut HashSet<InstanceId>) {
        batch.run = (lock(&self.progress).as_ref()).map_or(0, |progress| progress.run);
        let Some(cluster) = self.engine.store.backend().cluster() else {
            return;
        };
        let was_tied = !anchors.is_empty();
        for (id, row) in &batch.instances {
            match row.as_ref().is_some_and(|row| self.is_anchor(row)) {
                true => anchors.insert(id.clone()),
                false => anchors.remove(id),
            };
        }
        if was_tied == anchors.is_empty() {
            batch.home = Some((!was_tied).then(|| cluster.home().clone()));
        }
    }

    /// After a failed write, what is stored is in doubt. So the tenure ends, and the next reads it.
    fn check<T>(&self, result: Result<T, Error>) -> stepclock::Result<Option<T>> {
        match result {
            Err(Error::Interrupted(interrupt)) => Err(interrupt),
            result => Ok(result.map_err(|error| self.abort(error)).ok()),
        }
    }

    fn take_in(&self, batch: Batch) {
        for (id, row) in batch.instances {
            (row.iter()).for_each(|row| lock(&self.secrets).learn_instance(row));
            lock(&self.ledger).set(&id, row);
        }
        if let Some(observer) = &self.engine.observer {
            batch.events.iter().for_each(|event| observer(event));
        }
    }

    pub(super) fn hear(&self, news: News, asked: &Watch<Asked>) -> Cursor {
        self.mailroom.sort(news.entries);
        if news.wish.is_some() || !news.rulings.is_empty() {
            asked.update(|asked| {
                let wish = news.wish.map(|wish| (news.cursor.wish, Arc::new(wish)));
                asked.wish = wish.or(asked.wish.take());
                asked.rulings = news.rulings;
            });
        }
        news.cursor
    }
}
