//! Reading a template, section by section.

use std::sync::OnceLock;

use indexmap::{IndexMap, IndexSet};
use stepclock_resources::resource::{Map, Value};

use super::compile::{Compiler, Names};
use super::expression::{Expression, Form};
use super::fields::{self, Fields};
use super::loader::Loader;
use super::node::{Entry, Node};
use super::parameter::{self, Parameter};
use super::report::Report;
use super::template::{Output, Template};
use super::wording::quoted;
use super::{bundle, creation_policy, definition, order};

const HOT_VERSIONS: &[&str] = &[
    "2021-04-16",
    "2018-08-31",
    "2018-03-02",
    "2017-09-01",
    "2017-02-24",
    "2016-10-14",
    "2016-04-08",
    "2015-10-15",
    "2015-04-30",
    "2014-10-16",
    "2013-05-23",
    "wallaby",
    "rocky",
    "queens",
    "pike",
    "ocata",
    "newton",
];

pub(super) fn read(loader: &mut Loader<'_>, path: &str, root: &Node) -> Template {
    let report = &mut loader.report;
    if root.is_null() {
        report.error(
            root.span,
            "the file is empty; a template starts with \"resources:\"",
        );
    }
    let fields = Fields::read(root, "a template", fields::TEMPLATE, report);
    fields.text("description", report);
    let version = fields
        .entry("heat_template_version")
        .and_then(|entry| version(entry, report));
    let [parameters, conditions, resources, outputs] =
        ["parameters", "conditions", "resources", "outputs"]
            .map(|name| fields.entries(name, report));

    let folder = bundle::folder_of(path);
    let written = keys(resources);
    let resources = &creation_policy::expand(loader, &folder, resources);
    let names = Names {
        implied: keys(resources)
            .into_iter()
            .filter(|it| !written.contains(it))
            .collect(),
        parameters: keys(parameters),
        conditions: keys(conditions),
        resources: keys(resources),
    };
    let mut compiler = Compiler {
        loader,
        names,
        folder: &folder,
        encodes_base64: !matches!(version, Some("2012-12-12" | "2013-05-23")),
        in_condition: false,
    };
    let parameters = each(parameters, |entry| read_parameter(compiler.loader, entry));
    let conditions = each(conditions, |entry| compiler.condition(&entry.value));
    let resources = each(resources, |entry| definition::read(&mut compiler, entry));
    let outputs = each(outputs, |entry| read_output(&mut compiler, entry));

    let report = &mut loader.report;
    parameter::check_groups(
        fields.items("parameter_groups", report),
        &parameters,
        report,
    );
    Template {
        path: path.to_owned(),
        folder,
        parameters,
        ignores_unknown_properties: fields.flag("ignore_unknown_properties", report),
        mappings: mappings(fields.entries("mappings", report), report),
        condition_order: order::of_conditions(&conditions, report),
        conditions,
        height: resources
            .values()
            .map(|one| one.kind.height())
            .max()
            .unwrap_or(0),
        resources,
        outputs,
        digest: OnceLock::new(),
    }
}

fn keys(entries: &[Entry<Node>]) -> IndexSet<&str> {
    entries.iter().map(|entry| &*entry.key).collect()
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

fn version(Entry { key, value, .. }: &Entry<Node>, report: &mut Report) -> Option<&'static str> {
    let known = match &**key {
        "AWSTemplateFormatVersion" => &["2010-09-09"],
        "HeatTemplateFormatVersion" => &["2012-12-12"],
        _ => HOT_VERSIONS,
    };
    let version = value.text(key, report)?;
    let found = known.iter().copied().find(|known| *known == version);
    if found.is_none() {
        report.unknown(value.span, ("version", &version, ""), known.iter().copied());
    }
    found
}

fn read_parameter(loader: &mut Loader<'_>, entry: &Entry<Node>) -> Parameter {
    let (mut parameter, written) = Parameter::read(entry, &mut loader.report);
    if parameter.hidden {
        // Its default may be misspelled, and a constraint may repeat it.
        for field in entry.value.as_map().unwrap_or_default() {
            if !field.key.eq_ignore_ascii_case("type") {
                loader.files.hide(field.value.span);
            }
        }
    }
    let default = loader
        .environment
        .defaults
        .get(&*entry.key)
        .map(|entry| &entry.value);
    for node in [written, default]
        .into_iter()
        .flatten()
        .filter(|node| !node.is_null())
    {
        parameter.default = Some(parameter.accept(&node.data(), node.span, &mut loader.report));
    }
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

fn read_output(compiler: &mut Compiler<'_, '_>, entry: &Entry<Node>) -> Output {
    let report = compiler.report();
    let fields = Fields::read(&entry.value, "an output", fields::OUTPUT, report);
    fields.text("description", report);
    if let Some(export) = fields.entry("Export") {
        report.warn(
            export.span,
            "Export only means something to a cloud, and is ignored".to_owned(),
        );
    }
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
    Output { value, condition }
}
