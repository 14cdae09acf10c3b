use std::sync::{Arc, Mutex};

use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Change, Down, Error, Resolution, RunOutcome};

use super::world::{Rig, SECOND};

const TIERS: &str = "
  db: {type: Test::Service}
  migrate: {type: Test::Job, depends_on: db, properties: {text: migrate}}
  app: {type: Test::Service, depends_on: migrate}";

const FOLLOWING: &str = "
  app: {type: Test::Service}
  seed: {type: Test::Job, properties: {text: seed}}
  register: {type: Test::Job, properties: {text: {get_attr: [app, port]}}}";

#[test]
fn an_interrupt_stops_services_in_reverse_order_and_the_next_up_starts_them() {
    let mut rig = Rig::supervising(TIERS);
    assert_eq!(rig.interrupt().outcome(), RunOutcome::Succeeded);
    assert_eq!(rig.world.timed_news(), ["60 stop app", "61 stop db"]);
    assert_eq!([rig.status(""), rig.status("db")], ["STOPPED", "STOPPED"]);

    let up = rig.stack(TIERS);
    let plan = rig
        .ask(async |cx, engine| engine.plan(cx, &up).await)
        .unwrap();
    let steps = plan
        .steps()
        .iter()
        .map(|step| (step.change(), step.reason()));
    let stopped = (Change::Update, "it is stopped");
    assert_eq!(
        Vec::from_iter(steps),
        [stopped, (Change::Keep, ""), stopped]
    );
    rig.supervise(up);
    assert_eq!(rig.pass(60).news(), "start db, start app");
}

#[test]
fn a_stack_that_is_not_live_is_not_stayed_for() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack("\n  job: {type: Test::Job}"));
    assert_eq!(rig.end().created(), 1);
}

#[test]
fn a_stack_that_has_just_come_up_shows_no_note_of_its_start() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack("\n  db: {type: Test::Service}"));
    let mut db_after_half_a_second = || {
        let supervisor = rig.supervisor.as_mut().unwrap();
        assert!(supervisor.run_for(SECOND / 2).is_pending());
        let stack = rig.ask(async |cx, engine| engine.status(cx).await);
        let db = stack.unwrap().unwrap().resource("db").unwrap().clone();
        format!("{} {:?}", db.status(), db.note())
    };
    assert_eq!(
        db_after_half_a_second(),
        r#"CREATE_IN_PROGRESS Some("start db")"#
    );
    assert_eq!(db_after_half_a_second(), "CREATE_COMPLETE None");
}

#[test]
fn an_idle_supervisor_has_no_timer_set() {
    let mut rig = Rig::supervising(&format!("{TIERS}\n  file: {{type: Test::File}}"));
    rig.world.set("db", "crash");
    rig.world.set("file", "new");
    rig.pass(60);
    assert_eq!(rig.supervisor.as_mut().unwrap().next_wake(), None);
}

#[test]
fn readiness_is_told_once_and_the_timeout_does_not_end_the_supervision() {
    let (mut rig, told) = (Rig::new(), Arc::new(Mutex::new(Vec::new())));
    let tell = Arc::clone(&told);
    rig.engine = (rig.engine.clone()).on_ready(move |it| tell.lock().unwrap().push(it.created()));
    rig.supervise(rig.stack(TIERS).timeout(SECOND * 4));
    rig.pass(2);
    assert!(told.lock().unwrap().is_empty());
    rig.pass(60);
    rig.world.set("db", "crash");
    rig.pass(60);
    assert_eq!(*told.lock().unwrap(), [3]);
}

#[test]
fn a_first_run_that_fails_or_times_out_stops_what_it_started() {
    let mut rig = Rig::new();
    rig.world.set("run migrate", "broken");
    rig.supervise(rig.stack(TIERS));
    assert_eq!(rig.end().reason(), "migrate: cannot run migrate");
    assert_eq!(rig.world.news(), "start db, run migrate, stop db");

    rig.supervise(rig.stack(TIERS).timeout(SECOND * 3 / 2));
    assert!(rig.end().interrupt().unwrap().is_timeout());
    assert_eq!(rig.world.news(), "start db, run migrate, stop db");
}

#[test]
fn with_keep_going_a_failure_leaves_the_rest_supervised() {
    let mut rig = Rig::new();
    rig.world.set("run migrate", "broken");
    rig.supervise(rig.stack(TIERS).keep_going(true));
    assert_eq!(rig.pass(60).news(), "start db, run migrate");
    rig.world.set("db", "crash");
    assert_eq!(
        rig.pass(60).news(),
        "start db",
        "a failure is not retried unasked"
    );
}

#[test]
fn a_single_run_stops_the_services_that_it_started_and_no_others() {
    let mut rig = Rig::supervising(TIERS);
    rig.supervisor = None;
    assert!(rig.status("").contains("its supervisor died"));
    rig.world.remove("app");
    assert_eq!(rig.up(TIERS).updated(), 1);
    assert_eq!(rig.world.news(), "start app, stop app");
}

