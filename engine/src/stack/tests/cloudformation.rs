//! CloudFormation as a second spelling.

use serde_json::json;

use super::fixture::{
    bind, evaluated, load, message, outputs, parameters, run, sources, summaries, with_output,
};

const SHORT: &str = r#"
AWSTemplateFormatVersion: 2010-09-09
Description: Short tags.
Parameters:
  Stage: {Type: String, Default: dev, AllowedValues: [dev, prod]}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Default: "a, b"}
Mappings:
  Sizes: {dev: {Count: 1}, prod: {Count: 9}}
Conditions:
  Prod: !Equals [!Ref Stage, prod]
  Dev: !Not [!Condition Prod]
  Either: !Or [!Condition Prod, !And [!Condition Dev, !Equals [1, 1]]]
Resources:
  Server:
    Type: Test::Echo
    Condition: Either
    DeletionPolicy: Retain
    Properties:
      count: !FindInMap [Sizes, !Ref Stage, Count]
      text: !If [Prod, guarded, !Ref AWS::NoValue]
Outputs:
  Count: {Value: !GetAtt Server.count}
  Text: {Value: !GetAtt [Server, text]}
  Subnet: {Value: !Select [1, !Ref Subnets]}
  Joined: {Value: !Join ["+", !Split [",", "x,y"]]}
"#;

const LONG: &str = r#"{
	"Parameters": {
		"Stage": {"Type": "String", "Default": "dev"},
		"Subnets": {"Type": "CommaDelimitedList", "Default": "a, b"}
	},
	"Mappings": {"Sizes": {"dev": {"Count": "1"}, "prod": {"Count": 9e0}}},
	"Conditions": {"Prod": {"Fn::Equals": [{"Ref": "Stage"}, "prod"]}},
	"Resources": {"Server": {"Type": "Test::Echo", "Properties": {
		"count":	{"Fn::FindInMap": ["Sizes", {"Ref": "Stage"}, "Count"]},
		"text": {"Fn::If": ["Prod", "guarded", {"Ref": "AWS::NoValue"}]}
	}}},
	"Outputs": {
		"Count": {"Value": {"Fn::GetAtt": "Server.count"}},
		"Text": {"Value": {"Fn::GetAtt": ["Server", "text"]}},
		"Subnet": {"Value": {"Fn::Select": ["1", {"Ref": "Subnets"}]}},
		"Joined": {"Value": {"Fn::Join": ["+", {"Fn::Split": [",", "x,y"]}]}}
	}
}"#;

#[test]
fn json_and_yaml_with_short_tags_mean_the_same() {
    for text in [SHORT, LONG] {
        let dev = json!({"Count": 1, "Text": null, "Subnet": "b", "Joined": "x+y"});
        assert_eq!(outputs(sources(text), &[]), dev);
        let prod = json!({"Count": 9, "Text": "guarded", "Subnet": "b", "Joined": "x+y"});
        assert_eq!(outputs(sources(text), &[("Stage", "prod")]), prod);
    }
}

#[test]
fn sub_takes_parameters_resources_attributes_and_its_own_variables() {
    let sections = "
Parameters: {P: {Type: Number, Default: 1.50}}
Resources: {R: {Type: Test::Echo, Properties: {text: hi}}}";
    let call =
        "!Sub ['${P} ${R} ${R.text} ${AWS::Region} ${Own} ${!Kept} $HOME ${', {Own: '${P}'}]";
    assert_eq!(
        evaluated(sections, call),
        "1.50 ref-R hi local ${P} ${Kept} $HOME ${"
    );
}

#[test]
fn base64_encodes_unless_the_template_was_written_for_heat() {
    assert_eq!(
        evaluated("AWSTemplateFormatVersion: 2010-09-09", "!Base64 héllo"),
        "aMOpbGxv"
    );
    assert_eq!(
        evaluated("HeatTemplateFormatVersion: 2012-12-12", "!Base64 héllo"),
        "héllo"
    );
}

#[test]
fn pseudo_parameters_have_local_values_that_can_be_overridden() {
    let all = "[!Ref AWS::StackName, {get_param: OS::stack_id}, !Ref AWS::Region, !GetAZs '', !GetAZs far]";
    let local = json!([
        "demo",
        "demo",
        "local",
        ["locala", "localb", "localc"],
        ["fara", "farb", "farc"]
    ]);
    assert_eq!(evaluated("", all), local);
    let moved = outputs(
        with_output("", all),
        &[("AWS::Region", "eu-1"), ("AWS::StackName", "x")],
    );
    assert_eq!(
        [&moved["it"][0], &moved["it"][2], &moved["it"][3][1]],
        ["x", "eu-1", "eu-1b"]
    );
}

