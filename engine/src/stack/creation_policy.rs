//! A CloudFormation wait condition that has a `CreationPolicy` in place of a handle.
//!
//! It is read as two resources: a handle, and a condition on that handle. Its attribute `Url` is the
//! handle's reference, so a sender that uses it does not wait for the condition.

use stepclock_resources::resource::Value;

use super::fields::Fields;
use super::loader::{Loader, Meaning};
use super::node::{Entry, Node};
use super::registry::TypeName;
use super::report::Report;
use super::template::Kind;
use super::wording::quoted;

const CONDITION: &str = "AWS::CloudFormation::WaitCondition";
const HANDLE: &str = "AWS::CloudFormation::WaitConditionHandle";

/// CloudFormation's default.
const TIMEOUT: &str = "PT5M";

pub(super) fn handle_name(condition: &str) -> String {
    format!("{condition}.Handle")
}

/// The resources, with each such condition in two.
pub(super) fn expand(
    loader: &mut Loader,
    folder: &str,
    written: &[Entry<Node>],
) -> Vec<Entry<Node>> {
    let mut resources = Vec::with_capacity(written.len());
    for resource in written {
        match resource.value.entry("CreationPolicy") {
            Some(policy) if is_condition(loader, folder, resource) => {
                let name = handle_name(&resource.key);
                if written.iter().any(|other| *other.key == name) {
                    let message = format!(
                        "its handle is called {}, so rename that resource",
                        quoted(&name)
                    );
                    loader.report.error(policy.span, message);
                } else {
                    resources.push(handle(resource));
                }
                resources.push(condition(resource, policy, &mut loader.report));
            }
            _ => resources.push(resource.clone()),
        }
    }
    resources
}

fn is_condition(loader: &mut Loader, folder: &str, resource: &Entry<Node>) -> bool {
    let Some(written) = field(&resource.value, ["type", "Type"]) else {
        return false;
    };
    let type_name = TypeName {
        name: written
            .as_scalar()
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned(),
        span: written.span,
        folder: folder.to_owned(),
    };
    if type_name.name != CONDITION {
        return false;
    }
    loader.trail.push(resource.key.to_string());
    let meaning = loader.meaning(type_name);
    loader.trail.pop();
    matches!(meaning, Meaning::Kind(Kind::Leaf(leaf)) if leaf.name == CONDITION)
}

fn handle(condition: &Entry<Node>) -> Entry<Node> {
    let span = condition.span;
    let mut fields = vec![entry("Type", Node::scalar(span, HANDLE.into()))];
    if let Some(written) = field(&condition.value, ["condition", "Condition"]) {
        fields.push(entry("Condition", written.clone()));
    }
    if let Some(old) = field(&condition.value, ["moved_from", "MovedFrom"])
        && let Some(path) = old.as_scalar().and_then(Value::as_str)
    {
        fields.push(entry(
            "moved_from",
            Node::scalar(old.span, handle_name(path).into()),
        ));
    }
    entry(&handle_name(&condition.key), Node::map(span, fields))
}

fn condition(resource: &Entry<Node>, policy: &Entry<Node>, report: &mut Report) -> Entry<Node> {
    let span = policy.span;
    let written = field(&resource.value, ["properties", "Properties"]);
    let mut properties = written
        .map_or(&[][..], |it| it.entries("properties", report))
        .to_vec();
    if let Some(handle) = properties.iter().find(|it| *it.key == *"Handle") {
        report.error(
            handle.span,
            "a wait condition takes a Handle or a CreationPolicy, not both",
        );
    }
    let policy = Fields::read(
        &policy.value,
        "a wait condition's CreationPolicy",
        &[&["ResourceSignal"]],
        report,
    );
    if let Some(signal) = policy.get("ResourceSignal") {
        let signal = Fields::read(
            signal,
            "ResourceSignal",
            &[&["Count"], &["Timeout"]],
            report,
        );
        for given in ["Count", "Timeout"]
            .iter()
            .filter_map(|key| signal.entry(key))
        {
            properties.retain(|it| it.key != given.key);
            properties.push(given.clone());
        }
    }
    if properties.iter().all(|it| *it.key != *"Timeout") {
        properties.push(entry("Timeout", Node::scalar(span, TIMEOUT.into())));
    }
    let name = Node::scalar(span, handle_name(&resource.key).into());
    properties.push(entry(
        "Handle",
        Node::map(span, vec![entry("get_resource", name)]),
    ));

    let mut fields = resource.value.as_map().unwrap_or_default().to_vec();
    fields.retain(|it| !["CreationPolicy", "properties", "Properties"].contains(&&*it.key));
    fields.push(entry("Properties", Node::map(span, properties)));
    Entry {
        value: Node::map(resource.value.span, fields),
        ..resource.clone()
    }
}

fn field<'a>(resource: &'a Node, spellings: [&str; 2]) -> Option<&'a Node> {
    let found = spellings.iter().find_map(|key| resource.entry(key));
    found.map(|entry| &entry.value)
}

fn entry(key: &str, value: Node) -> Entry<Node> {
    Entry {
        key: key.into(),
        span: value.span,
        value,
    }
}
