//! Where stacks are remembered.

pub(crate) mod cluster;
pub(crate) mod exports;
mod folder;
mod listing;
mod memory;
mod notifier;
mod postgres;
mod records;
mod session;
mod shown;
mod sql;
mod sqlite;
mod subscription;
#[cfg(test)]
pub(crate) mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use blocking::unblock;
use futures_lite::future::or;
use stepclock::{Backoff, Cx};
use stepclock_resources::resource::host::Entry;

pub(crate) use self::cluster::Cluster;
pub(crate) use self::folder::Folder;
pub use self::listing::StackListing;
use self::memory::Memory;
pub(crate) use self::notifier::Watcher;
use self::postgres::Postgres;
pub(crate) use self::records::{
    Batch, Cursor, HandleRow, Home, Incoming, Lease, Listed, Notes, Prune, Stored,
};
pub(crate) use self::session::{Session, SessionLease, WorkerState};
pub(crate) use self::shown::shown_progress;
use self::sqlite::Sqlite;
use self::subscription::Channel;
pub(crate) use self::subscription::Subscription;
use crate::error::{Error, StoreError};
use crate::state::{Command, Event, HistoryRecord, Holder, Progress, Request};

/// The pauses while a database is away.
const RETRY: Backoff = Backoff::exponential(Duration::from_millis(50))
    .cap(Duration::from_secs(1))
    .jitter(0.5);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A connection that has not answered by then is given up, and the call is made again.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

/// A lease that cannot be given back in this time expires instead.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) type Answer<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// The fence of a stack's latest holder, and the number of that holder's commits.
pub(crate) type Version = (i64, i64);

/// A database. Each call is atomic, and durable by the time it answers. A call that was dropped,
/// or that failed, may still have taken effect.
pub(crate) trait Backend: Send + Sync {
    fn load<'a>(&'a self, stack: &'a str) -> Answer<'a, Stored>;

    /// The part of [`load`](Self::load) that is small however large the stack is.
    fn progress<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Progress>>;

    /// What changes with each commit to the stack, if the backend has such a thing.
    fn version<'a>(&'a self, _stack: &'a str) -> Answer<'a, Option<Version>> {
        Box::pin(async { Ok(None) })
    }

    fn incoming<'a>(&'a self, stack: &'a str, since: Cursor) -> Answer<'a, Incoming>;

    /// The events of a run, but for the first `skip`.
    fn timeline_from<'a>(&'a self, stack: &'a str, run: i64, skip: usize)
    -> Answer<'a, Vec<Event>>;

    fn timeline<'a>(&'a self, stack: &'a str, run: i64) -> Answer<'a, Vec<Event>> {
        self.timeline_from(stack, run, 0)
    }

    /// Oldest first.
    fn history<'a>(&'a self, stack: &'a str) -> Answer<'a, Vec<HistoryRecord>>;

    /// The JSON of the snapshot with this digest.
    fn snapshot<'a>(&'a self, stack: &'a str, digest: &'a str) -> Answer<'a, Option<String>>;

    /// Every stack that has been run or is due, in order of name.
    fn list(&self) -> Answer<'_, Vec<Listed>>;

    /// Gives the request's version, which is a new one even if the request is the same.
    fn put_request<'a>(&'a self, stack: &'a str, request: &'a Request) -> Answer<'a, i64>;

    fn put_command<'a>(&'a self, stack: &'a str, command: &'a Command) -> Answer<'a, ()>;

    /// Adds entries by token, and says of each whether an open handle took it.
    fn append<'a>(&'a self, entries: &'a [(String, Entry)]) -> Answer<'a, Vec<bool>>;

    /// Gives the lease, or whoever has it and is alive.
    fn take<'a>(&'a self, stack: &'a str, me: &'a Holder) -> Answer<'a, Result<Lease, Holder>>;

    fn holder<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Holder>>;

    /// A batch whose number the lease has already committed is not applied again.
    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()>;

    /// Tidies up after a run. The lease is free by the time it is dropped.
    fn release<'a>(&'a self, lease: &'a Lease) -> Answer<'a, ()>;

    fn cluster(&self) -> Option<&dyn Cluster> {
        None
    }
}

/// The state of any number of stacks. Clones share it.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    folder: Option<Folder>,
    channels: Arc<Channels>,
    /// Its name in messages.
    place: Arc<str>,
    warnings: Arc<[String]>,
}

