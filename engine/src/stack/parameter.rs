//! A template's parameters.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;
use stepclock_resources::resource::{Data, Map, Value};

use super::constraint::{self, Constraint};
use super::fields::{self, Fields};
use super::node::{Entry, Node};
use super::position::Span;
use super::report::Report;
use super::scalar;
use super::version::Version;
use super::wording::{described, quoted};
use crate::sync::lock;

#[derive(Clone, Copy, Debug)]
pub(super) enum ParameterType {
    String,
    Number,
    Boolean,
    Json,
    /// Heat's list, which keeps the spaces round its commas.
    List,
    /// CloudFormation's, which does not.
    TrimmedList,
    Numbers,
}

pub(super) const TYPES: &[(&str, ParameterType)] = &[
    ("string", ParameterType::String),
    ("number", ParameterType::Number),
    ("boolean", ParameterType::Boolean),
    ("json", ParameterType::Json),
    ("comma_delimited_list", ParameterType::List),
    ("String", ParameterType::String),
    ("Number", ParameterType::Number),
    ("Boolean", ParameterType::Boolean),
    ("Json", ParameterType::Json),
    ("CommaDelimitedList", ParameterType::TrimmedList),
    ("List<String>", ParameterType::TrimmedList),
    ("List<Number>", ParameterType::Numbers),
];

impl ParameterType {
    fn named(name: &str) -> Option<Self> {
        if name.starts_with("AWS::") || name.starts_with("List<AWS::") {
            let list = name.contains("List<") || name.contains("<CommaDelimitedList>");
            return Some(if list {
                Self::TrimmedList
            } else {
                Self::String
            });
        }
        let found = TYPES.iter().find(|(known, _)| *known == name);
        found.map(|&(_, kind)| kind)
    }

    pub(super) fn described(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Json => "JSON",
            Self::List | Self::TrimmedList => "a list of strings",
            Self::Numbers => "a list of numbers",
        }
    }

    /// What a null stands for, when there is no default.
    pub(super) fn empty(self) -> Value {
        match self {
            Self::String => "".into(),
            Self::Number => 0_u64.into(),
            Self::Boolean => false.into(),
            Self::Json => Map::new().into(),
            Self::List | Self::TrimmedList | Self::Numbers => Vec::new().into(),
        }
    }

    /// The text for `-p` that gives a parameter of this type the value.
    pub(super) fn as_argument(self, value: &Value) -> String {
        match (self, value.text(), value.as_list()) {
            (_, Some(text), _) => text.into_owned(),
            (Self::List | Self::TrimmedList | Self::Numbers, _, Some(items)) => {
                Vec::from_iter(items.iter().filter_map(Value::text)).join(",")
            }
            _ => value.reveal().to_string(),
        }
    }

    pub(super) fn convert(self, value: &Value) -> Option<Value> {
        let converted = match (self, value.data()) {
            (_, Data::Unknown) | (Self::String, Data::String(_)) => value.clone(),
            (Self::String, _) => Value::from(&*value.text()?),
            (Self::Number, Data::Number(_)) => value.clone(),
            (Self::Number, _) => {
                let text = value.as_str()?.trim();
                Value::from(scalar::decimal(text)?).spelled(text)
            }
            (Self::Boolean, _) => scalar::boolean(value)?.into(),
            (_, Data::Null) => self.empty(),
            (_, Data::String(text)) if text.is_empty() => self.empty(),
            (Self::Json, Data::String(text)) => {
                serde_json::from_str::<serde_json::Value>(text).ok()?.into()
            }
            (Self::Json, _) => value.clone(),
            (_, Data::List(items)) => self.each(items)?,
            (_, _) => {
                let trim = !matches!(self, Self::List);
                let item = |item: &str| Value::from(if trim { item.trim() } else { item });
                self.each(&value.text()?.split(',').map(item).collect::<Vec<_>>())?
            }
        };
        Some(converted.secret_if(value.is_secret()))
    }

    fn each(self, items: &[Value]) -> Option<Value> {
        let kind = match self {
            Self::Numbers => Self::Number,
            _ => Self::String,
        };
        let convert = |item: &Value| {
            if item.is_null() {
                Some(kind.empty())
            } else {
                kind.convert(item)
            }
        };
        items
            .iter()
            .map(convert)
            .collect::<Option<Vec<_>>>()
            .map(Value::from)
    }
}

