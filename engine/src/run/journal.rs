//! The one task that writes. What is asked for while it commits goes in its next commit.

use std::mem::take;
use std::sync::{Arc, Mutex, OnceLock};

use event_listener::Event;
use futures_lite::future;
use stepclock::{Cx, Watch};
use stepclock_resources::resource::host::Entry;

use super::{Setback, Tenure};
use crate::Error;
use crate::store::{Batch, Cursor, Lease, News, Ruling, Wish};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Journal {
    queue: Mutex<Queue>,
    bell: Event,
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

    /// Commits, and reads what others write, until the journal is closed and empty.
    pub(super) async fn keep_journal(
        &self,
        cx: &Cx,
        lease: &Lease,
        mut cursor: Cursor,
        asked: &Watch<Asked>,
    ) -> stepclock::Result<()> {
        let store = &self.engine.store;
        let mut writes = store.subscribe();
        loop {
            let bell = self.journal.bell.listen();
            let (batch, signals, receipt, is_closed) = {
                let queue = &mut *lock(&self.journal.queue);
                let receipt = take(&mut queue.receipt);
                (
                    queue.batch.take(),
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
                has_news = future::or(changed, rung).await?;
            }

            let mut verdict = Verdict::default();
            if let Some(mut batch) = batch {
                has_news |= !batch.entries.is_empty();
                batch.run = lock(&self.progress)
                    .as_ref()
                    .map_or(0, |progress| progress.run);
                let committed = cx.io(store.backend().commit(lease, &batch)).await?;
                verdict.is_committed = self.check(committed).is_some();
                if verdict.is_committed {
                    self.take_in(batch);
                }
            }
            if !signals.is_empty() {
                let taken = cx.io(store.backend().append(&signals)).await?;
                verdict.taken = self.check(taken).unwrap_or_default();
            }
            if has_news {
                let news = cx.io(store.backend().news(&lease.stack, cursor)).await?;
                if let Some(news) = self.check(news) {
                    cursor = self.hear(news, asked);
                }
            }
            let _ = receipt.verdict.set(verdict);
            receipt.given.notify(usize::MAX);
        }
    }

    /// After a failed write, what is stored is in doubt. So the tenure ends, and the next reads it.
    fn check<T>(&self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| self.abort(error.into())).ok()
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
