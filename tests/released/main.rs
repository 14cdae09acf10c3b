//! States that a released version wrote, as SQL. Each must go on opening, so never edit one.
//!
//! Format 1 is `stack.yaml` in `/srv/shop`, after `up -p password=hunter2`, one signal and Ctrl-C.
//! [`supervised`] has a second state of that format, and [`history`] has one of format 2.

mod history;
mod json;
mod supervised;

use std::fs;

use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use stepclock_test_support::postgres::{Server, succeed};
use stepclock_test_support::sandbox::Sandbox;

/// What was random in a state.
struct Drawn {
    word: &'static str,
    port: u16,
    token: &'static str,
}

/// The stack's folder as it was left, and the dump as if it had been made there.
fn shop(dump: &str, drawn: &Drawn) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", include_str!("format-1/stack.yaml"));
    sandbox.write("app.conf", format!("port={}", drawn.port));
    let dump = as_if_made_in(&sandbox, dump);
    (sandbox, dump)
}

fn as_if_made_in(sandbox: &Sandbox, dump: &str) -> String {
    let folder = sandbox.path(".").canonicalize().unwrap();
    dump.replace("/srv/shop", folder.to_str().unwrap())
}

/// Restores the dump, and the folder by which this machine is the stacks' `home` in the database
/// with that `identity`. Gives the variables that lead to both.
fn restore_postgres(
    server: &Server,
    sandbox: &Sandbox,
    dump: &str,
    identity: &str,
    home: &str,
) -> String {
    succeed(server.psql().args(["-c", dump]));
    let folder = format!("machine/{identity}");
    fs::create_dir_all(sandbox.path(&folder)).unwrap();
    sandbox.write(&format!("{folder}/home"), home);
    format!("STEPCLOCK_STATE={} STEPCLOCK_FOLDER=machine", server.url())
}

fn restore_sqlite(sandbox: &Sandbox, dump: String) {
    fs::create_dir(sandbox.path(".stepclock")).unwrap();
    let options = SqliteConnectOptions::new().filename(sandbox.path(".stepclock/state.db"));
    async_io::block_on(async {
        let mut database = options.create_if_missing(true).connect().await?;
        let restore = sqlx::raw_sql(AssertSqlSafe(dump));
        restore.execute(&mut database).await?;
        database.close().await
    })
    .unwrap();
}

fn carry_on(sandbox: &Sandbox, variables: &str, drawn: &Drawn) {
    let run = |line: &str| sandbox.run(&format!("{variables} stepclock {line}"));
    let status = run("status --json").exits(0).json();
    let of = |name: &str| &status["resources"][name]["status"];
    assert_eq!(status["resources"].as_object().unwrap().len(), 11);
    assert_eq!(
        [of("install"), of("names/1"), of("app"), of("all_up")],
        [
            "CREATE_COMPLETE",
            "CREATE_COMPLETE",
            "STOPPED",
            "CREATE_INTERRUPTED"
        ]
    );
    assert_eq!(run("output word").exits(0).stdout, "***\n");

    // The stored port may be another program's by now.
    let up = "up --once --listen 127.0.0.1:0 -p machines=1";
    run("rollback").exits(1).says("nothing to go back to");
    run(&format!("{up} --rollback"))
        .exits(1)
        .says("stepclock resolve migrate")
        .says("nothing to go back to");
    run("resolve migrate --done").exits(0);
    run(up).exits(0);
    let mut outputs: Value = run("output --reveal --json").exits(0).json();
    let url = outputs.as_object_mut().unwrap().remove("url").unwrap();
    assert!(url.as_str().unwrap().ends_with(drawn.token));
    let expected = json!({
        "word": drawn.word,
        "port": drawn.port,
        "names": ["web-0", "web-1"],
        "version": 7,
        "data": r#"{"web-0": "10.0.0.7"}"#,
    });
    assert_eq!(outputs, expected);

    run("down").exits(0);
    assert_eq!(sandbox.read("runs"), "removed with hunter2\n");
    assert!(!sandbox.path("app.conf").exists());
}

#[test]
fn format_1_on_sqlite_opens_and_carries_on() {
    let drawn = Drawn {
        word: "bNJPPk5l",
        port: 45673,
        token: "e5c8bfb7cd4cf88f72872b8e42ed9f33",
    };
    let (sandbox, dump) = shop(include_str!("format-1/sqlite.sql"), &drawn);
    restore_sqlite(&sandbox, dump);
    carry_on(&sandbox, "", &drawn);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn format_1_on_postgresql_opens_and_carries_on() {
    let drawn = Drawn {
        word: "jjjYeWWb",
        port: 60849,
        token: "ae3dc4c7fcda7309cfaed2db88387958",
    };
    let (sandbox, dump) = shop(include_str!("format-1/postgres.sql"), &drawn);
    let server = Server::start();
    let variables = restore_postgres(
        &server,
        &sandbox,
        &dump,
        "8aaa667a-fcda-4d71-a22c-57da447ac39b",
        "e8c05bd4cde69e8f3d74c4af41cfc84d",
    );
    carry_on(&sandbox, &variables, &drawn);
}
