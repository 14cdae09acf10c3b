//! The outputs that a stack offers to the others of its state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepclock_resources::resource::Value;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Export {
    Value(Value),
    /// Several outputs have the name, so it cannot be imported.
    Repeated,
}

impl Export {
    pub(crate) fn is_known(&self) -> bool {
        !matches!(self, Self::Value(value) if !value.is_fully_known())
    }
}

/// By name. Those of nested templates are among them.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Exports(BTreeMap<String, Export>);

impl Exports {
    pub(crate) fn add(&mut self, name: String, export: Export) {
        self.0
            .entry(name)
            .and_modify(|earlier| *earlier = Export::Repeated)
            .or_insert(export);
    }

    pub(crate) fn add_all(&mut self, others: Self) {
        for (name, export) in others.0 {
            self.add(name, export);
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Export> {
        self.0.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Export)> {
        self.0.iter()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// These, with each of `newer` whose value is known in place of its own.
    pub(crate) fn updated(mut self, newer: Self) -> Self {
        self.0
            .extend(newer.0.into_iter().filter(|(_, export)| export.is_known()));
        self
    }

    /// These, with the `old` value in place of each that is known here but not in `certain`.
    /// After a failed run, an update may bring an attribute back to what is exported.
    pub(crate) fn where_certain(mut self, certain: &Self, old: &Self) -> Self {
        for (name, export) in &mut self.0 {
            let is_guess = export.is_known() && !certain.get(name).is_some_and(Export::is_known);
            if is_guess && let Some(old) = old.get(name) {
                export.clone_from(old);
            }
        }
        self
    }
}
