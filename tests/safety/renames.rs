//! A rename never undoes itself.

use crate::project::{Project, command};

const MAKE: &str = "command: 'echo made >>runs; echo out', on_delete: 'echo undone >>runs'";

fn up(resources: &str) -> Project {
    let project = Project::new(resources);
    project.get("stepclock up -q");
    project
}

#[test]
fn a_chain_of_renamed_commands_is_moved_and_neither_runs() {
    let chain = |first: &str, second| {
        let uses = format!(
            "command: 'echo used >>runs', on_delete: 'echo unused >>runs', env: {{A: {{get_attr: [{first}, stdout]}}}}"
        );
        command(first, MAKE) + &command(second, &uses)
    };
    let project = up(&chain("a", "b"));
    project.set("stack.yaml", &chain("x", "y"));
    assert_eq!(
        project.get("stepclock plan"),
        "move      x (Local::Command): it was a\nmove      y (Local::Command): it was b\n2 to move"
    );
    project.get("stepclock up -q; stepclock down -q");
    assert_eq!(project.read("runs"), "made\nused\nunused\nundone\n");
}

#[test]
fn a_command_moves_into_and_out_of_a_nested_template() {
    let project = up(&command("a", MAKE));
    project.set("inner.yaml", &command("a", MAKE));
    for resources in [
        "a: {type: inner.yaml}",
        "b: {type: inner.yaml}",
        &command("b", MAKE),
    ] {
        project.set("stack.yaml", resources);
        project.get("stepclock up -q");
    }
    assert_eq!(project.read("runs"), "made\n");
}

#[test]
fn what_only_shares_the_on_delete_is_refused_before_anything_acts() {
    let other = command("other", "command: 'echo other >>runs'");
    for arrivals in [
        command("b", &MAKE.replace("made", "changed")),
        command("b", &format!("{MAKE}, cwd: .")),
        command("b", MAKE) + &command("c", MAKE),
    ] {
        let project = up(&command("a", MAKE));
        project.set("stack.yaml", &format!("{other} {arrivals}"));
        for line in ["stepclock plan", "stepclock up --keep-going"] {
            project.run(line).exits(1).says("two runs");
        }
        assert_eq!(project.read("runs"), "made\n");
    }
}

#[test]
fn an_on_delete_that_is_known_only_during_the_run_is_refused_then() {
    let project = up(&command("a", "command: 'true', on_delete: out"));
    let late = command(
        "b",
        "command: 'echo b >>runs', on_delete: {get_attr: [new, stdout]}",
    );
    project.set("stack.yaml", &(command("new", "command: echo out") + &late));
    project.run("stepclock up").exits(1).says("two runs");
    assert_eq!(project.read("runs"), "");
}

#[test]
fn members_of_groups_are_never_moved_and_a_renamed_group_is_refused() {
    let group = |name, count| {
        let member = format!("{{type: Local::Command, properties: {{{MAKE}}}}}");
        let properties = format!("{{count: {count}, resource_def: {member}}}");
        format!("{name}: {{type: OS::Heat::ResourceGroup, properties: {properties}}},")
    };
    let project = up(&group("a", 1));
    project.set("stack.yaml", &group("b", 1));
    project.run("stepclock up").exits(1).says("two runs");
    project.set("stack.yaml", &(group("a", 0) + &group("b", 1)));
    project.get("stepclock up -q");
    assert_eq!(project.read("runs"), "made\nmade\nundone\n");
}

#[test]
fn a_name_that_passes_from_one_command_to_another_is_refused() {
    let other = "command: 'true', on_delete: 'true'";
    let project = up(&(command("a", MAKE) + &command("b", other)));
    project.set("stack.yaml", &(command("b", MAKE) + &command("c", other)));
    project.run("stepclock up").exits(1).says("two runs");
    assert_eq!(project.read("runs"), "made\n");
}

#[test]
fn a_plan_shows_a_new_deletion_policy() {
    let project = up(&command("a", MAKE));
    project.set(
        "stack.yaml",
        &command("a", MAKE).replace("type:", "deletion_policy: retain, type:"),
    );
    assert!(
        project
            .get("stepclock plan")
            .contains(r#"deletion_policy: "delete" -> "retain""#)
    );
}
