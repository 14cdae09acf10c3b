//! `STEPCLOCK_LOG`.

use stepclock_test_support::sandbox::Sandbox;

const STACK: &str = "
parameters: {password: {type: string, hidden: true}}
resources:
  login:
    type: Local::Command
    properties: {command: 'echo $P >&2; printf \"\\033[2J\" >&2; false', env: {P: {get_param: password}}}";

#[test]
fn debug_follows_a_run_and_shows_neither_a_secret_nor_a_control_character() {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", STACK);
    let up = "stepclock up -q -p password=swordfish";
    sandbox.run(up).exits(1).never_says("DEBUG");
    sandbox
        .run(&format!("STEPCLOCK_LOG=debug {up}"))
        .exits(1)
        .says(r#"stack{name="default"}"#)
        .says("a run begins trigger=Requested")
        .says(r#"an action did not succeed path="login""#)
        .never_says("swordfish")
        .never_says("\u{1b}");
}

#[test]
fn a_level_that_does_not_exist_is_refused() {
    let ran = Sandbox::new().run("STEPCLOCK_LOG=loud stepclock types");
    ran.exits(2)
        .says("use off, error, warn, info, debug or trace");
}
