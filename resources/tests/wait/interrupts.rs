//! The wait and the listener under the scheduler's test kit.

use futures_lite::future::yield_now;
use stepclock::testing::{Fault, Trial, any_order, interrupt_everywhere};
use stepclock::{Cx, TaskGroup};
use stepclock_resources::wait::{
    Counts, Handle, HandleError, MemoryHandle, Signal, Signals, WaitCondition, WaitError,
};

use crate::script::{Answer, Script, holds, successes};

/// An interrupt stays what it is, and a timeout reports what the handle held at the last look.
fn is_truthful(trial: &Trial<Signals, WaitError>, held: Option<usize>) -> bool {
    match (trial.result(), trial.fault()) {
        (Ok(signals), _) => signals.counts().successes() == 2,
        (Err(WaitError::Timeout(shortfall)), Some(Fault::Timeout)) => {
            held.is_none_or(|held| held < 2 && shortfall.received() == held)
        }
        (Err(WaitError::Interrupted(why)), Some(Fault::Cancel)) => {
            why.is_cancelled() && !why.was_dropped()
        }
        (Err(WaitError::Interrupted(why)), Some(Fault::Crash)) => why.was_dropped(),
        _ => false,
    }
}

#[test]
fn a_polled_wait_tells_the_truth_wherever_it_is_interrupted() {
    const HELD: [Option<usize>; 4] = [Some(0), Some(1), None, Some(2)];
    let runs = interrupt_everywhere(
        || Script::new(HELD.map(|held| held.map_or(Answer::Transient("away"), successes))),
        async |cx, script| WaitCondition::new(script).count(2).wait(cx).await,
    )
    .check(|script, trial| {
        let held = HELD[script.polls().clamp(1, HELD.len()) - 1];
        assert!(is_truthful(trial, held), "{:?}", trial.result());
    });
    assert!(runs > 20, "{runs}");
}

#[test]
fn a_failure_is_never_a_success_or_a_timeout_wherever_the_wait_is_interrupted() {
    interrupt_everywhere(
        || Script::new([holds([Signal::success(), Signal::failure()])]),
        async |cx, script| WaitCondition::new(script).wait(cx).await,
    )
    .faults([Fault::Timeout])
    .check(|_, trial| assert!(matches!(trial.result(), Err(WaitError::Failure(_)))));
}

#[test]
fn waiters_and_senders_may_run_in_any_order() {
    let task = async |cx: &Cx, handle: &MemoryHandle| {
        let mut group = TaskGroup::<(), WaitError>::new();
        for id in ["a", "b", "c"] {
            group.add("waiter", async move {
                WaitCondition::new(handle)
                    .expect([id])
                    .wait(cx)
                    .await
                    .map(drop)
            });
            group.add("sender", async move {
                cx.yield_now().await?;
                handle.send(Signal::success().id(id)).unwrap();
                Ok(())
            });
        }
        group.run(cx).await.into_result()
    };
    any_order(MemoryHandle::new, task).check(|_, trial| assert!(trial.result().is_ok()));
}

#[cfg(feature = "listener")]
#[test]
fn a_sender_gets_200_exactly_if_its_signal_is_stored_wherever_the_listener_is_interrupted() {
    use std::io::{Read, Write};

    use stepclock_resources::wait::Listener;

    use crate::server::{connect, one_handle, path, post};

    let setup = || {
        let ((inbox, token, handle), listener) = (one_handle(), Listener::loopback().unwrap());
        let mut sender = connect(listener.local_addr());
        sender
            .write_all(post(&path(&token), "id=a").as_bytes())
            .unwrap();
        (std::cell::Cell::new(Some(listener)), inbox, handle, sender)
    };
    let mut outcomes = std::collections::HashSet::new();
    interrupt_everywhere(setup, async |cx, (listener, inbox, handle, _)| {
        let (listener, condition) = (listener.take().unwrap(), WaitCondition::new(handle));
        listener.serve_while(cx, inbox, condition.wait(cx)).await
    })
    .faults([Fault::Cancel, Fault::Timeout])
    .check(|(listener, _, handle, sender), _| {
        drop(listener.take());
        let mut answer = [0; 12];
        let is_answered = (&*sender).read_exact(&mut answer).is_ok() && answer == *b"HTTP/1.1 200";
        assert_eq!(is_answered, handle.received().has_succeeded("a"));
        outcomes.insert(is_answered);
    });
    assert_eq!(outcomes.len(), 2);
}

/// Each query waits, so that the kit can strike the last look too.
struct Slow<'a>(&'a Script);

impl Handle for Slow<'_> {
    async fn counts(&self) -> Result<Counts, HandleError> {
        yield_now().await;
        self.0.counts().await
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        yield_now().await;
        self.0.signals().await
    }
}

#[test]
fn lost_answers_never_turn_into_a_wrong_verdict() {
    let setup = || Script::new([0, 1, 2].map(successes));
    let task = async |cx: &Cx, script: &Script| {
        let condition = WaitCondition::new(Slow(script)).count(2);
        condition.timeout(crate::secs(60)).wait(cx).await
    };
    let mut unanswered = 0;
    interrupt_everywhere(setup, task)
        .faults([Fault::Cancel, Fault::Timeout, Fault::LostAnswer])
        .two_faults()
        .check(|script, trial| {
            let held = script.polls().clamp(1, 3) - 1;
            match trial.result() {
                Ok(signals) => assert_eq!(signals.len(), 2),
                Err(WaitError::Timeout(shortfall)) if shortfall.handle_error().is_some() => {
                    assert_eq!(trial.faults().nth(1), Some(Fault::LostAnswer));
                    unanswered += 1;
                }
                Err(WaitError::Timeout(shortfall)) => {
                    assert!(held < 2 && shortfall.received() == held, "{shortfall}");
                }
                Err(error) => assert!(trial.faults().any(|f| f == Fault::Cancel), "{error}"),
            }
        });
    assert!(unanswered > 0);
}
