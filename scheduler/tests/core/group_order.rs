//! When members start, and which are polled.

use std::future::pending;
use std::task::Poll;

use stepclock::{FakeClock, Outcome, TaskGroup, TaskRunner};

use crate::fixture::{Counter, Error, FOREVER, Log, after, panic_of, secs, tidy, timed};

#[test]
fn a_member_starts_in_the_very_step_in_which_its_last_dependency_succeeds() {
    let log = Log::default();
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mark = async |name| {
            log.push(name);
            stepclock::ok(())
        };
        let mut group = TaskGroup::new();
        let slow = group.add("slow", cx.tick()).id();
        let quick = group.add("quick", mark("quick")).id();
        let both = group.add("both", mark("both")).after([slow, quick]).id();
        group.add("last", mark("last")).after([both, both]);
        group.run(cx).await.into_result()
    });
    assert!(runner.step().is_pending());
    assert_eq!(log.text(), "quick");
    assert!(runner.step().is_ready());
    assert_eq!(log.text(), "quick both last");
}

#[test]
fn members_that_become_ready_together_start_in_the_order_added() {
    let log = Log::default();
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let a = group.add("a", log.work(cx, "a", 1)).id();
        let b = group.add("b", log.work(cx, "b", 1)).id();
        group.add("c", log.work(cx, "c", 1)).after([b]);
        group.add("d", log.work(cx, "d", 1)).after([a]);
        group.run(cx).await.into_result()
    });
    assert!(result.is_ok());
    assert_eq!(log.text(), "a@0 b@0 c@1 d@1");
}

#[test]
fn each_round_of_a_cascade_spends_the_parents_budget_and_a_due_sibling_still_gets_its_turn() {
    let (links, ticks) = (Counter::default(), Counter::default());
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        let mut last = None;
        for _ in 0..1000 {
            let link = group.add("link", async { Ok(links.bump()) });
            last = Some(link.after(last).id());
        }
        group.add("hog", async {
            loop {
                cx.wait(async {}).await?;
            }
        });
        group.add("ticker", async {
            while cx.tick().await.is_ok() {
                ticks.bump();
            }
            stepclock::ok(0)
        });
        group.run(cx).await.into_result()
    });
    for step in 1..=3 {
        assert!(runner.step().is_pending());
        assert_eq!((links.get(), ticks.get()), (129 * step, step - 1));
    }
}

#[test]
fn a_step_polls_only_the_members_that_are_due_woken_or_ticking() {
    let (clock, polls) = (FakeClock::new(), Counter::default());
    let (send, receive) = async_channel::unbounded::<()>();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let mut group = TaskGroup::new();
        for n in 1..=100_000 {
            group.add("sleeper", polls.polls_of(cx.sleep(secs(n))));
        }
        group.add("ticker", polls.polls_of(cx.tick()));
        let reader = async { cx.wait(receive.recv()).await.map(drop) };
        group.add("reader", polls.polls_of(reader));
        group.run(cx).await.into_result()
    })
    .poll_interval(FOREVER);
    runner.start();
    let mut polls_in = |step: fn(&mut TaskRunner<_>) -> Poll<_>| {
        let before = polls.get();
        assert!(step(&mut runner).is_pending());
        polls.get() - before
    };
    assert_eq!(polls_in(TaskRunner::step_due), 0);
    clock.advance(secs(2));
    assert_eq!(polls_in(TaskRunner::step_due), 2);
    send.try_send(()).unwrap();
    assert_eq!(polls_in(TaskRunner::step_due), 1);
    assert_eq!(polls_in(TaskRunner::step), 1);
    assert_eq!(polls_in(TaskRunner::step), 0);
}

#[test]
fn a_member_that_ends_early_leaves_no_wake_behind() {
    let clock = FakeClock::new();
    let result = TaskRunner::with_clock(clock.clone(), async |cx| {
        let mut group = TaskGroup::new();
        for n in 0..500 {
            group.add("early", cx.tick()).timeout(secs(2 + n));
        }
        group.add("late", cx.sleep(secs(1000)));
        group.run(cx).await.into_result()
    })
    .run();
    assert!(result.is_ok());
    assert_eq!(clock.sleeps(), [secs(1), secs(999)]);
}

#[test]
fn the_limit_counts_clean_up_and_a_members_timeout_counts_from_its_start() {
    let log = Log::default();
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::new()
            .limit(1)
            .on_failure(stepclock::OnFailure::Continue);
        group.add("a", tidy(cx, 4)).timeout(secs(1));
        let b = group.add("b", log.work(cx, "b", 2)).timeout(secs(3)).id();
        let c = group.add("c", cx.shield(pending()));
        let c = c.timeout(secs(1)).grace(secs(2)).id();
        let report = group.run(cx).await;
        assert_eq!(report.outcome(b), &Outcome::Succeeded(()));
        stepclock::ok([report.elapsed(b), report.elapsed(c)])
    });
    assert_eq!(result, Ok([secs(2), secs(3)]));
    assert_eq!(log.text(), "b@5");
}

#[test]
fn a_member_gets_clones_of_the_values_it_uses_and_values_come_in_the_order_added() {
    let (result, elapsed) = timed(async |cx| {
        let mut group = TaskGroup::new();
        let a = group.add("a", after(cx, 5, Ok("a".to_owned()))).id();
        let b = group.add("b", after(cx, 1, Ok("b".to_owned()))).id();
        group.add_using("c", [b, a], |[b, a]| after(cx, 1, Ok(b + &a)));
        group.run(cx).await.into_result()
    });
    assert_eq!((result.unwrap().join(" ").as_str(), elapsed), ("a b ba", 6));
}

#[test]
fn an_empty_group_ends_at_once() {
    let mut runner = TaskRunner::new(async |cx| TaskGroup::<()>::new().run(cx).await.into_result());
    assert_eq!(runner.step(), Poll::Ready(Ok(vec![])));
}

#[test]
fn a_limit_of_zero_and_an_id_from_another_group_panic() {
    let new = TaskGroup::<(), Error>::new;
    assert_eq!(
        panic_of(|| new().limit(0)),
        "a group's limit must be at least 1"
    );
    let foreign = new().add("foreign", pending()).id();
    let (report, _) = timed(async |cx| stepclock::ok(new().run(cx).await));
    for message in [
        panic_of(|| new().add("a", pending()).after([foreign]).id()),
        panic_of(|| new().add_using("a", [foreign], |_| pending()).id()),
        panic_of(|| new().handle().cancel(foreign)),
        panic_of(|| drop(new().handle().task("a", pending()).after([foreign]))),
        panic_of(|| report.unwrap().elapsed(foreign)),
    ] {
        assert_eq!(message, "TaskId(0) belongs to another group");
    }
}
