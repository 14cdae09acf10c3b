use futures_lite::FutureExt;
use proptest::prelude::*;
use stepclock::{Debounce, FakeClock, Instant, TaskRunner, Watch};

use crate::fixture::{Log, millis, secs, seeded};

/// Sets a watch to the time at each of `changes`, and lists when the debounce fired, and with what.
/// All are in milliseconds. Every `distraction`, the wait is dropped and begun again.
fn firings(mut debounce: Debounce, changes: &[u64], distraction: u64) -> Vec<(u64, u64)> {
    let (clock, watch, fired) = (FakeClock::new(), Watch::empty(), Log::new());
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| -> stepclock::Result<()> {
        let mut reader = watch.reader();
        loop {
            let settled = async { debounce.settled(cx, &reader).await.map(Some) };
            let distracted = async { cx.sleep(millis(distraction)).await.map(|()| None) };
            if let Some(reading) = settled.or(distracted).await? {
                fired.push((cx.now().since_origin().as_millis() as u64, *reading));
                reader.acknowledge(&reading);
            }
        }
    });
    for &at in changes {
        assert!(runner.run_for(millis(at) - clock.elapsed()).is_pending());
        watch.set(at);
    }
    assert!(runner.run_for(secs(30)).is_pending());
    fired.all()
}

fn two_to_five() -> Debounce {
    Debounce::new(secs(2)).max(secs(5))
}

#[test]
fn it_fires_once_nothing_has_changed_for_min() {
    assert_eq!(firings(two_to_five(), &[0, 1000], u64::MAX), [(3000, 1000)]);
}

#[test]
fn it_fires_at_max_when_changes_keep_coming() {
    assert_eq!(
        firings(two_to_five(), &[0, 1500, 3000, 4500], u64::MAX),
        [(5000, 4500)]
    );
}

#[test]
fn steady_changes_cannot_put_it_off_past_four_times_min_by_default() {
    let changes: Vec<u64> = (0..12).map(|n| n * 700).collect();
    let fired = firings(Debounce::new(secs(1)), &changes, u64::MAX);
    assert_eq!(fired, [(4000, 3500), (8200, 7700)]);
}

#[test]
fn an_unrelated_event_moves_no_timer() {
    assert_eq!(firings(two_to_five(), &[0, 1000], 300), [(3000, 1000)]);
}

#[test]
fn a_change_that_comes_when_it_is_overdue_does_not_put_it_off() {
    let at = |seconds| Instant::from_origin(secs(seconds));
    let mut debounce = two_to_five();
    assert!(!debounce.fire(at(9)));
    debounce.record(at(10));
    debounce.record(at(13));
    assert_eq!(debounce.due(), Some(at(12)));
}

#[test]
fn changes_that_the_reader_has_dealt_with_meanwhile_are_forgotten() {
    let (clock, watch) = (FakeClock::new(), Watch::new(1));
    TaskRunner::with_clock(clock.clone(), async |cx| {
        let (mut debounce, mut reader) = (two_to_five(), watch.reader());
        assert!(
            cx.timeout(secs(1), debounce.settled(cx, &reader))
                .await
                .is_err()
        );
        reader.acknowledge(&watch.latest().unwrap());
        cx.sleep(secs(9)).await?;
        watch.set(2);
        debounce.settled(cx, &reader).await
    })
    .run()
    .unwrap();
    assert_eq!(clock.elapsed(), secs(12));
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn each_burst_fires_once_at_the_earlier_of_its_two_limits(
        changes in prop::collection::btree_set(0..200_u64, 1..30),
        (min, max, distraction) in (1..20_u64, 1..60_u64, 200..3000_u64),
    ) {
        let changes: Vec<u64> = changes.iter().map(|at| at * 100).collect();
        let (min, max) = (min * 100, max * 100);
        let mut expected: Vec<(u64, u64)> = Vec::new();
        let mut first = 0;
        for &at in &changes {
            if expected.pop_if(|&mut (due, _)| at < due).is_none() {
                first = at;
            }
            expected.push(((at + min).min(first + max), at));
        }
        let debounce = Debounce::new(millis(min)).max(millis(max));
        prop_assert_eq!(firings(debounce, &changes, distraction), expected);
    }
}
