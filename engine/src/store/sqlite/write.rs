//! The transactions that write.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::{Connection, QueryBuilder, Sqlite, SqliteConnection, query, query_scalar};
use stepclock_resources::resource::host::Entry;

use super::WRITE;
use super::fault::Fault;
use crate::event::StoredEvent;
use crate::store::{Batch, Holder, Lease, Ruling, StoreError, Wish};

/// Each statement is a trip to the database's thread, so one carries many rows. There is a cached
/// statement for each power of two up to this.
const ROWS_PER_STATEMENT: usize = 256;

pub(super) async fn wish(
    db: &mut SqliteConnection,
    stack: &str,
    wish: &Wish,
) -> Result<i64, Fault> {
    let sql = "INSERT INTO wishes VALUES ($1, 1, $2) ON CONFLICT (stack) DO UPDATE
        SET version = wishes.version + 1, record = excluded.record
        WHERE wishes.record <> excluded.record";
    let mut tx = db.begin_with(WRITE).await?;
    query(sql)
        .bind(stack)
        .bind(encode(wish)?)
        .execute(&mut *tx)
        .await?;
    let version = query_scalar("SELECT version FROM wishes WHERE stack = $1").bind(stack);
    let version = version.fetch_one(&mut *tx).await?;
    tx.commit().await?;
    Ok(version)
}

pub(super) async fn rule(
    db: &mut SqliteConnection,
    stack: &str,
    ruling: &Ruling,
) -> Result<(), Fault> {
    let insert = query("INSERT INTO rulings (stack, record) VALUES ($1, $2)");
    insert.bind(stack).bind(encode(ruling)?).execute(db).await?;
    Ok(())
}

/// Gives the new fence.
pub(super) async fn hold(
    db: &mut SqliteConnection,
    stack: &str,
    me: &Holder,
) -> Result<i64, Fault> {
    let sql = "INSERT INTO stacks VALUES ($1, 1, $2) ON CONFLICT (name) DO UPDATE
        SET fence = stacks.fence + 1, holder = excluded.holder RETURNING fence";
    let fence = query_scalar(sql).bind(stack).bind(encode(me)?);
    Ok(fence.fetch_one(db).await?)
}

pub(super) async fn append(
    db: &mut SqliteConnection,
    entries: &[(String, Entry)],
) -> Result<Vec<bool>, Fault> {
    let mut tx = db.begin_with(WRITE).await?;
    let taken = add_entries(&mut tx, entries).await?;
    tx.commit().await?;
    Ok(taken)
}

async fn add_entries(
    db: &mut SqliteConnection,
    entries: &[(String, Entry)],
) -> Result<Vec<bool>, Fault> {
    let mut stacks: HashMap<&str, Option<String>> = HashMap::new();
    let (mut rows, mut taken) = (Vec::new(), Vec::new());
    for (token, entry) in entries {
        if !stacks.contains_key(token.as_str()) {
            let sql = "SELECT stack FROM handles WHERE token = $1 AND closed_in_run IS NULL";
            let stack = query_scalar(sql).bind(token).fetch_optional(&mut *db);
            stacks.insert(token, stack.await?);
        }
        let stack = &stacks[token.as_str()];
        taken.push(stack.is_some());
        if let Some(stack) = stack {
            rows.push((stack.clone(), token, entry));
        }
    }
    let head = "INSERT INTO entries (stack, token, record)";
    in_bulk(db, head, &rows, "", |(stack, token, entry)| {
        Ok([
            Cell::from(stack.as_str()),
            token.as_str().into(),
            Cell::Text(encode(entry)?),
        ])
    })
    .await?;
    Ok(taken)
}

pub(super) async fn commit(
    db: &mut SqliteConnection,
    lease: &Lease,
    batch: &Batch,
) -> Result<(), Fault> {
    let stack = lease.stack.as_str();
    let mut tx = db.begin_with(WRITE).await?;
    let fence = query_scalar("SELECT fence FROM stacks WHERE name = $1").bind(stack);
    if fence.fetch_optional(&mut *tx).await? != Some(lease.fence) {
        return Err(StoreError::Fenced.into());
    }
    write_instances(&mut tx, stack, batch).await?;
    write_handles(&mut tx, stack, batch).await?;
    write_stack(&mut tx, stack, batch).await?;
    Ok(tx.commit().await?)
}