#[test]
fn a_successor_adopts_the_services_and_stops_them_at_its_end() {
    let mut rig = Rig::supervising(TIERS);
    rig.supervise(rig.stack(TIERS));
    assert_eq!(rig.pass(60).news(), "");
    assert_eq!(rig.interrupt().outcome(), RunOutcome::Succeeded);
    assert_eq!(rig.world.news(), "stop app, stop db");
}

#[test]
fn a_published_attribute_reaches_dependents_and_reruns_nothing_else() {
    let mut rig = Rig::supervising(FOLLOWING);
    rig.world.set("seed", "its input has been edited");
    rig.world.set("app", "crash");
    rig.pass(5);
    assert_eq!(rig.status("app"), "UPDATE_IN_PROGRESS crashed");
    assert_eq!(rig.pass(60).timed_news(), ["69 start app", "70 run 2"]);
    assert_eq!([rig.status(""), rig.status("app")], ["UPDATE_COMPLETE"; 2]);
}

const LATE: &str = "
  db: {type: Test::Service}
  pause: {type: OS::Heat::Delay, properties: {min_wait: 5}}
  query: {type: Test::Job, depends_on: [db, pause], properties: {text: query}}";

#[test]
fn a_dependent_waits_through_a_restart() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack(LATE));
    rig.pass(3);
    rig.world.set("db", "crash");
    assert_eq!(
        rig.pass(60).timed_news(),
        ["0 start db", "12 start db", "13 run query"]
    );
}

#[test]
fn a_service_that_fails_before_the_stack_is_up_fails_the_run_at_once() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack(LATE));
    rig.pass(3);
    rig.world.set("db", "die");
    let summary = rig.end();
    assert_eq!(summary.outcome(), RunOutcome::Failed);
    assert_eq!(summary.failures()[0].reason(), "it died");
    assert!(rig.status("pause").starts_with("CREATE_INTERRUPTED"));
}

#[test]
fn a_failed_service_stays_so_until_resolve_or_up_and_the_rest_stay_up() {
    let mut rig = Rig::supervising(TIERS);
    for is_resolved in [true, false] {
        rig.world.set("db", "die");
        assert_eq!(rig.pass(3600).news(), "");
        assert_eq!(rig.status("db"), "UPDATE_FAILED it died");
        assert_eq!(rig.status(""), "UPDATE_FAILED db: it died");
        if is_resolved {
            (rig.ask(async |cx, engine| engine.resolve(cx, "db", Resolution::Retry).await))
                .unwrap();
        } else {
            assert_eq!(rig.up(TIERS).updated(), 1);
        }
        assert_eq!(rig.pass(60).news(), "start db");
        assert_eq!(rig.status(""), "UPDATE_COMPLETE");
    }
}

#[test]
fn a_service_that_ends_by_itself_is_stopped_until_the_next_up() {
    let mut rig = Rig::supervising(TIERS);
    rig.world.set("app", "end");
    assert_eq!(rig.pass(60).news(), "");
    assert_eq!(rig.status("app"), "STOPPED it ended by itself");
    assert_eq!(rig.up(TIERS).updated(), 1);
}

#[test]
fn an_edit_is_handed_to_the_supervisor_which_restarts_only_what_changed() {
    let (mut rig, seen) = (Rig::supervising(TIERS), Arc::new(Mutex::new(Vec::new())));
    let see = Arc::clone(&seen);
    let tell =
        move |event: &stepclock_engine::Event| see.lock().unwrap().push(event.status().to_string());
    rig.engine = rig.engine.clone().on_event(tell);
    let summary = rig.up(&TIERS.replace("db: {", "db: {properties: {text: new}, "));
    assert_eq!((summary.updated(), summary.unchanged()), (1, 2));
    assert!(summary.supervisor().is_some());
    assert_eq!(
        *seen.lock().unwrap(),
        ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE"]
    );
    assert_eq!(rig.pass(60).news(), "stop db, start db");
}

#[test]
fn a_change_of_dependencies_alone_is_stored_and_restarts_nothing() {
    let mut rig = Rig::supervising("\n  a: {type: Test::Service}\n  b: {type: Test::Service}");
    let edited = "\n  a: {type: Test::Service, depends_on: b}\n  b: {type: Test::Service}";
    assert_eq!(rig.up(edited).unchanged(), 2);
    rig.world.set("a", "crash");
    rig.pass(60);
    assert_eq!(rig.interrupt().outcome(), RunOutcome::Succeeded);
    assert_eq!(rig.world.timed_news()[1..], ["120 stop a", "121 stop b"]);
}

