//! The functions that make and split text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::Write;

use base64::Engine;
use stepclock_resources::resource::{Data, Value};

use super::argument::{Argument, Stop, gather};
use super::collections::item_at;
use crate::stack::budget::Budget;
use crate::stack::wording::described;

/// Searching is cheaper than building: this many bytes searched cost as much as one made.
pub(super) const SEARCHED_PER_BYTE: usize = 16;

/// How a value reads inside text. Null is nothing, and a list or a map is JSON.
pub(super) fn inline(value: &Value) -> Result<Cow<'_, str>, Stop> {
    if !value.is_fully_known() {
        return Err(Stop::Unknown);
    }
    Ok(value.text().unwrap_or_else(|| {
        let mut json = String::new();
        if !value.is_null() {
            write_json(value, &mut json);
        }
        json.into()
    }))
}

/// JSON to the byte as Heat puts it in text: sorted keys, spaces after separators, ASCII only.
fn write_json(value: &Value, json: &mut String) {
    let separate =
        |index: usize, json: &mut String| json.push_str(if index > 0 { ", " } else { "" });
    match value.data() {
        Data::List(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                separate(index, json);
                write_json(item, json);
            }
            json.push(']');
        }
        Data::Map(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|&(key, _)| key);
            json.push('{');
            for (index, (key, value)) in entries.into_iter().enumerate() {
                separate(index, json);
                write_json(&key.into(), json);
                json.push_str(": ");
                write_json(value, json);
            }
            json.push('}');
        }
        _ => {
            for unit in value.reveal().to_string().encode_utf16() {
                match u8::try_from(unit) {
                    Ok(byte @ ..0x7f) => json.push(byte.into()),
                    _ => drop(write!(json, "\\u{unit:04x}")),
                }
            }
        }
    }
}

pub(super) fn concatenated(pieces: &[impl AsRef<str>], budget: &mut Budget) -> Result<Value, Stop> {
    budget.spend(1, pieces.iter().map(|piece| piece.as_ref().len()).sum())?;
    Ok(pieces.iter().map(AsRef::as_ref).collect::<String>().into())
}

pub(super) fn join(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([separator, first], rest) = all.positional(usize::MAX)?;
    let lists = gather([first].into_iter().chain(rest).map(Argument::list))?;
    let separator = separator.text()?;
    let items = gather(lists.into_iter().flatten().map(inline))?;
    let pieces: Vec<&str> = items
        .iter()
        .flat_map(|item| [&*separator, &**item])
        .skip(1)
        .collect();
    concatenated(&pieces, budget)
}

pub(super) fn split(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([separator, whole], index) = all.positional(1)?;
    // As in Python, null splits at runs of white space.
    let mark = (!separator.value.is_null())
        .then(|| separator.text())
        .transpose()?;
    if mark.as_deref() == Some("") {
        return Err(separator.bad("the separator is empty".to_owned()));
    }
    if whole.value.is_null() {
        return Ok(Value::NULL);
    }
    let text = whole.text()?;
    let pieces = || -> Box<dyn Iterator<Item = &str>> {
        match &mark {
            Some(mark) => Box::new(text.split(&**mark)),
            None => Box::new(text.split_whitespace()),
        }
    };
    budget.spend(pieces().count(), text.len())?;
    let parts: Vec<_> = pieces().map(Value::from).collect();
    let Some(&index) = index.first() else {
        return Ok(parts.into());
    };
    item_at(&parts, index.index()?).cloned().ok_or_else(|| {
        let wanted = described(index.value);
        index.bad(match parts.len().checked_sub(1) {
            Some(last) => format!("there is no part {wanted}; the last is {last}"),
            None => format!("there is no part {wanted}; the text is blank"),
        })
    })
}

/// What `str_replace` and its stricter forms demand of each placeholder.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(in crate::stack) enum Strictness {
    Lenient,
    Used,
    UsedAndNotEmpty,
}

/// The longest placeholder goes first, all through the text. What it puts in is not searched again.
pub(super) fn replace(
    template: Argument<'_>,
    params: Argument<'_>,
    strictness: Strictness,
    budget: &mut Budget,
) -> Result<Value, Stop> {
    let text = match strictness {
        Strictness::Lenient => template.text(),
        _ => template.string().map(Cow::Borrowed),
    };
    let refuse = |key: &str, fault: &str| {
        let key = Value::from(key).secret_if(params.value.is_secret());
        params.bad(format!("the placeholder {} {fault}", described(&key)))
    };
    let mut pairs: Vec<_> = match (params.map(), &text) {
        (Err(Stop::Unknown), Err(_)) => return text.map(|_| Value::UNKNOWN),
        (map, _) => map?.iter().collect(),
    };
    if pairs.iter().any(|(key, _)| key.is_empty()) {
        return Err(params.bad("a placeholder is empty".to_owned()));
    }
    if strictness == Strictness::UsedAndNotEmpty
        && let Some((key, _)) = pairs.iter().find(|(_, value)| is_blank(value))
    {
        return Err(refuse(key, "has an empty value"));
    }
    let text = text?;
    pairs.sort_by_key(|&(key, _)| (Reverse(key.chars().count()), key));
    let values = gather(pairs.iter().map(|(_, value)| inline(value)))?;

    // Pieces of the template stand at the even places, and what was put in at the odd ones.
    let mut pieces = vec![&*text];
    for ((key, _), value) in pairs.iter().zip(&values) {
        budget.spend(0, pieces.len() + text.len() / SEARCHED_PER_BYTE)?;
        let mut next = Vec::with_capacity(pieces.len());
        for pair in pieces.chunks(2) {
            for (index, between) in pair[0].split(key).enumerate() {
                if index > 0 {
                    budget.spend(1, 0)?;
                    next.push(&**value);
                }
                next.push(between);
            }
            next.extend(pair.get(1));
        }
        if strictness >= Strictness::Used && next.len() == pieces.len() {
            return Err(refuse(key, "is not in the template"));
        }
        pieces = next;
    }
    concatenated(&pieces, budget)
}

pub(super) fn is_blank(value: &Value) -> bool {
    match value.data() {
        Data::Null => true,
        Data::String(text) => text.is_empty(),
        Data::List(items) => items.is_empty(),
        Data::Map(map) => map.is_empty(),
        Data::Unknown | Data::Bool(_) | Data::Number(_) => false,
    }
}

/// `Fn::ToJsonString`. It has no spaces, and keeps the order of keys.
pub(super) fn to_json(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    if all.value.as_list().is_none() {
        all.map().map_err(|_| all.expected("a map or a list"))?;
    }
    if !all.value.is_fully_known() {
        return Err(Stop::Unknown);
    }
    concatenated(&[all.value.reveal().to_string()], budget)
}

pub(super) fn base64(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let text = all.text()?;
    budget.spend(1, text.len().div_ceil(3) * 4)?;
    Ok(base64::engine::general_purpose::STANDARD
        .encode(&*text)
        .into())
}

/// The arguments are the region asked for, which may be empty, and the stack's own.
pub(super) fn zones(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([asked, own], _) = all.positional(0)?;
    let empty = asked.value.is_null() || asked.value.as_str() == Some("");
    let region = if empty { own } else { asked }.text()?;
    let zones = ["a", "b", "c"].map(|letter| concatenated(&[&*region, letter], budget));
    gather(zones).map(Value::from)
}
