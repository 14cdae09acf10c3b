//! A million members, on a default-size stack. Quadratic work here would take hours.

use std::task::Poll;

use stepclock::{FakeClock, OnFailure, Outcome, TaskGroup, TaskRunner};

use crate::fixture::{Counter, Error, secs};

const MILLION: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Runs,
    FirstFails,
    CancelledMidway,
    DroppedMidway,
}

/// How many succeeded, failed, were cancelled and were skipped; and how many polls that took.
fn tally(is_chain: bool, fate: Fate) -> ([usize; 4], usize) {
    let polls = Counter::default();
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let policy = if is_chain {
            OnFailure::SkipDependents
        } else {
            OnFailure::Cancel
        };
        let mut group = TaskGroup::new().on_failure(policy);
        let mut last = None;
        for n in 0..MILLION {
            // Either way, half of them have ended just before the time is up.
            let length = if is_chain { 2 } else { 1 + 2 * n as u64 };
            let member = group.add("member", async move {
                cx.sleep(secs(length)).await?;
                match (n, fate) {
                    (0, Fate::FirstFails) => Err(Error::Own("broken")),
                    _ => Ok(()),
                }
            });
            last = Some(member.after(last).id()).filter(|_| is_chain);
        }
        stepclock::ok(polls.polls_of(group.run(cx)).await)
    });
    if matches!(fate, Fate::CancelledMidway | Fate::DroppedMidway) {
        assert!(runner.run_for(secs(MILLION as u64)).is_pending());
        runner.cancel();
    }
    if fate == Fate::DroppedMidway {
        runner.abort();
        assert!(matches!(runner.step(), Poll::Ready(Err(_))));
        return ([0; 4], polls.get());
    }
    let mut counts = [0; 4];
    for (_, _, outcome) in runner.run().unwrap().iter() {
        counts[match outcome {
            Outcome::Succeeded(()) => 0,
            Outcome::Failed(_) => 1,
            Outcome::Cancelled(_) => 2,
            _ => 3,
        }] += 1;
    }
    (counts, polls.get())
}

const HALF: usize = MILLION / 2;

#[test]
fn a_chain_runs() {
    assert_eq!(tally(true, Fate::Runs), ([MILLION, 0, 0, 0], MILLION + 1));
}

#[test]
fn a_chain_is_skipped_when_its_first_member_fails() {
    assert_eq!(tally(true, Fate::FirstFails), ([0, 1, 0, MILLION - 1], 2));
}

#[test]
fn a_chain_is_cancelled_midway() {
    let counts = [HALF, 0, 1, HALF - 1];
    assert_eq!(tally(true, Fate::CancelledMidway), (counts, HALF + 2));
}

#[test]
fn a_chain_is_dropped_midway() {
    assert_eq!(tally(true, Fate::DroppedMidway).1, HALF + 1);
}

#[test]
fn a_flat_group_runs() {
    assert_eq!(tally(false, Fate::Runs), ([MILLION, 0, 0, 0], MILLION + 1));
}

#[test]
fn a_flat_group_is_cancelled_when_its_first_member_fails() {
    assert_eq!(tally(false, Fate::FirstFails), ([0, 1, MILLION - 1, 0], 2));
}

#[test]
fn a_flat_group_is_cancelled_midway() {
    let counts = [HALF, 0, HALF, 0];
    assert_eq!(tally(false, Fate::CancelledMidway), (counts, HALF + 2));
}
