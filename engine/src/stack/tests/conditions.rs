//! Conditions, and the resources that they leave out.

use serde_json::json;

use super::fixture::{bind, edges, load, message, outputs, sources, with_output};

const OPTIONAL: &str = "
parameters: {cached: {type: boolean}}
conditions:
  direct: {not: with_cache}
  with_cache: {get_param: cached}
resources:
  app:
    type: Test::Echo
    depends_on: cache
    properties: {text: {if: [direct, {get_resource: db}, {get_resource: cache}]}}
  cache: {type: Test::Echo, condition: with_cache}
  db: {type: Test::Echo}
outputs:
  backend: {value: {get_attr: [app, text]}}
  cache: {value: {get_resource: cache}, condition: with_cache}";

#[test]
fn a_false_condition_leaves_out_the_resource_and_the_edges_to_it() {
    let without = bind(sources(OPTIONAL), &[("cached", "no")]).unwrap();
    assert_eq!(edges(&without), ["db()", "app(db)"]);
    assert!(without.resource("cache").is_none());
    assert_eq!(
        outputs(sources(OPTIONAL), &[("cached", "no")]),
        json!({"backend": "ref-db", "cache": null})
    );
}

#[test]
fn only_the_branch_that_is_taken_makes_dependencies() {
    let with = bind(sources(OPTIONAL), &[("cached", "yes")]).unwrap();
    assert_eq!(
        with.resource("app")
            .unwrap()
            .dependencies()
            .collect::<Vec<_>>(),
        ["cache"]
    );
}

#[test]
fn a_reference_to_a_resource_that_is_left_out_is_refused() {
    let sections = "resources: {gone: {type: Test::Echo, condition: false}}";
    assert_eq!(
        message(bind(with_output(sections, "{get_resource: gone}"), &[])),
        r#"the condition of "gone" is false, so it is not there; put this under the same condition"#
    );
}

#[test]
fn a_cycle_through_branches_is_refused_only_if_both_are_taken() {
    let text = "
parameters: {x: {type: boolean}, y: {type: boolean}}
resources:
  a: {type: Test::Echo, properties: {text: {if: [{get_param: x}, {get_resource: b}]}}}
  b: {type: Test::Echo, properties: {text: {if: [{get_param: y}, {get_resource: a}]}}}";
    assert_eq!(
        edges(&bind(sources(text), &[("x", "1"), ("y", "0")]).unwrap()),
        ["b()", "a(b)"]
    );
    let both = bind(sources(text), &[("x", "1"), ("y", "1")]);
    assert_eq!(
        message(both),
        "these resources depend on each other: a -> b -> a"
    );
}

#[test]
fn a_fault_is_found_in_a_branch_that_the_defaults_do_not_take() {
    let sections = "parameters: {x: {type: boolean, default: true}}";
    let sources = with_output(sections, "{if: [{get_param: x}, a, {list_concat: [b]}]}");
    assert_eq!(
        message(load(sources)),
        r#"list_concat: expected a list, not "b""#
    );
}

#[test]
fn a_bad_condition_is_refused() {
    for (conditions, expected) in [
        (
            "{a: {not: b}, b: {not: a}}",
            "these conditions depend on each other: a -> b -> a",
        ),
        (
            "{a: {equals: [{get_resource: r}, x]}}",
            r#"a condition cannot use the resource "r", only parameters"#,
        ),
        ("{a: [1]}", "a condition must be true or false, not a list"),
        (
            "{big: true, a: {not: bigg}}",
            r#"unknown condition "bigg"; did you mean "big"?"#,
        ),
        (
            "{a: {and: [true]}}",
            "and takes [CONDITION, CONDITION, ...]",
        ),
    ] {
        let text = format!("conditions: {conditions}\nresources: {{r: {{type: Test::Echo}}}}");
        assert_eq!(message(load(sources(&text))), expected);
    }
}
