//! The protocol under many schedules of faults.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_lite::future::or;
use stepclock::testing::{Fault, any_order, interrupt_everywhere};
use stepclock::{Cx, FakeClock, TaskRunner};

use super::fleet::{Fleet, Mode};
use crate::Error;
use crate::store::Store;
use crate::sync::lock;

const STACKS: usize = 6;

async fn until_settled(cx: &Cx, fleet: &Fleet) -> Result<(), Error> {
    let deadline = cx.now() + Duration::from_mins(10);
    while fleet.is_busy() {
        assert!(cx.now() < deadline, "stuck: {:#?}", fleet.log());
        cx.sleep(Duration::from_secs(5)).await?;
    }
    Ok(())
}

async fn chaos(cx: &Cx, fleet: &Fleet) -> Result<(), Error> {
    let model = &fleet.model;
    let pause = |most: u64| cx.sleep(Duration::from_millis(500 * model.roll(2 * most)));
    *lock(&model.loss) = model.roll(3) * 5;
    fleet.release_signals();
    for slot in 0..3 {
        fleet.set(slot, Mode::Running);
    }
    for number in 0..STACKS {
        fleet.submit(cx, &number.to_string()).await?;
        pause(8).await?;
        let slot = model.roll(3) as usize;
        match model.roll(7) {
            0 => model.is_down.store(true, Relaxed),
            1 => model.drops_hints.store(true, Relaxed),
            2 => fleet.set(slot, Mode::Draining),
            3 => fleet.set(slot, Mode::CutOff),
            4 => fleet.set(slot, Mode::Paused),
            _ => fleet.set(slot, Mode::Dead),
        }
        pause(25).await?;
        model.is_down.store(false, Relaxed);
        model.drops_hints.store(false, Relaxed);
        // A worker that is left as it is makes faults overlap.
        if model.roll(4) > 0 {
            fleet.set(slot, Mode::Running);
        }
    }
    // One that is still draining ignores the first.
    for _ in 0..2 {
        for slot in 0..3 {
            fleet.set(slot, Mode::Running);
        }
        cx.sleep(Duration::from_secs(20)).await?;
    }
    until_settled(cx, fleet).await
}

/// Each seed is a script of faults, which is played with the tasks in two orders.
fn survive(seeds: Range<u64>) {
    let (mut stacks, mut blocked, mut lost) = (0, 0, 0);
    for seed in seeds {
        let task = async |cx: &Cx, fleet: &Fleet| fleet.beside(cx, chaos(cx, fleet)).await;
        let checked = any_order(|| Fleet::new(seed), task)
            .runs(2)
            .try_check(|fleet, trial| {
                trial.result().as_ref().unwrap();
                (stacks, blocked) = (stacks + STACKS, blocked + fleet.check());
                lost += fleet
                    .log()
                    .iter()
                    .filter(|line| line.contains(" lost "))
                    .count();
            });
        checked.unwrap_or_else(|finding| panic!("script {seed}: {finding}"));
    }
    // Or else the faults have missed what they are aimed at, or have left nothing to go right.
    assert!(
        lost > 0 && blocked > 0 && blocked < stacks / 3,
        "{lost}, {blocked} of {stacks}"
    );
}

#[test]
fn workers_survive_seeded_faults() {
    survive(0..40);
}

#[test]
#[ignore = "repeats the test above with more seeds"]
fn workers_survive_many_more_seeded_faults() {
    survive(40..160);
}

#[test]
fn a_worker_that_is_killed_or_interrupted_anywhere_is_succeeded() {
    let work = async |cx: &Cx, fleet: &Fleet| {
        let worker = fleet.worker(0, Store::new(fleet.model.link("0"), None));
        let both = or(fleet.work(cx, &worker), async {
            let _ = until_settled(cx, fleet).await;
            worker.drain();
            std::future::pending().await
        });
        fleet.keeping_time(cx, both).await
    };
    let fleet = || {
        let fleet = Fleet::new(1);
        fleet.release_signals();
        (TaskRunner::with_clock(FakeClock::new(), async |cx| fleet.submit(cx, "a").await).run())
            .unwrap();
        fleet
    };
    let runs = interrupt_everywhere(fleet, work)
        .faults([Fault::Crash, Fault::Cancel])
        .check(|fleet, _| {
            let successor = async |cx: &Cx| work(cx, fleet).await;
            TaskRunner::with_clock(FakeClock::new(), successor)
                .run()
                .unwrap();
            fleet.check();
        });
    assert!(runs > 100, "{runs}");
}
