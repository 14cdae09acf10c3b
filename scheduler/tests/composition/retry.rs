use std::future::{pending, ready};
use std::io;
use std::time::Duration;

use proptest::prelude::*;
use stepclock::{Backoff, Cx, FakeClock, RetryError, Status, TaskRunner, retry};

use crate::fixture::{Fault, Log, second, secs, seeded};

async fn busy() -> Result<(), Fault> {
    Err(Fault::Busy)
}

/// Logs its start, takes `time`, and is busy until `failures` attempts have been made.
async fn call(cx: &Cx, starts: &Log<u64>, time: u64, failures: usize) -> Result<usize, Fault> {
    let earlier = starts.push(second(cx));
    if time > 0 {
        cx.sleep(secs(time)).await?;
    }
    if earlier < failures {
        Err(Fault::Busy)
    } else {
        Ok(earlier)
    }
}

#[test]
fn a_first_success_takes_one_step_and_makes_no_note() {
    let notes = Log::new();
    let mut runner =
        TaskRunner::new(async |cx| retry(secs(1), || ready(stepclock::ok(7))).run(cx).await)
            .on_event(notes.notes());
    assert!(runner.step().is_ready());
    assert_eq!(runner.status(), Status::Succeeded);
    assert!(notes.all().is_empty());
}

#[test]
fn each_pause_counts_from_the_end_of_the_attempt_before_it() {
    let (starts, notes) = (Log::new(), Log::new());
    let result = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        retry(Backoff::exponential(secs(1)), || call(cx, &starts, 10, 2))
            .run(cx)
            .await
    })
    .on_event(notes.notes())
    .run();
    assert_eq!(result.unwrap(), 2);
    assert_eq!(starts.all(), [0, 11, 23]);
    assert_eq!(
        notes.all(),
        ["attempt 1 failed: busy", "attempt 2 failed: busy"]
    );
}

#[test]
fn an_error_that_is_not_transient_ends_it_at_once() {
    let clock = FakeClock::new();
    let mut errors = [Fault::Busy, Fault::Denied].into_iter();
    let error = TaskRunner::with_clock(clock.clone(), async |cx| {
        retry(secs(1), || ready(Err::<(), _>(errors.next().unwrap())))
            .when(|error| *error == Fault::Busy)
            .run(cx)
            .await
    })
    .run()
    .unwrap_err();
    assert!(matches!(error, RetryError::Fatal { attempts: 2, .. }));
    assert_eq!(error.to_string(), "attempt 2 failed: denied");
    assert_eq!(error.into_inner(), Fault::Denied);
    assert_eq!(clock.sleeps(), [secs(1)]);
}

#[test]
fn giving_up_reports_the_attempts_and_the_last_error_with_no_pause_after_it() {
    let clock = FakeClock::new();
    let error = TaskRunner::with_clock(clock.clone(), async |cx| {
        retry(secs(1), busy).attempts(3).run(cx).await
    })
    .run()
    .unwrap_err();
    assert_eq!(error.to_string(), "gave up after 3 attempts: busy");
    assert_eq!(
        (error.attempts(), error.last_error()),
        (3, Some(&Fault::Busy))
    );
    assert_eq!(clock.sleeps(), [secs(1); 2]);
}

#[test]
fn reaching_the_cap_does_not_end_the_attempts() {
    let (clock, starts) = (FakeClock::new(), Log::new());
    let result = TaskRunner::with_clock(clock.clone(), async |cx| {
        let backoff = Backoff::exponential(secs(1)).cap(secs(4));
        retry(backoff, || call(cx, &starts, 0, 2000)).run(cx).await
    })
    .run();
    assert_eq!(result.unwrap(), 2000);
    assert_eq!(clock.elapsed(), secs(1 + 2 + 4 * 1998));
}

#[test]
fn stepping_by_hand_does_not_shorten_a_pause() {
    let starts = Log::new();
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        retry(secs(1), || call(cx, &starts, 0, 9)).run(cx).await
    });
    assert!((0..1000).all(|_| runner.step().is_pending()));
    assert_eq!(starts.all(), [0]);
}

#[test]
fn pauses_of_zero_can_still_be_cancelled() {
    let mut runner = TaskRunner::new(async |cx| retry(Duration::ZERO, busy).run(cx).await);
    assert!((0..10).all(|_| runner.step().is_pending()));
    runner.cancel();
    assert!(
        runner
            .run()
            .unwrap_err()
            .interrupt()
            .unwrap()
            .is_cancelled()
    );
}

#[test]
fn an_attempt_that_times_out_is_tried_again_whatever_the_predicate_says() {
    let starts = Log::new();
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let retry = retry(secs(1), || call(cx, &starts, 60, 0)).when(|_| false);
        retry.attempt_timeout(secs(5)).attempts(3).run(cx).await
    })
    .run()
    .unwrap_err();
    assert_eq!(starts.all(), [0, 6, 12]);
    assert!(error.interrupt().is_none());
    assert!(matches!(error.into_inner(), Fault::Interrupted(cause) if cause.is_timeout()));
}

