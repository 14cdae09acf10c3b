//! `OS::Heat::ResourceGroup`: some copies of one resource.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::IndexSet;

use stepclock_resources::resource::{Attribute, Kind, Map, Property, Schema, Value};

use super::budget::Budget;
use super::evaluate::Facts;
use super::expression::Expression;
use super::function::select_path;
use super::member_properties::MemberProperties;
use super::properties::{Given, not_empty};
use super::report::Report;
use super::scope::Group;
use super::{attribute, limits};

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
    let removal = "Members to delete, by number or reference. Their numbers are not used again.";
    let listed = Property::new("resource_list", Kind::list(Kind::String), "The members.");
    let removals = Kind::list(Kind::Object(vec![listed]));
    let mode = "With update, a number that is no longer listed is used again.";
    let modes = Kind::choice(["append", "update"]);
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
        .property(Property::new("removal_policies", removals, removal).in_place())
        .property(
            Property::new("removal_policies_mode", modes, mode)
                .default("append")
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
    properties: Option<MemberProperties>,
    /// That of `resource_def`.
    pub(super) metadata: Option<Value>,
    /// `None` if they are not known yet.
    pub(super) removals: Option<Removals>,
}

/// A group's `removal_policies`.
#[derive(Clone, Debug)]
pub(crate) struct Removals {
    /// Numbers or references of members.
    pub(crate) listed: Vec<String>,
    /// Whether the members that earlier runs have listed stay removed.
    pub(crate) appends: bool,
}

impl Removals {
    fn read(policies: &Value, mode: &Value) -> Option<Self> {
        let lists = policies.parts().flat_map(Value::parts);
        let listed = lists.flat_map(Value::parts).filter_map(Value::as_str);
        (policies.is_fully_known() && mode.is_fully_known()).then(|| Self {
            listed: listed.map(str::to_owned).collect(),
            appends: mode.as_str() != Some("update"),
        })
    }
}

impl Members {
    pub(super) fn new(given: &Given<'_>, report: &mut Report) -> Self {
        let own = given.coerce(TYPE, &SCHEMA, report);
        let get = |name| own.get(name).cloned().unwrap_or_default();
        let path = MEMBER_PROPERTIES.map(Value::from);
        let properties = select_path(&given.value, &path).unwrap_or_default();
        Self {
            count: get("count").as_u64().map(|count| count as usize),
            properties: get("index_var")
                .as_str()
                .map(|it| MemberProperties::new(&properties, it)),
            metadata: select_path(&given.value, &["resource_def".into(), "metadata".into()]),
            removals: Removals::read(&get("removal_policies"), &get("removal_policies_mode")),
        }
    }

    /// The text that stands for a member's number, if that is known.
    pub(super) fn placeholder(&self) -> Option<&str> {
        self.properties.as_ref().map(MemberProperties::placeholder)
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
            Some(properties) => properties.fill(index, !is_nested, &mut budget),
            None => Ok(Value::UNKNOWN),
        };
        report.charge(budget.spent(), written.span);
        let value = value.map_err(|excess| report.error(written.span, excess.message()));
        let value = value.unwrap_or(Value::UNKNOWN);
        Given { value, written }
    }
}

/// The attributes of a group, from the facts about its members.
pub(super) fn attributes(group: &Group, facts: &dyn Facts) -> Map {
    let names: Vec<_> = group.indexes.iter().map(usize::to_string).collect();
    let gathered = |attribute: &str| -> Value {
        names
            .iter()
            .map(|name| facts.attribute(name, attribute).unwrap_or_default())
            .collect()
    };
    let mut known =
        IndexSet::<String>::from_iter(group.member.attributes().into_iter().map(str::to_owned));
    for member in &names {
        known.extend(attribute::extra_names(&group.member, &|it| {
            facts.attribute(member, it)
        }));
    }
    let mut all: Map = known.iter().map(|name| (name, gathered(name))).collect();
    // Heat sorts them as text.
    let removed = BTreeSet::from_iter(group.removed.iter().map(usize::to_string));
    all.insert(
        attribute::REMOVED,
        removed.into_iter().map(Value::from).collect(),
    );
    let references: Map = names
        .iter()
        .map(|name| (name, facts.reference(name)))
        .collect();
    all.insert(ATTRIBUTES[0], references.values().cloned().collect());
    all.insert(ATTRIBUTES[1], references.into());
    all
}
