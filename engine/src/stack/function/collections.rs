//! The functions of lists and maps.

use std::borrow::Cow;
use std::collections::BTreeMap;

use stepclock_resources::resource::{Data, Map, Value};

use super::argument::{Argument, Stop, gather};
use crate::stack::budget::Budget;
use crate::stack::wording::{described, suggestion};

const DEFAULT_VALUE: &str = "DefaultValue";

/// A negative index counts from the end.
pub(super) fn item_at(items: &[Value], index: i64) -> Option<&Value> {
    let from_end = if index < 0 { items.len() as i64 } else { 0 };
    items.get(usize::try_from(index + from_end).ok()?)
}

/// The part of `value` that keys and indexes lead to, if there is one.
pub(in crate::stack) fn select_path(mut value: &Value, path: &[Value]) -> Option<Value> {
    for step in path {
        value = match value.data() {
            _ if value.is_unknown() || step.is_unknown() => return Some(Value::UNKNOWN),
            Data::Map(map) => map.get(&step.text()?)?,
            Data::List(items) => item_at(items, step.text()?.trim().parse().ok()?)?,
            _ => return None,
        };
    }
    Some(value.clone().secret_if(path.iter().any(Value::is_secret)))
}

pub(super) fn concat(all: Argument<'_>) -> Result<Value, Stop> {
    let ([], lists) = all.positional(usize::MAX)?;
    let lists = gather(lists.into_iter().map(Argument::list))?;
    Ok(lists.into_iter().flatten().cloned().collect())
}

pub(super) fn merge(all: Argument<'_>) -> Result<Value, Stop> {
    let ([], maps) = all.positional(usize::MAX)?;
    let maps = gather(maps.into_iter().map(Argument::map_or_null))?;
    let entries = maps.into_iter().flat_map(Map::iter);
    Ok(entries
        .map(|(key, value)| (key, value.clone()))
        .collect::<Map>()
        .into())
}

/// `map_replace`. A value is replaced if it is a scalar whose text is a key of `values`.
pub(super) fn replace_in_map(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([input, replacements], _) = all.positional(0)?;
    if !replacements.value.is_null() {
        let [] = replacements.named([], &["keys", "values"])?;
    }
    let table = |name| {
        let given = replacements
            .get(name)
            .map_or(const { &Value::NULL }, |it| it.value);
        replacements.part(given).map_or_null()
    };
    let input = input.map_or_null()?;
    let keys = table("keys")?;
    let values = table("values")?;
    let mut output = Map::new();
    let mut has_secret_key = false;
    for (old_key, old_value) in input.iter() {
        let mut key = Cow::Borrowed(old_key);
        if let Some(new) = keys.get(old_key).filter(|new| !new.is_null()) {
            key = replacements.part(new).text()?;
            has_secret_key |= new.is_secret();
            if (key != old_key && input.contains_key(&key)) || output.contains_key(&key) {
                return Err(
                    replacements.bad(format!("the key {} would be there twice", described(new)))
                );
            }
        }
        let value = match old_value.text().and_then(|text| values.get(&text)) {
            Some(new) => new.clone().secret_if(old_value.is_secret()),
            None => old_value.clone(),
        };
        budget.take(&value, 0)?;
        output.insert(key, value);
    }
    Ok(Value::from(output).secret_if(has_secret_key))
}

/// As in Heat, what is not there is the empty string, and a string is read as JSON.
pub(super) fn select(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let ([key, from], _) = all.positional(0)?;
    let collection = match from.value.as_str() {
        Some("") => Value::NULL,
        Some(text) => {
            let json = serde_json::from_str::<serde_json::Value>(text);
            let json = json.map_err(|_| from.expected("a list or a map"))?;
            let parsed = Value::from(json).secret_if(from.value.is_secret());
            budget.take(&parsed, 0)?;
            parsed
        }
        None => from.value.clone(),
    };
    let found = match collection.data() {
        Data::Null => None,
        Data::List(items) => item_at(items, key.index()?),
        Data::Map(map) => map.get(&key.text()?),
        _ => return Err(from.expected("a list or a map")),
    };
    let found = found.cloned().unwrap_or_else(|| "".into());
    Ok(found.secret_if(key.value.is_secret()))
}

pub(super) fn find_in_map(
    all: Argument<'_>,
    mappings: &Map,
    budget: &mut Budget,
) -> Result<Value, Stop> {
    fn find<'a>(map: &'a Map, key: Argument<'_>, what: &str) -> Result<&'a Value, Stop> {
        let name = key.text()?;
        map.get(&name).ok_or_else(|| {
            let advice = suggestion(if key.value.is_secret() { "" } else { &name }, map.keys());
            key.bad(format!("unknown {what} {}{advice}", described(key.value)))
        })
    }
    let ([name, first, second], last) = all.positional(1)?;
    let fallback = last.first();
    if let Some(fallback) = fallback {
        let [] = fallback.named([], &[DEFAULT_VALUE])?;
    }
    let mapping = name.part(find(mappings, name, "mapping")?).map()?;
    let found =
        find(mapping, first, "key").and_then(|row| find(first.part(row).map()?, second, "key"));
    let found = match (found, fallback) {
        // The default is not there if it is `AWS::NoValue`.
        (Err(Stop::Bad(..)), Some(fallback)) => {
            fallback.get(DEFAULT_VALUE).ok_or(Stop::Absent)?.value
        }
        (found, _) => found?,
    };
    budget.take(found, 0)?;
    Ok(found.clone().secret_if(all.value.has_secret()))
}

/// From `[".member.0.Name=a", ".member.0.Value=b"]` to `{a: b}`.
pub(super) fn members_to_map(all: Argument<'_>) -> Result<Value, Stop> {
    let ([key_field, value_field, list], _) = all.positional(0)?;
    let (key_field, value_field) = (key_field.text()?, value_field.text()?);
    let lines = gather(list.list()?.iter().map(|line| list.part(line).text()))?;
    let mut members = BTreeMap::<u64, (Option<&str>, Option<&str>)>::new();
    for line in &lines {
        let (path, text) = line.split_once('=').ok_or(Stop::Usage)?;
        let path = path
            .strip_prefix(".member.")
            .and_then(|rest| rest.split_once('.'));
        if let Some((number, field)) = path
            && let Ok(number) = number.parse()
        {
            let member = members.entry(number).or_default();
            if field == key_field {
                member.0 = Some(text);
            } else if field == value_field {
                member.1 = Some(text);
            }
        }
    }
    let pairs = members
        .into_values()
        .filter_map(|(key, value)| Some((key?, Value::from(value?))));
    Ok(pairs.collect::<Map>().into())
}
