//! Checking a template by itself, for whatever values its parameters may get.

use std::sync::Arc;

use stepclock_resources::resource::{self, Property};

use super::evaluate::{Inputs, Instance, NoFacts};
use super::expression::{Expression, Form};
use super::group::{MEMBER_PROPERTIES, Members};
use super::properties::Given;
use super::report::Report;
use super::template::{Definition, Kind, Template};
use super::update_policy::UpdatePolicy;
use super::wording::quoted;
use super::{order, rules};

pub(super) fn template(template: &Arc<Template>, report: &mut Report) {
    let instance = Instance::new(template.clone(), Inputs::unknown(template), report);
    let mut uses = Vec::new();
    for definition in template.resources.values() {
        if report.is_full() {
            return;
        }
        resource(&instance, definition, report);
        let references = instance.references(definition.expressions(), report);
        uses.push([references.found, definition.depends_on.clone()].concat());
    }
    order::sorted(&template.resources, uses, "resources", report);
    rules::check(&instance, report);
    for output in template.outputs.values() {
        instance.decide(output.condition.as_ref(), report);
        instance.evaluate(&output.value, &NoFacts, report);
    }
}

fn resource(instance: &Instance, definition: &Definition, report: &mut Report) {
    instance.decide(definition.condition.as_deref(), report);
    instance.decide(definition.protect.as_deref(), report);
    if let Some(written) = &definition.update_policy {
        let value = instance.evaluate(written, &NoFacts, report);
        if let Kind::Group(_) = definition.kind {
            UpdatePolicy::read(&Given { value, written }, report);
        }
    }
    if let Some(metadata) = &definition.metadata {
        instance.evaluate(metadata, &NoFacts, report);
    }
    let written = &definition.properties;
    let value = instance.evaluate(written, &NoFacts, report);
    properties(
        &instance.template,
        &definition.kind,
        &Given { value, written },
        report,
    );
}

fn properties(template: &Template, kind: &Kind, given: &Given<'_>, report: &mut Report) {
    match kind {
        Kind::Leaf(leaf) => {
            let props = given.coerce(&leaf.name, &leaf.schema, report);
            given.warn(&leaf.schema.warnings(&props), report);
            handles(template, leaf.schema.properties(), given.written, report);
        }
        Kind::Template(nested) => drop(given.arguments(nested, report)),
        Kind::Group(member) => {
            let written = given.written.locate(&MEMBER_PROPERTIES);
            let first = Members::new(given, report).given(0, false, written, report);
            properties(template, member, &first, report);
        }
        Kind::Invalid => {}
    }
}

/// Refuses a reference to something else where a wait condition handle is wanted.
fn handles(template: &Template, declared: &[Property], written: &Expression, report: &mut Report) {
    for property in declared {
        let Some(entry) = written.entry(property.name()) else {
            continue;
        };
        match (property.kind(), &entry.value.form) {
            (resource::Kind::Object(inner), _) => handles(template, inner, &entry.value, report),
            (resource::Kind::Handle, Form::Reference(index)) => {
                if let Some((name, target)) = template.resources.get_index(*index)
                    && let Kind::Leaf(leaf) = &target.kind
                    && !leaf.schema.is_handle()
                    && !leaf.schema.takes_anything()
                {
                    let (name, found) = (quoted(name), &leaf.name);
                    let message =
                        format!("{name} is not a wait condition handle: its type is {found}");
                    report.error(entry.value.span, message);
                }
            }
            _ => {}
        }
    }
}
