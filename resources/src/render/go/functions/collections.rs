//! The functions for lists and maps.

use std::collections::BTreeMap;
use std::rc::Rc;

use memchr::memmem;

use super::Function::{self, Any, One, Two};
use super::text::split;
use super::{Returned, exactly, wrong_count};
use crate::render::go::budget::deeper;
use crate::render::go::context::Context;
use crate::render::go::value::{Map, MapKey, Struct, Value};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "in" => Two(|whole, part| Ok(has(whole, part).into())),
        "contains" => Two(|part, whole| Ok(has(whole, part).into())),
        "containsAll" => {
            Any(|context, arguments| Ok((!found(context, arguments)?.contains(&false)).into()))
        }
        "containsAny" => {
            Any(|context, arguments| Ok(found(context, arguments)?.contains(&true).into()))
        }
        "containsNone" => {
            Any(|context, arguments| Ok((!found(context, arguments)?.contains(&true)).into()))
        }
        "containsNotAll" => {
            Any(|context, arguments| Ok(found(context, arguments)?.contains(&false).into()))
        }
        "loop" => Any(|_, arguments| numbers(arguments)),
        "byKey" => One(by_key),
        "byTag" => One(|list| {
            group(list, |item| {
                item.field("Tags")?
                    .items()?
                    .iter()
                    .map(Value::as_key)
                    .collect()
            })
        }),
        "byPort" => One(|list| group(list, |item| Ok(vec![item.field("Port")?.as_key()?]))),
        "byMeta" => {
            Two(|names, list| group(list, |item| Ok(vec![meta_key(&names.text()?, item)?])))
        }
        "explode" => One(|pairs| {
            let entry =
                |pair: &Value| Ok((pair.field("Key")?.clone(), pair.field("Value")?.clone()));
            explode(pairs.items()?.iter().map(entry))
        }),
        "explodeMap" => One(|map| {
            explode(
                map.as_map()?
                    .snapshot()
                    .into_iter()
                    .map(|(key, value)| Ok((key.into(), value))),
            )
        }),
        "mergeMap" => Any(|context, arguments| merge_maps(context, arguments, false)),
        "mergeMapWithOverride" => Any(|context, arguments| merge_maps(context, arguments, true)),
        "scratch" => Any(|_, arguments| exactly::<0>(arguments).map(|_| Value::Scratch)),
        _ => return None,
    })
}

fn has(whole: &Value, part: &Value) -> bool {
    let is_same = |item: &Value| match (item, part) {
        (Value::Int(left), Value::Int(right)) => left == right,
        (Value::Float(left), Value::Float(right)) => left == right,
        (Value::Text(left), Value::Text(right)) | (Value::Number(left), Value::Number(right)) => {
            left == right
        }
        _ => false,
    };
    match (whole, part) {
        (Value::List(list), _) => list.items.iter().any(is_same),
        (Value::Text(whole), Value::Text(part)) => memmem::find(whole, part).is_some(),
        _ => false,
    }
}

/// Whether the second argument has each item of the first.
fn found(context: &mut Context<'_>, arguments: &[Value]) -> Result<Vec<bool>, String> {
    let [parts, whole] = exactly(arguments)?;
    context.budget.spend_on_bytes(
        parts
            .items()?
            .len()
            .saturating_mul(whole.len().unwrap_or(0)),
    )?;
    Ok(parts.items()?.iter().map(|part| has(whole, part)).collect())
}

fn numbers(arguments: &[Value]) -> Returned {
    let bound = |value: &Value| match value {
        Value::Text(bytes) | Value::Number(bytes) => super::numbers::parse(bytes, "an integer"),
        _ => value.integer(),
    };
    match arguments {
        [end] => Ok(Value::Numbers(0, bound(end)?)),
        [start, end] => Ok(Value::Numbers(bound(start)?, bound(end)?)),
        _ => Err(wrong_count(arguments)),
    }
}

fn group(list: &Value, keys_of: impl Fn(&Value) -> Result<Vec<MapKey>, String>) -> Returned {
    let mut groups = BTreeMap::<MapKey, Vec<Value>>::new();
    for item in list.items()? {
        for key in keys_of(item)? {
            groups.entry(key).or_default().push(item.clone());
        }
    }
    Ok(Value::map(
        groups
            .into_iter()
            .map(|(key, items)| (key, Value::list(items))),
        Value::nil_list(),
    ))
}

