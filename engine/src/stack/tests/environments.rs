//! Environment files and the registry.

use crate::stack::{Bundle, Problems};
use serde_json::json;

use super::fixture::{bind, load, message, outputs, sources, summaries};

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
            "{A: Test::Echo, resources: {}}",
            r#"env/0.yaml:1:36: "resources" in the registry is not supported"#,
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
