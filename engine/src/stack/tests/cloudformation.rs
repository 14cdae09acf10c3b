//! CloudFormation as a second spelling.

use serde_json::json;

use super::fixture::{evaluated, load, message, outputs, sources, summaries, with_output};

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
        ("Transform: AWS::Serverless-2016-10-31", "1", "Transform"),
        ("Rules: {}", "1", "Rules"),
        ("", "!ImportValue x", "the function Fn::ImportValue"),
        (
            "",
            "{a: 1, 'Fn::Transform': {}}",
            "the function Fn::Transform",
        ),
        ("", "{yaql: {expression: $}}", "the function yaql"),
        ("", "{digest: [md5, x]}", "the function digest"),
        ("", "'{{resolve:ssm:key}}'", "a dynamic reference"),
        ("", "!!binary aGk=", "the tag \"!!binary\""),
        (
            "resources: {r: {type: Test::Echo, external_id: x}}",
            "1",
            "external_id",
        ),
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
    DeletionPolicy: Snapshot
Outputs:
  O: {{Value: 1, Export: {{Name: x}}}}"
        ))
    };
    let stack = load(text("OS::Heat::None")).unwrap();
    let lines: Vec<_> = stack
        .warnings()
        .iter()
        .map(|warning| warning.line().unwrap())
        .collect();
    assert_eq!(lines, [4, 5, 6, 8]);
    let refusals = summaries(load(text("Test::Echo")));
    assert_eq!(refusals.len(), 3);
    assert_eq!(
        refusals[0],
        "stack.yaml:4:5: CreationPolicy only means something to a cloud, and is not supported for Test::Echo"
    );
}
