//! Work that arrives while a group runs.

use std::future::pending;
use std::thread;

use futures_lite::future::zip;
use stepclock::{Cx, GroupHandle, OnFailure, Outcome, Report, SkipCause, TaskGroup, TaskRunner};

use crate::fixture::{Error, Log, after, panic_of, seconds_in, secs, tidy, timed, unordered};

/// Runs `group` beside a `script` that holds its handle.
async fn steer<'a, T>(
    cx: &Cx,
    mut group: TaskGroup<'a, T, Error>,
    script: impl AsyncFnOnce(GroupHandle<'a, T, Error>) -> anyhow::Result<()>,
) -> anyhow::Result<Report<T, Error>> {
    let script = script(group.handle());
    let (report, scripted) = zip(group.run(cx), script).await;
    scripted.map(|()| report)
}

#[test]
fn a_group_waits_for_work_while_a_handle_is_left() {
    let (report, elapsed) = timed(async |cx| {
        steer(cx, TaskGroup::new(), async |handle| {
            cx.sleep(secs(10)).await?;
            let task = handle.task("late", after(cx, 1, Ok(7)));
            let ticket = task.submit_with(Outcome::clone)?;
            assert_eq!(ticket.outcome(cx).await?, Outcome::Succeeded(7));
            assert_eq!(ticket.clone().outcome(cx).await?, Outcome::Succeeded(7));
            Ok(cx.sleep(secs(10)).await?)
        })
        .await
    });
    assert_eq!((report.unwrap().into_result(), elapsed), (Ok(vec![7]), 21));
}

#[test]
fn a_submitted_task_can_depend_on_added_and_submitted_ones_that_have_ended_or_not() {
    for forget in [false, true] {
        let log = Log::default();
        let (report, _) = timed(async |cx| {
            let mut group = TaskGroup::new().on_failure(OnFailure::SkipDependents);
            if forget {
                group = group.forget_submitted();
            }
            let added = group.add("added", after(cx, 5, Ok(()))).id();
            steer(cx, group, async |handle| {
                let good = handle.submit("good", after(cx, 1, Ok(())))?.id();
                let bad = handle.submit("bad", after(cx, 1, Err("broken")))?.id();
                for _ in 0..2 {
                    let task = |name| handle.task(name, log.work(cx, name, 1));
                    let doomed = task("doomed").after([good, bad]).submit()?;
                    let next = task("next").after([good, added]).submit()?;
                    let skipped = Outcome::Skipped(SkipCause::Failure(bad));
                    assert_eq!(doomed.outcome(cx).await?, skipped);
                    assert_eq!(next.outcome(cx).await?, Outcome::Succeeded(()));
                }
                Ok(())
            })
            .await
        });
        let report = report.unwrap();
        assert_eq!(log.text(), "next@5 next@6");
        assert_eq!(report.iter().len(), if forget { 2 } else { 7 });
        assert_eq!(report.into_result(), Err(Error::Own("broken")));
    }
}

#[test]
fn pausing_starts_nothing_new_and_idle_tells_when_the_running_have_ended() {
    let log = Log::default();
    let (report, _) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let first = group.add("first", log.work(cx, "first", 5)).id();
        group
            .add("second", log.work(cx, "second", 5))
            .after([first]);
        steer(cx, group, async |handle| {
            handle.pause();
            handle.idle(cx).await?;
            assert_eq!(seconds_in(cx), 5);
            cx.sleep(secs(10)).await?;
            handle.resume();
            handle.idle(cx).await?;
            assert_eq!(seconds_in(cx), 20);
            Ok(())
        })
        .await
    });
    assert!(report.unwrap().into_result().is_ok());
    assert_eq!(log.text(), "first@0 second@15");
}

#[test]
fn closing_finishes_all_the_work_and_draining_only_what_runs() {
    for (drains, expected) in [(false, "a@0 b@5"), (true, "a@0")] {
        let log = Log::default();
        let (result, _) = timed(async |cx| {
            let mut group = TaskGroup::new().limit(1);
            let handle = group.handle();
            let steering = handle.clone();
            handle.submit("a", async {
                let steering = steering;
                if drains {
                    steering.drain()
                } else {
                    steering.close()
                };
                log.work(cx, "a", 5).await
            })?;
            handle.submit("b", log.work(cx, "b", 5))?;
            let report = group.run(cx).await;
            assert!(handle.submit("c", pending()).is_err());
            anyhow::Ok(report.into_result().map_err(|error| error.to_string()))
        });
        let drained = r#"task "b" was cancelled because its group was drained [fake time]"#;
        assert_eq!(result.unwrap().err().as_deref(), drains.then_some(drained));
        assert_eq!(log.text(), expected);
    }
}

