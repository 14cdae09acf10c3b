use stepclock_engine::{Change, Down, RunOutcome};

use super::world::{Rig, SECOND};

const PROXY: &str = "
  conf: {type: Test::File, properties: {on_change: build}}
  proxy: {type: Test::Service, properties: {reload_on: [{get_resource: conf}]}}";

/// In an order that is neither that of their names nor that of their dependencies.
const THREE: &str = "
  z: {type: Test::File, depends_on: b, properties: {on_change: first, check: 900}}
  b: {type: Test::File, properties: {on_change: second}}
  a: {type: Test::File, properties: {on_change: first}}
  proxy: {type: Test::Service, properties: {reload_on: [{get_resource: a}, {get_resource: z}]}}";

#[test]
fn a_service_starts_after_its_files_command_and_is_not_reloaded_for_it() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack(PROXY));
    assert_eq!(rig.pass(60).news(), "write conf, build, start proxy");
}

#[test]
fn commands_that_are_owed_together_run_in_file_order_alike_ones_once_and_then_the_reload() {
    let mut rig = Rig::supervising(THREE);
    ["a", "b", "z"]
        .into_iter()
        .for_each(|file| rig.world.set(file, "1"));
    let news = rig.pass(60).news();
    assert!(
        news.ends_with("write z 1, first, second, reload proxy"),
        "{news}"
    );
}

#[test]
fn what_is_due_waits_only_a_second_for_another_change() {
    let mut rig = Rig::supervising(&THREE.replace("900", "20000"));
    ["b", "z"]
        .into_iter()
        .for_each(|file| rig.world.set(file, "1"));
    let expected = [
        "60 write b 1",
        "61 second",
        "80 write z 1",
        "80 first",
        "81 reload proxy",
    ];
    assert_eq!(rig.pass(60).timed_news(), expected);
}

#[test]
fn any_number_of_changes_during_a_reload_give_one_more() {
    let mut rig = Rig::supervising(&PROXY.replace("on_change: build", ""));
    for number in 0..10 {
        rig.world.set("conf", &number.to_string());
        let _ = rig
            .supervisor
            .as_mut()
            .unwrap()
            .run_for(super::world::SECOND / 20);
    }
    let news = rig.pass(60).news();
    assert_eq!(news.matches("reload proxy").count(), 2, "{news}");
    assert!(news.ends_with("write conf 9, reload proxy"), "{news}");
}

#[test]
fn a_failing_command_backs_off_shows_in_the_status_and_holds_the_reload_back() {
    let mut rig = Rig::supervising(PROXY);
    rig.world.set("build", "broken");
    rig.world.set("conf", "1");
    let tries = [60, 62, 65, 70, 79, 96, 129, 190, 251].map(|second| format!("{second} build"));
    assert_eq!(rig.pass(200).timed_news()[1..], tries);
    assert_eq!(rig.status("conf"), "UPDATE_FAILED cannot build");

    rig.world.set("build", "");
    assert_eq!(
        rig.pass(100).timed_news(),
        ["312 build", "313 reload proxy"]
    );
    assert_eq!(rig.status("conf"), "CREATE_COMPLETE");
}

#[test]
fn a_new_change_does_not_wait_out_the_backoff() {
    let mut rig = Rig::supervising(PROXY);
    rig.world.set("reload proxy", "broken");
    rig.world.set("conf", "1");
    rig.pass(200).news();
    assert_eq!(rig.status("proxy"), "UPDATE_FAILED cannot reload proxy");
    rig.world.set("reload proxy", "");
    rig.world.set("conf", "2");
    assert_eq!(
        rig.pass(100).timed_news(),
        ["260 write conf 2", "260 build", "261 reload proxy"]
    );
}

