//! What a parameter's value must satisfy.

use stepclock_resources::resource::{Data, Value};

use super::fields::{Fields, Keys};
use super::node::Node;
use super::parameter::ParameterType;
use super::pattern::{Dialect, Pattern};
use super::position::Span;
use super::report::Report;
use super::version::Version;
use super::wording::{described, listed, quoted};
use super::{function, scalar};

const KEYS: Keys = &[
    &["length"],
    &["range"],
    &["modulo"],
    &["allowed_values"],
    &["allowed_pattern"],
    &["custom_constraint"],
    &["description"],
];

#[derive(Debug)]
struct Bounds {
    min: Option<f64>,
    max: Option<f64>,
}

#[derive(Debug)]
enum Rule {
    Length(Bounds),
    Range(Bounds),
    Modulo { step: f64, offset: f64 },
    Values(Vec<Value>),
    Pattern(Box<Pattern>),
}

#[derive(Debug)]
pub(super) struct Constraint {
    rule: Rule,
    /// The author's words for a breach.
    description: Option<String>,
}

/// The constraints of a parameter, in both dialects.
pub(super) fn read(
    fields: &Fields<'_>,
    kind: ParameterType,
    version: Version,
    report: &mut Report,
) -> Vec<Constraint> {
    let mut constraints = Vec::new();
    let mut add = |rules: Vec<(Span, Rule)>, description: Option<String>, report: &mut Report| {
        for (span, rule) in rules {
            if rule.suits(kind) {
                let description = description.clone();
                constraints.push(Constraint { rule, description });
            } else {
                let kind = kind.described();
                report.error(span, format!("this constraint cannot apply to {kind}"));
            }
        }
    };
    for node in fields.items("constraints", report) {
        let fields = Fields::read(node, "a constraint", KEYS, report);
        let mut rules = choices(
            &fields,
            ["allowed_values", "allowed_pattern"],
            Dialect::Python,
            report,
        );
        for (key, rule) in [
            ("length", Rule::Length as fn(_) -> _),
            ("range", Rule::Range),
        ] {
            if let Some(node) = fields.get(key) {
                let ends = Fields::read(node, key, &[&["min"], &["max"]], report);
                rules.extend(bounds(&ends, ["min", "max"], rule, report));
            }
        }
        rules.extend(fields.get("modulo").and_then(|node| modulo(node, report)));
        add(rules, fields.text("description", report), report);
    }
    let mut rules = choices(
        fields,
        ["AllowedValues", "AllowedPattern"],
        version.pattern_dialect(),
        report,
    );
    rules.extend(bounds(
        fields,
        ["MinLength", "MaxLength"],
        Rule::Length,
        report,
    ));
    rules.extend(bounds(
        fields,
        ["MinValue", "MaxValue"],
        Rule::Range,
        report,
    ));
    add(rules, fields.text("ConstraintDescription", report), report);
    constraints
}

fn choices(
    fields: &Fields<'_>,
    [values, pattern]: [&str; 2],
    dialect: Dialect,
    report: &mut Report,
) -> Vec<(Span, Rule)> {
    let mut rules = Vec::new();
    if let Some(node) = fields.get(values) {
        let allowed = node.items(values, report).iter().map(Node::data);
        rules.push((node.span, Rule::Values(allowed.collect())));
    }
    if let Some(node) = fields.get(pattern)
        && let Some(written) = node.text(pattern, report)
    {
        match Pattern::new(&written, dialect) {
            Ok(pattern) => rules.push((node.span, Rule::Pattern(pattern.into()))),
            Err(error) => report.error(node.span, format!("this pattern is not valid: {error}")),
        }
    }
    rules
}

fn bounds(
    fields: &Fields<'_>,
    [low, high]: [&str; 2],
    rule: fn(Bounds) -> Rule,
    report: &mut Report,
) -> Option<(Span, Rule)> {
    let span = fields.get(low).or(fields.get(high))?.span;
    let (min, max) = (fields.number(low, report), fields.number(high, report));
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        report.error(span, format!("{low} is greater than {high}"));
        return None;
    }
    Some((span, rule(Bounds { min, max })))
}

fn modulo(node: &Node, report: &mut Report) -> Option<(Span, Rule)> {
    let fields = Fields::read(node, "modulo", &[&["step"], &["offset"]], report);
    let offset = fields.number("offset", report).unwrap_or(0.0);
    let Some(step) = fields.number("step", report).filter(|&step| step != 0.0) else {
        report.error(node.span, "modulo needs a step that is not zero");
        return None;
    };
    Some((node.span, Rule::Modulo { step, offset }))
}

impl Bounds {
    /// What `number` should have been, if it is outside.
    fn breach(&self, number: f64) -> Option<String> {
        let low = self.min.is_some_and(|min| number < min);
        let high = self.max.is_some_and(|max| number > max);
        match (self.min, self.max) {
            _ if !low && !high => None,
            (Some(min), Some(max)) => Some(format!("from {min} to {max}")),
            (Some(min), None) => Some(format!("at least {min}")),
            (None, max) => max.map(|max| format!("at most {max}")),
        }
    }
}

impl Rule {
    fn suits(&self, kind: ParameterType) -> bool {
        use ParameterType::{Boolean, Json, List, Number, Numbers, String, TrimmedList};
        match self {
            Self::Length(_) => !matches!(kind, Number | Boolean),
            Self::Range(_) | Self::Modulo { .. } => matches!(kind, Number | Numbers),
            Self::Values(_) => !matches!(kind, Json),
            Self::Pattern(_) => matches!(kind, String | List | TrimmedList),
        }
    }

    /// How a sentence that starts "it must" ends, if `value` breaks the rule.
    fn breach(&self, value: &Value) -> Option<String> {
        match (self, value.data()) {
            (Self::Length(bounds), data) => {
                let length = match data {
                    Data::List(items) => items.len(),
                    Data::Map(map) => map.len(),
                    _ => value.text()?.chars().count(),
                };
                Some(format!(
                    "have a length of {}",
                    bounds.breach(length as f64)?
                ))
            }
            (_, Data::List(items)) => items.iter().find_map(|item| self.breach(item)),
            (_, Data::Unknown) => None,
            (Self::Range(bounds), _) => Some(format!("be {}", bounds.breach(value.as_f64()?)?)),
            (Self::Modulo { step, offset }, _) => ((scalar::number(value)? - offset) % step != 0.0)
                .then(|| format!("be {offset} plus a multiple of {step}")),
            (Self::Values(allowed), _) => {
                let found = allowed.iter().any(|choice| function::equal(choice, value));
                let choices = allowed.iter().map(described);
                (!found).then(|| format!("be one of {}", listed(choices, ", ")))
            }
            (Self::Pattern(pattern), _) => {
                let written = quoted(pattern.written());
                match pattern.matches(&value.text()?) {
                    Some(true) => None,
                    Some(false) => Some(format!("match {written}")),
                    None => Some(format!("match {written}, which takes too long to try")),
                }
            }
        }
    }
}

impl Constraint {
    /// Why `value` is refused, if it is.
    pub(super) fn breach(&self, value: &Value) -> Option<String> {
        let (rule, found) = (self.rule.breach(value)?, described(value));
        Some(match &self.description {
            Some(words) => format!("must {rule}, and is {found}: {}", words.trim()),
            None => format!("must {rule}, and is {found}"),
        })
    }
}
