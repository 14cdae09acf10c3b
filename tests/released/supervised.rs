//! A state of format 1 with a row in every table, left by a supervisor that was killed.
//!
//! The supervisor ran `format-1/supervised/stack.yaml` in `/srv/shop` with `round` at 1, 2 and 3,
//! under `--keep-going`. A file called `broken` made its commands fail from round 2 on. Round 3 was
//! under way, with `resolve migrate --done` and `restart app` waiting for it to end.

use std::fs;
use std::net::TcpListener;
use std::time::UNIX_EPOCH;

use stepclock::{Clock, SystemClock};
use stepclock_test_support::postgres::Server;
use stepclock_test_support::sandbox::Sandbox;

use crate::{as_if_made_in, restore_postgres, restore_sqlite};

/// The stack's folder as it was left, less `broken`, and the dump as if it had been made there.
fn shop(dump: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("parts")).unwrap();
    sandbox.write("stack.yaml", include_str!("format-1/supervised/stack.yaml"));
    sandbox.write("site.yaml", include_str!("format-1/supervised/site.yaml"));
    sandbox.write(
        "parts/part.yaml",
        include_str!("format-1/supervised/parts/part.yaml"),
    );
    sandbox.write("app.conf", "round=3");
    let dump = as_if_made_in(&sandbox, dump);
    (sandbox, as_if_begun_now(&dump))
}

/// Gives each unfinished action the present as its start, so that the wait has not timed out.
fn as_if_begun_now(dump: &str) -> String {
    let key = r#""began":"#;
    let now = SystemClock
        .wall_time()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_micros();
    let mut pieces = dump.split(key);
    let mut shifted = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|it: char| it.is_ascii_digit());
        shifted += &format!("{key}{now}{rest}");
    }
    shifted
}

fn carry_on(sandbox: &Sandbox, variables: &str, token: &str) {
    let command = |line: &str| format!("env {variables} stepclock {line}");
    let status = sandbox.run(&command("status --json")).exits(0).json();
    assert_eq!(status["status"], "UPDATE_INTERRUPTED");
    assert_eq!(
        status["resources"]["config"]["reason"],
        "on_change exited with status 1"
    );

    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let given = "-e site.yaml -p round=3 -p password=swordfish";
    let mut up = sandbox.start(&command(&format!(
        "up -v --once --reset {given} --listen {address}"
    )));
    // The stored success has been withdrawn, and the stored failure has been cleared.
    up.read_until("0 of 1 received");
    let status = sandbox.run(&command("status --json")).exits(0).json();
    assert_eq!(status["resources"]["migrate"]["status"], "UPDATE_COMPLETE");
    let signal = format!("signal http://{address}/v1/signal/{token} --id boot");
    sandbox.run(&command(&signal)).exits(0);
    up.finish().exits(0);
    // The pending `on_change` has run, and the resolved command has not.
    assert_eq!(sandbox.read("runs"), "built\n");
    sandbox.run(&command("down")).exits(0);
}

#[test]
fn on_sqlite_its_pending_hook_and_its_resolution_are_carried_out() {
    let (sandbox, dump) = shop(include_str!("format-1/supervised/sqlite.sql"));
    restore_sqlite(&sandbox, dump);
    carry_on(&sandbox, "", "c11c61d30f10b08e20d1db6b5de09303");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_its_pending_hook_and_its_resolution_are_carried_out() {
    let (sandbox, dump) = shop(include_str!("format-1/supervised/postgres.sql"));
    let server = Server::start();
    let variables = restore_postgres(
        &server,
        &sandbox,
        &dump,
        "8643ab31-6c34-4199-ba4a-0de632fd9fe8",
        "97105f74970b38bd36c39bbf19f7c86c",
    );
    carry_on(&sandbox, &variables, "51bd62cdd0a9e2e8cdf688a162f09ac5");
    let stacks = sandbox.run(&format!("{variables} stepclock status --name queued"));
    assert!(stacks.stdout.contains("waiting for a worker"));
}
