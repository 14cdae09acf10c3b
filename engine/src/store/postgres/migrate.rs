//! Bringing a database to the current format, however many processes try at once.

use sqlx::{AssertSqlSafe, PgConnection, query_as, query_scalar, raw_sql};

use super::pool::Pool;
use crate::error::StoreError;
use crate::store::sql::{FORMAT, Fault, migration};

const EXTRAS: [&str; FORMAT as usize] = [include_str!("1.sql"), ""];

/// The key of the advisory lock is "stepcloc" in ASCII.
const BEGIN: &str = "BEGIN;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(8319385945189412707)";

/// The first schema on the search path that has our tables.
const FIND: &str = "SELECT name::text FROM unnest(current_schemas(false)) WITH ORDINALITY AS path (name, place)
    WHERE 2 = (SELECT count(*) FROM pg_tables WHERE schemaname = name AND tablename IN ('format', 'wishes'))
    ORDER BY place LIMIT 1";

/// Where the tables are.
#[derive(Clone)]
pub(super) struct Schema {
    name: String,
    /// It tells this state from any other.
    pub(super) identity: String,
}

impl Schema {
    /// The statement that makes it the only one on the search path, whatever is created later.
    pub(super) fn selection(&self) -> String {
        select(&self.name)
    }
}

fn select(schema: &str) -> String {
    format!("SET search_path = \"{}\"", schema.replace('"', "\"\""))
}

/// Finds the tables, or makes them. Gives a warning too, if the database cannot store all text.
pub(super) async fn migrate(pool: &Pool, place: &str) -> Result<(Schema, Option<String>), Fault> {
    let mut connection = pool.acquire().await?;
    let found = format(&mut connection, place).await?;
    let warning = check_encoding(&mut connection).await?;
    if let (0, Some(detail)) = (found, warning.clone()) {
        let place = place.to_owned();
        return Err(StoreError::Unusable { place, detail }.into());
    }
    if found < FORMAT {
        raw_sql(BEGIN).execute(&mut *connection).await?;
        let found = format(&mut connection, place).await?;
        if found < FORMAT {
            let script = migration(found as usize, "BIGSERIAL PRIMARY KEY", EXTRAS);
            raw_sql(AssertSqlSafe(script))
                .execute(&mut *connection)
                .await?;
        }
        raw_sql("COMMIT").execute(&mut *connection).await?;
    }
    let found = query_as("SELECT current_schema()::text, id FROM identity");
    let (name, identity) = found.fetch_one(&mut *connection).await?;
    let schema = Schema { name, identity };
    raw_sql(AssertSqlSafe(schema.selection()))
        .execute(&mut *connection)
        .await?;
    connection.give_back();
    Ok((schema, warning))
}

/// Selects the schema that has our tables, and gives their format. It is zero if there are none.
async fn format(db: &mut PgConnection, place: &str) -> Result<i64, Fault> {
    let Some(schema) = query_scalar::<_, String>(FIND)
        .fetch_optional(&mut *db)
        .await?
    else {
        return Ok(0);
    };
    raw_sql(AssertSqlSafe(select(&schema)))
        .execute(&mut *db)
        .await?;
    let version = query_scalar("SELECT coalesce(max(version), -1) FROM format");
    check(version.fetch_one(db).await?, place)
}

/// `SQL_ASCII` stores any bytes as they are.
async fn check_encoding(db: &mut PgConnection) -> Result<Option<String>, Fault> {
    let encoding = query_scalar("SELECT current_setting('server_encoding')");
    let encoding: String = encoding.fetch_one(db).await?;
    Ok((encoding != "UTF8" && encoding != "SQL_ASCII").then(|| {
        format!("its encoding is {encoding}, which cannot hold all text; use a database in UTF8")
    }))
}

pub(super) fn check(found: i64, place: &str) -> Result<i64, Fault> {
    let (place, known) = (place.to_owned(), FORMAT);
    match found {
        ..0 => Err(Fault::Corrupt("its table `format` is empty".into())),
        0..=FORMAT => Ok(found),
        _ => Err(StoreError::Newer {
            place,
            found,
            known,
        }
        .into()),
    }
}
