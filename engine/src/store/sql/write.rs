//! The statements that write.

use stepclock_resources::resource::host::Entry;

use super::statement::Cell;
use super::{Fault, Statement, encode};
use crate::state::StoredEvent;
use crate::state::{Command, Request};
use crate::store::{Batch, HandleRow, Lease, Prune};

/// Each statement is a trip to the database, so one carries many rows. There is a cached statement
/// for each power of two up to this.
const ROWS_PER_STATEMENT: usize = 256;

/// As many as a listener has connections, so that those that come together share a commit.
pub(super) const ENTRIES_PER_STATEMENT: usize = 4096;

/// A request holds the stack's files, and neither database writes those again if they are the same.
/// SQLite overwrites in place a row that keeps its size, so versions start where they stay six
/// bytes long. PostgreSQL keeps a large value that is assigned to itself.
pub(super) fn request(stack: &str, request: &Request) -> Result<Statement, Fault> {
    let sql = "INSERT INTO wishes VALUES (?, 10000000001, ?, ?) ON CONFLICT (stack) DO UPDATE SET
        version = wishes.version + 1, on_workers = excluded.on_workers,
        record = CASE excluded.record WHEN wishes.record THEN wishes.record ELSE excluded.record END
        RETURNING version";
    let insert = Statement::new(sql).bind(stack).bind(encode(request)?);
    Ok(insert.bind(i64::from(request.on_workers)))
}

pub(super) fn command(stack: &str, command: &Command) -> Result<Statement, Fault> {
    let insert = Statement::new("INSERT INTO rulings (stack, record) VALUES (?, ?)");
    Ok(insert.bind(stack).bind(encode(command)?))
}

/// Gives the token of each entry that an open handle took. They go in by stack, which is the order
/// in which PostgreSQL has to lock.
pub(super) fn entries(entries: &[(String, Entry)]) -> Result<Statement, Fault> {
    let row = |(place, (token, entry)): (i64, &(String, Entry))| {
        Ok([place.into(), token.into(), encode(entry)?.into()])
    };
    let mut rows: Vec<_> = (0..).zip(entries).map(row).collect::<Result<_, Fault>>()?;
    // No handle has the empty token.
    let filler = [0.into(), "".into(), "".into()];
    rows.resize(rows.len().next_power_of_two(), filler);
    let head = "INSERT INTO entries (stack, token, record) SELECT stack, token, column3 FROM (";
    Ok(Statement::new(head).rows(rows).then(
        ") AS sent JOIN handles ON token = column2 WHERE closed_in_run IS NULL
        ORDER BY stack, column1 RETURNING token",
    ))
}

/// Locks the lease's row, and gives it only if the fence stands and the batch is new.
pub(super) fn guard(lease: &Lease, batch: &Batch) -> Statement {
    let mut guard = Statement::new("UPDATE stacks SET commits = ?").bind(batch.number);
    if let Some(version) = batch.fulfils {
        guard = (guard.then(", due = CASE WHEN due > ? THEN due ELSE 0 END")).bind(version);
    }
    guard = match &batch.home {
        Some(Some(home)) => {
            (guard.then(", home = ?, home_host = ?").bind(&home.id)).bind(&home.host)
        }
        Some(None) => guard.then(", home = NULL, home_host = NULL"),
        None => guard,
    };
    let guard = guard.then(" WHERE name = ? AND fence = ? AND commits < ? RETURNING fence");
    guard
        .bind(&lease.stack)
        .bind(lease.fence)
        .bind(batch.number)
}

pub(super) fn batch(lease: &Lease, batch: &Batch) -> Result<Vec<Statement>, Fault> {
    let mut script = Script {
        stack: &lease.stack,
        batch,
        statements: Vec::new(),
    };
    script.instances()?;
    script.handles()?;
    script.history()?;
    script.whole_stack()?;
    Ok(script.statements)
}

struct Script<'a> {
    stack: &'a str,
    batch: &'a Batch,
    statements: Vec<Statement>,
}

