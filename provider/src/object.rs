//! A config, a plan or a state, as the host sends it. Any part may not be known yet.

use std::collections::BTreeMap;

use rmpv::Value;
use serde_json::Value as Json;

use crate::protocol::{Diagnostic, DynamicValue, Schema};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Object(BTreeMap<String, Value>);

pub(crate) fn unknown() -> Value {
    Value::Ext(0, vec![0])
}

pub(crate) fn is_known(value: &Value) -> bool {
    match value {
        Value::Ext(..) => false,
        Value::Array(items) => items.iter().all(is_known),
        Value::Map(entries) => entries.iter().all(|(_, item)| is_known(item)),
        _ => true,
    }
}

fn malformed() -> Diagnostic {
    Diagnostic::error(
        "Malformed value",
        "The provider cannot read a value that it was given.",
    )
}

impl Object {
    /// None is null: a resource that is not there.
    pub(crate) fn decode(sent: Option<&DynamicValue>) -> Result<Option<Self>, Diagnostic> {
        let Some(sent) = sent else {
            return Ok(None);
        };
        match rmpv::decode::read_value_with_max_depth(&mut sent.msgpack.as_slice(), MAX_DEPTH) {
            Ok(Value::Nil) => Ok(None),
            Ok(Value::Map(entries)) => {
                let named = entries
                    .into_iter()
                    .map(|(name, value)| Some((name.as_str()?.to_owned(), value)));
                named
                    .collect::<Option<_>>()
                    .map(|it| Some(Self(it)))
                    .ok_or_else(malformed)
            }
            _ => Err(malformed()),
        }
    }

    /// From a state file. What that lacks is null.
    pub(crate) fn from_stored(json: &[u8], schema: &Schema) -> Result<Self, Diagnostic> {
        let stored: Json = serde_json::from_slice(json).map_err(|_| malformed())?;
        Ok(Self(
            schema
                .names()
                .map(|name| (name.to_owned(), from_json(&stored[name])))
                .collect(),
        ))
    }

    pub(crate) fn encode(object: Option<&Self>) -> DynamicValue {
        let entries = |object: &Self| {
            object
                .0
                .iter()
                .map(|(name, value)| (name.as_str().into(), value.clone()))
                .collect()
        };
        let mut msgpack = Vec::new();
        // A vector takes all that is written to it.
        let _ = rmpv::encode::write_value(
            &mut msgpack,
            &object.map_or(Value::Nil, |it| Value::Map(entries(it))),
        );
        DynamicValue { msgpack }
    }

    pub(crate) fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Nil)
    }

    /// None if it is null or not known.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.get(name).as_str()
    }

    pub(crate) fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.insert(name.to_owned(), value.into());
        self
    }

    pub(crate) fn is_known(&self) -> bool {
        self.0.values().all(is_known)
    }
}

fn from_json(json: &Json) -> Value {
    match json {
        Json::Null => Value::Nil,
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => number
            .as_i64()
            .map_or(number.as_f64().unwrap_or_default().into(), Value::from),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(entries) => Value::Map(
            entries
                .iter()
                .map(|(key, item)| (key.as_str().into(), from_json(item)))
                .collect(),
        ),
    }
}
