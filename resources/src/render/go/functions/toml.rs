//! Writes TOML as consul-template does.

use super::Returned;
use super::text::trim_space;
use crate::render::go::budget::{Output, deeper};
use crate::render::go::format::{self, shortest};
use crate::render::go::value::Value;

pub(super) fn encode(value: &Value) -> Returned {
    let mut output = Output::default();
    if is_table(value) {
        table(value, &[], &mut output)?;
    } else {
        inline(value, 0, &mut output)?;
    }
    Ok(trim_space(&output.into_bytes()).into())
}

fn is_table(value: &Value) -> bool {
    matches!(value, Value::Map(_) | Value::Struct(_))
}

fn is_list_of_tables(value: &Value) -> bool {
    matches!(value, Value::List(list) if !list.items.is_empty() && list.items.iter().all(is_table))
}

/// Each key as it is written, with its value. What is nil is left out.
fn entries(value: &Value) -> Result<Vec<(String, Value)>, String> {
    let mut entries = Vec::new();
    match value {
        Value::Struct(inner) => entries.extend(
            inner
                .fields
                .iter()
                .map(|(field, item)| (field.name.to_owned(), item.clone())),
        ),
        _ => {
            for (key, item) in value.as_map()?.snapshot() {
                let key = Value::from(key).text()?.into_owned();
                let is_bare = !key.is_empty()
                    && key
                        .chars()
                        .all(|it| it.is_ascii_alphanumeric() || "_-".contains(it));
                entries.push((if is_bare { key } else { quoted(&key) }, item));
            }
        }
    }
    entries.retain(|(_, item)| match item {
        Value::List(list) => !list.is_nil,
        Value::Map(map) => !map.is_nil,
        other => !matches!(other, Value::Nil | Value::NilPointer),
    });
    // The plain values come before the tables.
    entries.sort_by_key(|(_, item)| is_table(item) || is_list_of_tables(item));
    Ok(entries)
}

fn table(value: &Value, path: &[String], output: &mut Output) -> Result<(), String> {
    deeper(path.len())?;
    let indent = "  ".repeat(path.len());
    for (key, item) in entries(value)? {
        let inner = [path, std::slice::from_ref(&key)].concat();
        if is_table(&item) {
            output.push(if path.is_empty() && !output.is_empty() {
                "\n"
            } else {
                ""
            })?;
            output.push(format!("{indent}[{}]\n", inner.join(".")))?;
            table(&item, &inner, output)?;
        } else if is_list_of_tables(&item) {
            for member in item.items()? {
                output.push(format!("\n{indent}[[{}]]\n", inner.join(".")))?;
                table(member, &inner, output)?;
            }
        } else {
            output.push(format!("{indent}{key} = "))?;
            inline(&item, path.len(), output)?;
            output.push("\n")?;
        }
    }
    Ok(())
}

fn inline(value: &Value, depth: usize, output: &mut Output) -> Result<(), String> {
    let gap = |place: usize| if place == 0 { "" } else { ", " };
    match value {
        Value::Nil | Value::NilPointer => Err("TOML has no null".into()),
        Value::Text(bytes) => output.push(quoted(&String::from_utf8_lossy(bytes))),
        Value::Float(number) => {
            let text = shortest(*number).to_lowercase();
            output.push(if text.contains(['.', 'e', 'n']) {
                text
            } else {
                text + ".0"
            })
        }
        Value::List(list) => {
            output.push("[")?;
            for (place, item) in list.items.iter().enumerate() {
                output.push(gap(place))?;
                inline(item, deeper(depth)?, output)?;
            }
            output.push("]")
        }
        Value::Map(_) | Value::Struct(_) => {
            output.push("{")?;
            for (place, (key, item)) in entries(value)?.iter().enumerate() {
                output.push(format!("{}{key} = ", gap(place)))?;
                inline(item, deeper(depth)?, output)?;
            }
            output.push("}")
        }
        _ => format::show(value, output),
    }
}

/// TOML's strings are JSON's, but for DEL.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\x7f', "\\u007f")
}
