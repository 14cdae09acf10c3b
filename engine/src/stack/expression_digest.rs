//! Digests of expressions, by which a saved plan pins a value that it cannot show.
//!
//! A digest covers the expression, the values of the parameters that it uses, and the templates whose
//! outputs it uses. It covers no secret, and nothing that a resource gives. So it is the same before
//! a run, during it, and after it.

use std::collections::HashMap;
use std::sync::{Mutex, Once};

use stepclock_resources::resource::Value;

use super::declaration::Declaration;
use super::expression::{Expression, Form};
use super::function::Function;
use super::scope::{Body, Scope};
use super::template::{Definition, Kind, Template};
use crate::digest::Hasher;
use crate::sync::lock;

/// The digests that the expressions of one scope share.
pub(super) struct Digests {
    known: Mutex<HashMap<Shared, String>>,
    prepared: Once,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Shared {
    Condition(usize),
    Nested(usize),
    Argument(usize, Literals),
}

/// What is done with text that no function works on.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
enum Literals {
    Covered,
    /// It is a secret.
    LeftOut,
}

impl Default for Digests {
    fn default() -> Self {
        Self {
            known: Mutex::default(),
            prepared: Once::new(),
        }
    }
}

/// The digest of the part of a resource's properties at these keys. With no keys it is of them all,
/// and of the template if the resource is one.
pub(crate) fn expression_digest(
    declaration: &Declaration,
    keys: &[&str],
    is_secret: bool,
) -> String {
    let literals = if is_secret {
        Literals::LeftOut
    } else {
        Literals::Covered
    };
    part_digest(declaration, keys, literals)
}

fn part_digest(declaration: &Declaration, keys: &[&str], literals: Literals) -> String {
    let mut groups = Vec::new();
    let mut outermost = declaration;
    while let (Body::Group(_), Some(group)) = (&*outermost.scope.body, &outermost.scope.parent) {
        groups.push(group);
        outermost = group;
    }
    let Body::Template(instance, _) = &*outermost.scope.body else {
        return String::new();
    };
    prepare(&outermost.scope);
    let mut digester = Digester::new(&instance.template, Some(&outermost.scope));
    for group in groups {
        digester.part(group.written(), &["index_var"], Literals::Covered);
    }
    if keys.is_empty() {
        digester.resource(declaration.kind(), declaration.written());
    } else {
        digester.part(declaration.written(), keys, literals);
    }
    digester.hasher.finish()
}

/// Takes the digests of the conditions and the nested stacks in order, since they may form chains
/// that are too long to recurse through.
fn prepare(scope: &Scope) {
    let Body::Template(instance, layout) = &*scope.body else {
        return;
    };
    let template = &instance.template;
    let remember = |key, add: &dyn Fn(&mut Digester<'_>)| {
        let mut digester = Digester::new(template, Some(scope));
        add(&mut digester);
        lock(&scope.digests.known).insert(key, digester.hasher.finish());
    };
    scope.digests.prepared.call_once(|| {
        for &index in &template.condition_order {
            let condition = &template.conditions[index];
            remember(Shared::Condition(index), &|it| {
                it.expression(condition, Literals::Covered)
            });
        }
        for &index in &layout.order {
            let definition = &template.resources[index];
            if !matches!(definition.kind, Kind::Leaf(_)) {
                remember(Shared::Nested(index), &|it| it.definition(definition));
            }
        }
    });
}

fn template_digest(template: &Template) -> &str {
    template.digest.get_or_init(|| {
        let mut digester = Digester::new(template, None);
        for (name, parameter) in template.parameters.iter() {
            digester.hasher.add(name);
            digester.hasher.add(parameter.kind.described());
            digester.value(parameter.default.as_ref().unwrap_or(&Value::NULL));
        }
        // What has been read of a generic template has gaps.
        if let Some((root, _)) = &template.generic {
            let sections = root.as_map().unwrap_or_default().iter();
            for section in sections.filter(|it| !it.key.eq_ignore_ascii_case("parameters")) {
                digester.value(&section.value.data());
            }
        }
        for condition in template.conditions.values() {
            digester.expression(condition, Literals::Covered);
        }
        for (name, definition) in &template.resources {
            digester.hasher.add(name);
            digester.definition(definition);
        }
        for (name, output) in &template.outputs {
            digester.hasher.add(name);
            digester.expression(&output.value, Literals::Covered);
            digester.optional(output.condition.as_ref());
        }
        digester.hasher.finish()
    })
}

struct Digester<'a> {
    hasher: Hasher,
    template: &'a Template,
    /// With none, a parameter or a condition counts only by its place.
    scope: Option<&'a Scope>,
}

impl<'a> Digester<'a> {
    fn new(template: &'a Template, scope: Option<&'a Scope>) -> Self {
        Self {
            hasher: Hasher::default(),
            template,
            scope,
        }
    }

    fn definition(&mut self, definition: &Definition) {
        self.resource(&definition.kind, &definition.properties);
        self.optional(definition.condition.as_deref());
        self.optional(definition.protect.as_deref());
        self.optional(definition.update_policy.as_deref());
        if definition.kind.uses_facade() {
            self.optional(definition.metadata.as_deref());
        }
        self.hasher.add([u8::from(definition.retain)]);
    }

    fn resource(&mut self, kind: &Kind, properties: &Expression) {
        self.kind(kind);
        let Form::Map(entries) = &properties.form else {
            return self.expression(properties, Literals::Covered);
        };
        for entry in entries {
            self.hasher.add(&*entry.key);
            match (kind, entry.value.entry("properties")) {
                (Kind::Group(member), Some(inner)) if *entry.key == *"resource_def" => {
                    if member.uses_facade() {
                        self.optional(entry.value.entry("metadata").map(|it| &it.value));
                    }
                    self.resource(member, &inner.value);
                }
                _ if takes_secret(kind, &entry.key) => {
                    self.expression(&entry.value, Literals::LeftOut)
                }
                _ => self.expression(&entry.value, Literals::Covered),
            }
        }
    }

