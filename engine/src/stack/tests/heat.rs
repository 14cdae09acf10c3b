//! The same templates through us and through the real Heat.
//!
//! ```text
//! python3 -m venv target/heat
//! target/heat/bin/pip install --prefer-binary openstack-heat==27.0.1 fixtures
//! STEPCLOCK_HEAT_PYTHON=$PWD/target/heat/bin/python cargo test -p stepclock-engine --lib heat -- --ignored
//! ```

use std::process::Command;
use std::sync::LazyLock;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fixture::{ask, run, samples, sources};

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
    /// The lines of `node.yaml`.
    node: Vec<String>,
    nested_sections: Vec<String>,
    nested: Vec<Case>,
}

static CASES: LazyLock<Cases> =
    LazyLock::new(|| serde_json::from_str(include_str!("heat/cases.json")).unwrap());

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
    let sections = CASES.sections.join("\n");
    let conditions = CASES.conditions.join("\n");
    let nested_sections = CASES.nested_sections.join("\n");
    let groups = [
        (
            format!("heat_template_version: 2021-04-16\n{sections}\n{conditions}"),
            &CASES.latest,
        ),
        (
            format!("heat_template_version: 2013-05-23\n{sections}"),
            &CASES.earliest,
        ),
        (
            format!("heat_template_version: 2021-04-16\n{nested_sections}"),
            &CASES.nested,
        ),
    ];
    let mut all = vec![(CLOUDFORMATION.to_owned(), Some(json!([8, "demo", "b"])))];
    for (head, cases) in groups {
        all.extend(cases.iter().map(|case| match case {
            Case::Gives(expression, value) => (template(&head, expression), Some(value.clone())),
            Case::Refused([expression]) => (template(&head, expression), None),
        }));
    }
    all
}

/// Text functions inside each other, over so few letters that placeholders overlap.
fn text() -> impl Strategy<Value = Json> {
    "[abé,]{0,8}".prop_map(Json::from).prop_recursive(3, 24, 4, |text| {
        let mark = || "[abé,]{1,3}";
        let list = prop_oneof![
            vec(text.clone(), 0..4).prop_map(Json::from),
            (mark(), text.clone()).prop_map(|(mark, text)| json!({"str_split": [mark, text]})),
            (mark(), vec(text.clone(), 0..3), text.clone()).prop_map(|(mark, items, template)| {
                json!({"repeat": {"for_each": {mark: items}, "template": template}})
            }),
        ];
        let replace = prop_oneof![
            8 => Just("str_replace"),
            1 => select(&["str_replace_strict", "str_replace_vstrict"]),
        ];
        let concat = select(&["list_concat", "list_concat_unique"]);
        prop_oneof![
            4 => (replace, text.clone(), btree_map(mark(), text.clone(), 0..4)).prop_map(
                |(name, template, params)| json!({name: {"template": template, "params": params}})
            ),
            4 => (mark(), concat, vec(list, 1..3))
                .prop_map(|(mark, name, lists)| json!({"list_join": [mark, {name: lists}]})),
            1 => (select(&["md5", "sha1"]), text).prop_map(|(name, text)| json!({"digest": [name, text]})),
        ]
    })
}

/// Few values of every kind, so that many are equal, and many are wrong for their place.
fn any_value() -> impl Strategy<Value = Json> + Clone {
    let values =
        json!([null, true, false, 0, 1, 1.0, 2.5, "", "a", "ab", "1", [], ["a"], {}, {"a": 1}]);
    select(values.as_array().unwrap().clone())
}

/// The functions of lists, inside each other.
fn lists() -> impl Strategy<Value = Json> {
    let plain = prop_oneof![6 => vec(any_value(), 0..5).prop_map(Json::from), 1 => any_value()];
    let list = plain.prop_recursive(2, 8, 3, |list| {
        prop_oneof![
            vec(list.clone(), 2).prop_map(|lists| json!({"filter": lists})),
            vec(list, 0..4).prop_map(|lists| json!({"list_concat_unique": lists})),
        ]
    });
    prop_oneof![
        list.clone(),
        (any_value(), list).prop_map(|(value, list)| json!({"contains": [value, list]})),
    ]
}

fn maps() -> impl Strategy<Value = Json> {
    let map = |values: BoxedStrategy<Json>| {
        let entries = btree_map("[a-d]", values, 0..4).prop_map(|entries| json!(entries));
        prop_oneof![12 => entries, 1 => select(vec![json!(null), json!("a"), json!(["a"])])]
    };
    let letter = || "[a-e]".prop_map(Json::from).boxed();
    let input = map(prop_oneof![letter(), any_value()].boxed());
    (input, map(letter()), map(any_value().boxed())).prop_map(
        |(input, keys, values)| json!({"map_replace": [input, {"keys": keys, "values": values}]}),
    )
}

fn urls() -> impl Strategy<Value = Json> {
    let text = || "[ab/:@ é%~+&=?#\\[\\]]{0,4}";
    let part = select(&["username", "password", "host", "path", "fragment"]);
    let part = prop_oneof![
        12 => (part.clone(), text().prop_map(Json::from)),
        1 => (part, any_value()),
        4 => (Just("scheme"), select(&["", "http", "file", "x", "x:"]).prop_map(Json::from)),
        3 => (Just("port"), select(vec![json!(80), json!("443"), json!(0), json!(""), json!(null)])),
        3 => (Just("query"), btree_map(text(), text(), 0..3).prop_map(|query| json!(query))),
    ];
    vec(part, 0..6).prop_map(|parts| json!({"make_url": Json::from_iter(parts)}))
}

fn random_cases() -> Vec<String> {
    let expressions = [
        samples(text(), 300),
        samples(lists(), 200),
        samples(maps(), 100),
        samples(urls(), 150),
    ];
    let expressions = expressions.iter().flatten();
    expressions
        .map(|one| template("heat_template_version: wallaby", &one.to_string()))
        .collect()
}

fn ours(template: &str) -> Option<Json> {
    let files = sources(template).file("node.yaml", &CASES.node.join("\n"));
    Some(run(files, &[]).ok()?.get("it")?.reveal())
}

fn heats(templates: &[String]) -> Vec<Option<Json>> {
    let python = std::env::var_os("STEPCLOCK_HEAT_PYTHON");
    let mut heat =
        Command::new(python.expect("set STEPCLOCK_HEAT_PYTHON to a Python that has Heat"));
    heat.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/src/stack/tests/heat/driver.py"
    ));
    let question = json!({"files": {"node.yaml": CASES.node.join("\n")}, "templates": templates});
    let answers: Vec<Json> = serde_json::from_str(&ask(heat, &question.to_string())).unwrap();
    assert_eq!(answers.len(), templates.len());
    answers
        .iter()
        .map(|answer| answer.get("value").cloned())
        .collect()
}

#[track_caller]
fn assert_gives(cases: impl IntoIterator<Item = (String, Option<Json>)>) {
    let mut differences = String::new();
    for (template, expected) in cases {
        let found = ours(&template);
        if found != expected {
            let expression = template.lines().last().unwrap();
            differences += &format!("{expression} gives {found:?}, not {expected:?}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn each_function_gives_the_value_that_is_written_down() {
    assert_gives(written_cases());
}

#[test]
#[ignore = "needs Heat, at STEPCLOCK_HEAT_PYTHON"]
fn heat_gives_the_same_values_and_refuses_the_same_calls() {
    let written = written_cases().into_iter().map(|(template, _)| template);
    let templates: Vec<_> = written.chain(random_cases()).collect();
    let answers = heats(&templates);
    assert_gives(templates.into_iter().zip(answers));
}
