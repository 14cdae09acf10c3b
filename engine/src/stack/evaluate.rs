//! From expressions to values.
//!
//! What is not known yet is a value like any other. So one evaluator checks a file with no
//! parameters, plans with no resources, and runs.

use std::sync::Arc;

use stepclock_resources::resource::{Map, Value};

use super::binding::Binding;
use super::budget::{Budget, Excess};
use super::expression::{Expression, Form};
use super::function::{Function, Stop, select_path};
use super::position::Span;
use super::report::Report;
use super::template::Template;
use super::wording::described;
use super::{attribute, scalar};

/// What is known about the resources of one [`Scope`](super::Scope), by their names in it.
///
/// For a resource that is not complete, both methods give [`Value::UNKNOWN`].
pub(crate) trait Facts {
    /// What `get_resource` gives.
    fn reference(&self, resource: &str) -> Value;

    /// What `get_attr` gives, or `None` if the resource has no such attribute.
    fn attribute(&self, resource: &str, name: &str) -> Option<Value>;
}

/// The facts before anything has run.
pub(super) struct NoFacts;

impl Facts for NoFacts {
    fn reference(&self, _: &str) -> Value {
        Value::UNKNOWN
    }

    fn attribute(&self, _: &str, _: &str) -> Option<Value> {
        Some(Value::UNKNOWN)
    }
}

/// What a template gets from the place where it is used.
#[derive(Clone, Debug)]
pub(super) struct Inputs {
    /// Where it stands in the stack: empty at the top.
    pub(super) path: String,
    pub(super) parameters: Vec<Value>,
    /// `None` when a file is checked by itself. Then nothing is known, and every branch is tried.
    pub(super) binding: Option<Arc<Binding>>,
    /// What `resource_facade` reads. The main template has none.
    pub(super) facade: Option<Value>,
}

impl Inputs {
    pub(super) fn unknown(template: &Template) -> Self {
        Self {
            path: String::new(),
            parameters: vec![Value::UNKNOWN; template.parameters.len()],
            binding: None,
            facade: Some(Value::UNKNOWN),
        }
    }
}

/// A template, with values for its parameters and conditions.
#[derive(Debug)]
pub(super) struct Instance {
    pub(super) template: Arc<Template>,
    pub(super) inputs: Inputs,
    conditions: Vec<Value>,
    /// Whether all its conditions have been worked out, so that a parameter can name any of them.
    has_conditions: bool,
}

impl Instance {
    pub(super) fn new(template: Arc<Template>, inputs: Inputs, report: &mut Report) -> Self {
        let mut instance = Self {
            conditions: vec![Value::UNKNOWN; template.conditions.len()],
            template: template.clone(),
            inputs,
            has_conditions: false,
        };
        for &index in &template.condition_order {
            let decision = instance.decide(Some(&template.conditions[index]), report);
            instance.conditions[index] = decision.map_or(Value::UNKNOWN, Value::from);
        }
        instance.has_conditions = true;
        instance
    }

    /// Whether a condition holds, if that is known. No condition at all does.
    pub(super) fn decide(
        &self,
        condition: Option<&Expression>,
        report: &mut Report,
    ) -> Option<bool> {
        let Some(condition) = condition else {
            return Some(true);
        };
        let value = self.evaluate(condition, &NoFacts, report);
        self.decision(&value, condition.span, report)
    }

    fn decision(&self, value: &Value, span: Span, report: &mut Report) -> Option<bool> {
        let decision = scalar::boolean(value);
        if decision.is_some() || value.is_unknown() {
            return decision;
        }
        let name = value.as_str().filter(|_| self.has_conditions);
        if let Some(index) = name.and_then(|name| self.template.conditions.get_index_of(name)) {
            return self.conditions[index].as_bool();
        }
        report.error(
            span,
            format!(
                "a condition must be true or false, not {}",
                described(value)
            ),
        );
        None
    }

