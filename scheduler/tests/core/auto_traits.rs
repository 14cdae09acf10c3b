//! What is `Send`, `Sync` and `Unpin`, and which error types work.

use std::rc::Rc;
use std::{error, io};

use stepclock::{
    BoxRunner, Canceller, Cx, FakeClock, GroupHandle, Interrupt, LocalBoxRunner, Snapshot,
    TaskGroup, TaskRunner, Ticket,
};

use crate::fixture::{FOREVER, secs, timed_within};

fn shareable<T: Clone + Send + Sync>() {}

const _: fn() = || {
    shareable::<Cx>();
    shareable::<Canceller>();
    shareable::<FakeClock>();
    shareable::<Interrupt>();
    shareable::<Snapshot>();
    shareable::<GroupHandle<'_, String>>();
    shareable::<Ticket>();
};

/// Generic, since that is where an async closure among the parameters would lose `Send`.
async fn everything<T: Send>(cx: &Cx, value: T) -> stepclock::Result<T> {
    cx.try_join(cx.wait(async {}), cx.io(async {})).await?;
    cx.race(cx.yield_now(), cx.sleep_until(cx.now())).await?;
    cx.subtask("inner", cx.shield(cx.timeout(secs(1), cx.yield_now())))
        .await?;
    let mut group = TaskGroup::new();
    group.add("member", async { stepclock::ok(value) });
    Ok(group.run(cx).await.into_result()?.remove(0))
}

#[test]
fn a_runner_of_a_send_task_moves_between_threads_midway() {
    fn unpin<T: Unpin>(value: T) -> T {
        value
    }
    let runner = unpin(TaskRunner::new(async |cx| everything(cx, 7).await));
    let mut runner: BoxRunner<'static, i32> = runner.boxed();
    assert!(runner.step().is_pending());
    let result = std::thread::spawn(move || runner.run()).join().unwrap();
    assert_eq!(result, Ok(7));
}

#[test]
fn a_task_may_borrow_and_need_not_be_send() {
    let (local, mut seen) = (Rc::new(3), 0);
    let mut runner: LocalBoxRunner<'_, ()> = TaskRunner::new(async |cx| {
        cx.yield_now().await?;
        seen = *local;
        Ok(())
    })
    .boxed_local();
    runner.run().unwrap();
    drop(runner);
    assert_eq!(seen, 3);
}

#[test]
fn common_error_types_carry_an_interrupt() {
    fn timed_out<E: From<Interrupt>>() -> E {
        let (result, _) = timed_within(secs(1), async |cx| Ok(cx.sleep(FOREVER).await?));
        result.err().unwrap()
    }
    assert_eq!(timed_out::<io::Error>().kind(), io::ErrorKind::TimedOut);
    assert!(timed_out::<anyhow::Error>().is::<Interrupt>());
    assert!(timed_out::<Box<dyn error::Error + Send + Sync>>().is::<Interrupt>());
}