#[test]
fn a_group_that_a_member_has_drained_still_hears_its_handles() {
    let (report, elapsed) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let own = group.handle();
        let drainer = group.add("drainer", async move {
            cx.tick().await?;
            own.drain();
            after(cx, 100, Ok(())).await
        });
        let drainer = drainer.id();
        let handle = group.handle();
        // In a set, the group is polled only when it is woken.
        let (report, _) = zip(unordered(group.run(cx)), async {
            cx.sleep(secs(5)).await.map(|()| handle.cancel(drainer))
        })
        .await;
        report.into_result()
    });
    assert!(report.unwrap_err().interrupt().is_cancelled());
    assert_eq!(elapsed, 5);
}

#[test]
fn a_group_that_is_paused_when_its_last_handle_goes_is_drained() {
    let (report, _) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let id = group.add("never", cx.tick()).id();
        group.handle().pause();
        stepclock::ok(group.run(cx).await.outcome(id).clone())
    });
    assert_eq!(report, Ok(Outcome::Skipped(SkipCause::Drained)));
}

#[test]
fn cancelling_one_member_skips_its_dependents_and_spares_the_rest() {
    let (report, elapsed) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let running = group.add("running", tidy(cx, 2)).id();
        group.add("child", tidy(cx, 0)).after([running]);
        let other = group.add("other", after(cx, 9, Ok(()))).id();
        let unstarted = group.add("unstarted", tidy(cx, 0)).after([other]).id();
        steer(cx, group, async |handle| {
            handle.cancel(running);
            handle.cancel(unstarted);
            Ok(())
        })
        .await
    });
    let report = report.unwrap();
    let text = report.to_string();
    let lines = Vec::from_iter(text.lines().map(|line| &line[11..]));
    assert!(lines[0].starts_with(r#"cancelled after 2s: task "running" was cancelled,"#));
    assert_eq!(
        lines[1..],
        [
            r#"skipped because "running" was cancelled"#,
            "succeeded after 9s",
            r#"skipped because "unstarted" was cancelled"#,
        ]
    );
    assert_eq!((report.first_failure(), elapsed), (None, 9));
    assert!(report.into_result().unwrap_err().interrupt().is_cancelled());
}

#[test]
fn a_failure_ends_a_group_that_still_has_handles() {
    let (result, elapsed) = timed(async |cx| {
        let mut group = TaskGroup::<(), _>::new();
        let handle = group.handle();
        let bad = handle.task("bad", tidy(cx, 9)).timeout(secs(1));
        let bad = bad.grace(secs(2)).submit()?;
        let report = group.run(cx).await;
        assert_eq!(report.first_failure(), Some(bad.id()));
        assert_eq!(bad.outcome(cx).await?, Outcome::Failed(()));
        handle.idle(cx).await?;
        anyhow::Ok(handle.submit("late", pending()).unwrap_err().to_string())
    });
    let refusal = "the group takes no more tasks: it has ended, or is ending";
    assert_eq!((result.unwrap().as_str(), elapsed), (refusal, 3));
}

#[test]
fn a_token_whose_group_is_dropped_reports_cancellation() {
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::<(), Error>::new();
        let handle = group.handle();
        let inner = handle.clone();
        let holds_a_handle = async move {
            let _handle = inner;
            pending().await
        };
        let ticket = handle.submit("orphan", holds_a_handle).unwrap();
        drop(group);
        ticket.outcome(cx).await
    });
    assert!(result.unwrap_err().is_cancelled());
}

#[test]
fn an_added_member_cannot_depend_on_a_submitted_one() {
    let mut group = TaskGroup::<()>::new();
    let id = group.handle().submit("first", pending()).unwrap().id();
    let message = panic_of(|| group.add("second", pending()).after([id]).id());
    assert!(message.contains("added before it"));
}

#[test]
fn no_task_that_other_threads_submit_is_lost() {
    let mut group = TaskGroup::new();
    for first in [0, 500, 1000] {
        let handle = group.handle();
        thread::spawn(move || {
            for n in first..first + 500 {
                handle.submit("n", async move { stepclock::ok(n) }).unwrap();
            }
        });
    }
    let result = TaskRunner::new(async |cx| group.run(cx).await.into_result()).run();
    let mut values = result.unwrap();
    values.sort_unstable();
    assert_eq!(values, Vec::from_iter(0..1500));
}
