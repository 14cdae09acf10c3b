//! What a supervisor does when nobody has asked for a run.

use stepclock_engine::{Resolution, RunOutcome};

use super::world::{Rig, SECOND};

const DB: &str = "\n  db: {type: Test::Service}";
const LEAVING: &str = "\n  leaving: {type: Test::Job, properties: {on_change: undo}}";
const LAMP: &str = "\n  lamp: {type: Test::Lamp}";

fn retry(rig: &mut Rig, paths: &[&str]) {
    let resolved = rig.ask(async |cx, engine| {
        for path in paths {
            engine.resolve(cx, path, Resolution::Retry).await?;
        }
        Ok(())
    });
    resolved.unwrap();
}

#[test]
fn a_failed_delete_is_tried_again_only_when_it_is_resolved() {
    let mut rig = Rig::supervising(&format!("{DB}{LEAVING}"));
    rig.world.set("undo", "broken");
    assert_eq!(rig.up(DB).reason(), "leaving: cannot undo");
    rig.world.set("db", "crash");
    assert_eq!(rig.pass(60).news(), "undo, start db");

    rig.world.set("undo", "");
    retry(&mut rig, &["leaving"]);
    assert_eq!(rig.pass(60).news(), "undo");
    assert_eq!(rig.status(""), "UPDATE_COMPLETE");
}

#[test]
fn what_a_failed_up_left_undeleted_stays_until_the_failure_is_mended() {
    let mut rig = Rig::supervising(&format!("{DB}{LEAVING}"));
    rig.world.set("run new", "broken");
    let edited = format!("{DB}\n  new: {{type: Test::Job, properties: {{text: new}}}}");
    assert_eq!(rig.up(&edited).outcome(), RunOutcome::Failed);
    rig.world.set("db", "crash");
    assert_eq!(rig.pass(60).news(), "run new, start db");

    rig.world.set("run new", "");
    retry(&mut rig, &["new"]);
    assert_eq!(rig.pass(60).news(), "run new, undo");
}

#[test]
fn a_retry_that_waits_for_its_turn_outlasts_the_next_request() {
    let (mut rig, jobs) = (Rig::new(), ["a", "b", "c"]);
    let job = |name| format!("\n  {name}: {{type: Test::Job, properties: {{text: x}}}}");
    let stack = rig.stack(&(DB.to_owned() + &jobs.map(job).concat()));
    rig.world.set("run x", "broken");
    rig.supervise(stack.keep_going(true).parallel(1));
    rig.pass(60).set("run x", "");

    retry(&mut rig, &jobs[..2]);
    let supervisor = rig.supervisor.as_mut().unwrap();
    assert!(supervisor.run_for(SECOND / 2).is_pending());
    retry(&mut rig, &jobs[2..]);
    rig.pass(60);
    assert_eq!(jobs.map(|job| rig.status(job)), ["CREATE_COMPLETE"; 3]);
}

#[test]
fn a_failure_that_was_marked_as_done_leaves_no_retry_for_the_next() {
    let mut rig = Rig::supervising(DB);
    rig.world.set("db", "die");
    rig.pass(60);
    let done = rig.ask(async |cx, engine| engine.resolve(cx, "db", Resolution::Done).await);
    done.unwrap();
    rig.pass(60).set("db", "die");
    assert_eq!(rig.pass(60).news(), "");
    assert_eq!(rig.status("db"), "UPDATE_FAILED it died");
}

#[test]
fn a_supervision_that_has_nothing_more_to_do_is_not_begun_again() {
    let mut rig = Rig::new();
    rig.supervise(rig.stack(&format!("{DB}{LAMP}")));
    assert_eq!(rig.pass(60).news(), "light, start db, look");
}

#[test]
fn drift_in_a_type_that_cannot_be_updated_replaces_the_resource() {
    let mut rig = Rig::new();
    assert_eq!(rig.up(LAMP).created(), 1);
    rig.world.remove("lamp");
    let up = rig.stack(LAMP).timeout(SECOND * 60);
    let summary = rig.ask(async |cx, engine| engine.up(cx, up).await).unwrap();
    assert_eq!((summary.created(), summary.deleted()), (1, 1));
}
