//! Loads stacks, and runs them with resources whose attributes are their properties.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::stack::{Bundle, Declaration, Facts, Problem, Problems, Scope, Stack};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::Value as Json;
use stepclock::Cx;
use stepclock_resources::resource::{
    Attribute, Kind, Map, Property, Resource, ResourceError, Schema, Site, Types, Value,
};

struct Echo;

impl Resource for Echo {
    type Props = Json;
    type State = Json;

    fn schema(&self) -> Schema {
        let kinds = [
            ("value", Kind::Any),
            ("text", Kind::String),
            ("count", Kind::Integer),
            ("timeout", Kind::Duration),
            ("env", Kind::map(Kind::String)),
        ];
        kinds
            .into_iter()
            .fold(Schema::new("Echoes."), |schema, (name, kind)| {
                schema
                    .property(Property::new(name, kind, ""))
                    .attribute(Attribute::new(name, ""))
            })
    }

    async fn create(&self, _: &Cx, _: &Site, props: Json) -> Result<Json, ResourceError> {
        Ok(props)
    }
}

pub(crate) static TYPES: LazyLock<Types> =
    LazyLock::new(|| stepclock_resources::types::standard().with("Test::Echo", Echo));

pub(crate) fn sources(text: &str) -> Bundle {
    Bundle::new("stack.yaml", text)
}

pub(crate) fn parameters(given: &[(&str, &str)]) -> BTreeMap<String, String> {
    given
        .iter()
        .map(|&(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

pub(crate) fn load(sources: Bundle) -> Result<Stack, Problems> {
    Stack::from_bundle(sources, &TYPES)
}

pub(crate) fn bind(sources: Bundle, given: &[(&str, &str)]) -> Result<Scope, Problems> {
    load(sources)?.bind("demo", &parameters(given), Some(Default::default()))
}

/// The reference and the attributes of each resource that is complete.
#[derive(Default)]
pub(crate) struct World(pub(crate) HashMap<String, (Value, Map)>);

impl Facts for World {
    fn reference(&self, resource: &str) -> Value {
        self.0
            .get(resource)
            .map_or(Value::UNKNOWN, |(reference, _)| reference.clone())
    }

    fn attribute(&self, resource: &str, name: &str) -> Option<Value> {
        self.0
            .get(resource)
            .map_or(Some(Value::UNKNOWN), |(_, all)| all.get(name).cloned())
    }
}

impl World {
    /// Completes every resource. The reference of one that is not nested is `ref-NAME`.
    pub(crate) fn of(scope: &Scope) -> Result<Self, Problems> {
        let mut world = Self::default();
        for resource in scope.resources() {
            assert!(
                resource
                    .dependencies()
                    .all(|name| world.0.contains_key(name))
            );
            let result = match resource.expand(&world)? {
                Some(inner) => {
                    let listed = inner.policies().into_iter().flat_map(|(_, it)| &it.listed);
                    let removed = listed.filter_map(|number| number.parse().ok()).collect();
                    let inner = inner.without_members(&removed);
                    inner.as_resource(&Self::of(&inner)?)?
                }
                None => {
                    let properties = resource.properties(&world)?;
                    let echoed = properties
                        .as_map()
                        .filter(|_| resource.type_name() != "OS::Heat::None");
                    (
                        format!("ref-{}", resource.name()).into(),
                        echoed.cloned().unwrap_or_default(),
                    )
                }
            };
            world.0.insert(resource.name().to_owned(), result);
        }
        Ok(world)
    }
}

/// The outputs once everything is complete.
pub(crate) fn run(sources: Bundle, given: &[(&str, &str)]) -> Result<Map, Problems> {
    let scope = bind(sources, given)?;
    Ok(scope.as_resource(&World::of(&scope)?)?.1)
}

#[track_caller]
pub(crate) fn outputs(sources: Bundle, given: &[(&str, &str)]) -> Json {
    match run(sources, given) {
        Ok(outputs) => Value::from(outputs).reveal(),
        Err(problems) => panic!("{problems}"),
    }
}

/// A stack of `sections`, and an output `it` of `expression`.
pub(crate) fn with_output(sections: &str, expression: &str) -> Bundle {
    sources(&format!(
        "{sections}\noutputs:\n  it:\n    value: {expression}\n"
    ))
}

#[track_caller]
pub(crate) fn evaluated(sections: &str, expression: &str) -> Json {
    outputs(with_output(sections, expression), &[])["it"].take()
}

/// The first line of each error.
#[track_caller]
pub(crate) fn summaries<T: std::fmt::Debug>(result: Result<T, Problems>) -> Vec<String> {
    result.unwrap_err().iter().map(Problem::summary).collect()
}

/// The message of the only error.
#[track_caller]
pub(crate) fn message<T: std::fmt::Debug>(result: Result<T, Problems>) -> String {
    let problems = result.unwrap_err();
    assert_eq!(problems.iter().len(), 1, "{problems}");
    problems.iter().map(Problem::message).collect()
}

/// Each resource and what it depends on, in order.
pub(crate) fn edges(scope: &Scope) -> Vec<String> {
    let describe = |one: Declaration| {
        format!(
            "{}({})",
            one.name(),
            one.dependencies().collect::<Vec<_>>().join(" ")
        )
    };
    scope.resources().map(describe).collect()
}

/// The same values in every run.
pub(super) fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut seeded = TestRunner::deterministic();
    (0..count)
        .map(|_| strategy.new_tree(&mut seeded).unwrap().current())
        .collect()
}

/// The output of a program that reads all its input before it writes.
pub(super) fn ask(mut program: Command, input: &str) -> String {
    let mut child = program
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

impl Scope {
    pub(super) fn resource(&self, name: &str) -> Option<Declaration> {
        self.resources().find(|one| one.name() == name)
    }
}
