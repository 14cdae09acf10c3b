//! The ways to run a live stack, and the commands that work against its supervisor.

use std::process::Stdio;

use rustix::process::{Resource, Rlimit, Signal, prlimit};
use serde_json::json;
use stepclock_test_support::gate::{Gate, PAUSE};
use stepclock_test_support::stalled_output::Clog;

use crate::project::Project;

const PAIR: &str = r#"
parameters:
  word: {type: string, default: first}
  password: {type: string, default: hunter22, hidden: true}
resources:
  db:
    type: Local::Service
    properties:
      command: [sh, service.sh, db, {get_param: password}]
      ready: file:db.up
      restart: never
  app:
    type: Local::Service
    depends_on: db
    properties: {command: [sh, service.sh, app, {get_param: word}], ready: "file:app.up"}
outputs:
  db: {value: {get_attr: [db, pid]}}
  app: {value: {get_attr: [app, pid]}}
  secret: {value: {get_param: password}}
  list: {value: [1, a]}
"#;

fn pair() -> Project {
    let project = Project::new(PAIR);
    let script = r#"trap 'echo "stop $1" >>story; printf bye; exit' TERM
trap 'printf "poked \033\n"' USR1
echo "start $1" >>story; echo "$1 says $2"; touch "$1.up"
while :; do sleep 600 & wait $!; done"#;
    project.write("service.sh", script);
    project
}

fn story(project: &Project) -> String {
    Vec::from_iter(project.read("story").lines()).join(", ")
}

#[test]
fn the_foreground_shows_logs_and_ctrl_c_stops_in_reverse_order_deleting_nothing() {
    let project = pair();
    for round in 1..=2 {
        let mut up = project.start("stepclock up");
        up.read_until("supervising");
        up.kill(Signal::INT);
        let ran = up.finish();
        let shown = ran.exits(130).stdout.replace("db  |", "db |");
        for line in [
            "db | db says ***\n",
            "app | app says first\n",
            "app | bye\n",
        ] {
            assert_eq!(shown.matches(line).count(), 1, "{shown}");
        }
        assert_eq!(project.status("db"), "STOPPED");
        assert_eq!(
            story(&project)
                .matches("start db, start app, stop app, stop db")
                .count(),
            round
        );
        project.assert_nothing_runs();
    }
}

#[test]
fn a_second_ctrl_c_kills_the_services_whose_turn_has_not_come_too() {
    let project = pair();
    let gate = Gate::new(&project);
    let slow = project.read("service.sh").replace("printf bye", PAUSE);
    project.write("service.sh", slow);
    let mut up = project.start("stepclock up");
    up.read_until("supervising");
    let (db, app) = (project.process("db"), project.process("app"));
    up.kill(Signal::INT);
    gate.arrival();
    up.kill(Signal::INT);
    up.finish().exits(130);
    db.await_end();
    app.await_end();
}

#[test]
fn up_restart_and_down_work_against_a_detached_supervisor() {
    let project = pair();
    assert_eq!(
        project.run("stepclock up -d --json").exits(0).json()["created"],
        2
    );
    let supervisor = project.supervisor();
    project
        .run("stepclock up")
        .exits(0)
        .says("2 unchanged")
        .says("supervised by process");
    let edited = project.run("stepclock up -d -p word=second");
    edited
        .exits(0)
        .says("updated  app")
        .says("1 updated, 1 unchanged");
    project.run("stepclock restart db").exits(0);
    assert!(supervisor.is_running());
    project.run("stepclock down").exits(0).says("deleted  db");
    supervisor.await_end();
    let expected = "start db, start app, stop app, start app, stop db, start db, stop app, stop db";
    assert_eq!(story(&project), expected);
    project.assert_nothing_runs();
}

#[test]
fn a_detached_up_that_fails_says_why_and_leaves_nothing() {
    let project = pair();
    project
        .run("stepclock up -d -p nothing=1")
        .exits(2)
        .says("nothing");
    project.run("echo '[ $1 = db ] || exit 9' | cat - service.sh >new; mv new service.sh");
    project
        .run("stepclock up -d")
        .exits(1)
        .says("exited with status 9");
    project.assert_nothing_runs();
}

#[test]
fn ctrl_c_of_a_detaching_up_reaches_the_supervisor() {
    let project = Project::service(json!({"command": PAUSE, "ready": "file:never"}));
    let (gate, up) = (Gate::new(&project), project.start("stepclock up -d"));
    let service = gate.arrival().command;
    up.kill(Signal::INT);
    up.finish().exits(130);
    assert!(!service.is_running());
}

#[test]
fn services_outlive_a_killed_supervisor_go_on_logging_and_are_adopted() {
    let project = pair();
    project.run("stepclock up -d").exits(0);
    project.supervisor().end_with(Signal::KILL);
    project.run("kill -USR1 $(stepclock output app)").exits(0);
    project.until("stepclock logs app | grep poked");
    project
        .run("stepclock restart app")
        .exits(1)
        .says("has no supervisor");

    project.process("db").end_with(Signal::KILL);
    project.until("stepclock plan | grep 'db (Local::Service): it is not running'");
    project
        .run("stepclock up -d")
        .exits(0)
        .says("1 updated, 1 unchanged");
    project.supervisor().end_with(Signal::TERM);
    assert_eq!(
        story(&project),
        "start db, start app, start db, stop app, stop db"
    );
}

#[test]
fn down_stops_what_a_killed_supervisor_left() {
    let project = pair();
    project.run("stepclock up -d").exits(0);
    project.supervisor().end_with(Signal::KILL);
    project.run("stepclock down").exits(0);
    project.assert_nothing_runs();
}

