//! `moved_from`.

use stepclock_engine::Change;
use stepclock_engine::stack::{Bundle, Stack};
use stepclock_resources::wait::Signal;

use crate::rig::{Rig, output, succeeded};

const BEFORE: &str = "resources:
  old: {type: Test::Thing}
  user: {type: Test::Thing, properties: {uses: [{get_resource: old}]}}";

const AFTER: &str = "resources:
  new: {type: Test::Thing, moved_from: old}
  user: {type: Test::Thing, properties: {uses: [{get_resource: new}]}}";

#[test]
fn a_move_runs_nothing_and_its_key_can_stay() {
    let rig = Rig::new();
    let _ = rig.up(BEFORE);
    rig.cloud.calls();
    let plan = rig.plan(&rig.stack(AFTER));
    assert_eq!(
        Vec::from_iter(plan.steps().iter().map(|it| it.change())),
        [Change::Move, Change::Keep]
    );
    let _ = succeeded(rig.apply(rig.stack(AFTER).plan(&plan.save())));
    assert!(rig.plan(&rig.stack(AFTER)).is_empty());
    let _ = rig.up(AFTER);
    assert_eq!(rig.cloud.calls(), [""; 0]);
    assert_eq!(rig.details(2).unwrap().steps()[0].change(), Change::Move);
    let _ = rig.down();
    assert_eq!(rig.cloud.calls(), ["delete user", "delete new"]);
}

#[test]
fn a_source_that_does_not_exist_is_ignored() {
    assert_eq!(Rig::new().up(AFTER).created(), 2);
}

#[test]
fn a_resource_moves_into_a_template_into_a_group_and_out_again() {
    let rig = Rig::new();
    let inner = [(
        "inner.yaml",
        "resources: {vm: {type: Test::Thing, moved_from: old}}",
    )];
    let _ = rig.up("resources: {old: {type: Test::Thing}}");
    rig.cloud.calls();
    let _ = succeeded(rig.apply(rig.stack_with("resources: {web: {type: inner.yaml}}", &inner)));
    assert_eq!(
        rig.statuses(),
        ["web CREATE_COMPLETE", "web/vm CREATE_COMPLETE"]
    );
    let _ = rig.up("resources: {all: {type: OS::Heat::ResourceGroup,
           properties: {count: 1, resource_def: {type: Test::Thing, moved_from: web/vm}}}}");
    assert_eq!(
        rig.statuses(),
        ["all CREATE_COMPLETE", "all/0 CREATE_COMPLETE"]
    );
    let _ = rig.up("resources: {last: {type: Test::Thing, moved_from: all/0}}");
    assert_eq!(rig.statuses(), ["last CREATE_COMPLETE"]);
    assert_eq!(rig.cloud.calls(), [""; 0]);
}

#[test]
fn a_new_resource_can_take_the_old_name_and_stays_there() {
    let rig = Rig::new();
    let _ = rig.up("resources: {db: {type: Test::Thing, properties: {label: first}}}");
    rig.cloud.calls();
    let text = "resources:
  archive: {type: Test::Thing, moved_from: db, properties: {label: first}}
  db: {type: Test::Thing, properties: {label: second}}";
    let _ = [rig.up(text), rig.up(text)];
    assert_eq!(rig.cloud.calls(), ["create db"]);
}

#[test]
fn a_handle_takes_its_signals_and_its_url_along() {
    let waiting = |handle: &str, key: &str| {
        format!(
            "resources:
  {handle}: {{type: OS::Heat::WaitConditionHandle, {key}}}
  wait: {{type: OS::Heat::WaitCondition, properties: {{handle: {{get_resource: {handle}}}, count: 2, timeout: 60}}}}
outputs: {{data: {{value: {{get_attr: [wait, data]}}}}}}"
        )
    };
    let rig = Rig::new();
    drop(rig.pending(&waiting("old", ""), 1));
    rig.signal("old", Signal::success().id("a"));
    drop(rig.pending(&waiting("new", "moved_from: old"), 1));
    rig.signal("new", Signal::success().id("b"));
    let summary = rig.up(&waiting("new", "moved_from: old"));
    assert_eq!(output(&summary, "data"), r#""{\"a\": null, \"b\": null}""#);
    assert_eq!(summary.deleted(), 0);
}

#[test]
fn a_rollback_takes_a_move_back() {
    let rig = Rig::new();
    let _ = [rig.up(BEFORE), rig.up(AFTER)];
    rig.cloud.calls();
    let _ = succeeded(rig.apply(rig.rollback(None).unwrap()));
    assert_eq!(
        rig.statuses(),
        ["old CREATE_COMPLETE", "user CREATE_COMPLETE"]
    );
    let _ = rig.up(AFTER);
    assert_eq!(rig.cloud.calls(), [""; 0]);
}

#[test]
fn a_move_that_the_plan_lacks_is_refused() {
    let rig = Rig::new();
    let _ = rig.up(BEFORE);
    let plan = rig.saved_plan(&rig.stack(BEFORE));
    assert!(
        rig.refusal(rig.stack(AFTER).plan(&plan))
            .starts_with("new: the plan has no such move")
    );
}

#[test]
fn a_move_into_a_group_whose_size_is_not_known_yet_deletes_nothing() {
    let rig = Rig::new();
    let _ = rig.up("resources: {old: {type: Test::Thing}}");
    let text = "resources:
  size: {type: Test::Thing, properties: {label: '1'}}
  all:
    type: OS::Heat::ResourceGroup
    properties: {count: {get_attr: [size, label]}, resource_def: {type: Test::Thing, moved_from: old}}";
    assert!(rig.up_fails(text).reason().ends_with("run `up` again"));
    let _ = rig.up(text);
    assert_eq!(rig.cloud.calls(), ["create old", "create size"]);
}

#[test]
fn a_cycle_and_a_double_claim_are_invalid() {
    let rig = Rig::new();
    for (resources, expected) in [
        (
            "{a: {type: Test::Thing, moved_from: b}, b: {type: Test::Thing, moved_from: a}}",
            "forms a cycle",
        ),
        ("{a: {type: Test::Thing, moved_from: a}}", "forms a cycle"),
        (
            "{a: {type: Test::Thing, moved_from: c}, b: {type: Test::Thing, moved_from: c}}",
            "\"c\"",
        ),
    ] {
        let bundle = Bundle::new("stack.yaml", &format!("resources: {resources}"));
        let stack = Stack::from_bundle(bundle, &rig.cloud.types());
        let checked =
            stack.and_then(|stack| stepclock_engine::Up::new(stack, ".").checked("default"));
        let problems = checked.unwrap_err().to_string();
        assert!(problems.contains(expected), "{problems}");
    }
}
