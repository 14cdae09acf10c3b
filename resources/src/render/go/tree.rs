//! A parsed template. Each `offset` is a byte of its text, for errors.

use std::collections::HashMap;

use super::value::Value;

pub(super) struct Tree {
    pub(super) main: Definition,
    /// Those of `define` and `block`.
    pub(super) named: HashMap<String, Definition>,
    /// Each name that is used as a function, after its offset.
    pub(super) calls: Vec<(usize, String)>,
}

pub(super) struct Definition {
    pub(super) body: Vec<Node>,
    /// How many variables it declares. The first is `$`.
    pub(super) variables: usize,
}

pub(super) enum Node {
    Text {
        offset: usize,
        text: String,
    },
    Action(Pipeline),
    /// An `if` or a `with`, and the `else if` or `else with` that follow it.
    Choice {
        branches: Vec<Branch>,
        otherwise: Vec<Node>,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Template {
        offset: usize,
        name: String,
        dot: Option<Pipeline>,
    },
    Break,
    Continue,
}

pub(super) struct Branch {
    pub(super) test: Pipeline,
    /// True for `with`.
    pub(super) sets_dot: bool,
    pub(super) body: Vec<Node>,
}

pub(super) struct Pipeline {
    pub(super) offset: usize,
    /// The numbers of the variables that get its value.
    pub(super) targets: Vec<usize>,
    /// Each has an operand and its arguments, and gets the value of the one before it last.
    pub(super) commands: Vec<Vec<Operand>>,
}

/// A term, and the chain of fields or methods after it.
pub(super) struct Operand {
    pub(super) offset: usize,
    pub(super) term: Term,
    pub(super) fields: Vec<String>,
}

pub(super) enum Term {
    Dot,
    Variable(usize),
    Function(String),
    Literal(Value),
    Group(Pipeline),
}