    /// How a message ends that is about this expression, if that uses a region which was not given.
    pub(super) fn advice(&self, expression: &Expression) -> String {
        let is_placeholder = |name| {
            self.inputs
                .binding
                .as_ref()
                .is_some_and(|it| it.pseudo.is_placeholder(name))
        };
        let found =
            expression.find(&|form| matches!(form, Form::Pseudo(name) if is_placeholder(name)));
        match found.map(|it| &it.form) {
            Some(Form::Pseudo(name)) => format!("; give {name} a value with -p {name}=VALUE"),
            _ => String::new(),
        }
    }

    /// The branch that an `if` takes, if that is known.
    fn branch<'a>(
        &self,
        [condition, then, otherwise]: &'a [Expression; 3],
        report: &mut Report,
    ) -> Option<&'a Expression> {
        Some(if self.decide(Some(condition), report)? {
            then
        } else {
            otherwise
        })
    }

    pub(super) fn evaluate(
        &self,
        expression: &Expression,
        facts: &dyn Facts,
        report: &mut Report,
    ) -> Value {
        let mut evaluator = Evaluator {
            instance: self,
            facts,
            stopped: report.is_full(),
            report,
            budget: Budget::default(),
        };
        let value = evaluator.value(expression);
        // Each part was within the limit on depth, which they may pass together.
        let within = evaluator.paid(Budget::default().take(&value, 0), expression.span);
        let spent = evaluator.budget.spent();
        report.charge(spent, expression.span);
        within.map_or(Value::UNKNOWN, |()| value)
    }

    /// The resources that some expressions refer to.
    pub(super) fn references<'a>(
        &self,
        written: impl IntoIterator<Item = &'a Expression>,
        report: &mut Report,
    ) -> References {
        let mut references = References {
            found: Vec::new(),
            complete: true,
        };
        let mut pending: Vec<_> = written.into_iter().collect();
        while let Some(next) = pending.pop() {
            if let Form::Reference(index) | Form::Attribute(index, _) = next.form {
                references.found.push((index, next.span));
            }
            if let Form::If(parts) = &next.form {
                let taken = self.branch(parts, report);
                references.complete &= taken.is_some();
                pending.extend(taken);
            } else {
                pending.extend(next.parts());
            }
        }
        references
    }
}

pub(super) struct References {
    /// Each resource that is certain to be used, and where.
    pub(super) found: Vec<(usize, Span)>,
    /// False if an `if` is not decided, so that there may be more.
    pub(super) complete: bool,
}

/// What stands at one place of a list or a map.
enum Slot {
    Filled(Value),
    Empty,
    /// It may yet turn out empty.
    Undecided,
}

struct Evaluator<'a> {
    instance: &'a Instance,
    facts: &'a dyn Facts,
    report: &'a mut Report,
    budget: Budget,
    /// A limit has been reached, and reported.
    stopped: bool,
}

