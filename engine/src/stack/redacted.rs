//! A stack's files without the values of its hidden parameters and secure references, as the history keeps them.
//!
//! A file that has such a value is written anew from its tree, with a gap for the value. That way an
//! alias of the value has a gap too. The gaps are filled with the values of a later stack.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock_resources::resource::{Data, Value};

use super::node::{Entry, Node, Shape};
use super::position::{Files, Span};
use super::report::Report;
use super::{Bundle, Stack, dynamic_reference, yaml};

#[derive(Deserialize, Serialize)]
pub(crate) struct RedactedFiles {
    /// Less the files that have gaps.
    whole: Bundle,
    with_gaps: BTreeMap<String, Vec<Piece>>,
}

#[derive(Deserialize, Serialize)]
#[serde(untagged)]
enum Piece {
    Text(String),
    Gap(Origin),
}

/// Where a hidden value is written.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct Origin {
    parameter: String,
    file: String,
    section: String,
}

/// The hidden values that a stack has.
#[derive(Default)]
pub(crate) struct HiddenValues {
    /// Those in its files, the weightiest last.
    written: Vec<(Origin, Value)>,
    /// Those of the main template's parameters, wherever they came from.
    effective: BTreeMap<String, Value>,
}

/// A file that may hold hidden values, and the nodes that do.
struct Document {
    path: String,
    is_json: bool,
    root: Node,
    hidden: Vec<(Origin, Node)>,
}

impl RedactedFiles {
    pub(crate) fn of(stack: &Stack) -> Self {
        let mut whole = stack.bundle().clone();
        let mut with_gaps = BTreeMap::new();
        for document in documents(stack)
            .into_iter()
            .filter(|it| !it.hidden.is_empty())
        {
            let gaps = document
                .hidden
                .iter()
                .map(|(origin, node)| (node.span, origin));
            // A text that begins with a brace is read as JSON.
            let start = if document.is_json { "" } else { "--- " };
            let mut writer = Writer::new(start, gaps.collect());
            writer.node(&document.root);
            whole.texts.remove(&document.path);
            with_gaps.insert(document.path.clone(), writer.finish());
        }
        Self { whole, with_gaps }
    }

    /// The files, with a null in each gap for which `current` has no value.
    pub(crate) fn fill(mut self, current: &HiddenValues) -> Bundle {
        for (path, pieces) in self.with_gaps {
            let mut text = String::new();
            for piece in pieces {
                match piece {
                    Piece::Text(part) => text += &part,
                    Piece::Gap(origin) => {
                        text += &flow(current.find(&origin).unwrap_or(&Value::NULL))
                    }
                }
            }
            self.whole.texts.insert(path, text.into());
        }
        self.whole
    }
}

impl HiddenValues {
    /// `given` are the parameters that were given beside the files.
    pub(crate) fn of(stack: &Stack, given: &BTreeMap<String, String>) -> Self {
        let hidden = documents(stack).into_iter().flat_map(|it| it.hidden);
        let mut values = Self {
            written: hidden.map(|(origin, node)| (origin, node.data())).collect(),
            effective: BTreeMap::new(),
        };
        for (name, parameter) in stack.0.main.parameters.iter().filter(|it| it.1.hidden) {
            let written = stack.0.values.get(name).or(parameter.default.as_ref());
            let given = given.get(name).map(|text| Value::from(text.as_str()));
            if let Some(value) = given.or(written.cloned()) {
                values.effective.insert(name.clone(), value);
            }
        }
        values
    }

    pub(crate) fn set(&mut self, name: &str, text: &str) {
        self.effective.insert(name.to_owned(), text.into());
    }

    /// The value of a parameter of the main template, as `-p` would give it.
    pub(crate) fn text(&self, stack: &Stack, name: &str) -> Option<String> {
        let value = self.effective.get(name)?;
        let parameter = stack.0.main.parameters.get(name)?;
        Some(parameter.kind.as_argument(value))
    }

    fn find(&self, origin: &Origin) -> Option<&Value> {
        let mut written = self.written.iter().rev();
        let same_place = written.clone().find(|(other, _)| other == origin);
        let same_name = written.find(|(other, _)| other.parameter == origin.parameter);
        let effective = self.effective.get(&origin.parameter);
        same_place
            .map(|it| &it.1)
            .or(effective)
            .or(same_name.map(|it| &it.1))
    }
}

