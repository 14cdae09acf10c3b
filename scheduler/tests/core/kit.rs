//! The test kit finds planted bugs, and none in groups.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Mutex;
use std::time::Duration;

use stepclock::testing::{Fault, Trial, any_order, interrupt_everywhere};
use stepclock::{Cx, FakeClock, OnFailure, Outcome, Status, TaskGroup, TaskRunner};

use crate::fixture::{Counter, Error, Log, after, located, panic_of, secs};

const INTERRUPTS: [Fault; 2] = [Fault::Cancel, Fault::Timeout];

#[derive(Default)]
struct Cloud {
    created: Counter,
    deleted: Counter,
}

impl Cloud {
    async fn create(&self, cx: &Cx, cleans_up: bool) -> stepclock::Result<()> {
        cx.io(async { self.created.bump() }).await?;
        let ready = cx.sleep(secs(60)).await;
        if ready.is_err() && cleans_up {
            cx.shield(cx.io(async { self.deleted.bump() })).await?;
        }
        ready
    }

    fn leaks_nothing(&self, trial: &Trial<()>) {
        let live = self.created.get() - self.deleted.get();
        assert!(trial.result().is_ok() || live == 0, "a volume leaked");
    }
}

#[test]
fn a_leak_on_cancel_is_found_named_and_replayed_and_its_cure_passes() {
    let kit = |cleans_up| {
        let task = async move |cx: &Cx, cloud: &Cloud| cloud.create(cx, cleans_up).await;
        interrupt_everywhere(Cloud::default, task).faults(INTERRUPTS)
    };
    let finding = kit(false).try_check(Cloud::leaks_nothing).unwrap_err();
    assert_eq!(
        located(&finding, file!()),
        "\
when the task was cancelled at HERE, the invariant failed: a volume leaked

0s      main: started
0s      main: cancelled

To replay only this run, add `.only(Fault::Cancel, 1)`."
    );
    let line = finding.location().unwrap().line() as usize;
    assert!(
        include_str!("kit.rs")
            .lines()
            .nth(line - 1)
            .unwrap()
            .contains("cx.sleep")
    );

    let replay = panic_of(|| {
        kit(false)
            .only(Fault::Cancel, 1)
            .check(Cloud::leaks_nothing)
    });
    assert_eq!(replay, finding.to_string());
    assert_eq!(
        kit(false)
            .only(Fault::Cancel, 0)
            .check(Cloud::leaks_nothing),
        1
    );
    assert_eq!(kit(true).check(Cloud::leaks_nothing), 5);
}

#[test]
fn a_step_that_is_not_safe_to_repeat_is_found_by_a_crash() {
    #[derive(Default)]
    struct Shop {
        charges: Counter,
        receipts: Counter,
    }
    async fn bill(cx: &Cx, shop: &Shop) -> stepclock::Result<()> {
        if shop.receipts.get() == 0 {
            let both = async {
                cx.io(async { shop.charges.bump() }).await?;
                cx.io(async { shop.receipts.bump() }).await
            };
            cx.shield(both).await?;
        }
        Ok(())
    }
    let finding = interrupt_everywhere(Shop::default, bill).try_check(|shop, trial| {
        let mut again =
            TaskRunner::with_clock(trial.clock().clone(), async |cx| bill(cx, shop).await);
        again.run().unwrap();
        assert_eq!(shop.charges.get(), 1);
    });
    assert_eq!(finding.unwrap_err().fault(), Some((Fault::Crash, 1)));
}

#[test]
fn each_fault_strikes_at_each_point_and_a_wait_that_waits_is_also_struck_midway() {
    let mut seen = Vec::new();
    let task = async |cx: &Cx, polled: &Counter| {
        cx.wait(polled.polls_of(futures_lite::future::yield_now()))
            .await?;
        cx.tick().await
    };
    interrupt_everywhere(Counter::default, task).check(|polled, trial| {
        let dropped = trial.result().as_ref().is_err_and(|e| e.was_dropped());
        seen.push((trial.fault(), trial.status(), polled.get(), dropped));
    });
    let (cancel, timeout, crash) = (
        Some(Fault::Cancel),
        Some(Fault::Timeout),
        Some(Fault::Crash),
    );
    assert_eq!(
        seen,
        [
            (None, Status::Succeeded, 2, false),
            (cancel, Status::Cancelled, 0, false),
            (cancel, Status::Cancelled, 2, false),
            (cancel, Status::Cancelled, 2, false),
            (timeout, Status::TimedOut, 0, false),
            (timeout, Status::TimedOut, 2, false),
            (timeout, Status::TimedOut, 2, false),
            (crash, Status::Cancelled, 0, true),
            (crash, Status::Cancelled, 1, true),
            (crash, Status::Cancelled, 2, true),
        ]
    );
}

