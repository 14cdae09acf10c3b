//! Workers on a fake clock, sharing a model of the database.

mod fleet;
mod schedules;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use stepclock::{Cx, FakeClock, TaskRunner};

use self::fleet::{Fleet, Mode};
use crate::sync::lock;
use crate::{Down, Error};

/// Runs a script beside a fleet, none of whose workers has been started: once with stacks that are
/// evicted, and once without.
fn play(mut script: impl AsyncFnMut(&Cx, &Fleet) -> Result<(), Error>) {
    for fleet in [Fleet::new(0), Fleet::new(1)] {
        let task = async |cx: &Cx| fleet.beside(cx, script(cx, &fleet)).await;
        TaskRunner::with_clock(FakeClock::new(), task)
            .run()
            .unwrap();
    }
}

/// Sleeps until so many seconds after the start.
async fn at(cx: &Cx, seconds: f64) -> stepclock::Result<()> {
    cx.sleep(Duration::from_secs_f64(seconds) - cx.now().since_origin())
        .await
}

/// Worker 0 takes stack `a` and begins its first job, which ends at 3 s. Then worker 1 starts.
async fn begin(cx: &Cx, fleet: &Fleet) -> Result<(), Error> {
    fleet.submit(cx, "a").await?;
    fleet.set(0, Mode::Running);
    at(cx, 1.0).await?;
    fleet.set(1, Mode::Running);
    Ok(())
}

#[test]
fn a_dead_workers_stack_is_taken_as_its_lease_expires_and_keeps_its_deadline() {
    play(async |cx, fleet| {
        begin(cx, fleet).await?;
        at(cx, 7.0).await?;
        fleet.set(0, Mode::Dead);
        at(cx, 4000.0).await?;
        assert_eq!(
            fleet.log(),
            ["0s 0 took a", "20s 1 took a", "3603s 1 finished a"]
        );
        assert!(
            fleet
                .reason("a", "wait")
                .starts_with("WaitConditionTimeout")
        );
        Ok(())
    });
}

#[test]
fn a_drain_lets_a_job_finish_and_moves_a_wait_at_once_with_its_deadline() {
    play(async |cx, fleet| {
        begin(cx, fleet).await?;
        fleet.set(0, Mode::Draining);
        at(cx, 9.0).await?;
        fleet.set(2, Mode::Running);
        fleet.set(1, Mode::Draining);
        at(cx, 4000.0).await?;
        let moves = [
            "3s 0 handed over a",
            "3s 1 took a",
            "9s 1 handed over a",
            "9s 2 took a",
        ];
        assert_eq!(fleet.log()[1..5], moves);
        assert_eq!(fleet.log()[5..], ["3603s 2 finished a"]);
        assert_eq!(fleet.runs("a"), ["before"]);
        Ok(())
    });
}

#[test]
fn through_an_outage_nothing_begins_and_no_result_or_lease_is_lost() {
    play(async |cx, fleet| {
        begin(cx, fleet).await?;
        fleet.release_signals();
        at(cx, 2.9).await?;
        fleet.model.is_down.store(true, Relaxed);
        at(cx, 100.0).await?;
        assert_eq!(fleet.runs("a"), ["before"]);
        fleet.model.is_down.store(false, Relaxed);
        at(cx, 120.0).await?;
        assert_eq!(fleet.runs("a"), ["before", "after"]);
        assert_eq!(
            (fleet.status("a"), fleet.log().len()),
            ("CREATE_COMPLETE".into(), 2)
        );
        Ok(())
    });
}

#[test]
fn a_worker_that_is_paused_or_cut_off_past_its_lease_stores_nothing_and_then_works_again() {
    for is_paused in [true, false] {
        play(async |cx, fleet| {
            begin(cx, fleet).await?;
            fleet.release_signals();
            fleet.set(
                0,
                if is_paused {
                    Mode::Paused
                } else {
                    Mode::CutOff
                },
            );
            at(cx, 30.0).await?;
            fleet.set(0, Mode::Running);
            fleet.set(1, Mode::Dead);
            at(cx, 35.0).await?;
            assert!(fleet.log()[3].ends_with("0 lost a"), "{:?}", fleet.log());
            assert!(
                fleet
                    .reason("a", "before")
                    .contains("stepclock resolve before")
            );
            assert_eq!(fleet.runs("a"), ["before"]);

            fleet.submit(cx, "b").await?;
            at(cx, 60.0).await?;
            assert_eq!(fleet.status("b"), "CREATE_COMPLETE");
            Ok(())
        });
    }
}

