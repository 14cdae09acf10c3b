//! Parameters, their types and their constraints.

use crate::stack::Bundle;
use serde_json::json;

use super::fixture::{bind, load, message, outputs, parameters, sources, summaries, with_output};

fn declared(parameter: &str) -> Bundle {
    with_output(&format!("parameters:\n  p: {parameter}"), "{get_param: p}")
}

#[test]
fn text_becomes_the_declared_type() {
    for (kind, text, value) in [
        ("string", "007", json!("007")),
        ("number", " 010", json!(10)),
        ("Number", "-2.5", json!(-2.5)),
        ("boolean", "Off", json!(false)),
        ("json", r#"{"a": [1]}"#, json!({"a": [1]})),
        ("comma_delimited_list", "a, b", json!(["a", " b"])),
        ("CommaDelimitedList", "a, b", json!(["a", "b"])),
        ("List<Number>", "1, 2", json!([1, 2])),
        ("AWS::EC2::KeyPair::KeyName", "a,b", json!("a,b")),
        (
            "AWS::SSM::Parameter::Value<List<String>>",
            "a,b",
            json!(["a", "b"]),
        ),
    ] {
        let sources = declared(&format!("{{type: '{kind}', label: L, description: D}}"));
        assert_eq!(outputs(sources, &[("p", text)])["it"], value, "{kind}");
    }
}

#[test]
fn each_constraint_passes_one_value_and_names_what_is_wrong_with_another() {
    for (declaration, good, bad, expected) in [
        (
            "type: number",
            "1",
            "NaN",
            r#"must be a number, and is "NaN""#,
        ),
        (
            "type: boolean",
            "y",
            "maybe",
            r#"must be true or false, and is "maybe""#,
        ),
        ("type: json", "[]", "{", r#"must be JSON, and is "{""#),
        (
            "type: number, constraints: [range: {min: 1, max: 5}]",
            "5",
            "6",
            "must be from 1 to 5, and is 6",
        ),
        (
            "Type: Number, MinValue: '1'",
            "1",
            "0.5",
            "must be at least 1, and is 0.5",
        ),
        (
            "type: number, constraints: [modulo: {step: 2, offset: 1}]",
            "-3",
            "4",
            "must be 1 plus a multiple of 2, and is 4",
        ),
        (
            "Type: String, MaxLength: 2",
            "éé",
            "abc",
            r#"must have a length of at most 2, and is "abc""#,
        ),
        (
            "type: comma_delimited_list, constraints: [length: {min: 2}]",
            "a,b",
            "abc",
            "must have a length of at least 2, and is a list",
        ),
        (
            "type: string, constraints: [allowed_values: [1.10, on]]",
            "1.10",
            "1.1",
            r#"must be one of 1.10, on, and is "1.1""#,
        ),
        (
            "Type: Number, AllowedValues: ['1', 2]",
            "1",
            "3",
            r#"must be one of "1", 2, and is 3"#,
        ),
        (
            "Type: CommaDelimitedList, AllowedValues: [a, b]",
            "b,a",
            "a,c",
            r#"must be one of "a", "b", and is a list"#,
        ),
        (
            "Type: String, AllowedPattern: 'a|ab'",
            "ab",
            "ab\n",
            "must match \"a|ab\", and is \"ab\n\"",
        ),
        (
            r"type: string, constraints: [allowed_pattern: '(?=.*\d)(?!x).+']",
            "a1",
            "x1",
            r#"must match "(?=.*\d)(?!x).+", and is "x1""#,
        ),
        (
            "Type: String, MinLength: 1, ConstraintDescription: Name it.",
            "a",
            "",
            r#"must have a length of at least 1, and is "": Name it."#,
        ),
    ] {
        let sources = declared(&format!("{{{declaration}}}"));
        bind(sources.clone(), &[("p", good)]).unwrap();
        assert_eq!(
            message(bind(sources, &[("p", bad)])),
            format!("the parameter \"p\" {expected}")
        );
    }
}

#[test]
fn a_custom_constraint_is_not_checked() {
    let sources = declared("{type: string, constraints: [custom_constraint: nova.flavor]}");
    assert_eq!(outputs(sources, &[("p", "any")])["it"], "any");
}

#[test]
fn a_bad_declaration_is_refused_with_no_value_given() {
    for (declaration, expected) in [
        (
            "{default: 1}",
            r#"the parameter "p" needs a type, such as string"#,
        ),
        (
            "{type: strng}",
            r#"unknown parameter type "strng"; did you mean "string"?"#,
        ),
        (
            "{type: number, default: x}",
            r#"the parameter "p" must be a number, and is "x""#,
        ),
        (
            "{type: string, constraints: [range: {min: 1}]}",
            "this constraint cannot apply to a string",
        ),
        (
            "{Type: Number, MinValue: 2, MaxValue: 1}",
            "MinValue is greater than MaxValue",
        ),
        ("3", "a parameter must be a map, not a number"),
    ] {
        assert_eq!(message(load(declared(declaration))), expected);
    }
    let unbalanced = load(declared("{Type: String, AllowedPattern: 'a)(b'}"));
    assert!(message(unbalanced).starts_with("this pattern is not valid"));
}

#[test]
fn missing_and_unknown_parameters_are_reported_together() {
    assert_eq!(
        summaries(bind(
            sources("parameters:\n  workers: {type: number}"),
            &[("worker", "1")]
        )),
        [
            r#"unknown parameter "worker"; did you mean "workers"?"#,
            r#"stack.yaml:2:3: the parameter "workers" has no value; give it one with -p workers=VALUE"#,
        ]
    );
}

#[test]
fn checking_needs_no_values_and_uses_those_that_there_are() {
    let text = "
parameters: {needed: {type: string}, n: {type: string, default: many}}
resources: {r: {type: Test::Echo, properties: {text: {get_param: needed}, count: {get_param: n}}}}";
    let stack = load(sources(text)).unwrap();
    stack.validate("demo", &parameters(&[("n", "2")])).unwrap();
    assert_eq!(
        message(stack.validate("demo", &parameters(&[]))),
        r#""count" must be a whole number, not "many""#
    );
}

#[test]
fn a_parameter_group_names_each_declared_parameter_at_most_once() {
    let text = "
parameters: {size: {type: number}}
parameter_groups:
  - {label: A, parameters: [size, sise]}
  - {label: B, parameters: [size]}";
    assert_eq!(
        summaries(load(sources(text))),
        [
            r#"stack.yaml:4:35: unknown parameter "sise"; did you mean "size"?"#,
            r#"stack.yaml:5:29: "size" is already in a group"#,
        ]
    );
}
