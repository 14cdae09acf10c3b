//! Groups that change in batches, or lose members by name.

use std::collections::BTreeMap;

use stepclock_engine::{RunOutcome, Up};

use crate::rig::{Rig, SECOND, succeeded};

fn group(rig: &Rig, policy: &str, count: usize, properties: &str) -> Up {
    rig.stack(&format!(
        "resources:
  web:
    type: OS::Heat::ResourceGroup
    update_policy: {{{policy}}}
    properties: {{count: {count}, resource_def: {{type: Test::Thing, properties: {{{properties}}}}}}}
  proxy: {{type: Test::Thing, depends_on: web}}"
    ))
}

const BY_TWO: &str = "rolling_update: {max_batch_size: 2}";

fn with_group(count: usize) -> Rig {
    let rig = Rig::new();
    let _ = succeeded(rig.apply(group(&rig, BY_TWO, count, "label: one")));
    rig.cloud.calls();
    rig
}

/// The steps of the latest request that began together, each line after its second.
fn waves(rig: &Rig) -> Vec<String> {
    let details = rig.details(rig.history().last().unwrap().number()).unwrap();
    let mut waves = BTreeMap::<u64, Vec<String>>::new();
    for step in details.steps() {
        let second = step
            .began()
            .duration_since(details.request().began())
            .unwrap()
            .as_secs();
        waves
            .entry(second)
            .or_default()
            .push(format!("{} {}", step.change(), step.resource()));
    }
    let line = |(second, mut steps): (u64, Vec<String>)| {
        steps.sort();
        format!("{second}: {}", steps.join(", "))
    };
    waves.into_iter().map(line).collect()
}

#[test]
fn members_change_from_the_highest_down_with_a_pause_between_batches() {
    let rig = with_group(5);
    let _ = succeeded(rig.apply(group(
        &rig,
        "rolling_update: {max_batch_size: 2, pause_time: 10}",
        5,
        "label: two",
    )));
    assert_eq!(
        waves(&rig),
        [
            "0: update web/3, update web/4",
            "11: update web/1, update web/2",
            "22: update web/0"
        ]
    );
    let details = rig.details(2).unwrap();
    assert_eq!(
        details
            .steps()
            .iter()
            .filter(|step| step.is_critical())
            .count(),
        3
    );
}

#[test]
fn old_halves_go_batch_by_batch() {
    let rig = with_group(3);
    let up = || group(&rig, BY_TWO, 3, "size: 2");
    let _ = succeeded(rig.apply(up().plan(&rig.saved_plan(&up()))));
    assert_eq!(
        waves(&rig),
        [
            "0: create web/1, create web/2",
            "1: delete web/1, delete web/2",
            "2: create web/0",
            "3: delete web/0"
        ]
    );
}

#[test]
fn a_spare_member_keeps_enough_in_service_and_is_in_the_plan() {
    let rig = with_group(2);
    let up = || {
        group(
            &rig,
            "rolling_update: {max_batch_size: 1, min_in_service: 2}",
            2,
            "label: two",
        )
    };
    let _ = succeeded(rig.apply(up().plan(&rig.saved_plan(&up()))));
    assert_eq!(
        waves(&rig),
        [
            "0: create web/2",
            "1: update web/1",
            "2: update web/0",
            "3: delete web/2"
        ]
    );
}

#[test]
fn a_failure_starts_no_later_batch_even_if_the_run_keeps_going_or_is_repeated() {
    let rig = with_group(6);
    rig.cloud.breaks("update web/5");
    for expected in [&["update web/4", "update web/5"][..], &["update web/5"]] {
        let summary = rig.apply(group(&rig, BY_TWO, 6, "label: two").keep_going(true));
        assert_eq!(summary.outcome(), RunOutcome::Failed);
        assert_eq!(rig.cloud.calls(), expected);
    }
}

#[test]
fn after_a_crash_at_any_moment_no_more_than_a_batch_acts_at_once() {
    for tenths in (0..60).step_by(4) {
        let rig = with_group(6);
        let up = || group(&rig, BY_TWO, 6, "size: 2");
        drop(rig.start(up()).run_for(SECOND * tenths / 10));
        rig.cloud.world().acting = 0;
        rig.cloud.world().most_acting = 0;
        let _ = succeeded(rig.apply(up()));
        assert!(rig.cloud.world().most_acting <= 2, "{tenths}");
        assert_eq!(
            rig.cloud.inventory()[1..],
            Vec::from_iter((0..6).map(|it| format!("web/{it} 2")))
        );
    }
}

#[test]
fn a_new_group_can_be_created_in_batches() {
    let rig = Rig::new();
    let _ = succeeded(rig.apply(group(&rig, "batch_create: {max_batch_size: 2}", 3, "")));
    assert_eq!(
        waves(&rig),
        [
            "0: create web/0, create web/1",
            "1: create web/2",
            "2: create proxy"
        ]
    );
}

#[test]
fn a_member_that_is_removed_by_name_or_by_reference_never_comes_back() {
    let text = |count: u32, removed: &str| {
        format!(
            "resources: {{web: {{type: OS::Heat::ResourceGroup, properties:
               {{count: {count}, removal_policies: [{{resource_list: [{removed}]}}], resource_def: {{type: Test::Thing}}}}}}}}"
        )
    };
    let rig = Rig::new();
    let _ = rig.up(&text(3, ""));
    rig.cloud.calls();
    let _ = rig.up(&text(2, "'1'"));
    assert_eq!(rig.cloud.calls(), ["delete web/1"]);
    let first = rig
        .cloud
        .world()
        .things
        .iter()
        .find(|it| it.1.path == "web/0")
        .unwrap()
        .0
        .clone();
    let _ = [
        rig.up(&text(2, &format!("'{first}'"))),
        rig.up(&text(2, "")),
    ];
    assert_eq!(rig.cloud.calls(), ["create web/3", "delete web/0"]);
}

#[test]
fn members_that_are_targets_change_in_batches_too() {
    let rig = with_group(5);
    let up = group(&rig, BY_TWO, 5, "label: two").targets(["web/0", "web/1", "web/3"]);
    let _ = succeeded(rig.apply(up));
    assert_eq!(
        waves(&rig),
        ["0: update web/1, update web/3", "1: update web/0"]
    );

    let policy = "rolling_update: {max_batch_size: 2, min_in_service: 4}";
    let up = group(&rig, policy, 5, "label: two").targets(["web/2", "web/3", "web/4"]);
    let _ = succeeded(rig.apply(up));
    assert_eq!(waves(&rig), ["0: update web/4", "1: update web/2"]);
}

#[test]
fn a_saved_plan_holds_a_run_to_its_batches() {
    let rig = with_group(4);
    let plan = rig.saved_plan(&group(&rig, BY_TWO, 4, "label: two"));
    for policy in ["", "rolling_update: {max_batch_size: 4}"] {
        assert_eq!(
            rig.refusal(group(&rig, policy, 4, "label: two").plan(&plan)),
            "web: its update_policy is not the one that was planned"
        );
    }
}
