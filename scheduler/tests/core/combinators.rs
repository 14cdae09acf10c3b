//! Yield points inside other libraries' combinators.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use futures_lite::future::{or, poll_once, zip};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt, select};
use stepclock::{FakeClock, TaskGroup, TaskRunner};

use crate::fixture::{Counter, FOREVER, seconds_in, secs, tidy, timed, timed_within, unordered};

#[test]
fn several_yield_points_can_be_pending_at_once() {
    let (result, elapsed) = timed(async |cx| {
        let (a, b) = zip(cx.sleep(secs(3)), cx.sleep(secs(5))).await;
        a.and(b)?;
        or(cx.sleep(secs(50)), cx.sleep(secs(10))).await?;
        select! {
            _ = cx.sleep(secs(900)).fuse() => unreachable!(),
            result = cx.sleep(secs(100)).fuse() => result,
        }
    });
    assert_eq!((result, elapsed), (Ok(()), 115));
}

#[test]
fn sleeps_in_an_unordered_set_end_on_time_and_are_polled_only_then() {
    let polls = Counter::default();
    let (result, _) = timed(async |cx| {
        let sleeper = async |n| {
            polls.polls_of(cx.sleep(secs(n))).await.unwrap();
            (n, seconds_in(cx))
        };
        let set: FuturesUnordered<_> = (0..1000).map(|n| sleeper(1 + n * 7 % 1000)).collect();
        stepclock::ok(set.collect::<Vec<_>>().await)
    });
    assert_eq!(result.unwrap(), Vec::from_iter((1..=1000).map(|n| (n, n))));
    assert_eq!(polls.get(), 2000);
}

#[test]
fn a_step_by_hand_ends_a_tick_however_deep_it_lies() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        cx.tick().await?;
        unordered(cx.tick()).await?;
        let mut group = TaskGroup::new();
        group.add("member", unordered(cx.timeout(secs(9), cx.tick())));
        unordered(cx.shield(async { group.run(cx).await.into_result() })).await
    });
    assert_eq!((1..).find(|_| runner.step().is_ready()), Some(4));
}

#[test]
fn a_dropped_yield_point_leaves_no_wake_behind() {
    let clock = FakeClock::new();
    TaskRunner::with_clock(clock.clone(), async |cx| {
        for _ in 0..2 {
            assert!(poll_once(cx.sleep(secs(1))).await.is_none());
            assert!(poll_once(unordered(cx.sleep(secs(2)))).await.is_none());
            assert!(poll_once(cx.timeout(secs(3), cx.tick())).await.is_none());
            cx.sleep(secs(10)).await?;
        }
        or(cx.sleep(secs(5)), cx.yield_now()).await?;
        cx.timeout(secs(5), cx.yield_now()).await?;
        cx.sleep(secs(10)).await
    })
    .run()
    .unwrap();
    assert_eq!(clock.sleeps(), [secs(10); 3]);
}

#[test]
fn a_wake_during_the_poll_is_not_lost() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        group.add("member", cx.wait(futures_lite::future::yield_now()));
        cx.tick().await?;
        futures_lite::future::yield_now().await;
        group.run(cx).await.into_result()
    });
    runner.start();
    assert!(runner.step().is_pending());
    assert!(runner.step_due().is_pending());
    assert_eq!(runner.step_due(), Poll::Ready(Ok(vec![()])));
}

#[test]
fn a_yield_point_that_outlives_its_scope_passes_to_the_next() {
    let (result, elapsed) = timed(async |cx| {
        let mut sleep = pin!(unordered(cx.sleep(secs(10))));
        let glance = async { stepclock::ok(poll_once(&mut sleep).await) };
        assert!(cx.timeout(secs(1), glance).await?.is_none());
        cx.sleep(secs(2)).await?;
        sleep.await?;

        let mut sleep = pin!(unordered(cx.sleep(secs(10))));
        cx.shield(or(&mut sleep, cx.tick())).await?;
        cx.timeout(secs(2), sleep).await
    });
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(elapsed, 13);
}

#[test]
fn an_interrupt_reaches_every_future_in_a_set_that_returns_early() {
    let heard = Counter::default();
    let (result, _) = timed_within(secs(1), async |cx| {
        let listener = async || {
            assert!(cx.sleep(FOREVER).await.is_err());
            heard.bump();
            // A future that wakes itself makes the set return before it has polled the rest.
            futures_lite::future::yield_now().await;
            pending::<()>().await
        };
        let set: FuturesUnordered<_> = (0..500).map(|_| listener()).collect();
        stepclock::ok(set.count().await)
    });
    assert!(result.unwrap_err().was_dropped());
    assert_eq!(heard.get(), 500);
}

#[test]
fn a_shield_in_a_set_keeps_its_scope_alive_until_the_grace_ends() {
    for (clean_up, expected) in [(5, 6), (500, 31)] {
        let (result, elapsed) = timed_within(secs(1), async |cx| {
            unordered(tidy::<()>(cx, clean_up)).await
        });
        assert!(!result.unwrap_err().interrupt().was_dropped());
        assert_eq!(elapsed, expected);
    }
}

#[test]
fn a_body_that_makes_and_drops_a_sleep_in_every_poll_still_ends_its_step() {
    let (result, elapsed) = timed_within(secs(3), async |cx| {
        poll_fn(|context| pin!(cx.sleep(secs(1))).poll(context)).await
    });
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(elapsed, 3);
}
