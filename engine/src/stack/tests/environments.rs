//! Environment files and the registry.

use crate::stack::{Bundle, Problems};
use serde_json::json;

use super::fixture::{
    bind, load, message, outputs, parameters, run, sources, summaries, with_output,
};

fn resolved(written: &str, registries: &[&str]) -> Result<String, Problems> {
    let main = sources(&format!("resources: {{r: {{type: '{written}'}}}}"));
    let sources = registries
        .iter()
        .enumerate()
        .fold(main, |sources: Bundle, (index, registry)| {
            sources.environment(
                &format!("env/{index}.yaml"),
                &format!("resource_registry: {registry}"),
            )
        });
    let scope = bind(sources.file("env/server.yaml", "resources: {}"), &[])?;
    Ok(scope.resource("r").unwrap().type_name().to_owned())
}

#[test]
fn the_most_exact_entry_of_the_registry_wins() {
    let registry = "{'*': OS::Heat::None, 'OS::Nova::*': Test::Echo, OS::Nova::Server: server.yaml, 'My::*': 'Test::*', Chained: My::Echo}";
    for (written, expected) in [
        ("OS::Nova::Server", "env/server.yaml"),
        ("OS::Nova::KeyPair", "Test::Echo"),
        ("AWS::EC2::VPC", "OS::Heat::None"),
        ("My::Echo", "Test::Echo"),
        ("Chained", "Test::Echo"),
    ] {
        assert_eq!(resolved(written, &[registry]).unwrap(), expected);
    }
}

#[test]
fn a_pattern_never_captures_a_type_that_we_have_but_its_name_does() {
    for ours in ["OS::Heat::RandomString", "Test::Echo", "env/server.yaml"] {
        assert_eq!(
            resolved(ours, &["{'*': OS::Heat::None, 'OS::*': OS::Heat::None}"]).unwrap(),
            ours
        );
    }
    assert_eq!(
        resolved("Test::Echo", &["{Test::Echo: OS::Heat::None}"]).unwrap(),
        "OS::Heat::None"
    );
}

#[test]
fn a_later_file_overrides_or_removes_an_entry() {
    assert_eq!(
        resolved("A", &["{A: OS::Heat::None}", "{A: Test::Echo}"]).unwrap(),
        "Test::Echo"
    );
    assert_eq!(
        resolved(
            "Test::Echo",
            &["{Test::Echo: OS::Heat::None}", "{Test::Echo: null}"]
        )
        .unwrap(),
        "Test::Echo"
    );
}

#[test]
fn a_bad_entry_is_refused_in_the_environment_file() {
    for (registry, expected) in [
        (
            "{A: B, B: A}",
            "env/0.yaml:1:30: the registry never arrives at a type: A -> B -> A",
        ),
        (
            "{A: Test::Ecko}",
            r#"env/0.yaml:1:24: unknown type "Test::Ecko"; did you mean "Test::Echo"?"#,
        ),
        (
            "{A: lost.yaml}",
            "env/0.yaml:1:24: cannot read env/lost.yaml: it is not among the stack's files",
        ),
        (
            "{A: Test::Echo, '*::Net': X}",
            "env/0.yaml:1:36: a pattern may have * only at its end",
        ),
        (
            "{A: Test::Echo, resources: {r: {restricted_actions: delete}}}",
            r#"env/0.yaml:1:72: unknown action "delete"; expected one of: update, replace"#,
        ),
    ] {
        assert_eq!(summaries(resolved("A", &[registry])), [expected]);
    }
    assert!(message(resolved("A", &["{'A*': 'AA*'}"])).starts_with("the registry never arrives"));
}

#[test]
fn a_given_value_beats_parameters_which_beat_defaults_which_reach_nested_templates() {
    let declared = "parameters: {a: &p {type: string, default: own}, b: *p, c: *p, d: *p}";
    let all = "{list_join: [' ', [!Ref a, !Ref b, !Ref c, !Ref d]]}";
    let main = format!(
        "{declared}\nresources: {{n: {{type: n.yaml}}}}\noutputs: {{main: {{value: {all}}}, nested: {{value: !GetAtt n.all}}}}"
    );
    let environment =
        "parameters: {a: env, b: env}\nparameter_defaults: {a: shared, b: shared, c: shared}";
    let sources = sources(&main)
        .file(
            "n.yaml",
            &format!("{declared}\noutputs: {{all: {{value: {all}}}}}"),
        )
        .environment("env.yaml", environment);
    let expected = json!({"main": "given env shared own", "nested": "shared shared shared own"});
    assert_eq!(outputs(sources, &[("a", "given")]), expected);
}

#[test]
fn an_unknown_parameter_is_an_error_and_an_unused_default_a_warning() {
    let main = sources("parameters: {size: {type: number}}");
    assert_eq!(
        summaries(load(
            main.clone()
                .environment("e.yaml", "parameters: {sise: 1, size: big}")
        )),
        [
            r#"e.yaml:1:14: unknown parameter "sise"; did you mean "size"?"#,
            r#"e.yaml:1:29: the parameter "size" must be a number, and is "big""#,
        ]
    );
    let stack = load(main.environment("e.yaml", "parameter_defaults: {other: 1}")).unwrap();
    assert_eq!(
        stack.warnings()[0].summary(),
        r#"e.yaml:1:22: no template has a parameter "other""#
    );
}

