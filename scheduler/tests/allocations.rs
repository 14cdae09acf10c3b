//! What steps and tasks cost in heap. The allocator counts for the whole process, so this is a
//! program of its own, with no test harness to run other threads beside it.

use std::alloc::System;
use std::time::Duration;

use futures_lite::future::{or, poll_once};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use stepclock::{Cx, FakeClock, OnFailure, TaskGroup, TaskRunner};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const HOUR: Duration = Duration::from_secs(3600);

fn held(region: &Region<'_, System>) -> isize {
    let change = region.change();
    change.bytes_allocated as isize - change.bytes_deallocated as isize
}

/// How many allocations `steps` manual steps make once warm, and how many more bytes are held.
fn cost_of(steps: usize, task: impl AsyncFnOnce(&Cx) -> stepclock::Result<()>) -> (usize, isize) {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), task).timeout(HOUR);
    assert!((0..1000).all(|_| runner.step().is_pending()));
    let region = Region::new(ALLOCATOR);
    assert!((0..steps).all(|_| runner.step().is_pending()));
    let change = region.change();
    (change.allocations + change.reallocations, held(&region))
}

async fn ticker(cx: &Cx) -> stepclock::Result<()> {
    loop {
        cx.tick().await?;
    }
}

fn a_manual_step_with_a_timeout_allocates_nothing() {
    assert_eq!(cost_of(1000, ticker), (0, 0));
}

fn nor_does_one_through_scopes_or_a_group() {
    let scopes = async |cx: &Cx| loop {
        let attempt = cx.timeout(HOUR, cx.shield(cx.tick()));
        cx.try_join(attempt, cx.wait(async {})).await?;
    };
    assert_eq!(cost_of(1000, scopes), (0, 0));

    let group = async |cx: &Cx| {
        let mut group = TaskGroup::new();
        group.add("ticker", ticker(cx));
        for _ in 0..1000 {
            group.add("sleeper", cx.sleep(HOUR));
        }
        group.run(cx).await.into_result().map(drop)
    };
    assert_eq!(cost_of(1000, group), (0, 0));
}

fn dropped_yield_points_and_ended_tasks_leave_no_memory_behind() {
    let churn = async |cx: &Cx| {
        let mut keeper = FuturesUnordered::from_iter([cx.sleep(HOUR / 2)]);
        assert!(poll_once(keeper.next()).await.is_none());
        for round in 0.. {
            let length = HOUR + Duration::from_secs(round);
            let mut set = FuturesUnordered::from_iter([cx.sleep(length)]);
            let noted = cx.subtask("noted", async {
                cx.note("busy");
                cx.tick().await
            });
            or(async { set.next().await.unwrap() }, noted).await?;
        }
        Ok(())
    };
    let server = async |cx: &Cx| {
        let mut group = TaskGroup::new().forget_submitted();
        let handle = group.handle();
        group.add("early", cx.sleep(HOUR / 2));
        group.add("acceptor", async move {
            loop {
                let task = handle.task("connection", cx.tick());
                task.timeout(HOUR).submit().unwrap();
                cx.tick().await?;
            }
        });
        group.run(cx).await.into_result().map(drop)
    };
    let canceller = async |cx: &Cx| {
        let mut group = TaskGroup::new()
            .on_failure(OnFailure::Continue)
            .forget_submitted();
        let handle = group.handle();
        group.add("canceller", async move {
            loop {
                let ticket = handle.submit("watcher", cx.sleep(HOUR)).unwrap();
                cx.tick().await?;
                handle.cancel(ticket.id());
            }
        });
        group.run(cx).await.into_result().map(drop)
    };
    for (_, grown) in [
        cost_of(50_000, churn),
        cost_of(50_000, server),
        cost_of(50_000, canceller),
    ] {
        assert!(grown < 10_000, "{grown} more bytes are held");
    }
}

fn a_sleeping_member_takes_under_160_bytes() {
    const MEMBERS: u32 = 100_000;
    let region = Region::new(ALLOCATOR);
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        for n in 1..=MEMBERS {
            group.add("sleeper", async move { cx.sleep(HOUR * n).await });
        }
        group.run(cx).await.into_result()
    });
    runner.start();
    let each = held(&region) / MEMBERS as isize;
    assert!((64..160).contains(&each), "{each} bytes each");
    drop(runner);
    assert_eq!(held(&region), 0);
}

fn main() {
    // The little of the harness's command line that CI and nextest use.
    let has = |flag| std::env::args().any(|arg| arg == flag);
    if has("--ignored") {
        return;
    }
    if has("--list") {
        return println!("allocations: test");
    }
    a_manual_step_with_a_timeout_allocates_nothing();
    nor_does_one_through_scopes_or_a_group();
    dropped_yield_points_and_ended_tasks_leave_no_memory_behind();
    a_sleeping_member_takes_under_160_bytes();
}
