//! Tolerated failures, and waiting for every verdict.

use proptest::prelude::*;
use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::wait::{MemoryHandle, Signal, Signals, WaitCondition, WaitError};

use crate::{secs, seeded};

/// Sends one signal a second, from second 1 on. Gives the verdict, and the second of it.
fn run(
    condition: WaitCondition<MemoryHandle>,
    signals: impl IntoIterator<Item = Signal>,
) -> (Result<Signals, WaitError>, u64) {
    let (clock, condition) = (FakeClock::new(), condition.timeout(secs(100)));
    let verdict = TaskRunner::with_clock(clock.clone(), async |cx| {
        let send = async {
            for signal in signals {
                cx.sleep(secs(1)).await?;
                condition.handle().send(signal).unwrap();
            }
            std::future::pending().await
        };
        cx.race(condition.wait(cx), send).await
    })
    .run();
    (verdict, clock.elapsed().as_secs())
}

fn condition() -> WaitCondition<MemoryHandle> {
    WaitCondition::new(MemoryHandle::new())
}

#[test]
fn a_timeout_names_the_failures_that_it_had_tolerated() {
    let signals = [
        Signal::failure().id("a").reason("no disk"),
        Signal::success().id("b").reason("up"),
    ];
    let (verdict, _) = run(condition().expect(["a", "b", "c"]).tolerate(1), signals);
    assert_eq!(
        verdict.unwrap_err().to_string(),
        "WaitConditionTimeout: 1 of 2 received - up; missing: a, c; failed: a (no disk)"
    );
}

#[test]
fn a_strangers_failure_uses_up_the_tolerance_and_is_nobodys_verdict() {
    let signals = ["x", "a", "y", "b"].map(|id| Signal::failure().id(id));
    let tolerant = || condition().expect(["a", "b"]).tolerate(1);
    assert_eq!(run(tolerant(), signals.clone()).1, 2);
    assert_eq!(run(tolerant().all_verdicts(), signals).1, 4);
}

#[test]
#[should_panic = "fewer failures than it expects ids"]
fn tolerating_every_expected_id_panics() {
    let _ = condition().tolerate(2).expect(["a", "b"]);
}

proptest! {
    #![proptest_config(seeded(1000))]

    /// Each of `needed + tolerated` machines succeeds, fails or stays silent.
    #[test]
    fn a_wait_ends_at_the_first_moment_when_its_verdict_is_due(
        machines in prop::collection::vec(prop::option::weighted(0.9, any::<bool>()), 1..7),
        tolerated: prop::sample::Index,
        by_id: bool,
        all_verdicts: bool,
    ) {
        let tolerated = tolerated.index(machines.len());
        let needed = machines.len() - tolerated;
        let mut condition = condition().count(needed).tolerate(tolerated);
        if by_id {
            condition = condition.expect(0..machines.len());
        }
        if all_verdicts {
            condition = condition.all_verdicts();
        }

        let (mut successes, mut failures) = (0, 0);
        let mut expected = None;
        for &succeeds in machines.iter().flatten() {
            if succeeds { successes += 1 } else { failures += 1 }
            let heard = successes + failures;
            let can_still_succeed = machines.len() - failures >= needed;
            if successes == needed {
                expected = Some(("success", failures, heard));
            } else if !can_still_succeed && (!all_verdicts || heard == machines.len()) {
                expected = Some(("failure", failures, heard));
            }
            if expected.is_some() {
                break;
            }
        }
        let at_the_deadline = if failures > tolerated { "failure" } else { "timeout" };
        let expected = expected.unwrap_or((at_the_deadline, failures, 100));

        let signals = machines.iter().enumerate().filter_map(|(id, succeeds)| {
            Some(if (*succeeds)? { Signal::success() } else { Signal::failure() }.id(id))
        });
        let (verdict, second) = run(condition, signals);
        let (kind, signals) = match &verdict {
            Ok(signals) => ("success", signals),
            Err(WaitError::Failure(signals)) => ("failure", signals),
            Err(WaitError::Timeout(shortfall)) => ("timeout", shortfall.signals()),
            Err(error) => panic!("{error}"),
        };
        prop_assert_eq!((kind, signals.failures().count(), second as usize), expected);
    }
}
