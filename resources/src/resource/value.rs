//! The values that flow through a stack.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde_json::{Number, Value as Json};

use super::Map;

/// A JSON value that knows which of its parts are secret, and which are not known yet.
///
/// Cloning copies nothing. `==` compares the data alone. `Display` and `Debug` mask secrets. With
/// serde it has the form in which it is stored, which holds secrets and marks them.
///
/// ```
/// use stepclock_resources::resource::{Map, Value};
///
/// let login = Value::from(Map::from_iter([
///     ("user", Value::from("app")),
///     ("password", Value::from("hunter2").secret()),
/// ]));
/// assert_eq!(login.to_string(), r#"{"user":"app","password":"***"}"#);
/// assert_eq!(login.reveal()["password"], "hunter2");
/// ```
#[derive(Clone, Default)]
pub struct Value {
    data: Data,
    spelling: Option<Arc<str>>,
    /// If set, it is set on everything inside too.
    secret: bool,
}

/// What a [`Value`] holds.
#[derive(Clone, Default, PartialEq)]
pub enum Data {
    /// It comes from a resource that has not been made yet.
    Unknown,
    /// Nothing.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// A finite number.
    Number(Number),
    /// Text.
    String(Arc<str>),
    /// A list.
    List(Arc<[Value]>),
    /// A map.
    Map(Arc<Map>),
}

impl Value {
    /// Nothing.
    pub const NULL: Self = Self::of(Data::Null);

    /// A value that is not known yet.
    pub const UNKNOWN: Self = Self::of(Data::Unknown);

    /// What is shown in place of a secret.
    pub const MASK: &str = "***";

    const fn of(data: Data) -> Self {
        Self {
            data,
            spelling: None,
            secret: false,
        }
    }

    /// Remembers how a number or a boolean was written, in case it is later used as text.
    #[must_use]
    pub fn spelled(mut self, text: &str) -> Self {
        if matches!(self.data, Data::Bool(_) | Data::Number(_)) {
            self.spelling = Some(text.into());
        }
        self
    }

    /// Marks it secret, with everything inside it.
    #[must_use]
    pub fn secret(mut self) -> Self {
        if !self.secret {
            self.secret = true;
            match &mut self.data {
                Data::List(items) => *items = items.iter().cloned().map(Self::secret).collect(),
                Data::Map(map) => {
                    let entries = map.iter().map(|(key, value)| (key, value.clone().secret()));
                    *map = Arc::new(entries.collect());
                }
                _ => {}
            }
        }
        self
    }

    /// Marks it [secret](Self::secret) if `is_secret`.
    #[must_use]
    pub fn secret_if(self, is_secret: bool) -> Self {
        if is_secret { self.secret() } else { self }
    }

    /// What it holds.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// Whether the whole of it is secret.
    pub fn is_secret(&self) -> bool {
        self.secret
    }

    /// Whether any part of it is secret.
    pub fn has_secret(&self) -> bool {
        self.secret || self.parts().any(Self::has_secret)
    }

    /// Whether the whole of it is not known yet.
    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown)
    }

    /// Whether every part of it is known.
    pub fn is_fully_known(&self) -> bool {
        !self.is_unknown() && self.parts().all(Self::is_fully_known)
    }

    /// Whether it is null.
    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    /// The items of a list, or the values of a map.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let values = self.as_map().into_iter().flat_map(Map::values);
        self.as_list().unwrap_or_default().iter().chain(values)
    }

    /// A string; or a number or a boolean, as it was written.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        match (&self.spelling, &self.data) {
            (Some(text), _) | (_, Data::String(text)) => Some(Cow::Borrowed(text)),
            (_, Data::Bool(flag)) => Some(flag.to_string().into()),
            (_, Data::Number(number)) => Some(number.to_string().into()),
            _ => None,
        }
    }

    /// The string, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        match &self.data {
            Data::String(text) => Some(text),
            _ => None,
        }
    }

    /// The boolean, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self.data {
            Data::Bool(flag) => Some(flag),
            _ => None,
        }
    }

    /// The number, if it is a whole one and not negative.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_number()?.as_u64()
    }

    /// The number, if it is one.
    pub fn as_f64(&self) -> Option<f64> {
        self.as_number()?.as_f64()
    }

    pub(super) fn as_number(&self) -> Option<&Number> {
        match &self.data {
            Data::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The items, if it is a list.
    pub fn as_list(&self) -> Option<&[Self]> {
        match &self.data {
            Data::List(items) => Some(items),
            _ => None,
        }
    }

    /// The map, if it is one.
    pub fn as_map(&self) -> Option<&Map> {
        match &self.data {
            Data::Map(map) => Some(map),
            _ => None,
        }
    }

    /// What it is, for a message: `a string`, `a list`.
    pub fn kind_name(&self) -> &'static str {
        self.data.kind_name()
    }

    /// As JSON, secrets and all. What is not known is null.
    pub fn reveal(&self) -> Json {
        self.to_json(Self::reveal)
    }

    /// As JSON, with `***` for each secret and `(not known yet)` for each unknown.
    pub fn masked(&self) -> Json {
        match self.data {
            Data::Unknown => "(not known yet)".into(),
            _ if self.secret => Self::MASK.into(),
            _ => self.to_json(Self::masked),
        }
    }

    fn to_json(&self, part: fn(&Self) -> Json) -> Json {
        match &self.data {
            Data::Unknown | Data::Null => Json::Null,
            Data::Bool(flag) => (*flag).into(),
            Data::Number(number) => number.clone().into(),
            Data::String(text) => (**text).into(),
            Data::List(items) => items.iter().map(part).collect(),
            Data::Map(map) => map.iter().map(|(key, value)| (key, part(value))).collect(),
        }
    }
}

impl Data {
    fn kind_name(&self) -> &'static str {
        match self {
            Self::Unknown => "a value that is not known yet",
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}

/// The data does not know whether it is secret, so this shows only its kind.
impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind_name())
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.data == other.data
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.masked().fmt(f)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

macro_rules! values_from {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::of(Data::$variant(source.into()))
            }
        }
    )*)*};
}

values_from! {
    Bool: bool;
    Number: i32, i64, u64, usize, Number;
    String: &str, String;
    List: Vec<Value>;
    Map: Map;
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::NULL,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => number.into(),
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().map(Self::from).collect(),
            Json::Object(map) => {
                let entries = map.into_iter().map(|(key, json)| (key, json.into()));
                entries.collect::<Map>().into()
            }
        }
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self::of(Data::List(items.into_iter().collect()))
    }
}
