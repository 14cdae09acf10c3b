//! `with_background`.

use std::future::pending;

use stepclock::testing::{Fault, any_order, interrupt_everywhere};
use stepclock::{Cx, FakeClock, OnFailure, TaskGroup, TaskRunner, with_background};

use crate::fixture::{
    Counter, Error, FOREVER, Log, after, panic_of, secs, tidy, timed, timed_within,
};

#[test]
fn tasks_are_stopped_and_awaited_when_the_body_ends() {
    let ended = timed(async |cx| {
        with_background(cx, async |background| {
            background.spawn("tidy", tidy(cx, 3));
            background.spawn("deaf", pending());
            background.spawn("brief", after(cx, 1, Ok(())));
            after(cx, 5, Ok("value")).await
        })
        .await
    });
    assert_eq!(ended, (Ok("value"), 8));
}

#[test]
fn a_failure_cancels_the_body_and_is_the_result() {
    let ended = timed(async |cx| {
        with_background(cx, async |background| {
            background.spawn("lease", after(cx, 2, Err("lease lost")));
            let error = tidy::<()>(cx, 3).await.unwrap_err();
            assert!(
                error
                    .to_string()
                    .contains("because the background task \"lease\" failed: lease lost")
            );
            Ok("carried on regardless")
        })
        .await
    });
    assert_eq!(ended, (Err(Error::Own("lease lost")), 5));
}

#[test]
fn a_failure_in_the_step_in_which_the_body_succeeds_is_not_lost() {
    let (send, receive) = async_channel::bounded(1);
    let (result, _) = timed(async |cx| {
        with_background(cx, async |background| {
            background.spawn("writer", async {
                cx.wait(receive.recv()).await?.unwrap();
                Err(Error::Own("cannot write"))
            });
            cx.tick().await?;
            send.try_send(()).unwrap();
            Ok(())
        })
        .await
    });
    assert_eq!(result, Err(Error::Own("cannot write")));
}

async fn fails_to_flush(cx: &Cx) -> Result<(), Error> {
    let _ = cx.sleep(FOREVER).await;
    cx.shield(after(cx, 1, Err("cannot flush"))).await
}

#[test]
fn clean_up_that_fails_spoils_a_success_and_does_not_hide_a_failure() {
    for (body, expected) in [(Ok(()), "cannot flush"), (Err("first"), "first")] {
        let (result, _) = timed(async |cx| {
            with_background(cx, async |background| {
                background.spawn("writer", fails_to_flush(cx));
                after(cx, 5, body).await
            })
            .await
        });
        assert_eq!(result, Err(Error::Own(expected)));
    }
}

#[test]
fn an_interrupt_says_that_a_tasks_clean_up_failed() {
    let (result, _) = timed_within(secs(1), async |cx| {
        with_background(cx, async |background| {
            background.spawn("writer", fails_to_flush(cx));
            after(cx, 5, Ok(())).await
        })
        .await
    });
    assert!(result.unwrap_err().interrupt().clean_up_failed());
}

#[test]
fn tasks_run_on_while_an_interrupted_body_cleans_up() {
    let log = Log::default();
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        with_background(cx, async |background| {
            background.spawn("lease", async {
                loop {
                    log.work(cx, "renew", 2).await?;
                }
            });
            tidy::<()>(cx, 4).await
        })
        .await
    });
    assert!(!result.unwrap_err().interrupt().clean_up_failed());
    assert_eq!(
        (log.text(), elapsed),
        ("renew@0 renew@2 renew@4".to_owned(), 5)
    );
}

#[test]
fn a_task_can_start_another_and_both_show_in_a_snapshot() {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        with_background(cx, async |background| {
            let more = background.clone();
            background.spawn("parent", async move {
                more.spawn("child", cx.sleep(FOREVER));
                cx.sleep(FOREVER).await
            });
            cx.sleep(secs(9)).await
        })
        .await
    })
    .boxed();
    assert!(runner.run_for(secs(1)).is_pending());
    let snapshot = runner.snapshot();
    let names = Vec::from_iter(snapshot.tasks().iter().map(|task| task.name()));
    assert_eq!(names, ["main", "parent", "child"]);
    assert_eq!(runner.run(), Ok(()));
}