#[test]
fn with_no_hints_at_all_the_slow_beat_finds_the_work_and_the_signals() {
    play(async |cx, fleet| {
        fleet.model.drops_hints.store(true, Relaxed);
        fleet.set(0, Mode::Running);
        at(cx, 1.0).await?;
        fleet.submit(cx, "a").await?;
        fleet.release_signals();
        at(cx, 60.0).await?;
        assert_eq!(fleet.log(), ["5s 0 took a", "33s 0 finished a"]);
        Ok(())
    });
}

#[test]
fn stacks_that_wait_cost_no_calls_and_none_is_taken_beyond_the_limit() {
    let calls = |stacks: usize| {
        let mut calls = 0;
        play(async |cx, fleet| {
            for number in 0..stacks {
                fleet.submit(cx, &number.to_string()).await?;
            }
            fleet.set(0, Mode::Running);
            at(cx, 11.0).await?;
            lock(&fleet.model.calls).clear();
            at(cx, 611.0).await?;
            calls = lock(&fleet.model.calls).len();
            assert_eq!(fleet.log().len(), stacks.min(Fleet::MAX_STACKS));
            fleet.release_signals();
            at(cx, 1200.0).await?;
            assert_eq!(fleet.log().len(), 2 * stacks);
            Ok(())
        });
        calls
    };
    assert!(calls(Fleet::MAX_STACKS + 5) <= calls(1));
}

#[test]
fn down_does_not_wait_behind_a_wait() {
    play(async |cx, fleet| {
        begin(cx, fleet).await?;
        at(cx, 9.0).await?;
        let summary = fleet.client("a").down(cx, Down::new()).await?;
        assert_eq!(summary.status().to_string(), "DELETE_COMPLETE");
        assert!(cx.now().since_origin().as_secs() < 11);
        Ok(())
    });
}

#[test]
fn a_stack_that_a_worker_cannot_read_fails_once() {
    play(async |cx, fleet| {
        fleet.submit_unknown_type(cx, "a").await?;
        fleet.set(0, Mode::Running);
        at(cx, 100.0).await?;
        assert_eq!(
            (fleet.status("a"), fleet.log().len()),
            ("CREATE_FAILED".into(), 2)
        );
        assert!(!fleet.log()[1].contains("handed over"));
        Ok(())
    });
}

#[test]
fn a_stack_is_evicted_only_once_it_does_nothing_but_wait_and_wakes_for_a_signal() {
    let mut wakes = Vec::new();
    play(async |cx, fleet| {
        begin(cx, fleet).await?;
        at(cx, 100.0).await?;
        assert_eq!(fleet.model.loads.swap(0, Relaxed), 1);
        fleet.release_signals();
        at(cx, 110.0).await?;
        assert_eq!(fleet.status("a"), "CREATE_COMPLETE");
        wakes.push(fleet.model.loads.load(Relaxed));
        Ok(())
    });
    assert_eq!(wakes, [1, 0]);
}

#[test]
fn with_keep_going_neither_an_eviction_nor_a_drain_after_a_failure_drops_the_rest() {
    for is_drained in [false, true] {
        play(async |cx, fleet| {
            fleet.submit_failing(cx, "a").await?;
            fleet.set(0, Mode::Running);
            at(cx, 60.0).await?;
            fleet.set(1, Mode::Running);
            if is_drained {
                fleet.set(0, Mode::Draining);
            }
            at(cx, 70.0).await?;
            fleet.release_signals();
            at(cx, 100.0).await?;
            assert_eq!(fleet.runs("a"), ["before", "after"]);
            assert_eq!(fleet.status("a"), "CREATE_FAILED");
            assert_eq!(fleet.run_count("a"), 1);
            Ok(())
        });
    }
}

