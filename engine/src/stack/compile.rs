//! From nodes to expressions: finding the functions, and resolving the names in them.

use std::collections::HashSet;

use indexmap::IndexSet;
use stepclock_resources::resource::Value;

use super::expression::{Expression, Form};
use super::function::{self, Function};
use super::loader::Loader;
use super::node::{Entry, Node, Shape};
use super::position::Span;
use super::report::Report;
use super::vocabulary::{self, WORDS, Word};
use super::wording::quoted;
use super::{bundle, creation_policy, pseudo};

/// What a template declares, in order.
pub(super) struct Names<'a> {
    pub(super) parameters: IndexSet<&'a str>,
    pub(super) conditions: IndexSet<&'a str>,
    pub(super) resources: IndexSet<&'a str>,
    /// The resources that are not written: the handles of conditions that have a `CreationPolicy`.
    pub(super) implied: HashSet<&'a str>,
}

pub(super) struct Compiler<'a, 'types> {
    pub(super) loader: &'a mut Loader<'types>,
    pub(super) names: Names<'a>,
    pub(super) folder: &'a str,
    /// Heat's `Fn::Base64` leaves its text as it is, and templates written for Heat rely on that.
    pub(super) encodes_base64: bool,
    /// Conditions are decided before any resource exists.
    pub(super) in_condition: bool,
}

impl Compiler<'_, '_> {
    pub(super) fn report(&mut self) -> &mut Report {
        &mut self.loader.report
    }

    pub(super) fn value(&mut self, node: &Node) -> Expression {
        let form = match &node.shape {
            Shape::Scalar(value) => {
                if value
                    .as_str()
                    .is_some_and(|text| text.contains("{{resolve:"))
                {
                    self.report().unsupported(node.span, "a dynamic reference");
                }
                Some(Form::Literal(value.clone()))
            }
            Shape::List(items) => Some(Form::List(self.values(items))),
            Shape::Map(entries) => match &**entries {
                [only] if self.is_call(only) => self.call(only),
                entries => self.map(entries),
            },
        };
        form.map_or(Expression::invalid(node.span), |form| form.at(node.span))
    }

    /// The name of a condition, true or false, or a function that gives one of those.
    pub(super) fn condition(&mut self, node: &Node) -> Expression {
        let outer = std::mem::replace(&mut self.in_condition, true);
        let term = self.term(node);
        self.in_condition = outer;
        term
    }

    fn term(&mut self, node: &Node) -> Expression {
        let form = match (node.as_map(), node.as_scalar()) {
            (Some([only]), _) if *only.key == *"Condition" => self.named_condition(&only.value),
            (Some([only]), _) if vocabulary::word(&only.key).is_some() => self.call(only),
            (_, Some(name)) if name.as_str().is_some() || self.is_condition(name) => {
                self.named_condition(node)
            }
            _ => return self.value(node),
        };
        form.map_or(Expression::invalid(node.span), |form| form.at(node.span))
    }

    fn is_condition(&self, name: &Value) -> bool {
        name.text()
            .is_some_and(|name| self.names.conditions.contains(&*name))
    }

    fn values(&mut self, nodes: &[Node]) -> Box<[Expression]> {
        nodes.iter().map(|node| self.value(node)).collect()
    }

    fn map(&mut self, entries: &[Entry<Node>]) -> Option<Form> {
        if let Some(call) = entries
            .iter()
            .find(|entry| vocabulary::is_reserved(&entry.key))
        {
            if vocabulary::word(&call.key).is_none() {
                return self.call(call);
            }
            let message = format!(
                "{} must be the only key of its map; check the indentation",
                call.key
            );
            return self.refuse(call.span, message);
        }
        Some(Form::Map(
            entries.iter().map(|entry| self.entry(entry)).collect(),
        ))
    }

    fn entry(&mut self, entry: &Entry<Node>) -> Entry<Expression> {
        Entry {
            key: entry.key.clone(),
            span: entry.span,
            value: self.value(&entry.value),
        }
    }

    fn refuse<T>(&mut self, span: Span, message: String) -> Option<T> {
        self.report().error(span, message);
        None
    }

    fn is_call(&self, Entry { key, value, .. }: &Entry<Node>) -> bool {
        match &**key {
            // Everyday words, which are data unless they are given what the function takes.
            "equals" => value.as_list().is_some(),
            "and" | "or" | "not" => value.one_or_many().iter().any(|term| self.is_term(term)),
            _ => {
                vocabulary::word(key).is_some()
                    || vocabulary::is_unsupported(key, value)
                    || vocabulary::misspelled(key).is_some()
            }
        }
    }

