use stepclock_engine::RunOutcome;

use super::world::Rig;

const KEPT: &str = "
  old: {type: Test::Service}
  migrate: {type: Test::Job, depends_on: old, properties: {text: migrate, on_change: undo}}";

#[test]
fn a_renamed_service_stops_before_it_starts_with_or_without_a_supervisor() {
    for has_crashed in [false, true] {
        let mut rig = Rig::supervising(KEPT);
        rig.supervisor.take_if(|_| has_crashed);
        let summary = rig.up(&KEPT.replace("old", "new"));
        assert_eq!((summary.created(), summary.deleted()), (1, 1));
        assert_eq!(rig.world.timed_news()[..2], ["60 stop old", "61 start new"]);
    }
}

#[test]
fn what_leaves_with_a_service_goes_first_and_all_else_is_deleted_last() {
    let mut rig = Rig::supervising(&format!(
        "{KEPT}
  app: {{type: Test::Service, depends_on: migrate}}
  other: {{type: Test::Job, properties: {{on_change: tidy}}}}"
    ));
    let summary = rig.up("\n  a: {type: Test::Service}\n  b: {type: Test::Service}");
    assert_eq!(
        rig.world.news(),
        "stop app, undo, stop old, start a, start b, tidy"
    );
    assert_eq!(summary.deleted(), 4);
}

#[test]
fn a_retained_service_is_not_stopped_for_a_new_one() {
    let mut rig = Rig::supervising("\n  old: {type: Test::Service, deletion_policy: retain}");
    assert_eq!(rig.up("\n  new: {type: Test::Service}").deleted(), 1);
    assert_eq!(rig.world.news(), "start new");
}

#[test]
fn a_rename_that_fails_can_be_taken_back() {
    let mut rig = Rig::supervising(KEPT);
    rig.world.set("start new", "broken");
    let failed = rig.up(&KEPT.replace("old", "new"));
    assert_eq!(failed.reason(), "new: cannot start new");
    assert_eq!(rig.status("old"), "STOPPED");
    assert_eq!(rig.up(KEPT).outcome(), RunOutcome::Succeeded);
    assert_eq!(rig.world.news(), "stop old, start new, start old");
}

#[test]
fn a_service_that_will_not_stop_keeps_its_successor_from_starting() {
    let mut rig = Rig::supervising(KEPT);
    rig.world.set("stop old", "broken");
    let failed = rig.up(&KEPT.replace("old", "new"));
    assert_eq!(failed.failures()[0].reason(), "cannot stop old");
    assert_eq!(rig.world.news(), "stop old");
}
