//! The store in PostgreSQL.
//!
//! A lease belongs to a [session](sessions), which expires by the database's clock. Triggers, in
//! `1.sql`, keep a stack's signals in order and send the hints.

mod address;
mod certificates;
mod connector;
mod keywords;
mod migrate;
mod passfile;
mod pool;
mod sessions;
mod settings;
mod tunnel;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use blocking::unblock;
use sqlx::{AssertSqlSafe, raw_sql};
use stepclock_resources::text::printable;

use self::connector::Connector;
use self::pool::Pool;
use self::settings::Settings;
use super::sql::{Database, Fault, Reader, Statement};
use super::{Answer, Cluster, Folder, Holder, Home, Lease, Session, StoreError};

/// With one for renewals and one for hints, a process has no more than eight connections.
const CONNECTIONS: usize = 6;

/// A commit with no more values than this goes as one statement. Such a statement is prepared once
/// for each shape, so only small ones are worth it.
const SMALL_COMMIT: usize = 32;

/// What `refuse_commit()` raises.
const REFUSED: &str = "SC001";

const DISK_FULL: &str = "53100";

/// The starts of the codes of errors that pass: a lost connection, a deadlock, a lack of
/// connections or memory, a shutdown or a start, a standby, and the server's own timeouts.
const PASSING: [&str; 7] = ["08", "40", "53", "57", "25006", "25P03", "55P03"];

pub(super) struct Postgres {
    connector: Arc<Connector>,
    warnings: Vec<String>,
    /// Its URL, with no password.
    place: String,
    folder: Folder,
    home: Home,
    work: Pool,
    /// Kept apart, so that no amount of work makes a lease expire.
    renewals: Pool,
    /// How long the server lets a transaction of ours sit idle, which is less than a lease.
    idle_millis: AtomicU64,
}

impl Postgres {
    /// Reads the URL, the environment and the files that they name. It blocks.
    pub(super) fn locate(url: &str) -> Result<Settings, StoreError> {
        Settings::read(url, |name| std::env::var(name).ok()).map_err(StoreError::Url)
    }

    /// `root` holds a folder for each database that this machine uses.
    ///
    /// The future is boxed so that the driver is not compiled again in each crate that awaits it.
    pub(super) fn open(settings: Settings, root: PathBuf) -> Answer<'static, Self> {
        Box::pin(async move {
            let place = settings.to_string();
            let mut warnings = settings.warnings.clone();
            let connector = Arc::new(Connector::new(settings));
            let work = Pool::new(&connector, CONNECTIONS);
            let migrated = migrate::migrate(&work, &place).await;
            let (schema, warning) = migrated.map_err(|fault| explain(fault, &place))?;
            warnings.extend(warning.map(|warning| format!("{place}: {warning}")));
            connector.pin(schema.clone());
            let (folder, home) =
                unblock(move || Folder::for_database(&root, &schema.identity)).await?;
            Ok(Self {
                renewals: Pool::new(&connector, 1),
                idle_millis: AtomicU64::new(Session::DEFAULT_TERM.as_millis() as u64 / 2),
                connector,
                warnings,
                place,
                folder,
                home,
                work,
            })
        })
    }

    pub(super) fn folder(&self) -> &Folder {
        &self.folder
    }

    pub(super) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The main query runs first, and so takes the lock. If it raises, nothing is written.
    async fn transact_at_once(
        &self,
        guard: Statement,
        rest: Vec<Statement>,
    ) -> Result<bool, Fault> {
        let whole = Statement::with([guard].into_iter().chain(rest))
            .then(" SELECT coalesce((SELECT fence FROM part0), refuse_commit())");
        match self.work.run(whole, &mut |_| Ok(())).await {
            Err(Fault::Sql(error)) if code(&error) == REFUSED => Ok(false),
            ended => ended,
        }
    }
}

fn code(error: &sqlx::Error) -> String {
    let code = error.as_database_error().and_then(|error| error.code());
    code.unwrap_or_default().into_owned()
}

fn explain(fault: Fault, place: &str) -> StoreError {
    fault.at(place.to_owned(), |error, place, detail| {
        let (code, detail) = (code(error), printable(&detail).into_owned());
        let is_cut_off = matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut);
        if code == DISK_FULL {
            StoreError::Full { place }
        } else if is_cut_off || PASSING.iter().any(|start| code.starts_with(start)) {
            StoreError::Unreachable { place, detail }
        } else {
            StoreError::Unusable { place, detail }
        }
    })
}

impl Database for Postgres {
    async fn each(&self, statement: Statement, reader: Reader<'_>) -> Result<(), Fault> {
        self.work.run(statement, reader).await.map(drop)
    }

    async fn transact(
        &self,
        guard: Statement,
        rest: Vec<Statement>,
        is_ordered: bool,
    ) -> Result<bool, Fault> {
        if !is_ordered && rest.iter().map(Statement::width).sum::<usize>() <= SMALL_COMMIT {
            return self.transact_at_once(guard, rest).await;
        }
        // Without the timeout, a process that is paused here would keep its successor out.
        let begin = format!(
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = {}",
            self.idle_millis.load(Relaxed)
        );
        let mut connection = self.work.acquire().await?;
        raw_sql(AssertSqlSafe(begin))
            .execute(&mut *connection)
            .await?;
        let has_passed = connection.run(guard, &mut |_| Ok(())).await?;
        if has_passed {
            for statement in rest {
                connection.run(statement, &mut |_| Ok(())).await?;
            }
        }
        raw_sql("COMMIT").execute(&mut *connection).await?;
        connection.give_back();
        Ok(has_passed)
    }

    /// What broke one connection has most likely broken the idle ones too.
    fn explain(&self, fault: Fault) -> StoreError {
        let error = explain(fault, &self.place);
        if matches!(error, StoreError::Unreachable { .. }) {
            self.work.close_idle();
        }
        error
    }

    async fn try_take(&self, stack: &str, me: &Holder) -> Result<Result<Lease, Holder>, Fault> {
        self.take_alone(stack, me).await
    }

    async fn living_holder(&self, stack: &str) -> Result<Option<Holder>, Fault> {
        let holders = self.living_holders(Some(stack)).await?;
        Ok(holders.into_values().next())
    }

    async fn let_go(&self, lease: &Lease) -> Result<(), Fault> {
        if let Some(session_lease) = lease
            .session_lease
            .as_ref()
            .filter(|session_lease| session_lease.worker.is_none())
        {
            return self.end(&session_lease.session.id).await;
        }
        let sql = "UPDATE stacks SET fence = fence + 1, holder = NULL, session = NULL
            WHERE name = ? AND fence = ?";
        let release = Statement::new(sql).bind(&lease.stack).bind(lease.fence);
        self.execute(release).await.map(drop)
    }

    fn as_cluster(&self) -> Option<&dyn Cluster> {
        Some(self)
    }
}