#[test]
fn down_overtakes_a_run_that_waits_and_ends_the_supervisor() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack(&LATE.replace("min_wait: 5", "min_wait: 12h")));
    rig.pass(60).news();
    let summary = rig
        .ask(async |cx, engine| engine.down(cx, Down::new()).await)
        .unwrap();
    assert_eq!(summary.status().to_string(), "DELETE_COMPLETE");
    assert_eq!(rig.world.timed_news(), ["60 stop db"]);
    assert!(summary.supervisor().is_none());
    let overtaken = rig.ended.unwrap().unwrap_err().to_string();
    assert_eq!(overtaken, "a later request has taken the place of this one");
}

#[test]
fn a_request_that_comes_while_the_supervisor_leaves_is_run_by_its_sender() {
    let mut rig = Rig::supervising(TIERS);
    rig.supervisor.as_mut().unwrap().cancel();
    assert_eq!(rig.up(TIERS).updated(), 2);
    assert!(
        rig.world
            .news()
            .starts_with("stop app, stop db, start db, start app")
    );
}

#[test]
fn a_restart_is_waited_for_and_followed() {
    let mut rig = Rig::supervising(FOLLOWING);
    let restart = |rig: &mut Rig, path| rig.ask(async |cx, engine| engine.restart(cx, path).await);
    assert_eq!(
        restart(&mut rig, "app").unwrap().status().to_string(),
        "UPDATE_COMPLETE"
    );
    assert_eq!(rig.pass(60).news(), "stop app, start app, run 2");

    rig.world.set("start app", "broken");
    assert_eq!(
        restart(&mut rig, "app").unwrap().reason(),
        "cannot start app"
    );
    let refusal = |error: Error| error.to_string();
    assert!(refusal(restart(&mut rig, "seed").unwrap_err()).contains("no service"));
    assert!(refusal(restart(&mut rig, "apq").unwrap_err()).contains("did you mean \"app\""));
    assert_eq!(rig.interrupt().outcome(), RunOutcome::Succeeded);
    assert!(refusal(restart(&mut rig, "app").unwrap_err()).contains("has no supervisor"));
}

#[test]
fn a_restart_that_died_with_its_supervisor_is_not_reported_as_done() {
    let mut rig = Rig::supervising(TIERS);
    let engine = rig.engine.clone();
    let restart = async |cx: &Cx| engine.restart(cx, "db").await;
    let mut client = TaskRunner::with_clock(rig.clock.clone(), restart);
    assert!(client.run_for(SECOND).is_pending());
    rig.supervise(rig.stack(TIERS));
    assert_eq!(rig.pass(60).news(), "");
    let refusal = client.run().unwrap_err().to_string();
    assert_eq!(
        refusal,
        "the supervisor ended before it had restarted \"db\""
    );
}

#[test]
fn a_service_that_will_not_stop_fails_the_run_and_the_others_are_still_stopped() {
    let mut rig = Rig::supervising(TIERS);
    rig.world.set("stop app", "broken");
    assert_eq!(rig.interrupt().reason(), "app: cannot stop app");
    assert_eq!(rig.status("db"), "STOPPED");
}

#[test]
fn a_day_of_restarts_leaves_no_task_behind_and_no_long_timeline() {
    let mut rig = Rig::supervising(FOLLOWING);
    let tasks = |rig: &mut Rig| rig.supervisor.as_mut().unwrap().snapshot().tasks().len();
    let before = tasks(&mut rig);
    for _ in 0..288 {
        rig.world.set("app", "crash");
        rig.pass(300);
    }
    assert_eq!(tasks(&mut rig), before);
    let status = rig.ask(async |cx, engine| engine.status(cx).await);
    assert!(status.unwrap().unwrap().timeline().len() < 10);
}

#[test]
fn a_supervisor_puts_back_what_a_plan_says_has_drifted() {
    let stack = "\n  conf: {type: Test::File, properties: {text: right}}";
    let mut rig = Rig::supervising(stack);
    rig.world.remove("conf");
    let up = rig.stack(stack);
    let plan = rig.ask(async |cx, engine| engine.plan(cx, &up).await);
    assert_eq!(plan.unwrap().steps()[0].change(), Change::Update);
    assert_eq!(rig.up(stack).updated(), 1);
    assert_eq!(rig.world.news(), "write conf right");
}

#[test]
fn a_change_that_a_failed_service_reloads_on_starts_it_again_once() {
    let mut rig = Rig::supervising(
        "
  conf: {type: Test::File}
  app: {type: Test::Service, properties: {reload_on: [{get_resource: conf}]}}",
    );
    rig.world.set("app", "die");
    rig.world.set("start app", "broken");
    assert_eq!(rig.pass(600).news(), "");

    rig.world.set("conf", "1");
    assert_eq!(rig.pass(600).news(), "write conf 1, start app");
    assert_eq!(rig.status("app"), "UPDATE_FAILED cannot start app");

    rig.world.set("start app", "");
    rig.world.set("conf", "2");
    assert_eq!(rig.pass(600).news(), "write conf 2, start app");
    assert_eq!([rig.status("app"), rig.status("")], ["UPDATE_COMPLETE"; 2]);
}
