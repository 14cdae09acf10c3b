//! A race leaves a message in its channel unless it returns that message.

use async_channel::{Receiver, unbounded};
use futures_lite::future::zip;
use stepclock::{Cx, TaskGroup};

use crate::fixture::{FOREVER, secs, timed, timed_within, unordered};

async fn receive(cx: &Cx, channel: &Receiver<u32>) -> stepclock::Result<u32> {
    Ok(cx.wait(channel.recv()).await?.unwrap())
}

async fn timer(cx: &Cx, seconds: u64) -> stepclock::Result<u32> {
    cx.sleep(secs(seconds)).await.map(|()| 0)
}

/// Runs `task` beside a sender whose message arrives in the step at one second, just before `task`
/// is polled. Gives the task's result, and how many messages are left.
fn with_a_message_at_one_second(
    task: impl AsyncFnOnce(&Cx, &Receiver<u32>) -> stepclock::Result<u32>,
) -> (stepclock::Result<u32>, usize) {
    let (sender, channel) = unbounded();
    let (result, _) = timed(async |cx| {
        let send = async {
            cx.sleep(secs(1)).await.unwrap();
            sender.try_send(7).unwrap();
        };
        zip(send, task(cx, &channel)).await.1
    });
    (result, channel.len())
}

#[test]
fn the_loser_of_a_tie_leaves_the_message() {
    let raced =
        with_a_message_at_one_second(async |cx, rx| cx.race(timer(cx, 1), receive(cx, rx)).await);
    assert_eq!(raced, (Ok(0), 1));
}

#[test]
fn the_winner_of_a_tie_takes_the_message() {
    let raced =
        with_a_message_at_one_second(async |cx, rx| cx.race(receive(cx, rx), timer(cx, 1)).await);
    assert_eq!(raced, (Ok(7), 0));
}

#[test]
fn a_message_that_the_winner_sends_stays_in_the_channel() {
    let (sender, channel) = unbounded();
    let (result, _) = timed(async |cx| {
        let winner = async {
            let value = timer(cx, 1).await;
            sender.try_send(7).unwrap();
            value
        };
        cx.race(receive(cx, &channel), winner).await
    });
    assert_eq!((result, channel.len()), (Ok(0), 1));
}

#[test]
fn a_wait_deep_inside_the_loser_leaves_the_message() {
    let raced = with_a_message_at_one_second(async |cx, rx| {
        let mut group = TaskGroup::new();
        let nested = cx.timeout(FOREVER, unordered(receive(cx, rx)));
        group.add("member", cx.subtask("inner", nested));
        let loser = async { Ok(group.run(cx).await.into_result()?[0]) };
        cx.race(timer(cx, 1), loser).await
    });
    assert_eq!(raced, (Ok(0), 1));
}

#[test]
fn a_race_that_times_out_as_the_message_comes_leaves_it() {
    let (result, left) = with_a_message_at_one_second(async |cx, rx| {
        let race = cx.race(timer(cx, 9), receive(cx, rx));
        cx.timeout(secs(1), race).await
    });
    assert!(result.unwrap_err().is_timeout());
    assert_eq!(left, 1);
}

#[test]
fn a_timeout_keeps_the_last_poll() {
    let received =
        with_a_message_at_one_second(async |cx, rx| cx.timeout(secs(1), receive(cx, rx)).await);
    assert_eq!(received, (Ok(7), 0));
}

#[test]
fn an_io_in_the_loser_keeps_its_last_poll_and_can_undo_its_effect() {
    let mut seen = None;
    let raced = with_a_message_at_one_second(async |cx, rx| {
        let loser = async {
            // The sleep keeps the `io` from holding the fake clock.
            let call = futures_lite::future::or(async { rx.recv().await.ok() }, async {
                cx.sleep(FOREVER).await.ok().map(|()| 0)
            });
            seen = cx.io(call).await?;
            Ok(1)
        };
        cx.race(timer(cx, 1), loser).await
    });
    assert_eq!((raced, seen), ((Ok(0), 0), Some(7)));
}

#[test]
fn a_side_of_a_failed_join_keeps_its_last_poll() {
    let (sender, channel) = unbounded();
    let mut seen = None;
    let (result, _) = timed_within(FOREVER, async |cx| {
        let failing = async {
            let failed = cx.timeout(secs(1), cx.sleep(FOREVER)).await;
            sender.try_send(7).unwrap();
            failed
        };
        let receiver = async { receive(cx, &channel).await.map(|value| seen = Some(value)) };
        cx.try_join(failing, receiver).await
    });
    assert!(result.is_err());
    assert_eq!(seen, Some(7));
}

#[test]
fn a_stream_of_real_io_keeps_its_item_when_it_loses_a_race() {
    let (result, _) = crate::fixture::timed(async |cx| {
        let (send, receive) = async_channel::unbounded();
        let mut items = stepclock::TimeoutEach::io(crate::fixture::FOREVER, Box::pin(receive));
        let winner = async {
            cx.yield_now().await?;
            send.try_send(7).unwrap();
            Ok(None)
        };
        assert_eq!(cx.race(winner, items.next(cx)).await?, None);
        drop(send);
        items.next(cx).await
    });
    assert_eq!(result, Ok(Some(7)));
}