#[test]
fn a_long_loop_is_refused_unless_its_visits_are_limited() {
    let kit = || {
        let task = async |cx: &Cx, (): &()| {
            for _ in 0..20_000 {
                cx.tick().await?;
            }
            stepclock::ok(())
        };
        interrupt_everywhere(|| (), task).faults([Fault::Cancel])
    };
    assert!(panic_of(|| kit().check(|_, _| {})).ends_with("add `.visits(3)`"));
    let mut times = Vec::new();
    kit()
        .visits(2)
        .check(|_, trial| times.push(trial.clock().elapsed().as_secs()));
    assert_eq!(times, [20_000, 0, 1, 19_999]);
    assert!(panic_of(|| kit().only(Fault::Crash, 20_000).check(|_, _| {})).contains("passes only"));
}

#[test]
fn a_task_that_panics_or_stalls_is_a_finding_whatever_the_invariant() {
    let unwraps = async |cx: &Cx, (): &()| {
        cx.tick().await.unwrap();
        stepclock::ok(())
    };
    let finding = interrupt_everywhere(|| (), unwraps).try_check(|_, _| {});
    assert!(
        finding
            .unwrap_err()
            .to_string()
            .contains("the task panicked")
    );

    let hangs = async |cx: &Cx, (): &()| cx.wait(pending::<()>()).await;
    let finding = any_order(|| (), hangs)
        .clock_like(&FakeClock::new().patience(Duration::ZERO))
        .try_check(|_, _| {});
    assert!(
        finding
            .unwrap_err()
            .to_string()
            .contains("nothing can wake it")
    );
}

#[test]
fn a_missing_edge_is_found_and_its_seed_replays_it() {
    let kit = |has_edge: bool| {
        any_order(Log::default, async move |cx, log| {
            let mut group = TaskGroup::new();
            let network = group.add("network", log.work(cx, "network", 0)).id();
            let server = group.add("server", log.work(cx, "server", 0));
            server.after(has_edge.then_some(network));
            group.run(cx).await.into_result()
        })
    };
    let in_order = |log: &Log, _: &Trial<_, _>| assert_eq!(log.text(), "network@0 server@0");
    let finding = kit(false).try_check(in_order).unwrap_err();
    let seed = finding.seed().unwrap();
    assert!(finding.to_string().ends_with(&format!("`.only({seed})`.")));
    let replay = kit(false).only(seed).try_check(in_order).unwrap_err();
    assert_eq!(replay.to_string(), finding.to_string());
    assert_eq!(kit(true).check(in_order), 100);
}

#[test]
fn every_order_of_members_that_wake_together_is_reached() {
    let mut orders = BTreeSet::new();
    any_order(Log::default, async |cx, log| {
        let mut group = TaskGroup::new();
        for name in ["a", "b", "c"] {
            group.add(
                name,
                async move { cx.tick().await.map(|()| log.push(name)) },
            );
        }
        group.run(cx).await.into_result()
    })
    .check(|log, _| orders.extend([log.text()]));
    assert_eq!(orders.len(), 6);
}

#[test]
fn groups_leave_nothing_running_and_report_each_member_wherever_they_are_interrupted() {
    type Open = Mutex<BTreeSet<u64>>;
    async fn careful(cx: &Cx, open: &Open, n: u64) -> Result<(), Error> {
        open.lock().unwrap().insert(n);
        let result = after(cx, n, if n == 3 { Err("planned") } else { Ok(()) }).await;
        cx.shield(cx.tick()).await?;
        open.lock().unwrap().remove(&n);
        result
    }
    for policy in [
        OnFailure::Cancel,
        OnFailure::Drain(secs(2)),
        OnFailure::SkipDependents,
        OnFailure::Continue,
    ] {
        let task = async |cx: &Cx, open: &Open| {
            let mut group = TaskGroup::new().limit(3).on_failure(policy);
            let [a, b, c, _] = [1, 2, 3, 9].map(|n| group.add("root", careful(cx, open, n)).id());
            group.add("join", careful(cx, open, 4)).after([a, b]);
            let handle = group.handle();
            handle
                .task("late", careful(cx, open, 5))
                .after([c])
                .submit()
                .unwrap();
            drop(handle);
            stepclock::ok(group.run(cx).await)
        };
        let invariant = |open: &Open, trial: &Trial<stepclock::Report<(), Error>>| {
            assert_eq!(*open.lock().unwrap(), BTreeSet::new());
            let report = trial.result().as_ref().unwrap();
            assert_eq!(report.iter().len(), 6);
            let third = report.iter().nth(2).unwrap().2;
            assert!(!matches!(third, Outcome::Succeeded(())));
        };
        assert_eq!(any_order(Open::default, task).check(invariant), 100);
        for seed in 0..5 {
            let kit = interrupt_everywhere(Open::default, task).faults(INTERRUPTS);
            assert!(kit.order(seed).check(invariant) > 12);
        }
    }
}

#[test]
fn a_finding_with_no_fault_offers_to_replay_none() {
    let finding = interrupt_everywhere(|| (), async |cx, ()| cx.tick().await)
        .only(Fault::Cancel, 5)
        .try_check(|_, _| panic!("broken"))
        .unwrap_err();
    assert_eq!(finding.fault(), None);
    let text = finding.to_string();
    assert!(text.starts_with("in a run with no fault"), "{text}");
    assert!(!text.contains("replay"), "{text}");
}

