use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use futures_util::future::join_all;
use proptest::prelude::*;
use stepclock::{FakeClock, Semaphore, TaskRunner};

use crate::fixture::{Log, Wakes, second, secs, seeded};

#[test]
fn a_task_that_asks_again_at_once_goes_to_the_back() {
    let (slots, turns) = (Semaphore::new(1), Log::new());
    TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let worker = async |name| {
            for _ in 0..2 {
                let _permit = slots.acquire(cx).await?;
                turns.push(name);
                cx.sleep(secs(1)).await?;
            }
            stepclock::ok(())
        };
        join_all(['a', 'b', 'c'].map(&worker))
            .await
            .into_iter()
            .collect::<Result<(), _>>()
    })
    .run()
    .unwrap();
    assert_eq!(String::from_iter(turns.all()), "abcabc");
}

#[test]
fn a_freed_permit_wakes_only_the_first_waiter_and_cannot_be_snatched() {
    let slots = Semaphore::new(1);
    let held = slots.try_acquire().unwrap();
    let mut waiters = [(); 2].map(|()| {
        let wakes = Arc::<Wakes>::default();
        let mut runner = TaskRunner::new(async |cx| slots.acquire(cx).await);
        runner.start();
        runner.set_waker(wakes.waker());
        (runner, wakes)
    });
    drop(held);
    assert_eq!(waiters.each_ref().map(|(_, wakes)| wakes.take()), [1, 0]);
    assert!(slots.try_acquire().is_none());
    assert!(waiters[1].0.step().is_pending());
    assert!(waiters[0].0.step().is_ready());
}

#[test]
fn a_waiter_that_is_stopped_as_its_turn_comes_passes_the_permit_on() {
    for is_dropped in [false, true] {
        let slots = Semaphore::new(1);
        let held = slots.try_acquire().unwrap();
        let [mut first, mut next] = [(); 2].map(|()| {
            let mut runner = TaskRunner::new(async |cx| slots.acquire(cx).await);
            runner.start();
            runner
        });
        drop(held);
        if is_dropped {
            first.abort();
        } else {
            first.cancel();
            assert!(first.run().unwrap_err().is_cancelled());
        }
        assert!(next.step().is_ready());
        assert_eq!(slots.available(), 1);
    }
}

#[test]
fn a_timeout_names_the_line_that_waited() {
    let slots = Semaphore::new(1);
    let _held = slots.try_acquire().unwrap();
    let runner = TaskRunner::with_clock(FakeClock::new(), async |cx| slots.acquire(cx).await);
    let place = format!("{}:{}:", file!(), line!() - 1);
    let error = runner.timeout(secs(1)).run().unwrap_err();
    assert!(error.to_string().contains(&place), "{error}");
}

#[test]
fn threads_with_runners_of_their_own_share_the_permits() {
    let (slots, inside) = (Semaphore::new(2), AtomicUsize::new(0));
    let work = || {
        TaskRunner::new(async |cx| {
            for _ in 0..500 {
                let _permit = slots.acquire(cx).await?;
                assert!(inside.fetch_add(1, SeqCst) < 2);
                cx.yield_now().await?;
                inside.fetch_sub(1, SeqCst);
            }
            stepclock::ok(())
        })
        .timeout(secs(120))
        .run()
        .unwrap();
    };
    thread::scope(|scope| drop([(); 5].map(|()| scope.spawn(work))));
    assert_eq!(slots.available(), 2);
}

#[test]
#[should_panic(expected = "needs at least 1 permit")]
fn zero_permits_are_refused() {
    Semaphore::new(0);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn waiters_are_served_in_order_as_soon_as_a_permit_is_free_and_none_is_lost(
        permits in 1..4_usize,
        jobs in prop::collection::vec((1..6_u64, 1..20_u64), 1..20),
    ) {
        let slots = Semaphore::new(permits);
        let starts = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let job = async |&(time, patience): &(u64, u64)| {
                let _permit = cx.timeout(secs(patience), slots.acquire(cx)).await.ok()?;
                let start = second(cx);
                cx.sleep(secs(time)).await.ok().map(|()| start)
            };
            stepclock::ok(join_all(jobs.iter().map(&job)).await)
        })
        .run()
        .unwrap();

        let mut free_at = vec![0; permits];
        for (&(time, patience), start) in jobs.iter().zip(starts) {
            let soonest = free_at.iter_mut().min().unwrap();
            prop_assert_eq!(start, (*soonest < patience).then_some(*soonest));
            *soonest += start.map_or(0, |_| time);
        }
        prop_assert_eq!(slots.available(), permits);
    }
}
