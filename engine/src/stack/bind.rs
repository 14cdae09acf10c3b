//! Giving the main template its parameters, and trying all that can be tried before a run.

use std::collections::BTreeMap;

use stepclock_resources::resource::Value;

use super::binding::{Binding, Missing};
use super::evaluate::{Instance, NoFacts};
use super::imports::{ImportTable, Offers};
use super::moves::Claims;
use super::pseudo::{self, Pseudo};
use super::report::Report;
use super::scope::{Body, Scope, Tree};
use super::wording::quoted;
use super::{Loaded, Stack, rules};

/// `None` if there was an error, or a missing parameter decides which resources there are.
pub(super) fn bind(
    stack: &Stack,
    stack_name: &str,
    given: &BTreeMap<String, String>,
    missing: Missing,
    offers: Option<Offers>,
    report: &mut Report,
) -> Option<Scope> {
    let arguments = arguments(&stack.0, given, missing, report);
    let overrides = given
        .iter()
        .filter(|(name, _)| pseudo::NAMES.contains(&name.as_str()));
    let pseudo = Pseudo {
        stack_name: stack_name.to_owned(),
        overrides: overrides
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    };
    let main = &stack.0.main;
    let binding = Binding {
        pseudo,
        missing,
        environment: stack.0.environment.clone(),
        imports: offers.map(ImportTable::new),
    };
    // The file may be meant as the type of a resource.
    let facade = (missing == Missing::Unknown).then_some(Value::UNKNOWN);
    let scope = Tree::new(stack.clone(), binding).instantiate(
        main,
        String::new(),
        arguments,
        facade,
        report,
    )?;
    if let Body::Template(instance, _) = &*scope.body {
        // A rule may exist to make the user override a default, and validation needs no values.
        let is_given = |name: &str| given.contains_key(name) || stack.0.values.contains_key(name);
        let mut inputs = instance.inputs.clone();
        for (name, value) in main.parameters.keys().zip(&mut inputs.parameters) {
            if missing == Missing::Unknown && !is_given(name) {
                *value = Value::UNKNOWN;
            }
        }
        let instance = Instance::new(instance.template.clone(), inputs, &mut Report::default());
        rules::check(&instance, report);
    }
    let scope = scope.enrol(main.resources.last().map(|(_, last)| last.span), report)?;
    // Counting comes first, so that groups of groups are refused before their members cost anything.
    rehearse(&scope, &mut |_, _| {}, report);
    rehearse(&scope, &mut evaluate, report);
    if stack.has_moves() {
        let mut claims = Claims::default();
        rehearse(
            &scope,
            &mut |scope, report| claims.add(scope, report),
            report,
        );
        report.within.clear();
        claims.refuse_cycles(report);
    }
    if let Some(imports) = &scope.tree.binding.imports {
        imports.close();
    }
    Some(scope)
}

fn arguments(
    loaded: &Loaded,
    given: &BTreeMap<String, String>,
    missing: Missing,
    report: &mut Report,
) -> Vec<Value> {
    let parameters = &loaded.main.parameters;
    for name in given.keys() {
        if !parameters.contains_key(name) && !pseudo::NAMES.contains(&name.as_str()) {
            report.unknown(
                None,
                ("parameter", name, ""),
                parameters.keys().map(String::as_str),
            );
        }
    }
    let values = parameters.iter().map(|(name, parameter)| {
        if let Some(text) = given.get(name) {
            return parameter.accept(&text.as_str().into(), parameter.span, report);
        }
        let value = loaded.values.get(name).or(parameter.default.as_ref());
        if value.is_none() && missing == Missing::Refused {
            let fault = format!("the parameter {} has no value", quoted(name));
            let advice = if parameter.hidden {
                format!("--parameter-env {name}=VARIABLE or --parameter-file {name}=PATH")
            } else {
                format!("-p {name}=VALUE")
            };
            report.error(
                parameter.span,
                format!("{fault}; give it one with {advice}"),
            );
        }
        value.cloned().unwrap_or(Value::UNKNOWN)
    });
    values.collect()
}

/// Visits `scope` and each one inside it that needs no fact to be expanded.
fn rehearse(scope: &Scope, visit: &mut dyn FnMut(&Scope, &mut Report), report: &mut Report) {
    report.within = scope.path().to_owned();
    visit(scope, report);
    // The members of a group are all nested, or none is.
    if matches!(*scope.body, Body::Group(_))
        && scope.resources().take(1).all(|first| !first.is_nested())
    {
        return;
    }
    for declaration in scope.resources().filter(|one| one.is_nested()) {
        if report.is_full() {
            return;
        }
        report.within = scope.path().to_owned();
        if let Some(inner) = declaration.inner(&NoFacts, report) {
            rehearse(&inner, visit, report);
        }
    }
}

fn evaluate(scope: &Scope, report: &mut Report) {
    if let Body::Template(instance, layout) = &*scope.body {
        for &index in &layout.order {
            instance.decide(
                instance.template.resources[index].protect.as_deref(),
                report,
            );
        }
    }
    for declaration in scope.resources().filter(|one| !one.is_nested()) {
        if report.is_full() {
            return;
        }
        declaration.coerced(&NoFacts, report);
    }
    if let Body::Template(..) = *scope.body {
        scope.attributes(&NoFacts, report);
        // The name of an export may be an import.
        scope.exports(&NoFacts);
    }
}
