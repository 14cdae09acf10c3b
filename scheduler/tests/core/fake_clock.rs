//! When fake time moves, when it waits for the real world, and when a test has stalled.

use std::future::pending;
use std::pin::{Pin, pin};
use std::task::Context;
use std::thread;
use std::time::{Duration, SystemTime};

use futures_lite::future::{block_on, poll_once};
use stepclock::{Clock, Cx, FakeClock, Instant, Status, TaskGroup, TaskRunner};

use crate::fixture::{Counter, FOREVER, located, seconds_in, secs, timed, timed_within, unordered};

fn impatient() -> FakeClock {
    FakeClock::new().patience(Duration::from_millis(20))
}

/// With this, a test that waits for patience to run out does not end.
fn patient() -> FakeClock {
    FakeClock::new().patience(FOREVER)
}

#[test]
fn clones_share_one_time_and_other_clocks_are_not_touched() {
    let (clock, other) = (FakeClock::new(), FakeClock::new());
    let before = clock.wall_time();
    clock.clone().advance(secs(5));
    assert_eq!((clock.elapsed(), other.elapsed()), (secs(5), secs(0)));
    assert_eq!(clock.wall_time(), before + secs(5));
    assert_eq!(before, SystemTime::UNIX_EPOCH + secs(946_684_800));
    assert_eq!(clock.sleeps(), []);
}

#[test]
fn an_awaited_runner_leaves_the_clock_alone_and_is_woken_by_advance() {
    let (clock, wakes) = (FakeClock::new(), Counter::default());
    let waker = wakes.waker();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| cx.sleep(secs(5)).await);
    let mut poll = || Pin::new(&mut runner).poll(&mut Context::from_waker(&waker));
    assert!(poll().is_pending());
    clock.advance(secs(4));
    assert_eq!((wakes.get(), clock.elapsed()), (0, secs(4)));
    clock.advance(secs(1));
    assert_eq!(wakes.get(), 1);
    assert!(poll().is_ready());
}

#[test]
fn a_run_jumps_to_each_wake_in_order_so_tasks_see_exact_times() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let woke = async |at| cx.sleep(secs(at)).await.map(|()| seconds_in(cx));
        cx.try_join(woke(43_200), woke(7)).await
    });
    assert_eq!(block_on(runner.run_async()), Ok((43_200, 7)));
    assert_eq!(clock.sleeps(), [secs(7), secs(43_193)]);
}

#[test]
fn a_pending_io_holds_the_clock_until_the_real_world_answers() {
    let ((ask, asked), (answer, answered)) = (async_channel::bounded(1), async_channel::bounded(1));
    let server = thread::spawn(move || {
        while let Ok(n) = asked.recv_blocking() {
            answer.send_blocking(n).unwrap();
        }
    });
    let clock = patient();
    let result = TaskRunner::with_clock(clock.clone(), async move |cx| {
        for n in 0..200 {
            ask.try_send(n).unwrap();
            let reply = cx.timeout(secs(1), unordered(cx.io(answered.recv())));
            assert_eq!(reply.await?, Ok(n));
            cx.sleep(secs(2)).await?;
        }
        stepclock::ok(())
    })
    .run();
    server.join().unwrap();
    assert_eq!((result, clock.elapsed()), (Ok(()), secs(400)));
}

#[test]
fn a_wait_does_not_hold_the_clock_and_nor_does_a_dropped_io() {
    let result = TaskRunner::with_clock(patient(), async |cx| {
        assert!(poll_once(cx.io(pending::<()>())).await.is_none());
        cx.wait(pending::<()>()).await
    })
    .timeout(secs(5))
    .run();
    assert!(result.unwrap_err().is_timeout());
}

#[test]
fn an_io_that_sleeps_on_the_clock_does_not_hold_it() {
    let clock = patient();
    TaskRunner::with_clock(clock.clone(), async |cx| {
        cx.io(cx.sleep(secs(1))).await??;
        cx.io(unordered(cx.timeout(secs(9), cx.tick()))).await??;
        cx.io(clock.sleep_until(cx.now() + secs(3))).await
    })
    .run()
    .unwrap();
    assert_eq!(clock.sleeps(), [secs(1), secs(1), secs(3)]);
}

#[test]
fn an_io_that_outlasts_the_patience_lets_go_and_the_interrupt_names_it() {
    let result = TaskRunner::with_clock(impatient(), async |cx| {
        // A deadline inside it is no sleep, so it does hold the clock at first.
        let inner = cx.timeout(secs(7200), pending::<stepclock::Result<()>>());
        let ticker = async {
            while cx.tick().await.is_ok() {}
            stepclock::ok(())
        };
        cx.try_join(cx.io(inner), ticker).await?.0
    })
    .timeout(secs(3600))
    .run();
    let message = located(result.unwrap_err(), file!());
    assert!(
        message.ends_with(
            "[fake time; the clock went on without the io at HERE, \
             which outlasted its patience of 20ms]"
        ),
        "{message}"
    );
}

