//! `with_undo`.

use std::error::Error as _;
use std::future::pending;

use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock::{Cx, FakeClock, Interrupt, TaskRunner, Undo, UndoError, with_undo};

use crate::fixture::{
    Counter, Error, FOREVER, Log, after, located, panic_of, secs, timed, timed_within,
};

/// A step that takes a second, and whose compensation takes `undo_seconds`.
async fn step<'a>(
    cx: &'a Cx,
    undo: &Undo<'a, Error>,
    log: &'a Log,
    name: &'static str,
    undo_seconds: u64,
) -> Result<(), Error> {
    let compensation =
        move |()| async move { log.work(cx, &format!("-{name}"), undo_seconds).await };
    undo.step(name, log.work(cx, name, 1), compensation).await
}

/// Steps a, b and c with these compensation times and a budget of 5 s, and then `last`.
async fn three_steps(
    cx: &Cx,
    log: &Log,
    undo_seconds: [u64; 3],
    last: impl Future<Output = Result<(), Error>>,
) -> Result<(), UndoError<Error>> {
    with_undo(cx, secs(5), async |undo| {
        for (name, seconds) in ["a", "b", "c"].into_iter().zip(undo_seconds) {
            step(cx, &undo, log, name, seconds).await?;
        }
        last.await
    })
    .await
}

#[test]
fn success_undoes_nothing() {
    let log = Log::default();
    let (result, _) = timed(async |cx| three_steps(cx, &log, [1; 3], async { Ok(()) }).await);
    assert!(result.is_ok());
    assert_eq!(log.text(), "a@0 b@1 c@2");
}

#[test]
fn a_compensation_that_runs_out_of_budget_does_not_stop_the_others() {
    let log = Log::default();
    let (result, _) =
        timed(async |cx| three_steps(cx, &log, [4, 99, 4], after(cx, 0, Err("no"))).await);
    assert_eq!(log.text(), "a@0 b@1 c@2 -c@3 -b@7 -a@12");
    let error = result.unwrap_err();
    assert_eq!(
        located(&error, "scheduler/tests/core/fixture.rs"),
        r#"no; undone: c, a; failed to undo: b (task "undo b" timed out after 5s, waiting at HERE [fake time])"#
    );
    assert_eq!(error.into_cause(), Error::Own("no"));
}

#[test]
fn an_interrupt_lets_the_running_step_finish_and_starts_no_other() {
    let log = Log::default();
    let (result, _) = timed_within(secs(1) + secs(1) / 2, async |cx| {
        three_steps(cx, &log, [1; 3], async { Ok(()) }).await
    });
    assert_eq!(log.text(), "a@0 b@1 -b@2 -a@3");
    let error = result.unwrap_err();
    assert!(error.cause().interrupt().is_timeout());
    assert!(error.source().unwrap().is::<Interrupt>());
    assert_eq!(Vec::from_iter(error.undone()), ["b", "a"]);
    assert_eq!(error.unfinished().count(), 0);
}

#[test]
fn an_interrupt_during_the_last_step_undoes_it_too() {
    let log = Log::default();
    let (result, _) = timed(async |cx| {
        let saga = async { three_steps(cx, &log, [1; 3], async { Ok(()) }).await };
        let timer = async { Ok(cx.sleep(secs(2) + secs(1) / 2).await?) };
        cx.race(saga, timer).await
    });
    assert!(result.is_ok());
    assert_eq!(log.text(), "a@0 b@1 c@2 -c@3 -b@4 -a@5");
}

#[test]
fn what_the_grace_leaves_no_time_for_is_reported() {
    let log = Log::default();
    let task = async |cx: &Cx| three_steps(cx, &log, [4; 3], pending()).await;
    let runner = TaskRunner::with_clock(FakeClock::new(), task);
    let error = runner.timeout(secs(10)).grace(secs(6)).run().unwrap_err();
    assert_eq!(log.text(), "a@0 b@1 c@2 -c@10 -b@14");
    assert_eq!(Vec::from_iter(error.undone()), ["c"]);
    assert_eq!(error.failed().next().unwrap().0, "b");
    assert_eq!(Vec::from_iter(error.never_run()), ["a"]);
    let text = error.to_string();
    assert!(
        text.contains("was cut off") && text.ends_with("; no time to undo: a"),
        "{text}"
    );
}

#[test]
fn a_step_that_hangs_leaves_the_rest_of_the_grace_to_the_compensations() {
    let log = Log::default();
    let (result, _) = timed_within(secs(10), async |cx| {
        with_undo(cx, secs(5), async |undo| {
            step(cx, &undo, &log, "a", 1).await?;
            undo.attempt(
                "hangs",
                pending::<Result<(), _>>(),
                log.work(cx, "-hangs", 1),
            )
            .await
        })
        .await
    });
    assert_eq!(log.text(), "a@0 -hangs@15 -a@16");
    let text = result.unwrap_err().to_string();
    assert!(
        text.ends_with("; did not finish: hangs; undone: hangs, a"),
        "{text}"
    );
}

#[test]
fn one_step_can_have_a_budget_of_its_own() {
    let log = Log::default();
    let (result, elapsed) = timed(async |cx| {
        with_undo(cx, secs(5), async |undo| {
            step(cx, &undo.with_budget(secs(100)), &log, "slow", 99).await?;
            after::<()>(cx, 0, Err("no")).await
        })
        .await
    });
    assert_eq!(result.unwrap_err().to_string(), "no; undone: slow");
    assert_eq!(elapsed, 100);
}

