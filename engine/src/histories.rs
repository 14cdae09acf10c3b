//! The engine's guarantees, tested on seeded random histories in memory on the fake clock.
//!
//! A history is a stack that is edited, planned and brought up a few times, and then taken down.
//! Some requests have a saved plan, a target or a rollback, and some resources are moved, protected
//! or changed in batches. Meanwhile signals arrive, steps fail, processes crash and workers evict. Each history is played
//! twice, once without the crashes and evictions. A new feature of the engine belongs in [`script`].
//!
//! [`services`] has histories of its own, of what happens to services between requests.

mod model;
mod player;
mod process;
mod script;
mod services;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use self::model::{Guarantee, Violation};
use self::player::{Played, play};
use self::script::{History, Mode};

/// What a crash, a takeover or an eviction has changed, up to where the two may differ.
fn compare(history: &History, calm: &Played, disturbed: &Played) -> Option<Violation> {
    let rounds = history
        .rounds
        .iter()
        .zip(&calm.rounds)
        .zip(&disturbed.rounds);
    for (number, ((round, calm), disturbed)) in rounds.enumerate() {
        // An `up` that takes over from a crashed supervisor stops its services when it ends.
        if disturbed.may_differ || calm.unstartable != disturbed.unstartable {
            break;
        }
        // How far the other steps get before a failure stops them is a matter of timing.
        let was_stopped_early = !calm.succeeded && !round.keep_going;
        // After a crash without workers, the next `up` is a new request with counts of its own.
        let counts_differ = history.mode == Mode::Workers && calm.counts != disturbed.counts;
        let work_differs = counts_differ || calm.things != disturbed.things;
        if calm.succeeded != disturbed.succeeded || (work_differs && !was_stopped_early) {
            let reasons = [&calm.reason, &disturbed.reason];
            let detail = format!("round {number}: {reasons:?}: {calm:?}, but {disturbed:?}");
            return Some(Violation::new(Guarantee::FaultsChangeNothing, detail));
        }
        if was_stopped_early {
            break;
        }
    }
    None
}

fn check(seeds: Range<u64>) {
    let mut broken = BTreeMap::<Guarantee, Vec<(u64, String)>>::new();
    let (mut rounds, mut succeeded, mut faults) = (0, 0, 0);
    let mut features = BTreeMap::<&str, usize>::new();
    for seed in seeds {
        let history = History::new(seed);
        let calm = play(&history.without_faults());
        let disturbed = play(&history);
        rounds += disturbed.rounds.len();
        succeeded += disturbed.rounds.iter().filter(|it| it.succeeded).count();
        faults += disturbed.faults;
        for feature in &disturbed.features {
            *features.entry(feature).or_default() += 1;
        }

        let difference = compare(&history, &calm, &disturbed);
        let violations = calm.violations.into_iter().chain(disturbed.violations);
        for Violation { guarantee, detail } in violations.chain(difference) {
            broken.entry(guarantee).or_default().push((seed, detail));
        }
    }
    for (guarantee, cases) in &broken {
        for (seed, detail) in cases.iter().take(20) {
            println!("{guarantee:?} was broken with seed {seed}: {detail}");
        }
        println!(
            "The first of {} is {}",
            cases.len(),
            History::new(cases[0].0)
        );
    }
    assert_eq!(Vec::from_iter(broken.into_keys()), []);
    // Otherwise the histories have stopped reaching what they are meant to test.
    assert!(
        succeeded > rounds / 3 && succeeded < rounds * 9 / 10 && faults > rounds / 4,
        "{rounds} rounds, {succeeded} succeeded, {faults} faults"
    );
    assert_eq!(
        Vec::from_iter(features.into_keys()),
        [
            "batches",
            "move",
            "protection",
            "refusal",
            "rollback",
            "saved plan",
            "target"
        ]
    );
}

#[test]
fn the_guarantees_hold_in_seeded_histories() {
    check(0..60);
}

#[test]
#[ignore = "repeats the test above with more seeds"]
fn the_guarantees_hold_in_many_more_seeded_histories() {
    check(60..1560);
}

#[test]
#[ignore = "repeats the test above with more seeds"]
fn the_guarantees_hold_in_still_more_seeded_histories() {
    check(1560..3060);
}