#[test]
fn a_crash_at_any_step_loses_neither_the_command_nor_the_reload() {
    for steps in 0.. {
        let mut rig = Rig::supervising(PROXY);
        rig.world.set("conf", "1");
        let supervisor = rig.supervisor.as_mut().unwrap();
        let mut is_over = false;
        for _ in 0..steps {
            assert!(supervisor.step_due().is_pending());
            match supervisor.next_wake() {
                Some(pause) => rig.clock.advance(pause),
                None => is_over = true,
            }
        }
        rig.supervise(rig.stack(PROXY));
        let news = rig.pass(60).news();
        let after_write = news.split_once("write conf 1").unwrap().1;
        let after_build = after_write.rsplit_once("build").expect(&news).1;
        assert!(after_build.contains("reload proxy"), "{steps}: {news}");
        assert!(!news.contains("start"), "{steps}: {news}");
        if is_over {
            assert!(steps > 5);
            return assert_eq!(news, "write conf 1, build, reload proxy");
        }
    }
}

#[test]
fn in_a_single_run_a_failing_command_fails_the_run_and_stays_owed() {
    let (mut rig, file) = (
        Rig::new(),
        "\n  conf: {type: Test::File, properties: {on_change: build}}",
    );
    rig.world.set("build", "broken");
    let summary = rig.up(file);
    assert_eq!(
        (summary.outcome(), summary.reason()),
        (RunOutcome::Failed, "conf: cannot build")
    );
    assert_eq!(rig.world.news(), "write conf, build");

    rig.world.set("build", "");
    for expected in ["build", ""] {
        assert_eq!(rig.up(file).outcome(), RunOutcome::Succeeded);
        assert_eq!(rig.world.news(), expected);
    }
}

#[test]
fn an_edited_file_reloads_its_service_before_that_ones_dependents_run() {
    let stack = |text: &str| {
        let check =
            format!("check: {{type: Test::Job, depends_on: proxy, properties: {{text: {text}}}}}");
        format!(
            "{}\n  {check}",
            PROXY.replace("on_change", &format!("text: {text}, on_change"))
        )
    };
    let mut rig = Rig::supervising(&stack("old"));
    assert_eq!(rig.up(&stack("new")).updated(), 2);
    assert_eq!(
        rig.pass(60).news(),
        "write conf new, build, reload proxy, run new"
    );
}

#[test]
fn a_service_that_is_restarted_anyway_is_not_reloaded_too() {
    let mut rig = Rig::supervising(PROXY);
    assert_eq!(
        rig.up(&PROXY.replace("properties: {", "properties: {text: new, "))
            .updated(),
        2
    );
    assert_eq!(
        rig.pass(60).news(),
        "write conf new, build, stop proxy, start proxy"
    );
}

#[test]
fn a_reload_waits_until_its_service_is_back() {
    let mut rig = Rig::supervising(PROXY);
    rig.world.set("proxy", "crash");
    rig.world.set("conf", "1");
    assert_eq!(
        rig.pass(60).timed_news()[2..],
        ["69 start proxy", "70 reload proxy"]
    );
}

#[test]
fn a_file_recovers_by_itself_from_a_bad_input_and_from_a_failed_update() {
    let mut rig = Rig::supervising(PROXY);
    rig.world.set("conf", "bad");
    assert_eq!(rig.pass(60).news(), "");
    assert_eq!(rig.status("conf"), "UPDATE_FAILED the check failed");

    let edited = PROXY.replace("on_change", "text: new, on_change");
    assert_eq!(rig.up(&edited).outcome(), RunOutcome::Failed);
    rig.world.set("conf", "!");
    assert_eq!(rig.pass(60).news(), "write conf new!, build, reload proxy");
    assert_eq!([rig.status(""), rig.status("conf")], ["UPDATE_COMPLETE"; 2]);
}

#[test]
fn drift_is_planned_and_mended() {
    let (mut rig, file) = (Rig::new(), "\n  conf: {type: Test::File}");
    assert_eq!(rig.up(file).created(), 1);
    rig.world.set("conf", "new");
    let up = rig.stack(file);
    let plan = rig
        .ask(async |cx, engine| engine.plan(cx, &up).await)
        .unwrap();
    let step = &plan.steps()[0];
    assert_eq!(
        (step.change(), step.drift()),
        (Change::Update, Some("@@\n+new"))
    );
    assert_eq!([rig.up(file).updated(), rig.up(file).updated()], [1, 0]);
}