#[test]
fn the_runners_settings_are_the_tests_to_choose() {
    let task = async |cx: &Cx, cleaned: &Counter| {
        let result = cx.tick().await.and(cx.sleep(secs(500)).await);
        cx.shield(cx.sleep(secs(90))).await?;
        cleaned.bump();
        result
    };
    let kit = || interrupt_everywhere(Counter::default, task).faults(INTERRUPTS);
    let is_clean = |cleaned: &Counter, _: &Trial<()>| assert_eq!(cleaned.get(), 1);
    assert!(kit().try_check(is_clean).is_err());
    // A runner that has timed out by itself takes no second interrupt, and keeps its grace.
    kit().grace(secs(91)).timeout(secs(100)).check(is_clean);

    any_order(Counter::default, task)
        .poll_interval(secs(7))
        .check(|_, trial| assert_eq!(trial.clock().elapsed(), secs(597)));
}

#[test]
fn a_fault_that_the_task_outran_is_not_blamed() {
    let task = async |cx: &Cx, runs: &usize| {
        futures_lite::future::or(cx.tick(), async { Ok(()) })
            .await
            .map(|()| *runs)
    };
    let mut runs = 0;
    let setup = || {
        runs += 1;
        runs
    };
    let kit = interrupt_everywhere(setup, task);
    let finding = kit.try_check(|runs, _| assert_eq!(*runs, 1)).unwrap_err();
    assert!(finding.to_string().starts_with("in a run with no fault"));
    assert_eq!(finding.fault(), None);
}

async fn two_calls(cx: &Cx, log: &Log) -> Result<(), Error> {
    for name in ["a", "b"] {
        let call = cx.try_io(async {
            log.push(name);
            Ok::<_, Error>(())
        });
        if let Err(error) = cx.timeout(secs(5), call).await {
            log.stamp(
                cx,
                if error == Error::Own("reset") {
                    "reset"
                } else {
                    "timeout"
                },
            );
        }
    }
    Ok(())
}

#[test]
fn each_call_in_turn_loses_its_answer_or_fails_before_or_after_its_effect() {
    let mut seen = Vec::new();
    interrupt_everywhere(Log::default, two_calls)
        .faults([Fault::LostAnswer, Fault::FailBefore, Fault::FailAfter])
        .call_error(|| Error::Own("reset"))
        .check(|log, _| seen.push(log.text()));
    assert_eq!(
        seen,
        [
            "a b",
            "a timeout@5 b",
            "a b timeout@5",
            "reset@0 b",
            "a reset@0",
            "a reset@0 b",
            "a b reset@0",
        ]
    );
}

#[test]
fn a_finding_has_two_faults_only_if_one_is_not_enough_and_replays() {
    let kit = || {
        interrupt_everywhere(Log::default, two_calls)
            .faults([Fault::FailBefore])
            .call_error(|| Error::Own("reset"))
            .two_faults()
    };
    let one = kit().try_check(|log, _| assert!(log.text().contains('b')));
    assert_eq!(one.unwrap_err().faults().len(), 1);

    let has_an_effect = |log: &Log, _: &Trial<(), Error>| {
        assert!(log.text().contains(['a', 'b']), "no effect");
    };
    let two = kit().try_check(has_an_effect).unwrap_err();
    assert_eq!(
        located(&two, file!()),
        "\
when the call at HERE failed before its effect, and then the call at HERE failed before its effect, \
the invariant failed: no effect

0s      main: started
0s      main: succeeded

To replay only this run, add `.only(Fault::FailBefore, 0).then(Fault::FailBefore, 1)`."
    );
    let replay = kit().only(Fault::FailBefore, 0).then(Fault::FailBefore, 1);
    let replayed = replay.try_check(has_an_effect).unwrap_err();
    assert_eq!(replayed.to_string(), two.to_string());
}

#[test]
fn a_fault_of_calls_that_could_check_nothing_is_refused() {
    let kit = || interrupt_everywhere(Log::default, two_calls).faults([Fault::FailAfter]);
    let complaint = panic_of(|| kit().call_error(|| "another type").check(|_, _| {}));
    assert!(complaint.ends_with("add `.call_error(..)` with a `core::fixture::Error`"));

    let no_calls = || interrupt_everywhere(|| (), async |cx, ()| cx.tick().await);
    let complaint = panic_of(|| no_calls().faults([Fault::LostAnswer]).check(|_, _| {}));
    assert!(complaint.starts_with("Fault::LostAnswer had nothing to strike"));
    let complaint = panic_of(|| no_calls().only(Fault::LostAnswer, 0).check(|_, _| {}));
    assert!(complaint.contains("does not apply at"));
}

#[test]
fn the_seeds_of_earlier_releases_give_the_same_orders() {
    let mut orders = Vec::new();
    any_order(Log::default, async |cx, log| {
        let mut group = TaskGroup::new();
        for name in ["a", "b", "c", "d"] {
            let call = cx.io(async move { log.push(name) });
            group.add(name, cx.race(call, cx.tick()));
        }
        group.run(cx).await.into_result()
    })
    .runs(4)
    .check(|log, _| orders.push(log.text()));
    assert_eq!(orders, ["a b d c", "a b d c", "d b c a", "a d c b"]);
}
