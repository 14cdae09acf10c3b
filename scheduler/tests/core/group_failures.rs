//! What failures, interrupts and panics do to a group.

use stepclock::{Cx, OnFailure, Outcome, Report, SkipCause, TaskGroup};

use crate::fixture::{
    Counter, Error, Log, after, located, panic_of, secs, tidy, timed, timed_within,
};

/// `bad` fails at 2 s, while `short` and `long` are running.
async fn mixed(cx: &Cx, on_failure: OnFailure) -> Report<(), Error> {
    let work = |seconds| after(cx, seconds, Ok(()));
    let mut group = TaskGroup::new().on_failure(on_failure);
    let bad = group.add("bad", after(cx, 2, Err("no\ndisk"))).id();
    let short = group.add("short", work(4)).id();
    group.add("long", work(60));
    let child = group.add("child", work(1)).after([bad]).id();
    group.add("grandchild", work(1)).after([child]);
    group.add_using("user", [short, bad], move |_| work(1));
    group.add("unrelated", work(1)).after([short]);
    group.run(cx).await
}

fn letters<T>(report: &Report<T, Error>) -> String {
    let letter = |(_, _, outcome): (_, _, &Outcome<T, Error>)| match outcome {
        Outcome::Succeeded(_) => 'S',
        Outcome::Failed(_) => 'F',
        Outcome::Cancelled(_) => 'C',
        _ => '-',
    };
    report.iter().map(letter).collect()
}

#[test]
fn each_policy_cancels_and_skips_what_it_says() {
    for (policy, outcomes, seconds) in [
        (OnFailure::Cancel, "FCC----", 2),
        (OnFailure::Drain(secs(10)), "FSC----", 12),
        (OnFailure::SkipDependents, "FSS---S", 60),
        (OnFailure::Continue, "FSSSS-S", 60),
    ] {
        let (report, elapsed) = timed(async |cx| stepclock::ok(mixed(cx, policy).await));
        let report = report.unwrap();
        assert_eq!((letters(&report).as_str(), elapsed), (outcomes, seconds));
        let bad = report.first_failure().unwrap();
        for (_, _, outcome) in report.iter() {
            if let Outcome::Skipped(cause) = outcome {
                assert_eq!(*cause, SkipCause::Failure(bad));
            }
        }
        assert_eq!(report.into_result(), Err(Error::Own("no\ndisk")));
    }
}

#[test]
fn a_report_prints_one_line_for_each_member() {
    let drain = OnFailure::Drain(secs(10));
    let (report, _) = timed(async |cx| stepclock::ok(mixed(cx, drain).await));
    assert_eq!(
        located(
            report.unwrap(),
            &file!().replace("group_failures", "fixture")
        ),
        r#"bad         failed after 2s: no\ndisk
short       succeeded after 4s
long        cancelled after 12s: task "long" was cancelled because "bad" failed, waiting at HERE [fake time]
child       skipped because "bad" failed
grandchild  skipped because "bad" failed
user        skipped because "bad" failed
unrelated   skipped because "bad" failed"#
    );
}

#[test]
fn a_failing_sibling_does_not_orphan_a_half_created_resource() {
    let log = Log::default();
    let (result, elapsed) = timed(async |cx| {
        let mut group = TaskGroup::new();
        group.add("volume", async {
            let ready = log.work(cx, "created", 60).await;
            if ready.is_err() {
                cx.shield(log.work(cx, "deleted", 3)).await?;
            }
            ready
        });
        group.add("server", after(cx, 5, Err("over quota")));
        group.run(cx).await.into_result()
    });
    assert_eq!((result, elapsed), (Err(Error::Own("over quota")), 8));
    assert_eq!(log.text(), "created@0 deleted@5");
}

#[test]
fn members_that_end_in_the_step_of_a_failure_keep_their_own_outcomes() {
    let (report, _) = timed(async |cx| {
        let mut group = TaskGroup::new();
        group.add("first", after(cx, 1, Err("first")));
        group.add("second", after(cx, 1, Err("second")));
        group.add("third", after(cx, 1, Ok(())));
        group.add("fourth", tidy(cx, 0)).timeout(secs(1));
        stepclock::ok(group.run(cx).await)
    });
    let report = report.unwrap();
    assert_eq!(letters(&report), "FFSF");
    assert_eq!(report.into_result(), Err(Error::Own("first")));
}

