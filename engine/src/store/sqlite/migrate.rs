//! Checking a database, and bringing it to the current format.

use sqlx::{AssertSqlSafe, Connection, SqliteConnection, query, query_scalar, raw_sql};

use super::WRITE;
use crate::error::StoreError;
use crate::store::Folder;
use crate::store::sql::{FORMAT, Fault, migration};

pub(super) async fn migrate(
    db: &mut SqliteConnection,
    folder: &Folder,
    was_set_up: bool,
) -> Result<(), Fault> {
    let known = FORMAT;
    let found = format(db).await?;
    if found > known {
        let place = folder.database().display().to_string();
        return Err(StoreError::Newer {
            place,
            found,
            known,
        }
        .into());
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
    // A backup that has been restored has lost this, and each reader would hold up the writers.
    query("PRAGMA journal_mode = WAL").execute(&mut *db).await?;
    if found == known {
        return Ok(());
    }

    let mut tx = db.begin_with(WRITE).await?;
    let script = migration(
        found as usize,
        "INTEGER PRIMARY KEY AUTOINCREMENT",
        ["", ""],
    );
    raw_sql(AssertSqlSafe(script)).execute(&mut *tx).await?;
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
