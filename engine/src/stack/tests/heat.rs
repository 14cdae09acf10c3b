//! The same templates through us and through the real Heat.
//!
//! ```text
//! python3 -m venv target/heat
//! target/heat/bin/pip install --prefer-binary openstack-heat==27.0.1 fixtures
//! STEPCLOCK_HEAT_PYTHON=$PWD/target/heat/bin/python cargo test -p stepclock-engine --test stack -- --ignored
//! ```

use std::io::Write;
use std::process::{Command, Stdio};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fixture::{run, sources};

/// An expression and its value, or an expression alone if it must be refused.
#[derive(Deserialize)]
#[serde(untagged)]
enum Case {
    Gives(String, Json),
    Refused([String; 1]),
}

#[derive(Deserialize)]
struct Cases {
    sections: Vec<String>,
    conditions: Vec<String>,
    latest: Vec<Case>,
    earliest: Vec<Case>,
}

const CLOUDFORMATION: &str = r#"{
  "HeatTemplateFormatVersion": "2012-12-12",
  "Parameters": {"Size": {"Type": "String", "Default": "big"}, "Zones": {"Type": "CommaDelimitedList", "Default": "a,b"}},
  "Mappings": {"Sizes": {"big": {"Cores": 8}}},
  "Resources": {"Held": {"Type": "OS::Heat::Value", "Properties": {"value": {"Ref": "AWS::StackName"}}}},
  "Outputs": {"it": {"Value": [
    {"Fn::FindInMap": ["Sizes", {"Ref": "Size"}, "Cores"]},
    {"Fn::GetAtt": ["Held", "value"]},
    {"Fn::Select": ["1", {"Ref": "Zones"}]}
  ]}}
}"#;

fn template(sections: &str, expression: &str) -> String {
    format!("{sections}\noutputs:\n  it:\n    value: {expression}\n")
}

/// Each template, and the value of its output `it` unless it is refused.
fn written_cases() -> Vec<(String, Option<Json>)> {
    let cases: Cases = serde_json::from_str(include_str!("heat/cases.json")).unwrap();
    let (sections, conditions) = (cases.sections.join("\n"), cases.conditions.join("\n"));
    let groups = [
        (
            format!("heat_template_version: 2021-04-16\n{sections}\n{conditions}"),
            cases.latest,
        ),
        (
            format!("heat_template_version: 2013-05-23\n{sections}"),
            cases.earliest,
        ),
    ];
    let all = groups.into_iter().flat_map(|(head, cases)| {
        cases.into_iter().map(move |case| match case {
            Case::Gives(expression, value) => (template(&head, &expression), Some(value)),
            Case::Refused([expression]) => (template(&head, &expression), None),
        })
    });
    all.chain([(CLOUDFORMATION.to_owned(), Some(json!([8, "demo", "b"])))])
        .collect()
}

/// Text functions inside each other, over so few letters that placeholders overlap.
fn random_cases() -> Vec<String> {
    let text = "[abé,]{0,8}"
        .prop_map(Json::from)
        .prop_recursive(3, 24, 4, |text| {
            let mark = || "[abé,]{1,3}";
            let list = prop_oneof![
                vec(text.clone(), 0..4).prop_map(Json::from),
                (mark(), text.clone()).prop_map(|(mark, text)| json!({"str_split": [mark, text]})),
                (mark(), vec(text.clone(), 0..3), text.clone()).prop_map(
                    |(mark, items, template)| {
                        json!({"repeat": {"for_each": {mark: items}, "template": template}})
                    }
                ),
            ];
            prop_oneof![
                (text.clone(), btree_map(mark(), text, 0..4)).prop_map(|(template, params)| {
                    json!({"str_replace": {"template": template, "params": params}})
                }),
                (mark(), vec(list, 1..3))
                    .prop_map(|(mark, lists)| json!({"list_join": [mark, {"list_concat": lists}]})),
            ]
        });
    let mut seeded = TestRunner::deterministic();
    let expressions = (0..300).map(|_| text.new_tree(&mut seeded).unwrap().current());
    expressions
        .map(|one| template("heat_template_version: wallaby", &one.to_string()))
        .collect()
}

fn ours(template: &str) -> Option<Json> {
    Some(run(sources(template), &[]).ok()?.get("it")?.reveal())
}

fn heats(templates: &[String]) -> Vec<Option<Json>> {
    let python = std::env::var_os("STEPCLOCK_HEAT_PYTHON");
    let mut heat =
        Command::new(python.expect("set STEPCLOCK_HEAT_PYTHON to a Python that has Heat"))
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/src/stack/tests/heat/driver.py"
            ))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
    heat.stdin
        .take()
        .unwrap()
        .write_all(&serde_json::to_vec(templates).unwrap())
        .unwrap();
    let output = heat.wait_with_output().unwrap();
    assert!(output.status.success());
    let answers: Vec<Json> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(answers.len(), templates.len());
    answers
        .iter()
        .map(|answer| answer.get("value").cloned())
        .collect()
}

#[test]
fn each_function_gives_the_value_that_is_written_down() {
    for (template, expected) in written_cases() {
        assert_eq!(ours(&template), expected, "{template}");
    }
}

#[test]
#[ignore = "needs Heat, at STEPCLOCK_HEAT_PYTHON"]
fn heat_gives_the_same_values_and_refuses_the_same_calls() {
    let written = written_cases().into_iter().map(|(template, _)| template);
    let templates: Vec<_> = written.chain(random_cases()).collect();
    let answers = templates.iter().zip(heats(&templates));
    let differences: Vec<_> = answers
        .filter(|(template, heat)| ours(template) != *heat)
        .map(|(template, heat)| (template.lines().last(), ours(template), heat))
        .collect();
    assert_eq!(differences, []);
}
