//! The integration example, on real PostgreSQL and nginx.

use std::net::TcpStream;

use rustix::process::Signal;
use stepclock_test_support::gate::{Gate, PAUSE, Process};

use crate::project::Project;

/// Leaves a `psql` attached and idle, outside what stepclock may stop, once it has been answered.
fn attach_a_client(project: &Project) -> std::process::Child {
    let url = project.get("stepclock output DATABASE_URL");
    let mut psql = project.shell(&format!("cd /; exec psql -XAt {url}"));
    let piped = std::process::Stdio::piped;
    let mut psql = psql.stdin(piped()).stdout(piped()).spawn().unwrap();
    std::io::Write::write_all(psql.stdin.as_mut().unwrap(), b"select 1;\n").unwrap();
    std::io::Read::read_exact(psql.stdout.as_mut().unwrap(), &mut [0; 2]).unwrap();
    psql
}

#[track_caller]
fn assert_nothing_is_left(project: &Project) {
    project.assert_nothing_runs();
    // PostgreSQL removes it only when it shuts down in good order.
    assert!(!project.path("var/db/postmaster.pid").exists());
    for output in ["URL", "DATABASE_URL"] {
        let url = project.get(&format!("stepclock output {output}"));
        let address = url.split(['/', '@']).find(|part| part.starts_with("127."));
        assert!(TcpStream::connect(address.unwrap()).is_err(), "{url}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and nginx"]
fn two_copies_run_their_tests_side_by_side_and_return_their_status() {
    let copies = [0, 5].map(|status| (Project::example("integration"), status));
    let mut running = copies.each_ref().map(|(project, status)| {
        let line = format!(
            "stepclock up -- sh -c 'echo testing >&2; {PAUSE}; ./test.sh && exit {status}'"
        );
        (Gate::new(project), project.start(&line))
    });
    for (_, up) in &mut running {
        up.read_until("testing");
    }
    for ((project, status), (gate, up)) in copies.iter().zip(running) {
        gate.open();
        assert_eq!(up.finish().exits(*status).stdout.lines().count(), 3);
        assert_nothing_is_left(project);
    }
}

#[test]
#[ignore = "needs PostgreSQL and nginx"]
fn ctrl_c_with_an_idle_client_attached_leaves_nothing_and_the_stack_comes_up_again() {
    let project = Project::example("integration");
    let gate = Gate::new(&project);
    let up = project.start(&format!("stepclock up -- sh -c '{PAUSE}'"));
    let test = gate.arrival().command;
    let mut client = attach_a_client(&project);
    up.kill(Signal::INT);
    up.finish().exits(130);
    assert!(!test.is_running());
    assert_nothing_is_left(&project);
    drop(client.stdin.take());
    client.wait().unwrap();

    let again = project.run("stepclock up --down -- ./test.sh");
    again.exits(0).never_says("updating  migrate");
    assert!(!project.path("var").exists());
    project.assert_nothing_runs();
}

#[test]
#[ignore = "needs PostgreSQL and nginx"]
fn a_broken_migration_shows_the_sql_error_and_starts_no_worker() {
    let project = Project::example("integration");
    project.write("migrate.sql", "create tabel greetings;");
    let ran = project.run("stepclock up -- ./test.sh");
    ran.exits(1)
        .says("syntax error at or near \"tabel\"")
        .never_says("workers");
    project.assert_nothing_runs();
}

#[test]
#[ignore = "needs PostgreSQL and nginx"]
fn nginx_follows_a_worker_that_restarts_on_a_new_port() {
    let project = Project::example("integration");
    project.run("stepclock up -d").exits(0);
    let (proxy, before) = (project.process("proxy_pid"), project.read("var/nginx.conf"));
    let workers = project.run("stepclock output worker_pids").json();
    Process::new(&workers[1].to_string()).end_with(Signal::KILL);

    let three_requests = "U=$(stepclock output URL); curl -fsS $U $U $U";
    project.until(&format!("{three_requests} | grep '^workers/1 '"));
    let after = project.read("var/nginx.conf");
    let changed = after.lines().filter(|line| !before.contains(line));
    assert!(matches!(Vec::from_iter(changed)[..], [line] if line.ends_with("workers/1")));
    assert!(proxy.is_running());
}

#[test]
#[ignore = "needs PostgreSQL and nginx"]
fn the_stack_survives_a_bad_day() {
    let project = Project::example("integration");
    let ran = project.run("./bad-day.sh");
    assert_eq!(ran.exits(0).stdout.matches("ok: ").count(), 8, "{ran:?}");
    assert!(
        ran.stdout
            .contains("UPDATE_UNKNOWN: outcome unknown: its keeper died and left no record")
    );
    project.assert_nothing_runs();
}
