//! The functions that look for values in a list.
//!
//! Heat's compare as Python does: `1`, `1.0` and `true` are one value, and `"1"` is another.
//! CloudFormation's compare text.

use std::borrow::Cow;
use std::collections::HashSet;

use stepclock_resources::resource::{Data, Value};

use super::argument::{Argument, Stop, gather};
use super::collections::concat;
use super::strings::is_blank;

/// A value as Python compares it.
#[derive(Eq, Hash, PartialEq)]
enum Key<'a> {
    Null,
    Whole(i128),
    /// The bits of any other number.
    Fraction(u64),
    Text(&'a str),
    List(Vec<Key<'a>>),
    /// In order of name.
    Map(Vec<(&'a str, Key<'a>)>),
}

impl<'a> Key<'a> {
    fn of(value: &'a Value) -> Result<Self, Stop> {
        Ok(match value.data() {
            Data::Unknown => return Err(Stop::Unknown),
            Data::Null => Self::Null,
            Data::Bool(flag) => Self::Whole((*flag).into()),
            Data::Number(number) => {
                let float = number.as_f64().unwrap_or_default();
                let whole = Some(float as i128).filter(|&whole| whole as f64 == float);
                let whole = number.as_i128().or(whole);
                whole.map_or(Self::Fraction(float.to_bits()), Self::Whole)
            }
            Data::String(text) => Self::Text(text),
            Data::List(items) => Self::List(gather(items.iter().map(Self::of))?),
            Data::Map(map) => {
                let mut entries = gather(map.iter().map(|(name, it)| Ok((name, Self::of(it)?))))?;
                entries.sort_by_key(|&(name, _)| name);
                Self::Map(entries)
            }
        })
    }
}

/// Whether Python takes it as false.
fn is_empty(value: &Value) -> bool {
    match value.data() {
        Data::Bool(flag) => !flag,
        Data::Number(number) => number.as_f64() == Some(0.0),
        _ => is_blank(value),
    }
}

/// In a string, it looks for a part of the text.
pub(super) fn contains(all: Argument<'_>) -> Result<Value, Stop> {
    let ([wanted, within], _) = all.positional(0)?;
    if let Some(text) = within.value.as_str() {
        return Ok(text.contains(wanted.string()?).into());
    }
    let items = within.list_not_null()?;
    let keys = gather(items.iter().map(Key::of))?;
    Ok(keys.contains(&Key::of(wanted.value)?).into())
}

pub(super) fn filter(all: Argument<'_>) -> Result<Value, Stop> {
    let ([unwanted, from], _) = all.positional(0)?;
    if is_empty(from.value) {
        return Ok(from.value.clone());
    }
    let items = from.list()?;
    if is_empty(unwanted.value) {
        return Ok(from.value.clone());
    }
    let keys: HashSet<_> = HashSet::from_iter(gather(unwanted.list()?.iter().map(Key::of))?);
    let mut kept = Vec::new();
    for item in items {
        if !keys.contains(&Key::of(item)?) {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

pub(super) fn concat_unique(all: Argument<'_>) -> Result<Value, Stop> {
    let items = concat(all)?;
    let mut seen = HashSet::new();
    let mut kept = Vec::new();
    for item in items.parts() {
        if seen.insert(Key::of(item)?) {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}

fn texts(list: Argument<'_>) -> Result<HashSet<Cow<'_, str>>, Stop> {
    let items = list.list_not_null()?.iter();
    Ok(HashSet::from_iter(gather(
        items.map(|item| list.part(item).text()),
    )?))
}

/// `Fn::Contains`.
pub(super) fn has_member(all: Argument<'_>) -> Result<Value, Stop> {
    let ([list, wanted], _) = all.positional(0)?;
    Ok(texts(list)?.contains(&wanted.text()?).into())
}

pub(super) fn each_member_equals(all: Argument<'_>) -> Result<Value, Stop> {
    let ([list, wanted], _) = all.positional(0)?;
    let wanted = wanted.text()?;
    Ok(texts(list)?.iter().all(|member| *member == wanted).into())
}

pub(super) fn each_member_in(all: Argument<'_>) -> Result<Value, Stop> {
    let ([list, allowed], _) = all.positional(0)?;
    Ok(texts(list)?.is_subset(&texts(allowed)?).into())
}
