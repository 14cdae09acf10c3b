use std::time::Duration;

use proptest::prelude::*;
use stepclock::{Backoff, FakeClock, TaskRunner};

use crate::fixture::{millis, secs, seeded};

fn delays(backoff: Backoff, seed: u64, earlier: impl Iterator<Item = u32>) -> Vec<Duration> {
    TaskRunner::with_clock(FakeClock::new().seed(seed), async |cx| {
        stepclock::ok(earlier.map(|n| backoff.delay(cx, n)).collect())
    })
    .run()
    .unwrap()
}

#[test]
fn a_constant_backoff_is_exact_to_the_nanosecond() {
    let odd = secs(400 * 86_400) + Duration::from_nanos(1);
    assert_eq!(delays(odd.into(), 0, 0..3), [odd; 3]);
}

#[test]
fn an_exponential_backoff_grows_by_its_factor_and_stays_at_the_cap() {
    let backoff = Backoff::exponential(millis(100))
        .factor(1.5)
        .cap(millis(300));
    assert_eq!(
        delays(backoff, 0, 0..5),
        [100, 150, 225, 300, 300].map(millis)
    );
}

#[test]
fn the_cap_applies_to_the_first_pause_too() {
    assert_eq!(
        delays(Backoff::constant(secs(9)).cap(secs(2)), 0, 0..1),
        [secs(2)]
    );
}

#[test]
fn growth_saturates_instead_of_overflowing() {
    let last = |backoff| delays(backoff, 0, u32::MAX..=u32::MAX)[0];
    let doubling = Backoff::exponential(secs(1));
    assert_eq!(last(doubling), Duration::MAX);
    assert_eq!(last(doubling.jitter(1.0)), Duration::MAX);
    assert_eq!(last(doubling.factor(f64::INFINITY).cap(secs(7))), secs(7));
    assert_eq!(last(Backoff::exponential(Duration::ZERO)), Duration::ZERO);
}

#[test]
fn jitter_repeats_for_one_seed_and_differs_for_another() {
    let backoff = Backoff::constant(secs(10)).jitter(0.5);
    assert_eq!(delays(backoff, 1, 0..20), delays(backoff, 1, 0..20));
    assert_ne!(delays(backoff, 1, 0..20), delays(backoff, 2, 0..20));
}

#[test]
fn pauses_at_the_cap_still_spread_over_the_whole_range() {
    let backoff = Backoff::exponential(secs(1)).cap(secs(10)).jitter(0.5);
    let mut seconds: Vec<_> = delays(backoff, 0, 10..210)
        .iter()
        .map(Duration::as_secs)
        .collect();
    seconds.sort_unstable();
    seconds.dedup();
    assert_eq!(seconds, [5, 6, 7, 8, 9]);
}

#[test]
#[should_panic(expected = "factor must be at least 1")]
fn a_factor_that_is_no_number_is_refused() {
    let _ = Backoff::exponential(secs(1)).factor(f64::NAN);
}

#[test]
#[should_panic(expected = "jitter must be between 0 and 1")]
fn jitter_given_as_a_percentage_is_refused() {
    let _ = Backoff::exponential(secs(1)).jitter(25.0);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn jitter_never_compounds_and_never_passes_the_cap(
        (first, cap) in (0..10_000_u64, 0..1_000_000_u64),
        (factor, jitter) in (1.0..4.0, 0.0..=1.0),
        seed: u64,
    ) {
        let plain = Backoff::exponential(millis(first)).factor(factor).cap(millis(cap));
        let full = delays(plain, seed, 0..40);
        prop_assert!(full.is_sorted());
        for (full, shortened) in full.into_iter().zip(delays(plain.jitter(jitter), seed, 0..40)) {
            prop_assert!(shortened <= full && full <= millis(cap));
            prop_assert!(full - shortened <= full.mul_f64(jitter) + Duration::from_nanos(1));
        }
    }
}
