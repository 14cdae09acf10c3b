//! A state of format 2, with a history, exports, an import and a service that was stopped by hand.
//!
//! In `/srv/shop`, `format-2/network.yaml` was brought up with `--name network -p key=hunter2`. A
//! supervisor then ran `format-2/stack.yaml` with `-p zone=east`, and `release` at 1 and 2. After
//! `stop worker` the supervisor was killed, and then `app`. The log and the plan, which is for
//! `-p release=3`, belong to the state in SQLite.

use std::fs;

use serde_json::{Value, json};
use stepclock_test_support::postgres::Server;
use stepclock_test_support::sandbox::Sandbox;

use crate::{as_if_made_in, restore_postgres, restore_sqlite};

/// The stacks' folder as it was left, and the dump as if it had been made there.
fn shop(dump: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", include_str!("format-2/stack.yaml"));
    let dump = as_if_made_in(&sandbox, dump);
    (sandbox, dump)
}

fn shop_on_sqlite() -> Sandbox {
    let (sandbox, dump) = shop(include_str!("format-2/sqlite.sql"));
    restore_sqlite(&sandbox, dump);
    sandbox
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    let rows = rows.as_array().unwrap();
    rows.iter().map(|row| &row[key]).collect()
}

fn carry_on(sandbox: &Sandbox, variables: &str) {
    let run = |line: &str| sandbox.run(&format!("{variables} stepclock {line}"));
    let history = run("history --json").exits(0).json();
    assert_eq!(column(&history["requests"], "created"), [3, 0]);
    assert_eq!(column(&history["requests"], "updated"), [0, 1]);
    assert_eq!(run("output key").exits(0).stdout, "***\n");
    run("down --name network")
        .exits(1)
        .says("is in use by stack \"default\"");
    run("plan -p zone=west").says("\"zone\" is immutable");

    run("start app").exits(0);
    let services = run("ps --json").exits(0).json();
    assert_eq!(column(&services, "state"), ["running", "stopped"]);
    run("rollback").exits(0);
    assert_eq!(sandbox.read("runs"), "installed 1\n");
    assert_eq!(
        run("output --reveal --json").exits(0).json(),
        json!({"subnet": "10.1.0.0/24", "key": "hunter2"})
    );

    run("down").exits(0);
    run("down --name network").exits(0);
}

#[test]
fn format_2_on_sqlite_opens_and_carries_on() {
    carry_on(&shop_on_sqlite(), "");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn format_2_on_postgresql_opens_and_carries_on() {
    let (sandbox, dump) = shop(include_str!("format-2/postgres.sql"));
    // The killed supervisor's lease has run out, whatever this machine's clock says.
    let dump = dump.replace("'2027-01-01 10:45:58.876413+00'", "'epoch'");
    let server = Server::start();
    let variables = restore_postgres(
        &server,
        &sandbox,
        &dump,
        "e64dbbf8-04f8-4f45-a3c3-d966c7094aa8",
        "e79404360015dcbb52f63c96e114e088",
    );
    carry_on(&sandbox, &variables);
}

#[test]
fn a_saved_plan_of_version_1_is_carried_out() {
    let sandbox = shop_on_sqlite();
    sandbox.write("plan.json", include_str!("format-2/plan.json"));
    sandbox
        .run("stepclock up --once --plan plan.json -p release=3")
        .exits(0);
    assert_eq!(sandbox.read("runs"), "installed 3\n");
}

#[test]
fn a_log_with_an_index_keeps_its_times_and_events() {
    let sandbox = shop_on_sqlite();
    let logs = ".stepclock/logs/default";
    fs::create_dir_all(sandbox.path(logs)).unwrap();
    sandbox.write(
        &format!("{logs}/app.log"),
        include_bytes!("format-2/app.log"),
    );
    sandbox.write(
        &format!("{logs}/app.log.times"),
        include_bytes!("format-2/app.log.times"),
    );
    assert_eq!(
        sandbox.run("stepclock logs app -t").exits(0).stdout,
        "2027-01-01T10:45:40.800Z --- started ---\n\
         2027-01-01T10:45:40.802Z serving\n\
         2027-01-01T10:45:41.815Z --- killed by SIGTERM ---\n"
    );
}
