//! Bringing a database to the current format, however many processes try at once.

use sqlx::{AssertSqlSafe, PgConnection, query, query_scalar, raw_sql};

use super::pool::Pool;
use crate::error::StoreError;
use crate::store::sql::{FORMAT, Fault, migration};

const EXTRAS: [&str; FORMAT as usize] = [include_str!("1.sql")];

/// The key of the advisory lock is "stepcloc" in ASCII.
const BEGIN: &str = "BEGIN;
    SET LOCAL idle_in_transaction_session_timeout = '10s';
    SELECT pg_advisory_xact_lock(8319385945189412707)";

/// Gives the database's identity.
pub(super) async fn migrate(pool: &Pool, place: &str) -> Result<String, Fault> {
    let mut connection = pool.acquire().await?;
    if format(&mut connection, place).await? < FORMAT {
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
    let identity = query_scalar("SELECT id FROM identity");
    let identity = identity.fetch_one(&mut *connection).await?;
    connection.give_back();
    Ok(identity)
}

/// Zero for a schema with no tables of ours.
async fn format(db: &mut PgConnection, place: &str) -> Result<i64, Fault> {
    let sql =
        "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'format'";
    if query(sql).fetch_optional(&mut *db).await?.is_none() {
        return Ok(0);
    }
    let version = query_scalar("SELECT coalesce(max(version), -1) FROM format");
    check(version.fetch_one(db).await?, place)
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