#[test]
fn a_panic_on_either_side_lets_the_other_clean_up() {
    async fn explode(cx: &Cx) -> Result<(), Error> {
        cx.tick().await?;
        panic!("boom")
    }
    for in_body in [true, false] {
        let log = Log::default();
        let task = async |cx: &Cx| {
            let careful = async { tidy(cx, 2).await.inspect_err(|_| log.stamp(cx, "clean")) };
            with_background(cx, async |background| {
                if in_body {
                    background.spawn("careful", careful);
                    return explode(cx).await;
                }
                background.spawn("explodes", explode(cx));
                careful.await
            })
            .await
        };
        assert_eq!(panic_of(|| timed(task)), "boom");
        assert_eq!(log.text(), "clean@3");
    }
}

#[test]
fn nothing_outlives_it_wherever_it_is_interrupted() {
    let task = async |cx: &Cx, (opened, closed): &(Counter, Counter)| {
        with_background(cx, async |background| {
            for _ in 0..2 {
                background.spawn("task", async {
                    opened.bump();
                    tidy(cx, 1).await.inspect_err(|_| _ = closed.bump())
                });
                cx.tick().await?;
            }
            Ok(())
        })
        .await
    };
    let invariant = |(opened, closed): &(Counter, Counter), _: &_| {
        assert_eq!(opened.get(), closed.get());
    };
    let kit = interrupt_everywhere(Default::default, task);
    assert!(kit.faults([Fault::Cancel, Fault::Timeout]).check(invariant) > 8);
    any_order(Default::default, task).check(invariant);
}

#[test]
fn tasks_that_stop_at_once_need_no_grace() {
    let runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        with_background(cx, async |background| {
            background.spawn("lease", cx.sleep(FOREVER));
            cx.sleep(FOREVER).await
        })
        .await
    });
    let interrupt = runner.timeout(secs(1)).grace(secs(0)).run().unwrap_err();
    assert!(!interrupt.clean_up_failed(), "{interrupt}");
}

#[test]
fn a_failed_clean_up_of_the_body_is_not_hidden_by_the_task_that_cancelled_it() {
    let (result, _) = timed(async |cx| {
        with_background(cx, async |background| {
            background.spawn("lease", after(cx, 2, Err("lease lost")));
            fails_to_flush(cx).await
        })
        .await
    });
    assert_eq!(result, Err(Error::Own("cannot flush")));
}

#[test]
fn a_timeout_stays_the_result_when_a_task_fails_during_the_clean_up() {
    let (result, _) = timed_within(secs(1), async |cx| {
        with_background(cx, async |background| {
            background.spawn("lease", after(cx, 2, Err("lease lost")));
            tidy::<()>(cx, 4).await
        })
        .await
    });
    let error = result.unwrap_err();
    assert!(error.interrupt().is_timeout() && error.interrupt().clean_up_failed());
}

#[test]
fn a_failure_in_a_group_of_a_task_that_is_then_cancelled_is_the_result() {
    let (result, _) = timed(async |cx| {
        with_background(cx, async |background| {
            background.spawn("copies", async {
                let mut group = TaskGroup::new().on_failure(OnFailure::Continue);
                group.add("a", after(cx, 1, Err("disk full")));
                group.add("b", after(cx, 99, Ok(())));
                group.run(cx).await.into_result().map(drop)
            });
            after(cx, 5, Ok(())).await
        })
        .await
    });
    assert_eq!(result, Err(Error::Own("disk full")));
}

#[test]
fn a_task_that_was_only_cancelled_is_not_blamed_for_the_clean_up_of_another() {
    let (result, _) = timed(async |cx| {
        with_background(cx, async |background| {
            background.spawn("writer", async {
                let flushed = fails_to_flush(cx).await;
                cx.shield(after(cx, 5, Ok(()))).await.and(flushed)
            });
            background.spawn("lease", tidy(cx, 2));
            after(cx, 5, Ok(())).await
        })
        .await
    });
    assert_eq!(result, Err(Error::Own("cannot flush")));
}
