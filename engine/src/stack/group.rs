//! `OS::Heat::ResourceGroup`: some copies of one resource.

use std::sync::LazyLock;

use stepclock_resources::resource::{Attribute, Kind, Map, Property, Schema, Value};

use super::budget::Budget;
use super::evaluate::Facts;
use super::expression::Expression;
use super::pattern::Pattern;
use super::properties::Given;
use super::report::Report;
use super::{limits, template};

pub(crate) const TYPE: &str = "OS::Heat::ResourceGroup";

/// Those that it has beside its members'.
pub(super) const ATTRIBUTES: [&str; 2] = ["refs", "refs_map"];

/// From the properties of a group to those of its members.
pub(super) const MEMBER_PROPERTIES: [&str; 2] = ["resource_def", "properties"];

pub(super) static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let count = Property::new("count", Kind::Integer, "How many members it has.");
    let member = Property::new(
        "resource_def",
        Kind::Any,
        "The `type` and `properties` of each.",
    );
    let index = "The text in a member's properties that stands for its number, from 0.";
    let not_empty = |text: &Value| match text.as_str() {
        Some("") => Err("must not be empty".to_owned()),
        _ => Ok(()),
    };
    Schema::new("Copies of one resource. It has each attribute of its members too, as a list.")
        .property(
            count
                .default(1)
                .range(0.0, limits::RESOURCES as f64)
                .in_place(),
        )
        .property(member.required().in_place())
        .property(
            Property::new("index_var", Kind::String, index)
                .default("%index%")
                .check(not_empty)
                .in_place(),
        )
        .attribute(Attribute::new(
            ATTRIBUTES[0],
            "The references of its members.",
        ))
        .attribute(Attribute::new(ATTRIBUTES[1], "The same, by their numbers."))
});

/// The evaluated properties of a group.
#[derive(Debug)]
pub(super) struct Members {
    /// `None` if it is not known yet.
    pub(super) count: Option<usize>,
    /// `None` if the text that stands for the index is not known yet.
    properties: Option<Pattern>,
}

impl Members {
    pub(super) fn new(given: &Given<'_>, report: &mut Report) -> Self {
        let removal = "removal_policies";
        let mut value = given.value.clone();
        if let Some(mut map) = value.as_map().cloned()
            && map.remove(removal).is_some()
        {
            report.unsupported(given.written.key_span(removal), removal);
            value = map.into();
        }
        let written = given.written;
        let own = Given { value, written }.coerce(TYPE, &SCHEMA, report);
        let get = |name| own.get(name).cloned().unwrap_or_default();
        let path = MEMBER_PROPERTIES.map(Value::from);
        let properties = super::function::select_path(&given.value, &path).unwrap_or_default();
        Self {
            count: get("count").as_u64().map(|count| count as usize),
            properties: get("index_var")
                .as_str()
                .map(|it| Pattern::new(&properties, it)),
        }
    }

    /// The properties of one member, which are `written` there. A member that is nested stores none
    /// of them, so what it shares with the others costs nothing.
    pub(super) fn given<'a>(
        &self,
        index: usize,
        is_nested: bool,
        written: &'a Expression,
        report: &mut Report,
    ) -> Given<'a> {
        let mut budget = Budget::default();
        let value = match &self.properties {
            Some(pattern) => pattern.fill(index, !is_nested, &mut budget),
            None => Ok(Value::UNKNOWN),
        };
        report.charge(budget.spent(), written.span);
        let value = value.map_err(|excess| report.error(written.span, excess.message()));
        let value = value.unwrap_or(Value::UNKNOWN);
        Given { value, written }
    }
}

/// The attributes of a group, from the facts about its members.
pub(super) fn attributes(member: &template::Kind, count: usize, facts: &dyn Facts) -> Map {
    let names: Vec<_> = (0..count).map(|index| index.to_string()).collect();
    let gathered = |attribute| -> Value {
        names
            .iter()
            .map(|name| facts.attribute(name, attribute).unwrap_or_default())
            .collect()
    };
    let mut all: Map = member
        .attributes()
        .into_iter()
        .map(|name| (name, gathered(name)))
        .collect();
    let references: Map = names
        .iter()
        .map(|name| (name, facts.reference(name)))
        .collect();
    all.insert(ATTRIBUTES[0], references.values().cloned().collect());
    all.insert(ATTRIBUTES[1], references.into());
    all
}
