//! Reading one resource.

use super::compile::Compiler;
use super::expression::{Expression, Form};
use super::fields::{self, Fields};
use super::loader::Meaning;
use super::node::{Entry, Node};
use super::position::Span;
use super::registry::{ANY_MEMBER, TypeName};
use super::report::Report;
use super::template::{Definition, Kind, MovedFrom};
use super::wording::quoted;
use super::{external, limits};

pub(super) const DELETION_POLICIES: &[&str] = &["delete", "retain", "Delete", "Retain"];

pub(super) fn read(compiler: &mut Compiler<'_>, entry: &Entry<Node>) -> Definition {
    check_name(entry, compiler.report());
    let fields = Fields::read(
        &entry.value,
        "a resource",
        fields::RESOURCE,
        compiler.report(),
    );
    let kind = kind(compiler, &entry.key, entry, &fields);
    let has_policy = matches!(kind, Kind::Group(_)) || kind.uses_facade();
    let deletion_policy = fields
        .get("deletion_policy")
        .map(|node| compiler.constant(node));
    let report = compiler.report();
    fields.text("description", report);
    fields.text("Version", report);
    for key in ["update_policy", "UpdateReplacePolicy", "CreationPolicy"] {
        if let Some(entry) = fields.entry(key)
            && !(has_policy && key == "update_policy")
        {
            cloud_only(&entry.key, entry.span, &kind, report);
        }
    }
    let moved_from = moved_from(&fields, &kind, report);
    let retain =
        deletion_policy.is_some_and(|node| !node.is_null() && retains(&node, &kind, report));

    let named = fields
        .get("depends_on")
        .map_or(&[][..], Node::one_or_many)
        .iter();
    let depends_on = named.filter_map(|node| {
        let name = node.text("the name of a resource", compiler.report())?;
        Some((compiler.resource(&name, node.span)?, node.span))
    });
    let depends_on = depends_on.collect();
    // What is wrong with the properties as a whole, such as a missing one, is shown at the name.
    let properties = match fields.get("properties").map(|node| compiler.value(node)) {
        Some(Expression {
            form: form @ Form::Map(_),
            ..
        }) => form.at(entry.span),
        Some(other) => other,
        None => Form::Map([].into()).at(entry.span),
    };
    let definition = Definition {
        span: entry.span,
        kind,
        properties,
        metadata: fields
            .get("metadata")
            .map(|node| compiler.value(node).into()),
        condition: fields
            .get("condition")
            .map(|node| compiler.condition(node).into()),
        depends_on,
        retain,
        protect: fields
            .get("protect")
            .map(|node| compiler.condition(node).into()),
        update_policy: fields
            .get("update_policy")
            .filter(|_| has_policy)
            .map(|node| compiler.value(node).into()),
        moved_from,
    };
    match fields.entry(external::ID).filter(|id| !id.value.is_null()) {
        Some(id) => as_external(compiler, definition, id),
        None => definition,
    }
}

/// Its properties have been checked for mistakes, and count for nothing more.
fn as_external(
    compiler: &mut Compiler<'_>,
    definition: Definition,
    id: &Entry<Node>,
) -> Definition {
    if let Some(&(_, span)) = definition.depends_on.first() {
        compiler.report().error(
            span,
            "a resource with an external_id cannot depend on another",
        );
    }
    let id = Entry {
        key: id.key.clone(),
        span: id.span,
        value: compiler.value(&id.value),
    };
    Definition {
        kind: external::in_place_of(&definition.kind),
        properties: Form::Map([id].into()).at(definition.span),
        metadata: None,
        update_policy: None,
        ..definition
    }
}

/// That of the resource, and of the members of each group that it is.
fn moved_from(fields: &Fields<'_>, mut kind: &Kind, report: &mut Report) -> Vec<MovedFrom> {
    let mut written = vec![fields.get("moved_from")];
    let mut properties = fields.get("properties");
    while let Kind::Group(member) = kind {
        let definition = properties.and_then(|node| node.entry("resource_def"));
        let field = |key| Some(&definition?.value.entry(key)?.value);
        written.push(field("moved_from").filter(|node| !node.is_null()));
        properties = field("properties");
        kind = member;
    }
    let read = |(level, node): (usize, Option<&Node>)| {
        Some(MovedFrom {
            level,
            path: node?.text("moved_from", report)?,
            span: node?.span,
        })
    };
    written.into_iter().enumerate().filter_map(read).collect()
}

