//! What holds for any graph, policy, limit and set of failures.

use std::sync::Mutex;

use proptest::prelude::*;
use proptest::sample::Index;
use stepclock::{Cx, OnFailure, Outcome, TaskGroup, TaskId};

use crate::fixture::{Counter, Error, after, seconds_in, secs, seeded, timed_within, unordered};

#[derive(Clone, Debug)]
struct Plan {
    /// Among the members before it.
    dependencies: Vec<Index>,
    /// Zero means that it never yields.
    seconds: u64,
    fails: bool,
    clean_up: u64,
    timeout: u64,
    in_a_set: bool,
}

impl Plan {
    fn dependencies(&self, own: usize) -> impl Iterator<Item = usize> {
        let all = self.dependencies.iter().filter(move |_| own > 0);
        all.map(move |index| index.index(own))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Happened {
    Start(usize),
    End(usize),
}

type History = Mutex<Vec<(Happened, u64)>>;

async fn member(cx: &Cx, own: usize, plan: &Plan, history: &History) -> Result<(), Error> {
    let record = |what| history.lock().unwrap().push((what, seconds_in(cx)));
    record(Happened::Start(own));
    let own_result = if plan.fails { Err("planned") } else { Ok(()) };
    let result = match (plan.seconds, plan.in_a_set) {
        (0, _) => own_result.map_err(Error::Own),
        (seconds, true) => unordered(after(cx, seconds, own_result)).await,
        (seconds, false) => after(cx, seconds, own_result).await,
    };
    if cx.interrupt().is_some() {
        let _ = cx.shield(cx.sleep(secs(plan.clean_up))).await;
    }
    record(Happened::End(own));
    result
}

fn plan() -> impl Strategy<Value = Plan> {
    let dependencies = prop::collection::vec(any::<Index>(), 0..4);
    let fails = prop::bool::weighted(0.08);
    (
        dependencies,
        0..6_u64,
        fails,
        0..40_u64,
        3..40_u64,
        any::<bool>(),
    )
        .prop_map(
            |(dependencies, seconds, fails, clean_up, timeout, in_a_set)| Plan {
                dependencies,
                seconds,
                fails,
                clean_up,
                timeout,
                in_a_set,
            },
        )
}

fn policy() -> impl Strategy<Value = OnFailure> {
    prop_oneof![
        Just(OnFailure::Cancel),
        (0..6_u64).prop_map(|seconds| OnFailure::Drain(secs(seconds))),
        Just(OnFailure::SkipDependents),
        Just(OnFailure::Continue),
    ]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn order_limit_lifetime_and_outcomes_hold(
        plans in prop::collection::vec(plan(), 0..30),
        policy in policy(),
        limit in prop_oneof![1..5_usize, Just(usize::MAX)],
        added in 0..40_usize,
        timeout in prop_oneof![1..20_u64, Just(9999)],
    ) {
        let (history, drops) = (History::default(), Counter::default());
        let (report, elapsed) = timed_within(secs(timeout), async |cx| {
            let mut group = TaskGroup::new().limit(limit).on_failure(policy);
            let mut ids: Vec<TaskId> = Vec::new();
            for (own, plan) in plans.iter().enumerate() {
                let (guard, future) = (drops.on_drop(), member(cx, own, plan, &history));
                let future = async move { (future.await, drop(guard)).0 };
                let after = Vec::from_iter(plan.dependencies(own).map(|other| ids[other]));
                ids.push(if own < added {
                    group.add("m", future).after(after).timeout(secs(plan.timeout)).id()
                } else {
                    let handle = group.handle();
                    let task = handle.task("m", future).after(after);
                    task.timeout(secs(plan.timeout)).submit().unwrap().id()
                });
            }
            let report = group.run(cx).await;
            assert_eq!(drops.get(), plans.len(), "a member outlived the group");
            assert_eq!(Vec::from_iter(report.iter().map(|(id, ..)| id)), ids);
            stepclock::ok(report)
        });
        let (report, history) = (report.unwrap(), history.into_inner().unwrap());
        let outcomes = Vec::from_iter(report.iter().map(|(_, _, outcome)| outcome));
        let position = |what| history.iter().position(|(happened, _)| *happened == what);
        let succeeded = |member: usize| outcomes[member].value().is_some();
        let failed = |member: &usize| matches!(outcomes[*member], Outcome::Failed(_));
        let first_failure = (0..plans.len()).filter(failed).map(|m| position(Happened::End(m))).min();
        let halts = matches!(policy, OnFailure::Cancel | OnFailure::Drain(_));
        let halted_at = first_failure.flatten().filter(|_| halts);

        let mut running = 0_usize;
        for (happened, _) in &history {
            running = if matches!(happened, Happened::Start(_)) { running + 1 } else { running - 1 };
            prop_assert!(running <= limit);
        }
        prop_assert_eq!(running, 0);

        for (own, plan) in plans.iter().enumerate() {
            let may_run = policy == OnFailure::Continue || plan.dependencies(own).all(succeeded);
            let Some(start) = position(Happened::Start(own)) else {
                prop_assert!(matches!(outcomes[own], Outcome::Skipped(_)));
                prop_assert!(!may_run || halted_at.is_some() || elapsed >= timeout);
                continue;
            };
            prop_assert!(may_run && !matches!(outcomes[own], Outcome::Skipped(_)));
            prop_assert!(halted_at.is_none_or(|halt| start < halt) && history[start].1 < timeout);
            let ends = plan.dependencies(own).map(|other| position(Happened::End(other)));
            let ends: Vec<usize> = ends.collect::<Option<_>>().expect("a dependency never ran");
            prop_assert!(ends.iter().all(|&end| end < start));
            if limit == usize::MAX {
                let due = ends.iter().map(|&end| history[end].1).max().unwrap_or(0);
                prop_assert_eq!(history[start].1, due, "it started late");
            }
        }
    }
}