#[test]
fn an_entry_for_one_resource_beats_the_entry_for_its_type() {
    let main = "resources: {web1: {type: n.yaml}, db: {type: n.yaml}}
outputs: {it: {value: [!GetAtt web1.text, !GetAtt db.text]}}";
    let nested = "resources: {r: {type: Acme::Disk, properties: {text: real}}}
outputs: {text: {value: !GetAtt r.text}}";
    let registry = "resource_registry:
  Acme::Disk: Test::Echo
  resources: {'web*': {r: {Acme::Disk: OS::Heat::None}}}";
    let files = sources(main)
        .file("n.yaml", nested)
        .environment("e.yaml", registry);
    assert_eq!(outputs(files, &[])["it"], json!([null, "real"]));
}

#[test]
fn the_paths_of_a_registry_start_from_its_base() {
    let registry = "{base_url: ../env, A: server.yaml}";
    assert_eq!(resolved("A", &[registry]).unwrap(), "env/server.yaml");
    let remote = "{base_url: 'https://example.org/', A: Test::Echo}";
    assert!(message(resolved("A", &[remote])).contains("URL"));
}

#[test]
fn a_parameter_can_name_the_type_of_a_groups_members() {
    let sections = "parameters: {kind: {type: string}}
resources:
  g:
    type: OS::Heat::ResourceGroup
    properties: {resource_def: {type: {get_param: kind}}}";
    let files = with_output(sections, "{get_attr: [g, size]}")
        .file("big.yaml", "outputs: {size: {value: 9}}")
        .environment(
            "e.yaml",
            "resource_registry: {Big: big.yaml, Nothing: OS::Heat::None}",
        );
    assert_eq!(outputs(files.clone(), &[("kind", "Big")])["it"], json!([9]));
    assert_eq!(
        outputs(files.clone(), &[("kind", "Nothing")])["it"],
        json!([null])
    );
    assert!(message(bind(files, &[("kind", "Bog")])).contains("did you mean \"Big\"?"));
}

#[test]
fn values_from_several_files_are_merged_by_their_strategy() {
    let merged = |kind: &str, strategy: &str, [first, second]: [&str; 2]| {
        let strategies = format!("parameter_merge_strategies: {{default: {strategy}}}");
        let files = with_output(&format!("parameters: {{p: {{type: {kind}}}}}"), "!Ref p")
            .environment(
                "1.yaml",
                &format!("{strategies}\nparameters: {{p: {first}}}"),
            )
            .environment("2.yaml", &format!("parameters: {{p: {second}}}"));
        run(files, &[]).map(|outputs| outputs.get("it").unwrap().reveal())
    };
    let maps = ["{a: {x: 1, l: [1]}, b: 1}", "{a: {l: [2]}, b: null, c: 2}"];
    for (kind, strategy, values, expected) in [
        ("string", "overwrite", ["a", "b"], json!("b")),
        ("string", "merge", ["a", "b"], json!("ab")),
        (
            "comma_delimited_list",
            "merge",
            ["'a,b'", "[c]"],
            json!(["a", "b", "c"]),
        ),
        (
            "json",
            "merge",
            maps,
            json!({"a": {"l": [2]}, "b": 1, "c": 2}),
        ),
        (
            "json",
            "deep_merge",
            maps,
            json!({"a": {"x": 1, "l": [1, 2]}, "b": 1, "c": 2}),
        ),
    ] {
        assert_eq!(merged(kind, strategy, values).unwrap(), expected);
    }
    assert!(message(merged("number", "merge", ["1", "2"])).contains("cannot be merged"));
    assert!(message(merged("string", "marge", ["a", "b"])).contains("did you mean \"merge\"?"));
}

const SUPPLIES: &str = "
imports: {net-id: n-1}
dynamic_references: {'ssm:/demo/size': 3, 'secretsmanager:db:SecretString:password': hunter2}";

#[test]
fn an_environment_supplies_imports_and_references_and_the_secure_ones_are_secret() {
    let value = |expression| {
        let files = with_output("", expression).environment("e.yaml", SUPPLIES);
        run(files, &[]).unwrap().get("it").unwrap().clone()
    };
    for (expression, expected) in [
        ("!ImportValue net-id", "n-1"),
        ("'${x} {{resolve:ssm:/demo/size}}!'", "${x} 3!"),
        ("!Sub '{{resolve:ssm:/${AWS::StackName}/size}}'", "3"),
        (
            "!Join ['', ['{{resolve:ssm:/', !Ref AWS::StackName, '/size}}']]",
            "3",
        ),
    ] {
        assert_eq!(value(expression).to_string(), json!(expected).to_string());
    }
    let password = value("'is {{resolve:secretsmanager:db:SecretString:password}}'");
    assert!(password.is_secret());
    assert_eq!(password.reveal(), "is hunter2");
}

#[test]
fn a_value_cannot_ask_for_a_secret() {
    let asking = "{{resolve:secretsmanager:db:SecretString:password}}";
    let files = with_output(
        "parameters: {p: {type: string}}",
        "!Sub '${p} {{resolve:ssm:/demo/size}}'",
    );
    let found = outputs(files.environment("e.yaml", SUPPLIES), &[("p", asking)]);
    assert_eq!(found["it"], format!("{asking} 3"));
}

#[test]
fn what_nothing_supplies_passes_validation_and_is_then_refused_with_a_remedy() {
    for (expression, remedy) in [
        ("!ImportValue other", r#"`imports: {"other": VALUE}`"#),
        (
            "'{{resolve:ssm:other}}'",
            r#"`dynamic_references: {"ssm:other": VALUE}`"#,
        ),
    ] {
        let files = with_output("", expression).environment("e.yaml", SUPPLIES);
        load(files.clone())
            .unwrap()
            .validate("demo", &parameters(&[]))
            .unwrap();
        let refusal = message(bind(files, &[]));
        assert!(refusal.contains(remedy), "{refusal}");
    }
}
