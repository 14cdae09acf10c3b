//! The JSON that released versions print, and the names that their stack files use. Add to the
//! listings, and never take from them.

use std::collections::BTreeSet;

use serde_json::Value;
use stepclock_test_support::sandbox::Sandbox;

const STACK: &str = "
parameters: {word: {type: string, default: one}}
resources:
  NAME:
    type: Local::Command
    depends_on: file
    properties: {command: 'echo $WORD; test $WORD != bad', env: {WORD: {get_param: word}}}
  file: {type: Local::File, properties: {path: out, content: {get_param: word}}}
  service: {type: Local::Service, properties: {command: sleep 600}}
outputs:
  NAME: {value: {get_attr: [NAME, stdout]}}
";

/// In the order in which they run. The first word is the command.
const LINES: [&str; 29] = [
    "wait --json file:stack.yaml --expect a --run 'stepclock signal --id a --data x'",
    "wait --json --expect a,b --run 'stepclock signal --id a --fail'",
    "wait --json --signals 1 --tolerate 1 --run 'stepclock signal --fail; stepclock signal'",
    "types --json OS::Heat::WaitCondition",
    "validate --json",
    "validate --json -f wrong.yaml",
    "validate --json -f odd.yaml",
    "up --json -d",
    "plan --json -p word=two",
    "status --json",
    "list --json",
    "output --json",
    "logs --json",
    "restart --json service",
    "logs --json --timestamps",
    "ps --json",
    "stop --json service",
    "start --json service",
    "up --json -d -p word=bad",
    "status --json",
    "resolve --json NAME --done",
    "up --json -d -p word=bad --replace NAME --rollback NAME",
    "rollback --json -d 1",
    "history --json",
    "history --json 2",
    "history --json 3",
    "rollback --json --dry-run 2",
    "down --json",
    "list --json --all",
];

/// Each path that leads to something other than null, with the kind of what is there.
fn shapes(path: &str, value: &Value, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            let path = format!("{path}[]");
            items.iter().for_each(|item| shapes(&path, item, found));
            "list"
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                shapes(&format!("{path}.{key}"), field, found);
            }
            "map"
        }
    };
    found.insert(format!("{path}: {kind}"));
}

#[test]
fn each_command_prints_the_listed_keys() {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", STACK);
    sandbox.write("wrong.yaml", "resources: {a: {type: Nothing}}");
    sandbox.write(
        "odd.yaml",
        "resources: {a: {type: OS::Heat::None, update_policy: {}}}",
    );
    let mut found = BTreeSet::new();
    let runs = LINES.map(|line| (line, sandbox.run(&format!("stepclock {line}"))));
    for (line, ran) in runs {
        let (command, _) = line.split_once(' ').unwrap();
        shapes(&format!("{command} "), &ran.json(), &mut found);
    }
    assert_listed(include_str!("json.txt"), &found);
}

#[test]
fn each_type_has_the_listed_properties_and_attributes() {
    let types = Sandbox::new().run("stepclock types --json").json();
    let mut found = BTreeSet::new();
    for (name, schema) in types.as_object().unwrap() {
        found.insert(name.clone());
        for part in ["properties", "attributes"] {
            let keys = schema[part].as_object().unwrap().keys();
            found.extend(keys.map(|key| format!("{name} {part}.{key}")));
        }
    }
    assert_listed(include_str!("types.txt"), &found);
}

#[track_caller]
fn assert_listed(listing: &str, found: &BTreeSet<String>) {
    let listed = BTreeSet::from_iter(listing.lines().map(str::to_owned));
    let gone = Vec::from_iter(listed.difference(found));
    assert!(gone.is_empty(), "no longer there: {gone:#?}");
    let new = Vec::from_iter(found.difference(&listed).map(String::as_str));
    assert!(
        new.is_empty(),
        "not listed:
{}",
        new.join(
            "
"
        )
    );
}
