//! Runners and the kit inside tokio: its budget stalls nothing, and its clock can be theirs.

use std::time::Duration;

use stepclock::testing::{Fault, any_order, interrupt_everywhere};
use stepclock::{Clock, Cx, FakeClock, TaskRunner, TokioClock};
use tokio::sync::Mutex;

use crate::fixture::{Counter, panic_of, secs};

/// Well past the 128 operations that tokio allows a task between two of its yields.
const USES: u32 = 1000;

async fn count(cx: &Cx, counter: &Mutex<u32>, uses: u32) -> stepclock::Result<u32> {
    for _ in 0..uses {
        *cx.wait(counter.lock()).await? += 1;
    }
    Ok(*cx.wait(counter.lock()).await?)
}

fn impatient() -> FakeClock {
    FakeClock::new().patience(Duration::ZERO)
}

#[tokio::test]
async fn run_on_a_fake_clock() {
    let counter = Mutex::new(0);
    let task = async |cx: &Cx| count(cx, &counter, USES).await;
    assert_eq!(TaskRunner::with_clock(impatient(), task).run(), Ok(USES));
}

#[tokio::test]
async fn run_on_the_real_clock() {
    let counter = Mutex::new(0);
    let task = async |cx: &Cx| count(cx, &counter, USES).await;
    assert_eq!(TaskRunner::new(task).timeout(secs(5)).run(), Ok(USES));
}

#[tokio::test]
async fn steps_by_hand() {
    let counter = Mutex::new(0);
    let mut runner = TaskRunner::new(async |cx| count(cx, &counter, USES).await);
    assert!((0..USES).any(|_| runner.step().is_ready()));
}

#[tokio::test]
async fn run_async_in_a_spawned_task() {
    let spawned = tokio::spawn(async {
        let counter = Mutex::new(0);
        let task = async |cx: &Cx| count(cx, &counter, USES).await;
        let mut runner = TaskRunner::with_clock(impatient(), task).timeout(secs(5));
        runner.run_async().await
    });
    assert_eq!(spawned.await.unwrap(), Ok(USES));
}

#[tokio::test]
async fn the_kit() {
    interrupt_everywhere(|| Mutex::new(0), async |cx, n| count(cx, n, 20).await)
        .clock_like(&impatient())
        .check(|_, trial| assert_eq!(trial.result().is_ok(), trial.fault().is_none()));
}

#[tokio::test(start_paused = true)]
async fn on_tokios_clock_a_timeout_ends_one_of_tokios_sleeps() {
    let clock = TokioClock::new();
    let began = clock.wall_time();
    let task = async |cx: &Cx| cx.io(tokio::time::sleep(secs(30))).await;
    let runner = TaskRunner::with_clock(clock.clone(), task).timeout(secs(15));
    assert!(runner.await.unwrap_err().is_timeout());
    assert_eq!(clock.wall_time(), began + secs(15));
    let elsewhere = std::thread::spawn(move || clock.now().since_origin());
    assert_eq!(elsewhere.join().unwrap(), secs(15));
}

#[tokio::test(flavor = "multi_thread")]
async fn tokios_clock_also_works_unpaused() {
    let task = async |cx: &Cx| cx.sleep(Duration::from_millis(1)).await;
    let runner = TaskRunner::with_clock(TokioClock::new(), task);
    assert_eq!(tokio::spawn(runner).await.unwrap(), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn the_kit_finds_a_leak_on_tokios_clock() {
    let kit = |is_shielded| {
        interrupt_everywhere(Counter::default, async move |cx, volumes| {
            let create = cx.io(async {
                volumes.bump();
                tokio::time::sleep(secs(20)).await;
            });
            if is_shielded {
                cx.shield(create).await
            } else {
                create.await
            }
        })
        .clock(TokioClock::new)
        .faults([Fault::Cancel, Fault::Timeout])
        .try_check_async(async |volumes, trial| {
            assert_eq!(volumes.get(), usize::from(trial.result().is_ok()));
            assert_eq!(trial.clock().elapsed(), secs(20) * volumes.get() as u32);
        })
    };
    assert_eq!(
        kit(false).await.unwrap_err().fault(),
        Some((Fault::Cancel, 1))
    );
    assert_eq!(kit(true).await.unwrap(), 5);
}

#[tokio::test(start_paused = true)]
async fn on_tokios_clock_a_hang_and_an_endless_loop_are_findings() {
    for (ticks, symptom) in [(0, "nothing can wake it"), (u64::MAX, "100 steps")] {
        let task = async |cx: &Cx, (): &()| {
            for _ in 0..ticks {
                cx.tick().await?;
            }
            cx.wait(std::future::pending::<()>()).await
        };
        let kit = any_order(|| (), task).clock(TokioClock::new);
        let kit = kit.clock_like(&impatient().step_limit(100));
        let finding = kit.try_check_async(async |_, _| {}).await.unwrap_err();
        assert!(finding.to_string().contains(symptom), "{finding}");
    }
}

#[tokio::test]
async fn a_blocking_check_on_tokios_clock_is_refused() {
    let kit = any_order(|| (), async |cx, ()| cx.tick().await).clock(TokioClock::new);
    assert!(panic_of(|| kit.check(|_, _| {})).contains("needs `check_async`"));
}

#[tokio::test]
async fn an_async_check_lets_spawned_tasks_run() {
    interrupt_everywhere(|| (), async |cx, ()| cx.io(tokio::spawn(async { 7 })).await)
        .check_async(async |(), trial| {
            let answer = trial
                .result()
                .as_ref()
                .map(|joined| *joined.as_ref().unwrap());
            assert!(trial.fault().is_some() || answer == Ok(7));
        })
        .await;
}
