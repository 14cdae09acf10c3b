//! The real clock, real threads and other executors. Nothing here asserts a speed.

use std::thread;
use std::time::Duration;

use stepclock::{Clock, Cx, SystemClock, TaskGroup, TaskRunner};

use crate::fixture::{Counter, FOREVER};

const BRIEF: Duration = Duration::from_millis(5);

#[test]
fn a_sleep_never_ends_early_and_is_polled_only_at_its_ends() {
    let (start, polls) = (SystemClock.now(), Counter::default());
    let result = TaskRunner::new(async |cx| polls.polls_of(cx.sleep(BRIEF)).await).run();
    assert_eq!((result, polls.get()), (Ok(()), 2));
    assert!(SystemClock.now() - start >= BRIEF);
}

#[test]
fn run_for_returns_even_if_the_task_never_rests() {
    let start = SystemClock.now();
    let mut runner = TaskRunner::new(async |cx| {
        while cx.yield_now().await.is_ok() {}
        stepclock::ok(())
    });
    assert!(runner.run_for(BRIEF).is_pending());
    assert!(SystemClock.now() - start >= BRIEF);
}

#[test]
fn no_wake_from_other_threads_is_lost() {
    const ROUNDS: usize = 500;
    thread::scope(|threads| {
        let result = TaskRunner::new(async |cx| {
            let mut group = TaskGroup::new();
            for _ in 0..4 {
                let (ping, pinged) = async_channel::bounded(1);
                let (pong, ponged) = async_channel::bounded(1);
                threads.spawn(move || {
                    while let Ok(n) = pinged.recv_blocking() {
                        pong.send_blocking(n).unwrap();
                    }
                });
                group.add("player", async move {
                    for n in 0..ROUNDS {
                        ping.try_send(n).unwrap();
                        assert_eq!(cx.io(ponged.recv()).await?, Ok(n));
                    }
                    stepclock::ok(())
                });
            }
            group.run(cx).await.into_result()
        })
        .run();
        assert_eq!(result.unwrap().len(), 4);
    });
}

#[test]
fn a_thread_can_sleep_through_the_runner_that_lent_it_a_cx() {
    let result = TaskRunner::new(async |cx| {
        let (lent, (done, finished)) = (cx.clone(), async_channel::bounded(1));
        thread::spawn(move || {
            done.send_blocking(futures_lite::future::block_on(async {
                for _ in 0..100 {
                    lent.yield_now().await?;
                }
                lent.sleep(BRIEF).await
            }))
        });
        cx.io(finished.recv()).await?.unwrap()
    })
    .run();
    assert_eq!(result, Ok(()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_runner_can_be_spawned_on_tokio_and_times_out_there() {
    let runner = TaskRunner::new(async |cx| cx.sleep(FOREVER).await).timeout(BRIEF);
    let result = tokio::spawn(runner).await.unwrap();
    assert!(result.unwrap_err().is_timeout());
}

#[tokio::test]
async fn a_busy_runner_gives_way_to_the_executors_other_tasks() {
    let busy = async |cx: &Cx| {
        while cx.yield_now().await.is_ok() {}
        cx.tick().await
    };
    let mut runner = TaskRunner::new(busy);
    let canceller = runner.canceller();
    tokio::spawn(async move { canceller.cancel() });
    assert!(runner.run_async().await.unwrap_err().is_cancelled());
}