#[test]
fn a_task_that_nothing_can_wake_stalls_with_a_snapshot_and_may_clean_up() {
    let clock = impatient();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let result = cx.subtask("reader", cx.wait(pending::<()>())).await;
        cx.shield(cx.sleep(secs(2))).await?;
        result
    });
    let interrupt = runner.run().unwrap_err();
    assert!(interrupt.is_stalled());
    assert_eq!(
        located(interrupt, file!()),
        "task \"main\" stalled: nothing can wake it, with \"reader\" waiting at HERE [fake time]\n\
         main: waiting for its tasks\n\
         └─ reader: waiting at HERE"
    );
    assert_eq!(
        (runner.status(), clock.elapsed()),
        (Status::Failed, secs(2))
    );
}

#[test]
fn a_stall_lists_at_most_fifty_tasks() {
    let result = TaskRunner::with_clock(impatient(), async |cx| {
        let mut group = TaskGroup::new();
        for _ in 0..200 {
            group.add("sleeper", cx.sleep(FOREVER));
        }
        group.run(cx).await.into_result()
    })
    .run();
    let message = result.unwrap_err().to_string();
    assert_eq!(message.lines().count(), 52);
    assert!(message.ends_with("… and 151 more"));
}

async fn spin(cx: &Cx) -> stepclock::Result<()> {
    loop {
        cx.yield_now().await?;
    }
}

#[test]
fn a_task_that_spins_at_one_instant_stalls_after_a_million_steps() {
    let message = timed_within(secs(1), spin).0.unwrap_err().to_string();
    assert!(message.contains("stalled: it took 1000000 steps without time passing"));
}

#[test]
fn members_that_finish_show_that_a_busy_instant_is_no_stall() {
    let result = TaskRunner::with_clock(FakeClock::new().step_limit(10), async |cx| {
        let mut group = TaskGroup::new().limit(1);
        for _ in 0..100 {
            group.add("quick", cx.yield_now());
        }
        group.run(cx).await.into_result()
    })
    .run();
    assert_eq!(result.unwrap().len(), 100);
}

#[test]
fn a_task_that_polls_for_ever_stalls_at_the_jump_limit() {
    let clock = FakeClock::new().jump_limit(50);
    let result = TaskRunner::with_clock(clock.clone(), async |cx| {
        while cx.tick().await.is_ok() {}
        cx.tick().await
    })
    .run();
    assert!(result.unwrap_err().to_string().contains("jumped 50 times"));
    assert_eq!(clock.elapsed(), secs(50));
}

#[test]
fn a_second_stall_ends_the_grace() {
    let clock = FakeClock::new().step_limit(100);
    let result = TaskRunner::with_clock(clock.clone(), async |cx| cx.shield(spin(cx)).await).run();
    assert!(result.unwrap_err().is_stalled());
    assert_eq!(clock.elapsed(), secs(0));

    let stuck = async |cx: &Cx| cx.shield(pending::<stepclock::Result<()>>()).await;
    let result = TaskRunner::with_clock(impatient(), stuck)
        .grace(FOREVER)
        .run();
    assert!(result.unwrap_err().was_dropped());
}

#[test]
fn a_wrapper_with_an_origin_of_its_own_still_jumps() {
    struct Ahead(FakeClock);
    impl Clock for Ahead {
        fn now(&self) -> Instant {
            self.0.now() + secs(1000)
        }
        fn sleep_until(&self, at: Instant) -> Pin<Box<dyn Future<Output = ()> + Send>> {
            self.0.sleep_until(at - secs(1000))
        }
        fn as_fake(&self) -> Option<&FakeClock> {
            Some(&self.0)
        }
    }
    let clock = FakeClock::new();
    let task = async |cx: &Cx| cx.sleep(secs(5)).await.map(|()| seconds_in(cx));
    let result = TaskRunner::with_clock(Ahead(clock.clone()), task).run();
    assert_eq!((result, clock.sleeps()), (Ok(1005), vec![secs(5)]));
}

#[test]
fn wall_time_follows_the_fake_clock() {
    let (result, _) = timed(async |cx| {
        let before = cx.wall_time();
        pin!(cx.sleep(secs(60))).await?;
        stepclock::ok(cx.wall_time().duration_since(before).unwrap())
    });
    assert_eq!(result, Ok(secs(60)));
}

#[tokio::test]
async fn an_async_run_lets_the_executors_other_tasks_answer_before_time_moves() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        for n in 0..300 {
            let answer = cx.wait(tokio::spawn(async move { n }));
            assert_eq!(cx.timeout(secs(1), answer).await?.unwrap(), n);
        }
        cx.sleep(secs(60)).await
    });
    assert_eq!(runner.run_async().await, Ok(()));
    assert_eq!(clock.sleeps(), [secs(60)]);
}