    fn is_term(&self, node: &Node) -> bool {
        match (node.as_map(), node.as_scalar()) {
            (Some([only]), _) => *only.key == *"Condition" || self.is_call(only),
            (_, Some(value)) => value.as_bool().is_some() || self.is_condition(value),
            _ => false,
        }
    }

    fn call(&mut self, Entry { key, span, value }: &Entry<Node>) -> Option<Form> {
        let Some((name, word)) = vocabulary::word(key) else {
            if vocabulary::is_unsupported(key, value) {
                self.report()
                    .unsupported(*span, &format!("the function {key}"));
            } else {
                let all = WORDS.iter().map(|&(name, _)| name);
                match vocabulary::misspelled(key) {
                    Some(meant) => {
                        let message = format!(
                            "unknown function {}; did you mean \"{meant}\"?",
                            quoted(key)
                        );
                        self.report().error(*span, message);
                    }
                    None => self.report().unknown(*span, ("function", key, ""), all),
                }
            }
            return None;
        };
        match word {
            Word::GetParam => self.parameter(value),
            Word::GetResource => {
                let name = value.text("the name of a resource", self.report())?;
                self.resource(&name, value.span).map(Form::Reference)
            }
            Word::GetAttr => self.attribute(value),
            Word::GetFile => {
                let path = value.text("the path for get_file", self.report())?;
                self.loader.refuse_url(&path, value.span)?;
                let path = bundle::join(self.folder, &path);
                self.loader.content(path, value.span).map(Form::Literal)
            }
            Word::Ref => {
                let name = value.text("the name for Ref", self.report())?;
                self.reference(&name, value.span)
            }
            Word::If => self.choice(name, value),
            Word::Plain(Function::Base64) if !self.encodes_base64 => Some(self.value(value).form),
            Word::Plain(function) => {
                let arguments = self.arguments(function, value)?;
                Some(Form::Call(function, name, arguments.into()))
            }
        }
    }

    fn arguments(&mut self, function: Function, node: &Node) -> Option<Expression> {
        let form = match (function, node.as_list()) {
            (Function::Not, Some([term])) => return Some(self.term(term)),
            (Function::Not, _) => return Some(self.term(node)),
            (Function::And | Function::Or, Some(terms)) => {
                Form::List(terms.iter().map(|term| self.term(term)).collect())
            }
            (Function::GetAzs, _) => {
                Form::List([self.value(node), Form::Pseudo(pseudo::REGION).at(node.span)].into())
            }
            (Function::Sub, _) => self.substitution(node)?,
            _ => return Some(self.value(node)),
        };
        Some(form.at(node.span))
    }

    fn choice(&mut self, name: &str, node: &Node) -> Option<Form> {
        let (condition, then, otherwise) = match node.as_list() {
            Some([condition, then]) => (condition, then, Form::Absent.at(node.span)),
            Some([condition, then, otherwise]) => (condition, then, self.value(otherwise)),
            _ => {
                let message = format!("{name} takes [CONDITION, IF_TRUE, IF_FALSE]");
                return self.refuse(node.span, message);
            }
        };
        Some(Form::If(
            [self.condition(condition), self.value(then), otherwise].into(),
        ))
    }

    /// The arguments of `Fn::Sub`, with a reference added for each variable that they leave open.
    fn substitution(&mut self, node: &Node) -> Option<Form> {
        let (template, given) = match node.as_list() {
            None => (node, &[][..]),
            Some([template, given]) => (template, given.entries("the variables", self.report())),
            Some(_) => {
                return self.refuse(
                    node.span,
                    format!("Fn::Sub takes {}", Function::Sub.usage()),
                );
            }
        };
        let (text, span) = (
            template.text("the text for Fn::Sub", self.report())?,
            template.span,
        );
        let mut values: Vec<_> = given.iter().map(|entry| self.entry(entry)).collect();
        let mut seen: HashSet<_> = given.iter().map(|entry| &*entry.key).collect();
        for name in function::variables(&text).filter(|name| seen.insert(name)) {
            let form = match name.contains('.') && !self.names.parameters.contains(name) {
                true => self.dotted_attribute(name, span),
                false => self.reference(name, span),
            };
            let value = form.map_or(Expression::invalid(span), |form| form.at(span));
            values.push(Entry {
                key: name.into(),
                span,
                value,
            });
        }
        Some(Form::List(
            [self.value(template), Form::Map(values.into()).at(node.span)].into(),
        ))
    }

