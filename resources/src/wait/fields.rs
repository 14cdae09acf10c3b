//! Reading a signal from keys and values. JSON and forms share these rules.
//!
//! A missing status means success, so whatever might be a misspelt or misplaced status is refused.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::excerpt::quoted;
use super::{Signal, SignalStatus};

/// Leaves room to wrap the data and still stay under the 128 levels that JSON readers allow.
const MAX_DATA_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Key {
    Status,
    Id,
    Reason,
    Data,
}

impl Key {
    pub(super) fn named(name: &str) -> Result<Self, FieldError> {
        let names = [
            ("status", Self::Status),
            ("id", Self::Id),
            ("uniqueid", Self::Id),
            ("reason", Self::Reason),
            ("data", Self::Data),
        ];
        find_ignoring_case(names, name).ok_or_else(|| FieldError::UnknownKey(quoted(name)))
    }
}

fn find_ignoring_case<T, const N: usize>(table: [(&str, T); N], name: &str) -> Option<T> {
    let mut table = table.into_iter();
    let (_, found) = table.find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(found)
}

/// Outside text in these is already quoted.
#[derive(Debug, thiserror::Error)]
pub(super) enum FieldError {
    #[error("unknown key {0} (the keys are status, id, reason and data)")]
    UnknownKey(String),
    #[error("key {0} repeats an earlier one")]
    RepeatedKey(String),
    #[error("status must be SUCCESS, FAILURE or IN_PROGRESS, not {0}")]
    Status(String),
    #[error("id must be a string or a whole number, not {0}")]
    IdType(String),
    #[error("id is empty")]
    EmptyId,
    #[error("id is longer than {} bytes", Signal::MAX_ID_BYTES)]
    LongId,
    #[error("data is nested more than {MAX_DATA_DEPTH} levels deep")]
    DeepData,
}

/// The keys read so far. Each is `Some` once it was seen, even as null, so a repeat shows.
#[derive(Debug, Default)]
pub(super) struct Fields {
    status: Option<SignalStatus>,
    id: Option<Option<String>>,
    reason: Option<String>,
    data: Option<Value>,
}

impl Fields {
    /// Takes the value of `key`, which the sender spelt as `name`.
    pub(super) fn set(&mut self, key: Key, name: &str, value: Value) -> Result<(), FieldError> {
        let repeated = match key {
            Key::Status => self.status.replace(status(&value)?).is_some(),
            Key::Id => self.id.replace(id(value)?).is_some(),
            Key::Reason => self.reason.replace(reason(value)).is_some(),
            Key::Data if nests_deeper(&value, MAX_DATA_DEPTH) => return Err(FieldError::DeepData),
            Key::Data => self.data.replace(value).is_some(),
        };
        if repeated {
            return Err(FieldError::RepeatedKey(quoted(name)));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Signal {
        let signal = Signal::new(self.status.unwrap_or(SignalStatus::Success))
            .reason(self.reason.unwrap_or_default())
            .data(self.data.unwrap_or_default());
        match self.id.flatten() {
            Some(id) => signal.id(id),
            None => signal,
        }
    }
}

/// Null and the empty string are what an unset variable leaves, so they are not "no status".
fn status(value: &Value) -> Result<SignalStatus, FieldError> {
    use SignalStatus::{Failure, InProgress, Success};
    let names = [Success, Failure, InProgress].map(|status| (status.as_str(), status));
    value
        .as_str()
        .and_then(|name| find_ignoring_case(names, name.trim()))
        .ok_or_else(|| FieldError::Status(describe(value)))
}

fn id(value: Value) -> Result<Option<String>, FieldError> {
    match value {
        Value::Null => Ok(None),
        Value::Number(number) if !number.is_f64() => Ok(Some(number.to_string())),
        Value::String(id) => checked_id(id).map(Some),
        other => Err(FieldError::IdType(describe(&other))),
    }
}

/// An empty id comes from an unset variable, and would make a whole fleet count as one machine.
pub(super) fn checked_id(id: String) -> Result<String, FieldError> {
    match id.len() {
        0 => Err(FieldError::EmptyId),
        1..=Signal::MAX_ID_BYTES => Ok(id),
        _ => Err(FieldError::LongId),
    }
}

/// A failure is not turned away over the type of its reason.
fn reason(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        scalar => scalar.to_string(),
    }
}

fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(_) | Value::Object(_) if levels == 0 => true,
        Value::Array(items) => items.iter().any(|item| nests_deeper(item, levels - 1)),
        Value::Object(map) => map.values().any(|item| nests_deeper(item, levels - 1)),
        _ => false,
    }
}

impl<'de> Deserialize<'de> for Signal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Signal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with any of status, id, reason and data")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Signal, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            let key = Key::named(&name).map_err(de::Error::custom)?;
            self.set(key, &name, map.next_value()?)
                .map_err(de::Error::custom)?;
        }
        Ok(self.finish())
    }
}
