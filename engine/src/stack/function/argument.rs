//! Taking a function's arguments apart, remembering where each came from.

use std::borrow::Cow;
use std::sync::LazyLock;

use stepclock_resources::resource::{Map, Value};

use crate::stack::budget::Excess;
use crate::stack::wording::{described, quoted, suggestion};

/// Why a function gives no value.
#[derive(Debug)]
pub(in crate::stack) enum Stop {
    /// It needs something that is not known yet.
    Unknown,
    /// Its key or its item is left out.
    Absent,
    /// The arguments as a whole have the wrong shape.
    Usage,
    /// The argument with this index or key is wrong.
    Bad(Option<String>, String),
    Excess(Excess),
}

impl From<Excess> for Stop {
    fn from(excess: Excess) -> Self {
        Self::Excess(excess)
    }
}

#[derive(Clone, Copy)]
enum Place {
    All,
    Index(usize),
    Key(&'static str),
}

/// All of a call's arguments, one of them, or a part of one.
#[derive(Clone, Copy)]
pub(super) struct Argument<'a> {
    pub(super) value: &'a Value,
    place: Place,
}

impl<'a> Argument<'a> {
    pub(super) fn all(value: &'a Value) -> Self {
        let place = Place::All;
        Self { value, place }
    }

    /// A part of this argument, whose faults are reported here.
    pub(super) fn part(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    pub(super) fn bad(self, message: String) -> Stop {
        let place = match self.place {
            Place::All => None,
            Place::Index(index) => Some(index.to_string()),
            Place::Key(key) => Some(key.to_owned()),
        };
        Stop::Bad(place, message)
    }

    pub(super) fn expected(self, wanted: &str) -> Stop {
        if self.value.is_unknown() {
            return Stop::Unknown;
        }
        self.bad(format!("expected {wanted}, not {}", described(self.value)))
    }

    fn misused(self) -> Stop {
        if self.value.is_unknown() {
            return Stop::Unknown;
        }
        Stop::Usage
    }

    /// The first `N` arguments of a list, and up to `more` others.
    pub(super) fn positional<const N: usize>(
        self,
        more: usize,
    ) -> Result<([Self; N], Vec<Self>), Stop> {
        let items = self.value.as_list().ok_or_else(|| self.misused())?;
        if items.len() < N || items.len() - N > more {
            return Err(Stop::Usage);
        }
        let at = |index| Self {
            value: &items[index],
            place: Place::Index(index),
        };
        Ok((std::array::from_fn(at), (N..items.len()).map(at).collect()))
    }

    /// The `required` arguments of a map, which may hold the `optional` ones too.
    pub(super) fn named<const N: usize>(
        self,
        required: [&'static str; N],
        optional: &[&str],
    ) -> Result<[Self; N], Stop> {
        let map = self.value.as_map().ok_or_else(|| self.misused())?;
        let known = || required.iter().chain(optional).copied();
        if let Some(key) = map.keys().find(|key| known().all(|name| name != *key)) {
            let message = format!("unknown key {}{}", quoted(key), suggestion(key, known()));
            return Err(Stop::Bad(Some(key.to_owned()), message));
        }
        let found: Option<Vec<_>> = required.iter().map(|key| self.get(key)).collect();
        found
            .and_then(|found| found.try_into().ok())
            .ok_or(Stop::Usage)
    }

    pub(super) fn get(self, key: &'static str) -> Option<Self> {
        let (value, place) = (self.value.as_map()?.get(key)?, Place::Key(key));
        Some(Self { value, place })
    }

    /// A scalar, as it was written.
    pub(super) fn text(self) -> Result<Cow<'a, str>, Stop> {
        self.value.text().ok_or_else(|| self.expected("text"))
    }

    /// A string, where Heat takes no other scalar.
    pub(super) fn string(self) -> Result<&'a str, Stop> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    pub(super) fn boolean(self) -> Result<bool, Stop> {
        self.value
            .as_bool()
            .ok_or_else(|| self.expected("true or false"))
    }

    pub(super) fn index(self) -> Result<i64, Stop> {
        let index = self.value.text().and_then(|text| text.trim().parse().ok());
        index.ok_or_else(|| self.expected("a whole number"))
    }

    /// The items of a list. Null has none.
    pub(super) fn list(self) -> Result<&'a [Value], Stop> {
        let empty = self.value.is_null().then_some(&[][..]);
        self.value
            .as_list()
            .or(empty)
            .ok_or_else(|| self.expected("a list"))
    }

    pub(super) fn list_not_null(self) -> Result<&'a [Value], Stop> {
        self.value.as_list().ok_or_else(|| self.expected("a list"))
    }

    /// The entries of a map. Null has none.
    pub(super) fn map_or_null(self) -> Result<&'a Map, Stop> {
        static EMPTY: LazyLock<Map> = LazyLock::new(Map::new);
        if self.value.is_null() {
            return Ok(&EMPTY);
        }
        self.map()
    }

    pub(super) fn map(self) -> Result<&'a Map, Stop> {
        self.value.as_map().ok_or_else(|| self.expected("a map"))
    }
}

/// All the values. An unknown one does not hide a fault in a later one.
pub(super) fn gather<T>(
    results: impl IntoIterator<Item = Result<T, Stop>>,
) -> Result<Vec<T>, Stop> {
    let (mut values, mut known) = (Vec::new(), true);
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(Stop::Unknown) => known = false,
            Err(fault) => return Err(fault),
        }
    }
    known.then_some(values).ok_or(Stop::Unknown)
}
