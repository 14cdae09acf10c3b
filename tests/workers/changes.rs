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
