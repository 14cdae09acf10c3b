//! The functions and methods that a template can call.

mod builtins;
mod collections;
mod encoding;
mod inputs;
mod json;
mod numbers;
mod scratch;
mod text;
mod time;
mod toml;
mod yaml;

pub(in crate::render) use self::yaml::{json_as_yaml, yaml_as_json};
use super::context::Context;
use super::value::Value;

type Returned = Result<Value, String>;

/// A function, by how many arguments it takes.
#[derive(Clone, Copy)]
enum Function {
    One(fn(&Value) -> Returned),
    Two(fn(&Value, &Value) -> Returned),
    Three(fn(&Value, &Value, &Value) -> Returned),
    /// It checks its arguments itself.
    Any(fn(&mut Context<'_>, &[Value]) -> Returned),
}

fn find(name: &str) -> Option<Function> {
    let families = [
        builtins::find,
        inputs::find,
        text::find,
        collections::find,
        numbers::find,
        encoding::find,
    ];
    families.iter().find_map(|find| find(name))
}

pub(super) fn exists(name: &str) -> bool {
    find(name).is_some()
}

pub(super) fn explain_absence(name: &str) -> String {
    const LEFT_OUT: [&str; 11] = [
        "caLeaf",
        "caRoots",
        "call",
        "connect",
        "exportedServices",
        "importedServices",
        "partitions",
        "peerings",
        "plugin",
        "sockaddr",
        "writeToFile",
    ];
    if LEFT_OUT.contains(&name)
        || ["nomad", "sprig_", "spew_"]
            .iter()
            .any(|start| name.starts_with(start))
    {
        format!("the function {name:?} of consul-template is not supported")
    } else {
        format!("there is no function {name:?}")
    }
}

/// A source of the user's takes the place of a function with its name.
pub(super) fn call(context: &mut Context<'_>, name: &str, arguments: &[Value]) -> Returned {
    // These take no longer for a long value.
    let is_constant = matches!(name, "len" | "index" | "not");
    for argument in arguments.iter().filter(|_| !is_constant) {
        pay_for(context, argument)?;
    }
    let is_users = context.reads.has_function(name) && !context.reads.is_built_in(name);
    let result = match (find(name).filter(|_| !is_users), arguments) {
        (Some(Function::One(function)), [only]) => function(only),
        (Some(Function::Two(function)), [first, second]) => function(first, second),
        (Some(Function::Three(function)), [first, second, third]) => function(first, second, third),
        (Some(Function::Any(function)), _) => function(context, arguments),
        (Some(_), _) => Err(wrong_count(arguments)),
        (None, _) => inputs::own_source(context, name, arguments),
    };
    let value = result.map_err(|reason| format!("{name}: {reason}"))?;
    if !is_constant && inputs::find(name).is_none() {
        pay_for(context, &value)?;
    }
    Ok(value)
}

fn pay_for(context: &mut Context<'_>, value: &Value) -> Result<(), String> {
    match value {
        Value::Text(bytes) => context.budget.spend_on_bytes(bytes.len()),
        _ => context.budget.spend(value.len().unwrap_or(0)),
    }
}

/// None if the value has no such method.
pub(super) fn call_method(
    context: &mut Context<'_>,
    owner: &Value,
    name: &str,
    arguments: &[Value],
) -> Option<Returned> {
    match owner {
        Value::Scratch => Some(
            scratch::call(context, name, arguments)
                .map_err(|reason| format!("scratch.{name}: {reason}")),
        ),
        _ => inputs::call_method(owner, name).filter(|_| arguments.is_empty()),
    }
}

fn wrong_count(arguments: &[Value]) -> String {
    match arguments.len() {
        1 => "it does not take 1 argument".to_owned(),
        count => format!("it does not take {count} arguments"),
    }
}

fn exactly<const N: usize>(arguments: &[Value]) -> Result<&[Value; N], String> {
    arguments.try_into().map_err(|_| wrong_count(arguments))
}
