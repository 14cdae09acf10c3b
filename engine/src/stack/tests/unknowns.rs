//! Evaluating before the resources exist, as a plan does.

use serde_json::json;

use super::fixture::{World, bind, edges, sources, with_output};

const UNKNOWN: &str = "(not known yet)";

#[test]
fn only_what_depends_on_an_unknown_fact_is_unknown() {
    for (expression, shown) in [
        ("{a: 1, b: !Ref r}", json!({"a": 1, "b": UNKNOWN})),
        ("{list_join: ['', [a, !Ref r]]}", json!(UNKNOWN)),
        ("{list_concat: [[a], [!Ref r]]}", json!(["a", UNKNOWN])),
        ("{list_concat: [[a], !GetAtt r.value]}", json!(UNKNOWN)),
        ("{map_merge: [{a: !Ref r}, {a: 1}]}", json!({"a": 1})),
        ("!Select [0, [a, !Ref r]]", json!("a")),
        ("{get_attr: [r, value, deep, 0]}", json!(UNKNOWN)),
        ("{equals: [!Ref r, !Ref r]}", json!(UNKNOWN)),
        (
            "{repeat: {for_each: {X: [a]}, template: [X, !Ref r]}}",
            json!([["a", UNKNOWN]]),
        ),
    ] {
        let scope = bind(
            with_output("resources: {r: {type: Test::Echo}}", expression),
            &[],
        )
        .unwrap();
        let (_, value) = scope.outputs(&World::default()).remove(0);
        assert_eq!(value.unwrap().masked(), shown, "{expression}");
    }
}

#[test]
fn a_nested_resource_expands_once_its_count_and_conditions_are_known() {
    let text = "
resources:
  n: {type: Test::Echo, properties: {count: 1}}
  counted: {type: OS::Heat::ResourceGroup, properties: {count: !GetAtt n.count, resource_def: {type: Test::Echo}}}
  decided: {type: maybe.yaml, properties: {wanted: !GetAtt n.count}}
  at_once: {type: maybe.yaml, properties: {wanted: true, text: !Ref n}}";
    let maybe = "
parameters: {wanted: {type: boolean}, text: {type: string, default: ''}}
resources: {r: {type: Test::Echo, condition: {get_param: wanted}, properties: {text: !Ref text}}}";
    let scope = bind(sources(text).file("maybe.yaml", maybe), &[]).unwrap();
    let expanded = |world: &World| {
        ["counted", "decided", "at_once"]
            .map(|name| Some(edges(&scope.resource(name)?.expand(world).unwrap()?).concat()))
    };
    assert_eq!(
        expanded(&World::default()),
        [None, None, Some("r()".to_owned())]
    );
    assert_eq!(
        expanded(&World::of(&scope).unwrap()).map(Option::unwrap),
        ["0()", "r()", "r()"]
    );
}

#[test]
fn a_bad_value_from_a_resource_is_refused_where_it_is_used() {
    let text = "resources:
  a: {type: Test::Echo, properties: {text: many}}
  b: {type: Test::Echo, properties: {count: {get_attr: [a, text]}}}";
    let scope = bind(sources(text), &[]).unwrap();
    let refusal = World::of(&scope).err().unwrap().summary();
    assert_eq!(
        refusal,
        r#"stack.yaml:3:45: "count" must be a whole number, not "many""#
    );
}

#[test]
fn one_output_that_fails_leaves_the_others() {
    let text = "
resources: {r: {type: Test::Echo, properties: {text: a}}}
outputs: {bad: {value: {list_concat: [!GetAtt r.text]}}, good: {value: !GetAtt r.text}}";
    let scope = bind(sources(text), &[]).unwrap();
    let outputs = scope.outputs(&World::of(&scope).unwrap());
    assert_eq!(outputs[0].1.as_ref().unwrap_err().line(), Some(3));
    assert_eq!(outputs[1].1.as_ref().unwrap().reveal(), "a");
}
