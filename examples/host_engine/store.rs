//! What outlives the process. Everything is written here before anything relies on it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, SqliteConnection};
use stepclock_resources::wait::{MemoryHandle, Signal};

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS waits (machine TEXT PRIMARY KEY, deadline_ms INTEGER, verdict TEXT);
    CREATE TABLE IF NOT EXISTS signals (machine TEXT NOT NULL, failure TEXT);";

pub(crate) struct Store {
    database: tokio::sync::Mutex<SqliteConnection>,
    /// A copy of the stored signals, by machine. These handles wake the waits.
    handles: Mutex<HashMap<String, MemoryHandle>>,
}

impl Store {
    pub(crate) async fn open(path: &Path) -> anyhow::Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal);
        let mut database = options.connect().await?;
        sqlx::raw_sql(SCHEMA).execute(&mut database).await?;
        let signals: Vec<(String, Option<String>)> =
            sqlx::query_as("SELECT machine, failure FROM signals ORDER BY rowid")
                .fetch_all(&mut database)
                .await?;
        let store = Self {
            database: database.into(),
            handles: Mutex::default(),
        };
        for (machine, failure) in signals {
            store.deliver(&machine, failure.as_deref())?;
        }
        Ok(store)
    }

    pub(crate) fn handle(&self, machine: &str) -> MemoryHandle {
        let mut handles = self.handles.lock().unwrap_or_else(PoisonError::into_inner);
        handles.entry(machine.to_owned()).or_default().clone()
    }

    pub(crate) async fn add_signal(
        &self,
        machine: &str,
        failure: Option<&str>,
    ) -> anyhow::Result<()> {
        sqlx::query("INSERT INTO signals VALUES (?, ?)")
            .bind(machine)
            .bind(failure)
            .execute(&mut *self.database.lock().await)
            .await?;
        self.deliver(machine, failure)
    }

    fn deliver(&self, machine: &str, failure: Option<&str>) -> anyhow::Result<()> {
        let signal = match failure {
            Some(reason) => Signal::failure().reason(reason),
            None => Signal::success(),
        };
        Ok(self.handle(machine).send(signal.id(machine))?)
    }

    /// Stores `proposed` unless the machine has a deadline, and gives the one that stands.
    pub(crate) async fn keep_deadline(
        &self,
        machine: &str,
        proposed: SystemTime,
    ) -> anyhow::Result<SystemTime> {
        let millis = proposed.duration_since(SystemTime::UNIX_EPOCH)?.as_millis();
        let mut database = self.database.lock().await;
        sqlx::query("INSERT OR IGNORE INTO waits VALUES (?, ?, NULL)")
            .bind(machine)
            .bind(i64::try_from(millis)?)
            .execute(&mut *database)
            .await?;
        let stored = sqlx::query_scalar("SELECT deadline_ms FROM waits WHERE machine = ?")
            .bind(machine)
            .fetch_one(&mut *database)
            .await?;
        Ok(SystemTime::UNIX_EPOCH + Duration::from_millis(stored))
    }

    pub(crate) async fn set_verdict(&self, machine: &str, verdict: &str) -> anyhow::Result<()> {
        sqlx::query("UPDATE waits SET verdict = ? WHERE machine = ?")
            .bind(verdict)
            .bind(machine)
            .execute(&mut *self.database.lock().await)
            .await?;
        Ok(())
    }

    pub(crate) async fn verdicts(&self) -> anyhow::Result<HashMap<String, String>> {
        let rows = sqlx::query_as("SELECT machine, verdict FROM waits WHERE verdict IS NOT NULL")
            .fetch_all(&mut *self.database.lock().await)
            .await?;
        Ok(rows.into_iter().collect())
    }
}