#[test]
fn reload_on_must_name_something_that_can_change() {
    let stack = "\n  proxy: {type: Test::Service, properties: {reload_on: [nginx.conf]}}";
    let reason =
        "proxy: reload_on: \"nginx.conf\" is not a file of this stack; write {get_resource: NAME}";
    assert_eq!(Rig::new().up(stack).reason(), reason);
}

const SPLAYED: &str = "
  conf: {type: Test::File}
  app: {type: Test::Service, properties: {splay: 1h, reload_on: [{get_resource: conf}]}}";

#[test]
fn a_splay_spreads_reloads_over_its_span() {
    let mut rig = Rig::supervising(SPLAYED);
    let mut delays = Vec::new();
    for number in 0..50 {
        rig.world.set("conf", &number.to_string());
        let news = rig.pass(3700).timed_news();
        let seconds = |line: &String| line.split(' ').next().unwrap().parse::<u64>().unwrap();
        assert!(
            news.len() == 2 && news[1].ends_with("reload app"),
            "{news:?}"
        );
        delays.push(seconds(&news[1]) - seconds(&news[0]));
    }
    delays.sort_unstable();
    assert!(
        delays[0] < 600 && (3000..=3601).contains(&delays[49]),
        "{delays:?}"
    );
}

#[test]
fn a_splay_delays_neither_a_restart_nor_a_down() {
    let mut rig = Rig::supervising(&SPLAYED.replace("1h", "1000h"));
    rig.world.set("conf", "1");
    assert_eq!(rig.pass(5).news(), "write conf 1");
    rig.world.set("app", "crash");
    assert_eq!(rig.pass(11).news(), "start app");

    let began = rig.clock.elapsed();
    let down = rig.ask(async |cx, engine| engine.down(cx, Down::new()).await);
    assert_eq!(down.unwrap().deleted(), 2);
    assert!(rig.clock.elapsed() - began < SECOND * 5);
    assert_eq!(rig.world.news(), "stop app");
}

#[test]
fn an_up_ends_only_after_the_reload_that_a_splay_delays() {
    let stack = SPLAYED.replace("1h", "60");
    let mut rig = Rig::supervising(&stack);
    let edited = stack.replace("Test::File}", "Test::File, properties: {text: new}}");
    assert_eq!(rig.up(&edited).updated(), 1);
    assert_eq!(rig.world.news(), "write conf new, reload app");
}

#[test]
fn an_up_that_waits_for_a_splay_says_so() {
    let stack = SPLAYED.replace("1h", "1000h");
    let mut rig = Rig::supervising(&stack);
    rig.world.set("conf", "1");
    rig.pass(5);
    let up = rig.stack(&stack);
    let status = rig.ask(async |cx, engine| {
        let look = async {
            cx.sleep(SECOND * 5).await?;
            engine.status(cx).await
        };
        cx.race(look, async { engine.up(cx, up).await.map(|_| None) })
            .await
    });
    let status = status.unwrap().unwrap();
    let note = status.resource("app").unwrap().note();
    assert_eq!(note, Some("waiting out its splay before a reload"));
}

#[test]
fn an_up_leaves_a_service_to_the_supervision_that_is_restarting_it() {
    let mut rig = Rig::supervising(PROXY);
    rig.world.set("proxy", "crash");
    rig.pass(2);
    let up = rig.stack(PROXY);
    let plan = rig
        .ask(async |cx, engine| engine.plan(cx, &up).await)
        .unwrap();
    assert!(!plan.steps()[1].is_certain());

    let began = rig.clock.elapsed();
    assert_eq!(rig.up(PROXY).unchanged(), 2);
    assert_eq!(rig.world.news(), "start proxy");
    assert!(rig.clock.elapsed() - began >= SECOND * 8);
}
