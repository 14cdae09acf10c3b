//! The ways of driving a runner.

use std::future::{pending, ready as at_once};
use std::task::Poll;

use stepclock::{Cx, FakeClock, Instant, Status, TaskRunner};

use crate::fixture::{Counter, Error, FOREVER, Log, after, panic_of, ready, secs, timed};

async fn ticks(cx: &Cx, count: u32) -> stepclock::Result<u32> {
    for _ in 0..count {
        cx.tick().await?;
    }
    Ok(count)
}

#[test]
fn nothing_runs_and_no_time_counts_before_the_runner_is_driven() {
    let (clock, ran) = (FakeClock::new(), Counter::default());
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        ran.bump();
        cx.sleep(FOREVER).await
    })
    .timeout(secs(5));
    clock.advance(secs(100));
    assert_eq!((ran.get(), runner.status()), (0, Status::NotStarted));
    assert!(runner.run().unwrap_err().is_timeout());
    assert_eq!(clock.elapsed(), secs(105));
}

#[test]
fn a_task_with_n_ticks_takes_n_steps_after_its_start() {
    for count in 1..4 {
        for starts in 0..3 {
            let mut runner = TaskRunner::new(async |cx| ticks(cx, count).await);
            for _ in 0..starts {
                runner.start();
            }
            let steps = (1..).find(|_| runner.step().is_ready()).unwrap();
            assert_eq!(steps, count + u32::from(starts == 0));
        }
    }
}

#[test]
fn a_result_reached_in_start_is_kept_for_the_next_step() {
    let mut runner = TaskRunner::new(async |cx| ticks(cx, 0).await);
    runner.start();
    runner.start();
    assert_eq!(runner.status(), Status::Succeeded);
    assert_eq!(runner.next_wake(), Some(secs(0)));
    assert_eq!(runner.step_due(), Poll::Ready(Ok(0)));
    assert_eq!(runner.next_wake(), None);
}

#[test]
fn stepping_never_moves_the_clock() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        ticks(cx, 5).await?;
        cx.sleep(secs(1)).await
    });
    assert!((0..50).all(|_| runner.step().is_pending()));
    assert_eq!(clock.elapsed(), secs(0));
}

#[test]
fn driving_a_finished_runner_panics_in_every_way_and_never_reports_success() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        after::<()>(cx, 1, Err("broken")).await
    })
    .name("db");
    assert_eq!(runner.run(), Err(Error::Own("broken")));
    for message in [
        panic_of(|| runner.step()),
        panic_of(|| runner.step_due()),
        panic_of(|| runner.run()),
        panic_of(|| runner.run_for(secs(1))),
        panic_of(|| futures_lite::future::block_on(runner.run_async())),
        panic_of(|| futures_lite::future::block_on(&mut runner)),
    ] {
        assert_eq!(
            message,
            "the runner of task \"db\" was driven after it had finished (failed); \
             its result is handed out only once"
        );
    }
    assert_eq!(runner.status(), Status::Failed);
    assert!(runner.snapshot().tasks().is_empty());
}

#[test]
fn only_a_step_by_hand_ends_a_tick_early() {
    let (clock, (wake, woken)) = (FakeClock::new(), async_channel::unbounded());
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        cx.try_join(ticks(cx, 2), cx.wait(woken.recv())).await
    })
    .poll_interval(secs(10));
    runner.start();
    wake.try_send(()).unwrap();
    clock.advance(secs(9));
    assert!(runner.step_due().is_pending());
    assert_eq!(runner.next_wake(), Some(secs(1)));
    assert!(runner.step().is_pending());
    assert_eq!(runner.next_wake(), Some(secs(10)));
    clock.advance(secs(10));
    assert!(runner.step_due().is_ready());
}

#[test]
fn yield_now_and_sleeps_that_are_already_over_take_exactly_one_step() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        cx.yield_now().await?;
        cx.sleep(secs(0)).await?;
        cx.sleep_until(Instant::from_origin(secs(0))).await
    });
    for _ in 0..3 {
        assert!(runner.step_due().is_pending());
        assert_eq!(runner.next_wake(), Some(secs(0)));
    }
    assert!(runner.step_due().is_ready());
}

#[test]
fn sleeps_ticks_and_timeouts_count_from_their_first_poll() {
    let (result, elapsed) = timed(async |cx| {
        let (sleep, tick) = (cx.sleep(secs(10)), cx.tick());
        let timeout = cx.timeout(secs(100), cx.sleep(FOREVER));
        cx.sleep(secs(1000)).await?;
        sleep.await?;
        tick.await?;
        timeout.await
    });
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(elapsed, 1111);
}

#[test]
fn run_polls_only_when_something_is_due_and_a_long_tick_does_not_delay_the_timeout() {
    let (clock, polls) = (FakeClock::new(), Counter::default());
    let result =
        TaskRunner::with_clock(clock.clone(), async |cx| polls.polls_of(ticks(cx, 9)).await)
            .poll_interval(secs(60))
            .timeout(secs(130))
            .run();
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(clock.sleeps(), [secs(60), secs(60), secs(10)]);
    assert_eq!(polls.get(), 4);
}