    fn kind(&mut self, kind: &Kind) {
        self.hasher.add(kind.name());
        match kind {
            Kind::Template(template) => self.hasher.add(template_digest(template)),
            Kind::Group(member) => self.kind(member),
            Kind::Leaf(_) | Kind::Invalid => {}
        }
    }

    /// It does not go into a list, whose items may be left out and so change their places.
    fn part(&mut self, whole: &Expression, keys: &[&str], literals: Literals) {
        match (&whole.form, keys) {
            (Form::Map(_), [key, rest @ ..]) => {
                if let Some(entry) = whole.entry(key) {
                    self.part(&entry.value, rest, literals);
                }
            }
            _ => self.expression(whole, literals),
        }
    }

    fn optional(&mut self, expression: Option<&Expression>) {
        match expression {
            Some(expression) => self.expression(expression, Literals::Covered),
            None => self.hasher.add("none"),
        }
    }

    fn expression(&mut self, expression: &Expression, literals: Literals) {
        let mut inner = Literals::Covered;
        match &expression.form {
            Form::Literal(_) if literals == Literals::LeftOut => self.hasher.add("secret"),
            Form::Literal(value) => self.value(value),
            Form::List(_) => {
                self.hasher.add("list");
                inner = literals;
            }
            Form::Map(entries) => {
                self.hasher.add("map");
                for entry in entries {
                    self.hasher.add(&*entry.key);
                }
                inner = literals;
            }
            Form::Parameter(index, _) => self.parameter(*index, literals),
            Form::Pseudo(name) => {
                self.hasher.add(name);
                if let Some(scope) = self.scope {
                    self.value(&scope.tree.binding.pseudo.value(name, scope.path()));
                }
            }
            Form::Condition(index) if self.scope.is_some() => {
                self.shared(Shared::Condition(*index))
            }
            Form::Condition(index) => self.hasher.add(format!("condition {index}")),
            Form::Reference(index) => self.other_resource("reference", *index),
            Form::Attribute(index, _) => self.other_resource("attribute", *index),
            Form::Facade(part) => self.facade(part),
            Form::If(_) => self.hasher.add("if"),
            Form::Absent => self.hasher.add("absent"),
            Form::Call(function, name, _) => {
                self.hasher.add(name);
                if matches!(function, Function::FindInMap) {
                    self.value(&self.template.mappings.clone().into());
                }
            }
        }
        for part in expression.parts() {
            self.expression(part, inner);
        }
        self.hasher.add("end");
    }

    fn value(&mut self, value: &Value) {
        self.hasher.add(value.kind_name());
        match value.text() {
            _ if value.is_secret() => {}
            Some(text) => self.hasher.add(&*text),
            None => {
                for key in value.as_map().into_iter().flat_map(|map| map.keys()) {
                    self.hasher.add(key);
                }
                for part in value.parts() {
                    self.value(part);
                }
                self.hasher.add("end");
            }
        }
    }

    /// The digest that the enclosing template has of the resource covers all of its facade.
    fn facade(&mut self, part: &str) {
        self.hasher.add(part);
        let Some(parent) = self.scope.and_then(|scope| scope.parent.as_deref()) else {
            return;
        };
        let mut outermost = parent;
        while let (Body::Group(_), Some(group)) = (&*outermost.scope.body, &outermost.scope.parent)
        {
            outermost = group;
        }
        prepare(&outermost.scope);
        let known = lock(&outermost.scope.digests.known);
        if let Some(digest) = known.get(&Shared::Nested(outermost.position())) {
            self.hasher.add(digest);
        }
    }

    fn other_resource(&mut self, what: &str, index: usize) {
        self.hasher.add(what);
        if let Some((name, _)) = self.template.resources.get_index(index) {
            self.hasher.add(name);
        }
        self.shared(Shared::Nested(index));
    }

    fn shared(&mut self, key: Shared) {
        let known = self.scope.map(|scope| lock(&scope.digests.known));
        if let Some(digest) = known.as_ref().and_then(|known| known.get(&key)) {
            self.hasher.add(digest);
        }
    }

    fn parameter(&mut self, index: usize, mut literals: Literals) {
        let parameter = &self.template.parameters[index];
        self.hasher.add("parameter");
        self.hasher.add(&parameter.name);
        if parameter.hidden {
            literals = Literals::LeftOut;
        }
        let Some(scope) = self.scope else { return };
        match (&scope.parent, &*scope.body) {
            (Some(parent), _) => {
                let key = Shared::Argument(index, literals);
                // The lock is not held meanwhile, since the digest of one argument may need another's.
                let is_known = lock(&scope.digests.known).contains_key(&key);
                if !is_known {
                    let digest = part_digest(parent, &[&parameter.name], literals);
                    lock(&scope.digests.known).insert(key, digest);
                }
                self.shared(key);
                if literals == Literals::Covered {
                    self.value(parameter.default.as_ref().unwrap_or(&Value::NULL));
                }
            }
            (None, Body::Template(instance, _)) if literals == Literals::Covered => {
                self.value(&instance.inputs.parameters[index]);
            }
            (None, _) => {}
        }
    }
}

fn takes_secret(kind: &Kind, property: &str) -> bool {
    match kind {
        Kind::Leaf(leaf) => leaf
            .schema
            .find_property(property)
            .is_some_and(|it| it.is_secret()),
        Kind::Template(template) => template
            .parameters
            .get(property)
            .is_some_and(|it| it.hidden),
        Kind::Group(_) | Kind::Invalid => false,
    }
}
