//! Walks the tree of a template, and makes its output.

use std::mem::{replace, take};

use super::Options;
use super::budget::Output;
use super::context::Context;
use super::tree::{Definition, Node, Operand, Pipeline, Term, Tree};
use super::value::Value;
use super::{format, functions};
use crate::render::Flaw;

/// How deep the bodies of actions and of templates may be inside each other.
const MAX_DEPTH: usize = 2000;

pub(super) struct Executor<'a> {
    tree: &'a Tree,
    options: &'a Options,
    context: Context<'a>,
    output: Output,
    /// Those of the definition that is being run.
    variables: Vec<Value>,
    depth: usize,
}

/// What comes after a list of nodes.
#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

/// The arguments of a call, before they are evaluated.
struct Arguments<'a> {
    written: &'a [Operand],
    /// The value of the command before it.
    piped: Option<Value>,
}

impl Arguments<'_> {
    const NONE: Self = Self {
        written: &[],
        piped: None,
    };

    fn is_empty(&self) -> bool {
        self.written.is_empty() && self.piped.is_none()
    }
}

fn at(offset: usize) -> impl Fn(String) -> Flaw {
    move |reason| Flaw::new(offset, reason)
}

impl<'a> Executor<'a> {
    pub(super) fn new(tree: &'a Tree, options: &'a Options, context: Context<'a>) -> Self {
        Self {
            tree,
            options,
            context,
            output: Output::default(),
            variables: Vec::new(),
            depth: 0,
        }
    }

    pub(super) fn run(mut self, dot: Value) -> Result<Vec<u8>, Flaw> {
        self.definition(&self.tree.main, dot, 0)?;
        Ok(self.output.into_bytes())
    }

    fn spend(&mut self, units: usize, offset: usize) -> Result<(), Flaw> {
        self.context.budget.spend(units).map_err(at(offset))
    }

    fn definition(
        &mut self,
        definition: &Definition,
        dot: Value,
        offset: usize,
    ) -> Result<(), Flaw> {
        self.spend(definition.variables, offset)?;
        let outer = replace(&mut self.variables, vec![Value::Nil; definition.variables]);
        self.variables[0] = dot.clone();
        self.body(&definition.body, &dot, offset)?;
        self.variables = outer;
        Ok(())
    }

    fn named(&mut self, name: &str, dot: Value, offset: usize) -> Result<(), Flaw> {
        match self.tree.named.get(name) {
            Some(definition) => self.definition(definition, dot, offset),
            None => Err(Flaw::new(offset, format!("there is no template {name:?}"))),
        }
    }

