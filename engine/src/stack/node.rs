//! A file as a tree, each part with its place.

use std::sync::Arc;

use stepclock_resources::resource::{Data, Map, Value};

use super::limits::ITEM_WEIGHT;
use super::position::Span;
use super::report::Report;
use super::scalar;

/// An alias shares the children of its anchor, so cloning is cheap.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) span: Span,
    pub(super) shape: Shape,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Scalar(Value),
    List(Arc<[Node]>),
    Map(Arc<[Entry<Node>]>),
}

/// A key, where it is written, and its value.
#[derive(Clone, Debug)]
pub(super) struct Entry<T> {
    pub(super) key: Box<str>,
    pub(super) span: Span,
    pub(super) value: T,
}

impl Node {
    pub(super) fn scalar(span: Span, value: Value) -> Self {
        let shape = Shape::Scalar(value);
        Self { span, shape }
    }

    /// A value that a function at `span` has given.
    pub(super) fn of(span: Span, value: &Value) -> Self {
        let entry = |(key, value): (&str, &Value)| Entry {
            key: key.into(),
            span,
            value: Self::of(span, value),
        };
        let shape = match value.data() {
            Data::List(items) => Shape::List(items.iter().map(|it| Self::of(span, it)).collect()),
            Data::Map(map) => Shape::Map(map.iter().map(entry).collect()),
            _ => Shape::Scalar(value.clone()),
        };
        Self { span, shape }
    }

    pub(super) fn map(span: Span, entries: Vec<Entry<Self>>) -> Self {
        let shape = Shape::Map(entries.into());
        Self { span, shape }
    }

    pub(super) fn as_scalar(&self) -> Option<&Value> {
        match &self.shape {
            Shape::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn as_list(&self) -> Option<&[Node]> {
        match &self.shape {
            Shape::List(items) => Some(items),
            _ => None,
        }
    }

    pub(super) fn as_map(&self) -> Option<&[Entry<Node>]> {
        match &self.shape {
            Shape::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub(super) fn is_null(&self) -> bool {
        self.as_scalar().is_some_and(Value::is_null)
    }

    /// Whether it stands for something that needs the values of the parameters.
    pub(super) fn is_unknown(&self) -> bool {
        self.as_scalar().is_some_and(Value::is_unknown)
    }

    /// The items of a list, or the values of a map.
    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        let values = self.as_map().unwrap_or_default().iter().map(|it| &it.value);
        self.as_list().unwrap_or_default().iter().chain(values)
    }

    /// What a copy of it counts for, against the limits.
    pub(super) fn weight(&self) -> usize {
        let text = self.as_scalar().and_then(Value::as_str).map_or(0, str::len);
        let keys = self
            .as_map()
            .unwrap_or_default()
            .iter()
            .map(|it| it.key.len());
        ITEM_WEIGHT + text + keys.chain(self.children().map(Self::weight)).sum::<usize>()
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Entry<Node>> {
        self.as_map()?.iter().find(|entry| *entry.key == *key)
    }

    /// The items of a list, or else the node itself.
    pub(super) fn one_or_many(&self) -> &[Node] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    /// The node as plain data, in which nothing is a function.
    pub(super) fn data(&self) -> Value {
        match &self.shape {
            Shape::Scalar(value) => value.clone(),
            Shape::List(items) => items.iter().map(Self::data).collect::<Vec<_>>().into(),
            Shape::Map(entries) => {
                let pairs = entries
                    .iter()
                    .map(|entry| (&*entry.key, entry.value.data()));
                pairs.collect::<Map>().into()
            }
        }
    }

    /// Reports that `what` must be something else, unless it is not known yet.
    pub(super) fn refuse(&self, what: &str, wanted: &str, report: &mut Report) {
        let found = match &self.shape {
            Shape::Scalar(value) if value.is_unknown() => return,
            Shape::Scalar(value) => value.kind_name(),
            Shape::List(_) => "a list",
            Shape::Map(_) => "a map",
        };
        report.error(self.span, format!("{what} must be {wanted}, not {found}"));
    }

    /// The entries of a map. A section with nothing under it counts as an empty one.
    pub(super) fn entries(&self, what: &str, report: &mut Report) -> &[Entry<Node>] {
        if self.as_map().is_none() && !self.is_null() {
            self.refuse(what, "a map", report);
        }
        self.as_map().unwrap_or_default()
    }

    pub(super) fn items(&self, what: &str, report: &mut Report) -> &[Node] {
        if self.as_list().is_none() {
            self.refuse(what, "a list", report);
        }
        self.as_list().unwrap_or_default()
    }

    pub(super) fn text(&self, what: &str, report: &mut Report) -> Option<String> {
        let read = |value: &Value| value.text().map(String::from);
        self.read(what, "plain text", read, report)
    }

    pub(super) fn number(&self, what: &str, report: &mut Report) -> Option<f64> {
        self.read(what, "a number", scalar::number, report)
    }

    pub(super) fn flag(&self, what: &str, report: &mut Report) -> bool {
        self.read(what, "true or false", scalar::boolean, report) == Some(true)
    }

    fn read<T>(
        &self,
        what: &str,
        wanted: &str,
        read: impl FnOnce(&Value) -> Option<T>,
        report: &mut Report,
    ) -> Option<T> {
        let found = self.as_scalar().and_then(read);
        if found.is_none() {
            self.refuse(what, wanted, report);
        }
        found
    }
}
