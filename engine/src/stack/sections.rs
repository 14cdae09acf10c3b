//! Reading a template, section by section.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use stepclock_resources::resource::{Map, Value};

use super::budget::Budget;
use super::compile::{Compiler, Purpose};
use super::evaluate::{Inputs, Instance};
use super::expression::{Expression, Form};
use super::fields::{self, Fields};
use super::loader::Loader;
use super::names::{Names, keys};
use super::node::{Entry, Node};
use super::parameter::{self, Parameter};
use super::report::Report;
use super::rules::Rule;
use super::template::{Output, Template};
use super::version::Version;
use super::wording::quoted;
use super::{bundle, creation_policy, definition, for_each, order};

/// The one transform that is no macro. Its functions work in every template.
const LANGUAGE_EXTENSIONS: &str = "AWS::LanguageExtensions";

/// Reads a template with no values for its parameters.
pub(super) fn read(loader: &mut Loader, path: &str, root: &Node) -> Template {
    let report = &mut loader.report;
    if root.is_null() {
        report.error(
            root.span,
            "the file is empty; a template starts with \"resources:\"",
        );
    }
    let fields = Fields::read(root, "a template", fields::TEMPLATE, report);
    fields.text("description", report);
    fields.entries("capabilities", report);
    for transform in fields.get("Transform").map_or(&[][..], Node::one_or_many) {
        let name = transform
            .entry("Name")
            .map_or(transform, |entry| &entry.value);
        if let Some(name) = name
            .text("a transform", report)
            .filter(|it| it != LANGUAGE_EXTENSIONS)
        {
            report.unsupported(transform.span, &format!("the macro {}", quoted(&name)));
        }
    }
    let version = Version::read(&fields, report);
    let declared = fields.entries("parameters", report);
    let parameters = each(declared, |entry| read_parameter(loader, entry, version));
    let report = &mut loader.report;
    parameter::check_groups(
        fields.items("parameter_groups", report),
        &parameters,
        report,
    );
    let head = Template {
        path: path.to_owned(),
        folder: bundle::folder_of(path),
        trail: loader.trail.clone(),
        parameters: parameters.into(),
        ignores_unknown_properties: fields.flag("ignore_unknown_properties", report),
        mappings: mappings(fields.entries("mappings", report), report),
        ..Template::default()
    };
    let inputs = Inputs::unknown(&head);
    read_body(loader, &head, root, inputs)
}

/// Reads a generic template again.
pub(super) fn read_again(
    loader: &mut Loader,
    template: &Template,
    root: &Node,
    inputs: Inputs,
) -> Template {
    loader.report.charge(root.weight(), root.span);
    read_body(loader, template, root, inputs)
}

/// A copy of the sections of a template that no parameter can change.
fn head_of(template: &Template) -> Template {
    Template {
        path: template.path.clone(),
        folder: template.folder.clone(),
        trail: template.trail.clone(),
        parameters: template.parameters.clone(),
        ignores_unknown_properties: template.ignores_unknown_properties,
        mappings: template.mappings.clone(),
        ..Template::default()
    }
}

