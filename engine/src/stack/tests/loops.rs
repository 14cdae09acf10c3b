//! `Fn::ForEach`.

use serde_json::json;

use super::fixture::{bind, edges, evaluated, load, message, outputs, parameters, sources};

const TIERS: &str = "
Transform: AWS::LanguageExtensions
Parameters:
  Tiers: {Type: CommaDelimitedList}
Conditions:
  Fn::ForEach::Wanted: [Tier, !Ref Tiers, {'Has&{Tier}': !Not [!Equals [!Ref Tier, none]]}]
Resources:
  Fn::ForEach::Tiers:
    - Tier
    - !Ref Tiers
    - Fn::ForEach::Zones:
        - Zone
        - [a, b]
        - '&{Tier}${Zone}':
            Type: Test::Echo
            Condition: Has&{Tier}
            Properties: {text: !Sub '${Tier} in ${Zone} of ${AWS::StackName}'}
Outputs:
  Fn::ForEach::Texts:
    - Tier
    - !Ref Tiers
    - Of&{Tier}:
        Condition: Has&{Tier}
        Value: [!GetAtt [!Sub '&{Tier}a', text], {Ref: !Sub '&{Tier}b'}]
";

#[test]
fn a_loop_over_a_parameter_makes_conditions_resources_and_outputs() {
    load(sources(TIERS))
        .unwrap()
        .validate("demo", &parameters(&[]))
        .unwrap();
    let given = [("Tiers", "web-1,none,db")];
    assert_eq!(
        edges(&bind(sources(TIERS), &given).unwrap()),
        ["web1a()", "web1b()", "dba()", "dbb()"]
    );
    let expected = json!({
        "Ofweb1": ["web-1 in a of demo", "ref-web1b"],
        "Ofnone": null,
        "Ofdb": ["db in a of demo", "ref-dbb"],
    });
    assert_eq!(outputs(sources(TIERS), &given), expected);
}

#[test]
fn a_nested_template_loops_over_what_a_resource_gives_it() {
    let main = "
resources:
  tiers: {type: Test::Echo, properties: {text: db}}
  site: {type: tiers.yaml, properties: {Tiers: !GetAtt tiers.text}}
outputs:
  one: {value: {get_attr: [site, Ofdb, 0]}}
  all: {value: {get_attr: [site]}}
  inner: {value: {get_attr: [site, resource.dbb]}}";
    let expected = json!({
        "one": "db in a of demo-site",
        "all": {"Ofdb": ["db in a of demo-site", "ref-dbb"]},
        "inner": "ref-dbb",
    });
    assert_eq!(
        outputs(sources(main).file("tiers.yaml", TIERS), &[]),
        expected
    );
}

#[test]
fn a_loop_makes_entries_of_any_map() {
    let map = "{fixed: 0, 'Fn::ForEach::Ports': [N, [80, 443], {'port${N}': !Ref N}]}";
    assert_eq!(
        evaluated("", map),
        json!({"fixed": 0, "port80": "80", "port443": "443"})
    );
}

#[test]
fn a_bad_loop_is_refused_with_the_cause() {
    let hidden = "Parameters: {Keys: {Type: CommaDelimitedList, NoEcho: true, Default: k}}";
    for (arguments, expected) in [
        (
            "[N, [a]]",
            "Fn::ForEach takes [IDENTIFIER, LIST, {KEY: VALUE}]",
        ),
        (
            "[N, [a-b, ab], {'R&{N}': {Type: Test::Echo}}]",
            "a loop makes the key \"Rab\" a second time",
        ),
        (
            "[N, ['${Keys}'], {R: {Type: Test::Echo}}]",
            "an item of a loop cannot hold ${",
        ),
        (
            "[N, !Ref Keys, {'R${N}': {Type: Test::Echo}}]",
            "cannot be made from a secret",
        ),
        (
            "[N, !GetAtt Fixed.value, {'R${N}': {Type: Test::Echo}}]",
            "cannot use the resource \"Fixed\"",
        ),
    ] {
        let text = format!(
            "{hidden}\nResources: {{Fixed: {{Type: Test::Echo}}, 'Fn::ForEach::L': {arguments}}}"
        );
        let refusal = message(bind(sources(&text), &[]));
        assert!(refusal.contains(expected), "{arguments}: {refusal}");
    }
}
