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
