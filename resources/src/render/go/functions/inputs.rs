//! The functions that read Consul, Vault, files and variables.
//!
//! While an input has no answer they give an empty value, so that one pass finds many inputs.

use serde_json::{Value as Json, json};

use super::Function::{self, Any};
use super::text::trim_space;
use super::{Returned, exactly, wrong_count};
use crate::render::go::context::Context;
use crate::render::go::shape::{self, Shape};
use crate::render::go::value::Value;
use crate::render::inputs::{Answer, Key};
use crate::render::{consul, vault};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(Any(match name {
        "env" => |context, arguments| {
            Ok(variable(context, &exactly::<1>(arguments)?[0])?
                .unwrap_or_default()
                .into())
        },
        "envOrDefault" => |context, arguments| {
            let [name, default] = exactly(arguments)?;
            default.bytes()?;
            Ok(variable(context, name)?.map_or(default.clone(), Value::from))
        },
        "mustEnv" => |context, arguments| {
            let [name] = exactly(arguments)?;
            let value = variable(context, name)?.filter(|it| !it.is_empty());
            value.map(Value::from).ok_or(format!(
                "the variable {:?} is empty, or not set",
                name.text()?
            ))
        },
        "file" => file,
        "key" => |context, arguments| {
            Ok(key(context, &exactly::<1>(arguments)?[0], true)?.unwrap_or_else(|| "".into()))
        },
        "keyExists" => |context, arguments| {
            Ok(key(context, &exactly::<1>(arguments)?[0], false)?
                .is_some()
                .into())
        },
        "keyOrDefault" => |context, arguments| {
            let [path, default] = exactly(arguments)?;
            default.bytes()?;
            Ok(key(context, path, false)?
                .filter(Value::is_true)
                .unwrap_or_else(|| default.clone()))
        },
        "ls" => |context, arguments| pairs(context, arguments, is_at_top, false),
        "safeLs" => |context, arguments| pairs(context, arguments, is_at_top, true),
        "tree" => |context, arguments| pairs(context, arguments, is_no_folder, false),
        "safeTree" => |context, arguments| pairs(context, arguments, is_no_folder, true),
        "service" => |context, arguments| match joined(arguments, "|")? {
            query if query.is_empty() || query.starts_with('|') => Ok(Value::list([])),
            query => listing(context, consul::FULL_SERVICE, &query, &shape::INSTANCES),
        },
        "services" => |context, arguments| {
            listing(
                context,
                consul::SERVICES,
                &joined(arguments, "")?,
                &shape::SERVICES,
            )
        },
        "nodes" => |context, arguments| {
            listing(
                context,
                consul::NODES,
                &joined(arguments, "")?,
                &shape::NODES,
            )
        },
        "node" => |context, arguments| {
            let (_, node) = read(context, consul::NODE, &joined(arguments, "")?, |json| {
                shape::CATALOG_NODE.value(json)
            })?;
            Ok(node.unwrap_or_default())
        },
        "datacenters" => |context, arguments| match arguments {
            [] | [Value::Bool(false)] => listing(context, consul::DATACENTERS, "", &shape::TEXTS),
            [Value::Bool(true)] => listing(
                context,
                consul::DATACENTERS,
                consul::REACHABLE,
                &shape::TEXTS,
            ),
            _ => Err("it takes nothing, or true to leave out those that cannot be reached".into()),
        },
        "secret" => |context, arguments| Ok(secret(context, arguments)?.unwrap_or_default()),
        "secrets" => |context, arguments| match &*exactly::<1>(arguments)?[0].text()? {
            "" => Ok(Value::nil_list()),
            path => Ok(
                read(context, vault::LIST, path, |json| shape::TEXTS.value(json))?
                    .1
                    .unwrap_or_else(Value::nil_list),
            ),
        },
        "pkiCert" => certificate,
        _ => return None,
    }))
}

pub(super) fn call_method(owner: &Value, name: &str) -> Option<Returned> {
    match (owner, name) {
        (Value::Struct(inner), "Data") if inner.type_name == shape::CERTIFICATE_TYPE => {
            Some(Ok(owner.clone()))
        }
        (Value::List(checks), "AggregatedStatus") => {
            let facts = checks.items.iter().map(|check| {
                Ok((
                    check.field("CheckID")?.text()?,
                    check.field("Status")?.text()?,
                ))
            });
            let facts: Result<Vec<_>, String> = facts.collect();
            Some(facts.map(|facts| {
                consul::worst_status(facts.iter().map(|(id, status)| (&**id, &**status))).into()
            }))
        }
        _ => None,
    }
}

/// A source of the user's takes a name, and perhaps a default.
pub(super) fn own_source(context: &mut Context<'_>, source: &str, arguments: &[Value]) -> Returned {
    let (name, default) = match arguments {
        [name] => (name, None),
        [name, default] => (name, Some(default.clone())),
        _ => return Err(wrong_count(arguments)),
    };
    let (key, value) = read(context, source, &name.text()?, shape::of_given)?;
    let value = value.or(default).or_else(|| {
        context
            .reads
            .when_absent(source)
            .map(|it| shape::of_given(&it))
    });
    if value.is_none() {
        context.reads.wait_for(key);
    }
    Ok(value.unwrap_or_else(|| "".into()))
}

