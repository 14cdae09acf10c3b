//! `race_all` and `try_join_all`.

use async_channel::unbounded;
use proptest::prelude::*;

use crate::fixture::{Counter, Error, after, panic_of, seeded, tidy, timed};

#[test]
fn a_join_of_a_tuple_gives_values_of_different_types() {
    let joined = timed(async |cx| {
        let sides = (
            after(cx, 3, Ok(1)),
            after(cx, 1, Ok("b")),
            after(cx, 2, Ok('c')),
        );
        cx.try_join_all(sides).await
    });
    assert_eq!(joined, (Ok((1, "b", 'c')), 3));
}

#[test]
fn an_error_in_the_middle_cancels_the_sides_before_and_after_it() {
    let joined = timed(async |cx| {
        let failing = after::<()>(cx, 2, Err("broken"));
        cx.try_join_all((tidy::<()>(cx, 3), failing, tidy::<()>(cx, 4)))
            .await
    });
    assert_eq!(joined, (Err(Error::Own("broken")), 6));
}

#[test]
fn a_value_that_has_won_is_kept_while_the_losers_clean_up() {
    let raced = timed(async |cx| {
        let sides = (
            after(cx, 2, Ok("late")),
            after(cx, 1, Ok("first")),
            tidy(cx, 5),
        );
        cx.race_all(sides).await
    });
    assert_eq!(raced, (Ok("first"), 6));
}

#[test]
fn later_sides_do_not_start_after_an_instant_result() {
    let started = Counter::default();
    let start = async |n| stepclock::ok(n + started.bump());
    let (result, _) = timed(async |cx| cx.race_all(vec![start(10), start(20), start(30)]).await);
    assert_eq!((result, started.get()), (Ok(11), 1));
}

#[test]
fn a_join_of_nothing_succeeds_and_a_race_of_nothing_is_refused() {
    let none = || Vec::<std::future::Ready<stepclock::Result<u8>>>::new();
    assert_eq!(
        timed(async |cx| cx.try_join_all(none()).await).0,
        Ok(Vec::new())
    );
    let complaint = panic_of(|| timed(async |cx| cx.race_all(none()).await));
    assert_eq!(complaint, "a race needs at least 1 side");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn racing_over_many_channels_receives_every_message_once(
        sends in prop::collection::vec((0..5_usize, 0..3_u64), 1..30),
    ) {
        let channels = Vec::from_iter((0..5).map(|_| unbounded()));
        let (result, _) = timed(async |cx| {
            let send = async {
                for (message, &(channel, pause)) in sends.iter().enumerate() {
                    if pause > 0 {
                        after(cx, pause, Ok(())).await?;
                    }
                    channels[channel].0.try_send(message).unwrap();
                }
                Ok(())
            };
            let receive = async {
                let mut received = Vec::new();
                while received.len() < sends.len() {
                    let sides = channels.iter().map(|(_, channel)| cx.wait(channel.recv()));
                    received.push(cx.race_all(sides.collect::<Vec<_>>()).await?.unwrap());
                }
                Ok::<_, Error>(received)
            };
            cx.try_join(send, receive).await
        });
        let mut received = result.unwrap().1;
        received.sort_unstable();
        prop_assert_eq!(received, Vec::from_iter(0..sends.len()));
    }
}
