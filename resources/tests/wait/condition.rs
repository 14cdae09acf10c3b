//! The wait, on a fake clock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use stepclock::{Clock, Cx, EventKind, FakeClock, Status, TaskGroup, TaskRunner};
use stepclock_resources::wait::{
    Counts, Handle, HandleError, MemoryHandle, Signal, Signals, WaitCondition, WaitError,
};

use crate::script::{Answer, Script, holds, successes};
use crate::secs;

type Verdict = Result<Signals, WaitError>;

/// The verdict, and the sleeps that it took.
fn run(condition: &WaitCondition<impl Handle>) -> (Verdict, Vec<Duration>) {
    let clock = FakeClock::new().patience(Duration::from_millis(10));
    let verdict = TaskRunner::with_clock(clock.clone(), async |cx| condition.wait(cx).await).run();
    (verdict, clock.sleeps())
}

fn error_of(condition: &WaitCondition<impl Handle>) -> String {
    run(condition).0.unwrap_err().to_string()
}

fn ready(poll: Poll<Verdict>) -> Verdict {
    match poll {
        Poll::Ready(verdict) => verdict,
        Poll::Pending => panic!("the wait goes on"),
    }
}

fn holding(signals: impl IntoIterator<Item = Signal>) -> WaitCondition<MemoryHandle> {
    let handle = MemoryHandle::new();
    signals
        .into_iter()
        .for_each(|signal| handle.send(signal).unwrap());
    WaitCondition::new(handle).timeout(secs(60))
}

#[test]
fn a_success_at_the_third_poll_completes_after_two_sleeps() {
    let script = Script::new([0, 0, 1].map(successes));
    let (verdict, sleeps) = run(&WaitCondition::new(&script));
    assert_eq!(verdict.unwrap().len(), 1);
    assert_eq!(sleeps, [secs(1); 2]);
    assert_eq!((script.polls(), script.listings()), (3, 1));
}

#[test]
fn a_failure_at_the_third_poll_fails_after_two_sleeps() {
    let failure = holds([Signal::failure().reason("disk full")]);
    let script = Script::new([successes(0), successes(0), failure]);
    let (verdict, sleeps) = run(&WaitCondition::new(script));
    assert_eq!(
        verdict.unwrap_err().to_string(),
        "WaitConditionFailure: disk full"
    );
    assert_eq!(sleeps, [secs(1); 2]);
}

#[test]
fn three_successes_one_by_one_complete_after_three_sleeps() {
    let script = Script::new([0, 1, 2, 3].map(successes));
    let (verdict, sleeps) = run(&WaitCondition::new(script).count(3));
    assert_eq!(verdict.unwrap().len(), 3);
    assert_eq!(sleeps, [secs(1); 3]);
}

#[test]
fn a_failure_after_a_success_fails_and_carries_both() {
    let both = holds([Signal::success(), Signal::failure().reason("no route")]);
    let script = Script::new([successes(0), successes(1), both]);
    let error = run(&WaitCondition::new(script).count(3)).0.unwrap_err();
    assert_eq!(error.to_string(), "WaitConditionFailure: no route");
    assert_eq!(error.signals().unwrap().len(), 2);
}

#[test]
fn stepped_by_hand_it_is_pending_until_the_step_after_the_deadline() {
    let condition = WaitCondition::new(Script::new([successes(0)])).timeout(secs(5));
    let clock = FakeClock::new();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| condition.wait(cx).await);
    runner.start();
    let mut step_at = |millis| {
        clock.advance(Duration::from_millis(millis) - clock.elapsed());
        runner.step()
    };
    assert!(
        [1, 100, 4100]
            .into_iter()
            .all(|millis| step_at(millis).is_pending())
    );
    let error = ready(step_at(5100)).unwrap_err();
    assert_eq!(error.to_string(), "WaitConditionTimeout: 0 of 1 received");
}

#[test]
fn it_yields_once_before_it_looks_and_then_looks_once_a_step() {
    let script = Script::new([successes(0)]);
    let condition = WaitCondition::new(&script);
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await);
    for polls in 0..4 {
        assert!(runner.step().is_pending());
        assert_eq!(script.polls(), polls);
    }
}

#[test]
fn any_failure_outweighs_enough_successes() {
    let failure = |reason| Signal::failure().reason(reason);
    let condition = holding([failure("x"), Signal::success(), failure("y")]);
    assert_eq!(error_of(&condition), "WaitConditionFailure: x;y");
}