/// The templates that have a hidden default, and then the environment files.
fn documents(stack: &Stack) -> Vec<Document> {
    let mut documents = Vec::new();
    let mut hidden_anywhere = HashSet::new();
    for template in &stack.0.templates {
        let hidden = Vec::from_iter(template.parameters.values().filter(|it| it.hidden));
        hidden_anywhere.extend(hidden.iter().map(|it| it.name.as_str()));
        if hidden.iter().any(|it| it.default.is_some()) {
            let is_hidden = |name: &str| hidden.iter().any(|it| it.name == name);
            documents.extend(Document::of_template(stack, &template.path, is_hidden));
        }
    }
    let may_hide =
        |text: &Arc<str>| !hidden_anywhere.is_empty() || text.contains(dynamic_reference::SECTION);
    for path in &stack.bundle().environments {
        if stack.bundle().texts.get(path).is_some_and(may_hide) {
            documents.extend(Document::of_environment(stack, path, &hidden_anywhere));
        }
    }
    documents
}

impl Document {
    fn parse(stack: &Stack, path: &str) -> Option<Self> {
        let text = stack.bundle().texts.get(path)?;
        let file = Files::default().add(path.to_owned(), text.clone());
        Some(Self {
            path: path.to_owned(),
            is_json: yaml::is_json(text),
            root: yaml::parse(text, file, &mut 0, &mut Report::default())?,
            hidden: Vec::new(),
        })
    }

    fn of_template(stack: &Stack, path: &str, is_hidden: impl Fn(&str) -> bool) -> Option<Self> {
        let mut document = Self::parse(stack, path)?;
        for parameter in ["parameters", "Parameters"]
            .map(|it| document.section(it))
            .concat()
        {
            let default = ["default", "Default"]
                .iter()
                .find_map(|it| parameter.value.entry(it));
            if let Some(default) = default.filter(|_| is_hidden(&parameter.key)) {
                document.hide(&parameter.key, "default", &default.value);
            }
        }
        Some(document)
    }

    fn of_environment(stack: &Stack, path: &str, hidden_anywhere: &HashSet<&str>) -> Option<Self> {
        let mut document = Self::parse(stack, path)?;
        for entry in document.section("parameter_defaults") {
            if hidden_anywhere.contains(&*entry.key) {
                document.hide(&entry.key, "parameter_defaults", &entry.value);
            }
        }
        for entry in document.section(dynamic_reference::SECTION) {
            if dynamic_reference::is_secure_reference(&entry.key) {
                document.hide(&entry.key, dynamic_reference::SECTION, &entry.value);
            }
        }
        for entry in document.section("parameters") {
            if stack.is_hidden(&entry.key) {
                document.hide(&entry.key, "parameters", &entry.value);
            }
        }
        Some(document)
    }

    fn section(&self, name: &str) -> Vec<Entry<Node>> {
        let entries = self.root.entry(name).and_then(|it| it.value.as_map());
        entries.unwrap_or_default().to_vec()
    }

    fn hide(&mut self, parameter: &str, section: &str, node: &Node) {
        let origin = Origin {
            parameter: parameter.to_owned(),
            file: self.path.clone(),
            section: section.to_owned(),
        };
        if !node.is_null() {
            self.hidden.push((origin, node.clone()));
        }
    }
}

/// Writes a tree in YAML's flow style, which for a tree that came from JSON is JSON.
struct Writer<'a> {
    gaps: BTreeMap<Span, &'a Origin>,
    pieces: Vec<Piece>,
    text: String,
}

impl<'a> Writer<'a> {
    fn new(start: &str, gaps: BTreeMap<Span, &'a Origin>) -> Self {
        Self {
            gaps,
            pieces: Vec::new(),
            text: start.to_owned(),
        }
    }

    fn node(&mut self, node: &Node) {
        if let Some(&origin) = self.gaps.get(&node.span) {
            self.pieces
                .push(Piece::Text(std::mem::take(&mut self.text)));
            return self.pieces.push(Piece::Gap(origin.clone()));
        }
        match &node.shape {
            Shape::Scalar(value) => self.text += &flow(value),
            Shape::List(items) => {
                self.text += "[";
                for (place, item) in items.iter().enumerate() {
                    self.text += if place == 0 { "" } else { ", " };
                    self.node(item);
                }
                self.text += "]";
            }
            Shape::Map(entries) => {
                self.text += "{";
                for (place, entry) in entries.iter().enumerate() {
                    self.text += if place == 0 { "" } else { ",\n " };
                    self.text += &format!("{}: ", Json::from(&*entry.key));
                    self.node(&entry.value);
                }
                self.text += "}";
            }
        }
    }

    fn finish(mut self) -> Vec<Piece> {
        self.pieces.push(Piece::Text(self.text));
        self.pieces
    }
}

/// A number or a boolean keeps its spelling.
fn flow(value: &Value) -> String {
    match (value.data(), value.text()) {
        (Data::Bool(_) | Data::Number(_), Some(spelling)) => spelling.into_owned(),
        (Data::List(items), _) => {
            format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", "))
        }
        (Data::Map(map), _) => {
            let entry = |(key, value)| format!("{}: {}", Json::from(key), flow(value));
            format!("{{{}}}", Vec::from_iter(map.iter().map(entry)).join(", "))
        }
        _ => value.reveal().to_string(),
    }
}
