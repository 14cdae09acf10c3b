//! The stored form of a value: its JSON, with each secret wrapped as `{"$secret": ..}`.
//!
//! A key of the user's that starts with `$` gets another `$`, so that none can pass for the mark.

use serde::de::{Deserialize, Deserializer};
use serde::ser::{Error, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Data, Map, Value};

const SECRET: &str = "$secret";

/// A value, and whether something around it is already marked.
struct Stored<'a>(&'a Value, bool);

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(value, is_marked) = *self;
        if value.is_secret() && !is_marked {
            return serializer.collect_map([(SECRET, Self(value, true))]);
        }
        match value.data() {
            Data::Unknown => Err(S::Error::custom("a value is not known yet")),
            Data::Null => serializer.serialize_unit(),
            Data::Bool(flag) => flag.serialize(serializer),
            Data::Number(number) => number.serialize(serializer),
            Data::String(text) => serializer.serialize_str(text),
            Data::List(items) => serializer.collect_seq(items.iter().map(|v| Self(v, is_marked))),
            Data::Map(map) => serialize_map(map, is_marked, serializer),
        }
    }
}

fn serialize_map<S: Serializer>(map: &Map, is_marked: bool, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(map.iter().map(|(key, value)| {
        let escape = if key.starts_with('$') { "$" } else { "" };
        (format!("{escape}{key}"), Stored(value, is_marked))
    }))
}

fn restore(json: Json) -> Value {
    match json {
        Json::Array(items) => items.into_iter().map(restore).collect(),
        Json::Object(mut map) => match map.remove(SECRET) {
            Some(inner) => restore(inner).secret(),
            None => restore_map(map).into(),
        },
        scalar => scalar.into(),
    }
}

fn restore_map(map: serde_json::Map<String, Json>) -> Map {
    let unescaped = |key: &str| key.strip_prefix('$').unwrap_or(key).to_owned();
    map.into_iter()
        .map(|(key, json)| (unescaped(&key), restore(json)))
        .collect()
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored(self, false).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::deserialize(deserializer).map(restore)
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_map(self, false, serializer)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::Map::deserialize(deserializer).map(restore_map)
    }
}
