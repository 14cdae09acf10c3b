//! The examples that use wait conditions.

use std::path::Path;
use std::process::Command;

use stepclock_test_support::sandbox::{Ran, Running, steady};

fn run(example: &str, arguments: &[&str]) -> Ran {
    let binary = Path::new(env!("CARGO_BIN_EXE_stepclock"));
    let path = binary.with_file_name("examples").join(example);
    assert!(
        path.exists(),
        "plain `cargo test` builds the examples; so does `cargo build --examples`"
    );
    let mut command = Command::new(path);
    command.args(arguments);
    Running::new(command).finish()
}

#[test]
fn three_workers_report_and_their_data_is_printed() {
    let expected = "\
listening on 127.0.0.1:PORT
0 of 3 received
1 of 3 received
2 of 3 received
worker-1: \"10.0.0.1\"
worker-2: \"10.0.0.2\"
worker-3: \"10.0.0.3\"
";
    assert_eq!(
        steady(&run("wait_condition", &[]).exits(0).stdout),
        expected
    );
}

#[test]
fn a_worker_that_fails_ends_the_wait() {
    run("wait_condition", &["--fail"])
        .exits(1)
        .says("WaitConditionFailure: the disk is full");
}

#[test]
fn a_silent_worker_is_a_timeout() {
    run("wait_condition", &["--silent"])
        .exits(1)
        .says("WaitConditionTimeout: 2 of 3 received - up;up");
}

#[test]
fn a_host_loop_steps_its_resources_in_dependency_order() {
    let expected = r#"   0s  volume  CREATE_IN_PROGRESS
   0s  web     CREATE_IN_PROGRESS
   0s  ready   CREATE_IN_PROGRESS
  30s  volume  CREATE_COMPLETE  vol-1
  30s  db      CREATE_IN_PROGRESS
  60s  web     CREATE_COMPLETE  active
 120s  db      CREATE_COMPLETE  active
 120s  ready   CREATE_COMPLETE  {"web":"web.internal","db":"db.internal"}
"#;
    assert_eq!(run("engine_plugin", &[]).exits(0).stdout, expected);
}