#[test]
fn more_successes_than_needed_are_all_given() {
    let condition = holding(vec![Signal::success(); 5]).count(2);
    assert_eq!(run(&condition).0.unwrap().len(), 5);
}

#[test]
fn a_timeout_counts_signals_and_not_distinct_reasons() {
    let condition = holding(vec![Signal::success().reason("up"); 2]).count(3);
    assert_eq!(
        error_of(&condition),
        "WaitConditionTimeout: 2 of 3 received - up;up"
    );
}

#[test]
fn a_long_list_is_cut_and_says_how_many_are_left_out() {
    let condition = holding(vec![Signal::success().reason("up"); 1000]).count(1001);
    let reasons = ["up"; 20].join(";");
    let expected =
        format!("WaitConditionTimeout: 1000 of 1001 received - {reasons} (and 980 more)");
    assert_eq!(error_of(&condition), expected);
}

#[test]
fn a_reason_cannot_drive_the_terminal_or_fill_it() {
    let condition = holding([Signal::failure().reason("\x1b[2J\nfake")]);
    assert_eq!(
        error_of(&condition),
        r"WaitConditionFailure: \u{1b}[2J\nfake"
    );
    let condition = holding([Signal::failure().reason("é".repeat(100_000))]);
    assert_eq!(
        error_of(&condition),
        format!("WaitConditionFailure: {}...", "é".repeat(500))
    );
}

#[test]
fn progress_counts_as_nothing_and_shows_in_the_timeout() {
    let condition = holding([Signal::in_progress().id("web").reason("installing")]);
    let expected = "WaitConditionTimeout: 0 of 1 received; in progress: web (installing)";
    assert_eq!(error_of(&condition), expected);
}

#[test]
fn what_came_in_time_counts_though_it_is_polled_late() {
    for (signal, expected) in [
        (Signal::success(), Ok(1)),
        (
            Signal::failure().reason("late"),
            Err("WaitConditionFailure: late".to_owned()),
        ),
    ] {
        let script = Script::new([successes(0), holds([signal])]);
        let condition = WaitCondition::new(script).timeout(Duration::from_millis(500));
        let verdict = run(&condition).0;
        assert_eq!(
            verdict
                .map(|all| all.len())
                .map_err(|error| error.to_string()),
            expected
        );
    }
}

#[test]
fn a_zero_timeout_still_takes_its_last_look() {
    assert_eq!(
        run(&holding([Signal::success()]).timeout(Duration::ZERO))
            .0
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn the_last_look_is_polled_once_even_with_no_grace() {
    let script = Script::new([successes(0), successes(1)]);
    let condition = WaitCondition::new(script);
    let verdict = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await)
        .timeout(Duration::from_millis(500))
        .grace(Duration::ZERO)
        .run();
    assert_eq!(verdict.unwrap().len(), 1);
}

#[test]
fn a_last_look_that_hangs_gets_a_second_or_the_rest_of_the_grace() {
    for (grace, took) in [(30_000, 6000), (250, 5250)] {
        let condition = WaitCondition::new(Script::new([successes(1), Answer::Hangs])).count(2);
        let clock = FakeClock::new().patience(Duration::from_millis(10));
        let verdict = TaskRunner::with_clock(clock.clone(), async |cx| condition.wait(cx).await)
            .timeout(secs(5))
            .grace(Duration::from_millis(grace))
            .run();
        assert_eq!(
            verdict.unwrap_err().to_string(),
            "WaitConditionTimeout: 1 of 2 received; last handle error: no answer at the deadline",
        );
        assert_eq!(clock.elapsed(), Duration::from_millis(took));
    }
}

#[test]
fn the_timeout_of_an_enclosing_scope_gives_the_same_report() {
    let condition = holding([Signal::success().reason("a")])
        .count(2)
        .timeout(Duration::MAX);
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await)
        .timeout(secs(9));
    let error = runner.run().unwrap_err();
    assert_eq!(
        error.to_string(),
        "WaitConditionTimeout: 1 of 2 received - a"
    );
    assert_eq!(runner.status(), Status::TimedOut);
}

#[test]
fn cancellation_is_neither_a_success_nor_a_timeout() {
    let condition = holding([]);
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await);
    assert!(runner.run_for(secs(1)).is_pending());
    condition.handle().send(Signal::success()).unwrap();
    runner.cancel();
    assert!(matches!(runner.run(), Err(WaitError::Interrupted(why)) if why.is_cancelled()));
}

