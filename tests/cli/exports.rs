//! `Export` and `Fn::ImportValue` among the stacks of one state.

use rustix::process::Signal;
use stepclock_test_support::gate::{Gate, PAUSE};
use stepclock_test_support::sandbox::Sandbox;

const NETWORK: &str = "
parameters:
  id: {type: string, default: net-1}
  other: {type: string, default: 'true'}
resources:
  net:
    type: Local::Command
    properties: {command: echo $ID, env: {ID: !Ref id}, on_delete: echo $ID >>deleted}
  job: {type: Local::Command, properties: {command: !Ref other}}
outputs:
  id: {value: !GetAtt net.stdout, Export: {Name: net-id}}
";

const APP: &str = "
resources:
  app:
    type: Local::Command
    properties: {command: echo $NET >>used, env: {NET: !ImportValue net-id}}
";

const UP_NETWORK: &str = "stepclock up -f network.yaml --name network";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("network.yaml", NETWORK);
    sandbox.write("stack.yaml", APP);
    sandbox
}

fn in_use() -> Sandbox {
    let sandbox = project();
    sandbox.run(UP_NETWORK).exits(0);
    sandbox.run("stepclock up").exits(0);
    assert_eq!(sandbox.read("used"), "net-1\n");
    sandbox
}

#[test]
fn an_import_that_nothing_supplies_validates_and_is_refused_by_plan_and_up() {
    let sandbox = project();
    sandbox.run("stepclock validate").exits(0);
    for command in ["stepclock plan", "stepclock up"] {
        sandbox
            .run(command)
            .exits(2)
            .says("no other stack of this state exports \"net-id\"");
    }
    sandbox.write("env.yaml", "imports: {net-id: given}");
    sandbox.run("stepclock up -e env.yaml").exits(0);
    assert_eq!(sandbox.read("used"), "given\n");
}

#[test]
fn an_export_that_is_in_use_can_be_neither_changed_nor_deleted() {
    let sandbox = in_use();
    sandbox.write("empty.yaml", "resources: {}");
    sandbox.write(
        "moved.yaml",
        NETWORK
            .replace("net:", "other-net:")
            .replace("$ID", "new-$ID")
            .replace("net.stdout", "other-net.stdout"),
    );
    sandbox.write("new.yaml", NETWORK.replace("!GetAtt net.stdout", "net-2"));
    for (command, fate) in [
        ("stepclock plan -f new.yaml --name network", "would change"),
        ("stepclock up -f new.yaml --name network", "would change"),
        (
            "stepclock up -f moved.yaml --name network",
            "may be made anew",
        ),
        (
            "stepclock up -f empty.yaml --name network",
            "would be deleted",
        ),
        ("stepclock down --name network", "would be deleted"),
    ] {
        let refusal = format!("the export \"net-id\" {fate}, and is in use by stack \"default\"");
        sandbox.run(command).exits(1).says(&refusal);
    }
    assert!(!sandbox.path("deleted").exists());
    sandbox.run(&format!("{UP_NETWORK} -p other=:")).exits(0);

    sandbox.run("stepclock down").exits(0);
    sandbox.run(&format!("{UP_NETWORK} -p id=net-2")).exits(0);
    sandbox.run("stepclock up").exits(0);
    assert_eq!(sandbox.read("used"), "net-1\nnet-2\n");
}

#[test]
fn an_import_is_in_use_until_a_run_without_it_succeeds() {
    let sandbox = in_use();
    let without = |command: &str| {
        let text = format!(
            "resources: {{app: {{type: Local::Command, properties: {{command: '{command}'}}}}}}"
        );
        sandbox.write("stack.yaml", text);
        sandbox.run("stepclock up")
    };
    without("false").exits(1);
    sandbox
        .run("stepclock down --name network")
        .exits(1)
        .says("is in use");
    without("true").exits(0);
    sandbox.run("stepclock down --name network").exits(0);
    sandbox.run("stepclock rollback 1").says("net-id").exits(2);
}

#[test]
fn a_rollback_cannot_change_an_export_that_is_in_use() {
    let sandbox = project();
    sandbox
        .run(&format!(
            "{UP_NETWORK} && {UP_NETWORK} -p id=net-2 && stepclock up"
        ))
        .exits(0);
    sandbox
        .run("stepclock rollback 1 --name network")
        .exits(1)
        .says("is in use");
    sandbox.run("stepclock up").exits(0);
    assert_eq!(sandbox.read("used"), "net-2\n");
}

#[test]
fn a_change_that_shows_only_during_the_run_fails_it_and_the_old_value_stays_exported() {
    let sandbox = in_use();
    sandbox
        .run(&format!("{UP_NETWORK} -p id=net-2"))
        .exits(1)
        .says("would change, and is in use");
    sandbox.run("stepclock up").exits(0);
    assert_eq!(sandbox.read("used"), "net-1\n");
    sandbox.run(&format!("{UP_NETWORK} -p id=net-1")).exits(0);
}

#[test]
fn two_exports_of_one_name_are_an_error_only_when_it_is_imported() {
    let sandbox = project();
    sandbox.run(UP_NETWORK).exits(0);
    sandbox
        .run("stepclock up -f network.yaml --name second")
        .exits(0);
    sandbox
        .run("stepclock up")
        .exits(2)
        .says("\"net-id\" is exported by the stacks \"network\", \"second\"");
    sandbox
        .run("stepclock down --name second && stepclock up")
        .exits(0);
    // A stack that imports it already is not disturbed.
    sandbox
        .run("stepclock up -f network.yaml --name second && stepclock up")
        .exits(0);
}