#[test]
fn a_missing_mapping_key_is_refused_with_the_nearest() {
    let sources = with_output("Mappings: {M: {small: {n: 1}}}", "!FindInMap [M, smal, n]");
    assert_eq!(
        message(load(sources)),
        r#"Fn::FindInMap: unknown key "smal"; did you mean "small"?"#
    );
}

#[test]
fn what_we_lack_is_named_as_unsupported() {
    for (sections, expression, feature) in [
        (
            "Transform: AWS::Serverless-2016-10-31",
            "1",
            "the macro \"AWS::Serverless-2016-10-31\"",
        ),
        ("Hooks: {}", "1", "Hooks"),
        (
            "",
            "{a: 1, 'Fn::Transform': {}}",
            "the function Fn::Transform",
        ),
        ("", "{yaql: {expression: $}}", "the function yaql"),
        ("", "!!binary aGk=", "the tag \"!!binary\""),
    ] {
        assert_eq!(
            message(load(with_output(sections, expression))),
            format!("{feature} is not supported")
        );
    }
}

#[test]
fn cloud_keys_draw_a_warning_where_nothing_runs_and_are_refused_elsewhere() {
    let text = |kind: &str| {
        sources(&format!(
            "Resources:
  R:
    Type: {kind}
    CreationPolicy: {{}}
    UpdatePolicy: {{}}
    DeletionPolicy: Snapshot"
        ))
    };
    let stack = load(text("OS::Heat::None")).unwrap();
    let lines: Vec<_> = stack
        .warnings()
        .iter()
        .map(|warning| warning.line().unwrap())
        .collect();
    assert_eq!(lines, [4, 5, 6]);
    let refusals = summaries(load(text("Test::Echo")));
    assert_eq!(refusals.len(), 3);
    assert_eq!(
        refusals[0],
        "stack.yaml:4:5: CreationPolicy only means something to a cloud, and is not supported for Test::Echo"
    );
}

#[test]
fn a_mapping_that_lacks_the_local_region_passes_validation_and_then_asks_for_a_region() {
    let files = with_output(
        "Mappings: {M: {eu-west-1: {image: i}}}",
        "!FindInMap [M, !Ref AWS::Region, image]",
    );
    let stack = load(files.clone()).unwrap();
    stack.validate("demo", &parameters(&[])).unwrap();
    assert_eq!(
        message(stack.validate("demo", &parameters(&[("AWS::Region", "mars")]))),
        r#"Fn::FindInMap: unknown key "mars"; expected one of: eu-west-1"#
    );
    assert_eq!(
        message(bind(files.clone(), &[])),
        r#"Fn::FindInMap: unknown key "local"; expected one of: eu-west-1; give AWS::Region a value with -p AWS::Region=VALUE"#
    );
    assert_eq!(outputs(files, &[("AWS::Region", "eu-west-1")])["it"], "i");
}