    fn descend(&mut self, offset: usize) -> Result<(), Flaw> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Flaw::new(
                offset,
                format!("stopped {MAX_DEPTH} deep; does a template call itself without end?"),
            ));
        }
        self.spend(1, offset)
    }

    fn body(&mut self, nodes: &[Node], dot: &Value, offset: usize) -> Result<Flow, Flaw> {
        self.descend(offset)?;
        let mut flow = Flow::Next;
        for node in nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &Node, dot: &Value) -> Result<Flow, Flaw> {
        match node {
            Node::Text { offset, text } => {
                self.spend(1, *offset)?;
                self.output.push(text).map_err(at(*offset))?;
            }
            Node::Action(pipeline) => {
                let value = self.pipeline(pipeline, dot)?;
                if pipeline.targets.is_empty() {
                    format::show(&value, &mut self.output).map_err(at(pipeline.offset))?;
                }
            }
            Node::Choice {
                branches,
                otherwise,
            } => {
                let mut offset = 0;
                for branch in branches {
                    offset = branch.test.offset;
                    let value = self.pipeline(&branch.test, dot)?;
                    if value.is_true() {
                        return self.body(
                            &branch.body,
                            if branch.sets_dot { &value } else { dot },
                            offset,
                        );
                    }
                }
                return self.body(otherwise, dot, offset);
            }
            Node::Range {
                over,
                body,
                otherwise,
            } => {
                if !self.range(over, body, dot)? {
                    return self.body(otherwise, dot, over.offset);
                }
            }
            Node::Template {
                offset,
                name,
                dot: given,
            } => {
                let given = given
                    .as_ref()
                    .map(|it| self.pipeline(it, dot))
                    .transpose()?;
                self.named(name, given.unwrap_or_default(), *offset)?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Next)
    }

    /// Says whether there was any item.
    fn range(&mut self, over: &Pipeline, body: &[Node], dot: &Value) -> Result<bool, Flaw> {
        let whole = self.pipeline(over, dot)?;
        let numbered = |(place, item)| (Value::Int(place), item);
        let items: Box<dyn Iterator<Item = (Value, Value)>> = match &whole {
            Value::Nil => return Ok(false),
            Value::List(list) => Box::new((0..).zip(list.items.iter().cloned()).map(numbered)),
            Value::Map(map) => {
                self.spend(whole.len().unwrap_or(0), over.offset)?;
                Box::new(
                    map.snapshot()
                        .into_iter()
                        .map(|(key, item)| (key.into(), item)),
                )
            }
            Value::Numbers(start, end) => {
                Box::new((0..).zip((*start..*end).map(Value::Int)).map(numbered))
            }
            Value::Int(_) | Value::Uint(_) if over.targets.len() < 2 => {
                Box::new((0..whole.integer().unwrap_or(0)).map(|it| (Value::Nil, Value::Int(it))))
            }
            _ => {
                return Err(Flaw::new(
                    over.offset,
                    format!("range cannot go over {}", whole.type_name()),
                ));
            }
        };
        let mut has_items = false;
        for (key, item) in items {
            has_items = true;
            for (&target, value) in over.targets.iter().rev().zip([item.clone(), key]) {
                self.variables[target] = value;
            }
            if self.body(body, &item, over.offset)? == Flow::Break {
                break;
            }
        }
        Ok(has_items)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Value) -> Result<Value, Flaw> {
        self.descend(pipeline.offset)?;
        let mut piped = None;
        for (first, written) in pipeline.commands.iter().filter_map(|it| it.split_first()) {
            piped = Some(self.operand(first, Arguments { written, piped }, dot)?);
        }
        let value = piped.unwrap_or_default();
        for &target in &pipeline.targets {
            self.variables[target] = value.clone();
        }
        self.depth -= 1;
        Ok(value)
    }

    /// The arguments go to its last field, or else to its term.
    fn operand(
        &mut self,
        operand: &Operand,
        mut arguments: Arguments<'_>,
        dot: &Value,
    ) -> Result<Value, Flaw> {
        let Operand {
            offset,
            term,
            fields,
        } = operand;
        self.spend(1 + fields.len(), *offset)?;
        let mut value = match term {
            Term::Function(name) if fields.is_empty() => {
                return self.call(name, arguments, dot, *offset);
            }
            Term::Function(name) => self.call(name, Arguments::NONE, dot, *offset)?,
            _ if fields.is_empty() && !arguments.is_empty() => {
                return Err(Flaw::new(
                    *offset,
                    "this is no function, and is given an argument",
                ));
            }
            Term::Dot => dot.clone(),
            Term::Variable(number) => self.variables[*number].clone(),
            Term::Literal(value) => value.clone(),
            Term::Group(pipeline) => self.pipeline(pipeline, dot)?,
        };
        if matches!(value, Value::Nil)
            && matches!(term, Term::Dot | Term::Variable(_) | Term::Group(_))
            && !self.options.is_strict
        {
            return Ok(Value::Nil);
        }
        for (place, name) in fields.iter().enumerate() {
            let mut given = Vec::new();
            if place + 1 == fields.len() {
                given = self.evaluate(replace(&mut arguments, Arguments::NONE), dot)?;
            }
            value = self.member(&value, name, &given).map_err(at(*offset))?;
        }
        Ok(value)
    }

    fn member(&mut self, owner: &Value, name: &str, arguments: &[Value]) -> Result<Value, String> {
        if let Some(result) = functions::call_method(&mut self.context, owner, name, arguments) {
            return result;
        }
        let found = match owner {
            Value::Nil | Value::NilPointer => {
                return Err(format!("there is no value to take .{name} from"));
            }
            Value::Map(map) => match map.get(&name.as_bytes().into()) {
                None if self.options.is_strict => {
                    return Err(format!("the map has no key {name:?}"));
                }
                found => found.unwrap_or_else(|| map.zero.clone()),
            },
            _ => owner.field(name)?.clone(),
        };
        if !arguments.is_empty() {
            return Err(format!(".{name} is no method, and is given an argument"));
        }
        Ok(found)
    }

    fn evaluate(&mut self, arguments: Arguments<'_>, dot: &Value) -> Result<Vec<Value>, Flaw> {
        let mut values = Vec::new();
        for operand in arguments.written {
            values.push(self.operand(operand, Arguments::NONE, dot)?);
        }
        values.extend(arguments.piped);
        Ok(values)
    }

    fn call(
        &mut self,
        name: &str,
        arguments: Arguments<'_>,
        dot: &Value,
        offset: usize,
    ) -> Result<Value, Flaw> {
        if matches!(name, "and" | "or") && !arguments.is_empty() {
            let mut last = Value::Nil;
            for operand in arguments.written {
                last = self.operand(operand, Arguments::NONE, dot)?;
                if last.is_true() == (name == "or") {
                    return Ok(last);
                }
            }
            return Ok(arguments.piped.unwrap_or(last));
        }
        let values = self.evaluate(arguments, dot)?;
        match (name, &values[..]) {
            ("executeTemplate", [template, rest @ ..]) if rest.len() < 2 => {
                let outer = take(&mut self.output);
                self.named(
                    &template.text().map_err(at(offset))?,
                    rest.first().cloned().unwrap_or_default(),
                    offset,
                )?;
                let text = replace(&mut self.output, outer).into_bytes();
                self.context
                    .budget
                    .spend_on_bytes(text.len())
                    .map_err(at(offset))?;
                Ok(text.into())
            }
            _ => functions::call(&mut self.context, name, &values).map_err(at(offset)),
        }
    }
}
