//! Where stacks are remembered.

mod error;
mod folder;
mod memory;
mod records;
mod sqlite;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future;
use stepclock::{Cx, Watch, WatchReader};
use stepclock_resources::resource::host::Entry;

pub use self::error::StoreError;
pub(crate) use self::folder::Folder;
use self::memory::Memory;
pub use self::records::Holder;
pub(crate) use self::records::{
    Batch, Cursor, Endpoint, HandleRow, Lease, News, Notes, Progress, Ruling, Stored, Wanted, Wish,
};
use self::sqlite::Sqlite;
use crate::Error;
use crate::event::Event;

/// How often a holder looks for what other processes have written, which SQLite cannot push.
const BEAT: Duration = Duration::from_secs(1);

type Answer<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// A database. Each call is atomic, and durable by the time it answers. A call that was dropped,
/// or that failed, may still have taken effect.
pub(crate) trait Backend: Send + Sync {
    fn load<'a>(&'a self, stack: &'a str) -> Answer<'a, Stored>;

    fn news<'a>(&'a self, stack: &'a str, since: Cursor) -> Answer<'a, News>;

    fn timeline<'a>(&'a self, stack: &'a str, run: i64) -> Answer<'a, Vec<Event>>;

    /// Gives the wish's version, which moves only if the wish is a different one.
    fn wish<'a>(&'a self, stack: &'a str, wish: &'a Wish) -> Answer<'a, i64>;

    fn rule<'a>(&'a self, stack: &'a str, ruling: &'a Ruling) -> Answer<'a, ()>;

    /// Adds entries by token, and says of each whether an open handle took it.
    fn append<'a>(&'a self, entries: &'a [(String, Entry)]) -> Answer<'a, Vec<bool>>;

    /// Gives the lease, or whoever has it and is alive.
    fn take<'a>(&'a self, stack: &'a str, me: &'a Holder) -> Answer<'a, Result<Lease, Holder>>;

    fn holder<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Holder>>;

    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()>;

    /// Tidies up after a run, and drops the lease.
    fn release(&self, lease: Lease) -> Answer<'_, ()>;
}

/// The state of any number of stacks. Clones share it.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    folder: Option<Folder>,
    /// Moves when this process has written a wish, a ruling or a signal.
    writes: Watch<()>,
}

impl Store {
    /// A store that lasts as long as its clones do, and has no logs and no folders for resources.
    ///
    /// An engine on it uses no other thread, so it can be stepped by hand and repeats exactly.
    pub fn memory() -> Self {
        Self::new(Memory::default(), None)
    }

    /// The SQLite store in `folder`. A new folder is private, and has git ignore it.
    ///
    /// # Errors
    ///
    /// If it cannot be made or read, is corrupt, or was written by a later version.
    pub async fn open(cx: &Cx, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = Folder::new(folder.as_ref())?;
        let backend = cx.io(Sqlite::open(folder.clone())).await??;
        Ok(Self::new(backend, Some(folder)))
    }

    /// As [`open`](Self::open), but gives `None` where that would make a new store.
    ///
    /// # Errors
    ///
    /// As for `open`.
    pub async fn open_existing(cx: &Cx, folder: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        let database = Folder::new(folder.as_ref())?.database();
        let exists = blocking::unblock(move || {
            (database.try_exists()).map_err(|error| StoreError::io(&database, &error))
        });
        match cx.io(exists).await?? {
            true => Self::open(cx, folder).await.map(Some),
            false => Ok(None),
        }
    }

    fn new(backend: impl Backend + 'static, folder: Option<Folder>) -> Self {
        Self {
            backend: Arc::new(backend),
            folder,
            writes: Watch::empty(),
        }
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        self.folder.as_ref()
    }

    /// Awaits a write that a holder should hear of, and tells those in this process.
    pub(crate) async fn announce<T>(&self, cx: &Cx, write: Answer<'_, T>) -> Result<T, Error> {
        let written = cx.io(write).await;
        self.writes.set(());
        Ok(written??)
    }

    pub(crate) fn subscribe(&self) -> WatchReader<()> {
        self.writes.reader()
    }

    /// Ends when there may be news.
    pub(crate) async fn changed(
        &self,
        cx: &Cx,
        seen: &mut WatchReader<()>,
    ) -> stepclock::Result<()> {
        let pushed = async {
            seen.changed(cx)
                .await
                .map(|latest| seen.acknowledge(&latest))
        };
        match self.folder {
            Some(_) => future::or(pushed, cx.sleep(BEAT)).await,
            None => pushed.await,
        }
    }

    /// Does long or blocking work off the runner's thread, unless the store is in memory.
    pub(crate) async fn offload<T: Send + 'static>(
        &self,
        cx: &Cx,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> stepclock::Result<T> {
        match self.folder {
            Some(_) => cx.io(blocking::unblock(work)).await,
            None => Ok(work()),
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.folder).finish()
    }
}
