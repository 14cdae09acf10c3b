//! `cancel_on`, `timeout_at`, `check_interrupt` and `try_io`.

use std::future::ready;
use std::io;

use stepclock::{Check, FakeClock, TaskGroup, TaskRunner, poll, retry};

use crate::fixture::{Counter, Error, FOREVER, after, located, secs, tidy, timed, timed_within};

#[test]
fn the_task_cleans_up_and_its_own_result_is_kept() {
    let stopped = timed(async |cx| {
        let task = async {
            tidy::<()>(cx, 2)
                .await
                .map_err(|_| Error::Own("3 of 5 done"))
        };
        cx.cancel_on(cx.sleep(secs(7)), task).await
    });
    assert_eq!(stopped, (Err(Error::Own("3 of 5 done")), 9));
}

#[test]
fn a_signal_from_another_thread_cancels_only_that_scope() {
    let (stop, stopped) = async_channel::bounded::<()>(1);
    let mut runner = TaskRunner::new(async |cx| {
        let inner = cx.cancel_on(stopped.recv(), cx.sleep(FOREVER)).await;
        cx.yield_now().await.map(|()| inner)
    });
    runner.start();
    std::thread::spawn(move || drop(stop));
    assert!(runner.run().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_signal_that_has_ended_keeps_the_task_from_starting() {
    let started = Counter::default();
    let task = async { stepclock::ok(started.bump()) };
    let (result, _) = timed(async |cx| cx.cancel_on(ready(()), task).await);
    assert!(result.unwrap_err().is_cancelled());
    assert_eq!(started.get(), 0);
}

#[test]
fn a_task_that_ends_first_leaves_no_timer_of_the_signal_behind() {
    let clock = FakeClock::new();
    TaskRunner::with_clock(clock.clone(), async |cx| {
        cx.cancel_on(cx.sleep(secs(5)), cx.sleep(secs(1))).await?;
        cx.sleep(secs(9)).await
    })
    .run()
    .unwrap();
    assert_eq!(clock.sleeps(), [secs(1), secs(9)]);
}

#[test]
fn a_timeout_around_it_stays_a_timeout_and_its_own_grace_holds() {
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        let scope = cx.cancel_on(cx.sleep(FOREVER), tidy::<()>(cx, 99));
        scope.grace(secs(3)).await
    });
    assert!(result.unwrap_err().interrupt().is_timeout());
    assert_eq!(elapsed, 4);
}

#[test]
fn a_timeout_at_an_instant_does_not_move_with_its_first_poll() {
    let (result, elapsed) = timed(async |cx| {
        let late = cx.timeout_at(cx.now() + secs(10), cx.sleep(FOREVER));
        cx.sleep(secs(4)).await?;
        late.await
    });
    assert!(
        result
            .unwrap_err()
            .to_string()
            .contains("timed out after 10s")
    );
    assert_eq!(elapsed, 10);
}

#[test]
fn an_instant_that_has_passed_times_out_at_once_and_one_that_never_comes_does_not() {
    let (result, elapsed) = timed(async |cx| {
        let began = cx.now();
        cx.timeout_at(began + FOREVER, cx.sleep(secs(4))).await?;
        cx.timeout_at(began, cx.sleep(secs(1))).await
    });
    assert_eq!((result.unwrap_err().is_timeout(), elapsed), (true, 4));
}

#[test]
fn a_check_for_an_interrupt_names_its_line_and_never_yields() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        (0..1000).try_for_each(|_| cx.check_interrupt())?;
        cx.timeout(secs(0), async { cx.check_interrupt() }).await
    });
    assert_eq!(
        located(crate::fixture::ready(runner.step()).unwrap_err(), file!()),
        r#"task "main" timed out after 0s, waiting at HERE [fake time]"#
    );
}

async fn refused(calls: &Counter) -> io::Result<()> {
    calls.bump();
    Err(io::ErrorKind::ConnectionRefused.into())
}

#[test]
fn a_fallible_call_is_retried() {
    let calls = Counter::default();
    let (result, _) = timed(async |cx| {
        let retrying = retry(secs(1), || cx.try_io(refused(&calls))).attempts(5);
        retrying.run(cx).await
    });
    assert_eq!((result.unwrap_err().attempts(), calls.get()), (5, 5));
}

#[test]
fn a_fallible_call_fails_a_poll_a_join_and_a_group() {
    let calls = Counter::default();
    let (result, elapsed) = timed(async |cx| {
        let check = || async { cx.try_io(refused(&calls)).await.map(Check::Ready) };
        assert!(poll(secs(1), check).run(cx).await.is_err());
        let slow = async { Ok(cx.sleep(secs(9)).await?) };
        assert!(cx.try_join(slow, cx.try_io(refused(&calls))).await.is_err());
        let mut group = TaskGroup::new();
        group.add("call", cx.try_io(refused(&calls)));
        group.run(cx).await.into_result()
    });
    let kind = result.unwrap_err().kind();
    assert_eq!((kind, elapsed), (io::ErrorKind::ConnectionRefused, 0));
}

#[test]
fn a_fallible_call_gives_an_interrupt_as_its_own_type_of_error() {
    let (result, _) = timed_within(secs(1), async |cx| cx.try_io(after(cx, 9, Ok(()))).await);
    assert!(result.unwrap_err().interrupt().is_timeout());
}
