//! Statements and rows, in a form that suits either database.

use futures_lite::StreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{AssertSqlSafe, ColumnIndex, Decode, Encode, Executor, IntoArguments, Type};

use super::Fault;

/// SQL with a `?` for each of its values. No outside text is ever part of the SQL.
#[derive(Clone, Default)]
pub(in crate::store) struct Statement {
    sql: String,
    values: Vec<Cell>,
}

#[derive(Clone)]
pub(in crate::store) enum Cell {
    Text(String),
    Integer(i64),
}

impl Statement {
    pub(in crate::store) fn new(sql: &'static str) -> Self {
        Self::default().then(sql)
    }

    pub(in crate::store) fn then(mut self, sql: &'static str) -> Self {
        self.sql += sql;
        self
    }

    pub(in crate::store) fn bind(mut self, value: impl Into<Cell>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Adds `VALUES (..), (..)`.
    pub(super) fn rows<const N: usize>(mut self, rows: Vec<[Cell; N]>) -> Self {
        let tuple = format!("({})", ["?"; N].join(", "));
        self.sql += &format!(" VALUES {} ", vec![tuple; rows.len()].join(", "));
        self.values.extend(rows.into_iter().flatten());
        self
    }

    /// `WITH part0 AS (..), part1 AS (..)`.
    pub(in crate::store) fn with(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for (place, part) in parts.into_iter().enumerate() {
            let joint = if place == 0 { "WITH" } else { "," };
            whole.sql += &format!("{joint} part{place} AS ({})", part.sql);
            whole.values.extend(part.values);
        }
        whole
    }

    /// With `$1`, `$2` and so on in place of its marks.
    pub(in crate::store) fn numbered(self) -> Self {
        let mut pieces = self.sql.split('?');
        let mut sql = pieces.next().unwrap_or_default().to_owned();
        for (number, piece) in (1_usize..).zip(pieces) {
            sql.push('$');
            sql += &number.to_string();
            sql += piece;
        }
        Self { sql, ..self }
    }

    pub(in crate::store) fn width(&self) -> usize {
        self.values.len()
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<i64> for Cell {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

pub(in crate::store) trait Row {
    fn optional_text(&self, column: usize) -> Result<Option<&str>, Fault>;

    fn optional_integer(&self, column: usize) -> Result<Option<i64>, Fault>;

    fn text(&self, column: usize) -> Result<&str, Fault> {
        self.optional_text(column)?.ok_or_else(missing)
    }

    fn integer(&self, column: usize) -> Result<i64, Fault> {
        self.optional_integer(column)?.ok_or_else(missing)
    }
}

fn missing() -> Fault {
    Fault::Corrupt("a row lacks a value".into())
}

impl<R: sqlx::Row> Row for R
where
    usize: ColumnIndex<R>,
    for<'r> &'r str: Decode<'r, R::Database> + Type<R::Database>,
    for<'r> i64: Decode<'r, R::Database> + Type<R::Database>,
{
    fn optional_text(&self, column: usize) -> Result<Option<&str>, Fault> {
        Ok(self.try_get(column)?)
    }

    fn optional_integer(&self, column: usize) -> Result<Option<i64>, Fault> {
        Ok(self.try_get(column)?)
    }
}

pub(in crate::store) type Reader<'a> = &'a mut (dyn FnMut(&dyn Row) -> Result<(), Fault> + Send);

/// Runs a statement to its end, and says whether it gave a row.
pub(in crate::store) async fn run<D>(
    db: &mut D::Connection,
    statement: Statement,
    reader: Reader<'_>,
) -> Result<bool, Fault>
where
    D: sqlx::Database<Row: Row, Arguments: IntoArguments<D>>,
    for<'c> &'c mut D::Connection: Executor<'c, Database = D>,
    for<'q> String: Encode<'q, D> + Type<D>,
    for<'q> i64: Encode<'q, D> + Type<D>,
{
    let mut query = sqlx::query::<D>(AssertSqlSafe(statement.sql));
    for value in statement.values {
        query = match value {
            Cell::Text(text) => query.bind(text),
            Cell::Integer(number) => query.bind(number),
        };
    }
    let (mut rows, mut has_rows) = (query.fetch(db), false);
    while let Some(row) = rows.try_next().await? {
        has_rows = true;
        reader(&row)?;
    }
    Ok(has_rows)
}

pub(in crate::store) fn encode(record: &impl Serialize) -> Result<String, Fault> {
    serde_json::to_string(record).map_err(|error| sqlx::Error::Encode(error.into()).into())
}

/// Serde's own message may quote a secret, so only the place is given.
pub(in crate::store) fn decode<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| {
        Fault::Corrupt(format!(
            "a record is unreadable at its byte {}",
            error.column()
        ))
    })
}
