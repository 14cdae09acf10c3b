//! Small files that describe huge things. Without its limit, each of these would never end.

use std::fmt::Write;

use crate::stack::Bundle;

use super::fixture::{bind, load, message, run, sources, summaries, with_output};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        writeln!(text, "{}", line(index)).unwrap();
        text
    })
}

fn group(count: &str, member: &str) -> String {
    format!(
        "{{type: OS::Heat::ResourceGroup, properties: {{count: {count}, resource_def: {member}}}}}"
    )
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = lines(30, |level| {
        format!(
            "  - &a{} [{}]",
            level + 1,
            format!("*a{level}, ").repeat(10)
        )
    });
    let refusal = summaries(load(with_output(
        &format!("metadata:\n  - &a0 boom\n{levels}"),
        "*a30",
    )));
    assert_eq!(
        refusal,
        ["stack.yaml:9:20: aliases expand to more than 128 MiB"]
    );
}

#[test]
fn deep_nesting_is_refused_also_through_aliases() {
    let expected = "lists and maps are nested more than 64 deep";
    assert_eq!(
        message(load(with_output(
            "",
            &format!("{}{}", "[".repeat(100), "]".repeat(100))
        ))),
        expected
    );
    assert!(load(with_output("", &"[".repeat(1_000_000))).is_err());
    let chain = lines(100, |level| format!("  - &a{} [*a{level}]", level + 1));
    assert_eq!(
        message(load(sources(&format!("metadata:\n  - &a0 x\n{chain}")))),
        expected
    );
}

#[test]
fn a_template_that_includes_itself_is_refused() {
    let using = |kind: &str| format!("resources: {{r: {{type: {kind}}}}}");
    let direct = sources(&using("./stack.yaml"));
    assert_eq!(
        message(load(direct)),
        "a template includes itself: stack.yaml -> stack.yaml"
    );
    let round = sources(&using("a/b.yaml"))
        .file("a/b.yaml", &using("Mapped"))
        .environment("e.yaml", "resource_registry: {Mapped: stack.yaml}");
    let expected =
        "a/b.yaml:1:23: a template includes itself: stack.yaml -> a/b.yaml -> stack.yaml";
    assert_eq!(summaries(load(round)), [expected]);
}

/// Templates `0.yaml` and on, each with `width` resources of the next.
fn tower(height: usize, width: usize) -> Bundle {
    let level = |next: usize| {
        format!(
            "resources:\n{}",
            lines(width, |n| format!("  r{n}: {{type: {next}.yaml}}"))
        )
    };
    let top = sources(&level(1)).file(&format!("{height}.yaml"), "resources: {}");
    (1..height).fold(top, |sources, number| {
        sources.file(&format!("{number}.yaml"), &level(number + 1))
    })
}

#[test]
fn templates_nest_to_a_limit() {
    run(tower(16, 1), &[]).unwrap();
    assert_eq!(
        message(load(tower(17, 1))),
        "templates are nested more than 16 deep"
    );
}

#[test]
fn a_group_of_a_billion_is_refused_however_it_is_put() {
    let member = "{type: Test::Echo}";
    let plain = format!("resources: {{g: {}}}", group("1000000000", member));
    assert_eq!(
        message(load(sources(&plain))),
        r#""count" must be from 0 to 250000, not 1000000000"#
    );

    let given = format!(
        "parameters: {{n: {{type: number}}}}\nresources: {{g: {}}}",
        group("!Ref n", member)
    );
    assert!(message(bind(sources(&given), &[("n", "1e9")])).contains("from 0 to 250000"));

    let cubed = group("1000", &group("1000", &group("1000", member)));
    let refusal = message(bind(sources(&format!("resources: {{g: {cubed}}}")), &[]));
    assert_eq!(
        refusal,
        "in g/0: this makes more than 250000 resources in the stack"
    );
}

#[test]
fn a_count_that_comes_from_a_resource_is_held_to_the_same_limit() {
    let late = group("!GetAtt n.count", "{type: Test::Echo}");
    let text = format!(
        "resources: {{n: {{type: Test::Echo, properties: {{count: 200000}}}}, a: {late}, b: {late}}}"
    );
    let scope = bind(sources(&text), &[]).unwrap();
    let mut world = super::fixture::World::default();
    let counted = scope.resource("n").unwrap().properties(&world).unwrap();
    world.0.insert(
        "n".to_owned(),
        ("n".into(), counted.as_map().unwrap().clone()),
    );
    let expand = |name| scope.resource(name).unwrap().expand(&world);
    expand("a").unwrap();
    expand("a").unwrap();
    assert_eq!(
        message(expand("b")),
        "this makes more than 250000 resources in the stack"
    );
}

