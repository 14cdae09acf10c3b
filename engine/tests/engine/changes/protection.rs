//! `protect: true`.

use stepclock_engine::{Down, Error, RunOutcome};

use crate::nesting::SERVER;
use crate::rig::{Rig, succeeded};

fn stack(protect: &str, size: u32, label: &str) -> String {
    format!(
        "resources:
  first: {{type: Test::Thing, properties: {{label: '{size}'}}}}
  db: {{type: Test::Thing, depends_on: first, {protect} properties: {{size: {size}, label: {label}}}}}"
    )
}

fn protected() -> Rig {
    let rig = Rig::new();
    let _ = rig.up(&stack("protect: true,", 1, "a"));
    rig
}

#[test]
fn a_replacement_a_removal_and_a_down_are_refused_before_anything_is_done() {
    let rig = protected();
    assert!(
        rig.refusal(rig.stack(&stack("protect: true,", 2, "a")))
            .starts_with("db: it is protected, and would be replaced")
    );
    assert!(
        rig.refusal(rig.stack(&stack("", 1, "a")).replace(["db"]))
            .starts_with("db: it is protected")
    );
    assert!(
        rig.refusal(rig.stack("resources: {}"))
            .starts_with("db: it is protected, and would be deleted")
    );
    let down = rig.run(async |cx| rig.engine.down(cx, Down::new()).await);
    assert!(matches!(down, Err(Error::Refused(_))));
    assert_eq!(rig.cloud.inventory(), ["db 1 a", "first 1 1"]);
}

#[test]
fn it_lasts_until_an_up_has_stored_false() {
    let rig = protected();
    assert_eq!(rig.up(&stack("", 1, "b")).updated(), 1);
    rig.refusal(rig.stack(&stack("", 2, "b")));
    rig.refusal(rig.stack(&stack("protect: false,", 2, "b")));
    assert_eq!(rig.up(&stack("protect: false,", 1, "b")).unchanged(), 2);
    assert_eq!(rig.down().deleted(), 2);
}

#[test]
fn a_replacement_that_shows_only_during_the_run_does_not_begin() {
    let rig = protected();
    let summary = rig.up_fails(&stack("protect: true,", 1, "too much"));
    assert!(
        summary
            .reason()
            .starts_with("db: it is protected, and would be replaced")
    );
    assert_eq!(rig.cloud.inventory(), ["db 1 a", "first 1 1"]);
}

#[test]
fn it_covers_all_that_is_inside_a_template() {
    let rig = Rig::new();
    let text =
        "resources: {web: {type: lib/server.yaml, protect: true, properties: {name: a, net: b}}}";
    let _ = succeeded(rig.apply(rig.stack_with(text, &[SERVER])));
    let emptied = (
        "lib/server.yaml",
        SERVER.1.split("resources:").next().unwrap(),
    );
    assert!(
        rig.refusal(rig.stack_with(text, &[emptied]))
            .starts_with("web/vm: it is protected")
    );
}

#[test]
fn it_stops_a_rollback() {
    let rig = Rig::new();
    let _ = rig.up("resources: {}");
    rig.cloud.breaks("create last");
    let text = stack("protect: true,", 1, "a") + "\n  last: {type: Test::Thing, depends_on: db}";
    let summary = rig.apply(rig.stack(&text).rollback_on_failure(true));
    assert_eq!(summary.outcome(), RunOutcome::Failed);
    assert!(
        summary
            .rollback()
            .unwrap()
            .unwrap_err()
            .starts_with("db: it is protected")
    );
    rig.refusal(rig.rollback(None).unwrap());
}

#[test]
fn it_begins_with_the_run_that_declares_it_even_if_that_fails_earlier() {
    let rig = Rig::new();
    let _ = rig.up(&stack("", 1, "a"));
    rig.cloud.breaks("update first");
    let _ = rig.up_fails(&stack("protect: true,", 1, "a").replace("'1'", "other"));
    let down = rig.run(async |cx| rig.engine.down(cx, Down::new()).await);
    assert!(matches!(down, Err(Error::Refused(_))));
}

#[test]
fn the_run_that_declares_it_for_a_group_removes_no_member() {
    let rig = Rig::new();
    let group = |protect: bool, count: usize| {
        format!(
            "resources:
  web:
    type: OS::Heat::ResourceGroup
    protect: {protect}
    properties: {{count: {count}, resource_def: {{type: Test::Thing}}}}"
        )
    };
    let _ = rig.up(&group(false, 2));
    assert!(
        rig.refusal(rig.stack(&group(true, 1)))
            .starts_with("web/1: it is protected, and would be deleted")
    );
}
