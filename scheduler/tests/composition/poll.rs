use std::future::{pending, ready};
use std::io;
use std::time::Duration;

use proptest::prelude::*;
use stepclock::{Backoff, Check, Cx, FakeClock, PollError, Status, TaskRunner, poll};

use crate::fixture::{Fault, Log, second, secs, seeded};

/// Answers from a script, of which the last entry repeats, and logs when it is asked.
///
/// `ready` gives the number of the check, `fatal` and `down` are errors, `hang` never answers, and
/// any other word is an observation.
struct Script {
    words: Vec<&'static str>,
    asked: Log<u64>,
}

impl Script {
    fn new(words: &'static str) -> Self {
        Self {
            words: words.split(' ').collect(),
            asked: Log::new(),
        }
    }

    async fn check(&self, cx: &Cx) -> Result<Check<usize>, Fault> {
        let earlier = self.asked.push(second(cx));
        match self.words[earlier.min(self.words.len() - 1)] {
            "ready" => Ok(Check::Ready(earlier + 1)),
            "fatal" => Err(Fault::Denied),
            "down" => Ok(Check::transient("down")),
            "hang" => cx.wait(pending()).await?,
            observation => Ok(Check::not_yet(observation)),
        }
    }
}

#[test]
fn the_first_check_is_immediate_and_happens_exactly_once() {
    for timeout in [Duration::ZERO, secs(1), Duration::MAX] {
        for (words, is_ready) in [("ready", true), ("no", false)] {
            let script = Script::new(words);
            let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
                poll(secs(5), || script.check(cx))
                    .timeout(timeout)
                    .run(cx)
                    .await
            });
            runner.start();
            assert_eq!(script.asked.all(), [0]);
            let result = runner.run_for(secs(4));
            assert_eq!(matches!(result, std::task::Poll::Ready(Ok(1))), is_ready);
            assert_eq!(script.asked.all(), [0]);
        }
    }
}

#[test]
fn checks_never_overlap_and_follow_the_backoff() {
    let script = Script::new("a b c ready");
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let slow = || async {
            let answer = script.check(cx).await;
            cx.sleep(secs(10)).await?;
            answer
        };
        poll(Backoff::exponential(secs(1)), slow).run(cx).await
    })
    .run();
    assert_eq!(result.unwrap(), 4);
    assert_eq!(script.asked.all(), [0, 11, 23, 37]);
}

#[test]
fn stepping_by_hand_does_not_shorten_a_pause() {
    let script = Script::new("no");
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        poll(secs(1), || script.check(cx)).run(cx).await
    });
    assert!((0..1000).all(|_| runner.step().is_pending()));
    assert_eq!(script.asked.all(), [0]);
}

#[test]
fn only_changes_are_announced() {
    let (script, notes) = (
        Script::new("down down a a down down a b b ready"),
        Log::new(),
    );
    TaskRunner::with_clock(FakeClock::new(), async |cx| {
        poll(secs(1), || script.check(cx)).run(cx).await
    })
    .on_event(notes.notes())
    .run()
    .unwrap();
    assert_eq!(notes.all(), ["down", "a", "down; last seen: a", "a", "b"]);
}

#[test]
fn two_polls_in_one_task_announce_once_each_and_time_out_with_their_own_observation() {
    let (one, other, notes) = (Script::new("one"), Script::new("other"), Log::new());
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let first = poll(secs(1), || one.check(cx)).timeout(secs(9)).run(cx);
        cx.try_join(first, poll(secs(1), || other.check(cx)).run(cx))
            .await
    })
    .on_event(notes.notes())
    .run()
    .unwrap_err();
    assert_eq!(notes.all(), ["one", "other"]);
    assert!(error.to_string().ends_with(" (one)"), "{error}");
}

#[test]
fn a_timeout_of_the_caller_names_its_line_and_carries_the_last_observation() {
    let script = Script::new("a b");
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        poll(secs(7), || script.check(cx)).run(cx).await
    })
    .name("install")
    .timeout(secs(60))
    .run()
    .unwrap_err();
    let message = error.to_string();
    let start = format!(
        r#"task "install" timed out after 1m, waiting at {}:"#,
        file!()
    );
    assert!(message.starts_with(&start), "{message}");
    assert!(message.ends_with(" (b) [fake time]"), "{message}");
    assert_eq!((error.is_timeout(), error.last_seen()), (true, Some("b")));
}

