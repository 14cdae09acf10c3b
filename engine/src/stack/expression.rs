//! A value as a template describes it, with its names resolved.

use stepclock_resources::resource::Value;

use super::function::Function;
use super::node::Entry;
use super::position::Span;

#[derive(Clone, Debug)]
pub(super) struct Expression {
    pub(super) span: Span,
    pub(super) form: Form,
}

/// Each number is a place among the template's parameters, conditions or resources.
#[derive(Clone, Debug)]
pub(super) enum Form {
    Literal(Value),
    List(Box<[Expression]>),
    Map(Box<[Entry<Expression>]>),
    /// A parameter, and a path into it.
    Parameter(usize, Box<[Expression]>),
    Pseudo(&'static str),
    /// A part of the resource that the template is the type of.
    Facade(&'static str),
    Condition(usize),
    Reference(usize),
    /// A resource, then the name of an attribute and a path into that.
    Attribute(usize, Box<[Expression]>),
    /// A condition, and what stands here if it is true and if it is false.
    If(Box<[Expression; 3]>),
    /// Nothing: the item or the key is left out.
    Absent,
    /// A function, its name as it was written, and its arguments.
    Call(Function, &'static str, Box<Expression>),
}

impl Expression {
    /// Stands in for what has been reported as wrong, and causes no further error.
    pub(super) fn invalid(span: Span) -> Self {
        Form::Literal(Value::UNKNOWN).at(span)
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &Self> {
        let (items, entries): (&[_], &[_]) = match &self.form {
            Form::List(items) | Form::Parameter(_, items) | Form::Attribute(_, items) => {
                (items, &[])
            }
            Form::If(parts) => (&**parts, &[]),
            Form::Call(_, _, arguments) => (std::slice::from_ref(&**arguments), &[]),
            Form::Map(entries) => (&[], entries),
            _ => (&[], &[]),
        };
        items.iter().chain(entries.iter().map(|entry| &entry.value))
    }

    /// The first part of it that passes a test, at any depth, itself included.
    pub(super) fn find(&self, test: &impl Fn(&Form) -> bool) -> Option<&Self> {
        if test(&self.form) {
            return Some(self);
        }
        self.parts().find_map(|part| part.find(test))
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Entry<Self>> {
        match &self.form {
            Form::Map(entries) => entries.iter().find(|entry| *entry.key == *key),
            _ => None,
        }
    }

    /// What is written at a path of keys and indexes, or else the function that makes that part.
    pub(super) fn locate(&self, path: &[impl AsRef<str>]) -> &Self {
        let Some((step, rest)) = path.split_first() else {
            return self;
        };
        let next = match &self.form {
            Form::List(items) => step
                .as_ref()
                .parse()
                .ok()
                .and_then(|at: usize| items.get(at)),
            _ => self.entry(step.as_ref()).map(|entry| &entry.value),
        };
        next.map_or(self, |next| next.locate(rest))
    }

    /// Where a key of this map is written, as nearly as can be told.
    pub(super) fn key_span(&self, key: &str) -> Span {
        self.entry(key).map_or(self.span, |entry| entry.span)
    }
}

impl Form {
    pub(super) fn at(self, span: Span) -> Expression {
        Expression { span, form: self }
    }
}