#[derive(Debug)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) span: Span,
    pub(super) kind: ParameterType,
    pub(super) hidden: bool,
    pub(super) immutable: bool,
    pub(super) default: Option<Value>,
    constraints: Vec<Constraint>,
    /// The latest value that it has accepted, and what that became. The members of a group
    /// often get the very same one, and then share the result.
    accepted: Mutex<Option<(Value, Value)>>,
}

impl Parameter {
    /// Reads all but the default, which is given back as written.
    pub(super) fn read<'a>(
        entry: &'a Entry<Node>,
        version: Version,
        report: &mut Report,
    ) -> (Self, Option<&'a Node>) {
        let fields = Fields::read(&entry.value, "a parameter", fields::PARAMETER, report);
        for key in ["label", "description"] {
            fields.text(key, report);
        }
        let kind = read_type(entry, &fields, report);
        let parameter = Self {
            name: entry.key.to_string(),
            span: entry.span,
            kind: kind.unwrap_or(ParameterType::String),
            hidden: fields.flag("hidden", report),
            immutable: fields.flag("immutable", report),
            default: None,
            constraints: kind.map_or(Vec::new(), |kind| {
                constraint::read(&fields, kind, version, report)
            }),
            accepted: Mutex::default(),
        };
        (parameter, fields.get("default"))
    }

    /// Gives `value` the parameter's type and secrecy, and checks it. It was written at `span`.
    pub(super) fn accept(&self, value: &Value, span: Span, report: &mut Report) -> Value {
        if let Some((given, accepted)) = &*lock(&self.accepted)
            && is_same_allocation(given, value)
        {
            return accepted.clone();
        }
        let accepted = self.check(value, span, report);
        if !accepted.is_unknown() {
            *lock(&self.accepted) = Some((value.clone(), accepted.clone()));
        }
        accepted
    }

    fn check(&self, value: &Value, span: Span, report: &mut Report) -> Value {
        let value = value.clone().secret_if(self.hidden);
        let converted = self.kind.convert(&value);
        let breaches: Vec<_> = match &converted {
            None => vec![format!(
                "must be {}, and is {}",
                self.kind.described(),
                described(&value)
            )],
            Some(value) => self
                .constraints
                .iter()
                .filter_map(|rule| rule.breach(value))
                .collect(),
        };
        for breach in &breaches {
            report.error(
                span,
                format!("the parameter {} {breach}", quoted(&self.name)),
            );
        }
        converted
            .filter(|_| breaches.is_empty())
            .unwrap_or(Value::UNKNOWN)
    }
}

fn is_same_allocation(a: &Value, b: &Value) -> bool {
    a.is_secret() == b.is_secret()
        && match (a.data(), b.data()) {
            (Data::String(a), Data::String(b)) => Arc::ptr_eq(a, b),
            (Data::List(a), Data::List(b)) => Arc::ptr_eq(a, b),
            (Data::Map(a), Data::Map(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
}

fn read_type(
    entry: &Entry<Node>,
    fields: &Fields<'_>,
    report: &mut Report,
) -> Option<ParameterType> {
    let Some(node) = fields.get("type") else {
        if entry.value.as_map().is_some() || entry.value.is_null() {
            let name = quoted(&entry.key);
            report.error(
                entry.span,
                format!("the parameter {name} needs a type, such as string"),
            );
        }
        return None;
    };
    let name = node.text("type", report)?;
    let kind = ParameterType::named(&name);
    if kind.is_none() {
        let known = TYPES.iter().map(|&(name, _)| name);
        report.unknown(node.span, ("parameter type", &name, ""), known);
    }
    kind
}

/// Groups only arrange parameters in a form, so they are checked and not kept.
pub(super) fn check_groups(
    groups: &[Node],
    parameters: &IndexMap<String, Parameter>,
    report: &mut Report,
) {
    let mut grouped = HashSet::new();
    for group in groups {
        let keys: fields::Keys = &[&["label"], &["description"], &["parameters"]];
        let fields = Fields::read(group, "a parameter group", keys, report);
        for member in fields.items("parameters", report) {
            let Some(name) = member.text("a parameter's name", report) else {
                continue;
            };
            if !parameters.contains_key(&name) {
                let known = parameters.keys().map(String::as_str);
                report.unknown(member.span, ("parameter", &name, ""), known);
            } else if let Some(name) = grouped.replace(name) {
                report.error(
                    member.span,
                    format!("{} is already in a group", quoted(&name)),
                );
            }
        }
    }
}