#[test]
fn a_panic_in_the_body_or_a_compensation_resumes_after_the_rest_is_undone() {
    for body_panics in [true, false] {
        let log = Log::default();
        let task = async |cx: &Cx| {
            with_undo(cx, secs(5), async |undo| {
                step(cx, &undo, &log, "a", 1).await?;
                assert!(!body_panics, "boom");
                undo.push("b", async { panic!("boom") });
                after::<()>(cx, 0, Err("no")).await
            })
            .await
        };
        assert_eq!(panic_of(|| timed(task)), "boom");
        assert_eq!(log.text(), "a@0 -a@1");
    }
}

#[test]
fn a_snapshot_shows_the_compensation_that_is_running() {
    let log = Log::default();
    let task = async |cx: &Cx| three_steps(cx, &log, [4; 3], after(cx, 0, Err("no"))).await;
    let mut runner = TaskRunner::with_clock(FakeClock::new(), task);
    assert!(runner.run_for(secs(8)).is_pending());
    assert!(
        runner
            .snapshot()
            .to_string()
            .contains("└─ undo b: sleeping")
    );
}

#[test]
fn dropping_the_task_frees_a_compensation_that_holds_the_list() {
    let drops = Counter::default();
    let mut runner = TaskRunner::new(async |cx| {
        with_undo(cx, secs(5), async |undo| {
            let held = (undo.clone(), drops.on_drop());
            undo.push("cycle", async move {
                drop(held);
                Ok(())
            });
            cx.sleep(FOREVER).await
        })
        .await
    });
    runner.start();
    drop(runner);
    assert_eq!(drops.get(), 1);
}

#[test]
fn it_is_send_with_borrowed_values_and_boxed_errors() {
    type Boxed = Box<dyn std::error::Error + Send + Sync>;
    async fn saga(cx: &Cx, name: &str) -> Result<usize, Boxed> {
        let done = with_undo(cx, secs(5), async |undo| {
            let made = cx.try_io(async { Ok::<_, Boxed>(name) });
            let name = undo.step("make", made, |_| async { Ok(()) }).await?;
            let sides = (async { Ok(name) }, async { Ok("x") }, async { Ok("y") });
            cx.race_all(sides).await.map(str::len)
        });
        Ok(done.await?)
    }
    let mut runner = TaskRunner::new(async |cx| saga(cx, "four").await).boxed();
    assert_eq!(runner.run().unwrap(), 4);
}

#[test]
fn under_any_two_faults_each_effect_is_undone_or_named_in_the_error() {
    let task = async |cx: &Cx, effects: &[Counter; 3]| {
        let saga = with_undo(cx, secs(5), async |undo| {
            for (name, effect) in ["0", "1", "2"].into_iter().zip(effects) {
                let flip = move || {
                    cx.try_io(async move {
                        effect.bump();
                        Ok::<_, Error>(())
                    })
                };
                undo.step(name, flip(), move |()| flip()).await?;
                cx.tick().await?;
            }
            Ok(())
        });
        cx.timeout(secs(60), saga).await
    };
    let runs = interrupt_everywhere(Default::default, task)
        .faults(crate::fixture::ALL_BUT_CRASH)
        .call_error(|| Error::Own("reset"))
        .two_faults()
        .check(|effects, trial| {
            let Err(error) = trial.result() else {
                return assert!(effects.iter().all(|effect| effect.get() == 1));
            };
            assert_eq!(error.never_run().count(), 0);
            for (name, effect) in ["0", "1", "2"].into_iter().zip(effects) {
                let failed = error.failed().map(|(name, _)| name);
                let is_doubtful = error.unfinished().chain(failed).any(|step| step == name);
                let is_undone = error.undone().any(|step| step == name);
                assert!(
                    is_doubtful || effect.get() == 2 * usize::from(is_undone),
                    "{error}"
                );
            }
            if trial
                .faults()
                .all(|f| matches!(f, Fault::Cancel | Fault::Timeout))
            {
                assert!(effects.iter().all(|effect| effect.get() % 2 == 0));
            }
        });
    assert!(runs > 100, "{runs}");
}

#[test]
fn an_action_that_fails_after_an_interrupt_is_no_failed_clean_up() {
    let (result, _) = timed_within(secs(1), async |cx| {
        with_undo(cx, secs(5), async |undo| {
            let action = after::<()>(cx, 2, Err("refused"));
            undo.step("charge", action, |()| async { Ok(()) }).await
        })
        .await
    });
    let error = result.unwrap_err();
    assert_eq!(error.cause(), &Error::Own("refused"));
    assert!(!error.interrupt().unwrap().clean_up_failed());
}

#[test]
fn a_compensation_that_hangs_in_a_shield_takes_no_time_from_the_others() {
    let log = Log::default();
    let (result, elapsed) = timed(async |cx| {
        with_undo(cx, secs(5), async |undo| {
            step(cx, &undo, &log, "a", 1).await?;
            undo.push("b", cx.shield(after(cx, 99, Ok(()))));
            Err::<(), _>(Error::Own("declined"))
        })
        .await
    });
    assert_eq!(Vec::from_iter(result.unwrap_err().undone()), ["a"]);
    assert_eq!(elapsed, 7);
}
