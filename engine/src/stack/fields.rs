//! Maps whose keys the format fixes.

use super::node::{Entry, Node};
use super::report::Report;
use super::wording::quoted;

/// The keys of one kind of map, each in all its spellings. The first spelling names the key.
pub(super) type Keys = &'static [&'static [&'static str]];

pub(super) const TEMPLATE: Keys = &[
    &[
        "heat_template_version",
        "AWSTemplateFormatVersion",
        "HeatTemplateFormatVersion",
    ],
    &["description", "Description"],
    &["metadata", "Metadata"],
    &["parameters", "Parameters"],
    &["parameter_groups"],
    &["mappings", "Mappings"],
    &["conditions", "Conditions"],
    &["resources", "Resources"],
    &["outputs", "Outputs"],
    &["Rules"],
    &["Transform"],
    &["capabilities"],
    &["ignore_unknown_properties"],
];

pub(super) const PARAMETER: Keys = &[
    &["type", "Type"],
    &["label", "Label"],
    &["description", "Description"],
    &["default", "Default"],
    &["hidden", "NoEcho"],
    &["constraints"],
    &["tags"],
    &["immutable"],
    &["AllowedValues"],
    &["AllowedPattern"],
    &["MinLength"],
    &["MaxLength"],
    &["MinValue"],
    &["MaxValue"],
    &["ConstraintDescription"],
];

pub(super) const RESOURCE: Keys = &[
    &["type", "Type"],
    &["properties", "Properties"],
    &["depends_on", "DependsOn"],
    &["condition", "Condition"],
    &["deletion_policy", "DeletionPolicy"],
    &["metadata", "Metadata"],
    &["description", "Description"],
    &["update_policy", "UpdatePolicy"],
    &["UpdateReplacePolicy"],
    &["CreationPolicy"],
    &["external_id"],
    &["Version"],
    &["protect", "Protect"],
    &["moved_from", "MovedFrom"],
];

pub(super) const OUTPUT: Keys = &[
    &["value", "Value"],
    &["description", "Description"],
    &["condition", "Condition"],
    &["Export"],
];

/// Keys that CloudFormation has and we lack.
const UNSUPPORTED: &[&str] = &["Hooks", "Fn::Transform"];

/// A map whose keys have been checked.
pub(super) struct Fields<'a>(Vec<(&'static str, &'a Entry<Node>)>);

impl<'a> Fields<'a> {
    /// `what` names the map in messages, as in `a resource`.
    pub(super) fn read(node: &'a Node, what: &str, keys: Keys, report: &mut Report) -> Self {
        let mut fields = Self(Vec::new());
        for entry in node.entries(what, report) {
            let key = &*entry.key;
            match keys.iter().find(|spellings| spellings.contains(&key)) {
                Some(spellings) => match fields.entry(spellings[0]) {
                    None => fields.0.push((spellings[0], entry)),
                    Some(first) => {
                        let (key, first) = (quoted(key), quoted(&first.key));
                        report.error(entry.span, format!("{key} repeats {first}; remove one"));
                    }
                },
                None if UNSUPPORTED.contains(&key) => report.unsupported(entry.span, key),
                None => {
                    let owner = format!(" in {what}");
                    report.unknown(entry.span, ("key", key, &owner), spelled_like(key, keys));
                }
            }
        }
        fields
    }

    pub(super) fn entry(&self, name: &str) -> Option<&'a Entry<Node>> {
        let found = self.0.iter().find(|(known, _)| *known == name);
        found.map(|&(_, entry)| entry)
    }

    /// The value of a key, unless it is absent or null.
    pub(super) fn get(&self, name: &str) -> Option<&'a Node> {
        let value = &self.entry(name)?.value;
        (!value.is_null()).then_some(value)
    }

    pub(super) fn text(&self, name: &str, report: &mut Report) -> Option<String> {
        self.get(name)?.text(name, report)
    }

    pub(super) fn number(&self, name: &str, report: &mut Report) -> Option<f64> {
        self.get(name)?.number(name, report)
    }

    pub(super) fn flag(&self, name: &str, report: &mut Report) -> bool {
        self.get(name).is_some_and(|node| node.flag(name, report))
    }

    pub(super) fn entries(&self, name: &str, report: &mut Report) -> &'a [Entry<Node>] {
        self.get(name)
            .map_or(&[], |node| node.entries(name, report))
    }

    pub(super) fn items(&self, name: &str, report: &mut Report) -> &'a [Node] {
        self.get(name).map_or(&[], |node| node.items(name, report))
    }
}

/// Each key once, in the dialect that `key` seems to be in if it has such a spelling.
fn spelled_like(key: &str, keys: Keys) -> impl Iterator<Item = &'static str> {
    let capital = |key: &str| key.starts_with(char::is_uppercase);
    let wanted = capital(key);
    keys.iter().map(move |spellings| {
        let alike = spellings
            .iter()
            .find(|spelling| capital(spelling) == wanted);
        *alike.unwrap_or(&spellings[0])
    })
}
