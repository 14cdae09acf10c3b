//! The store in an SQLite file.
//!
//! Every process that shares one is on the same machine. So a lease is a lock on a file, which the
//! system lets go the moment its holder dies, and which needs no renewing.

mod fault;
mod migrate;
mod read;
mod write;

use std::time::Duration;

use async_lock::Mutex;
use blocking::unblock;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection};
use stepclock_resources::resource::host::Entry;

use self::fault::Fault;
use super::{
    Answer, Backend, Batch, Cursor, Folder, Holder, Lease, News, Ruling, StoreError, Stored, Wish,
};
use crate::event::Event;

/// A transaction that only later turns to writing fails at once if another got there first. One
/// that says so from the start waits its turn.
const WRITE: &str = "BEGIN IMMEDIATE";

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Sqlite {
    folder: Folder,
    connection: Mutex<SqliteConnection>,
}

impl Sqlite {
    pub(super) async fn open(folder: Folder) -> Result<Self, StoreError> {
        let connection = connect(&folder).await;
        let connection = connection.map_err(|fault| fault.in_file(folder.database()))?;
        let connection = Mutex::new(connection);
        Ok(Self { folder, connection })
    }

    fn answer<'a, T>(
        &'a self,
        work: impl Future<Output = Result<T, Fault>> + Send + 'a,
    ) -> Answer<'a, T> {
        Box::pin(async { (work.await).map_err(|fault| fault.in_file(self.folder.database())) })
    }

    /// The connection, outside any transaction.
    ///
    /// After some errors, a full disk among them, SQLite rolls back by itself. The driver's own
    /// rollback then fails, and it believes for ever that the transaction is open.
    async fn db(&self) -> Result<async_lock::MutexGuard<'_, SqliteConnection>, Fault> {
        let mut db = self.connection.lock().await;
        if db.is_in_transaction() {
            db.ping().await?;
        }
        if db.is_in_transaction() {
            *db = options(&self.folder).connect().await?;
        }
        Ok(db)
    }

    /// Holding the write lock meanwhile, so that whoever has the file's lock is in the table.
    async fn try_take(&self, stack: &str, me: &Holder) -> Result<Result<Lease, Holder>, Fault> {
        let mut db = self.db().await?;
        let mut tx = db.begin_with(WRITE).await?;
        let (folder, name) = (self.folder.clone(), stack.to_owned());
        let taken = match unblock(move || folder.try_lock(&name)).await? {
            Some(lock) => Ok(Lease {
                stack: stack.to_owned(),
                fence: write::hold(&mut tx, stack, me).await?,
                _proof_of_life: Box::new(lock),
            }),
            None => Err(read::holder(&mut tx, stack)
                .await?
                .ok_or(StoreError::Fenced)?),
        };
        tx.commit().await?;
        Ok(taken)
    }
}

#[cfg(test)]
impl Sqlite {
    pub(super) async fn execute(&self, sql: &'static str) {
        let mut db = self.connection.lock().await;
        sqlx::raw_sql(sql).execute(&mut *db).await.unwrap();
    }
}

fn options(folder: &Folder) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(folder.database())
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(BUSY_TIMEOUT)
        .row_buffer_size(1024)
        .disable_statement_logging()
}

async fn connect(folder: &Folder) -> Result<SqliteConnection, Fault> {
    let copy = folder.clone();
    let setup = unblock(move || copy.begin_setup()).await?;
    let mut db = options(folder).connect().await?;
    migrate::migrate(&mut db, folder, setup.was_set_up).await?;
    unblock(move || setup.finish()).await?;
    Ok(db)
}

impl Backend for Sqlite {
    fn load<'a>(&'a self, stack: &'a str) -> Answer<'a, Stored> {
        self.answer(async move { read::load(&mut *self.db().await?, stack).await })
    }

    fn news<'a>(&'a self, stack: &'a str, since: Cursor) -> Answer<'a, News> {
        self.answer(async move { read::news(&mut *self.db().await?, stack, since).await })
    }

    fn timeline<'a>(&'a self, stack: &'a str, run: i64) -> Answer<'a, Vec<Event>> {
        self.answer(async move { read::timeline(&mut *self.db().await?, stack, run).await })
    }

    fn wish<'a>(&'a self, stack: &'a str, wish: &'a Wish) -> Answer<'a, i64> {
        self.answer(async move { write::wish(&mut *self.db().await?, stack, wish).await })
    }

    fn rule<'a>(&'a self, stack: &'a str, ruling: &'a Ruling) -> Answer<'a, ()> {
        self.answer(async move { write::rule(&mut *self.db().await?, stack, ruling).await })
    }

    fn append<'a>(&'a self, entries: &'a [(String, Entry)]) -> Answer<'a, Vec<bool>> {
        self.answer(async move { write::append(&mut *self.db().await?, entries).await })
    }

    fn take<'a>(&'a self, stack: &'a str, me: &'a Holder) -> Answer<'a, Result<Lease, Holder>> {
        self.answer(self.try_take(stack, me))
    }

    fn holder<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Holder>> {
        self.answer(async move {
            let (folder, name) = (self.folder.clone(), stack.to_owned());
            match unblock(move || folder.is_locked(&name)).await? {
                true => read::holder(&mut *self.db().await?, stack).await,
                false => Ok(None),
            }
        })
    }

    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()> {
        self.answer(async move { write::commit(&mut *self.db().await?, lease, batch).await })
    }

    /// Folds the write-ahead log into the database, so that a copy of that one file is whole.
    fn release(&self, lease: Lease) -> Answer<'_, ()> {
        self.answer(async move {
            let fold = sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)");
            fold.execute(&mut *self.db().await?).await?;
            drop(lease);
            Ok(())
        })
    }
}