#[test]
fn an_attempt_that_hangs_on_a_foreign_future_is_dropped_and_tried_again() {
    let clock = FakeClock::new();
    let error = TaskRunner::with_clock(clock.clone(), async |cx| {
        let retry = retry(secs(1), pending::<Result<(), Fault>>);
        retry.attempt_timeout(secs(5)).attempts(2).run(cx).await
    })
    .run()
    .unwrap_err();
    assert_eq!((error.attempts(), clock.elapsed()), (2, secs(11)));
    assert!(matches!(error.into_inner(), Fault::Interrupted(cause) if cause.was_dropped()));
}

#[test]
fn an_interrupt_of_the_caller_is_never_retried_or_shown_to_the_predicate() {
    let starts = Log::new();
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let retry = retry(secs(1), || call(cx, &starts, 60, 0)).attempt_timeout(secs(5));
        retry
            .when(|error| panic!("asked about {error}"))
            .run(cx)
            .await
    });
    runner.cancel_after(secs(5));
    let error = runner.run().unwrap_err();
    assert!(error.interrupt().unwrap().is_cancelled());
    assert_eq!(
        (runner.status(), starts.all()),
        (Status::Cancelled, vec![0])
    );
}

#[test]
fn a_timeout_in_a_pause_names_the_callers_line_and_the_last_error_once() {
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        retry(secs(4), busy).timeout(secs(10)).run(cx).await
    })
    .name("upload")
    .run()
    .unwrap_err();
    let message = error.to_string();
    let start = format!(
        r#"task "upload" timed out after 10s, waiting at {}:"#,
        file!()
    );
    assert!(message.starts_with(&start), "{message}");
    assert!(
        message.ends_with(" (attempt 3 failed: busy) [fake time]"),
        "{message}"
    );
}

#[test]
fn a_timeout_in_an_attempt_keeps_the_error_before_it_and_that_of_the_clean_up() {
    let (clock, starts) = (FakeClock::new(), Log::new());
    let error = TaskRunner::with_clock(clock.clone(), async |cx| {
        let task = || async {
            cx.note("uploading");
            match call(cx, &starts, 4, 9).await {
                Err(Fault::Interrupted(_)) => cx.shield(cx.sleep(secs(2))).await?,
                other => return other,
            }
            Err(Fault::Denied)
        };
        retry(secs(1), task).timeout(secs(7)).run(cx).await
    })
    .run()
    .unwrap_err();
    assert_eq!(clock.elapsed(), secs(9));
    assert!(error.interrupt().unwrap().is_timeout());
    assert!(
        error
            .to_string()
            .ends_with(": denied (attempt 1 failed: busy)"),
        "{error}"
    );
}

#[test]
fn a_later_timeout_does_not_quote_a_retry_that_succeeded() {
    let starts = Log::new();
    let error = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        retry(secs(1), || call(cx, &starts, 0, 1))
            .run(cx)
            .await
            .unwrap();
        cx.sleep(Duration::MAX).await
    })
    .timeout(secs(5))
    .run()
    .unwrap_err();
    assert!(!error.to_string().contains('('), "{error}");
}

#[test]
fn an_anyhow_error_shows_its_causes_with_control_characters_escaped() {
    let result: anyhow::Result<()> = TaskRunner::new(async |cx| {
        let task = || async { Err(anyhow::anyhow!("no\u{1b}[2J").context("upload")) };
        Ok(retry(secs(1), task).attempts(1).run(cx).await?)
    })
    .run();
    assert_eq!(
        result.unwrap_err().to_string(),
        r"gave up after 1 attempt: upload: no\u{1b}[2J"
    );
}

#[test]
fn as_an_io_error_it_keeps_its_message_and_the_kind_of_what_ended_it() {
    let refused = io::ErrorKind::ConnectionRefused;
    for (attempts, kind) in [(2, refused), (9, io::ErrorKind::TimedOut)] {
        let result: io::Result<()> = TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let retry = retry(secs(1), || ready(Err(io::Error::from(refused))));
            Ok(retry.attempts(attempts).timeout(secs(2)).run(cx).await?)
        })
        .run();
        let error = result.unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(
            error.to_string().contains(": connection refused"),
            "{error}"
        );
    }
}

#[test]
#[should_panic(expected = "limit on attempts must be at least 1")]
fn zero_attempts_are_refused() {
    let _ = retry(secs(1), busy).attempts(0);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whichever_comes_first_of_success_the_limit_and_the_deadline_ends_it(
        (time, pause, failures) in (0..4_u64, 1..4_u64, 0..8_u64),
        (limit, deadline) in (1..8_u64, 1..40_u64),
    ) {
        let (clock, starts) = (FakeClock::new(), Log::new());
        let result = TaskRunner::with_clock(clock.clone(), async |cx| {
            let retry = retry(secs(pause), || call(cx, &starts, time, failures as usize));
            retry.attempts(limit as u32).timeout(secs(deadline)).run(cx).await
        })
        .run();

        let attempts = limit.min(failures + 1);
        let end = attempts * (time + pause) - pause;
        let due = (0..attempts).map(|n| n * (time + pause)).filter(|&at| at < deadline);
        prop_assert_eq!(starts.all(), due.collect::<Vec<_>>());
        prop_assert_eq!(clock.elapsed(), secs(end.min(deadline)));
        match result {
            Ok(_) => prop_assert!(end < deadline && failures < limit),
            Err(error) => {
                prop_assert_eq!(error.attempts() as usize, starts.all().len());
                prop_assert_eq!(error.interrupt().is_some(), end >= deadline);
                prop_assert!(end >= deadline || failures >= limit);
            }
        }
    }
}