#[test]
fn functions_cannot_build_a_huge_value() {
    let hundred = format!("[{}]", "a, ".repeat(100));
    let loops = lines(20, |n| format!("      X{n}: {hundred},"));
    let repeated = format!("{{repeat: {{template: x, for_each: {{\n{loops}      }}}}}}");
    let many = "X".repeat(100);
    let nested =
        |wrap: &dyn Fn(String) -> String| (0..12).fold("x".to_owned(), |inner, _| wrap(inner));
    let replaced =
        nested(&|inner| format!("{{str_replace: {{template: {many}, params: {{X: {inner}}}}}}}"));
    let joined = nested(&|inner| format!("{{list_join: [{inner}, {hundred}]}}"));
    let substituted =
        nested(&|inner| format!("{{'Fn::Sub': ['{}', {{X: {inner}}}]}}", "${X}".repeat(100)));
    let escaped = (0..40).fold("a".to_owned(), |inner, _| {
        format!("!ToJsonString [{inner}]")
    });
    for expression in [repeated, replaced, joined, substituted, escaped] {
        assert_eq!(
            message(load(with_output("", &expression))),
            "this makes more than 64 MiB of values"
        );
    }
}

#[test]
fn a_huge_block_of_subnets_is_refused() {
    assert_eq!(
        message(load(with_output("", "!Cidr ['::/0', 1000000000000, 0]"))),
        "Fn::Cidr: expected a count from 1 to 256, not 1000000000000"
    );
}

#[test]
fn loops_inside_loops_are_refused_whether_their_items_are_written_or_given() {
    let hundred = Vec::from_iter((0..100).map(|n| n.to_string())).join(",");
    for items in [&format!("[{hundred}]"), "!Ref Items"] {
        let mut body = "{'R${A}x${B}x${C}x${D}x${E}': {Type: OS::Heat::None}}".to_owned();
        for name in ["E", "D", "C", "B", "A"] {
            body = format!("{{'Fn::ForEach::{name}': [{name}, {items}, {body}]}}");
        }
        let text =
            format!("Parameters: {{Items: {{Type: CommaDelimitedList}}}}\nResources: {body}");
        assert_eq!(
            message(bind(sources(&text), &[("Items", &hundred)])),
            "this makes more than 64 MiB of values"
        );
    }
}

#[test]
fn resources_cannot_pass_on_a_value_that_grows_without_end() {
    let chain = |first: &str, wrap: fn(&str) -> String| {
        let link = |n| {
            format!(
                "  r{}: {{type: Test::Echo, properties: {{value: {}}}}}",
                n + 1,
                wrap(&format!("!GetAtt r{n}.value"))
            )
        };
        let text = format!(
            "resources:\n  r0: {{type: Test::Echo, properties: {{value: {first}}}}}\n{}",
            lines(100, link)
        );
        message(run(sources(&text), &[]))
    };
    assert_eq!(
        chain(&"x".repeat(10_000), |last| format!("[{last}, {last}]")),
        "this makes more than 64 MiB of values"
    );
    assert_eq!(
        chain("x", |last| format!("[{last}]")),
        "this value is nested more than 64 deep"
    );
}

#[test]
fn many_large_values_are_refused_together() {
    let each = lines(2000, |n| {
        format!("  r{n}: {{type: Test::Echo, properties: {{text: {{get_file: big}}}}}}")
    });
    let sources = sources(&format!("resources:\n{each}")).file("big", &"x".repeat(1 << 20));
    assert_eq!(
        message(load(sources)),
        "the values of this stack add up to more than 1024 MiB"
    );
}

#[test]
fn a_pattern_that_backtracks_without_end_is_given_up() {
    let sources = sources(r"parameters: {p: {Type: String, AllowedPattern: '((?=a)a|a+)+\1b'}}");
    assert!(message(bind(sources, &[("p", &"a".repeat(200))])).contains("takes too long to try"));
}

#[test]
fn the_list_of_errors_is_cut_and_says_so() {
    let each = lines(5000, |n| {
        format!("  r{n}: {{type: Test::Echo, depends_on: x{n}}}")
    });
    let problems = load(sources(&format!("resources:\n{each}"))).unwrap_err();
    assert_eq!(problems.iter().len(), 100);
    assert!(
        problems
            .to_string()
            .ends_with("there are more errors than these 100")
    );
}

#[test]
fn a_chain_of_a_hundred_thousand_resources_is_within_the_limits() {
    let links = lines(99_999, |n| {
        format!("  r{n}: {{type: OS::Heat::None, depends_on: r{}}}", n + 1)
    });
    let sources = with_output(
        &format!("resources:\n{links}  r99999: {{type: OS::Heat::None}}"),
        "!Ref r0",
    );
    let scope = bind(sources, &[]).unwrap();
    assert_eq!(scope.resources().len(), 100_000);
    assert_eq!(scope.resources().next().unwrap().name(), "r99999");
}
