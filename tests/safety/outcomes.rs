//! A command's outcome is known, or is said to be unknown.

use rustix::process::Signal;
use stepclock_test_support::gate::{Gate, PAUSE};

use crate::project::{Project, command, file, service};

#[test]
#[ignore = "needs strace, and the right to attach it"]
fn no_command_runs_twice_whichever_system_call_fails() {
    let calls = "openat mkdir mknodat rename fsync statx getdents64 pipe2 epoll_ctl clone3 \
        pidfd_open readlink ftruncate waitid";
    let mut injected = 0;
    for (place, call) in calls.split(' ').enumerate() {
        for nth in 1..=10 {
            let error = ["EIO", "EMFILE", "ENOMEM"][(place + nth) % 3];
            if !up_with_fault(&format!("{call}:error={error}:when={nth}")) {
                break;
            }
            injected += 1;
        }
    }
    assert!(injected > 30, "only {injected} faults were injected");
}

/// Fails the nth such call of each thread and keeper. Says whether there was one.
fn up_with_fault(fault: &str) -> bool {
    let it = "it: {type: Local::Command, depends_on: first, properties: \
        {command: 'echo ran >>runs', retry: {times: 3, delay: 10ms}}}";
    let first = command("first", "command: '. ./pause', repeatable: true");
    let project = Project::new(&format!("{first} {it}"));
    project.write("pause", PAUSE);
    let gate = Gate::new(&project);
    let up = project.start("sh -c 'echo $$ >pid; exec stepclock up -t 10 --grace 2'");
    gate.arrival();
    let attach = format!("strace -f -o trace -e inject={fault} -p $(cat pid)");
    let mut strace = project.start(&attach);
    strace.read_until("attached");
    gate.open();
    let first_up = up.finish();
    strace.kill(Signal::TERM);
    strace.finish();

    project.write("pause", "");
    let second_up = project.run("stepclock up -t 30");
    let runs = project.read("runs").lines().count();
    let said = format!("{fault}:\n{}{}", first_up.stderr, second_up.stderr);
    assert!(runs <= 1, "{said}");
    match second_up.code {
        Some(0) => assert_eq!(runs, 1, "{said}"),
        _ => assert!(second_up.stderr.contains("stepclock resolve"), "{said}"),
    }
    project.read("trace").contains("INJECTED")
}

#[test]
fn commands_wait_their_turn_under_a_low_limit_on_open_files() {
    let each = |number| {
        command(
            &format!("c{number}"),
            "command: 'echo $STEPCLOCK_RUN >>runs'",
        )
    };
    let project = Project::new(&String::from_iter((0..80).map(each)));
    project.run("ulimit -n 80; stepclock up -q").exits(0);
    assert_eq!(project.get("sort -u runs | wc -l; wc -l <runs"), "80\n80");
}

#[test]
fn every_kind_of_child_has_the_original_limit_and_the_same_variables() {
    let line = "'echo $(ulimit -Sn) ${STEPCLOCK_EXE##*/} >>runs'";
    let probe = line.replacen('\'', "'cmd:", 1);
    let project = Project::new(&format!(
        "{} {} p: {{type: Local::Probe, properties: {{target: {probe}}}}}",
        command("c", &format!("command: {line}")),
        file(
            "f",
            &format!("path: f, content: x, check: {line}, on_change: {line}")
        ),
    ));
    assert_eq!(
        project.get("ulimit -Sn 200; stepclock up -q -- sh -c 'ulimit -Sn'"),
        "200"
    );
    assert_eq!(project.read("runs"), "200 stepclock\n".repeat(4));
}

#[test]
fn a_check_an_on_change_and_a_probe_are_stopped_when_up_is_killed() {
    for resource in [
        file("f", "path: f, content: x, check: '. ./pause'"),
        file("f", "path: f, content: x, on_change: '. ./pause'"),
        "p: {type: Local::Probe, properties: {target: 'cmd:. ./pause'}}".into(),
    ] {
        let project = Project::new(&resource);
        project.write("pause", PAUSE);
        let gate = Gate::new(&project);
        let up = project.start("stepclock up");
        let arrival = gate.arrival();
        up.kill(Signal::KILL);
        arrival.command.await_end();
        project.write("pause", "");
    }
}

#[test]
#[ignore = "needs root, and unshare from util-linux"]
fn a_full_disk_loses_no_result_however_long() {
    for bytes in [10, 100_000] {
        let line = format!("cat /dev/zero >disk/fill; echo ran >>runs; yes | head -c {bytes}");
        let project = Project::new(&command("it", &format!("command: '{line}'")));
        let script = "mkdir disk; mount -t tmpfs -o size=4m tmpfs disk || exit 9
            export STEPCLOCK_STATE=disk/state
            stepclock up -q -t 3 --grace 1; rm disk/fill; stepclock up -q";
        project.write("script", script);
        project.run("unshare -m sh script").exits(0);
        assert_eq!(project.read("runs"), "ran\n");
    }
}

#[test]
fn a_service_that_cannot_run_or_will_not_be_restarted_fails_the_up() {
    for (properties, words) in [
        ("command: no-such-program --serve", "status 127"),
        ("command: exit 3, restart: never", "status 3"),
    ] {
        let project = Project::new(&service("it", properties));
        project.run("stepclock up -d").exits(1).says(words);
    }
}

#[test]
#[ignore = "needs root"]
fn another_user_can_open_its_standard_streams() {
    let line = "cat /dev/stdin >/dev/stdout && echo two >/dev/stderr";
    let properties = format!("user: nobody, cwd: /, stdin: \"one\\n\", command: '{line}'");
    let project = Project::new(&command("it", &properties));
    assert_eq!(
        project.get("stepclock up -q && stepclock logs it | sort"),
        "one\ntwo"
    );
}

#[test]
fn a_complete_run_removes_the_folder_that_a_crash_left_of_a_deleted_resource() {
    let project = Project::new(&command("it", "command: 'true'"));
    let crash =
        "cd .stepclock; mkdir -p deleting/default resources/gone; touch deleting/default/gone";
    project.get(&format!("stepclock up -q; ({crash}); stepclock up -q"));
    assert_eq!(
        project.get("ls .stepclock/resources | wc -l; ls .stepclock/deleting/default"),
        "1"
    );
}
