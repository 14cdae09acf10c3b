//! Go's `text/template` with the functions of consul-template. Everything here blocks.
//!
//! [`parser`] makes a tree of a template, and [`executor`] walks it. A string is bytes, as in Go.

mod budget;
mod context;
mod executor;
mod format;
mod functions;
mod lexer;
mod parser;
mod shape;
mod tree;
mod value;

use self::context::Context;
use self::executor::Executor;
pub(super) use self::functions::{json_as_yaml, yaml_as_json};
use self::value::Value;
use super::reads::Reads;
use super::{Flaw, Template};

/// What a Go template has beside its text.
#[derive(Clone, Debug, Hash)]
pub(super) struct Options {
    pub(super) left_delimiter: String,
    pub(super) right_delimiter: String,
    /// Whether a key that a map lacks is an error.
    pub(super) is_strict: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            left_delimiter: "{{".into(),
            right_delimiter: "}}".into(),
            is_strict: false,
        }
    }
}

/// Its first mistake of syntax, or else each call of a function that there is not.
pub(super) fn flaws(text: &str, options: &Options, is_source: impl Fn(&str) -> bool) -> Vec<Flaw> {
    let calls = match parser::parse(text, options) {
        Ok(tree) => tree.calls,
        Err(flaw) => return vec![flaw],
    };
    let lacking = calls
        .into_iter()
        .filter(|(_, name)| !functions::exists(name) && !is_source(name));
    lacking
        .map(|(offset, name)| Flaw::new(offset, functions::explain_absence(&name)))
        .collect()
}

/// It may recurse deeply.
pub(super) fn render(
    template: &Template,
    options: &Options,
    reads: &mut Reads,
) -> Result<Vec<u8>, Flaw> {
    let tree = parser::parse(&template.text, options)?;
    let lacking = tree
        .calls
        .iter()
        .find(|(_, name)| !functions::exists(name) && !reads.has_function(name));
    if let Some((offset, name)) = lacking {
        return Err(Flaw::new(*offset, functions::explain_absence(name)));
    }
    let mut dot = Value::Nil;
    if !template.vars.is_empty() {
        dot = shape::of_variables(&template.vars);
    }
    Executor::new(&tree, options, Context::new(reads)).run(dot)
}
