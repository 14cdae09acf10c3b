//! Many tasks that each sleep ten times, on fake time. Both time and memory are measured on this.
//!
//! Each contender calls `all_asleep` once, half a second in, and checks every task's end.

use std::time::Duration;

use stepclock::{FakeClock, TaskGroup, TaskRunner};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

use crate::mix;

pub const SLEEPS: u32 = 10;
const GLANCE: Duration = Duration::from_millis(500);

/// From 1 ms to 1 s, in whole milliseconds, which is as fine as tokio's timer goes.
pub fn length(task: u32, sleep: u32) -> Duration {
    Duration::from_millis(1 + mix(u64::from(task * SLEEPS + sleep)) % 1000)
}

/// When the last of `tasks` ends.
pub fn longest(tasks: usize) -> Duration {
    let total = |task| (0..SLEEPS).map(|sleep| length(task, sleep)).sum();
    (0..tasks as u32).map(total).max().unwrap_or_default()
}

pub fn paused_tokio() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap()
}

/// Gives the fake time that passed.
pub fn ours(tasks: usize, all_asleep: impl FnOnce()) -> Duration {
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let mut group = TaskGroup::new();
        for task in 0..tasks as u32 {
            group.add("sleeper", async move {
                for sleep in 0..SLEEPS {
                    cx.sleep(length(task, sleep)).await?;
                }
                stepclock::ok(())
            });
        }
        group.run(cx).await.into_result()
    });
    assert!(runner.run_for(GLANCE).is_pending());
    all_asleep();
    assert_eq!(runner.run().unwrap().len(), tasks);
    clock.elapsed()
}

pub fn tokio(tasks: usize, all_asleep: impl FnOnce()) -> Duration {
    paused_tokio().block_on(async {
        let (start, mut set) = (tokio::time::Instant::now(), JoinSet::new());
        for task in 0..tasks as u32 {
            set.spawn(async move {
                for sleep in 0..SLEEPS {
                    tokio::time::sleep(length(task, sleep)).await;
                }
            });
        }
        tokio::time::sleep(GLANCE).await;
        all_asleep();
        assert_eq!(set.join_all().await.len(), tasks);
        start.elapsed()
    })
}
