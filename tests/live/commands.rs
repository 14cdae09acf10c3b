//! `ps`, `stop`, `start` and `exec`, and the properties that start and stop a service.

use rustix::process::Signal;
use serde_json::json;

use crate::project::Project;

const TIERS: &str = "
resources:
  db:
    type: Local::Service
    properties:
      script: trap 'echo db >>stops; exit' TERM; echo up; sleep 600 & wait
      ready: log:up
  setup: {type: Local::Command, depends_on: db, properties: {command: echo ran >>runs}}
  workers:
    type: OS::Heat::ResourceGroup
    depends_on: setup
    properties:
      count: 2
      resource_def:
        type: Local::Service
        properties:
          script: trap 'echo worker >>stops; exit' TERM; echo up; sleep 600 & wait
          ready: log:up
          env: {NUMBER: '%index%'}
";

const ALL_RUN: &str = "db=running workers/0=running workers/1=running";

fn up(stack: &str) -> Project {
    let project = Project::new(stack);
    project.run("stepclock up -d").exits(0);
    project
}

#[test]
fn ps_counts_the_restarts_of_a_service_that_was_killed_twice() {
    let project = up(TIERS);
    for restarts in 1..=2 {
        project.process_of("db").end_with(Signal::KILL);
        project.until(&format!(
            "stepclock ps db | grep -qE 'running .* {restarts} +killed'"
        ));
    }
    let db = project.ps("db");
    assert_eq!(db["last_exit"], "killed by SIGKILL");
    assert!(db["uptime"].is_number() && project.process_of("db").is_running());
    assert_eq!(
        project
            .run("stepclock ps --json workers")
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn ps_does_not_call_a_service_running_that_died_after_its_supervisor() {
    let project = up(TIERS);
    project.supervisor().end_with(Signal::KILL);
    project.process_of("db").end_with(Signal::KILL);
    project.until_state("db", "failed");
    let db = project.ps("db");
    assert!(
        db["pid"].is_null() && db["last_exit"] == "killed by SIGKILL",
        "{db}"
    );
    project.run("stepclock start db").exits(0);
    assert_eq!(project.states(), ALL_RUN);
}

#[test]
fn a_stopped_service_stays_so_through_a_crash_until_start_or_up() {
    let project = up(TIERS);
    project
        .run("stepclock stop workers")
        .exits(0)
        .says("stopped  workers/1");
    project.supervisor().end_with(Signal::KILL);
    project
        .run("stepclock start workers/1")
        .exits(0)
        .says("a supervisor stays");
    assert_eq!(
        project.states(),
        "db=running workers/0=stopped workers/1=running"
    );
    project.run("stepclock up").exits(0);
    assert_eq!(project.states(), ALL_RUN);
    assert_eq!(project.read("runs"), "ran\n");
}

#[test]
fn stop_ends_the_supervisor_in_reverse_order_and_start_reads_no_stack_file() {
    let project = Project::new(TIERS);
    let mut foreground = project.start("stepclock up");
    foreground.read_until("supervising");
    project.run("stepclock stop").exits(0);
    foreground.finish().exits(0).says("starts the stack again");
    assert_eq!(project.read("stops"), "worker\nworker\ndb\n");
    let status = project.run("stepclock status --json").json();
    assert!(
        status["holder"].is_null() && status["status"] == "STOPPED",
        "{status}"
    );
    project.assert_nothing_runs();
    project.run("stepclock stop").exits(0);

    project.write("stack.yaml", "not: [yaml");
    project.run("stepclock start workers/0").exits(0);
    assert_eq!(
        project.states(),
        "db=running workers/0=running workers/1=stopped"
    );
    project.run("stepclock start").exits(0);
    assert_eq!(project.states(), ALL_RUN);
    assert_eq!(project.get("stepclock history | grep -c up"), "1");
}

#[test]
fn stop_needs_no_supervisor() {
    let project = up(TIERS);
    project.supervisor().end_with(Signal::KILL);
    project.run("stepclock stop workers/1").exits(0);
    assert_eq!(
        project.states(),
        "db=running workers/0=running workers/1=stopped"
    );
    project.run("stepclock stop").exits(0);
    project.assert_nothing_runs();
    assert_eq!(
        project.get("stepclock status | head -1"),
        "default is STOPPED"
    );
}

#[test]
fn stop_ends_an_up_that_waits() {
    let waits = "  never: {type: Local::Probe, depends_on: workers, properties: {target: 'file:never', timeout: 0}}\n";
    let project = Project::new(&format!("{TIERS}{waits}"));
    let mut waiting = project.start("stepclock up");
    waiting.read_until("never");
    project.run("stepclock stop").exits(0);
    assert_ne!(
        waiting.finish().says("`stepclock stop` was run").code,
        Some(0)
    );
    project.assert_nothing_runs();
    project
        .run("stepclock start")
        .exits(1)
        .says("`stepclock up` starts its services");
}

#[test]
fn a_start_that_fails_says_why_and_exits_with_1() {
    let project = up(&TIERS.replacen("script: ", "script: test -e broken && exit 7; ", 1));
    project
        .run("stepclock stop db workers && touch broken")
        .exits(0);
    let failed = project.run("stepclock start workers");
    failed
        .exits(1)
        .says("db is failed")
        .says("status 7")
        .says("workers/0 is stopped");
    project.run("stepclock stop db").exits(0);
    assert_eq!(project.ps("db")["state"], "stopped");
}

#[test]
fn restart_takes_a_group() {
    let project = up(TIERS);
    project
        .run("stepclock restart workers")
        .exits(0)
        .says("workers/0")
        .says("workers/1");
    assert_eq!(project.read("stops"), "worker\nworker\n");
}

#[test]
fn a_name_that_is_no_service_gets_a_suggestion_and_stops_nothing() {
    let project = up(TIERS);
    for line in [
        "ps worker",
        "stop db worker",
        "start worker",
        "restart worker",
        "exec worker -- true",
        "logs db worker",
    ] {
        let ran = project.run(&format!("stepclock {line}"));
        ran.exits(1).says(r#"did you mean "workers"?"#);
    }
    project
        .run("stepclock stop setup")
        .exits(1)
        .says("which is no service");
    assert_eq!(project.states(), ALL_RUN);
}

#[test]
fn exec_has_the_surroundings_of_the_resource_and_the_status_of_the_command() {
    let project = Project::service(json!({
        "command": "sleep 600", "cwd": "inner", "env": {"A": "env"}, "env_file": "vars",
    }));
    project.write("vars", "A=file\nB=file\n");
    project.run("mkdir inner && stepclock up -d").exits(0);
    let line = r#"cd / && echo in | stepclock exec -f "$OLDPWD/stack.yaml" it -- sh -c 'echo $A $B ${PWD##*/} $(cat); exit 9'"#;
    assert_eq!(project.run(line).exits(9).stdout, "env file inner in\n");
    project
        .run("stepclock exec it -- no-such-program")
        .exits(127)
        .says("no such program");
    assert_eq!(up(TIERS).get("stepclock exec workers printenv NUMBER"), "0");
}

#[test]
fn a_log_target_is_met_only_by_this_start_on_either_stream_and_through_colours() {
    let script = r"test -e quiet || printf 'now \033[32mready\033[0m' >&2; exec sleep 600";
    let project =
        Project::service(json!({"script": script, "ready": "log:now ready", "ready_timeout": 60}));
    project.run("stepclock up -d && touch quiet").exits(0);
    project.get("sed -i 's/:60\\b/:0.3/' stack.yaml");
    project
        .run("stepclock up")
        .exits(1)
        .says("log:now ready (not printed yet)");
    project
        .run("stepclock wait log:ready")
        .exits(2)
        .says("only the `ready` of a service");
}

#[test]
fn a_service_that_ends_at_once_gets_a_hint_and_the_cure_works() {
    let project = Project::service(json!({"command": "cat", "ready": "log:never"}));
    project
        .run("stepclock up -d")
        .exits(1)
        .says("`stdin_open: true`");
    let project = Project::service(json!({"command": "cat"}));
    project.run("stepclock up -d").exits(0);
    project.until("stepclock ps | grep -q 'stopped .*stdin_open'");

    let script = "timeout 0.2 cat; echo status $?; exec sleep 600";
    let cured =
        Project::service(json!({"script": script, "stdin_open": true, "ready": "log:status 124"}));
    cured.run("stepclock up -d").exits(0);
}

#[test]
fn a_service_that_puts_itself_in_the_background_fails_with_a_hint() {
    for command in ["sleep 600 &", "setsid -f sleep 600"] {
        let project = Project::service(json!({"command": command, "ready": "file:never"}));
        project
            .run("stepclock up -d")
            .exits(1)
            .says("must stay in the foreground");
        project.assert_nothing_runs();
    }
}

#[test]
fn a_stop_command_replaces_the_signal_unless_it_fails() {
    let script =
        "trap 'echo USR1; exit' USR1; trap 'echo TERM; exit' TERM; echo up; sleep 600 & wait";
    for (stop_command, logged) in [
        ("echo $WORD; kill -USR1 $STEPCLOCK_PID", "up\nbye\nUSR1"),
        (
            "exit 3",
            "up\nstepclock: stop_command: exited with status 3\nTERM",
        ),
    ] {
        let project = Project::service(json!({
            "script": script, "ready": "log:up", "stop_command": stop_command, "env": {"WORD": "bye"},
        }));
        project.run("stepclock up -d && stepclock stop").exits(0);
        let mut lines = Vec::from_iter(project.get("stepclock logs it").lines().map(String::from));
        let mut expected = Vec::from_iter(logged.lines());
        lines.sort();
        expected.sort();
        assert_eq!(lines, expected);
    }
}

#[test]
fn a_stop_command_that_hangs_leaves_nothing_after_the_stop_timeout() {
    let project = Project::service(
        json!({"command": "sleep 600", "stop_command": "sleep 601", "stop_timeout": 0.2}),
    );
    project.run("stepclock up -d && stepclock stop").exits(0);
    project.assert_nothing_runs();
    assert!(
        project
            .get("stepclock logs it")
            .contains("did not end within stop_timeout")
    );
}

#[test]
#[ignore = "needs root"]
fn a_user_can_have_a_group_and_numbers_need_no_names() {
    for (user, ids) in [
        ("nobody:daemon", "65534 1 1"),
        ("4321:8765", "4321 8765 8765"),
        ("root:1", "0 1 1"),
    ] {
        let script = "echo $(id -u) $(id -g) $(id -G); exec sleep 600";
        let project =
            Project::service(json!({"script": script, "user": user, "cwd": "/", "ready": "log: "}));
        project.run("stepclock up -d").exits(0);
        assert_eq!(project.get("stepclock logs it"), ids);
        assert_eq!(
            project.get("stepclock exec it -- sh -c 'echo $(id -u) $(id -g) $(id -G)'"),
            ids
        );
    }
    let project = Project::service(json!({"command": "sleep 600", "user": "nobody:no-such"}));
    project
        .run("stepclock up -d")
        .exits(1)
        .says(r#"there is no group "no-such""#);
}

#[test]
fn a_service_that_fails_its_liveness_checks_is_unhealthy_and_then_restarted() {
    let script = "touch alive; echo up; exec sleep 600";
    let liveness = |failures| json!({"target": "cmd:test -e $FLAG", "interval": 0.05, "timeout": 30, "failures": failures});
    let service = |failures| {
        let project = Project::service(json!({
            "script": script, "ready": "log:up", "liveness": liveness(failures), "env": {"FLAG": "alive"},
        }));
        project.run("stepclock up -d").exits(0);
        project
    };

    let patient = service(1_000_000);
    patient.get("rm alive");
    patient.until("stepclock ps | grep -q 'unhealthy .*failed liveness check'");
    patient.write("alive", "");
    patient.until_state("it", "running");
    assert_eq!(patient.ps("it")["restarts"], 0);

    let strict = service(2);
    let first = strict.process_of("it");
    strict.get("rm alive");
    strict.until("stepclock ps | grep -qE 'running .* 1 +failed its liveness checks'");
    assert!(!first.is_running());
}

#[test]
fn start_refuses_a_service_whose_command_has_failed() {
    let project = up(&TIERS.replace("echo ran >>runs", "test ! -e broken, inputs: stack.yaml"));
    project
        .run("stepclock stop && touch broken && echo >>stack.yaml")
        .exits(0);
    project.run("stepclock up -d").exits(1);
    for names in ["", "workers"] {
        project
            .run(&format!("stepclock start {names}"))
            .exits(1)
            .says("setup is UPDATE_FAILED");
    }
    project.run("stepclock start db").exits(0);
    assert_eq!(
        project.states(),
        "db=running workers/0=stopped workers/1=stopped"
    );
}

#[test]
fn start_gives_a_service_the_attributes_that_others_have_now() {
    let project = up("
resources:
  db: {type: Local::Service, properties: {command: 'echo up; exec sleep 600', ready: 'log:up'}}
  api:
    type: Local::Service
    properties:
      script: echo $DB >>seen; echo up; exec sleep 600
      ready: log:up
      env: {DB: {get_attr: [db, pid]}}
");
    for before in [
        "stepclock stop",
        "stepclock stop api && stepclock restart db",
    ] {
        project
            .run(&format!("{before} && rm seen && stepclock start api"))
            .exits(0);
        assert_eq!(project.get("cat seen"), project.ps("db")["pid"].to_string());
    }
}

#[test]
fn a_start_that_never_gets_ready_says_so_and_gives_way_to_stop_and_down() {
    let script = "test -e slow || echo up; exec sleep 600";
    for (ending, states) in [
        ("stop it", "it=stopped"),
        ("stop", "it=stopped"),
        ("down", ""),
    ] {
        let project =
            Project::service(json!({"script": script, "ready": "log:up", "ready_timeout": 0}));
        project
            .run("stepclock up -d && stepclock stop it && touch slow")
            .exits(0);
        project.run("stepclock start it >said 2>&1 &").exits(0);
        project.until("grep -q 'waiting  *for it' said");
        let process = project.process_of("it");
        project.run(&format!("stepclock {ending}")).exits(0);
        assert!(!process.is_running());
        assert_eq!(project.states(), states);
    }
}

#[test]
fn a_down_that_fails_names_a_stopped_service_that_the_delete_may_need() {
    let sandbox = stepclock_test_support::sandbox::Sandbox::new();
    sandbox.write(
        "stack.yaml",
        "resources:
  db: {type: Local::Service, properties: {command: sleep 600}}
  table: {type: Local::Command, depends_on: db, properties: {command: 'true', on_delete: 'false'}}",
    );
    sandbox
        .run("stepclock up --once && stepclock down")
        .exits(1)
        .says("db is stopped; if a delete needs it");
}
