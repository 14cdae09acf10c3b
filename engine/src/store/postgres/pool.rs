//! A pool of a few connections, each made when it is first needed.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use async_lock::{Semaphore, SemaphoreGuard};
use sqlx::PgConnection;

use super::connector::Connector;
use crate::store::sql::{self, Fault, Reader, Statement};
use crate::sync::lock;

pub(super) struct Pool {
    connector: Arc<Connector>,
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
    pub(super) fn new(connector: &Arc<Connector>, connections: usize) -> Self {
        Self {
            connector: connector.clone(),
            turns: Semaphore::new(connections),
            idle: Mutex::default(),
        }
    }

    pub(super) async fn acquire(&self) -> Result<Connection<'_>, Fault> {
        let turn = self.turns.acquire().await;
        let idle = lock(&self.idle).pop();
        let connection = match idle {
            Some(connection) => connection,
            None => Box::pin(self.connector.connect()).await?,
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