#[test]
fn an_interrupted_parent_gets_the_full_report_within_its_grace() {
    let (report, elapsed) = timed_within(secs(10), async |cx| {
        let mut group = TaskGroup::new();
        group.add("done", after(cx, 1, Ok(())));
        let tidy_one = group.add("tidy", tidy(cx, 5)).id();
        group.add("slow", tidy(cx, 999)).grace(secs(999));
        let never = group.add("never", tidy(cx, 0)).after([tidy_one]).id();
        let report = group.run(cx).await;
        let skipped = Outcome::Skipped(SkipCause::Interrupted);
        assert_eq!(report.outcome(never), &skipped);
        assert_eq!(report.elapsed(tidy_one), secs(15));
        stepclock::ok(report)
    });
    let report = report.unwrap();
    assert_eq!((letters(&report).as_str(), elapsed), ("SCC-", 40));
    assert!(report.into_result().unwrap_err().interrupt().is_timeout());
}

#[test]
fn the_parents_interrupt_names_the_members_that_it_stopped() {
    let message = |count| {
        let (result, _) = timed_within(secs(5), async |cx| {
            let mut group = TaskGroup::new();
            group.add("done", after(cx, 1, Ok(())));
            for n in 1..=count {
                group.add(format!("web-{n}"), tidy(cx, 0));
            }
            group.run(cx).await.into_result()
        });
        located(result.unwrap_err(), file!())
    };
    assert_eq!(
        message(2),
        r#"task "main" timed out after 5s, waiting at HERE (unfinished: web-1, web-2) [fake time]"#
    );
    assert!(message(100).contains("web-4, web-5 and 95 more)"));
}

#[test]
fn the_parents_interrupt_has_the_notes_from_before_the_clean_up() {
    let (result, _) = timed_within(secs(5), async |cx| {
        let mut group = TaskGroup::new();
        group.add("quiet", tidy(cx, 0));
        group.add("db", async {
            cx.note("booting");
            let booted = cx.sleep(secs(60)).await;
            cx.note("cleaning up");
            Ok(cx.shield(cx.sleep(secs(1))).await.and(booted)?)
        });
        group.run(cx).await.into_result()
    });
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains("(unfinished: quiet, db [booting])"),
        "{message}"
    );
}

#[test]
fn members_that_swallow_an_interrupt_do_not_turn_it_into_success() {
    let (result, _) = timed_within(secs(1), async |cx| {
        let mut group = TaskGroup::new();
        group.add("stoic", async { tidy(cx, 0).await.or(Ok::<_, Error>(())) });
        group.run(cx).await.into_result()
    });
    assert!(result.unwrap_err().interrupt().is_timeout());
}

#[test]
fn neither_a_later_timeout_nor_a_failing_clean_up_hides_the_first_failure() {
    let (result, elapsed) = timed_within(secs(5), async |cx| {
        let mut group = TaskGroup::<(), _>::new();
        group.add("clumsy", async {
            assert!(tidy::<()>(cx, 0).await.is_err());
            cx.shield(after(cx, 9, Err("clean-up failed"))).await
        });
        group.add("bad", after(cx, 1, Err("the cause")));
        group.run(cx).await.into_result()
    });
    assert_eq!((result, elapsed), (Err(Error::Own("the cause")), 10));
}

#[test]
fn a_panic_cancels_the_others_under_any_policy_and_resumes_after_their_clean_up() {
    for policy in [OnFailure::Drain(secs(99)), OnFailure::Continue] {
        let (log, started) = (Log::default(), Counter::default());
        let message = panic_of(|| {
            timed(async |cx| {
                let mut group = TaskGroup::new().on_failure(policy);
                let bad = group.add("bad", async {
                    cx.tick().await?;
                    panic!("boom")
                });
                let bad = bad.id();
                group.add("other", async {
                    let result = tidy::<usize>(cx, 2).await;
                    log.stamp(cx, "clean");
                    result
                });
                group.add("next", async { Ok(started.bump()) }).after([bad]);
                group.run(cx).await.into_result()
            })
        });
        assert_eq!((message.as_str(), started.get()), ("boom", 0));
        assert_eq!(log.text(), "clean@3");
    }
}
