//! `parameter_merge_strategies`: how the values that several environment files give one parameter
//! are combined.

use stepclock_resources::resource::{Data, Value};

use super::node::{Entry, Node};
use super::parameter::{Parameter, ParameterType};
use super::report::Report;
use super::wording::quoted;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Strategy {
    #[default]
    Overwrite,
    Merge,
    DeepMerge,
}

const STRATEGIES: [(&str, Strategy); 3] = [
    ("overwrite", Strategy::Overwrite),
    ("merge", Strategy::Merge),
    ("deep_merge", Strategy::DeepMerge),
];

impl Strategy {
    pub(super) fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let name = node.text("a merge strategy", report)?;
        let found = STRATEGIES.iter().find(|(known, _)| *known == name);
        if found.is_none() {
            report.unknown(
                node.span,
                ("merge strategy", &name, ""),
                STRATEGIES.map(|(known, _)| known),
            );
        }
        found.map(|&(_, strategy)| strategy)
    }
}

/// What the files give one parameter.
#[derive(Debug)]
pub(super) struct Layers {
    strategy: Strategy,
    earlier: Vec<Node>,
    pub(super) last: Entry<Node>,
}

impl Layers {
    pub(super) fn new(strategy: Strategy, first: Entry<Node>) -> Self {
        Self {
            strategy,
            earlier: Vec::new(),
            last: first,
        }
    }

    pub(super) fn add(&mut self, later: Entry<Node>) {
        let earlier = std::mem::replace(&mut self.last, later);
        if self.strategy != Strategy::Overwrite {
            self.earlier.push(earlier.value);
        }
    }

    /// The value of `parameter`, unless all the layers are null.
    pub(super) fn value(&self, parameter: &Parameter, report: &mut Report) -> Option<Value> {
        let layers = self.earlier.iter().chain([&self.last.value]);
        let mut layers = layers.filter(|layer| !layer.is_null());
        let first = layers.next()?;
        let mut value = first.data();
        let mut span = first.span;
        for layer in layers {
            span = layer.span;
            let Some(merged) = self.merged(parameter.kind, &value, &layer.data()) else {
                let name = quoted(&parameter.name);
                report.error(span, format!("the values of {name} cannot be merged; only strings, lists and JSON maps can"));
                return Some(Value::UNKNOWN);
            };
            value = merged;
        }
        Some(parameter.accept(&value, span, report))
    }

    fn merged(&self, kind: ParameterType, old: &Value, new: &Value) -> Option<Value> {
        let old = kind.convert(old)?;
        let new = kind.convert(new)?;
        match kind {
            ParameterType::Number | ParameterType::Boolean => None,
            ParameterType::Json => merged_maps(&old, &new, self.strategy == Strategy::DeepMerge),
            _ => Some(combined(&old, &new)),
        }
    }
}

/// A null changes nothing.
fn merged_maps(old: &Value, new: &Value, is_deep: bool) -> Option<Value> {
    let mut merged = old.as_map()?.clone();
    for (key, value) in new.as_map()?.iter().filter(|(_, value)| !value.is_null()) {
        let value = match merged.get(key) {
            Some(earlier) if is_deep => combined(earlier, value),
            _ => value.clone(),
        };
        merged.insert(key, value);
    }
    Some(merged.into())
}

/// Two strings or two lists are joined, and two maps are merged. Otherwise the new value wins.
fn combined(old: &Value, new: &Value) -> Value {
    match (old.data(), new.data()) {
        (Data::String(old), Data::String(new)) => format!("{old}{new}").into(),
        (Data::List(_), Data::List(_)) => old.parts().chain(new.parts()).cloned().collect(),
        _ => merged_maps(old, new, true).unwrap_or_else(|| new.clone()),
    }
}
