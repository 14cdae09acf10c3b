//! CloudFormation's `Rules`: assertions about the parameters.

use super::compile::{Compiler, Purpose};
use super::evaluate::Instance;
use super::expression::Expression;
use super::fields::Fields;
use super::node::{Entry, Node};
use super::report::Report;
use super::wording::quoted;

#[derive(Debug)]
pub(super) struct Rule {
    name: String,
    condition: Option<Expression>,
    assertions: Vec<Assertion>,
}

#[derive(Debug)]
struct Assertion {
    test: Expression,
    description: Option<String>,
}

pub(super) fn check(instance: &Instance, report: &mut Report) {
    for rule in &instance.template.rules {
        rule.check(instance, report);
    }
}

impl Rule {
    pub(super) fn read(compiler: &mut Compiler<'_>, entry: &Entry<Node>) -> Self {
        let fields = Fields::read(
            &entry.value,
            "a rule",
            &[&["RuleCondition"], &["Assertions"]],
            compiler.report(),
        );
        if fields.get("Assertions").is_none() {
            compiler
                .report()
                .error(entry.span, "a rule needs \"Assertions\"");
        }
        compiler.purpose = Purpose::Rule;
        let condition = fields
            .get("RuleCondition")
            .map(|node| compiler.condition(node));
        let written = fields.items("Assertions", compiler.report()).iter();
        let assertions = written
            .filter_map(|node| Assertion::read(compiler, node))
            .collect();
        compiler.purpose = Purpose::Value;
        Self {
            name: entry.key.to_string(),
            condition,
            assertions,
        }
    }

    /// Reports each assertion that is known to be false, if the rule is known to apply.
    fn check(&self, instance: &Instance, report: &mut Report) {
        if instance.decide(self.condition.as_ref(), report) != Some(true) {
            return;
        }
        for Assertion { test, description } in &self.assertions {
            if instance.decide(Some(test), report) == Some(false) {
                let mut message = format!("the rule {} is not met", quoted(&self.name));
                if let Some(description) = description {
                    message += &format!(": {}", description.trim());
                }
                report.error(test.span, message + &instance.advice(test));
            }
        }
    }
}

impl Assertion {
    fn read(compiler: &mut Compiler<'_>, node: &Node) -> Option<Self> {
        let report = compiler.report();
        // CloudFormation takes other keys, and a misspelled "Assert" is refused below.
        let mut errors = Report::default();
        let fields = Fields::read(
            node,
            "an assertion",
            &[&["Assert"], &["AssertDescription"]],
            &mut errors,
        );
        report.warn_of_errors(errors, "this");
        let description = fields.text("AssertDescription", report);
        let Some(test) = fields.get("Assert") else {
            report.error(node.span, "an assertion needs \"Assert\"");
            return None;
        };
        let test = compiler.condition(test);
        Some(Self { test, description })
    }
}