#[test]
fn a_live_stack_is_handed_over_and_fails_once_if_the_successor_cannot_read_it() {
    play(async |cx, fleet| {
        fleet.submit_service(cx, "a").await?;
        fleet.set(0, Mode::Running);
        at(cx, 10.0).await?;
        fleet.set(0, Mode::Draining);
        at(cx, 20.0).await?;
        assert_eq!(fleet.log(), ["0s 0 took a", "10s 0 handed over a"]);

        fleet.submit_unknown_type(cx, "a").await?;
        fleet.set(1, Mode::Running);
        at(cx, 100.0).await?;
        assert_eq!(fleet.status("a"), "UPDATE_FAILED");
        assert_eq!(fleet.log().len(), 4);
        Ok(())
    });
}

#[test]
fn the_counts_of_a_request_survive_an_eviction_and_a_takeover() {
    play(async |cx, fleet| {
        begin(cx, fleet).await?;
        at(cx, 10.0).await?;
        fleet.set(0, Mode::Dead);
        at(cx, 60.0).await?;
        fleet.release_signals();
        at(cx, 100.0).await?;
        let summary = fleet.summary("a");
        assert_eq!((summary.created(), summary.unchanged()), (4, 0));
        Ok(())
    });
}

#[test]
fn a_type_whose_check_panics_fails_its_own_stack_and_no_other() {
    play(async |cx, fleet| {
        fleet.submit_panicking(cx, "a").await?;
        fleet.submit(cx, "b").await?;
        fleet.set(0, Mode::Running);
        fleet.release_signals();
        at(cx, 100.0).await?;
        assert!(fleet.reason("a", "bad").contains("the type panicked: no"));
        assert_eq!(fleet.status("b"), "CREATE_COMPLETE");
        Ok(())
    });
}

#[test]
fn a_takeover_does_not_act_on_an_edit_that_came_after_the_request_had_kept_the_job() {
    let built = "resources:\n  build: {type: Test::Job, properties: {stack: a}}";
    let pause = "  pause: {type: OS::Heat::Delay, depends_on: build, properties: {min_wait: 100}}";
    play(async |cx, fleet| {
        fleet.edit_inputs("one");
        fleet.submit_text(cx, "a", built).await?;
        fleet.set(0, Mode::Running);
        at(cx, 10.0).await?;
        fleet
            .submit_text(cx, "a", &format!("{built}\n{pause}"))
            .await?;
        at(cx, 20.0).await?;
        fleet.edit_inputs("two");
        fleet.set(0, Mode::Draining);
        fleet.set(1, Mode::Running);
        at(cx, 200.0).await?;
        assert_eq!(fleet.runs("a"), ["build"]);
        let summary = fleet.summary("a");
        assert_eq!((summary.created(), summary.unchanged()), (1, 1));
        Ok(())
    });
}

#[test]
fn a_takeover_of_a_failed_live_stack_starts_no_step_that_the_failure_held_back() {
    let text = "
resources:
  app: {type: Test::Service, properties: {stack: a}}
  word: {type: OS::Heat::Value, depends_on: app, properties: {value: ready}}
  bad: {type: Test::Job, properties: {stack: {get_attr: [word, value]}}}
  slow: {type: Test::Job, properties: {stack: a}}
  later: {type: Test::Job, depends_on: slow, properties: {stack: a}}";
    play(async |cx, fleet| {
        fleet.submit_text(cx, "a", text).await?;
        fleet.set(0, Mode::Running);
        at(cx, 10.0).await?;
        assert_eq!(fleet.runs("a"), ["slow"]);
        fleet.set(0, Mode::Draining);
        fleet.set(1, Mode::Running);
        at(cx, 100.0).await?;
        assert_eq!(fleet.log().last().unwrap(), "10s 1 took a");
        assert_eq!(fleet.runs("a"), ["slow"]);
        assert_eq!(fleet.status("a"), "CREATE_FAILED");
        assert!(fleet.summary("a").reason().starts_with("bad: "));
        Ok(())
    });
}
