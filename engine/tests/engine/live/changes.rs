//! Plans, targets, moves and rollbacks under a supervisor.

use stepclock_engine::{Error, RunOutcome, Summary, Up};

use super::world::Rig;

fn services(text: &str) -> String {
    format!(
        "
  config: {{type: Test::File, properties: {{text: a}}}}
  api: {{type: Test::Service, properties: {{text: {text}, reload_on: [{{get_resource: config}}]}}}}
  check: {{type: Test::Job, depends_on: api, properties: {{text: {text}}}}}"
    )
}

fn apply(rig: &mut Rig, up: Up) -> Result<Summary, Error> {
    rig.ask(async |cx, engine| engine.up(cx, up).await)
}

#[test]
fn a_restart_makes_no_plan_stale_and_is_not_in_the_history() {
    let mut rig = Rig::supervising(&services("one"));
    let up = rig.stack(&services("two"));
    let plan = rig
        .ask(async |cx, engine| engine.plan(cx, &up).await)
        .unwrap()
        .save();
    for _ in 0..120 {
        rig.world.set("api", "crash");
        rig.pass(20);
    }
    rig.ask(async |cx, engine| engine.restart(cx, "api").await)
        .unwrap();
    assert_eq!(apply(&mut rig, up.plan(&plan)).unwrap().updated(), 2);
    let first = rig
        .ask(async |cx, engine| engine.request_details(cx, 1).await)
        .unwrap();
    assert_eq!(first.steps().len(), 3);
    assert_eq!(
        rig.ask(async |cx, engine| engine.history(cx).await)
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn once_its_request_has_succeeded_a_plan_does_not_hold_the_supervisor_back() {
    let text = "
  api: {type: Test::Service}
  check: {type: Test::Job, properties: {text: {list_join: ['', [p, {get_attr: [api, port]}]]}}}";
    let mut rig = Rig::supervising(text);
    let up = rig.stack(text);
    let plan = rig
        .ask(async |cx, engine| engine.plan(cx, &up).await)
        .unwrap()
        .save();
    assert_eq!(apply(&mut rig, up.plan(&plan)).unwrap().unchanged(), 2);
    rig.world.set("api", "crash");
    assert_eq!(rig.pass(30).news(), "start api, run p2");
}

#[test]
fn a_supervisor_rolls_a_request_back_and_goes_on_with_the_earlier_stack() {
    let mut rig = Rig::supervising(&services("one"));
    rig.world.set("run two", "broken");
    let up = rig.stack(&services("two")).rollback_on_failure(true);
    let summary = apply(&mut rig, up).unwrap();
    assert_eq!(summary.outcome(), RunOutcome::Failed);
    assert_eq!(
        summary.rollback().unwrap().unwrap().outcome(),
        RunOutcome::Succeeded
    );
    assert_eq!(
        rig.world.news(),
        "stop api, start api, run two, stop api, start api, run one"
    );
    rig.world.set("config", "b");
    assert_eq!(rig.pass(30).news(), "write config ab, reload api");
}

#[test]
fn a_new_supervisor_stays_after_it_has_rolled_its_own_request_back() {
    let mut rig = Rig::supervising(&services("one"));
    rig.world.set("run two", "broken");
    rig.supervise(rig.stack(&services("two")).rollback_on_failure(true));
    rig.pass(60);
    assert_eq!(rig.status(""), "UPDATE_COMPLETE");
}

#[test]
fn a_supervisor_with_targets_looks_after_the_other_services_too() {
    let text = services("one") + "\n  other: {type: Test::Job}";
    let mut rig = Rig::supervising(&text);
    rig.supervise(rig.stack(&text).targets(["other"]));
    rig.pass(10);
    rig.world.set("api", "crash");
    assert_eq!(rig.pass(30).news(), "start api");
}

#[test]
fn a_replaced_service_stops_before_its_successor_starts() {
    let mut rig = Rig::supervising(&services("one"));
    let up = rig.stack(&services("one")).replace(["api"]);
    assert_eq!(apply(&mut rig, up).unwrap().created(), 1);
    assert_eq!(rig.pass(30).news(), "stop api, start api");
}

#[test]
fn a_service_that_dies_during_the_pause_stops_the_rollout() {
    let group = |text: &str| {
        format!(
            "
  web:
    type: OS::Heat::ResourceGroup
    update_policy: {{rolling_update: {{max_batch_size: 1, pause_time: 30}}}}
    properties: {{count: 2, resource_def: {{type: Test::Service, properties: {{text: {text}}}}}}}"
        )
    };
    let mut rig = Rig::supervising(&group("one"));
    rig.supervise(rig.stack(&group("two")));
    assert_eq!(rig.pass(10).news(), "stop web/1, start web/1");
    let status = rig
        .ask(async |cx, engine| engine.status(cx).await)
        .unwrap()
        .unwrap();
    assert_eq!(
        status.resource("web").unwrap().note(),
        Some("pausing before batch 2 of 2")
    );
    rig.world.set("web/1", "die");
    assert_eq!(rig.end().reason(), "web/1: it died");
    assert!(!rig.world.news().contains("web/0"));
}
