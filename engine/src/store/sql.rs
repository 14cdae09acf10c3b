//! The store in SQL: every table and statement that SQLite and PostgreSQL have in common.
//!
//! A [`Database`] only runs statements, and knows who is alive.

mod fault;
mod read;
mod statement;
mod write;

use std::collections::HashSet;

use stepclock_resources::resource::host::Entry;

pub(super) use self::fault::Fault;
pub(super) use self::statement::{Reader, Row, Statement, decode, encode, run};
use super::{
    Answer, Backend, Batch, Cluster, Command, Cursor, Holder, Incoming, Lease, Listed, Progress,
    Request, StoreError, Stored, Version,
};
use crate::state::{Event, HistoryRecord};

/// Each leads from one format to the next. One that has been released never changes.
const MIGRATIONS: [&str; 2] = [include_str!("sql/1.sql"), include_str!("sql/2.sql")];

/// The latest format.
pub(super) const FORMAT: i64 = MIGRATIONS.len() as i64;

/// The script that leads from format `found` to the latest. `serial` is the type of a key that the
/// database counts up, and `extras` has what else it needs in each format.
pub(super) fn migration(found: usize, serial: &str, extras: [&str; MIGRATIONS.len()]) -> String {
    let steps = MIGRATIONS.iter().zip(extras).skip(found);
    let steps = steps.map(|(shared, own)| shared.replace("SERIAL_KEY", serial) + own);
    format!(
        "CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL);
        {}
        INSERT INTO format VALUES ({FORMAT});",
        String::from_iter(steps)
    )
}

pub(super) trait Outcome<T>: Future<Output = Result<T, Fault>> + Send {}

impl<T, F: Future<Output = Result<T, Fault>> + Send> Outcome<T> for F {}

pub(super) trait Database: Send + Sync + Sized {
    /// Runs one statement as a transaction, and shows `reader` each of its rows.
    fn each(&self, statement: Statement, reader: Reader<'_>) -> impl Outcome<()>;

    /// Runs `guard`, and the rest only if that gives a row, as one transaction. Says whether it did.
    /// With `is_ordered`, a statement may need to see what an earlier one wrote.
    fn transact(
        &self,
        guard: Statement,
        rest: Vec<Statement>,
        is_ordered: bool,
    ) -> impl Outcome<bool>;

    fn explain(&self, fault: Fault) -> StoreError;

    fn try_take(&self, stack: &str, me: &Holder) -> impl Outcome<Result<Lease, Holder>>;

    fn living_holder(&self, stack: &str) -> impl Outcome<Option<Holder>>;

    fn let_go(&self, lease: &Lease) -> impl Outcome<()>;

    fn as_cluster(&self) -> Option<&dyn Cluster> {
        None
    }

    fn all<T: Send>(
        &self,
        statement: Statement,
        read: impl Fn(&dyn Row) -> Result<T, Fault> + Send + Sync,
    ) -> impl Outcome<Vec<T>> {
        async move {
            let mut all = Vec::new();
            let mut reader = |row: &dyn Row| read(row).map(|one| all.push(one));
            self.each(statement, &mut reader).await?;
            Ok(all)
        }
    }

    /// Gives the number of rows that it returned.
    fn execute(&self, statement: Statement) -> impl Outcome<usize> {
        async { Ok(self.all(statement, |_| Ok(())).await?.len()) }
    }

    /// The first column of the first row.
    fn integer(&self, statement: Statement) -> impl Outcome<Option<i64>> {
        async { Ok(self.all(statement, |row| row.integer(0)).await?.pop()) }
    }

    fn answer<'a, T>(&'a self, work: impl Outcome<T> + 'a) -> Answer<'a, T> {
        Box::pin(async { work.await.map_err(|fault| self.explain(fault)) })
    }
}

impl<D: Database> Backend for D {
    fn load<'a>(&'a self, stack: &'a str) -> Answer<'a, Stored> {
        self.answer(read::load(self, stack))
    }

    fn progress<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Progress>> {
        self.answer(read::progress(self, stack))
    }

    fn version<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Version>> {
        self.answer(read::version(self, stack))
    }

    fn incoming<'a>(&'a self, stack: &'a str, since: Cursor) -> Answer<'a, Incoming> {
        self.answer(read::incoming(self, stack, since))
    }

    fn timeline_from<'a>(
        &'a self,
        stack: &'a str,
        run: i64,
        skip: usize,
    ) -> Answer<'a, Vec<Event>> {
        self.answer(read::timeline(self, stack, run, skip))
    }

    fn history<'a>(&'a self, stack: &'a str) -> Answer<'a, Vec<HistoryRecord>> {
        self.answer(read::history(self, stack))
    }

    fn snapshot<'a>(&'a self, stack: &'a str, digest: &'a str) -> Answer<'a, Option<String>> {
        self.answer(read::snapshot(self, stack, digest))
    }

    fn list(&self) -> Answer<'_, Vec<Listed>> {
        self.answer(read::list(self))
    }

    fn put_request<'a>(&'a self, stack: &'a str, request: &'a Request) -> Answer<'a, i64> {
        self.answer(async move {
            let version = self.integer(write::request(stack, request)?).await?;
            version.ok_or_else(|| Fault::Corrupt("a request was not stored".into()))
        })
    }

    fn put_command<'a>(&'a self, stack: &'a str, command: &'a Command) -> Answer<'a, ()> {
        self.answer(async move {
            self.execute(write::command(stack, command)?)
                .await
                .map(drop)
        })
    }

    fn append<'a>(&'a self, entries: &'a [(String, Entry)]) -> Answer<'a, Vec<bool>> {
        self.answer(async move {
            let mut verdicts = Vec::with_capacity(entries.len());
            for entries in entries.chunks(write::ENTRIES_PER_STATEMENT) {
                let taken = self.all(write::entries(entries)?, |row| {
                    row.text(0).map(String::from)
                });
                let taken: HashSet<String> = taken.await?.into_iter().collect();
                verdicts.extend(entries.iter().map(|(token, _)| taken.contains(token)));
            }
            Ok(verdicts)
        })
    }

    fn take<'a>(&'a self, stack: &'a str, me: &'a Holder) -> Answer<'a, Result<Lease, Holder>> {
        self.answer(self.try_take(stack, me))
    }

    fn holder<'a>(&'a self, stack: &'a str) -> Answer<'a, Option<Holder>> {
        self.answer(self.living_holder(stack))
    }

    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()> {
        self.answer(async move {
            let (guard, rest) = (write::guard(lease, batch), write::batch(lease, batch)?);
            let is_ordered =
                !batch.entries.is_empty() || !batch.closed.is_empty() || batch.prune.is_some();
            if self.transact(guard, rest, is_ordered).await? {
                return Ok(());
            }
            // The lease is another's, or else this batch has been committed before.
            let fence = Statement::new("SELECT fence FROM stacks WHERE name = ?");
            if self.integer(fence.bind(&lease.stack)).await? == Some(lease.fence) {
                Ok(())
            } else {
                Err(StoreError::Fenced.into())
            }
        })
    }

    fn release<'a>(&'a self, lease: &'a Lease) -> Answer<'a, ()> {
        self.answer(self.let_go(lease))
    }

    fn cluster(&self) -> Option<&dyn Cluster> {
        self.as_cluster()
    }
}
