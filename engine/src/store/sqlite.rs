//! The store in an SQLite file.
//!
//! Every process that shares one is on the same machine. So a lease is a lock on a file, which the
//! system lets go the moment its holder dies, and which needs no renewing.

mod migrate;

use std::time::Duration;

use async_lock::Mutex;
use blocking::unblock;
use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, SqliteConnection, raw_sql};

use super::sql::{self, Database, Fault, Reader, Row, Statement, decode, encode};
use super::{Answer, Folder, Holder, Lease, StoreError};

/// A transaction that only later turns to writing fails at once if another got there first. One
/// that says so from the start waits its turn.
const WRITE: &str = "BEGIN IMMEDIATE";

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Every writer waits for as long as the folding of the log waits for a reader.
const FOLD_TIMEOUT: Duration = Duration::from_millis(100);

/// SQLite's primary result codes, which are the low byte of the extended ones.
const CORRUPT: i32 = 11;
const FULL: i32 = 13;
const NOT_A_DATABASE: i32 = 26;

/// The extended codes for a failed write, and for failing to grow the log's index.
const WRITE_ERRORS: [i32; 2] = [778, 4874];

pub(super) struct Sqlite {
    folder: Folder,
    connection: Mutex<SqliteConnection>,
}

impl Sqlite {
    /// The future is boxed so that the driver is not compiled again in each crate that awaits it.
    pub(super) fn open(folder: Folder) -> Answer<'static, Self> {
        Box::pin(async move {
            let connection = connect(&folder).await;
            let connection = Mutex::new(connection.map_err(|fault| explain(fault, &folder))?);
            Ok(Self { folder, connection })
        })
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
}

#[cfg(test)]
impl Sqlite {
    pub(super) async fn execute(&self, sql: &'static str) {
        let mut db = self.connection.lock().await;
        raw_sql(sql).execute(&mut *db).await.unwrap();
    }
}

fn options(folder: &Folder) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(folder.database())
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(BUSY_TIMEOUT)
        // A secret that has been dropped does not stay in a free page.
        .pragma("secure_delete", "on")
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

async fn run(db: &mut SqliteConnection, sql: Statement, reader: Reader<'_>) -> Result<bool, Fault> {
    sql::run::<sqlx::Sqlite>(db, sql, reader).await
}

/// Whoever took the stack last, alive or not.
async fn last_holder(db: &mut SqliteConnection, stack: &str) -> Result<Option<Holder>, Fault> {
    let mut holder = None;
    let mut read = |row: &dyn Row| decode(row.text(0)?).map(|last| holder = last);
    let query = Statement::new("SELECT holder FROM stacks WHERE name = ?").bind(stack);
    run(db, query, &mut read).await?;
    Ok(holder)
}

fn explain(fault: Fault, folder: &Folder) -> StoreError {
    let place = folder.database().display().to_string();
    fault.at(place, |error, place, mut detail| {
        let code = (error.as_database_error()).and_then(|error| error.code()?.parse::<i32>().ok());
        if code.is_some_and(|code| WRITE_ERRORS.contains(&code)) {
            detail += "; the disk may be full, or a quota or a limit on file size reached";
        }
        match code.map(|code| code & 0xff) {
            Some(FULL) => StoreError::Full { place },
            Some(CORRUPT | NOT_A_DATABASE) => StoreError::Corrupt { place, detail },
            _ => StoreError::Unusable { place, detail },
        }
    })
}

impl Database for Sqlite {
    async fn each(&self, statement: Statement, reader: Reader<'_>) -> Result<(), Fault> {
        let mut db = self.db().await?;
        run(&mut db, statement, reader).await.map(drop)
    }

    async fn transact(
        &self,
        guard: Statement,
        rest: Vec<Statement>,
        _: bool,
    ) -> Result<bool, Fault> {
        let mut db = self.db().await?;
        let mut tx = db.begin_with(WRITE).await?;
        let has_passed = run(&mut tx, guard, &mut |_| Ok(())).await?;
        if has_passed {
            for statement in rest {
                run(&mut tx, statement, &mut |_| Ok(())).await?;
            }
        }
        tx.commit().await?;
        Ok(has_passed)
    }

    fn explain(&self, fault: Fault) -> StoreError {
        explain(fault, &self.folder)
    }

    /// Holding the write lock meanwhile, so that whoever has the file's lock is in the table.
    async fn try_take(&self, stack: &str, me: &Holder) -> Result<Result<Lease, Holder>, Fault> {
        let mut db = self.db().await?;
        let mut tx = db.begin_with(WRITE).await?;
        let (folder, name) = (self.folder.clone(), stack.to_owned());
        let taken = match unblock(move || folder.try_lock(&name)).await? {
            Some(lock) => {
                let sql = "INSERT INTO stacks (name, fence, holder) VALUES (?, 1, ?)
                    ON CONFLICT (name) DO UPDATE
                    SET fence = fence + 1, holder = excluded.holder, commits = 0 RETURNING fence";
                let (hold, mut fence) = (Statement::new(sql).bind(stack).bind(encode(me)?), 0);
                run(&mut tx, hold, &mut |row| {
                    row.integer(0).map(|new| fence = new)
                })
                .await?;
                Ok(Lease::new(stack, fence, lock))
            }
            None => Err((last_holder(&mut tx, stack).await?).ok_or(StoreError::Fenced)?),
        };
        tx.commit().await?;
        Ok(taken)
    }

    async fn living_holder(&self, stack: &str) -> Result<Option<Holder>, Fault> {
        let (folder, name) = (self.folder.clone(), stack.to_owned());
        if unblock(move || folder.is_locked(&name)).await? {
            last_holder(&mut *self.db().await?, stack).await
        } else {
            Ok(None)
        }
    }

    /// Folds the write-ahead log into the database, so that a copy of that one file is whole. A
    /// reader that takes long prevents that, and is not waited for.
    async fn let_go(&self, _: &Lease) -> Result<(), Fault> {
        let fold = format!(
            "PRAGMA busy_timeout = {}; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = {}",
            FOLD_TIMEOUT.as_millis(),
            BUSY_TIMEOUT.as_millis()
        );
        raw_sql(AssertSqlSafe(fold))
            .execute(&mut *self.db().await?)
            .await?;
        Ok(())
    }
}
