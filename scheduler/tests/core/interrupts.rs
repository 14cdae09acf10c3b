//! How timeouts and cancellations reach a task, and what they say.

use std::future::{pending, ready as at_once};
use std::pin::pin;
use std::task::Poll;
use std::thread;

use futures_lite::future::{block_on, or, poll_once};
use stepclock::{Cx, FakeClock, Instant, InterruptKind, Status, TaskGroup, TaskRunner};

use crate::fixture::{
    Counter, Error, FOREVER, located, panic_of, ready, secs, tidy, timed, timed_within,
};

#[test]
fn a_step_exactly_at_the_deadline_interrupts_even_a_sleep_that_ends_then() {
    let (result, elapsed) = timed_within(secs(5), async |cx| cx.sleep(secs(5)).await);
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(elapsed, 5);
}

#[test]
fn a_running_step_is_never_pre_empted() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        clock.advance(secs(60));
        cx.wait(at_once(7)).await
    })
    .timeout(secs(1));
    assert_eq!(runner.step(), Poll::Ready(Ok(7)));
}

#[test]
fn a_zero_timeout_lets_the_body_run_up_to_its_first_yield_point() {
    let reached = Counter::default();
    let body = async |cx: &Cx| {
        reached.bump();
        cx.yield_now().await.map(|()| reached.bump())
    };
    let of_runner = TaskRunner::new(body).timeout(secs(0)).step();
    let of_scope = TaskRunner::new(async |cx| cx.timeout(secs(0), body(cx)).await).step();
    assert!(ready(of_runner).unwrap_err().is_timeout());
    assert!(ready(of_scope).unwrap_err().is_timeout());
    assert_eq!(reached.get(), 2);
}

#[test]
fn every_yield_point_reports_the_interrupt_each_time_and_the_task_may_still_succeed() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut errors = Vec::new();
        for _ in 0..2 {
            errors.push(cx.sleep(FOREVER).await);
            errors.push(cx.sleep_until(cx.now()).await);
            errors.push(cx.tick().await);
            errors.push(cx.yield_now().await);
            errors.push(cx.wait(async { unreachable!() }).await);
            errors.push(cx.io(async { unreachable!() }).await);
        }
        stepclock::ok(errors.into_iter().map(|error| error.unwrap_err().kind()))
    })
    .timeout(secs(1));
    let kinds = Vec::from_iter(runner.run().unwrap());
    assert_eq!(kinds, [InterruptKind::Timeout; 12]);
    assert_eq!(runner.status(), Status::Succeeded);
}

#[test]
fn the_first_cause_stays() {
    for (cancel_at, status) in [(4, Status::Cancelled), (6, Status::TimedOut)] {
        let clock = FakeClock::new();
        let task = async |cx: &Cx| tidy::<()>(cx, 10).await.or(cx.tick().await);
        let mut runner = TaskRunner::with_clock(clock.clone(), task).timeout(secs(5));
        runner.start();
        runner.cancel_after(secs(cancel_at));
        // One step finds both passed.
        clock.advance(secs(7));
        let interrupt = runner.run().unwrap_err();
        assert_eq!(interrupt.is_timeout(), status == Status::TimedOut);
        assert_eq!(runner.status(), status);
    }
}

#[test]
fn a_value_that_is_ready_when_the_interrupt_comes_is_not_lost() {
    for is_io in [false, true] {
        let (send, receive) = async_channel::unbounded();
        let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            if is_io {
                cx.io(receive.recv()).await
            } else {
                cx.wait(receive.recv()).await
            }
        });
        runner.start();
        runner.cancel();
        send.try_send(7).unwrap();
        assert_eq!(runner.step(), Poll::Ready(Ok(Ok(7))));
    }
}

#[test]
fn an_interrupted_wait_polls_its_future_a_last_time_and_drops_it_at_once() {
    let (polls, drops) = (Counter::default(), Counter::default());
    let (result, _) = timed_within(secs(1), async |cx| {
        let guard = drops.on_drop();
        let mut wait = pin!(cx.wait(polls.polls_of(async move {
            let _guard = guard;
            pending::<()>().await
        })));
        let result = wait.as_mut().await;
        assert_eq!((polls.get(), drops.get()), (2, 1));
        result
    });
    assert!(!result.unwrap_err().was_dropped());
}

