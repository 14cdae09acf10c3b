//! An error says when clean-up failed, or was cut off.

use std::future::pending;

use stepclock::{Cx, TaskGroup};

use crate::fixture::{Error, FOREVER, after, located, secs, timed_within};

/// The error of a task that times out after 1 s, with the default grace of 30 s.
fn error_of(task: impl AsyncFnOnce(&Cx) -> Result<(), Error>) -> String {
    let error = timed_within(secs(1), task).0.unwrap_err();
    located(error, file!())
}

/// Returns the first interrupt, whatever comes of the clean-up.
async fn keeps_the_cause(
    cx: &Cx,
    clean_up: impl Future<Output = Result<(), Error>>,
) -> Result<(), Error> {
    let result = cx.timeout(FOREVER, cx.sleep(FOREVER)).await;
    let _ = cx.shield(clean_up).await;
    Ok(result?)
}

const TIMED_OUT: &str = r#"task "main" timed out after 1s, waiting at HERE"#;

#[test]
fn clean_up_that_finished_adds_nothing() {
    let error = error_of(async |cx| keeps_the_cause(cx, after(cx, 29, Ok(()))).await);
    assert_eq!(error, format!("{TIMED_OUT} [fake time]"));
}

#[test]
fn an_interrupt_that_was_kept_says_that_the_grace_cut_clean_up_off() {
    let error = error_of(async |cx| keeps_the_cause(cx, after(cx, 31, Ok(()))).await);
    assert_eq!(
        error,
        format!("{TIMED_OUT}; clean-up at HERE was cut off [fake time]")
    );
}

#[test]
fn an_interrupt_that_comes_out_of_the_shield_says_so_too() {
    let error = error_of(async |cx| {
        let result = cx.sleep(FOREVER).await;
        cx.shield(cx.sleep(secs(31))).await?;
        Ok(result?)
    });
    assert_eq!(
        error,
        format!("{TIMED_OUT}; clean-up at HERE was cut off [fake time]")
    );
}

#[test]
fn so_does_the_interrupt_of_a_task_that_was_dropped_in_its_clean_up() {
    let error = error_of(async |cx| keeps_the_cause(cx, pending()).await);
    assert!(
        error.ends_with("and was dropped; clean-up at HERE was cut off [fake time]"),
        "{error}"
    );
}

#[test]
fn an_interrupt_says_that_clean_up_failed() {
    let error = error_of(async |cx| keeps_the_cause(cx, after(cx, 2, Err("no"))).await);
    assert_eq!(
        error,
        format!("{TIMED_OUT}; clean-up at HERE failed [fake time]")
    );
}

#[test]
fn the_result_of_an_interrupted_group_names_the_member_whose_clean_up_failed() {
    let error = error_of(async |cx| {
        let mut group = TaskGroup::new();
        group.add("web", keeps_the_cause(cx, after(cx, 2, Ok(()))));
        group.add("db", keeps_the_cause(cx, after(cx, 2, Err("no"))));
        group.run(cx).await.into_result().map(drop)
    });
    assert!(
        error.ends_with(r#"(unfinished: web, db); clean-up of "db" at HERE failed [fake time]"#),
        "{error}"
    );
}

#[test]
fn the_error_of_one_side_of_a_join_says_that_the_other_was_cut_off() {
    let error = error_of(async |cx| {
        let quick = keeps_the_cause(cx, after(cx, 0, Ok(())));
        let slow = keeps_the_cause(cx, after(cx, 99, Ok(())));
        cx.try_join(quick, slow).await.map(drop)
    });
    assert!(error.contains("clean-up at HERE was cut off"), "{error}");
}
