//! Making values fit a schema, or saying why they do not.

use std::fmt;

use serde_json::Number;

use super::schema::Severity;
use super::{Data, Kind, Map, Property, Schema, Seconds, Value, panic};
use crate::text::printable;

const QUOTED_CHARS: usize = 60;

/// Past this, a float no longer tells whole numbers apart.
const MAX_EXACT: f64 = (1u64 << 53) as f64;

type Coerced<T = Value> = Result<T, Vec<Mismatch>>;

/// A way in which a value does not fit its schema. It never quotes a secret.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Mismatch {
    path: Vec<String>,
    message: String,
    /// If the path ends in an unknown key, the keys that are known there.
    known: Option<Vec<String>>,
    pub(crate) offset: Option<usize>,
}

impl Mismatch {
    /// A mismatch of the whole value.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            path: Vec::new(),
            message: message.into(),
            known: None,
            offset: None,
        }
    }

    /// The same mismatch, of the part of a value that has this key.
    #[must_use]
    pub fn under(mut self, key: impl Into<String>) -> Self {
        self.path.insert(0, key.into());
        self
    }

    /// The keys and list indexes that lead to what is wrong.
    pub fn path(&self) -> &[String] {
        &self.path
    }

    /// What is wrong there.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// If the value is text, and the mistake has a place in it: how many bytes come before that.
    pub fn offset(&self) -> Option<usize> {
        self.offset
    }

    /// If the path ends in a key that is not known: that key, and those that are.
    pub fn unknown_key(&self) -> Option<(&str, &[String])> {
        Some((self.path.last()?, self.known.as_deref()?))
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", printable(&self.path.join(".")))?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Mismatch {}

impl Schema {
    /// Coerces each property, and fills in defaults. Null counts as left out, and what is not known
    /// yet passes.
    ///
    /// # Errors
    ///
    /// Every mismatch.
    pub fn coerce(&self, given: &Map) -> Result<Map, Vec<Mismatch>> {
        if self.takes_anything() {
            return Ok(given.clone());
        }
        let (mut props, mut mismatches) = coerce_fields(self.properties(), given);
        let alternatives = self.alternatives().iter();
        mismatches.extend(alternatives.filter_map(|names| not_exactly_one(names, given)));
        mismatches.extend(self.lint(&props, Severity::Error));
        if let Some(refine) = self.refinement
            && mismatches.is_empty()
            && props.values().all(Value::is_fully_known)
        {
            let has_secret = props.values().any(Value::has_secret);
            match panic::catch(|| refine(&mut props)) {
                Ok(refined) => mismatches.extend(refined.err()),
                Err(_) if has_secret => mismatches.push(Mismatch::new(
                    "the type panicked; a property holds a secret, so the reason is not shown",
                )),
                Err(reason) => mismatches.push(Mismatch::new(reason)),
            }
        }
        finish(props, mismatches)
    }

    /// Warnings about these coerced properties. They can still be used.
    pub fn warnings(&self, props: &Map) -> Vec<Mismatch> {
        self.lint(props, Severity::Warning)
    }

    fn lint(&self, props: &Map, severity: Severity) -> Vec<Mismatch> {
        self.lint
            .as_ref()
            .map(|lint| lint.0(props, severity))
            .unwrap_or_default()
    }
}

impl Property {
    /// Coerces a value to its kind, and tests it against its range and its check.
    ///
    /// # Errors
    ///
    /// Every mismatch, with its path from the value.
    pub fn coerce(&self, value: &Value) -> Result<Value, Vec<Mismatch>> {
        let value = value.clone().secret_if(self.is_secret());
        let value = self.kind().coerce(&value)?;
        if let (Some((min, max)), Some(number)) = (self.bounds(), value.as_f64())
            && !(min..=max).contains(&number)
        {
            let range = match (min.is_finite(), max.is_finite()) {
                (true, false) => format!("at least {min}"),
                (false, true) => format!("at most {max}"),
                _ => format!("from {min} to {max}"),
            };
            return Err(must_be(&range, &value));
        }
        let check = self.check.filter(|_| value.is_fully_known());
        match check.and_then(|check| panic::catch(|| check(&value)).unwrap_or_else(Err).err()) {
            None => Ok(value),
            Some(_) if value.has_secret() => Err(vec![Mismatch::new(
                "is not valid; it holds a secret, so the reason is not shown",
            )]),
            Some(reason) => Err(vec![Mismatch::new(reason)]),
        }
    }
}

impl Kind {
    /// Makes a value one of this kind. It stays as secret as it was, and an unknown passes.
    ///
    /// # Errors
    ///
    /// Every mismatch, with its path from the value.
    pub fn coerce(&self, value: &Value) -> Result<Value, Vec<Mismatch>> {
        let coerced = match (self, value.data()) {
            (Self::Any, _) | (_, Data::Unknown) => return Ok(value.clone()),
            (Self::List(item), Data::List(items)) => Some(coerce_items(item, items)?),
            (Self::Map(kind), Data::Map(map)) => Some(coerce_values(kind, map)?),
            (Self::Object(properties), Data::Map(map)) => {
                let (fields, mismatches) = coerce_fields(properties, map);
                Some(finish(fields, mismatches)?.into())
            }
            (Self::Either(kinds), _) => coerce_either(kinds, value)?,
            _ => self.coerce_scalar(value),
        };
        let coerced = coerced.ok_or_else(|| must_be(&self.expectation(), value))?;
        Ok(coerced.secret_if(value.is_secret()))
    }

    fn coerce_scalar(&self, value: &Value) -> Option<Value> {
        let text = value.text()?;
        match self {
            Self::String | Self::Handle => Some((*text).into()),
            Self::Choice(choices) => choices.iter().any(|c| *c == text).then(|| (*text).into()),
            Self::Boolean => match text.trim().to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true.into()),
                "false" | "no" | "off" => Some(false.into()),
                _ => None,
            },
            Self::Number => number(value).map(Value::from),
            Self::Integer => number(value).filter(|n| !n.is_f64()).map(Value::from),
            Self::Duration => {
                let seconds = match value.as_f64() {
                    Some(seconds) => Seconds::from_f64(seconds),
                    None => text.parse(),
                };
                let seconds = seconds.ok()?.0.as_secs_f64();
                // The largest durations round up, out of range.
                Seconds::from_f64(seconds).ok()?;
                from_float(seconds).map(Value::from)
            }
            _ => None,
        }
    }

    fn expectation(&self) -> String {
        match self {
            Self::Any => "anything".into(),
            Self::Boolean => "true or false".into(),
            Self::Integer => "a whole number".into(),
            Self::Number => "a number".into(),
            Self::String => "a string".into(),
            Self::Duration => "a duration such as 30, 500ms or 5m".into(),
            Self::Handle => "the reference of a wait condition handle".into(),
            Self::Choice(choices) => format!("one of {}", choices.join(", ")),
            Self::List(_) => "a list".into(),
            Self::Map(_) | Self::Object(_) => "a map".into(),
            Self::Either(kinds) => {
                let each: Vec<_> = kinds.iter().map(Self::expectation).collect();
                each.join(" or ")
            }
        }
    }
}