/// A name is a step of a path, such as `workers/1`.
fn check_name(Entry { key, span, .. }: &Entry<Node>, report: &mut Report) {
    let fault = if key.len() > limits::NAME_BYTES {
        format!("be longer than {} bytes", limits::NAME_BYTES)
    } else if key.contains(|character: char| character == '/' || character.is_control()) {
        "hold a / or a control character".to_owned()
    } else if matches!(&**key, "" | "." | "..") {
        format!("be {}", quoted(key))
    } else {
        return;
    };
    report.error(*span, format!("the name of a resource cannot {fault}"));
}

/// `owner` is a resource, or the `resource_def` of a group. The registry knows it by `name`.
fn kind(compiler: &mut Compiler<'_>, name: &str, owner: &Entry<Node>, fields: &Fields<'_>) -> Kind {
    let Some(node) = fields.get("type") else {
        if owner.value.as_map().is_some() || owner.value.is_null() {
            let message = format!("{} needs a \"type\"", quoted(&owner.key));
            compiler.report().error(owner.span, message);
        }
        return Kind::Invalid;
    };
    let mut node = node.clone();
    if name == ANY_MEMBER {
        node = compiler.constant(&node);
    }
    if is_unknown_type(compiler, &node) {
        return Kind::Invalid;
    }
    let Some(type_name) = node.text("a type", compiler.report()) else {
        return Kind::Invalid;
    };
    let written = TypeName {
        name: type_name,
        span: node.span,
        folder: compiler.folder.to_owned(),
    };
    compiler.loader.trail.push(name.to_owned());
    let kind = match compiler.loader.meaning(written) {
        Meaning::Kind(kind) => kind,
        Meaning::Group => group(compiler, owner.span, fields.get("properties")),
    };
    compiler.loader.trail.pop();
    kind
}

fn group(compiler: &mut Compiler<'_>, span: Span, properties: Option<&Node>) -> Kind {
    let loader = &mut *compiler.loader;
    loader
        .environment
        .registry
        .check_group(&loader.trail, &mut loader.report);
    let properties = properties.map(|node| compiler.computed(node));
    if properties
        .as_ref()
        .is_some_and(|node| is_unknown_type(compiler, node))
    {
        return Kind::Invalid;
    }
    let Some(written) = properties
        .as_ref()
        .and_then(|node| node.entry("resource_def"))
    else {
        let message = "a group needs the property \"resource_def\", with the type of its members";
        compiler.report().error(span, message);
        return Kind::Invalid;
    };
    let member = Entry {
        value: compiler.computed(&written.value),
        ..written.clone()
    };
    if is_unknown_type(compiler, &member.value) {
        return Kind::Invalid;
    }
    let keys: fields::Keys = &[&["type"], &["properties"], &["metadata"], &["moved_from"]];
    let fields = Fields::read(&member.value, "resource_def", keys, compiler.report());
    Kind::Group(kind(compiler, ANY_MEMBER, &member, &fields).into())
}

/// Whether a type, or the map that holds it, has to wait for the parameters.
fn is_unknown_type(compiler: &mut Compiler<'_>, node: &Node) -> bool {
    compiler.require(node);
    compiler.loader.features.computed_types |= node.is_unknown();
    node.is_unknown()
}

fn retains(node: &Node, kind: &Kind, report: &mut Report) -> bool {
    let Some(policy) = node.text("deletion_policy", report) else {
        return false;
    };
    match &*policy {
        "snapshot" | "Snapshot" | "RetainExceptOnCreate" => {
            cloud_only(&policy, node.span, kind, report)
        }
        known if DELETION_POLICIES.contains(&known) => {}
        _ => report.unknown(
            node.span,
            ("deletion policy", &policy, ""),
            ["delete", "retain"],
        ),
    }
    policy.eq_ignore_ascii_case("retain")
}

/// Ignoring such a key is harmless only where the resource does nothing anyway.
fn cloud_only(key: &str, span: Span, kind: &Kind, report: &mut Report) {
    let message = format!("{key} only means something to a cloud");
    if kind.is_open() {
        report.warn(span, format!("{message}, and is ignored"));
    } else {
        report.error(
            span,
            format!("{message}, and is not supported for {}", kind.name()),
        );
    }
}