impl Script<'_> {
    fn instances(&mut self) -> Result<(), Fault> {
        let (stack, batch) = (self.stack, self.batch);
        let kept = Vec::from_iter(batch.instances.values().flatten());
        let tail = "ON CONFLICT (stack, path, generation) DO UPDATE SET record = excluded.record";
        self.in_bulk("INSERT INTO instances", &kept, tail, |row| {
            let (path, generation) = (&row.id.path, i64::from(row.id.generation));
            let record = encode(row)?;
            Ok([stack.into(), path.into(), generation.into(), record.into()])
        })?;

        for (id, _) in batch.instances.iter().filter(|(_, row)| row.is_none()) {
            let sql = "DELETE FROM instances WHERE stack = ? AND path = ? AND generation = ?";
            let delete = Statement::new(sql).bind(stack).bind(&id.path);
            self.statements.push(delete.bind(i64::from(id.generation)));
        }

        let head = "INSERT INTO events (stack, run, record)";
        self.in_bulk(head, &batch.events, "", |event| {
            let record = encode(&StoredEvent::from(event.clone()))?;
            Ok([stack.into(), batch.run.into(), record.into()])
        })
    }

    fn handles(&mut self) -> Result<(), Fault> {
        let (stack, batch) = (self.stack, self.batch);
        let head = "INSERT INTO handles (token, stack, owner)";
        self.in_bulk(head, &batch.opened, "", |handle| {
            let owner = encode(&handle.owner)?;
            Ok([(&handle.token).into(), stack.into(), owner.into()])
        })?;
        for HandleRow { token, owner } in &batch.moved_handles {
            let update = Statement::new("UPDATE handles SET owner = ? WHERE token = ?");
            self.statements
                .push(update.bind(encode(owner)?).bind(token));
        }
        for some in batch.entries.chunks(ENTRIES_PER_STATEMENT) {
            self.statements.push(entries(some)?);
        }
        for token in &batch.closed {
            let close = Statement::new("UPDATE handles SET closed_in_run = ? WHERE token = ?");
            let empty = Statement::new("DELETE FROM entries WHERE token = ?");
            (self.statements).extend([close.bind(batch.run).bind(token), empty.bind(token)]);
        }
        Ok(())
    }

    fn history(&mut self) -> Result<(), Fault> {
        let (stack, batch) = (self.stack, self.batch);
        let snapshots = Vec::from_iter(&batch.snapshots);
        let tail = "ON CONFLICT (stack, digest) DO NOTHING";
        self.in_bulk(
            "INSERT INTO snapshots",
            &snapshots,
            tail,
            |&(digest, text)| Ok([stack.into(), digest.into(), text.into()]),
        )?;
        let tail = "ON CONFLICT (stack, number) DO UPDATE SET inputs = excluded.inputs, record = excluded.record";
        self.in_bulk(
            "INSERT INTO history",
            batch.history.as_slice(),
            tail,
            |record| {
                let [files, parameters, inputs] = record
                    .snapshots()
                    .map(|digest| digest.cloned().unwrap_or_default().into());
                let number = (record.number as i64).into();
                Ok([
                    stack.into(),
                    number,
                    record.run.into(),
                    files,
                    parameters,
                    inputs,
                    encode(record)?.into(),
                ])
            },
        )?;

        let Some(Prune { through, spared }) = batch.prune else {
            return Ok(());
        };
        let of_pruned = |start: Statement, end| {
            let pruned = start.then("FROM history WHERE stack = ? AND number <= ? AND number <> ?");
            let pruned = pruned.bind(stack).bind(through as i64);
            pruned.bind(spared.unwrap_or(0) as i64).then(end)
        };
        let events = Statement::new("DELETE FROM events WHERE stack = ? AND run IN (SELECT run ");
        let snapshots =
            "DELETE FROM snapshots WHERE stack = ? AND NOT EXISTS (SELECT 1 FROM history
            WHERE history.stack = snapshots.stack AND digest IN (files, parameters, inputs))";
        self.statements.extend([
            of_pruned(events.bind(stack), ")"),
            of_pruned(Statement::new("DELETE "), ""),
            Statement::new(snapshots).bind(stack),
        ]);
        Ok(())
    }

    fn whole_stack(&mut self) -> Result<(), Fault> {
        let (stack, batch) = (self.stack, self.batch);
        let progress = batch.progress.as_ref().map(encode).transpose()?;
        let notes = batch.notes.as_ref().map(encode).transpose()?;
        for (head, record) in [
            ("INSERT INTO progress", progress),
            ("INSERT INTO notes", notes),
        ] {
            let tail = "ON CONFLICT (stack) DO UPDATE SET record = excluded.record";
            let cells = |record: &String| Ok([stack.into(), record.into()]);
            self.in_bulk(head, record.as_slice(), tail, cells)?;
        }

        let mut delete = |sql, number: i64| {
            (self.statements).push(Statement::new(sql).bind(stack).bind(number));
        };
        for &number in &batch.applied_commands {
            delete("DELETE FROM rulings WHERE stack = ? AND number = ?", number);
        }
        if let Some(runs) = &batch.forget_runs {
            delete(
                "DELETE FROM handles WHERE stack = ? AND closed_in_run <= ?",
                *runs.end(),
            );
            let sql = "DELETE FROM events WHERE stack = ? AND run BETWEEN ? AND ?
                AND run NOT IN (SELECT run FROM history WHERE stack = ?)";
            let events = Statement::new(sql).bind(stack).bind(*runs.start());
            self.statements.push(events.bind(*runs.end()).bind(stack));
        }
        Ok(())
    }

    /// Adds `head VALUES (..), (..) tail` for all of `rows`, in order.
    fn in_bulk<R, const N: usize>(
        &mut self,
        head: &'static str,
        mut rows: &[R],
        tail: &'static str,
        cells: impl Fn(&R) -> Result<[Cell; N], Fault>,
    ) -> Result<(), Fault> {
        while let Some(power) = rows.len().min(ROWS_PER_STATEMENT).checked_ilog2() {
            let (now, later) = rows.split_at(1 << power);
            let values = now.iter().map(&cells).collect::<Result<_, _>>()?;
            (self.statements).push(Statement::new(head).rows(values).then(tail));
            rows = later;
        }
        Ok(())
    }
}