#[test]
fn a_bare_await_cannot_hang_a_timeout_and_only_its_own_scope_is_dropped() {
    let drops = Counter::default();
    let (result, elapsed) = timed_within(secs(5), async |cx| {
        let stuck = async {
            let _guard = drops.on_drop();
            pending::<stepclock::Result<()>>().await
        };
        let inner = cx.subtask("stuck", stuck).await.unwrap_err();
        assert!(inner.is_timeout() && inner.was_dropped());
        assert_eq!(drops.get(), 1);
        cx.shield(cx.sleep(secs(1))).await
    });
    assert_eq!((result, elapsed), (Ok(()), 6));
}

#[test]
fn an_inner_timeout_interrupts_only_itself_and_the_outer_is_the_cause_in_a_tie() {
    for (inner, blamed, outer_too) in [(3, "attempt", false), (5, "main", true), (8, "main", true)]
    {
        let (result, elapsed) = timed_within(secs(5), async |cx| {
            let attempt = cx.subtask("attempt", cx.sleep(FOREVER));
            let interrupt = attempt.timeout(secs(inner)).await.unwrap_err();
            stepclock::ok((interrupt.task().to_owned(), cx.interrupt().is_some()))
        });
        assert_eq!(result, Ok((blamed.to_owned(), outer_too)));
        assert_eq!(elapsed, inner.min(5));
    }
}

#[test]
fn the_deadline_is_the_earliest_around_the_caller() {
    let at = |seconds| Some(Instant::from_origin(secs(seconds)));
    let (result, _) = timed_within(secs(10), async |cx| {
        let deadline = async || stepclock::ok(cx.deadline());
        assert_eq!(cx.timeout(secs(4), deadline()).await?, at(4));
        assert_eq!(cx.timeout(secs(40), deadline()).await?, at(10));
        assert_eq!(cx.shield(deadline()).await?, None);
        cx.tick().await?;
        assert_eq!(deadline().await?, at(10));
        assert!(cx.sleep(FOREVER).await.is_err());
        cx.shield(deadline()).await
    });
    assert_eq!(result, Ok(at(40)));
}

#[test]
fn a_scope_interrupts_a_borrowed_future_where_or_with_a_sleep_leaves_it_alone() {
    let (result, elapsed) = timed(async |cx| {
        let mut job = pin!(cx.sleep(secs(10)));
        or(&mut job, cx.sleep(secs(1))).await?;
        job.await?;
        let mut job = pin!(cx.sleep(secs(10)));
        cx.timeout(secs(1), &mut job).await
    });
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(elapsed, 11);
}

/// A running task, and its `Cx`.
fn leaked_cx(clock: &FakeClock) -> (stepclock::BoxRunner<'static, ()>, Cx) {
    let (send, receive) = std::sync::mpsc::channel();
    let mut runner = TaskRunner::with_clock(clock.clone(), async move |cx| {
        send.send(cx.clone()).unwrap();
        cx.sleep(secs(100)).await
    })
    .timeout(secs(200))
    .boxed();
    runner.start();
    (runner, receive.recv().unwrap())
}

#[test]
fn a_yield_point_outside_the_step_belongs_to_the_runner() {
    let (clock, wakes) = (FakeClock::new(), Counter::default());
    let (mut runner, cx) = leaked_cx(&clock);
    let waker = wakes.waker();
    let mut context = std::task::Context::from_waker(&waker);
    assert_eq!(cx.deadline(), Some(Instant::from_origin(secs(200))));

    let mut sleep = pin!(cx.sleep(secs(3)));
    assert!(sleep.as_mut().poll(&mut context).is_pending());
    assert!(runner.run_for(secs(3)).is_pending());
    assert_eq!((clock.sleeps(), wakes.get()), (vec![secs(3)], 1));
    assert_eq!(sleep.poll(&mut context), Poll::Ready(Ok(())));

    let mut wait = pin!(cx.wait(pending::<()>()));
    assert!(wait.as_mut().poll(&mut context).is_pending());
    runner.run().unwrap();
    assert_eq!(wakes.get(), 2);
    assert!(ready(wait.poll(&mut context)).unwrap_err().is_cancelled());
}