#[test]
fn a_check_that_hangs_does_not_stretch_the_timeout() {
    for is_foreign in [false, true] {
        let (clock, script) = (FakeClock::new(), Script::new("a hang"));
        let error = TaskRunner::with_clock(clock.clone(), async |cx| {
            let check = || async {
                if is_foreign && second(cx) > 0 {
                    pending::<()>().await;
                }
                script.check(cx).await
            };
            poll(secs(1), check).timeout(secs(10)).run(cx).await
        })
        .run()
        .unwrap_err();
        assert_eq!(clock.elapsed(), secs(10));
        assert_eq!((error.is_timeout(), error.last_seen()), (true, Some("a")));
        assert_eq!(error.interrupt().unwrap().was_dropped(), is_foreign);
        assert_eq!(error.to_string().matches("timed out").count(), 1, "{error}");
    }
}

#[test]
fn a_check_that_passes_its_own_timeout_is_a_transient_error() {
    let (script, notes) = (Script::new("hang ready"), Log::new());
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        poll(secs(1), || script.check(cx))
            .attempt_timeout(secs(5))
            .run(cx)
            .await
    })
    .on_event(notes.notes())
    .run();
    assert_eq!((result.unwrap(), script.asked.all()), (2, vec![0, 6]));
    assert_eq!(notes.all(), ["no answer within 5s"]);
}

#[test]
fn a_cancelled_poll_is_never_a_success() {
    // Cancelled in a pause; in a check that takes any error for "ready"; in a shielded check;
    // and in one that has already passed the poll's own timeout.
    for (case, timeout) in [(0, 60), (1, 60), (2, 60), (2, 3)] {
        let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let check = || async {
                match case {
                    0 if second(cx) == 0 => return Ok(Check::not_yet("no")),
                    1 => drop(cx.sleep(secs(10)).await),
                    _ => cx.shield(cx.sleep(secs(10))).await?,
                }
                stepclock::ok(Check::Ready(()))
            };
            poll(secs(10), check).timeout(secs(timeout)).run(cx).await
        });
        runner.cancel_after(secs(5));
        let error = runner.run().unwrap_err();
        assert!(error.interrupt().unwrap().is_cancelled() && !error.is_timeout());
        assert_eq!(runner.status(), Status::Cancelled);
    }
}

#[test]
fn a_check_that_swallows_the_timeout_is_not_believed() {
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let is_gone = || async {
            let answered = cx.sleep(secs(60)).await.is_ok();
            stepclock::ok(if answered {
                Check::not_yet("there")
            } else {
                Check::Ready(())
            })
        };
        poll(secs(1), is_gone).timeout(secs(5)).run(cx).await
    })
    .run();
    assert!(result.unwrap_err().is_timeout());
}

#[test]
fn an_answer_in_the_very_step_of_the_deadline_stands() {
    for answer in [Ok(Check::Ready(1)), Err(Fault::Denied)] {
        let (clock, (sender, receiver)) = (FakeClock::new(), async_channel::bounded(1));
        let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
            let check = || async { cx.wait(receiver.recv()).await?.unwrap() };
            poll(secs(1), check).timeout(secs(5)).run(cx).await
        });
        runner.start();
        clock.advance(secs(5));
        sender.try_send(answer.clone()).unwrap();
        match runner.run() {
            Ok(value) => assert_eq!(answer, Ok(Check::Ready(value))),
            Err(PollError::Fatal(error)) => assert_eq!(answer, Err(error)),
            Err(other) => panic!("{other}"),
        }
    }
}

#[test]
fn a_fatal_error_is_never_reported_as_a_timeout() {
    for (timeout, shielded_for) in [(0, 0), (5, 8), (60, 8)] {
        let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let check = || async {
                if shielded_for > 0 {
                    cx.shield(cx.sleep(secs(shielded_for))).await?;
                }
                Err::<Check<()>, _>(Fault::Denied)
            };
            poll(secs(1), check).timeout(secs(timeout)).run(cx).await
        })
        .run()
        .unwrap_err();
        assert!(matches!(error, PollError::Fatal(Fault::Denied)), "{error}");
    }
}

#[test]
fn an_interrupt_that_a_check_passes_on_is_never_reported_as_fatal() {
    // The interrupt reaches the check as the result of a scope that was dropped.
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let check = || cx.subtask("query", pending::<Result<Check<()>, Fault>>());
        poll(secs(1), check).timeout(secs(5)).run(cx).await
    })
    .run()
    .unwrap_err();
    assert!(error.is_timeout(), "{error:?}");
}

