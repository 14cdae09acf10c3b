//! Environment files: values for parameters, and what types stand for.

use indexmap::IndexMap;
use stepclock_resources::resource::Map;

use super::fields::{Fields, Keys};
use super::node::{Entry, Node};
use super::parameter::Parameter;
use super::position::Span;
use super::report::Report;

const KEYS: Keys = &[
    &["parameters"],
    &["parameter_defaults"],
    &["resource_registry"],
];

/// The name of a type or the path of a template, as it is written.
#[derive(Clone, Debug)]
pub(super) struct TypeName {
    pub(super) name: String,
    pub(super) span: Span,
    /// The folder of the file that it is written in.
    pub(super) folder: String,
}

impl TypeName {
    pub(super) fn is_path(&self) -> bool {
        let endings = [".yaml", ".yml", ".json", ".template", ".hot"];
        self.name.contains('/') || endings.iter().any(|ending| self.name.ends_with(ending))
    }
}

/// For a name that has no value. It is not quoted, since a slip may have made a secret into a name.
pub(super) const NO_VALUE: &str = "this names no parameter and has no value; put a space after a colon, and quote a value with a comma";

/// All the environment files, later ones laid over earlier ones.
#[derive(Debug, Default)]
pub(super) struct Environment {
    /// For the main template.
    pub(super) parameters: IndexMap<String, Entry<Node>>,
    /// For every template.
    pub(super) defaults: IndexMap<String, Entry<Node>>,
    registry: IndexMap<String, TypeName>,
}

impl Environment {
    pub(super) fn add(&mut self, root: &Node, folder: &str, report: &mut Report) {
        let fields = Fields::read(root, "an environment file", KEYS, report);
        let sections = [
            ("parameters", &mut self.parameters),
            ("parameter_defaults", &mut self.defaults),
        ];
        for (section, values) in sections {
            let entries = fields.entries(section, report).iter();
            values.extend(entries.map(|entry| (entry.key.to_string(), entry.clone())));
        }
        for Entry { key, span, value } in fields.entries("resource_registry", report) {
            if ["resources", "base_url"].contains(&&**key) {
                report.unsupported(*span, &format!("\"{key}\" in the registry"));
            } else if key.strip_suffix('*').unwrap_or(key).contains('*') {
                report.error(*span, "a pattern may have * only at its end");
            } else if value.is_null() {
                self.registry.shift_remove(&**key);
            } else if let Some(name) = value.text("what a type maps to", report) {
                let (span, folder) = (value.span, folder.to_owned());
                self.registry
                    .insert(key.to_string(), TypeName { name, span, folder });
            }
        }
    }

    /// What `name` maps to: by its own entry, or else by the longest pattern. No pattern captures
    /// a type that is `ours`.
    pub(super) fn mapping(&self, name: &str, ours: bool) -> Option<TypeName> {
        let exact = self.registry.get(name).cloned();
        if exact.is_some() || ours {
            return exact.filter(|target| target.name != name);
        }
        let matches = self.registry.iter().filter_map(|(pattern, target)| {
            Some((name.strip_prefix(pattern.strip_suffix('*')?)?, target))
        });
        let (rest, target) = matches.min_by_key(|(rest, _)| rest.len())?;
        let mut target = target.clone();
        if let Some(prefix) = target.name.strip_suffix('*') {
            target.name = format!("{prefix}{rest}");
        }
        (target.name != name).then_some(target)
    }

    /// What it gives the parameters of the main template.
    pub(super) fn values(
        &self,
        declared: &IndexMap<String, Parameter>,
        report: &mut Report,
    ) -> Map {
        let mut values = Map::new();
        for (name, Entry { span, value, .. }) in &self.parameters {
            match declared.get(name) {
                None if value.is_null() => report.error(*span, NO_VALUE),
                None => report.unknown(
                    *span,
                    ("parameter", name, ""),
                    declared.keys().map(String::as_str),
                ),
                Some(_) if value.is_null() => {}
                Some(parameter) => {
                    drop(values.insert(name, parameter.accept(&value.data(), value.span, report)))
                }
            }
        }
        values
    }

    /// The names that have entries of their own.
    pub(super) fn mapped_names(&self) -> impl Iterator<Item = &str> {
        let names = self.registry.keys().map(String::as_str);
        names.filter(|name| !name.ends_with('*'))
    }
}
