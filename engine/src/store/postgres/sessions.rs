//! Leases in PostgreSQL.
//!
//! Deleting a session frees its stacks and raises their fences. Until someone does, one that has
//! expired can still be renewed. Its process also locks a file, so that others on the same machine
//! need not wait for expiry to know that it is dead.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use blocking::unblock;
use sqlx::postgres::{PgListener, PgPoolOptions};

use super::{Postgres, migrate};
use crate::state::Holder;
use crate::store::cluster::{Fill, Held, Hint, Hints, Renewal, Ticket};
use crate::store::sql::{Database, Fault, Row, Statement, decode, encode};
use crate::store::{Answer, Cluster, Cursor, Home, Lease, Session};

const RENEW: &str = "
    UPDATE sessions SET expires = clock_timestamp() + ? * interval '1 millisecond' WHERE id = ?
    RETURNING (SELECT coalesce(max(version), -1) FROM format),
        (SELECT ceil(1000 * extract(epoch FROM min(other.expires) - clock_timestamp()))::bigint
            FROM sessions AS other WHERE other.id <> sessions.id)";

const CLAIM: &str = "
    WITH free AS MATERIALIZED (
        SELECT name FROM stacks WHERE due > 0 AND session IS NULL AND (home IS NULL OR home = ?)
        LIMIT ? FOR UPDATE SKIP LOCKED
    )
    UPDATE stacks SET fence = fence + 1, commits = 0, holder = ?, session = ?
    WHERE name = ANY (ARRAY(SELECT name FROM free)) RETURNING name, fence";

const TAKE: &str = "
    INSERT INTO stacks (name, fence, holder, session) VALUES (?, 1, ?, ?)
    ON CONFLICT (name) DO UPDATE
    SET fence = stacks.fence + 1, commits = 0, holder = excluded.holder, session = excluded.session
    WHERE stacks.session IS NULL RETURNING fence";

const ROLL: &str = "
    SELECT name, fence, (SELECT version FROM wishes WHERE stack = name),
        (SELECT number FROM entries WHERE stack = name ORDER BY stack DESC, number DESC LIMIT 1),
        (SELECT count(*) FROM rulings WHERE stack = name)
    FROM stacks WHERE session = ?";

impl Postgres {
    /// Sessions with the same place can see each other's locks.
    fn place(&self) -> String {
        format!("{}@{}", self.home.id, self.home.host)
    }

    async fn begin(&self, term: Duration) -> Result<Ticket, Fault> {
        let here = Statement::new("SELECT id FROM sessions WHERE place = ?").bind(self.place());
        for id in self.all(here, |row| Ok(row.text(0)?.to_owned())).await? {
            if self.has_died(&id).await? {
                self.end(&id).await?;
                let folder = self.folder.clone();
                unblock(move || folder.remove_lock(&id)).await;
            }
        }
        let folder = self.folder.clone();
        let (id, lock) = unblock(move || folder.lock_session()).await?;
        let sql = "INSERT INTO sessions VALUES (?, ?, clock_timestamp() + ? * interval '1 ms')";
        let insert = Statement::new(sql).bind(&id).bind(self.place());
        self.execute(insert.bind(term.as_millis() as i64)).await?;
        let proof_of_life = Box::new(lock);
        Ok(Ticket { id, proof_of_life })
    }

    async fn has_died(&self, id: &str) -> Result<bool, Fault> {
        let (folder, id) = (self.folder.clone(), id.to_owned());
        Ok(!unblock(move || folder.is_locked(&id)).await?)
    }

    pub(super) async fn end(&self, id: &str) -> Result<(), Fault> {
        let delete = Statement::new("DELETE FROM sessions WHERE id = ?").bind(id);
        self.execute(delete).await.map(drop)
    }

    /// Takes a lease in a session of its own.
    pub(super) async fn take_alone(
        &self,
        stack: &str,
        me: &Holder,
    ) -> Result<Result<Lease, Holder>, Fault> {
        loop {
            if let Some(holder) = self.living_holder(stack).await? {
                return Ok(Err(holder));
            }
            let sql = "DELETE FROM sessions WHERE expires < clock_timestamp()
                AND id = (SELECT session FROM stacks WHERE name = ?)";
            self.execute(Statement::new(sql).bind(stack)).await?;
            let ticket = self.begin(Session::DEFAULT_TERM).await?;
            let take = Statement::new(TAKE).bind(stack).bind(encode(me)?);
            match self.integer(take.bind(&ticket.id)).await? {
                Some(fence) => return Ok(Ok(Session::single_lease(ticket, stack, fence))),
                None => self.end(&ticket.id).await?,
            }
        }
    }