/// `3`, `3.0` and `"3"` all give the same number, so that respelling one changes nothing.
fn number(value: &Value) -> Option<Number> {
    if let Some(number) = value.as_number().filter(|number| !number.is_f64()) {
        return Some(number.clone());
    }
    if let Some(float) = value.as_f64() {
        return from_float(float);
    }
    let text = value.as_str()?.trim();
    let whole = text.parse::<i64>().map(Number::from);
    let whole = whole.or_else(|_| text.parse::<u64>().map(Number::from));
    whole.ok().or_else(|| from_float(text.parse().ok()?))
}

fn from_float(float: f64) -> Option<Number> {
    if float.fract() == 0.0 && float.abs() <= MAX_EXACT {
        return Some((float as i64).into());
    }
    Number::from_f64(float)
}

fn coerce_items(kind: &Kind, items: &[Value]) -> Coerced {
    let mut mismatches = Vec::new();
    let coerced = items.iter().enumerate();
    let coerced = coerced.filter_map(|(at, item)| sift(at, kind.coerce(item), &mut mismatches));
    finish(coerced.collect(), mismatches)
}

fn coerce_values(kind: &Kind, map: &Map) -> Coerced {
    let mut mismatches = Vec::new();
    let coerced = map
        .iter()
        .filter_map(|(key, value)| Some((key, sift(key, kind.coerce(value), &mut mismatches)?)));
    finish(coerced.collect::<Map>().into(), mismatches)
}