#[test]
fn an_importer_that_was_killed_still_uses_its_import() {
    let sandbox = project();
    let gate = Gate::new(&sandbox);
    sandbox.run(UP_NETWORK).exits(0);
    sandbox.write(
        "stack.yaml",
        APP.replace("echo $NET >>used", &format!("'{PAUSE}'")),
    );
    let up = sandbox.start("stepclock up");
    gate.arrival();
    up.kill(Signal::KILL);
    up.finish();
    sandbox
        .run("stepclock down --name network")
        .exits(1)
        .says("is in use");
    gate.open();
    sandbox
        .run("stepclock up && stepclock down && stepclock down --name network")
        .exits(0);
}

#[test]
fn nothing_new_is_imported_from_a_stack_that_is_changing() {
    let sandbox = project();
    let gate = Gate::new(&sandbox);
    sandbox.run(UP_NETWORK).exits(0);
    let change = sandbox.start(&format!("{UP_NETWORK} -p id=net-2 -p other='{PAUSE}'"));
    gate.arrival();
    sandbox
        .run("stepclock up")
        .exits(2)
        .says("is still running");
    gate.open();
    change.finish().exits(0);
    sandbox.run("stepclock up").exits(0);
    assert_eq!(sandbox.read("used"), "net-2\n");
}

#[test]
fn an_import_and_a_down_that_begin_together_never_both_succeed() {
    for _ in 0..10 {
        let sandbox = project();
        sandbox.run(UP_NETWORK).exits(0);
        let up = sandbox.start("stepclock up");
        let down = sandbox.start("stepclock down --name network");
        up.finish();
        down.finish();
        assert!(!(sandbox.path("used").exists() && sandbox.path("deleted").exists()));
    }
}

#[test]
fn nested_templates_export_and_import_and_a_secret_stays_secret() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "secret.yaml",
        NETWORK
            .replace("default: net-1", "default: hunter2-x, hidden: true")
            .replace("!GetAtt net.stdout", "!Ref id"),
    );
    sandbox.write("network.yaml", "resources: {inner: {type: secret.yaml}}");
    sandbox.write(
        "app.yaml",
        APP.replace("echo $NET >>used", "echo $NET | tee used"),
    );
    sandbox.write("stack.yaml", "resources: {inner: {type: app.yaml}}");
    sandbox.run(UP_NETWORK).exits(0);
    sandbox
        .run("exec >&2; stepclock plan --out plan.json; stepclock up --plan plan.json && stepclock logs && stepclock status --json && stepclock history 1 --json && cat plan.json")
        .exits(0)
        .never_says("hunter2");
    assert_eq!(sandbox.read("used"), "hunter2-x\n");
    sandbox
        .run("stepclock down --name network")
        .exits(1)
        .says("is in use");
}

#[test]
fn a_secure_reference_is_shown_nowhere() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "stack.yaml",
        APP.replace("!ImportValue net-id", "'{{resolve:ssm-secure:key}}'")
            .replace("echo $NET >>used", "echo $NET | tee -a used"),
    );
    for value in ["hunter2-x", "hunter2-y"] {
        sandbox.write(
            "env.yaml",
            format!("dynamic_references: {{'ssm-secure:key': {value}}}"),
        );
        sandbox
            .run("exec >&2; stepclock plan -e env.yaml --out plan.json; cat plan.json; stepclock up -e env.yaml && stepclock logs && stepclock history 1 --json")
            .exits(0)
            .never_says("hunter2");
    }
    sandbox
        .run("stepclock down && stepclock rollback 1")
        .exits(2)
        .says("for a rollback give it that key");
    sandbox
        .run("KEY=hunter2-z stepclock rollback 1 --parameter-env ssm-secure:key=KEY")
        .exits(0);
    assert_eq!(sandbox.read("used"), "hunter2-x\nhunter2-y\nhunter2-z\n");
}

#[test]
fn the_source_of_an_export_in_use_is_not_deleted_before_the_new_value_is_known() {
    let delete_first = "{type: Local::Resource, properties: {input: {n: !GetAtt net.stdout},
      create: 'touch one; echo {\\\"id\\\": $$}', delete: rm one}}";
    let in_batches =
        "{type: OS::Heat::ResourceGroup, update_policy: {rolling_update: {}}, properties:
      {resource_def: {type: Local::File, properties: {path: !GetAtt net.stdout, content: x}}}}";
    for (source, attribute) in [(delete_first, "state"), (in_batches, "path")] {
        let sandbox = project();
        let text = NETWORK
            .replace("outputs:", &format!("  source: {source}\noutputs:"))
            .replace(
                "value: !GetAtt net.stdout",
                &format!("value: !Sub '${{source.{attribute}}}'"),
            );
        sandbox.write("network.yaml", text);
        sandbox
            .run(&format!("{UP_NETWORK} -p id=one && stepclock up"))
            .exits(0);
        sandbox
            .run(&format!("{UP_NETWORK} -p id=two"))
            .exits(1)
            .says("may be made anew")
            .never_says("delet");
        assert!(sandbox.path("one").exists());
    }
}

#[test]
fn an_up_with_targets_exports_nothing_new() {
    let sandbox = project();
    sandbox.write(
        "network.yaml",
        NETWORK.replace("!GetAtt net.stdout", "!Ref id"),
    );
    sandbox
        .run(&format!("{UP_NETWORK} && {UP_NETWORK} -p id=net-2 job"))
        .exits(0);
    sandbox.run("stepclock up").exits(2).says("had targets");
    sandbox
        .run(&format!("{UP_NETWORK} -p id=net-1 && stepclock up"))
        .exits(0);
    assert_eq!(sandbox.read("used"), "net-1\n");
}
