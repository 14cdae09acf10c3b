//! What the example prints.

use std::process::Command;

use stepclock_test_support::sandbox::{Ran, Running, steady};

fn run(arguments: &[&str]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wait-condition"));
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
    assert_eq!(steady(&run(&[]).exits(0).stdout), expected);
}

#[test]
fn a_worker_that_fails_ends_the_wait() {
    run(&["--fail"])
        .exits(1)
        .says("WaitConditionFailure: the disk is full");
}

#[test]
fn a_silent_worker_is_a_timeout() {
    run(&["--silent"])
        .exits(1)
        .says("WaitConditionTimeout: 2 of 3 received - up;up");
}