/// A kind that fails only inside the value had the right shape, so its account is the useful one.
fn coerce_either(kinds: &[Kind], value: &Value) -> Coerced<Option<Value>> {
    let mut closest = Ok(None);
    for kind in kinds {
        match kind.coerce(value) {
            Ok(coerced) => return Ok(Some(coerced)),
            Err(mismatches) => {
                let has_shape = matches!(
                    (kind, value.data()),
                    (Kind::List(_), Data::List(_)) | (Kind::Map(_) | Kind::Object(_), Data::Map(_))
                );
                if has_shape && closest.is_ok() {
                    closest = Err(mismatches);
                }
            }
        }
    }
    closest
}

fn coerce_fields(properties: &[Property], given: &Map) -> (Map, Vec<Mismatch>) {
    let names = || properties.iter().map(Property::name);
    let unknown = given.keys().filter(|&key| names().all(|name| name != key));
    let mut mismatches: Vec<_> = unknown
        .map(|key| Mismatch {
            known: Some(names().map(str::to_owned).collect()),
            ..Mismatch::new("unknown property").under(key)
        })
        .collect();

    let mut fields = Map::new();
    for property in properties {
        let name = property.name();
        let value = given.get(name).filter(|value| !value.is_null());
        if let Some(value) = value.or(property.default_value()) {
            if let Some(coerced) = sift(name, property.coerce(value), &mut mismatches) {
                fields.insert(name, coerced);
            }
        } else if property.is_required() {
            mismatches.push(Mismatch::new(format!("missing property {name:?}")));
        }
    }
    (fields, mismatches)
}

/// A value that is not known yet may turn out null, so it is never one too many.
fn not_exactly_one(names: &[String], given: &Map) -> Option<Mismatch> {
    let present = names.iter().filter_map(|name| given.get(name));
    let present: Vec<_> = present.filter(|value| !value.is_null()).collect();
    let certain = present.iter().filter(|value| !value.is_unknown()).count();
    let quoted: Vec<_> = names.iter().map(|name| format!("{name:?}")).collect();
    match (present.len(), certain) {
        (0, _) => Some(format!("missing property {}", quoted.join(" or "))),
        (_, 2..) => Some(format!("give only one of {}", quoted.join(" and "))),
        _ => None,
    }
    .map(Mismatch::new)
}

/// Gives a part's value, or files its mismatches under its key.
fn sift(key: impl fmt::Display, part: Coerced, mismatches: &mut Vec<Mismatch>) -> Option<Value> {
    part.map_err(|found| mismatches.extend(found.into_iter().map(|m| m.under(key.to_string()))))
        .ok()
}

fn finish<T>(value: T, mismatches: Vec<Mismatch>) -> Coerced<T> {
    if mismatches.is_empty() {
        Ok(value)
    } else {
        Err(mismatches)
    }
}

fn must_be(expectation: &str, value: &Value) -> Vec<Mismatch> {
    let found = match value.text() {
        Some(_) if value.is_secret() => Value::MASK.to_owned(),
        Some(text) if text.chars().count() <= QUOTED_CHARS => match value.data() {
            Data::String(_) => format!("\"{}\"", printable(&text)),
            _ => printable(&text).into_owned(),
        },
        _ => value.kind_name().to_owned(),
    };
    vec![Mismatch::new(format!("must be {expectation}, not {found}"))]
}
