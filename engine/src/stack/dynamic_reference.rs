//! `{{resolve:SERVICE:KEY}}`, whose value comes from an environment file.
//!
//! Text that has one is compiled as an `Fn::Sub`, and that function finds it.

use stepclock_resources::resource::Value;

use super::binding::{Binding, Missing};
use super::node::{Entry, Node, Shape};
use super::position::Span;

pub(super) const START: &str = "{{resolve:";
pub(super) const END: &str = "}}";

/// The section of an environment file.
pub(super) const SECTION: &str = "dynamic_references";

/// Whether the value of the reference with this key is secret.
pub(super) fn is_secure(key: &str) -> Result<bool, &'static str> {
    match key.split_once(':') {
        Some(("ssm", _)) => Ok(false),
        Some(("ssm-secure" | "secretsmanager", _)) => Ok(true),
        _ => Err("the key of a reference must begin with ssm:, ssm-secure: or secretsmanager:"),
    }
}

pub(crate) fn is_secure_reference(key: &str) -> bool {
    is_secure(key) == Ok(true)
}

/// `key` is what stands between [`START`] and [`END`].
pub(super) fn resolve(key: &Value, binding: Option<&Binding>) -> Result<Value, String> {
    let text = key.as_str().unwrap_or_default();
    is_secure(text)?;
    let Some(binding) = binding else {
        return Ok(Value::UNKNOWN);
    };
    match (
        binding.environment.dynamic_references.get(text),
        binding.missing,
    ) {
        (Some(value), _) => Ok(value.clone()),
        (None, Missing::Unknown) => Ok(Value::UNKNOWN),
        (None, Missing::Refused) => {
            // The history keeps no secure value.
            let for_rollback = if is_secure_reference(text) {
                ", or for a rollback give it that key with --parameter-env"
            } else {
                ""
            };
            // As JSON, and masked if it is made from a secret.
            Err(format!(
                "nothing supplies it; put `{SECTION}: {{{key}: VALUE}}` in an environment file{for_rollback}"
            ))
        }
    }
}

/// The arguments of the `Fn::Sub` that gives a text, if that has a reference.
pub(super) fn of_text(node: &Node) -> Option<Node> {
    let has_reference = literal(node)?.contains(START);
    has_reference.then(|| substitution(node.span, [node]))
}

/// The same for the arguments of `Fn::Join`, if a reference begins in one item and ends in another.
pub(super) fn of_join(arguments: &Node) -> Option<Node> {
    let [separator, list] = arguments.as_list()? else {
        return None;
    };
    let items = list.as_list()?;
    let is_open = |text: &str| {
        text.rsplit_once(START)
            .is_some_and(|(_, rest)| !rest.contains(END))
    };
    if separator.as_scalar().is_none() || !items.iter().filter_map(literal).any(is_open) {
        return None;
    }
    let pieces = items.iter().flat_map(|item| [separator, item]).skip(1);
    Some(substitution(arguments.span, pieces))
}

fn literal(node: &Node) -> Option<&str> {
    node.as_scalar()?.as_str()
}

/// Each piece that is not text becomes a variable.
fn substitution<'a>(span: Span, pieces: impl IntoIterator<Item = &'a Node>) -> Node {
    let mut template = String::new();
    let mut pending = String::new();
    let mut variables = Vec::new();
    for piece in pieces {
        if let Some(text) = literal(piece) {
            pending += text;
            continue;
        }
        let name = variables.len().to_string();
        template += &format!("{}${{{name}}}", pending.replace("${", "${!"));
        pending.clear();
        variables.push(Entry {
            key: name.into(),
            span: piece.span,
            value: piece.clone(),
        });
    }
    template += &pending.replace("${", "${!");
    let arguments = [
        Node::scalar(span, template.into()),
        Node::map(span, variables),
    ];
    let shape = Shape::List(arguments.into());
    Node { span, shape }
}