#[test]
fn only_expected_ids_count_and_a_timeout_names_the_rest() {
    let from = |id| Signal::success().id(id).reason("up");
    let condition = holding([from("a"), from("stray"), Signal::success()]).expect(["a", "b", "1"]);
    assert_eq!(
        error_of(&condition),
        "WaitConditionTimeout: 1 of 3 received - up; missing: b, 1; not expected: stray, 1",
    );
    condition.handle().send(from("b")).unwrap();
    condition.handle().send(from("1")).unwrap();
    assert_eq!(run(&condition).0.unwrap().len(), 5);
}

#[test]
fn an_id_that_is_expected_twice_is_awaited_once() {
    assert!(
        run(&holding([Signal::success().id(7)]).expect([7, 7]))
            .0
            .is_ok()
    );
}

#[test]
fn a_failure_from_a_stranger_ends_a_wait_for_ids() {
    let condition = holding([Signal::failure().id("x").reason("no")]).expect(["a"]);
    assert_eq!(error_of(&condition), "WaitConditionFailure: no");
}

#[test]
fn polling_goes_on_after_a_transient_error() {
    let script = Script::new([
        Answer::Transient("lost"),
        Answer::Transient("lost"),
        successes(1),
    ]);
    let (verdict, sleeps) = run(&WaitCondition::new(script));
    assert!(verdict.is_ok());
    assert_eq!(sleeps, [secs(1); 2]);
}

#[test]
fn a_timeout_mentions_the_last_transient_error() {
    let script = Script::new([successes(1), Answer::Transient("connection lost")]);
    assert_eq!(
        error_of(&WaitCondition::new(script).count(2).timeout(secs(5))),
        "WaitConditionTimeout: 1 of 2 received; last handle error: connection lost",
    );
}

#[test]
fn a_permanent_error_ends_the_wait_at_once() {
    let script = Script::new([successes(0), Answer::Permanent("no such table")]);
    let (verdict, sleeps) = run(&WaitCondition::new(script.boxed()).timeout(secs(60)));
    assert_eq!(
        verdict.unwrap_err().to_string(),
        "cannot read the handle: no such table"
    );
    assert_eq!(sleeps, [secs(1)]);
}

#[test]
fn the_list_is_not_read_while_the_counts_cannot_suffice() {
    let script = Script::new([0, 10, 100_000, 100_000, 100_001].map(successes));
    assert!(run(&WaitCondition::new(&script).count(100_001)).0.is_ok());
    assert_eq!((script.polls(), script.listings()), (5, 1));
}

#[test]
fn with_expected_ids_the_list_is_read_only_when_the_counts_have_changed() {
    let from = |ids: &str| holds(ids.chars().map(|id| Signal::success().id(id)));
    let script = Script::new(["", "a", "ax", "ax", "ax", "axb"].map(from));
    assert!(
        run(&WaitCondition::new(&script).expect(["a", "b"]))
            .0
            .is_ok()
    );
    assert_eq!((script.polls(), script.listings()), (6, 2));
}

/// Its list is one signal behind its counts until it has been read twice.
struct Replica(AtomicUsize);

impl Handle for Replica {
    async fn counts(&self) -> Result<Counts, HandleError> {
        Ok(Counts::new(1, 1))
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        let known = if self.0.fetch_add(1, Relaxed) < 2 {
            1
        } else {
            2
        };
        Ok([Signal::success(), Signal::failure().reason("x")]
            .into_iter()
            .take(known)
            .collect())
    }
}

#[test]
fn a_failure_in_the_counts_rules_out_success_while_the_list_lags() {
    assert_eq!(
        error_of(&WaitCondition::new(Replica(0.into()))),
        "WaitConditionFailure: x"
    );
}

#[test]
fn a_pushing_handle_wakes_nothing_until_a_signal_comes() {
    let condition = holding([]).timeout(Duration::MAX);
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await);
    assert!(runner.step().is_pending() && runner.step().is_pending());
    assert_eq!(runner.next_wake(), None);
    condition.handle().send(Signal::success()).unwrap();
    assert_eq!(runner.next_wake(), Some(Duration::ZERO));
    assert!(ready(runner.step_due()).is_ok());
}

#[test]
fn signals_from_other_threads_are_never_missed() {
    let condition = holding([]).count(4000);
    let verdict = std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..1000).try_for_each(|_| condition.handle().send(Signal::success())));
        }
        TaskRunner::new(async |cx| condition.wait(cx).await).run()
    });
    assert_eq!(verdict.unwrap().len(), 4000);
}