/// `names` is like `zone,rank|int`.
fn meta_key(names: &str, instance: &Value) -> Result<MapKey, String> {
    let meta = instance.field("ServiceMeta")?.as_map()?;
    let mut parts = Vec::new();
    for written in names.split(',') {
        let name = written.trim_end_matches("|int");
        let value = meta
            .get(&name.as_bytes().into())
            .unwrap_or_else(|| "".into());
        let part = match value.text()? {
            _ if name != written => format!(
                "{:05}",
                super::numbers::parse::<i64>(value.bytes()?, "an integer")?
            ),
            text if text.is_empty() => format!("_no_{name}_"),
            text => text.into_owned(),
        };
        parts.push(part.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_"));
    }
    Ok(parts.join("_").as_bytes().into())
}

/// Groups pairs by their first folder, which their keys then lack.
fn by_key(pairs: &Value) -> Returned {
    let mut folders = BTreeMap::<MapKey, Vec<(MapKey, Value)>>::new();
    for pair in pairs.items()? {
        let key = pair.field("Key")?.bytes()?;
        let (Value::Struct(old), Some(slash)) = (pair, memchr::memchr(b'/', key)) else {
            continue;
        };
        let rest = &key[slash + 1..];
        let fields = old.fields.iter().map(|(field, value)| {
            (
                *field,
                if field.name == "Key" {
                    rest.into()
                } else {
                    value.clone()
                },
            )
        });
        let new = Struct {
            type_name: old.type_name,
            fields: fields.collect(),
        };
        if !rest.is_empty() {
            folders
                .entry(key[..slash].into())
                .or_default()
                .push((rest.into(), Value::Struct(Rc::new(new))));
        }
    }
    let folders = folders
        .into_iter()
        .map(|(name, pairs)| (name, Value::map(pairs, Value::NilPointer)));
    Ok(Value::map(folders, Value::nil_map(Value::NilPointer)))
}

/// Makes maps inside maps of keys that have slashes.
fn explode(entries: impl Iterator<Item = Result<(Value, Value), String>>) -> Returned {
    let top = Map::new([], Value::Nil);
    for entry in entries {
        let (path, value) = entry?;
        let mut parts = split(path.bytes()?, b"/");
        let name = parts.pop().unwrap_or_default();
        let mut map = top.clone();
        let mut depth = 0;
        for folder in parts {
            depth = deeper(depth)?;
            let inner = match map.get(&folder.into()) {
                // A copy, since the map may be one that the template has been given.
                Some(Value::Map(inner)) if Rc::strong_count(&inner) > 2 => {
                    Map::new(inner.snapshot(), Value::Nil)
                }
                Some(Value::Map(inner)) => inner,
                Some(_) => {
                    return Err(format!(
                        "{:?} has a value, and keys under it too",
                        String::from_utf8_lossy(folder)
                    ));
                }
                None => Map::new([], Value::Nil),
            };
            map.insert(folder.into(), Value::Map(inner.clone()));
            map = inner;
        }
        if !name.is_empty() {
            map.insert(name.into(), value);
        }
    }
    Ok(Value::Map(top))
}

fn merge_maps(context: &mut Context<'_>, arguments: &[Value], overrides: bool) -> Returned {
    let [target, source] = exactly(arguments)?;
    let as_map = |value: &Value| match value {
        Value::Nil => Ok(Map::new([], Value::Nil)),
        _ => value.as_map().cloned(),
    };
    let target = as_map(target)?;
    merge(context, &target, &*as_map(source)?, overrides, 0)?;
    Ok(Value::Map(target))
}

/// As in consul-template, it changes `target` itself.
fn merge(
    context: &mut Context<'_>,
    target: &Rc<Map>,
    source: &Map,
    overrides: bool,
    depth: usize,
) -> Result<(), String> {
    context.note_change(target);
    for (key, new) in source.snapshot() {
        context.budget.spend(1)?;
        match (target.get(&key), &new) {
            (Some(Value::Map(old)), Value::Map(new)) => {
                merge(context, &old, new, overrides, deeper(depth)?)?
            }
            (Some(old), _) if old.is_true() && !overrides => {}
            (_, Value::Nil) if !overrides => {}
            _ => target.insert(key, new),
        }
    }
    Ok(())
}
