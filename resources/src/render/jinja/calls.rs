//! The functions with which a Jinja template reads its inputs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use minijinja::value::{Kwargs, Rest, Serde, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, Value};
use serde_json::{Map, Value as Json};

use super::invalid;
use super::names::{self, Role};
use crate::render::inputs::{Answer, Key};
use crate::render::reads::Reads;
use crate::render::{consul, vault};
use crate::sync::lock;

/// Stands in for a missing value, so that one pass finds many inputs. No name has a NUL in it, so
/// a call whose argument was made from this is known for a guess.
const MISSING: &str = "\0";

/// Functions that yield to a source of the same name, each with the source that it reads.
const OPTIONAL: [(&str, &str); 4] = [
    ("nodes", consul::NODES),
    ("secret", vault::SECRET),
    ("secrets", vault::LIST),
    ("services", consul::SERVICES),
];

/// Answers a template's call, given the source, its argument and whether it has a default.
pub(in crate::render) type Call = Arc<dyn Fn(&str, &str, bool) -> Reply + Send + Sync>;

/// `None` stands for the call's default.
pub(in crate::render) type Reply = Result<Option<Value>, String>;

#[cfg(feature = "local")]
pub(super) fn is_built_in(name: &str) -> bool {
    name == "env" || OPTIONAL.iter().any(|(function, _)| *function == name)
}

pub(super) fn add_functions(
    environment: &mut Environment<'_>,
    text: &str,
    sources: &[String],
    call: &Call,
) {
    let mut functions = Vec::from_iter(sources.iter().map(|name| (name.clone(), name.clone())));
    functions.push(("env".into(), "env".into()));
    // A template may ask whether it has a variable of such a name, so only one that calls it gets it.
    let names = names::find(text);
    for (function, source) in OPTIONAL {
        let is_called = names
            .iter()
            .any(|it| it.role == Role::Function && it.text == function);
        if is_called && !sources.iter().any(|it| it == function) {
            functions.push((function.into(), source.into()));
        }
    }
    for (function, source) in functions {
        let call = call.clone();
        environment.add_function(function.clone(), move |arguments: Rest<ValueOrKwargs>| {
            let (argument, default) = name_and_default(&function, &source, arguments)?;
            let value = call(&source, &argument, default.is_some()).map_err(invalid)?;
            Ok(value.or(default).unwrap_or_default())
        });
    }
}

fn name_and_default(
    function: &str,
    source: &str,
    arguments: Rest<ValueOrKwargs>,
) -> Result<(String, Option<Value>), Error> {
    let arguments = arguments.into_values();
    let (positional, keywords): (&[Value], Kwargs) = from_args(&arguments)?;
    // Asked for as an option, a default of `none` would count as no default.
    let keyword = keywords.has("default").then(|| keywords.get("default"));
    let keyword: Option<Value> = keyword.transpose()?;
    let mut written = Map::new();
    for name in keywords
        .args()
        .filter(|&name| source == vault::SECRET && name != "default")
    {
        let value = serde_json::to_value(keywords.get::<Value>(name)?);
        written.insert(
            name.to_owned(),
            value.map_err(|error| invalid(error.to_string()))?,
        );
    }
    keywords.assert_all_used()?;
    let (name, default) = match (positional, keyword) {
        ([], default) if [consul::NODES, consul::SERVICES].contains(&source) => {
            (&Value::from(""), default)
        }
        ([name], default) => (name, default),
        ([name, default], None) => (name, Some(default.clone())),
        _ => return Err(invalid(format!("{function} takes a name and a default"))),
    };
    match name.kind() {
        ValueKind::String if source == vault::SECRET => {
            let written = Some(written).filter(|it| !it.is_empty());
            Ok((vault::secret_name(&name.to_string(), written), default))
        }
        ValueKind::String | ValueKind::Number => Ok((name.to_string(), default)),
        kind => Err(invalid(format!(
            "the name given to {function} is {kind}, not text"
        ))),
    }
}

pub(in crate::render) fn calls(reads: &Arc<Mutex<Reads>>) -> Call {
    let reads = reads.clone();
    // Each input as a value, so that a call in a loop does not convert it again.
    let values = Mutex::new(HashMap::new());
    Arc::new(move |source, argument, has_default| {
        let mut reads = lock(&reads);
        if reads.has_function(source) {
            read(
                &mut reads,
                &mut lock(&values),
                source,
                argument,
                has_default,
            )
        } else {
            variable(&reads, argument, has_default)
        }
    })
}

fn variable(reads: &Reads, name: &str, has_default: bool) -> Reply {
    if name.contains(MISSING) {
        return Ok(Some(MISSING.into()));
    }
    match reads.variable(name) {
        None if !has_default => Err(format!("the variable \"{name}\" is not set")),
        value => Ok(value.map(Value::from)),
    }
}

fn read(
    reads: &mut Reads,
    values: &mut HashMap<Key, Value>,
    source: &str,
    argument: &str,
    has_default: bool,
) -> Reply {
    let empty = reads
        .when_absent(source)
        .map(|json| Value::from(Serde(json)));
    let stand_in = || Some(empty.clone().unwrap_or_else(|| MISSING.into()));
    if argument.contains(MISSING) && reads.has_guessed() {
        return Ok(stand_in());
    }
    let (key, answer) = reads.read(source, argument)?;
    match answer {
        Some(Answer::Found(json)) => {
            let shown: &Json = if source == vault::SECRET {
                vault::fields(&json)
            } else {
                &json
            };
            Ok(Some(
                values
                    .entry(key)
                    .or_insert_with(|| Serde(shown).into())
                    .clone(),
            ))
        }
        Some(Answer::Binary(_)) => {
            Err(format!("{key}: the value of \"{}\" is not UTF-8", key.name))
        }
        Some(Answer::Absent)
            if source == "service"
                && reads.is_built_in(source)
                && consul::may_be_dotted_name(argument) =>
        {
            read(reads, values, consul::DOTTED_SERVICE, argument, has_default)
        }
        Some(Answer::Absent) if has_default => Ok(None),
        Some(Answer::Absent) if empty.is_none() => {
            reads.wait_for(key);
            Ok(stand_in())
        }
        _ => Ok(stand_in()),
    }
}