#[test]
fn the_functions_that_heat_lacks_give_cloudformations_values() {
    let sections = "Mappings: {M: {a: {b: found}}}";
    for (expression, expected) in [
        (
            "!Cidr [192.168.0.0/24, 3, 5]",
            json!(["192.168.0.0/27", "192.168.0.32/27", "192.168.0.64/27"]),
        ),
        (
            "!Cidr ['2001:db8::/56', '2', '64']",
            json!(["2001:db8::/64", "2001:db8:0:1::/64"]),
        ),
        ("!Cidr [10.0.0.9/8, 1, 24]", json!(["10.0.0.0/8"])),
        ("!Cidr ['::/0', 1, 128]", json!(["::/0"])),
        ("!Cidr [null, 1, 8]", json!(null)),
        ("{'Fn::Length': !Split [',', 'a,b,c']}", json!(3)),
        ("{'Fn::Length': [a, !Ref AWS::NoValue]}", json!(1)),
        (
            "{'Fn::ToJsonString': {z: [1, true], a: é}}",
            json!(r#"{"z":[1,true],"a":"é"}"#),
        ),
        (
            "!FindInMap [M, a, b, {DefaultValue: other}]",
            json!("found"),
        ),
        (
            "!FindInMap [M, x, b, {DefaultValue: other}]",
            json!("other"),
        ),
        (
            "!FindInMap [M, a, x, {DefaultValue: [other]}]",
            json!(["other"]),
        ),
        (
            "[!FindInMap [M, a, x, {DefaultValue: !Ref AWS::NoValue}]]",
            json!([]),
        ),
    ] {
        assert_eq!(evaluated(sections, expression), expected, "{expression}");
    }
    for (expression, expected) in [
        (
            "!Cidr [10.0.0.0/24, 3, 7]",
            "the block has room for 2 subnets",
        ),
        ("!Cidr [10.0.0.0/24, 1, 9]", "expected from 0 to 8 bits"),
        ("!Cidr [10.0.0.0/33, 1, 1]", "expected a block of addresses"),
        (
            "!Cidr [10.0.0.0/24, 0, 1]",
            "expected a count from 1 to 256",
        ),
        ("{'Fn::Length': text}", "expected a list"),
        ("{'Fn::ToJsonString': text}", "expected a map or a list"),
        (
            "!FindInMap [N, a, b, {DefaultValue: other}]",
            "unknown mapping",
        ),
        (
            "!FindInMap [M, a, b, {Default: other}]",
            "unknown key \"Default\"",
        ),
    ] {
        let refusal = message(load(with_output(sections, expression)));
        assert!(refusal.contains(expected), "{expression}: {refusal}");
    }
}

const RULES: &str = "
Parameters:
  Stage: {Type: String, Default: dev}
  Sizes: {Type: CommaDelimitedList}
Rules:
  Production:
    RuleCondition: !Equals [!Ref Stage, prod]
    Assertions:
      - Assert: {'Fn::EachMemberEquals': [!Ref Sizes, large]}
        AssertDescription: production needs large machines
  Always:
    Assertions:
      - Assert: {'Fn::EachMemberIn': [!Ref Sizes, [small, large]]}
      - Assert: !Not [{'Fn::Contains': [[old], !Ref Stage]}]
";

#[test]
fn a_rule_refuses_the_parameters_that_break_it() {
    load(sources(RULES))
        .unwrap()
        .validate("demo", &parameters(&[]))
        .unwrap();
    let with = |stage, sizes| bind(sources(RULES), &[("Stage", stage), ("Sizes", sizes)]);
    with("dev", "small,large").unwrap();
    with("prod", "large,large").unwrap();
    assert_eq!(
        message(with("prod", "small,large")),
        r#"the rule "Production" is not met: production needs large machines"#
    );
    assert_eq!(
        message(with("dev", "huge")),
        r#"the rule "Always" is not met"#
    );
    assert_eq!(
        message(with("old", "small")),
        r#"the rule "Always" is not met"#
    );
}

#[test]
fn validation_checks_the_rules_against_given_values_and_not_against_defaults() {
    let text = RULES
        .replace("Default: dev", "Default: old")
        .replace("AssertDescription", "Note");
    let stack = load(sources(&text)).unwrap();
    assert_eq!(stack.warnings().len(), 1);
    stack.validate("demo", &parameters(&[])).unwrap();
    let expected = r#"the rule "Always" is not met"#;
    assert_eq!(
        message(stack.validate("demo", &parameters(&[("Stage", "old")]))),
        expected
    );
    assert_eq!(
        message(bind(sources(&text), &[("Sizes", "small")])),
        expected
    );
}

#[test]
fn the_rules_of_a_nested_template_are_checked_once_its_properties_are_known() {
    let main = "resources:
  size: {type: Test::Echo, properties: {text: huge}}
  n: {type: n.yaml, properties: {Sizes: !GetAtt size.text}}";
    let files = sources(main).file("n.yaml", RULES);
    bind(files.clone(), &[]).unwrap();
    assert_eq!(message(run(files, &[])), r#"the rule "Always" is not met"#);
}

#[test]
fn an_assertion_that_asks_a_cloud_draws_a_warning() {
    let text = "Rules: {R: {Assertions: [Assert: {'Fn::Contains': [{'Fn::RefAll': 'AWS::EC2::VPC::Id'}, v]}]}}";
    let stack = load(sources(text)).unwrap();
    assert_eq!(
        stack.warnings()[0].message(),
        "Fn::RefAll asks a cloud, so this is not checked"
    );
    bind(sources(text), &[]).unwrap();
}
