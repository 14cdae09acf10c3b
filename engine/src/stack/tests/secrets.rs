//! Secrecy through functions, and out of errors.

use serde_json::json;

use super::fixture::{bind, load, run, sources, with_output};

const HIDDEN: &str = "
parameters:
  word: {type: string, hidden: true, default: 'hunter2,x'}
  table: {type: json, hidden: true, default: {hunter2: [hunter2]}}
  encoded: {Type: String, NoEcho: 'true', Default: '[\"hunter2\"]'}
mappings: {m: {'hunter2,x': {k: v}}}
resources:
  nested: {type: n.yaml, properties: {plain: !Ref word}}
  group:
    type: OS::Heat::ResourceGroup
    properties: {resource_def: {type: Test::Echo, properties: {text: !Sub '%index% ${word}'}}}";

const NESTED: &str =
    "parameters: {plain: {type: comma_delimited_list}}\noutputs: {out: {value: !Ref plain}}";

#[test]
fn whatever_is_made_from_a_secret_is_secret_and_nothing_else() {
    for (expression, masked) in [
        ("[open, {get_param: word}]", json!(["open", "***"])),
        ("{get_param: [table, hunter2, 0]}", json!("***")),
        (
            "{str_replace: {template: a X, params: {X: !Ref word}}}",
            json!("***"),
        ),
        (
            "{str_replace: {template: X, params: {X: [[!Ref word]]}}}",
            json!("***"),
        ),
        ("{list_join: [' ', [a, !Ref word]]}", json!("***")),
        ("{str_split: [',', !Ref word, 0]}", json!("***")),
        (
            "{list_concat: [[a], {str_split: [',', !Ref word]}]}",
            json!(["a", "***", "***"]),
        ),
        (
            "{map_merge: [{a: b}, {c: !Ref word}]}",
            json!({"a": "b", "c": "***"}),
        ),
        (
            "{repeat: {for_each: {X: [a, !Ref word]}, template: X}}",
            json!(["a", "***"]),
        ),
        (
            "{repeat: {for_each: {X: !Ref table}, template: {X: 1}}}",
            json!(["***"]),
        ),
        ("{if: [true, !Ref word, a]}", json!("***")),
        ("!Sub 'a ${word}'", json!("***")),
        ("{'Fn::Base64': !Ref word}", json!("***")),
        ("!Select [0, !Ref encoded]", json!("***")),
        ("!Select [0, [open, !Ref word]]", json!("open")),
        ("!FindInMap [m, !Ref word, k]", json!("***")),
        ("{get_attr: [nested, out, 0]}", json!("***")),
        ("{get_attr: [group, text]}", json!(["***"])),
    ] {
        let outputs = run(with_output(HIDDEN, expression).file("n.yaml", NESTED), &[]).unwrap();
        assert_eq!(outputs.get("it").unwrap().masked(), masked, "{expression}");
    }
}

#[test]
fn no_error_quotes_a_secret() {
    let declared =
        |rest: &str| format!("parameters: {{p: {{type: string, hidden: true, {rest}}}}}");
    let using = |expression| with_output(&declared("label: L"), expression);
    let constrained = sources(&declared("MaxLength: 2"));
    let given = [("p", "hunter2")];
    let count = "resources: {r: {type: Test::Echo, properties: {count: !Ref p}}}";
    for refusal in [
        load(sources(&declared("default: hunter2, MaxLength: 2"))).unwrap_err(),
        load(sources(&declared("default: hunter2, lable: L"))).unwrap_err(),
        load(
            constrained
                .clone()
                .environment("e.yaml", "parameters: {p: hunter2}"),
        )
        .unwrap_err(),
        load(
            constrained
                .clone()
                .environment("e.yaml", "parameter_defaults: {p: 'hunter2'}"),
        )
        .unwrap_err(),
        load(
            constrained
                .clone()
                .environment("e.yaml", "parameters: {misspelled: hunter2}"),
        )
        .unwrap_err(),
        bind(constrained, &given).unwrap_err(),
        bind(using("{list_concat: [!Ref p]}"), &given).unwrap_err(),
        bind(using("{str_split: [',', a, !Ref p]}"), &given).unwrap_err(),
        bind(using("!FindInMap [!Ref p, a, b]"), &given).unwrap_err(),
        bind(
            sources(&format!("{}\n{count}", declared("label: L"))),
            &given,
        )
        .unwrap_err(),
    ] {
        assert!(
            !format!("{refusal} {refusal:?}").contains("hunter2"),
            "{refusal}"
        );
    }
}

#[test]
fn a_scope_lists_its_secrets_and_prints_none() {
    let stack = load(with_output(HIDDEN, "1").file("n.yaml", NESTED)).unwrap();
    let scope = stack.bind("demo", &Default::default(), None).unwrap();
    assert_eq!(scope.secrets().len(), 3);
    assert_eq!(scope.secrets()[0].reveal(), "hunter2,x");
    assert!(!format!("{stack:?} {scope:?}").contains("hunter2"));
}