#[test]
fn run_for_includes_what_is_due_exactly_then_and_leaves_the_clock_there() {
    let (clock, log) = (FakeClock::new(), Log::default());
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        cx.sleep(secs(5)).await?;
        cx.yield_now().await?;
        log.work(cx, "second", 5).await
    });
    assert!(runner.run_for(secs(5)).is_pending());
    assert_eq!(log.text(), "second@5");
    assert!(runner.run_for(secs(2)).is_pending());
    assert_eq!(clock.elapsed(), secs(7));
    assert!(runner.run_for(secs(60)).is_ready());
    assert_eq!(clock.elapsed(), secs(10));
}

#[test]
fn a_host_loop_is_told_when_to_come_back() {
    let (clock, wakes) = (FakeClock::new(), Counter::default());
    let (send, receive) = async_channel::unbounded();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        cx.sleep(secs(3)).await?;
        cx.wait(receive.recv()).await
    });
    runner.set_waker(wakes.waker());
    assert_eq!(runner.next_wake(), Some(secs(0)));
    assert!(runner.step_due().is_pending());
    assert_eq!(runner.next_wake(), Some(secs(3)));
    clock.advance(secs(3));
    assert!(runner.step_due().is_pending());
    assert_eq!((runner.next_wake(), wakes.get()), (None, 0));
    send.try_send(7).unwrap();
    assert_eq!((runner.next_wake(), wakes.get()), (Some(secs(0)), 1));
    assert_eq!(runner.step_due(), Poll::Ready(Ok(Ok(7))));
}

#[test]
fn a_waker_set_after_the_wake_still_hears_of_it() {
    let wakes = Counter::default();
    let mut runner = TaskRunner::new(async |cx| cx.sleep(FOREVER).await);
    runner.start();
    runner.canceller().cancel();
    runner.set_waker(wakes.waker());
    assert_eq!(wakes.get(), 1);
}

#[test]
fn a_loop_of_things_that_are_ready_at_once_still_ends_its_step_and_can_time_out() {
    for kind in 0..7 {
        let (clock, rounds) = (FakeClock::new(), Counter::default());
        let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
            let done = || at_once(stepclock::ok(()));
            while rounds.bump() > 0 {
                match kind {
                    0 => cx.wait(at_once(())).await?,
                    1 => cx.io(at_once(())).await?,
                    2 => cx.timeout(secs(9), done()).await?,
                    3 => cx.shield(done()).await?,
                    4 => cx.subtask("quick", done()).await?,
                    5 => cx.race(done(), done()).await?,
                    _ => drop(stepclock::TaskGroup::<()>::new().run(cx).await),
                }
            }
            stepclock::ok(())
        })
        .timeout(secs(1))
        .grace(secs(0));
        assert!(runner.step().is_pending());
        assert_eq!(rounds.get(), 129, "kind {kind}");
        assert_eq!(runner.next_wake(), Some(secs(0)));
        clock.advance(secs(1));
        assert!(ready(runner.step()).unwrap_err().is_timeout());
    }
}

#[test]
fn a_spent_budget_does_not_keep_a_task_from_its_clean_up() {
    let cleaned = Counter::default();
    let (result, _) = crate::fixture::timed_within(secs(1), async |cx| {
        let result = cx.sleep(FOREVER).await;
        for _ in 0..10_000 {
            assert!(cx.timeout(secs(1), cx.io(pending::<()>())).await.is_err());
        }
        for _ in 0..100_000 {
            cx.shield(async { stepclock::ok(cleaned.bump()) }).await?;
        }
        result
    });
    assert!(!result.unwrap_err().was_dropped());
    assert_eq!(cleaned.get(), 100_000);
}

#[test]
fn a_task_that_ignores_interrupts_in_a_loop_is_dropped_and_its_parent_still_cleans_up() {
    async fn deaf(cx: &Cx) -> stepclock::Result<()> {
        loop {
            let _ = cx.tick().await;
        }
    }
    let (result, elapsed) = crate::fixture::timed_within(secs(5), async |cx| {
        let result = cx.subtask("deaf", deaf(cx)).await;
        assert!(cx.tick().await.is_err());
        cx.shield(cx.sleep(secs(2))).await?;
        result
    });
    assert!(result.unwrap_err().was_dropped());
    assert_eq!(elapsed, 7);

    let (result, elapsed) = crate::fixture::timed_within(secs(5), async |cx| {
        while cx.subtask("deaf", deaf(cx)).await.is_err() {}
        stepclock::ok(())
    });
    assert!(result.unwrap_err().was_dropped());
    assert_eq!(elapsed, 5);
}

#[test]
fn the_longest_durations_mean_never() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        assert_eq!(cx.deadline(), None);
        cx.timeout(FOREVER, cx.race(cx.sleep(FOREVER), cx.tick()))
            .await
    })
    .timeout(FOREVER)
    .grace(FOREVER)
    .poll_interval(FOREVER);
    runner.cancel_after(FOREVER);
    for _ in 0..2 {
        assert!(runner.step_due().is_pending());
        assert_eq!(runner.next_wake(), None);
        clock.advance(FOREVER);
    }
    runner.cancel();
    assert!(ready(runner.step_due()).unwrap_err().is_cancelled());
}