#[test]
fn progress_is_noted_when_it_changes() {
    let working = holds([Signal::success(), Signal::in_progress()]);
    let away = Answer::Transient("away");
    let answers = [
        successes(0),
        successes(1),
        successes(1),
        away,
        working,
        successes(2),
    ];
    let condition = WaitCondition::new(Script::new(answers)).count(2);
    let notes = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&notes);
    TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await)
        .on_event(move |event| {
            if let EventKind::Noted(note) = event.kind() {
                heard.lock().unwrap().push(note.to_owned());
            }
        })
        .run()
        .unwrap();
    let expected = [
        "0 of 2 received",
        "1 of 2 received",
        "1 of 2 received; handle error: away",
        "1 of 2 received, 1 in progress",
    ];
    assert_eq!(*notes.lock().unwrap(), expected);
}

#[test]
fn a_completed_wait_leaves_no_stale_note() {
    let condition = holding([Signal::success()]);
    let task = async |cx: &Cx| {
        condition.wait(cx).await.unwrap();
        cx.sleep(secs(60)).await
    };
    let timeout = TaskRunner::with_clock(FakeClock::new(), task)
        .timeout(secs(5))
        .run()
        .unwrap_err();
    assert!(!timeout.to_string().contains("received"), "{timeout}");
}

#[test]
fn twelve_hours_of_polling_take_no_real_sleep() {
    let script = Script::new([successes(0)]);
    let (verdict, sleeps) = run(&WaitCondition::new(&script).timeout(secs(43_200)));
    assert_eq!(
        verdict.unwrap_err().to_string(),
        "WaitConditionTimeout: 0 of 1 received"
    );
    assert_eq!(sleeps, vec![secs(1); 43_200]);
    assert_eq!(script.polls(), 43_201);
}

#[test]
fn ten_thousand_conditions_wait_on_one_thread() {
    let conditions: Vec<_> = (0..10_000)
        .map(|_| holding([]).timeout(secs(43_200)))
        .collect();
    let clock = FakeClock::new();
    let all = async |cx: &Cx| {
        let mut group = TaskGroup::new();
        for condition in &conditions {
            group.add("machine", async {
                let succeeded = condition.wait(cx).await.is_ok();
                stepclock::ok((succeeded, cx.now().since_origin()))
            });
        }
        group.run(cx).await.into_result()
    };
    let mut runner = TaskRunner::with_clock(clock.clone(), all);
    let mut expected = Vec::new();
    for (index, condition) in conditions.iter().enumerate() {
        assert!(runner.run_for(secs(1)).is_pending());
        if index % 100 == 0 {
            expected.push((false, secs(43_200)));
        } else {
            condition.handle().send(Signal::success()).unwrap();
            expected.push((true, clock.now().since_origin()));
        }
    }
    assert!(runner.run().unwrap() == expected);
}

#[test]
fn a_wait_that_nothing_can_end_stalls_instead_of_hanging() {
    let verdict = run(&holding([]).timeout(Duration::MAX)).0;
    assert!(matches!(verdict, Err(WaitError::Interrupted(why)) if why.is_stalled()));
}

#[test]
#[should_panic = "a count of at least 1"]
fn a_count_of_zero_panics() {
    let _ = holding([]).count(0);
}

#[test]
#[should_panic = "at least 1 id"]
fn expecting_nobody_panics() {
    let _ = holding([]).expect([""; 0]);
}

#[test]
fn the_last_look_asks_again_after_a_transient_error() {
    let handle = Script::new([Answer::Transient("reset"), successes(1)]);
    let condition = WaitCondition::new(handle).deadline(std::time::SystemTime::UNIX_EPOCH);
    let result =
        TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await).run();
    assert_eq!(result.unwrap().len(), 1);
}

#[test]
fn a_timeout_whose_signals_cannot_be_read_counts_the_failures_and_calls_nobody_missing() {
    let handle = Script::new([
        holds([Signal::failure().id("a")]),
        Answer::Transient("reset"),
    ]);
    let condition = WaitCondition::new(handle)
        .expect(["a", "b"])
        .all_verdicts()
        .timeout(Duration::from_secs(9));
    let result =
        TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await).run();
    assert_eq!(
        result.unwrap_err().to_string(),
        "WaitConditionTimeout: 0 of 2 received; 1 failed; last handle error: reset"
    );
}