#[test]
fn a_yield_point_on_another_thread_hears_that_the_runner_is_gone() {
    let (runner, cx) = leaked_cx(&FakeClock::new());
    let thread = thread::spawn(move || block_on(cx.sleep(FOREVER)));
    drop(runner);
    assert!(thread.join().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_scope_or_a_group_outside_the_step_panics_with_advice() {
    let (_runner, cx) = leaked_cx(&FakeClock::new());
    for message in [
        panic_of(|| block_on(cx.timeout(secs(1), cx.tick()))),
        panic_of(|| block_on(cx.shield(cx.tick()))),
        panic_of(|| block_on(cx.subtask("name", cx.tick()))),
        panic_of(|| block_on(cx.race(cx.tick(), cx.tick()))),
        panic_of(|| block_on(TaskGroup::<()>::new().run(&cx))),
    ] {
        assert!(message.ends_with("a `TaskRunner` of its own"), "{message}");
    }
}

#[test]
fn an_interrupt_does_not_cross_into_another_runner() {
    let clock = FakeClock::new();
    let result = TaskRunner::with_clock(clock.clone(), async |cx| {
        let mut inner = TaskRunner::with_clock(clock.clone(), async |cx| cx.sleep(secs(9)).await);
        assert!(cx.wait(&mut inner).await.unwrap_err().is_timeout());
        assert!(poll_once(&mut inner).await.is_none());
        cx.shield(inner).await
    })
    .timeout(secs(1))
    .run();
    assert_eq!((result, clock.elapsed()), (Ok(()), secs(9)));
}

#[test]
fn of_several_cancellations_the_earliest_rules() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| cx.sleep(FOREVER).await);
    for delay in [30, 10, 20] {
        runner.cancel_after(secs(delay));
    }
    assert!(runner.run().unwrap_err().is_cancelled());
    assert_eq!(clock.sleeps(), [secs(10)]);
}

#[test]
fn status_tells_whose_scope_was_interrupted() {
    let status = |timeout, own: bool| {
        let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let result = cx.timeout(secs(5), cx.sleep(FOREVER)).await;
            result.map_err(|error| {
                if own {
                    Error::Own("late")
                } else {
                    error.into()
                }
            })
        })
        .timeout(secs(timeout));
        assert!(runner.run().is_err());
        runner.status()
    };
    assert_eq!(status(9, false), Status::Failed);
    assert_eq!(status(1, false), Status::TimedOut);
    assert_eq!(status(1, true), Status::TimedOut);
}

#[test]
fn a_panic_passes_through_in_any_step_and_leaves_the_runner_failed() {
    for ticks in 0..2 {
        let drops = Counter::default();
        let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let _guard = drops.on_drop();
            for _ in 0..ticks {
                cx.tick().await?;
            }
            let body = async { panic!("boom") };
            cx.subtask::<_, (), stepclock::Interrupt>("inner", body)
                .await
        });
        assert_eq!(panic_of(|| runner.run()), "boom");
        assert_eq!((runner.status(), drops.get()), (Status::Failed, 1));
        assert!(panic_of(|| runner.step()).contains("after it had finished (failed)"));
    }
}

#[test]
fn messages_say_who_why_where_and_what_was_noted() {
    let message = |result: stepclock::Result<()>| located(result.unwrap_err(), file!());
    let noted = async |cx: &Cx| {
        cx.note("2 of 3\x1b[2J");
        cx.sleep(FOREVER).await
    };
    let fake = |task| TaskRunner::with_clock(FakeClock::new(), task).name("db");
    assert_eq!(
        message(fake(noted).timeout(secs(5)).run()),
        r#"task "db" timed out after 5s, waiting at HERE (2 of 3\u{1b}[2J) [fake time]"#
    );

    let mut real = TaskRunner::new(async |cx| cx.subtask("log", cx.tick()).await).name("db");
    real.start();
    real.cancel();
    assert_eq!(
        message(real.run()),
        r#"task "db" was cancelled, with "log" waiting at HERE"#
    );

    let stuck = TaskRunner::new(async |_| pending().await);
    assert_eq!(
        message(stuck.timeout(secs(0)).run()),
        r#"task "main" timed out after 0s, and was dropped"#
    );
}
