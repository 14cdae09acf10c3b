//! What a stack's files forbid a run to change: `immutable`, `external_id` and `restricted_actions`.

use stepclock_test_support::sandbox::Sandbox;

const JOB: &str = "
parameters:
  word: {type: string, default: one, immutable: true}
resources:
  job:
    type: Local::Command
    properties: {command: echo $WORD >>runs, env: {WORD: !Ref word}, on_delete: echo gone >>runs}
  key: {type: OS::Heat::RandomString, properties: {salt: !Ref word}}
  label: {type: OS::Heat::Value, properties: {value: !Ref word}}
";

#[test]
fn an_immutable_parameter_keeps_its_value_until_the_stack_is_down() {
    let nesting = "parameters: {word: {type: string, default: one}}
resources: {inner: {type: job.yaml, properties: {word: !Ref word}}}";
    for main in [JOB, nesting] {
        let sandbox = Sandbox::new();
        sandbox.write("stack.yaml", main);
        sandbox.write("job.yaml", JOB);
        sandbox
            .run("stepclock up && stepclock up -p word=one")
            .exits(0);
        for command in ["stepclock plan -p word=two", "stepclock up -p word=two"] {
            sandbox
                .run(command)
                .exits(1)
                .says("the parameter \"word\" is immutable");
        }
        sandbox
            .run("stepclock down && stepclock up -p word=two")
            .exits(0);
        assert_eq!(sandbox.read("runs"), "one\ngone\ntwo\n");
    }
}

#[test]
fn restricted_actions_refuse_a_run_before_its_first_step() {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", JOB.replace(", immutable: true", ""));
    let up = |entry: &str, word: &str| {
        sandbox.write(
            "env.yaml",
            format!("resource_registry: {{resources: {{{entry}}}}}"),
        );
        sandbox.run(&format!("stepclock up -e env.yaml -p word={word}"))
    };
    up("'*': {restricted_actions: [update, replace]}", "one").exits(0);
    up("'k*': {restricted_actions: replace}", "two")
        .exits(1)
        .says("it would be replaced, and restricted_actions");
    up("label: {restricted_actions: update}", "two")
        .exits(1)
        .says("it would be updated, and restricted_actions");
    up("label: {restricted_action: update}", "two")
        .exits(2)
        .says("did you mean \"restricted_actions\"");
    assert_eq!(sandbox.read("runs"), "one\n");
    up("label: {restricted_actions: replace}", "two").exits(0);
}

#[test]
fn an_external_resource_is_never_made_changed_or_deleted() {
    let sandbox = Sandbox::new();
    let up = |external_id: &str| {
        let text = format!(
            "resources:
  job:
    type: Local::Command
    external_id: {external_id}
    properties: {{command: touch ran, on_delete: touch ran}}
outputs: {{id: {{value: !Ref job}}}}"
        );
        sandbox.write("stack.yaml", text);
        sandbox.run("stepclock up >&2")
    };
    up("job-7").exits(0).says("id: job-7");
    for changed in ["job-8", "null"] {
        up(changed)
            .exits(1)
            .says("nor have that id changed or removed");
    }
    up("''").exits(2).says("must not be empty");
    sandbox.run("stepclock down").exits(0);
    assert!(!sandbox.path("ran").exists());
    up("null").exits(0);
    up("job-7").exits(1).says("deletion_policy: retain");
}

#[test]
fn a_group_whose_update_is_restricted_neither_grows_nor_shrinks() {
    let sandbox = Sandbox::new();
    let stack = "parameters: {n: {type: number}}
resources:
  all: {type: OS::Heat::ResourceGroup, properties: {count: !Ref n, resource_def: {type: OS::Heat::None}}}";
    sandbox.write("stack.yaml", stack);
    sandbox.write(
        "env.yaml",
        "resource_registry: {resources: {all: {restricted_actions: update}}}",
    );
    sandbox
        .run("stepclock up -e env.yaml -p n=2 && stepclock up")
        .exits(0);
    for command in ["stepclock up -p n=1", "stepclock up -p n=3"] {
        sandbox
            .run(command)
            .exits(1)
            .says("all: it would be updated");
    }
    sandbox.run("stepclock down").exits(0);
}
