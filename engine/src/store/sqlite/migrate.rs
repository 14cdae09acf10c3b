//! Checking a database, and bringing it to the current format.

use sqlx::{Connection, SqliteConnection, query, query_scalar, raw_sql};

use super::WRITE;
use super::fault::Fault;
use crate::store::{Folder, StoreError};

/// Each leads from one format to the next. One that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];

pub(super) async fn migrate(
    db: &mut SqliteConnection,
    folder: &Folder,
    was_set_up: bool,
) -> Result<(), Fault> {
    let known = MIGRATIONS.len() as i64;
    let found = format(db).await?;
    if found > known {
        let path = folder.database();
        return Err(StoreError::Newer { path, found, known }.into());
    }
    if found < 0 || (found == 0 && was_set_up) {
        return Err(Fault::Corrupt("its tables are gone".into()));
    }
    let verdict: String = query_scalar("PRAGMA quick_check(1)")
        .fetch_one(&mut *db)
        .await?;
    if verdict != "ok" {
        return Err(Fault::Corrupt(
            verdict.lines().last().unwrap_or_default().into(),
        ));
    }
    if found == known {
        return Ok(());
    }

    query("PRAGMA journal_mode = WAL").execute(&mut *db).await?;
    let mut tx = db.begin_with(WRITE).await?;
    let table = "CREATE TABLE IF NOT EXISTS format (version BIGINT NOT NULL)";
    query(table).execute(&mut *tx).await?;
    for migration in &MIGRATIONS[found as usize..] {
        raw_sql(*migration).execute(&mut *tx).await?;
    }
    let stamp = query("INSERT INTO format VALUES ($1)").bind(known);
    stamp.execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

/// Zero for a database with no tables of ours.
async fn format(db: &mut SqliteConnection) -> Result<i64, Fault> {
    let table = query("SELECT 1 FROM sqlite_schema WHERE name = 'format'");
    if table.fetch_optional(&mut *db).await?.is_none() {
        return Ok(0);
    }
    let version = query_scalar("SELECT coalesce(max(version), -1) FROM format");
    Ok(version.fetch_one(db).await?)
}
