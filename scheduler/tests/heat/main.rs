//! Heat's real scheduler and ours, on the same seeded random graphs.
//!
//! ```text
//! python3 -m venv target/heat
//! target/heat/bin/pip install --prefer-binary openstack-heat==27.0.1
//! STEPCLOCK_HEAT_PYTHON=$PWD/target/heat/bin/python cargo test -p stepclock --test heat -- --ignored
//! ```

mod case;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use stepclock::OnFailure;

use crate::case::{Case, Event, Task, fate, on_heat};

const GRAPHS: usize = 200;

/// Graphs of up to 24 tasks, whose numbers say nothing about which depends on which.
fn graphs(seconds: Range<u64>) -> Vec<Vec<Task>> {
    let graph = (1..25_usize).prop_flat_map(|size| {
        let task = (prop::collection::vec(any::<Index>(), 0..4), seconds.clone());
        let order = Just(Vec::from_iter(0..size)).prop_shuffle();
        (order, prop::collection::vec(task, size))
    });
    let graph = graph.prop_map(|(order, tasks)| {
        let tasks = tasks
            .into_iter()
            .enumerate()
            .map(|(key, (needs, seconds))| {
                let earlier = order.split(|&other| other == key).next().unwrap();
                let needs = needs
                    .iter()
                    .take(earlier.len())
                    .map(|need| *need.get(earlier));
                Task {
                    needs: needs.collect(),
                    seconds,
                    fails: false,
                }
            });
        tasks.collect()
    });
    let mut seeded = TestRunner::deterministic();
    (0..GRAPHS)
        .map(|_| graph.new_tree(&mut seeded).unwrap().current())
        .collect()
}

fn case(tasks: Vec<Task>, on_failure: OnFailure) -> Case {
    Case {
        tasks,
        on_failure,
        reverse: false,
    }
}

/// Asserts that the schedulers agree on `view` of each case. Gives the fates that came up.
fn compare<V>(cases: &[Case], view: impl Fn(&Case, &[Event]) -> V) -> String
where
    V: PartialEq + std::fmt::Debug,
{
    let mut seen = BTreeSet::new();
    for (case, heat) in cases.iter().zip(on_heat(cases)) {
        assert_eq!(
            view(case, &case.on_stepclock()),
            view(case, &heat),
            "{case:?}"
        );
        seen.extend(fates(case, &heat));
    }
    Vec::from_iter(seen).join(" ")
}

fn fates(case: &Case, events: &[Event]) -> Vec<String> {
    (0..case.tasks.len())
        .map(|key| fate(events, key).to_owned())
        .collect()
}

fn starts(events: &[Event]) -> Vec<Event> {
    events
        .iter()
        .filter(|event| event.2 == "started")
        .cloned()
        .collect()
}

/// Every event and its second, without the order inside that second.
fn timetable(_: &Case, events: &[Event]) -> BTreeSet<Event> {
    events.iter().cloned().collect()
}

/// Up to three tasks fail, each in a second in which nothing else ends: what else happens in such
/// a second is a deliberate difference. Successes come at multiples of ten.
fn with_lone_failures(on_failure: OnFailure) -> Vec<Case> {
    let cases = graphs(1..5)
        .into_iter()
        .enumerate()
        .map(|(number, mut tasks)| {
            for task in &mut tasks {
                task.seconds *= 10;
            }
            for (task, offset) in tasks.iter_mut().take(number % 4).zip(1..) {
                (task.fails, task.seconds) = (true, task.seconds + offset);
            }
            case(tasks, on_failure)
        });
    cases.collect()
}

fn starts_and_fates(case: &Case, events: &[Event]) -> (Vec<Event>, Vec<String>) {
    (starts(events), fates(case, events))
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn tasks_that_succeed_start_and_end_in_the_same_steps_and_the_same_order() {
    let cases = graphs(1..4)
        .into_iter()
        .map(|tasks| case(tasks, OnFailure::Cancel));
    let view = |case: &Case, events: &[Event]| (starts(events), timetable(case, events));
    assert_eq!(compare(&Vec::from_iter(cases), view), "succeeded");
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn tasks_that_never_yield_cascade_within_the_same_steps() {
    let cases = graphs(0..3)
        .into_iter()
        .map(|tasks| case(tasks, OnFailure::Cancel));
    assert_eq!(compare(&Vec::from_iter(cases), timetable), "succeeded");
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn cancel_agrees_with_heats_default() {
    let seen = compare(&with_lone_failures(OnFailure::Cancel), starts_and_fates);
    assert_eq!(seen, "cancelled failed skipped succeeded");
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn drain_agrees_with_error_wait_time() {
    let drain = OnFailure::Drain(Duration::from_secs(14));
    let seen = compare(&with_lone_failures(drain), starts_and_fates);
    assert_eq!(seen, "cancelled failed skipped succeeded");
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn skip_dependents_agrees_with_aggregate_exceptions() {
    let seen = compare(
        &with_lone_failures(OnFailure::SkipDependents),
        starts_and_fates,
    );
    assert_eq!(seen, "failed skipped succeeded");
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn skip_dependents_skips_the_same_tasks_however_failures_coincide() {
    let cases = graphs(0..3).into_iter().map(|mut tasks| {
        tasks
            .iter_mut()
            .step_by(5)
            .for_each(|task| task.fails = true);
        case(tasks, OnFailure::SkipDependents)
    });
    assert_eq!(
        compare(&Vec::from_iter(cases), fates),
        "failed skipped succeeded"
    );
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn a_reversed_graph_runs_in_the_same_steps() {
    let mut cases = with_lone_failures(OnFailure::SkipDependents);
    for case in &mut cases {
        case.reverse = true;
    }
    assert_eq!(compare(&cases, timetable), "failed skipped succeeded");
}

#[test]
#[ignore = "needs Heat, through STEPCLOCK_HEAT_PYTHON"]
fn a_task_that_is_due_in_the_step_of_a_failure_gets_its_turn_only_here() {
    let tasks = [true, false].map(|fails| Task {
        needs: Vec::new(),
        seconds: 1,
        fails,
    });
    let cases = [case(tasks.into(), OnFailure::Cancel)];
    assert_eq!(fate(&on_heat(&cases)[0], 1), "cancelled");
    assert_eq!(fate(&cases[0].on_stepclock(), 1), "succeeded");
}