impl Evaluator<'_> {
    fn value(&mut self, expression: &Expression) -> Value {
        match self.slot(expression) {
            Slot::Filled(value) => value,
            Slot::Empty => Value::NULL,
            Slot::Undecided => Value::UNKNOWN,
        }
    }

    fn values(&mut self, expressions: &[Expression]) -> Vec<Value> {
        expressions
            .iter()
            .map(|expression| self.value(expression))
            .collect()
    }

    fn slot(&mut self, expression: &Expression) -> Slot {
        if self.stopped {
            return Slot::Undecided;
        }
        let Instance {
            template,
            inputs,
            conditions,
            ..
        } = self.instance;
        let fetched = match &expression.form {
            Form::Absent => return Slot::Empty,
            Form::If(parts) => return self.choice(parts),
            Form::List(items) => return Slot::Filled(self.list(items)),
            Form::Map(entries) => {
                let filled = entries
                    .iter()
                    .filter_map(|entry| match self.slot(&entry.value) {
                        Slot::Filled(value) => Some((&*entry.key, value)),
                        Slot::Empty => None,
                        Slot::Undecided => Some((&*entry.key, Value::UNKNOWN)),
                    });
                return Slot::Filled(filled.collect::<Map>().into());
            }
            Form::Call(function, name, arguments) => {
                return self.call(*function, name, arguments);
            }
            Form::Literal(value) => value.clone(),
            // A constant inside a condition is worked out before there are any.
            Form::Condition(index) => conditions.get(*index).cloned().unwrap_or(Value::UNKNOWN),
            Form::Facade(part) => self.facade(part, expression.span),
            Form::Pseudo(name) => inputs
                .binding
                .as_ref()
                .map_or(Value::UNKNOWN, |it| it.pseudo_value(name, &inputs.path)),
            Form::Parameter(index, steps) => {
                select_path(&inputs.parameters[*index], &self.values(steps))
                    .unwrap_or_else(|| "".into())
            }
            Form::Reference(index) => {
                let named = template.resources.get_index(*index);
                named.map_or(Value::UNKNOWN, |(name, _)| self.facts.reference(name))
            }
            Form::Attribute(index, steps) => {
                let (span, steps) = (steps.first().unwrap_or(expression).span, self.values(steps));
                let named = template.resources.get_index(*index);
                named.map_or(Value::UNKNOWN, |(name, definition)| {
                    let read = |attribute: &str| self.facts.attribute(name, attribute);
                    attribute::get(&definition.kind, &read, &steps, span, self.report)
                })
            }
        };
        let taken = self.budget.take(&fetched, 0);
        self.paid(taken, expression.span)
            .map_or(Slot::Undecided, |()| Slot::Filled(fetched))
    }

    fn choice(&mut self, [condition, then, otherwise]: &[Expression; 3]) -> Slot {
        let value = self.value(condition);
        if let Some(holds) = self.instance.decision(&value, condition.span, self.report) {
            return self.slot(if holds { then } else { otherwise });
        }
        if self.instance.inputs.binding.is_none()
            && let [Slot::Filled(_), Slot::Filled(_)] = [self.slot(then), self.slot(otherwise)]
        {
            return Slot::Filled(Value::UNKNOWN);
        }
        Slot::Undecided
    }

    fn list(&mut self, items: &[Expression]) -> Value {
        let (mut values, mut decided) = (Vec::with_capacity(items.len()), true);
        for item in items {
            match self.slot(item) {
                Slot::Filled(value) => values.push(value),
                Slot::Empty => {}
                Slot::Undecided => decided = false,
            }
        }
        if decided {
            values.into()
        } else {
            Value::UNKNOWN
        }
    }

    fn facade(&mut self, part: &str, span: Span) -> Value {
        let Some(facade) = &self.instance.inputs.facade else {
            self.report.error(
                span,
                "only a template that is the type of a resource can read that resource",
            );
            return Value::UNKNOWN;
        };
        select_path(facade, &[part.into()]).unwrap_or_default()
    }

    fn call(&mut self, function: Function, name: &str, arguments: &Expression) -> Slot {
        let values = self.value(arguments);
        let Instance {
            template, inputs, ..
        } = self.instance;
        match function.call(
            &values,
            &template.mappings,
            inputs.binding.as_deref(),
            &mut self.budget,
        ) {
            Ok(value) => return Slot::Filled(value),
            Err(Stop::Absent) => return Slot::Empty,
            Err(Stop::Unknown) => {}
            Err(Stop::Usage) => {
                self.report
                    .error(arguments.span, format!("{name} takes {}", function.usage()));
            }
            Err(Stop::Bad(place, mut message)) => {
                let argument = arguments.locate(place.as_slice());
                if function == Function::FindInMap {
                    message += &self.instance.advice(argument);
                }
                self.report
                    .error(argument.span, format!("{name}: {message}"));
            }
            Err(Stop::Excess(excess)) => drop(self.paid(Err(excess), arguments.span)),
        }
        Slot::Filled(Value::UNKNOWN)
    }

    fn paid(&mut self, payment: Result<(), Excess>, span: Span) -> Option<()> {
        if let Err(excess) = payment
            && !self.stopped
        {
            self.report.error(span, excess.message());
            self.stopped = true;
        }
        (!self.stopped).then_some(())
    }
}