async fn write_instances(
    db: &mut SqliteConnection,
    stack: &str,
    batch: &Batch,
) -> Result<(), Fault> {
    let kept: Vec<_> = batch.instances.values().flatten().collect();
    let tail = "ON CONFLICT (stack, path, generation) DO UPDATE SET record = excluded.record";
    in_bulk(db, "INSERT INTO instances", &kept, tail, |row| {
        let (path, generation) = (
            row.id.path.as_str(),
            Cell::Integer(row.id.generation.into()),
        );
        Ok([
            stack.into(),
            path.into(),
            generation,
            Cell::Text(encode(row)?),
        ])
    })
    .await?;

    for (id, _) in batch.instances.iter().filter(|(_, row)| row.is_none()) {
        let sql = "DELETE FROM instances WHERE stack = $1 AND path = $2 AND generation = $3";
        let delete = query(sql)
            .bind(stack)
            .bind(&id.path)
            .bind(i64::from(id.generation));
        delete.execute(&mut *db).await?;
    }

    let head = "INSERT INTO events (stack, run, record)";
    in_bulk(db, head, &batch.events, "", |event| {
        let record = encode(&StoredEvent::from(event.clone()))?;
        Ok([stack.into(), Cell::Integer(batch.run), Cell::Text(record)])
    })
    .await
}

async fn write_handles(db: &mut SqliteConnection, stack: &str, batch: &Batch) -> Result<(), Fault> {
    let head = "INSERT INTO handles (token, stack, owner)";
    in_bulk(db, head, &batch.opened, "", |handle| {
        Ok([
            handle.token.as_str().into(),
            stack.into(),
            Cell::Text(encode(&handle.owner)?),
        ])
    })
    .await?;
    for token in &batch.closed {
        let close = query("UPDATE handles SET closed_in_run = $2 WHERE token = $1");
        close.bind(token).bind(batch.run).execute(&mut *db).await?;
        let empty = query("DELETE FROM entries WHERE token = $1");
        empty.bind(token).execute(&mut *db).await?;
    }
    add_entries(db, &batch.entries).await.map(drop)
}

async fn write_stack(db: &mut SqliteConnection, stack: &str, batch: &Batch) -> Result<(), Fault> {
    let progress = batch.progress.as_ref().map(encode).transpose()?;
    let notes = batch.notes.as_ref().map(encode).transpose()?;
    for (head, record) in [
        ("INSERT INTO progress", progress),
        ("INSERT INTO notes", notes),
    ] {
        let tail = "ON CONFLICT (stack) DO UPDATE SET record = excluded.record";
        let cells = |record: &String| Ok([stack.into(), record.as_str().into()]);
        in_bulk(db, head, record.as_slice(), tail, cells).await?;
    }

    let ruled = batch.ruled.iter();
    let ruled = ruled.map(|&n| ("DELETE FROM rulings WHERE stack = $1 AND number = $2", n));
    let forgotten = batch.forget_run.into_iter().flat_map(|run| {
        [
            ("DELETE FROM events WHERE stack = $1 AND run <= $2", run),
            (
                "DELETE FROM handles WHERE stack = $1 AND closed_in_run <= $2",
                run,
            ),
        ]
    });
    for (sql, number) in Vec::from_iter(ruled.chain(forgotten)) {
        query(sql)
            .bind(stack)
            .bind(number)
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

enum Cell {
    Text(String),
    Integer(i64),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// Runs `head VALUES (..), (..) tail` for all of `rows`, in order.
async fn in_bulk<R: Sync, const N: usize>(
    db: &mut SqliteConnection,
    head: &'static str,
    mut rows: &[R],
    tail: &'static str,
    cells: impl Fn(&R) -> Result<[Cell; N], Fault> + Send + Sync,
) -> Result<(), Fault> {
    while let Some(power) = rows.len().min(ROWS_PER_STATEMENT).checked_ilog2() {
        let (now, later) = rows.split_at(1 << power);
        let values = now.iter().map(&cells).collect::<Result<Vec<_>, _>>()?;
        let mut sql = QueryBuilder::<Sqlite>::new(format!("{head} "));
        sql.push_values(values, |mut tuple, cells| {
            for cell in cells {
                match cell {
                    Cell::Text(text) => tuple.push_bind(text),
                    Cell::Integer(number) => tuple.push_bind(number),
                };
            }
        });
        sql.push(" ").push(tail).build().execute(&mut *db).await?;
        rows = later;
    }
    Ok(())
}

fn encode(record: &impl Serialize) -> Result<String, Fault> {
    serde_json::to_string(record).map_err(|error| sqlx::Error::Encode(error.into()).into())
}
