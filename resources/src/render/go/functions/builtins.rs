//! The functions that every Go template has.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Function::{self, Any, One, Two};
use super::{Returned, wrong_count};
use crate::render::go::budget::Output;
use crate::render::go::format::{self, is_printable};
use crate::render::go::value::Value;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        // The executor has these, and calls on here only if their arguments are wrong.
        "and" | "or" | "executeTemplate" => Any(|_, arguments| Err(wrong_count(arguments))),
        "not" => One(|value| Ok((!value.is_true()).into())),
        "len" => One(len),
        "index" => Any(|_, arguments| index(arguments)),
        "slice" => Any(|_, arguments| slice(arguments)),
        "eq" => Any(|_, arguments| equals_any(arguments)),
        "ne" => Two(|left, right| Ok((!equals(left, right)?).into())),
        "lt" => Two(|left, right| Ok((order(left, right)? == Some(Ordering::Less)).into())),
        "le" => Two(|left, right| Ok(order(left, right)?.is_some_and(Ordering::is_le).into())),
        "gt" => Two(|left, right| Ok((!order(left, right)?.is_some_and(Ordering::is_le)).into())),
        "ge" => Two(|left, right| Ok((order(left, right)? != Some(Ordering::Less)).into())),
        "print" => Any(|_, arguments| Ok(format::print(arguments, false)?.into())),
        "println" => Any(|_, arguments| Ok(format::print(arguments, true)?.into())),
        "printf" => Any(|_, arguments| match arguments {
            [written, values @ ..] => Ok(format::printf(&written.text()?, values)?.into()),
            [] => Err(wrong_count(arguments)),
        }),
        "html" => Any(|_, arguments| escape(arguments, for_html)),
        "js" => Any(|_, arguments| escape(arguments, for_javascript)),
        "urlquery" => Any(|_, arguments| escape(arguments, for_query)),
        _ => return None,
    })
}

fn len(value: &Value) -> Returned {
    let length = value
        .len()
        .ok_or_else(|| value.mismatch("a string, a list or a map"))?;
    Ok(Value::Int(length.try_into().unwrap_or(i64::MAX)))
}

/// A place from 0 up to `end`, which is not included.
fn place(value: &Value, end: usize) -> Result<usize, String> {
    let number = value.integer()?;
    usize::try_from(number)
        .ok()
        .filter(|it| *it < end)
        .ok_or_else(|| format!("{number} is out of range"))
}

fn index(arguments: &[Value]) -> Returned {
    let (whole, keys) = arguments
        .split_first()
        .ok_or_else(|| wrong_count(arguments))?;
    keys.iter()
        .try_fold(whole.clone(), |whole, key| match &whole {
            Value::List(list) => Ok(list.items[place(key, list.items.len())?].clone()),
            Value::Text(bytes) => Ok(Value::Uint(bytes[place(key, bytes.len())?].into())),
            Value::Map(map) => Ok(map.get(&key.as_key()?).unwrap_or_else(|| map.zero.clone())),
            _ => Err(whole.mismatch("a list, a map or a string")),
        })
}

fn slice(arguments: &[Value]) -> Returned {
    let (whole, bounds) = arguments
        .split_first()
        .filter(|it| it.1.len() <= 3)
        .ok_or_else(|| wrong_count(arguments))?;
    let length = whole
        .len()
        .ok_or_else(|| whole.mismatch("a string or a list"))?;
    let bound = |at: usize, default| {
        bounds
            .get(at)
            .map_or(Ok(default), |it| place(it, length + 1))
    };
    let part = bound(0, 0)?..bound(1, length)?;
    if part.start > part.end {
        return Err(format!("{} is after {}", part.start, part.end));
    }
    match whole {
        Value::Text(bytes) => Ok(bytes[part].into()),
        _ => Ok(Value::list(whole.items()?[part].iter().cloned())),
    }
}

fn incomparable(left: &Value, right: &Value) -> String {
    format!(
        "{} cannot be compared with {}",
        left.type_name(),
        right.type_name()
    )
}

fn order(left: &Value, right: &Value) -> Result<Option<Ordering>, String> {
    let integer = |value: &Value| match *value {
        Value::Int(number) => Some(i128::from(number)),
        Value::Uint(number) => Some(i128::from(number)),
        _ => None,
    };
    match (left, right) {
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (Value::Text(left) | Value::Number(left), Value::Text(right) | Value::Number(right)) => {
            Ok(left.partial_cmp(right))
        }
        _ => {
            let (first, second) = integer(left)
                .zip(integer(right))
                .ok_or_else(|| incomparable(left, right))?;
            Ok(first.partial_cmp(&second))
        }
    }
}

fn equals(left: &Value, right: &Value) -> Result<bool, String> {
    let is_nil = |value: &Value| match value {
        Value::List(list) => list.is_nil,
        Value::Map(map) => map.is_nil,
        other => matches!(other, Value::Nil | Value::NilPointer),
    };
    match (left, right) {
        _ if is_nil(left) || is_nil(right) => Ok(is_nil(left) && is_nil(right)),
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (Value::Struct(left), Value::Struct(right)) => Ok(Rc::ptr_eq(left, right)),
        _ => Ok(order(left, right)? == Some(Ordering::Equal)),
    }
}

fn equals_any(arguments: &[Value]) -> Returned {
    let (first, others) = arguments
        .split_first()
        .filter(|it| !it.1.is_empty())
        .ok_or_else(|| wrong_count(arguments))?;
    for other in others {
        if equals(first, other)? {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

/// `replacement` gives what stands for a character, if it cannot stand for itself.
fn escape(arguments: &[Value], replacement: fn(char) -> Option<String>) -> Returned {
    let shown = |value: &Value| {
        if matches!(value, Value::Nil) {
            "<no value>".into()
        } else {
            value.clone()
        }
    };
    let text = format::print(&Vec::from_iter(arguments.iter().map(shown)), false)?;
    let mut output = Output::default();
    for character in String::from_utf8_lossy(&text).chars() {
        output.push(replacement(character).unwrap_or_else(|| character.into()))?;
    }
    Ok(output.into_bytes().into())
}

fn for_html(character: char) -> Option<String> {
    let entity = match character {
        '\0' => "\u{fffd}",
        '"' => "&#34;",
        '\'' => "&#39;",
        '&' => "&amp;",
        '<' => "&lt;",
        '>' => "&gt;",
        _ => return None,
    };
    Some(entity.to_owned())
}

fn for_javascript(character: char) -> Option<String> {
    match character {
        '\\' | '\'' | '"' => Some(format!("\\{character}")),
        '\x7f' => None,
        _ if "<>&=".contains(character) || !is_printable(character) => {
            Some(format!("\\u{:04X}", u32::from(character)))
        }
        _ => None,
    }
}

fn for_query(character: char) -> Option<String> {
    match character {
        ' ' => Some("+".into()),
        _ if character.is_ascii_alphanumeric() || "-_.~".contains(character) => None,
        _ => Some(
            character
                .to_string()
                .bytes()
                .map(|byte| format!("%{byte:02X}"))
                .collect(),
        ),
    }
}
