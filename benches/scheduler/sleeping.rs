//! Many sleeps at once, on fake time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use stepclock::{FakeClock, TaskGroup, TaskRunner};
use stepclock_benches::sleepers::{self, SLEEPS, length, longest, paused_tokio};
use stepclock_benches::{Goal, cpu_time, interleave};

use crate::Session;

/// Times each sleep of `run`, and checks that the right fake time passed.
fn per_sleep(tasks: usize, run: impl Fn(usize) -> Duration) -> impl FnMut() -> f64 {
    let expected = longest(tasks);
    move || cpu_time(tasks * SLEEPS as usize, || assert_eq!(run(tasks), expected))
}

pub(crate) fn compare_groups(Session { options, table, .. }: &mut Session) {
    let tasks = options.size(100_000);
    let [ours, tokio, tenfold] = interleave(
        options.rounds(7),
        [
            &mut per_sleep(tasks, |tasks| sleepers::ours(tasks, || {})),
            &mut per_sleep(tasks, |tasks| sleepers::tokio(tasks, || {})),
            &mut per_sleep(tasks * 10, |tasks| sleepers::ours(tasks, || {})),
        ],
    );
    let work = format!("{tasks} tasks with {SLEEPS} sleeps each, per sleep");
    table.row(&work, ours, "tokio's `JoinSet`", tokio, Goal::Faster(3.0));
    let goal = Goal::Within(1.6);
    table.row("Ten times the tasks", tenfold, "itself", ours, goal);
}

/// Runs the sleepers in one `FuturesUnordered`.
async fn unordered<F: Future>(tasks: usize, sleep: impl Fn(Duration) -> F) {
    let sleeper = async |task| {
        for number in 0..SLEEPS {
            sleep(length(task, number)).await;
        }
    };
    let set: FuturesUnordered<_> = (0..tasks as u32).map(sleeper).collect();
    assert_eq!(set.count().await, tasks);
}

pub(crate) fn compare_unordered(Session { options, table, .. }: &mut Session) {
    let tasks = options.size(10_000);
    let ours = |tasks| {
        let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            unordered(tasks, |length| cx.sleep(length)).await;
            stepclock::ok(cx.now().since_origin())
        });
        runner.run().unwrap()
    };
    let tokio = |tasks| {
        paused_tokio().block_on(async {
            let start = tokio::time::Instant::now();
            unordered(tasks, tokio::time::sleep).await;
            start.elapsed()
        })
    };
    let [ours, tokio] = interleave(
        options.rounds(21),
        [&mut per_sleep(tasks, ours), &mut per_sleep(tasks, tokio)],
    );
    let work = format!("{tasks} sleepers in a `FuturesUnordered`, per sleep");
    table.row(&work, ours, "tokio's sleeps", tokio, Goal::Faster(1.0));
}

fn one_ready_among(sleeping: usize, steps: usize) -> f64 {
    let taken = AtomicUsize::new(0);
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        for task in 0..sleeping as u32 {
            group.add("asleep", cx.sleep(length(task, 0) * 3600));
        }
        group.add("ready", async {
            loop {
                cx.tick().await?;
                taken.store(taken.load(Relaxed) + 1, Relaxed);
            }
        });
        group.run(cx).await.into_result()
    });
    runner.start();
    let cost = cpu_time(steps, || {
        assert!((0..steps).all(|_| runner.step().is_pending()));
    });
    assert_eq!(taken.load(Relaxed), steps);
    cost
}

pub(crate) fn compare_one_ready(Session { options, table, .. }: &mut Session) {
    let (many, steps) = (options.size(100_000), options.size(200_000));
    let [among_many, among_ten] = interleave(
        options.rounds(15),
        [&mut || one_ready_among(many, steps), &mut || {
            one_ready_among(10, steps)
        }],
    );
    let work = format!("One ready task among {many} asleep, per step");
    let goal = Goal::Within(2.0);
    table.row(&work, among_many, "one among 10", among_ten, goal);
}
