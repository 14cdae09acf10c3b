//! Each event in each state, counting polls and drops.

use std::task::Poll;

use stepclock::{Cx, FakeClock, Status, TaskGroup, TaskRunner};

use crate::fixture::{Counter, secs};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    New,
    Ticking,
    Sleeping,
    Waiting,
    InIo,
    Shielded,
    Nested,
    Finished,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Wake,
    Cancel,
    Timeout,
    Abort,
    Drop,
}

/// What the next step gives.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Gives {
    Pending,
    Value,
    Timeout,
    Cancellation,
    DroppedCancellation,
    /// There is no runner to ask.
    Nothing,
}

#[derive(Debug, PartialEq)]
struct Observed {
    gives: Gives,
    status: Option<Status>,
    /// From the event on.
    polls: usize,
    drops_at_the_event: usize,
    drops_after_the_step: usize,
}

async fn reach(cx: &Cx, state: State, mail: &async_channel::Receiver<()>) -> stepclock::Result<()> {
    let letter = async { mail.recv().await.unwrap() };
    match state {
        State::Ticking => cx.tick().await,
        State::Sleeping => cx.sleep(secs(100)).await,
        State::New | State::Waiting => cx.wait(letter).await,
        State::InIo => cx.io(letter).await,
        State::Shielded => cx.shield(cx.wait(letter)).await,
        State::Nested => {
            let mut group = TaskGroup::new();
            group.add("member", cx.timeout(secs(100), cx.wait(letter)));
            let run = async { group.run(cx).await.into_result().map(drop) };
            cx.subtask("outer", run).await
        }
        State::Finished => Ok(()),
    }
}

fn observe(state: State, event: Event) -> Observed {
    let (clock, polls, drops) = (FakeClock::new(), Counter::default(), Counter::default());
    let (post, mail) = async_channel::unbounded();
    let guard = drops.on_drop();
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| {
        let _guard = guard;
        polls.polls_of(reach(cx, state, &mail)).await
    })
    .timeout(secs(10));
    if state != State::New {
        runner.start();
    }
    let polls_before = polls.get();

    match event {
        Event::Wake => post.try_send(()).unwrap(),
        Event::Cancel => runner.cancel(),
        Event::Timeout => clock.advance(secs(10)),
        Event::Abort => runner.abort(),
        Event::Drop => {}
    }
    let mut runner = Some(runner).filter(|_| !matches!(event, Event::Drop));
    let drops_at_the_event = drops.get();
    let gives = match runner.as_mut().map(TaskRunner::step_due) {
        None => Gives::Nothing,
        Some(Poll::Pending) => Gives::Pending,
        Some(Poll::Ready(Ok(()))) => Gives::Value,
        Some(Poll::Ready(Err(error))) => match (error.is_timeout(), error.was_dropped()) {
            (true, false) => Gives::Timeout,
            (false, false) => Gives::Cancellation,
            (false, true) => Gives::DroppedCancellation,
            (true, true) => panic!("{error}"),
        },
    };
    let observed = Observed {
        gives,
        status: runner.as_ref().map(TaskRunner::status),
        polls: polls.get() - polls_before,
        drops_at_the_event,
        drops_after_the_step: drops.get(),
    };
    drop(runner);
    assert_eq!(drops.get(), 1, "{event:?} while {state:?}");
    observed
}

fn expect(state: State, event: Event) -> Observed {
    use Status::{Cancelled, Running, Stopping, Succeeded, TimedOut};
    let (gives, status, polls, drops_at_the_event, drops_after_the_step) = match (event, state) {
        (Event::Drop, _) => (Gives::Nothing, None, 0, 1, 1),
        (_, State::Finished) => (Gives::Value, Some(Succeeded), 0, 1, 1),
        (Event::Abort, _) => (Gives::DroppedCancellation, Some(Cancelled), 0, 1, 1),

        (Event::Wake, State::Ticking | State::Sleeping) => (Gives::Pending, Some(Running), 0, 0, 0),
        (Event::Wake, _) => (Gives::Value, Some(Succeeded), 1, 0, 1),

        (Event::Cancel, State::New) => (Gives::Cancellation, Some(Cancelled), 0, 0, 1),
        (Event::Timeout, State::New) => (Gives::Pending, Some(Running), 1, 0, 0),
        (_, State::Shielded) => (Gives::Pending, Some(Stopping), 1, 0, 0),
        (Event::Cancel, _) => (Gives::Cancellation, Some(Cancelled), 1, 0, 1),
        (Event::Timeout, _) => (Gives::Timeout, Some(TimedOut), 1, 0, 1),
    };
    Observed {
        gives,
        status,
        polls,
        drops_at_the_event,
        drops_after_the_step,
    }
}

#[test]
fn each_event_in_each_state_has_its_outcome_and_drops_the_task_exactly_once() {
    use {Event::*, State::*};
    for event in [Wake, Cancel, Timeout, Abort, Drop] {
        for state in [
            New, Ticking, Sleeping, Waiting, InIo, Shielded, Nested, Finished,
        ] {
            let (observed, expected) = (observe(state, event), expect(state, event));
            assert_eq!(observed, expected, "{event:?} while {state:?}");
        }
    }
}