    fn named_condition(&mut self, node: &Node) -> Option<Form> {
        let name = node.text("the name of a condition", self.report())?;
        let known = &self.names.conditions;
        find(
            known,
            ("condition", &name),
            node.span,
            &mut self.loader.report,
        )
        .map(Form::Condition)
    }

    fn parameter(&mut self, node: &Node) -> Option<Form> {
        let Some((first, path)) = node.one_or_many().split_first() else {
            return self.refuse(
                node.span,
                "get_param takes NAME or [NAME, KEY, ...]".to_owned(),
            );
        };
        let name = first.text("the name of a parameter", self.report())?;
        if let Some(form) = pseudo_parameter(&name).filter(|_| path.is_empty()) {
            return Some(form);
        }
        let (path, known) = (self.values(path), &self.names.parameters);
        let index = find(
            known,
            ("parameter", &name),
            first.span,
            &mut self.loader.report,
        )?;
        Some(Form::Parameter(index, path))
    }

    pub(super) fn resource(&mut self, name: &str, span: Span) -> Option<usize> {
        if self.in_condition {
            let message = format!(
                "a condition cannot use the resource {}, only parameters",
                quoted(name)
            );
            return self.refuse(span, message);
        }
        find(
            &self.names.resources,
            ("resource", name),
            span,
            &mut self.loader.report,
        )
    }

    fn reference(&mut self, name: &str, span: Span) -> Option<Form> {
        let Names {
            parameters,
            resources,
            ..
        } = &self.names;
        match (parameters.get_index_of(name), resources.contains(name)) {
            (Some(index), false) => Some(Form::Parameter(index, [].into())),
            (None, true) => self.resource(name, span).map(Form::Reference),
            (Some(_), true) => {
                let name = quoted(name);
                self.refuse(
                    span,
                    format!("{name} is both a parameter and a resource; rename one"),
                )
            }
            (None, false) => pseudo_parameter(name).or_else(|| {
                let known = parameters
                    .iter()
                    .chain(resources)
                    .chain(pseudo::NAMES)
                    .copied();
                self.loader
                    .report
                    .unknown(span, ("parameter or resource", name, ""), known);
                None
            }),
        }
    }

    fn attribute(&mut self, node: &Node) -> Option<Form> {
        if let Some(dotted) = node
            .as_scalar()
            .and_then(Value::as_str)
            .filter(|text| text.contains('.'))
        {
            return self.dotted_attribute(dotted, node.span);
        }
        let Some([first, path @ ..]) = node.as_list() else {
            let message = "an attribute is named by [RESOURCE, ATTRIBUTE, KEY, ...]";
            return self.refuse(node.span, message.to_owned());
        };
        let name = first.text("the name of a resource", self.report())?;
        let path = self.values(path);
        self.attribute_of(&name, path, first.span)
    }

    fn attribute_of(
        &mut self,
        resource: &str,
        path: Box<[Expression]>,
        span: Span,
    ) -> Option<Form> {
        let handle = creation_policy::handle_name(resource);
        if let [only] = &*path
            && matches!(&only.form, Form::Literal(name) if name.as_str() == Some("Url"))
            && self.names.implied.contains(&*handle)
        {
            return self.resource(&handle, span).map(Form::Reference);
        }
        Some(Form::Attribute(self.resource(resource, span)?, path))
    }

    /// `Server.PublicIp`.
    fn dotted_attribute(&mut self, dotted: &str, span: Span) -> Option<Form> {
        let (resource, name) = dotted.split_once('.')?;
        let name = Form::Literal(name.into()).at(span);
        self.attribute_of(resource, [name].into(), span)
    }
}

fn find(
    known: &IndexSet<&str>,
    (what, name): (&str, &str),
    span: Span,
    report: &mut Report,
) -> Option<usize> {
    let index = known.get_index_of(name);
    if index.is_none() {
        report.unknown(span, (what, name, ""), known.iter().copied());
    }
    index
}

fn pseudo_parameter(name: &str) -> Option<Form> {
    if name == "AWS::NoValue" {
        return Some(Form::Absent);
    }
    pseudo::NAMES
        .iter()
        .copied()
        .find(|known| *known == name)
        .map(Form::Pseudo)
}
