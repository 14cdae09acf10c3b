//! The queries. Each is one statement, so it sees one moment and takes one trip.

use super::{Database, Fault, Row, Statement, decode};
use crate::state::Progress;
use crate::state::{Event, HistoryRecord, StoredEvent};
use crate::store::{Cursor, HandleRow, Home, Incoming, Listed, Stored, Version};

const LOAD: &str = "
    SELECT 'stack', due, home, home_host FROM stacks WHERE name = ?
    UNION ALL SELECT 'progress', 0, '', record FROM progress WHERE stack = ?
    UNION ALL SELECT 'notes', 0, '', record FROM notes WHERE stack = ?
    UNION ALL SELECT 'instance', 0, '', record FROM instances WHERE stack = ?
    UNION ALL SELECT 'handle', closed_in_run, token, owner FROM handles WHERE stack = ?";

pub(super) async fn load(db: &impl Database, stack: &str) -> Result<Stored, Fault> {
    let mut stored = Stored::default();
    let mut read = |row: &dyn Row| {
        match row.text(0)? {
            "stack" => (stored.is_due, stored.home) = (row.integer(1)? > 0, home(row, 2)?),
            "progress" => stored.progress = Some(decode(row.text(3)?)?),
            "notes" => stored.notes = decode(row.text(3)?)?,
            "instance" => stored.instances.push(decode(row.text(3)?)?),
            _ => stored.handles.push(HandleRow {
                token: row.text(2)?.to_owned(),
                owner: match row.optional_integer(1)? {
                    Some(_) => None,
                    None => decode(row.text(3)?)?,
                },
            }),
        }
        Ok(())
    };
    let query = (0..5).fold(Statement::new(LOAD), |query, _| query.bind(stack));
    db.each(query, &mut read).await?;
    // A database's own order of text depends on its locale.
    stored.instances.sort_by(|a, b| a.id.cmp(&b.id));
    stored.handles.sort_by(|a, b| a.token.cmp(&b.token));
    Ok(stored)
}

pub(super) async fn progress(db: &impl Database, stack: &str) -> Result<Option<Progress>, Fault> {
    let query = Statement::new("SELECT record FROM progress WHERE stack = ?").bind(stack);
    Ok(db.all(query, |row| decode(row.text(0)?)).await?.pop())
}

pub(super) async fn version(db: &impl Database, stack: &str) -> Result<Option<Version>, Fault> {
    let query = Statement::new("SELECT fence, commits FROM stacks WHERE name = ?").bind(stack);
    let read = |row: &dyn Row| Ok((row.integer(0)?, row.integer(1)?));
    Ok(db.all(query, read).await?.pop())
}

fn home(row: &dyn Row, column: usize) -> Result<Option<Home>, Fault> {
    let (id, host) = (row.optional_text(column)?, row.optional_text(column + 1)?);
    Ok(id.zip(host).map(|(id, host)| Home {
        id: id.to_owned(),
        host: host.to_owned(),
    }))
}

const NEWS: &str = "
    SELECT 'wish', version, '', record FROM wishes WHERE stack = ? AND version > ?
    UNION ALL SELECT 'ruling', number, '', record FROM rulings WHERE stack = ?
    UNION ALL SELECT 'entry', number, token, record FROM entries WHERE stack = ? AND number > ?
    ORDER BY 2";

pub(super) async fn incoming(
    db: &impl Database,
    stack: &str,
    since: Cursor,
) -> Result<Incoming, Fault> {
    let mut incoming = Incoming {
        cursor: since,
        ..Incoming::default()
    };
    let mut read = |row: &dyn Row| {
        let (number, text) = (row.integer(1)?, row.text(3)?);
        match row.text(0)? {
            "wish" => (incoming.cursor.request, incoming.request) = (number, Some(decode(text)?)),
            "ruling" => incoming.commands.push((number, decode(text)?)),
            _ => {
                incoming.cursor.entry = number;
                incoming
                    .entries
                    .push((row.text(2)?.to_owned(), decode(text)?));
            }
        }
        Ok(())
    };
    let query = Statement::new(NEWS).bind(stack).bind(since.request);
    let query = query.bind(stack).bind(stack).bind(since.entry);
    db.each(query, &mut read).await?;
    Ok(incoming)
}

pub(super) async fn timeline(
    db: &impl Database,
    stack: &str,
    run: i64,
    skip: usize,
) -> Result<Vec<Event>, Fault> {
    let sql = "SELECT record FROM events WHERE stack = ? AND run = ?
        ORDER BY number LIMIT 9223372036854775807 OFFSET ?";
    let query = Statement::new(sql).bind(stack).bind(run).bind(skip as i64);
    db.all(query, |row| Ok(decode::<StoredEvent>(row.text(0)?)?.into()))
        .await
}

pub(super) async fn history(db: &impl Database, stack: &str) -> Result<Vec<HistoryRecord>, Fault> {
    let query = Statement::new("SELECT record FROM history WHERE stack = ? ORDER BY number");
    db.all(query.bind(stack), |row| decode(row.text(0)?)).await
}

pub(super) async fn snapshot(
    db: &impl Database,
    stack: &str,
    digest: &str,
) -> Result<Option<String>, Fault> {
    let query = Statement::new("SELECT record FROM snapshots WHERE stack = ? AND digest = ?");
    let read = |row: &dyn Row| row.text(0).map(String::from);
    Ok(db.all(query.bind(stack).bind(digest), read).await?.pop())
}

pub(super) async fn list(db: &impl Database) -> Result<Vec<Listed>, Fault> {
    let sql = "SELECT name, due, home, home_host, record FROM stacks
        LEFT JOIN progress ON stack = name WHERE due > 0 OR record IS NOT NULL";
    let read = |row: &dyn Row| {
        Ok(Listed {
            name: row.text(0)?.to_owned(),
            is_due: row.integer(1)? > 0,
            home: home(row, 2)?,
            progress: row.optional_text(4)?.map(decode).transpose()?,
        })
    };
    let mut stacks = db.all(Statement::new(sql), read).await?;
    stacks.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(stacks)
}
