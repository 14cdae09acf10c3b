//! What functions do beyond the cases that are compared with Heat.

use serde_json::json;

use super::fixture::{bind, edges, evaluated, load, message, outputs, sources, with_output};

#[test]
fn a_scalar_reaches_a_string_property_as_it_was_written() {
    for written in [
        "0644",
        "1.10",
        "on",
        "True",
        "2026-01-02",
        "12:30",
        "0x1F",
        "1e3",
        "007",
        "+1",
    ] {
        let sections = format!(
            "parameters: {{p: {{type: string, default: {written}}}}}
resources:
  r:
    type: Test::Echo
    properties:
      env:
        direct: {written}
        parameter: {{get_param: p}}
        chosen: {{if: [true, {written}, x]}}
        joined: {{list_join: ['', [{written}]]}}
        replaced: {{str_replace: {{template: X, params: {{X: {written}}}}}}}"
        );
        let env = evaluated(&sections, "{get_attr: [r, env]}");
        assert_eq!(
            env.as_object().unwrap().values().collect::<Vec<_>>(),
            [written; 5]
        );
    }
}

#[test]
fn quoted_digits_are_a_fine_count() {
    let sections = "resources: {r: {type: Test::Echo, properties: {count: '3', timeout: 5m}}}";
    let both = "[{get_attr: [r, count]}, {get_attr: [r, timeout]}]";
    assert_eq!(evaluated(sections, both), json!([3, 300]));
}

#[test]
fn a_whole_number_too_large_to_hold_stays_text() {
    assert_eq!(
        evaluated("", "123456789012345678901234"),
        "123456789012345678901234"
    );
}

#[test]
fn earlier_merges_and_own_keys_win() {
    let sections = "metadata: [&a {x: 1, y: 1}, &b {x: 2, y: 2, z: 2}]";
    assert_eq!(
        evaluated(sections, "{y: 0, <<: [*a, *b]}"),
        json!({"x": 1, "y": 0, "z": 2})
    );
}

#[test]
fn every_kind_of_reference_is_a_dependency() {
    let text = "
resources:
  last:
    type: Test::Echo
    depends_on: a
    metadata: {note: {get_resource: b}}
    properties:
      value: [{get_attr: [c, text]}, !Ref d, !Sub '${e.text} ${f}', {get_resource: c}]
  a: {type: Test::Echo, depends_on: [b, c]}
  b: {type: Test::Echo}
  c: {type: Test::Echo}
  d: {type: Test::Echo}
  e: {type: Test::Echo}
  f: {type: Test::Echo}";
    let edges = edges(&bind(sources(text), &[]).unwrap());
    assert_eq!(edges.last().unwrap(), "last(a b c d e f)");
    assert!(edges.contains(&"a(b c)".to_owned()));
}

#[test]
fn get_file_gives_the_text_and_calls_nothing_in_it() {
    let sources = with_output("", "{get_file: ./a/../run.sh}").file("run.sh", "{get_param: x}\n");
    assert_eq!(outputs(sources, &[])["it"], "{get_param: x}\n");
}

#[test]
fn logical_functions_give_values_outside_conditions_too() {
    let all =
        "[{equals: [1, 1]}, {not: true}, {and: [true, {equals: [a, b]}]}, {or: [false, true]}]";
    assert_eq!(evaluated("", all), json!([true, false, false, true]));
}

#[test]
fn everyday_words_stay_data_unless_they_are_given_arguments() {
    let data = json!([{"not": "now"}, {"or": ["a", "b"]}, {"filter": "x"}, {"get_time": 1}, {"if": 1, "then": 2}]);
    assert_eq!(evaluated("", &data.to_string()), data);
}

#[test]
fn a_string_equals_a_number_that_is_written_the_same() {
    let all = "[{equals: ['1.10', 1.10]}, {equals: ['1.1', 1.10]}, {equals: ['True', true]}, {equals: ['', null]}]";
    assert_eq!(evaluated("", all), json!([true, false, true, false]));
}

#[test]
fn a_misused_function_says_what_it_takes() {
    for (expression, expected) in [
        ("{list_join: a}", "list_join takes [SEPARATOR, LIST, ...]"),
        ("{if: [true]}", "if takes [CONDITION, IF_TRUE, IF_FALSE]"),
        (
            "{str_split: [',', 'a,b', 2]}",
            "str_split: there is no part 2; the last is 1",
        ),
        ("{map_merge: [{}, 3]}", "map_merge: expected a map, not 3"),
        (
            "{str_replace: {template: a, parms: {}}}",
            r#"str_replace: unknown key "parms"; did you mean "params"?"#,
        ),
        (
            "{str_replace: {template: a, params: {'': b}}}",
            "str_replace: a placeholder is empty",
        ),
        (
            "{get_resource: [a]}",
            "the name of a resource must be plain text, not a list",
        ),
        (
            "{str_replace: null, template: a}",
            "str_replace must be the only key of its map; check the indentation",
        ),
    ] {
        assert_eq!(message(load(with_output("", expression))), expected);
    }
}
