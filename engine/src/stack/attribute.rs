//! `get_attr`.

use stepclock_resources::resource::{Map, Value};

use super::evaluate::Facts;
use super::function::select_path;
use super::position::Span;
use super::report::Report;
use super::template::{Kind, Template};
use super::wording::described;

// A nested stack has these beside its attributes. No output has such a name.

/// Of a template: a [description](describe) of each of its resources, by name.
pub(super) const INSIDE: &str = "\0inside";
/// Of a template whose outputs are made by a loop: their names.
pub(super) const NAMES: &str = "\0names";
/// Of a group: the numbers that it leaves out.
pub(super) const REMOVED: &str = "\0removed";

/// Heat asks a cloud for this, and gives null for the types that have none.
const SHOW: &str = "show";

/// Gives one attribute of the resource, by name.
type Read<'a> = dyn Fn(&str) -> Option<Value> + 'a;

/// The names that can be read of one resource, beside those that its kind declares.
pub(super) fn extra_names(kind: &Kind, read: &Read<'_>) -> Vec<String> {
    if let Kind::Leaf(_) = kind {
        return Vec::new();
    }
    let mut names = output_names(kind, read);
    let hidden = [INSIDE, NAMES, REMOVED].into_iter();
    names.extend(
        hidden
            .filter(|name| read(name).is_some())
            .map(str::to_owned),
    );
    names
}

fn output_names(kind: &Kind, read: &Read<'_>) -> Vec<String> {
    let listed = read(NAMES).filter(|_| matches!(kind, Kind::Template(_)));
    let names = listed.iter().flat_map(Value::parts);
    names.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The reference of a resource, and a map of all else that can be read of it.
pub(super) fn describe(kind: &Kind, name: &str, facts: &dyn Facts) -> Value {
    let read = |attribute: &str| facts.attribute(name, attribute);
    let extra = extra_names(kind, &read);
    let names = kind
        .attributes()
        .into_iter()
        .chain(extra.iter().map(String::as_str));
    let attributes: Map = names.filter_map(|it| Some((it, read(it)?))).collect();
    vec![facts.reference(name), attributes.into()].into()
}

/// `steps` are the name of an attribute and a path into it. With none, it gives all attributes.
pub(super) fn get(
    kind: &Kind,
    read: &Read<'_>,
    steps: &[Value],
    span: Span,
    report: &mut Report,
) -> Value {
    let Some((first, path)) = steps.split_first() else {
        return all(kind, read);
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
    if !kind.declares(&name) {
        match (kind, &*name, name.strip_prefix("resource.")) {
            (Kind::Group(member), _, Some(rest)) => {
                return of_member(member, read, rest, path, span, report);
            }
            (Kind::Template(template), _, Some(rest)) => {
                return of_inner(template, read, rest, path, span, report);
            }
            (Kind::Group(member), "attributes", _) => {
                return by_member(member, read, path, span, report);
            }
            (Kind::Group(_), "removed_rsrc_list", _) => {
                return read(REMOVED).unwrap_or(Value::UNKNOWN);
            }
            _ if may_have(kind, &name, read) => {}
            _ => {
                let shown = if first.is_secret() {
                    Value::MASK
                } else {
                    &name
                };
                let owner = format!(" for {}", kind.name());
                report.unknown(span, ("attribute", shown, &owner), kind.attributes());
                return Value::UNKNOWN;
            }
        }
    }
    select(kind, &name, &whole(kind, read, &name), path)
}

/// Whether it has an attribute that it does not declare.
fn may_have(kind: &Kind, name: &str, read: &Read<'_>) -> bool {
    match kind {
        Kind::Leaf(_) | Kind::Invalid => kind.is_open() || name == SHOW,
        Kind::Template(template) => template.has_unknown_outputs && read(name).is_some(),
        Kind::Group(member) => may_have(member, name, read),
    }
}

fn all(kind: &Kind, read: &Read<'_>) -> Value {
    let names = match kind {
        Kind::Template(template) if template.has_unknown_outputs => {
            if read(NAMES).is_none_or(|names| names.is_unknown()) {
                return Value::UNKNOWN;
            }
            output_names(kind, read)
        }
        _ => kind.attributes().into_iter().map(str::to_owned).collect(),
    };
    Map::from_iter(names.iter().map(|name| (name, whole(kind, read, name)))).into()
}

fn whole(kind: &Kind, read: &Read<'_>, name: &str) -> Value {
    let nulls = || Some(read("refs")?.parts().map(|_| Value::NULL).collect());
    read(name)
        .or_else(|| matches!(kind, Kind::Group(_)).then(nulls)?)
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

/// From `NAME.ATTRIBUTE` and a path to the name, and the steps for [`get`].
fn split<'a>(rest: &'a str, path: &[Value]) -> (&'a str, Vec<Value>) {
    match rest.split_once('.') {
        Some((name, attribute)) => (name, [&[attribute.into()], path].concat()),
        None => (rest, path.to_vec()),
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
    let (index, steps) = split(rest, path);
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
    if steps.is_empty() {
        return reference;
    }
    get(member, &read, &steps, span, report)
}

/// A group's `attributes`: one attribute of each member, by the member's number.
fn by_member(
    member: &Kind,
    read: &Read<'_>,
    steps: &[Value],
    span: Span,
    report: &mut Report,
) -> Value {
    if steps.is_empty() {
        report.error(
            span,
            "after \"attributes\", name an attribute of the members",
        );
        return Value::UNKNOWN;
    }
    let references = read("refs_map").unwrap_or_default();
    let Some(references) = references.as_map() else {
        // This finds a wrong name before the members exist.
        get(member, &|_| Some(Value::UNKNOWN), steps, span, report);
        return Value::UNKNOWN;
    };
    let mut values = Map::new();
    for (place, number) in references.keys().enumerate() {
        let read = |name: &str| select_path(&read(name)?, &[place.into()]);
        values.insert(number, get(member, &read, steps, span, report));
    }
    values.into()
}

/// `resource.host` is the reference of a resource in a template, and `resource.host.ip` its attribute.
fn of_inner(
    template: &Template,
    read: &Read<'_>,
    rest: &str,
    path: &[Value],
    span: Span,
    report: &mut Report,
) -> Value {
    let (name, steps) = split(rest, path);
    let kind = match template.resources.get(name) {
        Some(definition) => &definition.kind,
        None if template.generic.is_some() => &Kind::Invalid,
        None => {
            let owner = format!(" in {}", template.path);
            report.unknown(
                span,
                ("resource", name, &owner),
                template.resources.keys().map(String::as_str),
            );
            return Value::UNKNOWN;
        }
    };
    let inside = read(INSIDE).unwrap_or(Value::UNKNOWN);
    let Some(reference) = select_path(&inside, &[name.into(), 0.into()]) else {
        report.error(
            span,
            format!(
                "with these parameters, {} has no resource {}",
                template.path,
                described(&name.into())
            ),
        );
        return Value::UNKNOWN;
    };
    if steps.is_empty() {
        return reference;
    }
    let read = |attribute: &str| select_path(&inside, &[name.into(), 1.into(), attribute.into()]);
    get(kind, &read, &steps, span, report)
}