/// Reads the other sections. Mistakes in conditions are reported when the template is checked.
fn read_body(loader: &mut Loader, head: &Template, root: &Node, mut inputs: Inputs) -> Template {
    let fields = Fields::read(root, "a template", fields::TEMPLATE, &mut loader.report);
    let [conditions, resources, outputs, rules] = ["conditions", "resources", "outputs", "Rules"]
        .map(|name| fields.entries(name, &mut loader.report));
    inputs.facade = Some(Value::UNKNOWN);
    let constants =
        |template| Instance::new(Arc::new(template), inputs.clone(), &mut Report::default());
    let mut compiler = Compiler {
        version: Version::read(&fields, &mut loader.report),
        loader,
        names: Names {
            parameters: head.parameters.keys().cloned().collect(),
            resources: keys(resources),
            ..Names::default()
        },
        folder: &head.folder,
        purpose: Purpose::Value,
        constants: constants(head_of(head)),
        first_unknown: None,
        uses_facade: false,
    };
    let mut budget = Budget::default();

    let conditions = for_each::expand(&mut compiler, conditions, &mut budget);
    compiler.names.conditions = keys(&conditions.entries);
    compiler.names.is_partial = conditions.is_partial;
    let conditions = each(&conditions.entries, |entry| {
        compiler.condition(&entry.value)
    });
    let condition_order = order::of_conditions(&conditions, compiler.report());
    compiler.constants = constants(Template {
        conditions: conditions.clone(),
        condition_order: condition_order.clone(),
        ..head_of(head)
    });

    let written = for_each::expand(&mut compiler, resources, &mut budget);
    let resources = creation_policy::expand(compiler.loader, &head.folder, &written.entries);
    compiler.names.resources = keys(&resources);
    compiler.names.implied = compiler
        .names
        .resources
        .difference(&keys(&written.entries))
        .cloned()
        .collect();
    compiler.names.is_partial |= written.is_partial;
    let resources = each(&resources, |entry| definition::read(&mut compiler, entry));

    let outputs = for_each::expand(&mut compiler, outputs, &mut budget);
    compiler.report().charge(budget.spent(), root.span);
    Template {
        conditions,
        condition_order,
        rules: rules
            .iter()
            .map(|entry| Rule::read(&mut compiler, entry))
            .collect(),
        height: resources
            .values()
            .map(|one| one.kind.height())
            .max()
            .unwrap_or(0),
        resources,
        outputs: each(&outputs.entries, |entry| read_output(&mut compiler, entry)),
        has_unknown_outputs: outputs.is_partial,
        uses_facade: compiler.uses_facade,
        generic: compiler.first_unknown.map(|span| (root.clone(), span)),
        digest: OnceLock::new(),
        ..head_of(head)
    }
}

fn each<T>(
    entries: &[Entry<Node>],
    mut read: impl FnMut(&Entry<Node>) -> T,
) -> IndexMap<String, T> {
    entries
        .iter()
        .map(|entry| (entry.key.to_string(), read(entry)))
        .collect()
}

fn read_parameter(loader: &mut Loader, entry: &Entry<Node>, version: Version) -> Parameter {
    let report = &mut loader.report;
    let (mut parameter, written) = Parameter::read(entry, version, report);
    parameter.hidden |= loader.environment.hidden.contains(&parameter.name);
    if parameter.hidden {
        // Its default may be misspelled, and a constraint may repeat it.
        for field in entry.value.as_map().unwrap_or_default() {
            if !field.key.eq_ignore_ascii_case("type") {
                loader.files.hide(field.value.span);
            }
        }
    }
    let own = written.map(|node| parameter.accept(&node.data(), node.span, report));
    let layers = loader.environment.defaults.get(&parameter.name);
    parameter.default = layers.and_then(|it| it.value(&parameter, report)).or(own);
    parameter
}

fn mappings(entries: &[Entry<Node>], report: &mut Report) -> Map {
    for mapping in entries {
        for row in mapping.value.entries("a mapping", report) {
            match &*row.key {
                "Fn::Transform" => report.unsupported(row.span, &row.key),
                _ => drop(row.value.entries("each key of a mapping", report)),
            }
        }
    }
    entries
        .iter()
        .map(|entry| (&*entry.key, entry.value.data()))
        .collect()
}

fn read_output(compiler: &mut Compiler<'_>, entry: &Entry<Node>) -> Output {
    let report = compiler.report();
    let fields = Fields::read(&entry.value, "an output", fields::OUTPUT, report);
    fields.text("description", report);
    let value = match fields.entry("value") {
        Some(written) => compiler.value(&written.value),
        None if entry.value.as_map().is_none() && !entry.value.is_null() => {
            Expression::invalid(entry.span)
        }
        None => {
            let name = quoted(&entry.key);
            report.error(entry.span, format!("the output {name} needs a \"value\""));
            Form::Literal(Value::NULL).at(entry.span)
        }
    };
    let condition = fields.get("condition").map(|node| compiler.condition(node));
    let export = fields
        .get("Export")
        .and_then(|node| export_name(compiler, node));
    Output {
        value,
        condition,
        export,
    }
}

/// A mistake in it is only a warning, since released stacks may have anything there.
fn export_name(compiler: &mut Compiler<'_>, export: &Node) -> Option<Expression> {
    let Some(name) = export.entry("Name") else {
        compiler.report().warn(
            export.span,
            "this Export is ignored: it has no \"Name\"".to_owned(),
        );
        return None;
    };
    let (name, errors) = compiler.apart(&name.value);
    let is_valid = !errors.has_errors();
    compiler.report().warn_of_errors(errors, "this Export");
    is_valid.then_some(name)
}
