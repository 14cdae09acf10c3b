//! Templates as types, and groups.

use std::path::Path;

use crate::stack::Bundle;
use serde_json::json;

use super::fixture::{World, bind, edges, load, message, outputs, summaries, with_output};

const SERVER: &str = "
parameters:
  name: {type: string}
  size: {type: number, default: 1, constraints: [range: {max: 2}]}
resources:
  disk: {type: Test::Echo, properties: {text: {get_param: name}}}
outputs:
  about: {value: {name: {get_attr: [disk, text]}, size: {get_param: size}}}
  stack: {value: {get_param: OS::stack_name}}";

fn stack(resource: &str, expression: &str) -> Bundle {
    with_output(&format!("resources:\n  r: {resource}"), expression).file("lib/server.yaml", SERVER)
}

fn group(properties: &str, expression: &str) -> Bundle {
    stack(
        &format!("{{type: OS::Heat::ResourceGroup, properties: {{{properties}}}}}"),
        expression,
    )
}

#[test]
fn a_template_takes_properties_as_parameters_and_gives_outputs_as_attributes() {
    let sources = stack(
        "{type: lib/server.yaml, properties: {name: 1.10}}",
        "[{get_attr: [r]}, {get_resource: r}]",
    );
    let expected = json!([{"about": {"name": "1.10", "size": 1}, "stack": "demo-r"}, "r"]);
    assert_eq!(outputs(sources, &[])["it"], expected);
}

#[test]
fn a_template_can_choose_its_reference() {
    let sources = stack("{type: own.yaml}", "{get_resource: r}")
        .file("own.yaml", "outputs: {OS::stack_id: {value: chosen}}");
    assert_eq!(outputs(sources, &[])["it"], "chosen");
}

#[test]
fn a_resource_knows_the_folder_of_its_own_file() {
    let scope = bind(
        stack("{type: lib/server.yaml, properties: {name: a}}", "1"),
        &[],
    )
    .unwrap();
    let outer = scope.resource("r").unwrap();
    let inner = outer
        .expand(&World::default())
        .unwrap()
        .unwrap()
        .resource("disk")
        .unwrap();
    assert_eq!(
        [outer.folder(), inner.folder()],
        [Path::new(""), Path::new("lib")]
    );
    assert_eq!([outer.is_nested(), inner.is_nested()], [true, false]);
}

#[test]
fn the_use_of_a_template_is_checked_like_that_of_any_type() {
    let sources = stack(
        "{type: lib/server.yaml, properties: {nmae: a, size: 3}}",
        "{get_attr: [r, abuot]}",
    );
    assert_eq!(
        summaries(load(sources)),
        [
            r#"stack.yaml:2:3: missing property "name" for lib/server.yaml"#,
            r#"stack.yaml:2:43: unknown property "nmae" for lib/server.yaml; did you mean "name"?"#,
            r#"stack.yaml:2:58: the parameter "size" must be at most 2, and is 3"#,
            r#"stack.yaml:5:27: unknown attribute "abuot" for lib/server.yaml; did you mean "about"?"#,
        ]
    );
}

#[test]
fn a_stand_in_can_ignore_properties_and_takes_null_as_empty() {
    let sources = stack(
        "{type: s.yaml, properties: {name: null, size: null, flavor: big}}",
        "{get_attr: [r, about]}",
    );
    let sources = sources.file(
        "s.yaml",
        &format!("ignore_unknown_properties: true{SERVER}"),
    );
    assert_eq!(outputs(sources, &[])["it"], json!({"name": "", "size": 1}));
}

#[test]
fn a_group_numbers_its_members_and_gathers_their_attributes() {
    let properties =
        "count: '2', resource_def: {type: lib/server.yaml, properties: {name: web-%index%}}";
    for (attribute, expected) in [
        ("refs", json!(["r/0", "r/1"])),
        ("refs, 1", json!("r/1")),
        ("refs_map", json!({"0": "r/0", "1": "r/1"})),
        ("stack", json!(["demo-r-0", "demo-r-1"])),
        ("about, name", json!(["web-0", "web-1"])),
        ("resource.1", json!("r/1")),
        ("resource.1.about, name", json!("web-1")),
    ] {
        assert_eq!(
            outputs(
                group(properties, &format!("{{get_attr: [r, {attribute}]}}")),
                &[]
            )["it"],
            expected
        );
    }
}

#[test]
fn groups_nest_with_an_index_each() {
    let inner = "{count: '%index%', index_var: '#', resource_def: {type: Test::Echo, properties: {text: '%index%.#'}}}";
    let properties =
        format!("count: 3, resource_def: {{type: OS::Heat::ResourceGroup, properties: {inner}}}");
    let expected = json!([[], ["1.0"], ["2.0", "2.1"]]);
    assert_eq!(
        outputs(group(&properties, "{get_attr: [r, text]}"), &[])["it"],
        expected
    );
}

#[test]
fn a_group_of_nothing_has_a_null_for_each_member() {
    let sources = group(
        "count: 2, resource_def: {type: OS::Heat::None}",
        "[{get_attr: [r, ip]}, {get_attr: [r, resource.0]}]",
    );
    assert_eq!(outputs(sources, &[])["it"], json!([[null, null], "ref-0"]));
}

#[test]
fn members_are_found_by_their_exact_numbers_and_keep_the_policy_of_their_group() {
    let resource = "{type: OS::Heat::ResourceGroup, deletion_policy: retain, properties: {count: 2, resource_def: {type: Test::Echo}}}";
    let scope = bind(stack(resource, "1"), &[]).unwrap();
    let members = scope
        .resource("r")
        .unwrap()
        .expand(&World::default())
        .unwrap()
        .unwrap();
    assert_eq!(edges(&members), ["0()", "1()"]);
    assert!(members.resource("1").unwrap().retain());
    assert!(members.resource("01").is_none() && members.resource("2").is_none());
}

#[test]
fn a_fault_in_one_member_is_found_before_anything_runs() {
    let properties =
        "count: 4, resource_def: {type: lib/server.yaml, properties: {name: a, size: '%index%'}}";
    assert_eq!(
        summaries(bind(group(properties, "1"), &[])),
        [r#"stack.yaml:2:127: in r: the parameter "size" must be at most 2, and is 3"#]
    );
}

#[test]
fn a_bad_group_is_refused() {
    for (properties, expected) in [
        (
            "count: 1",
            r#"a group needs the property "resource_def", with the type of its members"#,
        ),
        (
            "count: -1, resource_def: {type: Test::Echo}",
            r#""count" must be from 0 to 250000, not -1"#,
        ),
        (
            "resource_def: {type: Test::Echo}, index_var: ''",
            r#""index_var" must not be empty"#,
        ),
        (
            "resource_def: {type: Test::Echo, properties: {txt: a}}",
            r#"unknown property "txt" for Test::Echo; did you mean "text"?"#,
        ),
    ] {
        assert_eq!(message(load(group(properties, "1"))), expected);
    }
}
