//! What a worker does when it is stopped, when its database is, and when it is asked how it is.

use stepclock_test_support::worker::{PATIENCE, Worker, request};

use crate::site::{Site, WAITING, refusal, until};

fn health(worker: &Worker) -> u16 {
    request(&worker.metrics, "GET /healthz", PATIENCE)
        .unwrap()
        .0
}

/// No lease expires in this test, and no beat comes round.
#[test]
#[ignore = "needs PostgreSQL"]
fn term_moves_a_waiting_stack_at_once_and_another_when_its_command_has_finished() {
    let site = Site::new();
    let mut first = site.worker("one", &["--lease=1h"]);
    site.write("stack.yaml", WAITING);
    site.write("job.yaml", "
resources:
  slow: {type: Local::Command, properties: {command: 'echo slow >>ran; until test -e go; do sleep 0.1; done', timeout: 5m}}
  next: {type: Local::Command, depends_on: slow, properties: {command: 'echo $PGAPPNAME >>ran'}}
");
    site.run("up --on-workers -d --name waits");
    site.run("up --on-workers -d --name acts -f job.yaml");
    let (token, url) = (
        site.token("waits"),
        site.run("output url --reveal --name waits"),
    );
    until(|| site.read("ran") == "slow\n");

    let second = site.worker("two", &["--lease=1h"]);
    first.send("TERM");
    assert_eq!(second.until_logged("took")["stack"], "waits");
    assert_eq!((health(&first), health(&second)), (503, 200));
    assert_eq!(first.signal(&token, "web", PATIENCE).unwrap(), 200);
    assert_eq!(second.until_logged("finished")["status"], "CREATE_COMPLETE");
    assert_eq!(site.run("output url --reveal --name waits"), url);

    site.write("go", "");
    assert!(first.child.wait().unwrap().success());
    assert_eq!(second.until_logged("finished")["status"], "CREATE_COMPLETE");
    assert_eq!(site.read("ran"), "slow\ntwo\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn while_the_database_is_away_signals_get_503_and_afterwards_work_goes_on() {
    let mut site = Site::new();
    let worker = site.worker("one", &["--lease=3s"]);
    site.write("stack.yaml", WAITING);
    let mut client = site
        .command("up -q --on-workers")
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let token = site.token("default");
    for line in ["GET /metrics", "GET /healthz", "POST /"] {
        assert_eq!(request(&worker.listen, line, PATIENCE).unwrap().0, 404);
    }
    assert_eq!(
        worker.signal(&"0".repeat(32), "web", PATIENCE).unwrap(),
        403
    );
    assert_eq!(
        (worker.metric("stacks"), worker.metric("refusals_total")),
        (1, 4)
    );

    site.server.crash();
    assert_eq!(worker.signal(&token, "web", PATIENCE).unwrap(), 503);
    worker.until_logged("disconnected");
    assert_eq!((health(&worker), worker.metric("connected")), (503, 0));
    site.server.resume();
    until(|| worker.signal(&token, "web", PATIENCE).unwrap() == 200);
    assert!(client.wait().unwrap().success());
    assert_eq!(
        (
            worker.metric("signals_total"),
            worker.metric("stacks_lost_total")
        ),
        (1, 0)
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_stack_with_a_service_stays_with_its_machine_which_adopts_it_after_a_restart() {
    let site = Site::new();
    let mut first = site.worker("one", &["--lease=1h"]);
    site.write("stack.yaml", "
resources:
  daemon: {type: Local::Service, properties: {command: 'echo $PGAPPNAME >>ran; while test -e ran; do sleep 0.2; done', ready: 'file:ran'}}
");
    site.run("up --on-workers");
    let second = site.worker("two", &["--lease=1h"]);
    first.send("TERM");
    assert!(first.child.wait().unwrap().success());
    assert!(
        site.run("status").contains("stays on host") && site.run("list").contains("stays on host")
    );
    assert!(
        refusal(&mut site.command("down"))
            .0
            .contains("run it there")
    );

    let again = site.worker("one", &["--lease=1h"]);
    again.until_logged("took");
    site.run("up --on-workers");
    assert_eq!(site.read("ran"), "one\n");
    site.run("down");
    assert_eq!(second.metric("stacks_taken_total"), 0);
    assert!(site.status("default")["home"].is_null());
}
