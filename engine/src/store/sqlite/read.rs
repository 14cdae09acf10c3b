//! The queries.

use futures_lite::StreamExt;
use serde::de::DeserializeOwned;
use sqlx::{Connection, SqliteConnection, query_as, query_scalar};

use super::fault::Fault;
use crate::event::{Event, StoredEvent};
use crate::store::{Cursor, HandleRow, Holder, News, Stored};

pub(super) async fn load(db: &mut SqliteConnection, stack: &str) -> Result<Stored, Fault> {
    let mut tx = db.begin().await?;
    let progress = record(
        &mut tx,
        "SELECT record FROM progress WHERE stack = $1",
        stack,
    )
    .await?;
    let notes = record(&mut tx, "SELECT record FROM notes WHERE stack = $1", stack).await?;

    let sql = "SELECT record FROM instances WHERE stack = $1 ORDER BY path, generation";
    let mut rows = query_scalar::<_, String>(sql).bind(stack).fetch(&mut *tx);
    let mut instances = Vec::new();
    while let Some(text) = rows.try_next().await? {
        instances.push(decode(&text)?);
    }
    drop(rows);

    let sql = "SELECT token, owner, closed_in_run FROM handles WHERE stack = $1 ORDER BY token";
    let rows = query_as::<_, (String, String, Option<i64>)>(sql).bind(stack);
    let rows = rows.fetch_all(&mut *tx).await?.into_iter();
    let handles = rows.map(|(token, owner, closed)| {
        let owner = closed.is_none().then(|| decode(&owner)).transpose()?;
        Ok(HandleRow { token, owner })
    });
    let handles = handles.collect::<Result<_, Fault>>()?;
    tx.commit().await?;
    Ok(Stored {
        progress,
        instances,
        handles,
        notes: notes.unwrap_or_default(),
    })
}

/// One statement, since it runs after every batch of signals.
const NEWS: &str = "
    SELECT 'wish', version, '', record FROM wishes WHERE stack = $1 AND version > $2
    UNION ALL SELECT 'ruling', number, '', record FROM rulings WHERE stack = $1
    UNION ALL SELECT 'entry', number, token, record FROM entries WHERE stack = $1 AND number > $3
    ORDER BY 2";

pub(super) async fn news(
    db: &mut SqliteConnection,
    stack: &str,
    since: Cursor,
) -> Result<News, Fault> {
    let rows = query_as::<_, (String, i64, String, String)>(NEWS);
    let mut rows = rows
        .bind(stack)
        .bind(since.wish)
        .bind(since.entry)
        .fetch(db);
    let mut news = News {
        cursor: since,
        ..News::default()
    };
    while let Some((kind, number, token, text)) = rows.try_next().await? {
        match kind.as_str() {
            "wish" => (news.cursor.wish, news.wish) = (number, Some(decode(&text)?)),
            "ruling" => news.rulings.push((number, decode(&text)?)),
            _ => {
                news.cursor.entry = number;
                news.entries.push((token, decode(&text)?));
            }
        }
    }
    Ok(news)
}

pub(super) async fn timeline(
    db: &mut SqliteConnection,
    stack: &str,
    run: i64,
) -> Result<Vec<Event>, Fault> {
    let sql = "SELECT record FROM events WHERE stack = $1 AND run = $2 ORDER BY number";
    let rows = query_scalar::<_, String>(sql).bind(stack).bind(run);
    let event = |text: &String| decode::<StoredEvent>(text).map(Event::from);
    rows.fetch_all(db).await?.iter().map(event).collect()
}

/// Whoever took the stack last, alive or not.
pub(super) async fn holder(
    db: &mut SqliteConnection,
    stack: &str,
) -> Result<Option<Holder>, Fault> {
    record(db, "SELECT holder FROM stacks WHERE name = $1", stack).await
}

async fn record<T: DeserializeOwned>(
    db: &mut SqliteConnection,
    sql: &'static str,
    stack: &str,
) -> Result<Option<T>, Fault> {
    let text = query_scalar::<_, String>(sql)
        .bind(stack)
        .fetch_optional(db);
    text.await?.as_deref().map(decode).transpose()
}

/// Serde's own message may quote a secret, so only the place is given.
fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| {
        Fault::Corrupt(format!(
            "a record is unreadable at its byte {}",
            error.column()
        ))
    })
}
