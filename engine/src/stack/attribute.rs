//! `get_attr`.

use stepclock_resources::resource::{Map, Value};

use super::function::select_path;
use super::position::Span;
use super::report::Report;
use super::template::Kind;
use super::wording::described;

/// Gives one attribute of the resource, by name.
type Read<'a> = dyn Fn(&str) -> Option<Value> + 'a;

/// `steps` are the name of an attribute and a path into it. With none, it gives all attributes.
pub(super) fn get(
    kind: &Kind,
    read: &Read<'_>,
    steps: &[Value],
    span: Span,
    report: &mut Report,
) -> Value {
    let Some((first, path)) = steps.split_first() else {
        let names = kind.attributes().into_iter();
        return names
            .map(|name| (name, whole(kind, read, name)))
            .collect::<Map>()
            .into();
    };
    let Some(name) = first.text() else {
        if !first.is_unknown() {
            report.error(
                span,
                format!("an attribute is named by text, not {}", described(first)),
            );
        }
        return Value::UNKNOWN;
    };
    if kind.has_attribute(&name)
        && !(is_group(kind) && kind.is_open() && name.starts_with("resource."))
    {
        return select(kind, &name, &whole(kind, read, &name), path);
    }
    if let Kind::Group(member) = kind
        && let Some(rest) = name.strip_prefix("resource.")
    {
        return of_member(member, read, rest, path, span, report);
    }
    let shown = if first.is_secret() {
        Value::MASK
    } else {
        &name
    };
    let owner = format!(" for {}", kind.name());
    report.unknown(span, ("attribute", shown, &owner), kind.attributes());
    Value::UNKNOWN
}

fn is_group(kind: &Kind) -> bool {
    matches!(kind, Kind::Group(_))
}

fn whole(kind: &Kind, read: &Read<'_>, name: &str) -> Value {
    let nulls = || Some(read("refs")?.parts().map(|_| Value::NULL).collect());
    read(name)
        .or_else(|| is_group(kind).then(nulls)?)
        .unwrap_or_default()
}

/// In an attribute that a group gathers from its members, the path applies to each of them.
fn select(kind: &Kind, name: &str, value: &Value, path: &[Value]) -> Value {
    match (kind, value.as_list()) {
        (Kind::Group(member), Some(each)) if name != "refs" && !path.is_empty() => each
            .iter()
            .map(|value| select(member, name, value, path))
            .collect(),
        _ => select_path(value, path).unwrap_or_default(),
    }
}

/// `resource.2` is the reference of a group's member, and `resource.2.name` its attribute.
fn of_member(
    member: &Kind,
    read: &Read<'_>,
    rest: &str,
    path: &[Value],
    span: Span,
    report: &mut Report,
) -> Value {
    let (index, name) = rest
        .split_once('.')
        .map_or((rest, None), |(index, name)| (index, Some(name)));
    // A group that has had members removed has gaps in its numbers.
    let references = read("refs_map").unwrap_or_default();
    let place = index.parse::<usize>().ok().and_then(|number| {
        let name = number.to_string();
        match references.as_map() {
            Some(references) => references.keys().position(|key| key == name),
            None => Some(number),
        }
    });
    let read = |name: &str| select_path(&read(name)?, &[place?.into()]);
    let Some(reference) = read("refs") else {
        report.error(
            span,
            format!("the group has no member {}", described(&index.into())),
        );
        return Value::UNKNOWN;
    };
    let steps: Vec<_> = name
        .map(Value::from)
        .into_iter()
        .chain(path.iter().cloned())
        .collect();
    if steps.is_empty() {
        return reference;
    }
    get(member, &read, &steps, span, report)
}