#[derive(Default)]
struct Channels {
    /// Requests, commands and signals.
    asked: Channel,
    progress: Channel,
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
        let copy = folder.clone();
        let channels = unblock(move || {
            let channel = |name| {
                Channel::in_folder(&copy, name)
                    .map_err(|e| StoreError::io(&copy.notifier(name), &e))
            };
            let (asked, progress) = (channel("asked")?, channel("progress")?);
            Ok::<_, StoreError>(Channels { asked, progress })
        });
        Ok(Self {
            channels: Arc::new(cx.io(channels).await??),
            place: folder.path().display().to_string().into(),
            ..Self::new(backend, Some(folder))
        })
    }

    /// The PostgreSQL store at `url`, which is `postgres://USER@HOST/DATABASE`. Its tables are made
    /// on first use. `PGPASSWORD`, `.pgpass` and the like fill in what the URL leaves out.
    ///
    /// This machine keeps its logs, and the records of its commands, under `folder`.
    ///
    /// # Errors
    ///
    /// If the URL is wrong, the server is away or refuses the login, or a later version has written
    /// the tables. No message holds the password.
    pub async fn connect(cx: &Cx, url: &str, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let url = url.to_owned();
        let settings = cx.io(unblock(move || Postgres::locate(&url))).await??;
        let limit = CONNECT_TIMEOUT.saturating_add(settings.total_timeout().unwrap_or_default());
        let nothing = Self {
            place: settings.to_string().into(),
            ..Self::memory()
        };
        let opened = Postgres::open(settings, folder.as_ref().to_owned());
        let backend = nothing.within(cx, limit, opened).await??;
        Ok(Self {
            folder: Some(backend.folder().clone()),
            warnings: backend.warnings().into(),
            backend: Arc::new(backend),
            ..nothing
        })
    }

    /// As [`open`](Self::open), but gives `None` if the store does not exist yet.
    ///
    /// # Errors
    ///
    /// As for `open`.
    pub async fn open_existing(cx: &Cx, folder: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        let database = Folder::new(folder.as_ref())?.database();
        let exists = unblock(move || {
            (database.try_exists()).map_err(|error| StoreError::io(&database, &error))
        });
        if !cx.io(exists).await?? {
            return Ok(None);
        }
        Self::open(cx, folder).await.map(Some)
    }

    /// Every stack that has been run or waits for a worker, in order of name.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn list(&self, cx: &Cx) -> Result<Vec<StackListing>, Error> {
        listing::list(cx, self).await
    }

    /// Warnings to show to the user, such as the settings of libpq that have been ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn new(backend: impl Backend + 'static, folder: Option<Folder>) -> Self {
        Self {
            backend: Arc::new(backend),
            folder,
            channels: Arc::default(),
            place: "memory".into(),
            warnings: Arc::default(),
        }
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub(crate) fn folder(&self) -> Option<&Folder> {
        self.folder.as_ref()
    }

    pub(crate) fn cluster(&self) -> Result<&dyn Cluster, Error> {
        self.backend.cluster().ok_or_else(|| {
            Error::Refused(
                "workers share a PostgreSQL database: give --state postgres://...".into(),
            )
        })
    }

    /// Subscribes the holder of `lease` to the requests, commands and signals for its stack.
    pub(crate) fn subscribe_to_incoming(&self, lease: &Lease) -> Subscription {
        match &lease.session_lease {
            Some(session_lease) => Subscription::to(&session_lease.changed),
            None => self.channels.asked.subscribe(),
        }
    }

    /// Subscribes to what holders write. It also wakes now and then, since a holder may have died.
    pub(crate) fn subscribe_to_progress(&self) -> Subscription {
        let is_shared = self.backend.cluster().is_some();
        self.channels.progress.subscribe().polling(is_shared)
    }

    pub(crate) fn tell_followers(&self) {
        self.channels.progress.notify();
    }

    /// The living process that holds `stack`. It waits for a database that is away.
    pub(crate) async fn holder(&self, cx: &Cx, stack: &str) -> Result<Option<Holder>, Error> {
        self.persist(cx, || self.backend.holder(stack)).await
    }

    /// The stored progress of `stack`. It waits for a database that is away.
    pub(crate) async fn progress(&self, cx: &Cx, stack: &str) -> Result<Option<Progress>, Error> {
        self.persist(cx, || self.backend.progress(stack)).await
    }

    /// The latest request for `stack`, and its version.
    pub(crate) async fn latest_request(
        &self,
        cx: &Cx,
        stack: &str,
    ) -> Result<Option<(i64, Request)>, Error> {
        let since = Cursor {
            request: 0,
            ..Cursor::END
        };
        let incoming = cx.io(self.backend.incoming(stack, since)).await??;
        Ok(incoming
            .request
            .map(|request| (incoming.cursor.request, request)))
    }

    /// Stores a request, tells the holder, and gives the request's version.
    pub(crate) async fn put_request(
        &self,
        cx: &Cx,
        stack: &str,
        request: &Request,
    ) -> Result<i64, Error> {
        self.announce(cx, self.backend.put_request(stack, request))
            .await
    }

    /// Awaits a write that a holder should hear of, and tells it.
    pub(crate) async fn announce<T>(&self, cx: &Cx, write: Answer<'_, T>) -> Result<T, Error> {
        let written = cx.io(write).await;
        self.channels.asked.notify();
        Ok(written??)
    }

    /// Takes no answer within `limit` to mean that the database is away.
    pub(crate) async fn within<T>(
        &self,
        cx: &Cx,
        limit: Duration,
        answer: Answer<'_, T>,
    ) -> stepclock::Result<Result<T, StoreError>> {
        let silence = async {
            cx.sleep(limit).await?;
            Ok(Err(StoreError::Unreachable {
                place: self.place.to_string(),
                detail: format!("no answer in {}", humantime::format_duration(limit)),
            }))
        };
        or(cx.io(answer), silence).await
    }

    /// Makes a call that is safe to repeat, for as long as the database is away.
    pub(crate) async fn persist<'a, T>(
        &self,
        cx: &Cx,
        call: impl Fn() -> Answer<'a, T>,
    ) -> Result<T, Error> {
        if self.backend.cluster().is_none() {
            return Ok(cx.io(call()).await??);
        }
        let mut failures = 0;
        loop {
            match self.within(cx, ANSWER_TIMEOUT, call()).await? {
                Err(StoreError::Unreachable { .. }) => cx.sleep(RETRY.delay(cx, failures)).await?,
                answer => return Ok(answer?),
            }
            failures = failures.saturating_add(1);
        }
    }

    /// Gives a lease back, unless it is a worker's, which does so itself. All is stored by now, so
    /// a failure loses nothing.
    pub(crate) async fn release(&self, cx: &Cx, lease: Lease) {
        let release = || self.backend.release(&lease);
        let released = match &lease.session_lease {
            Some(session_lease) if session_lease.worker.is_some() => return,
            Some(_) => (cx.shield(cx.timeout(RELEASE_TIMEOUT, self.persist(cx, release)))).await,
            None => cx.shield(self.persist(cx, release)).await,
        };
        if let Err(error) = released {
            tracing::warn!(stack = lease.stack, %error, "the lease was not given back, and will expire");
        }
        drop(lease);
        self.tell_followers();
    }

    /// Where a stack's commands run. A machine that lacks the folder of its file gives it another.
    pub(crate) async fn workplace(
        &self,
        cx: &Cx,
        stack: &str,
        directory: PathBuf,
    ) -> Result<PathBuf, Error> {
        let Some(folder) = self.folder.clone().filter(Folder::is_for_database) else {
            return Ok(directory);
        };
        let stack = stack.to_owned();
        let choose = unblock(move || {
            if directory.is_dir() {
                return Ok(directory);
            }
            folder.make_workplace(&stack)
        });
        Ok(cx.io(choose).await??)
    }

    /// Where the commands of a template in `folder` run. A made-up workplace has no subfolders.
    pub(crate) fn inside(&self, workplace: &Path, folder: &Path) -> PathBuf {
        let own = self.folder.as_ref().filter(|own| own.is_for_database());
        let mut directory = workplace.to_owned();
        if !own.is_some_and(|own| workplace.starts_with(own.path())) {
            directory.extend(folder);
        }
        directory
    }

    /// Does long or blocking work off the runner's thread, unless the store is in memory.
    pub(crate) async fn offload<T: Send + 'static>(
        &self,
        cx: &Cx,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> stepclock::Result<T> {
        match self.folder {
            Some(_) => cx.io(unblock(work)).await,
            None => Ok(work()),
        }
    }
}

/// Its folder, or its URL without the password.
impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.place).finish()
    }
}