/// Gives no value if the input is absent, or has no answer yet.
fn read(
    context: &mut Context<'_>,
    function: &str,
    argument: &str,
    convert: impl Fn(&Json) -> Value,
) -> Result<(Key, Option<Value>), String> {
    let (key, answer) = context.reads.read(function, argument)?;
    let value = match answer {
        Some(Answer::Found(json)) => Some(
            context
                .inputs
                .entry(key.clone())
                .or_insert_with(|| convert(&json))
                .clone(),
        ),
        Some(Answer::Binary(bytes)) => Some(
            context
                .inputs
                .entry(key.clone())
                .or_insert_with(|| (*bytes).into())
                .clone(),
        ),
        _ => None,
    };
    Ok((key, value))
}

fn listing(
    context: &mut Context<'_>,
    function: &str,
    query: &str,
    shape: &'static Shape,
) -> Returned {
    Ok(read(context, function, query, |json| shape.value(json))?
        .1
        .unwrap_or_else(|| Value::list([])))
}

fn joined(arguments: &[Value], separator: &str) -> Result<String, String> {
    Ok(arguments
        .iter()
        .map(Value::text)
        .collect::<Result<Vec<_>, _>>()?
        .join(separator))
}

fn variable(context: &Context<'_>, name: &Value) -> Result<Option<String>, String> {
    Ok(context.reads.variable(&name.text()?))
}

fn file(context: &mut Context<'_>, arguments: &[Value]) -> Returned {
    let [path] = exactly(arguments)?;
    if path.bytes()?.is_empty() {
        return Ok("".into());
    }
    own_source(context, "file", &[trim_space(path.bytes()?).into()])
}

fn key(context: &mut Context<'_>, path: &Value, waits: bool) -> Result<Option<Value>, String> {
    let path = path.text()?;
    if path.is_empty() {
        return Ok(None);
    }
    let function = if path.contains(['@', '?']) {
        consul::QUALIFIED_KEY
    } else {
        "key"
    };
    let (key, value) = read(context, function, &path, shape::of_given)?;
    if waits && value.is_none() {
        context.reads.wait_for(key);
    }
    Ok(value)
}

fn is_at_top(key: &[u8]) -> bool {
    !key.is_empty() && !key.contains(&b'/')
}

fn is_no_folder(key: &[u8]) -> bool {
    !key.is_empty() && !key.ends_with(b"/")
}

/// With `needs_some`, the template waits while there is no pair.
fn pairs(
    context: &mut Context<'_>,
    arguments: &[Value],
    is_listed: fn(&[u8]) -> bool,
    needs_some: bool,
) -> Returned {
    const PAIRS: Shape = Shape::List(&shape::PAIR);
    let prefix = exactly::<1>(arguments)?[0].text()?;
    if prefix.is_empty() {
        return Ok(Value::list([]));
    }
    let (key, all) = read(context, consul::TREE, &prefix, |json| PAIRS.value(json))?;
    let all = all.unwrap_or_default();
    context.budget.spend(all.items()?.len())?;
    let listed = all.items()?.iter().filter(|pair| {
        pair.field("Key")
            .and_then(Value::bytes)
            .is_ok_and(is_listed)
    });
    let listed = Value::list(listed.cloned());
    if needs_some && !listed.is_true() {
        context.reads.wait_for(key);
    }
    Ok(listed)
}

fn secret(context: &mut Context<'_>, arguments: &[Value]) -> Result<Option<Value>, String> {
    let Some((path, written)) = arguments.split_first() else {
        return Ok(None);
    };
    let mut data = serde_json::Map::new();
    for argument in written.iter().filter(|it| it.len() != Some(0)) {
        let text = argument.text()?;
        let (name, value) = text
            .split_once('=')
            .ok_or("each argument after the path must be NAME=VALUE")?;
        data.insert(name.trim().to_owned(), value.trim().into());
    }
    let name = vault::secret_name(&path.text()?, Some(data).filter(|_| !written.is_empty()));
    let (key, value) = read(context, vault::SECRET, &name, |json| {
        shape::SECRET.value(json)
    })?;
    if value.is_none() {
        context.reads.wait_for(key);
    }
    Ok(value)
}

fn certificate(context: &mut Context<'_>, arguments: &[Value]) -> Returned {
    // A certificate is always asked for with a write.
    let Some(secret) = secret(context, &[arguments, &["".into()]].concat())? else {
        return Ok(Value::Nil);
    };
    let data = secret.field("Data")?.as_map()?;
    let pem = |value: &Value| {
        value
            .text()
            .map_or(String::new(), |text| format!("{}\n", text.trim_end()))
    };
    let part = |name: &str| data.get(&name.as_bytes().into()).unwrap_or_default();
    Ok(shape::CERTIFICATE.value(&json!({
        "Cert": pem(&part("certificate")),
        "Key": pem(&part("private_key")),
        "CA": pem(&part("issuing_ca")),
        "CAChain": Vec::from_iter(part("ca_chain").items()?.iter().map(pem)),
    })))
}
