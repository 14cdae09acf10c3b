//! Says, for the history, how the inputs of a resource change.

use stepclock_resources::resource::{Data, Map, Value};

use crate::journal::Journal;
use crate::stack::shortened;
use crate::state::Inputs;

/// How many changes of one step are listed.
const MAX_CHANGES: usize = 20;

/// How many characters of two long texts are shown before the first that differs.
const CONTEXT: usize = 20;

/// A line for each part of the properties that differs, such as `env.PORT: 80 -> 8080`.
pub(super) fn describe(journal: &Journal, old: &Inputs, new: &Inputs) -> Vec<String> {
    let mut parts = Vec::new();
    compare_maps("", &old.props, &new.props, &mut parts);
    let mut lines = Vec::new();
    for Part { name, old, new } in parts.iter().take(MAX_CHANGES) {
        let [old, new] = from_first_difference(&shown(journal, *old), &shown(journal, *new));
        lines.push(format!(
            "{}: {old} -> {new}",
            shortened(&journal.masked(name))
        ));
    }
    if parts.len() > MAX_CHANGES {
        lines.push(format!("and {} more", parts.len() - MAX_CHANGES));
    }
    if lines.is_empty() && old.fingerprint != new.fingerprint {
        lines.push("its inputs have changed".to_owned());
    }
    lines
}

struct Part<'a> {
    name: String,
    old: Option<&'a Value>,
    new: Option<&'a Value>,
}

fn compare_maps<'a>(prefix: &str, old: &'a Map, new: &'a Map, parts: &mut Vec<Part<'a>>) {
    for key in new
        .keys()
        .chain(old.keys().filter(|key| !new.contains_key(key)))
    {
        let part = Part {
            name: format!("{prefix}{key}"),
            old: old.get(key),
            new: new.get(key),
        };
        compare(part, parts);
    }
}

fn compare<'a>(part: Part<'a>, parts: &mut Vec<Part<'a>>) {
    if part.old == part.new {
        return;
    }
    // Even the keys and the length of a secret are secret.
    let open = |value: Option<&'a Value>| value.filter(|it| !it.is_secret()).map(Value::data);
    match (open(part.old), open(part.new)) {
        (Some(Data::Map(old)), Some(Data::Map(new))) => {
            compare_maps(&format!("{}.", part.name), old, new, parts)
        }
        (Some(Data::List(old)), Some(Data::List(new))) if old.len() == new.len() => {
            for (place, (old, new)) in old.iter().zip(new.iter()).enumerate() {
                let item = Part {
                    name: format!("{}.{place}", part.name),
                    old: Some(old),
                    new: Some(new),
                };
                compare(item, parts);
            }
        }
        _ => parts.push(part),
    }
}

fn shown(journal: &Journal, value: Option<&Value>) -> String {
    match value {
        Some(value) => journal.masked(&value.masked().to_string()),
        None => "(none)".to_owned(),
    }
}

fn from_first_difference(old: &str, new: &str) -> [String; 2] {
    let common = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count();
    let is_long = [old, new].iter().any(|text| shortened(text) != *text);
    [old, new].map(|text| {
        if is_long && common > CONTEXT {
            format!(
                "...{}",
                shortened(&String::from_iter(text.chars().skip(common - CONTEXT)))
            )
        } else {
            shortened(text)
        }
    })
}
