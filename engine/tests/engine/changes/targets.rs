//! A request for some resources only, and `--replace`.

use crate::rig::{Rig, SECOND, output, succeeded, with};

const THREE: &str = "
parameters: {label: {type: string, default: one}}
resources:
  db: {type: Test::Thing, properties: {label: {get_param: label}}}
  app: {type: Test::Thing, properties: {label: {get_param: label}, uses: [{get_resource: db}]}}
  other: {type: Test::Thing, properties: {label: {get_param: label}}}
outputs:
  app: {value: {get_attr: [app, label]}}
  other: {value: {get_attr: [other, label]}}
";

fn with_three() -> Rig {
    let rig = Rig::new();
    let _ = rig.up(THREE);
    rig.cloud.calls();
    rig
}

#[test]
fn only_the_targets_and_what_they_need_are_touched() {
    let rig = with_three();
    let summary = succeeded(rig.apply(with(rig.stack(THREE), "label", "two").targets(["app"])));
    assert_eq!(rig.cloud.calls(), ["update db", "update app"]);
    assert_eq!(
        ["app", "other"].map(|name| output(&summary, name)),
        ["\"two\"", "\"one\""]
    );
}

#[test]
fn nothing_is_deleted_but_a_target() {
    let rig = with_three();
    let only_db = "resources: {db: {type: Test::Thing, properties: {label: one}}}";
    let _ = succeeded(rig.apply(rig.stack(only_db).targets(["db"])));
    let _ = succeeded(rig.apply(rig.stack(only_db).targets(["other"])));
    assert_eq!(rig.cloud.calls(), ["delete other"]);
}

#[test]
fn an_old_half_stays_while_a_resource_that_is_no_target_needs_it() {
    let rig = with_three();
    let _ = succeeded(rig.apply(rig.stack(THREE).targets(["db"]).replace(["db"])));
    assert_eq!(rig.cloud.calls(), ["create db"]);
    let _ = rig.up(THREE);
    assert_eq!(rig.cloud.calls(), ["update app", "delete db"]);
}

#[test]
fn a_name_that_is_not_in_the_stack_gets_a_suggestion() {
    let rig = with_three();
    let expected = r#"the stack has no resource "othr"; did you mean "other"?"#;
    assert_eq!(rig.refusal(rig.stack(THREE).targets(["othr"])), expected);
    assert_eq!(rig.refusal(rig.stack(THREE).replace(["othr"])), expected);
}

#[test]
fn each_request_replaces_once_and_so_do_all_the_requests_of_one_plan() {
    let rig = with_three();
    for _ in 0..2 {
        let _ = succeeded(rig.apply(rig.stack(THREE).replace(["db"])));
        assert_eq!(rig.cloud.calls(), ["create db", "update app", "delete db"]);
    }
    let plan = rig.saved_plan(&rig.stack(THREE).replace(["db"]));
    drop(
        rig.start(rig.stack(THREE).plan(&plan))
            .run_for(SECOND * 3 / 2),
    );
    let _ = succeeded(rig.apply(rig.stack(THREE).plan(&plan)));
    assert_eq!(
        rig.cloud.calls(),
        ["create db", "update app", "update app", "delete db"]
    );
}
