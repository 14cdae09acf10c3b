//! The functions for text. Each takes its text last, so that it can be piped.

use memchr::memmem;

use super::Function::{self, Any, One, Three, Two};
use super::{Returned, exactly};
use crate::render::go::budget::{Output, check_length};
use crate::render::go::context::Context;
use crate::render::go::value::Value;
use crate::render::pattern;

/// A search costs a unit for so many bytes of its text.
const SEARCHED_BYTES_PER_UNIT: usize = 8;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "toLower" => One(|text| change_case(text, char::to_lowercase)),
        "toUpper" => One(|text| change_case(text, char::to_uppercase)),
        "toTitle" => One(title),
        "trimSpace" => One(|text| Ok(trim_space(text.bytes()?).into())),
        "trim" => Two(|set, text| {
            let set = set.text()?;
            Ok(text.text()?.trim_matches(|it| set.contains(it)).into())
        }),
        "trimPrefix" => Two(|start, text| {
            Ok(text
                .bytes()?
                .strip_prefix(start.bytes()?)
                .unwrap_or(text.bytes()?)
                .into())
        }),
        "trimSuffix" => Two(|end, text| {
            Ok(text
                .bytes()?
                .strip_suffix(end.bytes()?)
                .unwrap_or(text.bytes()?)
                .into())
        }),
        "indent" => Two(indent),
        "join" => Two(join),
        "split" => Two(|separator, text| {
            Ok(Value::list(
                split_trimmed(text, separator)?.into_iter().map(Value::from),
            ))
        }),
        "splitToMap" => Three(split_to_map),
        "replaceAll" => Three(replace_all),
        "regexMatch" => Any(regex_match),
        "regexReplaceAll" => Any(regex_replace_all),
        _ => return None,
    })
}

/// Go maps each character by itself, and to one other at most.
fn change_case<I: ExactSizeIterator<Item = char>>(text: &Value, change: fn(char) -> I) -> Returned {
    let changed = |character| {
        Some(change(character))
            .filter(|it| it.len() == 1)
            .and_then(|mut it| it.next())
            .unwrap_or(character)
    };
    Ok(String::from_iter(text.text()?.chars().map(changed)).into())
}

fn title(text: &Value) -> Returned {
    let mut titled = String::new();
    let mut is_in_word = false;
    for character in text.text()?.chars() {
        if character.is_alphabetic() && !is_in_word {
            titled.extend(character.to_uppercase());
        } else {
            titled.push(character);
        }
        let continues = character.is_numeric() || "_'’.:".contains(character);
        is_in_word = character.is_alphabetic() || (is_in_word && continues);
    }
    Ok(titled.into())
}

pub(super) fn trim_space(bytes: &[u8]) -> &[u8] {
    str::from_utf8(bytes).map_or(bytes.trim_ascii(), |text| text.trim().as_bytes())
}

fn indent(count: &Value, text: &Value) -> Returned {
    let count =
        usize::try_from(count.integer()?).map_err(|_| "the number of spaces is negative")?;
    let mut output = Output::default();
    for line in text.bytes()?.split_inclusive(|&byte| byte == b'\n') {
        output.repeat(b' ', if line == b"\n" { 0 } else { count })?;
        output.push(line)?;
    }
    Ok(output.into_bytes().into())
}

fn joined<'a>(
    parts: impl IntoIterator<Item = Result<&'a [u8], String>>,
    separator: &[u8],
) -> Returned {
    let mut output = Output::default();
    for (place, part) in parts.into_iter().enumerate() {
        output.push(if place == 0 { &[] } else { separator })?;
        output.push(part?)?;
    }
    Ok(output.into_bytes().into())
}

fn join(separator: &Value, list: &Value) -> Returned {
    joined(list.items()?.iter().map(Value::bytes), separator.bytes()?)
}

/// An empty separator is between any two characters.
pub(super) fn split<'a>(text: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    if separator.is_empty() {
        return text.chunk_by(|_, next| next & 0xc0 == 0x80).collect();
    }
    let mut parts = Vec::new();
    let mut start = 0;
    for end in memmem::find_iter(text, separator) {
        parts.push(&text[start..end]);
        start = end + separator.len();
    }
    parts.push(&text[start..]);
    parts
}

fn split_trimmed<'a>(text: &'a Value, separator: &Value) -> Result<Vec<&'a [u8]>, String> {
    let parts = match trim_space(text.bytes()?) {
        [] => Vec::new(),
        text => split(text, separator.bytes()?),
    };
    // Each part is to become a value of its own.
    check_length(parts.len() * 8)?;
    Ok(parts)
}

fn split_to_map(between_pairs: &Value, inside_pair: &Value, text: &Value) -> Returned {
    let inside = inside_pair.bytes()?;
    let entry = |pair: &[u8]| {
        let end = memmem::find(pair, inside)?;
        Some((pair[..end].into(), pair[end + inside.len()..].into()))
    };
    Ok(Value::map(
        split_trimmed(text, between_pairs)?
            .into_iter()
            .filter_map(entry),
        "".into(),
    ))
}

fn replace_all(old: &Value, new: &Value, text: &Value) -> Returned {
    let mut parts = split(text.bytes()?, old.bytes()?);
    if old.bytes()?.is_empty() {
        parts.insert(0, &[]);
        parts.push(&[]);
    }
    joined(parts.into_iter().map(Ok), new.bytes()?)
}

fn regex_match(context: &mut Context<'_>, arguments: &[Value]) -> Returned {
    let [written, text] = exactly(arguments)?;
    context
        .budget
        .spend(text.bytes()?.len() / SEARCHED_BYTES_PER_UNIT)?;
    Ok(context
        .pattern(&written.text()?)?
        .is_match(text.bytes()?)
        .into())
}

fn regex_replace_all(context: &mut Context<'_>, arguments: &[Value]) -> Returned {
    let [written, replacement, text] = exactly(arguments)?;
    context
        .budget
        .spend(text.bytes()?.len() / SEARCHED_BYTES_PER_UNIT)?;
    let regex = context.pattern(&written.text()?)?;
    Ok(pattern::replace_all(&regex, text.bytes()?, replacement.bytes()?)?.into())
}
