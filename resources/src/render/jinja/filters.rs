//! The filters that config files need, beside those of MiniJinja.

use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Environment, Error, Value};
use serde_json::Value as Json;

use super::invalid;
use crate::render::reads::out_of_room;
use crate::render::{MAX_TEXT_BYTES, go, pattern};

pub(super) fn add(environment: &mut Environment<'_>) {
    environment.add_filter("fromjson", |text: &str| {
        let json = serde_json::from_str::<Json>(text).map_err(|error| error.to_string());
        named("fromjson", json.map(|json| Value::from(Serde(json))))
    });
    environment.add_filter("fromyaml", |text: &str| {
        named(
            "fromyaml",
            go::yaml_as_json(text).map(|json| Value::from(Serde(json))),
        )
    });
    environment.add_filter("toyaml", |value: Value| {
        let json = serde_json::to_value(value).map_err(|error| error.to_string());
        named("toyaml", json.and_then(|json| go::json_as_yaml(&json)))
    });
    environment.add_filter("b64encode", |text: &str| {
        if text.len() > MAX_TEXT_BYTES {
            return Err(invalid(out_of_room()));
        }
        Ok(BASE64_STANDARD.encode(text))
    });
    environment.add_filter("b64decode", |text: &str| {
        named("b64decode", from_base64(text))
    });
    environment.add_filter(
        "regex_replace",
        |text: &str, written: &str, replacement: &str| {
            named("regex_replace", replace(text, written, replacement))
        },
    );
    environment.add_filter("regex_search", |text: &str, written: &str| {
        let regex = named("regex_search", pattern::compile(written))?;
        Ok::<_, Error>(
            regex
                .find(text)
                .and_then(|found| text.get(found.range()))
                .map(str::to_owned),
        )
    });
    environment.add_filter("regex_findall", |text: &str, written: &str| {
        named("regex_findall", find_all(text, written))
    });
}

fn named<T>(filter: &str, result: Result<T, String>) -> Result<T, Error> {
    result.map_err(|reason| invalid(format!("{filter}: {reason}")))
}

fn from_base64(text: &str) -> Result<String, String> {
    let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
    String::from_utf8(bytes.map_err(|_| "it is not base64")?)
        .map_err(|_| "what it holds is not UTF-8".into())
}

/// As in Python, `\1` in the replacement stands for a group, and `$` is itself.
fn replace(text: &str, written: &str, replacement: &str) -> Result<String, String> {
    let mut translated = String::new();
    let mut characters = replacement.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = characters
            .next_if(|next| character == '\\' && (next.is_ascii_digit() || *next == '\\'));
        match (character, escaped) {
            (_, Some('\\')) => translated.push('\\'),
            (_, Some(group)) => translated += &format!("${{{group}}}"),
            ('$', None) => translated += "$$",
            (_, None) => translated.push(character),
        }
    }
    let replaced = pattern::replace_all(
        &pattern::compile(written)?,
        text.as_bytes(),
        translated.as_bytes(),
    )?;
    Ok(String::from_utf8_lossy(&replaced).into_owned())
}

/// As in Python, each is the whole match, its one group, or a list of its groups.
fn find_all(text: &str, written: &str) -> Result<Vec<Value>, String> {
    let regex = pattern::compile(written)?;
    let mut all = Vec::new();
    let mut weight = 0;
    for captures in regex.captures_iter(text) {
        let groups = captures.iter().map(|span| {
            span.and_then(|span| text.get(span.range()))
                .unwrap_or_default()
        });
        let groups = Vec::from_iter(groups);
        weight += groups
            .iter()
            .map(|group| group.len() + size_of::<Value>())
            .sum::<usize>();
        if weight > MAX_TEXT_BYTES {
            return Err(out_of_room());
        }
        all.push(match groups[..] {
            [only] | [_, only] => Value::from(only),
            _ => groups.iter().skip(1).copied().map(Value::from).collect(),
        });
    }
    Ok(all)
}
