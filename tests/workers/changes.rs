//! Plans, protection and rollbacks that workers carry out.

use crate::site::{Site, refusal};

const STACK: &str = "
parameters: {word: {type: string, default: one}}
resources:
  job:
    type: Local::Command
    protect: true
    properties: {command: 'echo $WORD >>runs; test $WORD != bad', env: {WORD: {get_param: word}}}
";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_keeps_within_a_plan_and_rolls_a_failure_back() {
    let site = Site::new();
    site.write("stack.yaml", STACK);
    let _worker = site.worker("first", &[]);
    site.run("up --on-workers");
    site.run("plan -p word=two --out plan.json");
    let unplanned = site
        .command("up --on-workers --plan plan.json -p word=six")
        .output()
        .unwrap();
    assert_eq!(unplanned.status.code(), Some(1));
    site.run("up --on-workers --plan plan.json -p word=two");

    let failed = site
        .command("up --on-workers --rollback -p word=bad")
        .output()
        .unwrap();
    assert_eq!(failed.status.code(), Some(1));
    site.run("rollback 1 --on-workers");
    assert_eq!(site.read("runs"), "one\ntwo\nbad\ntwo\none\n");
    let history = site.run("history");
    assert!(
        history.contains("rollback to 2") && history.contains("rollback to 1"),
        "{history}"
    );
    assert!(
        refusal(&mut site.command("down --on-workers"))
            .0
            .contains("it is protected")
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn workers_pass_an_export_from_stack_to_stack_and_keep_it_while_it_is_in_use() {
    let site = Site::new();
    site.write(
        "net.yaml",
        "outputs: {id: {value: net-1, Export: {Name: net-id}}}",
    );
    site.write("stack.yaml", "outputs: {net: {value: !ImportValue net-id}}");
    let _worker = site.worker("first", &[]);
    site.run("up --on-workers -f net.yaml --name net");
    site.run("up --on-workers");
    assert_eq!(site.run("output net").trim(), "net-1");
    let (reason, _) = refusal(&mut site.command("down --on-workers --name net"));
    assert!(
        reason.contains("is in use by stack \"default\""),
        "{reason}"
    );
    site.run("down --on-workers");
    site.run("down --on-workers --name net");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_delete_does_not_run_in_an_empty_folder_after_the_project_was_moved() {
    let site = Site::new();
    let stack = "resources: {it: {type: Local::Command, properties: {command: touch data, on_delete: rm -f data}}}";
    site.write("a/stack.yaml", stack);
    site.run("up -f a/stack.yaml");
    std::fs::rename(site.path("a"), site.path("b")).unwrap();
    let down = site.command("down -f b/stack.yaml").output().unwrap();
    assert_eq!(down.status.code(), Some(1));
    assert!(
        String::from_utf8(down.stderr)
            .unwrap()
            .contains("there is no folder")
    );
    std::fs::rename(site.path("b"), site.path("a")).unwrap();
    site.run("down -f a/stack.yaml");
    assert!(!site.path("a/data").exists());
}
