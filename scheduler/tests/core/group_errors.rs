//! A budget of failures, and taking every error out of a report.

use std::error::Error as _;

use stepclock::{Cx, Interrupt, OnFailure, Outcome, SkipCause, TaskGroup};

use crate::fixture::{Error, FOREVER, Log, after, located, panic_of, secs, timed, timed_within};

async fn fails_to_clean_up(cx: &Cx) -> Result<(), Error> {
    let _ = cx.sleep(FOREVER).await;
    cx.shield(after(cx, 1, Err("cannot undo"))).await
}

#[test]
fn a_budget_lets_the_running_finish_and_starts_no_more() {
    let log = Log::default();
    let (report, elapsed) = timed(async |cx| {
        let mut group = TaskGroup::new()
            .limit(2)
            .on_failure(OnFailure::StopAfterFailures(2));
        let first = group.add("first", after(cx, 1, Err("x"))).id();
        group.add("slow", log.work(cx, "slow", 9));
        group
            .add("dependent", log.work(cx, "dependent", 1))
            .after([first]);
        group.add("between", log.work(cx, "between", 1));
        group.add("second", after(cx, 1, Err("y")));
        group.add("last", log.work(cx, "last", 1));
        stepclock::ok(group.run(cx).await)
    });
    assert_eq!((log.text(), elapsed), ("slow@0 between@1".to_owned(), 9));
    assert_eq!(
        report.unwrap().to_string(),
        r#"first      failed after 1s: x
slow       succeeded after 9s
dependent  skipped because "first" failed
between    succeeded after 1s
second     failed after 1s: y
last       skipped because "second" failed"#
    );
}

#[test]
fn a_budget_of_no_failures_is_refused() {
    let complaint = panic_of(|| TaskGroup::<()>::new().on_failure(OnFailure::StopAfterFailures(0)));
    assert!(complaint.contains("at least 1 failure"));
}

#[test]
fn the_full_result_has_the_first_cause_and_then_the_failed_clean_up() {
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let web = group.add("web", fails_to_clean_up(cx)).id();
        group.add("db", after(cx, 1, Err("disk full")));
        group.add("app", after(cx, 1, Ok(()))).after([web]);
        group.run(cx).await.into_full_result()
    });
    let error = result.unwrap_err();
    assert_eq!(
        error.to_string(),
        "\"db\" failed: disk full\n\"web\" was cancelled: cannot undo\n1 of 3 never started"
    );
    assert!(error.source().is_none());
    let errors = Vec::from_iter(error.into_errors().map(|(_, error)| error));
    assert_eq!(errors, [Error::Own("disk full"), Error::Own("cannot undo")]);
}

#[test]
fn after_an_interrupt_that_is_the_first_line_and_the_source() {
    let (result, _) = timed_within(secs(5), async |cx| {
        let mut group = TaskGroup::new();
        group.add("web", fails_to_clean_up(cx));
        group.run(cx).await.into_full_result()
    });
    let error = result.unwrap_err();
    assert_eq!(
        located(&error, file!()),
        r#"task "main" timed out after 5s, waiting at HERE; clean-up of "web" at HERE failed [fake time]
"web" was cancelled: cannot undo"#
    );
    assert!(error.source().unwrap().is::<Interrupt>());
}

#[test]
fn the_first_failure_leads_and_a_long_list_is_cut() {
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::new().on_failure(OnFailure::Continue);
        for n in 0..30 {
            group.add(format!("m{n}"), after::<()>(cx, 30 - n, Err("no\nway")));
        }
        group.run(cx).await.into_full_result()
    });
    let error = result.unwrap_err();
    let text = error.to_string();
    assert!(
        text.starts_with("\"m29\" failed: no\\nway\n\"m0\" failed"),
        "{text}"
    );
    assert!(text.ends_with("\nand 10 more"), "{text}");
    assert_eq!(error.errors().len(), 30);
}

#[test]
fn a_drained_group_is_no_success() {
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::new();
        group.add("never", cx.tick());
        group.handle().drain();
        group.run(cx).await.into_full_result()
    });
    assert!(result.unwrap_err().interrupt().unwrap().is_cancelled());
}

#[test]
fn every_outcome_can_be_taken_by_value() {
    let (outcomes, _) = timed(async |cx| {
        let mut group = TaskGroup::new().on_failure(OnFailure::SkipDependents);
        group.add("a", after(cx, 1, Ok(7)));
        let b = group.add("b", after(cx, 1, Err("x"))).id();
        group.add("c", after(cx, 1, Ok(8))).after([b]);
        let outcomes = group.run(cx).await.into_outcomes();
        stepclock::ok((
            b,
            Vec::from_iter(outcomes.map(|(_, name, end)| (name, end))),
        ))
    });
    let (b, outcomes) = outcomes.unwrap();
    assert_eq!(
        outcomes,
        [
            ("a".to_owned(), Outcome::Succeeded(7)),
            ("b".to_owned(), Outcome::Failed(Error::Own("x"))),
            ("c".to_owned(), Outcome::Skipped(SkipCause::Failure(b))),
        ]
    );
}