#[test]
fn logs_are_followed_masked_and_escaped() {
    let project = pair();
    project.run("stepclock up -d").exits(0);
    let mut follower = project.start("stepclock logs --follow >&2");
    assert_eq!(follower.read_until("db says"), "db  | db says ***\n");
    project.run("kill -USR1 $(stepclock output db)").exits(0);
    assert!(!follower.read_until("db  | poked").contains('\x1b'));
    project.run("stepclock up -p word=second").exits(0);
    follower.read_until("app says second");
}

#[test]
fn a_command_gets_the_outputs_and_its_status_is_passed_on() {
    let project = pair();
    let ran = project
        .run(r#"stepclock up -- sh -c 'echo $secret $list; sleep 600 & kill -0 $app && exit 7'"#);
    assert_eq!(ran.exits(7).stdout, "hunter22 [1,\"a\"]\n");
    assert_eq!(project.status("app"), "STOPPED");
    project.assert_nothing_runs();

    project
        .run("stepclock up --down -- ./missing")
        .exits(127)
        .says("cannot run");
    assert_eq!(project.status("app"), "none none");
    project.assert_nothing_runs();
}

#[test]
fn a_service_that_fails_during_the_command_makes_the_status_one() {
    let project = pair();
    let failed = "stepclock status | grep db.*FAILED";
    let ran = project.run(&format!(
        "stepclock up -- sh -c 'kill -9 $db; stepclock wait \"cmd:{failed}\"'"
    ));
    ran.exits(1).says("db failed while the command ran");
}

#[test]
fn a_command_leaves_the_services_that_it_did_not_start() {
    let project = pair();
    project
        .run("stepclock up -d && stepclock up -- true")
        .exits(0);
    project.supervisor().end_with(Signal::KILL);
    project.run("stepclock up -- true").exits(0);
    assert_eq!(story(&project), "start db, start app");
}

#[test]
fn a_stack_that_is_not_live_runs_the_command_and_is_deleted_also_after_a_failure() {
    let project = Project::new(
        "resources:
  it: {type: Local::Command, properties: {command: touch made; test ! -e fail, on_delete: rm made}}",
    );
    project.run("stepclock up --down -- test -e made").exits(0);
    assert!(!project.path("made").exists());
    project
        .run("touch fail; stepclock up --down -- touch ran")
        .exits(1);
    assert!(!project.path("made").exists() && !project.path("ran").exists());
}

#[test]
fn a_request_that_times_out_leaves_the_supervisor_at_work() {
    let project = pair();
    let gate = Gate::new(&project);
    project.run("stepclock up -d").exits(0);
    project.write(
        "service.sh",
        format!("{PAUSE}\n{}", project.read("service.sh")),
    );
    let ran = project.run("stepclock up --json -t 2 -p word=second");
    assert_eq!(ran.exits(124).json()["outcome"], "timeout");
    gate.open();
    project.until("stepclock logs app | grep 'says second'");
}

#[test]
fn an_idle_supervisor_and_its_keepers_come_to_rest() {
    let project = pair();
    project.run("stepclock up -d").exits(0);
    let id = project.supervisor().id;
    let threads = format!(
        "for p in {id} $(cat /proc/{id}/task/*/children); do cat /proc/$p/task/*/status; done"
    );
    let switches = format!("$({threads} | grep ctxt_switches)");
    project.until(&format!(
        "before={switches}; sleep 2; [ \"$before\" = \"{switches}\" ]"
    ));
}

#[test]
fn a_reader_that_has_stopped_reading_holds_up_neither_the_supervision_nor_its_end() {
    for has_stderr in [false, true] {
        let (project, clog) = (pair(), Clog::new());
        let mut up = project.shell("exec stepclock up");
        up.stdout(clog.output());
        up.stderr(if has_stderr {
            clog.output()
        } else {
            Stdio::null()
        });
        let mut up = up.spawn().unwrap();
        project.until("stepclock status | grep 'default is CREATE_COMPLETE'");
        project.process("app").end_with(Signal::KILL);
        project.until("stepclock status | grep 'app .*UPDATE_COMPLETE'");
        project.supervisor().end_with(Signal::TERM);
        assert_eq!(up.wait().unwrap().code(), Some(143));
        assert_eq!(
            story(&project),
            "start db, start app, start app, stop app, stop db"
        );
    }
}

#[test]
fn status_gives_the_error_that_ended_a_detached_supervisor() {
    let project = pair();
    project.run("trap '' XFSZ; stepclock up -d").exits(0);
    let (supervisor, size) = (project.supervisor(), Some(4096));
    let limit = Rlimit {
        current: size,
        maximum: size,
    };
    prlimit(Some(supervisor.id), Resource::Fsize, limit).unwrap();
    project.process("app").end_with(Signal::KILL);
    supervisor.await_end();
    for line in ["stepclock status", "stepclock list"] {
        let shown = project.get(line);
        assert!(shown.contains("its supervisor gave up: "), "{shown}");
        assert!(shown.contains("the disk may be full"), "{shown}");
    }

    project.run("stepclock up -d").exits(0);
    project.supervisor().end_with(Signal::KILL);
    assert!(
        project
            .get("stepclock status")
            .contains("its supervisor died")
    );
}

#[test]
fn a_command_is_not_run_if_down_overtakes_its_up() {
    let project = Project::new(
        "resources:
  it: {type: Local::Service, properties: {command: sleep 600}}
  pause: {type: OS::Heat::Delay, depends_on: it, properties: {min_wait: 1h}}",
    );
    let mut up = project.start("stepclock up -- touch ran");
    up.read_until("creating  pause");
    project.run("stepclock down").exits(0);
    up.finish()
        .exits(1)
        .says("a later request has taken the place");
    assert!(!project.path("ran").exists());
}
