//! `Interval`, `RateLimiter` and `TimeoutEach`.

use std::sync::Mutex;
use std::time::Duration;

use proptest::prelude::*;
use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock::{
    Cx, FakeClock, Interval, MissedTickBehavior, OnFailure, RateLimiter, TaskGroup, TaskRunner,
    TimeoutEach,
};

use crate::fixture::{Counter, Log, located, seconds_in, secs, seeded, timed};

/// When each tick of a 10 s interval comes, if the work after the second takes 25 s.
fn ticks(behavior: MissedTickBehavior) -> Vec<u64> {
    let (times, _) = timed(async |cx| {
        let mut interval = Interval::new(secs(10)).missed_tick_behavior(behavior);
        let mut times = Vec::new();
        for work in [1, 25, 0, 0, 0] {
            interval.tick(cx).await?;
            times.push(seconds_in(cx));
            cx.sleep(secs(work)).await?;
        }
        stepclock::ok(times)
    });
    times.unwrap()
}

#[test]
fn missed_ticks_are_caught_up_delayed_or_skipped() {
    assert_eq!(ticks(MissedTickBehavior::Burst), [0, 10, 35, 35, 40]);
    assert_eq!(ticks(MissedTickBehavior::Delay), [0, 10, 35, 45, 55]);
    assert_eq!(ticks(MissedTickBehavior::Skip), [0, 10, 35, 40, 50]);
}

#[test]
fn a_step_that_comes_a_little_late_does_not_make_an_interval_drift() {
    let (clock, log) = (FakeClock::new(), Log::default());
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let mut interval = Interval::new(secs(10)).missed_tick_behavior(MissedTickBehavior::Delay);
        for _ in 0..3 {
            log.push(interval.tick(cx).await?.since_origin().as_secs());
        }
        stepclock::ok(())
    });
    while runner.step().is_pending() {
        clock.advance(secs(3));
    }
    assert_eq!(log.text(), "0 10 20");
}

#[test]
fn a_tick_that_times_out_is_kept_and_a_snapshot_names_the_callers_line() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut interval = Interval::new(secs(10));
        interval.tick(cx).await?;
        assert!(cx.timeout(secs(4), interval.tick(cx)).await.is_err());
        interval.tick(cx).await.map(|_| seconds_in(cx))
    });
    assert!(runner.run_for(secs(5)).is_pending());
    let snapshot = located(runner.snapshot(), file!());
    assert_eq!(snapshot, "main: sleeping at HERE, wakes in 5s");
    assert_eq!(runner.run(), Ok(10));
}

#[test]
fn a_limiter_serves_in_order_and_a_waiter_that_leaves_uses_none_of_the_rate() {
    let (log, limiter) = (Log::default(), RateLimiter::new(1, secs(10)));
    let (result, _) = timed(async |cx| {
        let mut group = TaskGroup::new().on_failure(OnFailure::Continue);
        for (name, patience) in [("a", 99), ("b", 5), ("c", 99), ("d", 7), ("e", 99)] {
            let (log, limiter) = (&log, &limiter);
            let task = async move { limiter.acquire(cx).await.map(|()| log.stamp(cx, name)) };
            group.add(name, task).timeout(secs(patience));
        }
        group.run(cx).await.into_result()
    });
    assert!(located(result.unwrap_err(), file!()).contains("waiting at HERE"));
    assert_eq!(log.text(), "a@0 c@10 e@20");
}

#[test]
fn a_burst_keeps_up_the_rate_under_a_slow_host() {
    let (clock, passed) = (FakeClock::new(), Counter::default());
    let limiter = RateLimiter::new(100, secs(1)).burst(100);
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let mut group = TaskGroup::new();
        for _ in 0..1000 {
            group.add("call", async {
                limiter.acquire(cx).await.map(|()| passed.bump())
            });
        }
        group.run(cx).await.into_result()
    })
    .boxed();
    for second in 1..=5 {
        assert!(runner.step().is_pending());
        assert_eq!(passed.get(), second * 100);
        clock.advance(secs(1));
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    /// The model is a token bucket that is kept in whole milliseconds.
    #[test]
    fn a_limiter_lets_each_task_go_exactly_when_a_token_bucket_would(
        burst in 1..5_u32,
        spacing in 1..50_u64,
        mut arrivals in prop::collection::vec(0..500_u64, 1..40),
    ) {
        arrivals.sort_unstable();
        let capacity = u64::from(burst) * spacing;
        let (mut credit, mut now, mut expected) = (capacity, 0, Vec::new());
        for &arrival in &arrivals {
            credit = capacity.min(credit + arrival.saturating_sub(now));
            now = now.max(arrival) + spacing.saturating_sub(credit);
            credit = credit.saturating_sub(spacing);
            expected.push(Duration::from_millis(now));
        }

        let limiter = RateLimiter::new(2, Duration::from_millis(2 * spacing)).burst(burst);
        let (times, _) = timed(async |cx| {
            let mut group = TaskGroup::new();
            for &arrival in &arrivals {
                let limiter = limiter.clone();
                group.add("task", async move {
                    cx.sleep(Duration::from_millis(arrival)).await?;
                    limiter.acquire(cx).await.map(|()| cx.now().since_origin())
                });
            }
            group.run(cx).await.into_result()
        });
        prop_assert_eq!(times.unwrap(), expected);
    }
}

#[test]
fn each_item_has_its_own_limit_and_reading_goes_on_after_a_timeout() {
    let (log, (send, receive)) = (Log::default(), async_channel::unbounded());
    let (result, _) = timed(async |cx| {
        let produce = async move {
            for pause in [4, 5, 8] {
                cx.sleep(secs(pause)).await?;
                send.try_send(pause).unwrap();
            }
            stepclock::ok(())
        };
        let consume = async {
            let mut items = TimeoutEach::wait(secs(5), Box::pin(receive));
            while let Some(item) = items.next(cx).await.transpose() {
                log.stamp(cx, &item.map_or("late".to_owned(), |item| item.to_string()));
            }
            Ok(())
        };
        cx.try_join(produce, consume).await
    });
    assert!(result.is_ok());
    assert_eq!(log.text(), "4@4 5@9 late@14 8@17");
}

#[test]
fn no_item_and_no_turn_is_lost_wherever_they_are_interrupted() {
    let setup = || {
        (
            async_channel::unbounded(),
            RateLimiter::new(1, secs(2)),
            Mutex::new(0),
        )
    };
    interrupt_everywhere(setup, async |cx: &Cx, ((send, receive), limiter, open)| {
        let produce = async {
            let mut interval = Interval::new(secs(1));
            for _ in 0..3 {
                interval.tick(cx).await?;
                limiter.acquire(cx).await?;
                send.try_send(()).unwrap();
                *open.lock().unwrap() += 1;
            }
            stepclock::ok(send.close())
        };
        let consume = async {
            let mut items = TimeoutEach::wait(secs(5), Box::pin(receive.clone()));
            while items.next(cx).await?.is_some() {
                *open.lock().unwrap() -= 1;
            }
            Ok(())
        };
        cx.try_join(produce, consume).await
    })
    .faults([Fault::Cancel, Fault::Timeout, Fault::Crash])
    .check(|((_, receive), limiter, open), trial| {
        assert_eq!(receive.len(), *open.lock().unwrap());
        let next =
            TaskRunner::with_clock(trial.clock().clone(), async |cx| limiter.acquire(cx).await);
        assert!(next.timeout(secs(3)).run().is_ok());
    });
}
