//! From nodes to expressions: finding the functions, and resolving the names in them.

use std::collections::HashSet;
use std::mem::{replace, take};

use stepclock_resources::resource::Value;

use super::evaluate::{Instance, NoFacts};
use super::expression::{Expression, Form};
use super::function::{self, Function};
use super::loader::Loader;
use super::names::{Names, pseudo_parameter};
use super::node::{Entry, Node, Shape};
use super::position::Span;
use super::report::Report;
use super::version::Version;
use super::vocabulary::{self, Word};
use super::wording::quoted;
use super::{bundle, creation_policy, dynamic_reference, pseudo};

/// What an expression is for. All but a value are worked out before any resource exists.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Value,
    Condition,
    Rule,
    /// A name, a deletion policy, or the items of a loop.
    Constant,
}

pub(super) struct Compiler<'a> {
    pub(super) loader: &'a mut Loader,
    pub(super) names: Names,
    pub(super) folder: &'a str,
    pub(super) version: Version,
    pub(super) purpose: Purpose,
    /// The parameters, mappings and conditions, as far as they are known.
    pub(super) constants: Instance,
    /// The first constant that is not known, which makes the template generic.
    pub(super) first_unknown: Option<Span>,
    pub(super) uses_facade: bool,
}

impl Compiler<'_> {
    pub(super) fn report(&mut self) -> &mut Report {
        &mut self.loader.report
    }

    pub(super) fn value(&mut self, node: &Node) -> Expression {
        let form = match &node.shape {
            Shape::Scalar(value) => match dynamic_reference::of_text(node) {
                Some(arguments) => self.with_references(&arguments),
                None => Some(Form::Literal(value.clone())),
            },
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
        let outer = self.purpose;
        if outer == Purpose::Value {
            self.purpose = Purpose::Condition;
        }
        let term = self.term(node);
        self.purpose = outer;
        term
    }

    /// The node itself, or its value if it is a function. That may use no resource.
    pub(super) fn constant(&mut self, node: &Node) -> Node {
        let outer = replace(&mut self.purpose, Purpose::Constant);
        let computed = self.computed(node);
        self.purpose = outer;
        if computed.as_scalar().is_some_and(Value::is_secret)
            || computed
                .children()
                .any(|it| it.as_scalar().is_some_and(Value::is_secret))
        {
            self.report().error(
                node.span,
                "this is shown to anyone, so it cannot be made from a secret",
            );
            return Node::scalar(node.span, Value::UNKNOWN);
        }
        self.require(&computed);
        computed
    }

    /// The node itself, or if it is a function, as much of its value as is known without resources.
    pub(super) fn computed(&mut self, node: &Node) -> Node {
        if !matches!(node.as_map(), Some([only]) if self.is_call(only)) {
            return node.clone();
        }
        let expression = self.value(node);
        let value = self
            .constants
            .evaluate(&expression, &NoFacts, &mut self.loader.report);
        Node::of(node.span, &value)
    }

    /// Notes that the template cannot be used until this is known.
    pub(super) fn require(&mut self, node: &Node) {
        if node.is_unknown() {
            self.first_unknown.get_or_insert(node.span);
        }
    }

    /// Compiles a node, and gives its errors in place of reporting them.
    pub(super) fn apart(&mut self, node: &Node) -> (Expression, Report) {
        let outer = take(self.report());
        let expression = self.value(node);
        (expression, replace(self.report(), outer))
    }

    fn name(&mut self, node: &Node, what: &str) -> Option<String> {
        self.constant(node).text(what, self.report())
    }

    /// Reports the use of something that is not there yet when a condition, say, is worked out.
    fn only_in_value(&mut self, what: &str, span: Span) -> Option<()> {
        let user = match self.purpose {
            Purpose::Value => return Some(()),
            Purpose::Condition => "a condition",
            Purpose::Rule => "a rule",
            Purpose::Constant => "a name, a policy or a loop",
        };
        self.refuse(span, format!("{user} cannot use {what}, only parameters"))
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
        if let [only] = entries
            && self.version.is_stated()
            && vocabulary::everyday_function(&only.key).is_some_and(|it| self.version.has(it))
        {
            let message = format!(
                "{} is not given a list, so it is data here; Heat would call it",
                only.key
            );
            self.report().warn(only.span, message);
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
        if let Some(function) = vocabulary::everyday_function(key) {
            return value.as_list().is_some() && self.version.has(function);
        }
        match &**key {
            // Everyday words, which are data unless they are given what the function takes.
            "equals" => value.as_list().is_some(),
            "and" | "or" | "not" => value.one_or_many().iter().any(|term| self.is_term(term)),
            _ => {
                vocabulary::word(key).is_some()
                    || vocabulary::UNSUPPORTED.contains(&&**key)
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
            if vocabulary::UNSUPPORTED.contains(&&**key) {
                self.report()
                    .unsupported(*span, &format!("the function {key}"));
            } else {
                match vocabulary::misspelled(key) {
                    Some(meant) => {
                        let message = format!(
                            "unknown function {}; did you mean \"{meant}\"?",
                            quoted(key)
                        );
                        self.report().error(*span, message);
                    }
                    None => {
                        self.report()
                            .unknown(*span, ("function", key, ""), vocabulary::names())
                    }
                }
            }
            return None;
        };
        match word {
            Word::GetParam => self.parameter(value),
            Word::GetResource => {
                let name = self.name(value, "the name of a resource")?;
                self.resource(&name, value.span).map(Form::Reference)
            }
            Word::GetAttr => self.attribute(value),
            Word::GetFile => {
                let path = value.text("the path for get_file", self.report())?;
                self.report().refuse_url(&path, value.span)?;
                let path = bundle::join(self.folder, &path);
                self.loader.content(path, value.span).map(Form::Literal)
            }
            Word::Ref => {
                let name = self.name(value, "the name for Ref")?;
                self.reference(&name, value.span)
            }
            Word::If => self.choice(name, value),
            Word::Facade(parts) => self.facade(name, parts, value),
            Word::CloudLookup if self.purpose == Purpose::Rule => {
                self.report().warn(
                    *span,
                    format!("{name} asks a cloud, so this is not checked"),
                );
                None
            }
            Word::CloudLookup => self.refuse(*span, format!("{name} works only in Rules")),
            Word::Plain(Function::Base64) if !self.version.encodes_base64() => {
                Some(self.value(value).form)
            }
            Word::Plain(function) => {
                if function == Function::ImportValue {
                    self.only_in_value("an import", *span)?;
                    self.loader.features.imports = true;
                } else if function == Function::ListJoin
                    && let Some(arguments) = dynamic_reference::of_join(value)
                {
                    return self.with_references(&arguments);
                }
                let arguments = self.arguments(function, value)?;
                Some(Form::Call(function, name, arguments.into()))
            }
        }
    }

    fn with_references(&mut self, arguments: &Node) -> Option<Form> {
        let arguments = self.arguments(Function::Sub, arguments)?;
        Some(Form::Call(
            Function::Sub,
            "a dynamic reference",
            arguments.into(),
        ))
    }

    fn facade(&mut self, function: &str, parts: &[&'static str; 3], node: &Node) -> Option<Form> {
        self.only_in_value(function, node.span)?;
        let name = node.text(&format!("the argument of {function}"), self.report())?;
        let place = parts.iter().position(|part| *part == name);
        if place.is_none() {
            self.report()
                .unknown(node.span, ("part of a resource", &name, ""), *parts);
        }
        self.uses_facade = true;
        Some(Form::Facade(vocabulary::FACADE[place?]))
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
        let text = template.text("the text for Fn::Sub", self.report())?;
        let span = template.span;
        let mut values: Vec<_> = given.iter().map(|entry| self.entry(entry)).collect();
        let mut seen: HashSet<_> = given.iter().map(|entry| &*entry.key).collect();
        for name in function::variables(&text).filter(|name| seen.insert(name)) {
            let form = if name.contains('.') && !self.names.parameters.contains(name) {
                self.dotted_attribute(name, span)
            } else {
                self.reference(name, span)
            };
            let value = form.map_or(Expression::invalid(span), |form| form.at(span));
            values.push(Entry {
                key: name.into(),
                span,
                value,
            });
        }
        let template = Form::Literal(text.as_str().into()).at(span);
        Some(Form::List(
            [template, Form::Map(values.into()).at(node.span)].into(),
        ))
    }

    fn named_condition(&mut self, node: &Node) -> Option<Form> {
        let name = self.name(node, "the name of a condition")?;
        let index = self
            .names
            .condition(&name, node.span, &mut self.loader.report);
        index.map(Form::Condition)
    }

    fn parameter(&mut self, node: &Node) -> Option<Form> {
        let Some((first, path)) = node.one_or_many().split_first() else {
            return self.refuse(
                node.span,
                "get_param takes NAME or [NAME, KEY, ...]".to_owned(),
            );
        };
        let name = self.name(first, "the name of a parameter")?;
        if let Some(form) = pseudo_parameter(&name).filter(|_| path.is_empty()) {
            return Some(form);
        }
        let path = self.values(path);
        let index = self
            .names
            .parameter(&name, first.span, &mut self.loader.report)?;
        Some(Form::Parameter(index, path))
    }

    pub(super) fn resource(&mut self, name: &str, span: Span) -> Option<usize> {
        self.only_in_value(&format!("the resource {}", quoted(name)), span)?;
        self.names.resource(name, span, &mut self.loader.report)
    }

    fn reference(&mut self, name: &str, span: Span) -> Option<Form> {
        match self.names.reference(name, span, &mut self.loader.report)? {
            Form::Reference(_) => self.resource(name, span).map(Form::Reference),
            other => Some(other),
        }
    }

    fn attribute(&mut self, node: &Node) -> Option<Form> {
        let Some([first, path @ ..]) = node.as_list() else {
            let whole = self.constant(node);
            return match whole.as_scalar().and_then(Value::as_str) {
                Some(dotted) if dotted.contains('.') => self.dotted_attribute(dotted, node.span),
                _ if whole.is_unknown() => None,
                _ => self.refuse(
                    node.span,
                    "an attribute is named by [RESOURCE, ATTRIBUTE, KEY, ...]".to_owned(),
                ),
            };
        };
        let path = self.values(path);
        let name = self.name(first, "the name of a resource")?;
        self.attribute_of(&name, path, first.span)
    }

    fn attribute_of(
        &mut self,
        resource: &str,
        path: Box<[Expression]>,
        span: Span,
    ) -> Option<Form> {
        // The second step names an attribute too, after a group's `attributes`.
        self.loader.features.inner_resources |= path.iter().take(2).any(|step| match &step.form {
            Form::Literal(name) => name.text().is_none_or(|name| name.starts_with("resource.")),
            _ => true,
        });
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