    /// Of one stack, or of all.
    pub(super) async fn living_holders(
        &self,
        stack: Option<&str>,
    ) -> Result<HashMap<String, Holder>, Fault> {
        let mut query = Statement::new(
            "SELECT name, holder, CASE WHEN place = ? THEN id END FROM stacks
            JOIN sessions ON id = session WHERE expires >= clock_timestamp()",
        );
        query = query.bind(self.place());
        if let Some(stack) = stack {
            query = query.then(" AND name = ?").bind(stack);
        }
        let read = |row: &dyn Row| {
            let nearby = row.optional_text(2)?.map(str::to_owned);
            Ok((row.text(0)?.to_owned(), decode(row.text(1)?)?, nearby))
        };
        let (mut holders, mut is_dead) = (HashMap::new(), HashMap::new());
        for (stack, holder, nearby) in self.all(query, read).await? {
            if let Some(id) = nearby.as_ref().filter(|&id| !is_dead.contains_key(id)) {
                is_dead.insert(id.clone(), self.has_died(id).await?);
            }
            if !nearby.is_some_and(|id| is_dead[&id]) {
                holders.insert(stack, holder);
            }
        }
        Ok(holders)
    }
}

impl Cluster for Postgres {
    fn home(&self) -> &Home {
        &self.home
    }

    fn join(&self, term: Duration) -> Answer<'_, Ticket> {
        (self.idle_millis).fetch_min(term.as_millis() as u64 / 2, Relaxed);
        self.answer(self.begin(term))
    }

    fn renew<'a>(&'a self, session: &'a str, term: Duration) -> Answer<'a, Option<Renewal>> {
        self.answer(async move {
            let mut renewal = None;
            let mut read = |row: &dyn Row| {
                migrate::check(row.integer(0)?, &self.place)?;
                let left = row.optional_integer(1)?;
                let next_expiry = left.map(|millis| Duration::from_millis(millis.max(0) as u64));
                renewal = Some(Renewal { next_expiry });
                Ok(())
            };
            let renew = Statement::new(RENEW).bind(term.as_millis() as i64);
            self.renewals.run(renew.bind(session), &mut read).await?;
            Ok(renewal)
        })
    }

    fn reap(&self) -> Answer<'_, usize> {
        let sql = "DELETE FROM sessions WHERE id IN (SELECT id FROM sessions
            WHERE expires < clock_timestamp() FOR UPDATE SKIP LOCKED) RETURNING id";
        self.answer(self.execute(Statement::new(sql)))
    }

    fn leave<'a>(&'a self, session: &'a str) -> Answer<'a, ()> {
        self.answer(self.end(session))
    }

    fn claim<'a>(
        &'a self,
        session: &'a str,
        me: &'a Holder,
        most: usize,
    ) -> Answer<'a, Vec<(String, i64)>> {
        self.answer(async move {
            let claim = Statement::new(CLAIM).bind(&self.home.id).bind(most as i64);
            let read = |row: &dyn Row| Ok((row.text(0)?.to_owned(), row.integer(1)?));
            self.all(claim.bind(encode(me)?).bind(session), read).await
        })
    }

    fn leases<'a>(&'a self, session: &'a str) -> Answer<'a, Vec<Held>> {
        self.answer(self.all(Statement::new(ROLL).bind(session), |row| {
            Ok(Held {
                stack: row.text(0)?.to_owned(),
                fence: row.integer(1)?,
                latest: Cursor {
                    request: row.optional_integer(2)?.unwrap_or(0),
                    entry: row.optional_integer(3)?.unwrap_or(0),
                },
                has_commands: row.integer(4)? > 0,
            })
        }))
    }

    fn holders(&self) -> Answer<'_, HashMap<String, Holder>> {
        self.answer(self.living_holders(None))
    }

    fn fill<'a>(&'a self, token: &'a str) -> Answer<'a, Option<Fill>> {
        let sql = "SELECT closed_in_run, entries, bytes FROM handles WHERE token = ?";
        let read = |row: &dyn Row| {
            Ok(Fill {
                is_open: row.optional_integer(0)?.is_none(),
                entries: row.integer(1)? as usize,
                bytes: row.integer(2)? as usize,
            })
        };
        let rows = self.all(Statement::new(sql).bind(token), read);
        self.answer(async { Ok(rows.await?.pop()) })
    }

    fn hints(&self) -> Answer<'_, Box<dyn Hints + '_>> {
        self.answer(async move {
            // The driver hears notifications only on a connection from a pool of its own.
            let route = self.connector.latest_route().await?;
            let pool = PgPoolOptions::new()
                .max_connections(1)
                .max_lifetime(None)
                .idle_timeout(None)
                .acquire_timeout(Duration::from_secs(3))
                .connect_lazy_with(route.options.clone());
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.eager_reconnect(false);
            listener.listen("stepclock").await?;
            Ok(Box::new(Notifications(self, listener)) as Box<dyn Hints>)
        })
    }
}

struct Notifications<'a>(&'a Postgres, PgListener);

impl Hints for Notifications<'_> {
    fn next(&mut self) -> Answer<'_, Hint> {
        let Self(database, listener) = self;
        database.answer(async {
            let closed = || sqlx::Error::Io(std::io::ErrorKind::ConnectionReset.into());
            let notification = listener.try_recv().await?.ok_or_else(closed)?;
            Ok(match notification.payload().strip_prefix("news:") {
                Some(stack) => Hint::Incoming(stack.to_owned()),
                None => Hint::Work,
            })
        })
    }
}
