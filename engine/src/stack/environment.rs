//! Environment files: values for parameters, imports and dynamic references, and the registry.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use stepclock_resources::resource::Map;

use super::dynamic_reference;
use super::fields::{Fields, Keys};
use super::merge::{Layers, Strategy};
use super::node::{Entry, Node};
use super::parameter::Parameter;
use super::registry::Registry;
use super::report::Report;
use super::wording::quoted;

const KEYS: Keys = &[
    &["parameters"],
    &["parameter_defaults"],
    &["parameter_merge_strategies"],
    &["encrypted_param_names"],
    &["resource_registry"],
    &["imports"],
    &[dynamic_reference::SECTION],
    &["event_sinks"],
];

/// For a name that has no value. It is not quoted, since a slip may have made a secret into a name.
pub(super) const NO_VALUE: &str = "this names no parameter and has no value; put a space after a colon, and quote a value with a comma";

/// All the environment files, later ones laid over earlier ones.
#[derive(Debug, Default)]
pub(super) struct Environment {
    /// For the main template.
    parameters: IndexMap<String, Layers>,
    /// For every template.
    pub(super) defaults: IndexMap<String, Layers>,
    /// That of each parameter, as the first file that gave it a value had it.
    strategies: HashMap<String, Strategy>,
    /// The parameters that are hidden, whatever their templates say.
    pub(super) hidden: HashSet<String>,
    pub(super) registry: Registry,
    pub(super) imports: Map,
    /// The secure ones are secret.
    pub(super) dynamic_references: Map,
}

impl Environment {
    pub(super) fn add(&mut self, root: &Node, folder: &str, report: &mut Report) {
        let fields = Fields::read(root, "an environment file", KEYS, report);
        self.add_parameters(&fields, report);
        self.registry
            .add(fields.entries("resource_registry", report), folder, report);
        for name in fields.items("encrypted_param_names", report) {
            self.hidden.extend(name.text("a parameter's name", report));
            report.warn(
                name.span,
                "this parameter is hidden, but the state is not encrypted".to_owned(),
            );
        }
        for sink in fields.items("event_sinks", report) {
            report.warn(
                sink.span,
                "an event sink only means something to a cloud, and is ignored".to_owned(),
            );
        }
        for import in fields.entries("imports", report) {
            supply(&mut self.imports, import, false);
        }
        for reference in fields.entries(dynamic_reference::SECTION, report) {
            match dynamic_reference::is_secure(&reference.key) {
                Ok(is_secure) => supply(&mut self.dynamic_references, reference, is_secure),
                Err(reason) => report.error(reference.span, reason),
            }
        }
    }

    fn add_parameters(&mut self, fields: &Fields<'_>, report: &mut Report) {
        let written = fields.entries("parameter_merge_strategies", report).iter();
        let written: HashMap<_, _> = written
            .filter_map(|entry| Some((&*entry.key, Strategy::read(&entry.value, report)?)))
            .collect();
        let sections = [
            ("parameters", &mut self.parameters),
            ("parameter_defaults", &mut self.defaults),
        ];
        for (section, values) in sections {
            for entry in fields.entries(section, report) {
                let own = written.get(&*entry.key);
                let first = own.or(written.get("default")).copied().unwrap_or_default();
                let strategy = *self
                    .strategies
                    .entry(entry.key.to_string())
                    .or_insert(first);
                if own.is_some_and(|own| *own != strategy) {
                    let name = quoted(&entry.key);
                    report.error(entry.span, format!("an earlier file gives {name} a value with another merge strategy; name this one there too"));
                }
                values
                    .entry(entry.key.to_string())
                    .and_modify(|layers| layers.add(entry.clone()))
                    .or_insert_with(|| Layers::new(strategy, entry.clone()));
            }
        }
    }

    /// What it gives the parameters of the main template.
    pub(super) fn values(
        &self,
        declared: &IndexMap<String, Parameter>,
        report: &mut Report,
    ) -> Map {
        let mut values = Map::new();
        for (name, layers) in &self.parameters {
            let Entry { span, value, .. } = &layers.last;
            match declared.get(name) {
                None if value.is_null() => report.error(*span, NO_VALUE),
                None => report.unknown(
                    *span,
                    ("parameter", name, ""),
                    declared.keys().map(String::as_str),
                ),
                Some(parameter) => {
                    if let Some(value) = layers.value(parameter, report) {
                        values.insert(name, value);
                    }
                }
            }
        }
        values
    }
}

/// A null takes back what an earlier file has supplied.
fn supply(values: &mut Map, entry: &Entry<Node>, is_secret: bool) {
    if entry.value.is_null() {
        values.remove(&entry.key);
    } else {
        values.insert(&*entry.key, entry.value.data().secret_if(is_secret));
    }
}
