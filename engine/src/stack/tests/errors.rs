//! What a refusal says.

use super::fixture::{load, message, sources, summaries, with_output};

#[test]
fn an_error_has_a_position_an_excerpt_and_a_suggestion() {
    let text = "resources:\n  r:\n    type: Test::Echo\n    properties: {text: 日本, timout: 5}\n";
    assert_eq!(
        load(sources(text)).unwrap_err().to_string(),
        r#"stack.yaml:4:28: unknown property "timout" for Test::Echo; did you mean "timeout"?
    4 |     properties: {text: 日本, timout: 5}
      |                              ^^^^^^"#
    );
}

#[test]
fn all_errors_are_reported_together_in_the_order_of_the_file() {
    let text = "\
heat_template_version: 2021-04-17
parameters:
  size: {type: number, defualt: 1}
resources:
  a:
    type: Test::Ecko
  b:
    type: Test::Echo
    depends_on: [c, nowhere]
    deletion_policy: retian
    properties:
      count: many
      text: {get_param: sise}
      value: {get_parm: size}
      text: again
  c:
    type: Test::Echo
    properties: {value: {get_attr: [b, txt]}}
  d:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: c}}
  e: {}
outputs:
  o: {description: Nothing.}
ouputs: {}
";
    assert_eq!(
        summaries(load(sources(text))),
        [
            r#"stack.yaml:1:24: unknown version "2021-04-17"; did you mean "2021-04-16"?"#,
            r#"stack.yaml:3:24: unknown key "defualt" in a parameter; did you mean "default"?"#,
            r#"stack.yaml:6:11: unknown type "Test::Ecko"; did you mean "Test::Echo"?"#,
            r#"stack.yaml:9:18: these resources depend on each other: b -> c -> b"#,
            r#"stack.yaml:9:21: unknown resource "nowhere"; expected one of: a, b, c, d, e"#,
            r#"stack.yaml:10:22: unknown deletion policy "retian"; did you mean "retain"?"#,
            r#"stack.yaml:12:14: "count" must be a whole number, not "many""#,
            r#"stack.yaml:13:25: unknown parameter "sise"; did you mean "size"?"#,
            r#"stack.yaml:14:15: unknown function "get_parm"; did you mean "get_param"?"#,
            r#"stack.yaml:15:7: duplicate key "text"; remove or rename one"#,
            r#"stack.yaml:18:40: unknown attribute "txt" for Test::Echo; did you mean "text"?"#,
            r#"stack.yaml:19:3: missing property "timeout" for OS::Heat::WaitCondition"#,
            r#"stack.yaml:21:26: "c" is not a wait condition handle: its type is Test::Echo"#,
            r#"stack.yaml:22:3: "e" needs a "type""#,
            r#"stack.yaml:24:3: the output "o" needs a "value""#,
            r#"stack.yaml:25:1: unknown key "ouputs" in a template; did you mean "outputs"?"#,
        ]
    );
}

#[test]
fn each_cycle_is_shown_alone() {
    let text = "resources:
  a: {type: Test::Echo, depends_on: a}
  b: {type: Test::Echo, depends_on: c}
  c: {type: Test::Echo, depends_on: b}
  d: {type: Test::Echo, depends_on: [a, b]}";
    assert_eq!(
        summaries(load(sources(text))),
        [
            "stack.yaml:2:37: these resources depend on each other: a -> a",
            "stack.yaml:3:37: these resources depend on each other: b -> c -> b",
        ]
    );
}

#[test]
fn a_cloud_type_is_refused_with_the_way_to_map_it() {
    let refusal = message(load(sources("resources: {r: {type: OS::Nova::Server}}")));
    assert!(
        refusal.contains("map it to OS::Heat::None or a template"),
        "{refusal}"
    );
}

#[test]
fn a_file_that_is_no_template_says_why() {
    for (text, expected) in [
        ("", "stack.yaml:1:1: the file is empty"),
        ("# nothing\n", "stack.yaml:1:1: the file is empty"),
        (
            "- a\n",
            "stack.yaml:1:1: a template must be a map, not a list",
        ),
        (
            "resources: {}\n---\noutputs: {}\n",
            "stack.yaml:3:1: a second document starts here",
        ),
        ("resources:\n\tr: {}\n", "stack.yaml:2:"),
        (
            "{\"Resources\": {\n",
            "stack.yaml:1:15: this is not valid JSON",
        ),
        (
            "a: &a [*a]",
            "stack.yaml:1:8: this alias is inside its own anchor",
        ),
        (
            "resources: {}\nResources: {}",
            r#"stack.yaml:2:1: "Resources" repeats "resources""#,
        ),
        (
            "resources: {a/b: {type: Test::Echo}}",
            "stack.yaml:1:13: the name of a resource cannot hold a /",
        ),
    ] {
        let summary = load(sources(text)).unwrap_err().summary();
        assert!(summary.starts_with(expected), "{summary}");
    }
}

#[test]
fn a_syntax_error_names_the_slips_of_copying_and_pasting() {
    for (text, cause) in [
        ("description:\u{a0}x\nresources: {}", "a no-break space"),
        ("// mine\n{\n\"Resources\": {}}", "a comment starts with #"),
        ("```yaml\nresources: {}\n```", "the Markdown fence"),
        ("resources:\n\tr: {}", "indent with spaces"),
    ] {
        let refusal = message(load(sources(text)));
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn what_a_file_holds_cannot_command_the_terminal() {
    let shown = load(with_output("", "{get_param: \"\\e[2J\u{202e}\"}"))
        .unwrap_err()
        .to_string();
    assert!(shown.contains(r"\u{1b}[2J\u{202e}"), "{shown}");
    assert!(!shown.contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn the_excerpt_of_a_long_line_is_the_part_round_the_fault() {
    let padding = "x, ".repeat(10_000);
    let sources = with_output("", &format!("[{padding}{{get_param: lost}}, {padding}]"));
    let shown = load(sources).unwrap_err().to_string();
    let [_, line, marks] = shown.lines().collect::<Vec<_>>()[..] else {
        panic!("{shown}");
    };
    assert!(line.len() < 250);
    assert_eq!(line.find("lost"), marks.find("^^^^"));
}