#[test]
fn a_timeout_inside_the_check_is_the_checks_own_error() {
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let check = || cx.timeout(secs(2), cx.wait(pending::<Check<()>>()));
        poll(secs(1), check).timeout(secs(60)).run(cx).await
    })
    .run()
    .unwrap_err();
    assert!(matches!(error, PollError::Fatal(_)), "{error:?}");
}

#[test]
fn any_other_answer_breaks_a_run_of_ready_ones() {
    let script = Script::new("ready ready no ready down ready");
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        poll(secs(1), || script.check(cx)).in_a_row(3).run(cx).await
    })
    .run();
    assert_eq!(result.unwrap(), 8);
}

#[test]
fn a_progress_timeout_counts_from_the_last_change_of_observation() {
    for (words, end, last) in [
        ("a a b b c", 65, "c"),
        ("a b down b down", 35, "b"),
        ("a b hang", 35, "b"),
        ("down", 25, "down"),
    ] {
        let (clock, script) = (FakeClock::new(), Script::new(words));
        let error = TaskRunner::with_clock(clock.clone(), async |cx| {
            poll(secs(10), || script.check(cx))
                .progress_timeout(secs(25))
                .run(cx)
                .await
        })
        .run()
        .unwrap_err();
        assert_eq!(
            (clock.elapsed(), error.last_seen()),
            (secs(end), Some(last))
        );
        assert!(error.is_timeout() && matches!(error, PollError::Stuck { .. }));
        assert!(
            error.to_string().starts_with("no progress for 25s: "),
            "{error}"
        );
    }
}

#[test]
fn steady_progress_does_not_put_off_the_overall_timeout() {
    let clock = FakeClock::new();
    let error = TaskRunner::with_clock(clock.clone(), async |cx| {
        let check = || ready(stepclock::ok(Check::<()>::not_yet(second(cx))));
        poll(secs(1), check)
            .progress_timeout(secs(2))
            .timeout(secs(100))
            .run(cx)
            .await
    })
    .run()
    .unwrap_err();
    assert!(matches!(error, PollError::Interrupted { .. }));
    assert_eq!(
        (clock.elapsed(), error.last_seen()),
        (secs(100), Some("99"))
    );
}

#[test]
fn an_observation_cannot_steer_a_terminal() {
    let script = Script::new("a\u{1b}[2J\n");
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        poll(secs(1), || script.check(cx))
            .timeout(secs(2))
            .run(cx)
            .await
    })
    .run()
    .unwrap_err();
    assert!(
        error.to_string().ends_with(r" (a\u{1b}[2J\n) [fake time]"),
        "{error}"
    );
}

#[test]
fn as_an_io_error_it_keeps_its_message_and_the_kind_of_what_ended_it() {
    for (answer, kind) in [
        (Ok(Check::not_yet("gone")), io::ErrorKind::TimedOut),
        (Err(io::Error::other("gone")), io::ErrorKind::Other),
    ] {
        let mut answer = Some(answer);
        let result: io::Result<()> = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let poll = poll(secs(9), || ready(answer.take().unwrap()));
            Ok(poll.progress_timeout(secs(2)).run(cx).await?)
        })
        .run();
        let error = result.unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains("gone"),
            "{error:?}"
        );
    }
}

#[test]
#[should_panic(expected = "`in_a_row` must be at least 1")]
fn zero_times_in_a_row_is_refused() {
    let _ = poll(secs(1), pending::<Result<Check<()>, Fault>>).in_a_row(0);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_first_full_run_of_ready_answers_or_fatal_error_before_the_deadline_decides(
        words in prop::collection::vec(
            prop::sample::select(&["ready", "ready", "ready", "a", "b", "down", "fatal"][..]),
            12,
        ),
        (in_a_row, deadline) in (1..4_usize, 1..12_usize),
    ) {
        let script = Script { words: words.clone(), asked: Log::new() };
        let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let poll = poll(secs(1), || script.check(cx)).in_a_row(in_a_row as u32);
            poll.timeout(secs(deadline as u64)).run(cx).await
        })
        .run();

        let ends = |n: usize| words[n - 1] == "fatal" || words[..n].ends_with(&vec!["ready"; in_a_row]);
        let decisive = (1..=deadline).find(|&n| ends(n));
        prop_assert_eq!(script.asked.all().len(), decisive.unwrap_or(deadline));
        match result {
            Ok(n) => prop_assert_eq!(Some(n), decisive),
            Err(PollError::Fatal(_)) => prop_assert_eq!(words[decisive.unwrap() - 1], "fatal"),
            Err(error) => prop_assert!(error.is_timeout() && decisive.is_none()),
        }
    }
}
