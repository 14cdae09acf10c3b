//! A pool of a few connections, each made when it is first needed.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use async_lock::{Semaphore, SemaphoreGuard};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection, raw_sql};

use crate::store::sql::{self, Fault, Reader, Statement};
use crate::sync::lock;

/// Planning one of our statements costs more than running it, so each is planned once. That may be
/// while its table is small, and must not then settle for reading all of it. The locks that keep
/// things in order count on each statement seeing what was committed before it.
const SETTINGS: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET jit = off; SET default_transaction_isolation = 'read committed'";

pub(super) struct Pool {
    options: PgConnectOptions,
    turns: Semaphore,
    idle: Mutex<Vec<PgConnection>>,
}

/// A connection in use. Unless it is given back it is closed, which ends its transaction.
pub(super) struct Connection<'a> {
    pool: &'a Pool,
    connection: PgConnection,
    _turn: SemaphoreGuard<'a>,
}

impl Pool {
    pub(super) fn new(options: &PgConnectOptions, connections: usize) -> Self {
        Self {
            options: options.clone(),
            turns: Semaphore::new(connections),
            idle: Mutex::default(),
        }
    }

    async fn connect(&self) -> Result<PgConnection, Fault> {
        let mut connection = self.options.connect().await?;
        raw_sql(SETTINGS).execute(&mut connection).await?;
        Ok(connection)
    }

    pub(super) async fn acquire(&self) -> Result<Connection<'_>, Fault> {
        let turn = self.turns.acquire().await;
        let idle = lock(&self.idle).pop();
        let connection = match idle {
            Some(connection) => connection,
            None => Box::pin(self.connect()).await?,
        };
        Ok(Connection {
            pool: self,
            connection,
            _turn: turn,
        })
    }

    pub(super) async fn run(
        &self,
        statement: Statement,
        reader: Reader<'_>,
    ) -> Result<bool, Fault> {
        let mut connection = self.acquire().await?;
        let has_rows = connection.run(statement, reader).await?;
        connection.give_back();
        Ok(has_rows)
    }

    pub(super) fn close_idle(&self) {
        lock(&self.idle).clear();
    }
}

impl Connection<'_> {
    pub(super) async fn run(
        &mut self,
        statement: Statement,
        reader: Reader<'_>,
    ) -> Result<bool, Fault> {
        sql::run::<sqlx::Postgres>(&mut self.connection, statement.numbered(), reader).await
    }

    pub(super) fn give_back(self) {
        lock(&self.pool.idle).push(self.connection);
    }
}

impl Deref for Connection<'_> {
    type Target = PgConnection;

    fn deref(&self) -> &PgConnection {
        &self.connection
    }
}

impl DerefMut for Connection<'_> {
    fn deref_mut(&mut self) -> &mut PgConnection {
        &mut self.connection
    }
}
