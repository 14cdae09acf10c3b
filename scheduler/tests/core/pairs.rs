//! `race` and `try_join`.

use crate::fixture::{Counter, Error, after, secs, tidy, timed, timed_within};

#[test]
fn a_join_gives_both_values_once_the_slower_has_ended() {
    let joined = timed(async |cx| {
        cx.try_join(after(cx, 5, Ok(1)), after(cx, 2, Ok("b")))
            .await
    });
    assert_eq!(joined, (Ok((1, "b")), 5));
}

#[test]
fn an_error_on_either_side_of_a_join_is_returned_after_the_other_has_cleaned_up() {
    let left = timed(async |cx| {
        let failing = after::<()>(cx, 2, Err("broken"));
        cx.try_join(failing, tidy::<()>(cx, 3)).await
    });
    let right = timed(async |cx| {
        let failing = after::<()>(cx, 2, Err("broken"));
        cx.try_join(tidy::<()>(cx, 3), failing).await
    });
    assert_eq!(left, (Err(Error::Own("broken")), 5));
    assert_eq!(right, left);
}

#[test]
fn a_race_gives_the_first_result_after_the_loser_has_cleaned_up() {
    for first in [Ok(1), Err("broken")] {
        let left = timed(async |cx| cx.race(after(cx, 2, first), tidy(cx, 3)).await);
        let right = timed(async |cx| cx.race(tidy(cx, 3), after(cx, 2, first)).await);
        assert_eq!(left, (first.map_err(Error::Own), 5));
        assert_eq!(right, left);
    }
}

#[test]
fn a_loser_that_succeeds_anyway_does_not_take_the_race() {
    let raced = timed(async |cx| {
        let stubborn = cx.shield(after(cx, 9, Ok("late")));
        cx.race(stubborn, after(cx, 1, Ok("early"))).await
    });
    assert_eq!(raced, (Ok("early"), 9));
}

#[test]
fn the_first_side_wins_a_tie_and_the_second_does_not_start_after_an_instant_result() {
    let tie = timed(async |cx| cx.race(after(cx, 1, Ok('a')), after(cx, 1, Ok('b'))).await);
    assert_eq!(tie, (Ok('a'), 1));

    let started = Counter::default();
    let (result, _) = timed(async |cx| {
        cx.race(async { stepclock::ok(0) }, async { Ok(started.bump()) })
            .await
    });
    assert_eq!((result, started.get()), (Ok(0), 0));
}

#[test]
fn both_sides_hear_the_parents_own_interrupt() {
    let (result, elapsed) = timed_within(secs(1), async |cx| {
        let second = async {
            let error = tidy::<()>(cx, 4).await.unwrap_err();
            assert!(error.interrupt().is_timeout());
            Err::<(), _>(error)
        };
        cx.try_join(tidy::<()>(cx, 0), second).await
    });
    assert!(result.unwrap_err().interrupt().is_timeout());
    assert_eq!(elapsed, 5);
}
