//! Wait conditions, their signals, and the listener.

mod adapter;
#[cfg(all(feature = "listener", feature = "probe"))]
mod barrier;
#[cfg(feature = "listener")]
mod body;
mod condition;
#[cfg(feature = "listener")]
mod files;
mod interrupts;
#[cfg(feature = "listener")]
mod listener;
mod quorums;
mod script;
#[cfg(feature = "listener")]
mod server;
mod signals;
mod slow_host;
mod sources;
#[cfg(all(feature = "listener", feature = "tls"))]
mod tls;

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The same cases in every run.
fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    }
}
