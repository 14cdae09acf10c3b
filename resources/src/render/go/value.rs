//! The values of a template, with as much of Go's types as shows in its output.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::shape::Field;

pub(super) type Bytes = Rc<[u8]>;

/// Clones share their contents.
#[derive(Clone, Default)]
pub(super) enum Value {
    /// A nil interface, or no value at all.
    #[default]
    Nil,
    NilPointer,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(Bytes),
    /// A `json.Number`, as Vault's data has. It is a string, except to an encoder.
    Number(Bytes),
    List(Rc<List>),
    Map(Rc<Map>),
    Struct(Rc<Struct>),
    /// What `loop` gives: the numbers from the first up to the second.
    Numbers(i64, i64),
    Scratch,
}

pub(super) struct List {
    pub(super) items: Vec<Value>,
    /// JSON has null for a nil list.
    pub(super) is_nil: bool,
}

pub(super) struct Map {
    /// `scratch` and `mergeMap` change a map in place, so one may come to contain itself.
    pub(super) entries: RefCell<BTreeMap<MapKey, Value>>,
    /// What a key that it lacks gives.
    pub(super) zero: Value,
    pub(super) is_nil: bool,
}

/// They sort as Go prints them.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum MapKey {
    Bool(bool),
    Int(i64),
    Text(Bytes),
}

pub(super) struct Struct {
    pub(super) type_name: &'static str,
    pub(super) fields: Vec<(&'static Field, Value)>,
}

impl Value {
    pub(super) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let items = items.into_iter().collect();
        Self::List(Rc::new(List {
            items,
            is_nil: false,
        }))
    }

    pub(super) fn nil_list() -> Self {
        Self::List(Rc::new(List {
            items: Vec::new(),
            is_nil: true,
        }))
    }

    pub(super) fn map(entries: impl IntoIterator<Item = (MapKey, Self)>, zero: Self) -> Self {
        Self::Map(Map::new(entries, zero))
    }

    pub(super) fn nil_map(zero: Self) -> Self {
        Self::Map(Rc::new(Map {
            entries: RefCell::default(),
            zero,
            is_nil: true,
        }))
    }

    pub(super) fn is_true(&self) -> bool {
        match self {
            Self::Nil | Self::NilPointer => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) => *number != 0,
            Self::Uint(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Struct(_) | Self::Numbers(..) | Self::Scratch => true,
            _ => self.len() != Some(0),
        }
    }

    pub(super) fn len(&self) -> Option<usize> {
        match self {
            Self::Text(bytes) | Self::Number(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.items.len()),
            Self::Map(map) => Some(map.entries.borrow().len()),
            _ => None,
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::NilPointer => "nil pointer",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::Number(_) => "json.Number",
            Self::List(_) => "[]interface {}",
            Self::Map(_) => "map[string]interface {}",
            Self::Struct(inner) => inner.type_name,
            Self::Numbers(..) => "<-chan int64",
            Self::Scratch => "*template.Scratch",
        }
    }

    /// The error for a value that is not what a function takes.
    pub(super) fn mismatch(&self, expected: &str) -> String {
        match self {
            Self::Nil => format!("expected {expected}, and got no value"),
            _ => format!("expected {expected}, and got {}", self.type_name()),
        }
    }

    pub(super) fn bytes(&self) -> Result<&[u8], String> {
        match self {
            Self::Text(bytes) => Ok(bytes),
            _ => Err(self.mismatch("a string")),
        }
    }

    /// Bytes that are not UTF-8 are replaced.
    pub(super) fn text(&self) -> Result<Cow<'_, str>, String> {
        self.bytes().map(String::from_utf8_lossy)
    }

    pub(super) fn integer(&self) -> Result<i64, String> {
        match *self {
            Self::Int(number) => Ok(number),
            Self::Uint(number) => Ok(number.cast_signed()),
            _ => Err(self.mismatch("an integer")),
        }
    }

    pub(super) fn items(&self) -> Result<&[Self], String> {
        match self {
            Self::List(list) => Ok(&list.items),
            Self::Nil => Ok(&[]),
            _ => Err(self.mismatch("a list")),
        }
    }

    pub(super) fn as_map(&self) -> Result<&Rc<Map>, String> {
        match self {
            Self::Map(map) => Ok(map),
            _ => Err(self.mismatch("a map")),
        }
    }

    pub(super) fn field(&self, name: &str) -> Result<&Self, String> {
        let found = match self {
            Self::Struct(inner) => inner.fields.iter().find(|(field, _)| field.name == name),
            _ => None,
        };
        found
            .map(|(_, value)| value)
            .ok_or_else(|| format!("{} has no field {name}", self.type_name()))
    }

    pub(super) fn as_key(&self) -> Result<MapKey, String> {
        match self {
            Self::Text(bytes) => Ok(MapKey::Text(bytes.clone())),
            Self::Bool(truth) => Ok(MapKey::Bool(*truth)),
            Self::Int(_) | Self::Uint(_) => self.integer().map(MapKey::Int),
            _ => Err(self.mismatch("a string or an integer as a key")),
        }
    }
}

impl Map {
    pub(super) fn new(entries: impl IntoIterator<Item = (MapKey, Value)>, zero: Value) -> Rc<Self> {
        let entries = RefCell::new(entries.into_iter().collect());
        Rc::new(Self {
            entries,
            zero,
            is_nil: false,
        })
    }

    pub(super) fn get(&self, key: &MapKey) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    pub(super) fn insert(&self, key: MapKey, value: Value) {
        let old = self.entries.borrow_mut().insert(key, value);
        drop(old);
    }

    /// Its entries as they are now, in order.
    pub(super) fn snapshot(&self) -> Vec<(MapKey, Value)> {
        let entries = self.entries.borrow();
        entries
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }
}

impl From<MapKey> for Value {
    fn from(key: MapKey) -> Self {
        match key {
            MapKey::Bool(truth) => Self::Bool(truth),
            MapKey::Int(number) => Self::Int(number),
            MapKey::Text(bytes) => Self::Text(bytes),
        }
    }
}

impl From<&[u8]> for MapKey {
    fn from(bytes: &[u8]) -> Self {
        Self::Text(bytes.into())
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Text(bytes.into())
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Text(bytes.into())
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}
