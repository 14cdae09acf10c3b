//! Clean-up, and how long it may take.

use std::future::pending;

use futures_lite::future::{or, zip};
use stepclock::{FakeClock, Status, TaskRunner};

use crate::fixture::{Counter, FOREVER, Log, secs, tidy, timed, timed_within};

#[test]
fn a_shield_holds_back_an_interrupt_that_comes_while_it_runs() {
    let log = Log::default();
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        cx.shield(async {
            cx.sleep(secs(5)).await?;
            assert!(cx.interrupt().is_none());
            log.work(cx, "untorn", 2).await
        })
        .await?;
        log.work(cx, "after", 1).await
    });
    assert!(result.unwrap_err().interrupt().is_timeout());
    assert_eq!((log.text().as_str(), elapsed), ("untorn@5 after@7", 7));
}

#[test]
fn a_runner_is_stopping_while_it_cleans_up() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| tidy::<()>(cx, 5).await);
    runner.start();
    runner.cancel();
    assert_eq!(runner.status(), Status::Running);
    assert!(runner.run_for(secs(4)).is_pending());
    assert_eq!(runner.status(), Status::Stopping);
    assert!(!runner.run().unwrap_err().interrupt().was_dropped());
    assert_eq!(runner.status(), Status::Cancelled);
}

#[test]
fn a_timeout_inside_a_shield_works_as_usual() {
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        assert!(cx.sleep(FOREVER).await.is_err());
        let attempt = cx.subtask("undo", cx.sleep(FOREVER)).timeout(secs(3));
        cx.shield(attempt).await
    });
    assert_eq!((result.unwrap_err().task(), elapsed), ("undo", 4));
}

#[test]
fn a_shield_does_not_hold_back_drops_and_a_dropped_one_earns_no_grace() {
    let drops = Counter::default();
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        let shielded = || {
            cx.shield(async {
                let _guard = drops.on_drop();
                cx.sleep(secs(20)).await
            })
        };
        assert!(cx.wait(shielded()).await.is_err());
        assert!(or(shielded(), cx.tick()).await.is_err());
        pending::<stepclock::Result<()>>().await
    });
    assert!(result.unwrap_err().was_dropped());
    assert_eq!((drops.get(), elapsed), (2, 1));
}

#[test]
fn nested_and_repeated_shields_cannot_extend_the_grace() {
    let (result, elapsed) = timed_within(secs(10), async |cx| {
        while cx.shield(cx.shield(cx.sleep(secs(7)))).await.is_ok() {}
        stepclock::ok(cx.shield(async { stepclock::ok(cx.interrupt()) }).await?)
    });
    assert!(result.unwrap().unwrap().is_timeout());
    assert_eq!(elapsed, 40);
}

#[test]
fn whatever_is_pending_after_the_last_step_of_the_grace_is_dropped() {
    let (result, elapsed) = timed_within(secs(10), async |cx| {
        cx.shield(pending::<stepclock::Result<()>>()).await
    });
    assert!(result.unwrap_err().was_dropped());
    assert_eq!(elapsed, 40);
}

#[test]
fn grace_counts_from_the_step_that_delivered_the_interrupt() {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| tidy::<()>(cx, 999).await)
        .timeout(secs(1))
        .grace(secs(5));
    runner.start();
    clock.advance(secs(100));
    assert!(runner.run().is_err());
    assert_eq!(clock.elapsed(), secs(105));
}

#[test]
fn a_scope_has_its_own_grace_or_the_runners_and_never_outlasts_an_interrupted_ancestors() {
    let elapsed = |runner_timeout, own_timeout, own_grace: Option<u64>| {
        let (_, elapsed) = timed_within(secs(runner_timeout), async |cx| {
            let scope = cx.timeout(secs(own_timeout), tidy::<()>(cx, 9999));
            match own_grace {
                Some(grace) => scope.grace(secs(grace)).await,
                None => scope.await,
            }
        });
        elapsed
    };
    assert_eq!(elapsed(999, 10, None), 40);
    assert_eq!(elapsed(999, 10, Some(100)), 110);
    assert_eq!(elapsed(20, 10, Some(100)), 50);
    assert_eq!(elapsed(5, 10, Some(2)), 7);
    assert_eq!(elapsed(999, 10, Some(0)), 10);
}

#[test]
fn a_plain_timeout_inside_a_long_grace_does_not_shorten_it() {
    let (_, elapsed) = timed(async |cx| {
        let body = cx.timeout(secs(500), tidy::<()>(cx, 90));
        let subtask = cx.subtask("slow to stop", body);
        subtask.timeout(secs(1)).grace(secs(120)).await
    });
    assert_eq!(elapsed, 91);
}

#[test]
fn a_loop_that_ignores_interrupts_does_not_cut_a_shield_beside_it_short() {
    let log = Log::default();
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        let deaf = async { while cx.tick().await.is_err() {} };
        let shielded = cx.shield(async {
            cx.sleep(secs(5)).await?;
            log.work(cx, "clean", 1).await
        });
        zip(deaf, shielded).await.1
    });
    assert!(result.unwrap_err().interrupt().was_dropped());
    assert_eq!((log.text().as_str(), elapsed), ("clean@5", 6));
}
