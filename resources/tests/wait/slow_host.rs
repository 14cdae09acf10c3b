//! A wait condition under a host that checks it once a period, with a handle whose queries wait.

use std::time::Duration;

use proptest::prelude::*;
use stepclock::{Clock, FakeClock, TaskRunner};
use stepclock_resources::wait::{
    Counts, CreateAdapter, Handle, HandleError, Signal, Signals, WaitCondition,
};

use crate::{secs, seeded};

const MILLI: Duration = Duration::from_millis(1);

/// A table behind a connection. A query takes `round_trips`, and reads the rows in the first.
#[derive(Debug)]
struct Database {
    clock: FakeClock,
    latency: Duration,
    round_trips: u32,
    /// A query yields once before it is sent, as one that takes a connection from a pool may.
    yields_first: bool,
    /// Each row, and when it is stored.
    rows: Vec<(Duration, Signal)>,
}

impl Database {
    fn new(rows: Vec<(Duration, Signal)>) -> Self {
        Self {
            clock: FakeClock::new(),
            latency: MILLI * 2,
            round_trips: 1,
            yields_first: false,
            rows,
        }
    }
}

impl Handle for Database {
    async fn counts(&self) -> Result<Counts, HandleError> {
        Ok(self.signals().await?.counts())
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        if self.yields_first {
            futures_lite::future::yield_now().await;
        }
        let stored = self.rows.iter().filter(|row| row.0 <= self.clock.elapsed());
        let signals = stored.map(|row| row.1.clone()).collect();
        for _ in 0..self.round_trips {
            let answered = self.clock.now() + self.latency;
            self.clock.sleep_until(answered).await;
        }
        Ok(signals)
    }
}

/// Checks the wait once a `period`. Gives its verdict, and the number of checks.
fn host(
    condition: &WaitCondition<Database>,
    period: Duration,
    runner_timeout: Duration,
) -> (Result<usize, String>, u32) {
    let clock = condition.handle().clock.clone();
    let runner = TaskRunner::with_clock(clock.clone(), async |cx| condition.wait(cx).await);
    let mut adapter = CreateAdapter::new(runner.timeout(runner_timeout));
    adapter.handle_create();
    for checks in 1.. {
        clock.advance(period);
        match adapter.check_create_complete() {
            Ok(false) => {}
            Ok(true) => return (Ok(adapter.value().unwrap().len()), checks),
            Err(error) => return (Err(error.to_string()), checks),
        }
    }
    unreachable!()
}

#[test]
fn a_signal_half_a_second_before_the_deadline_counts_under_a_host_of_one_second() {
    let database = Database::new(vec![(MILLI * 9500, Signal::success())]);
    let condition = WaitCondition::new(database).timeout(secs(10));
    assert_eq!(host(&condition, secs(1), Duration::MAX).0, Ok(1));
}

#[test]
fn a_handle_that_wakes_itself_is_not_taken_for_silent() {
    let database = Database {
        yields_first: true,
        ..Database::new(vec![(MILLI * 9500, Signal::success())])
    };
    let condition = WaitCondition::new(database).timeout(secs(10));
    assert_eq!(host(&condition, secs(1), Duration::MAX).0, Ok(1));
}

#[test]
fn a_handle_that_is_silent_for_a_second_ends_the_wait() {
    let database = Database {
        latency: Duration::MAX,
        ..Database::new(Vec::new())
    };
    let condition = WaitCondition::new(database).timeout(secs(10));
    let (verdict, checks) = host(&condition, MILLI * 100, Duration::MAX);
    assert!(verdict.unwrap_err().ends_with("no answer at the deadline"));
    assert_eq!(checks, 110);
}

#[test]
fn a_handle_that_wakes_for_ever_gets_a_thousand_steps() {
    let database = Database {
        round_trips: u32::MAX,
        ..Database::new(Vec::new())
    };
    let condition = WaitCondition::new(database).timeout(Duration::ZERO);
    let (verdict, checks) = host(&condition, secs(1), Duration::MAX);
    assert!(verdict.unwrap_err().ends_with("no answer at the deadline"));
    assert_eq!(checks, 1000);
}

#[test]
fn the_grace_of_an_enclosing_scope_bounds_the_last_look() {
    let database = Database {
        round_trips: u32::MAX,
        ..Database::new(Vec::new())
    };
    let (verdict, checks) = host(&WaitCondition::new(database), secs(1), secs(10));
    assert!(verdict.unwrap_err().starts_with("WaitConditionTimeout"));
    assert_eq!(checks, 40);
}

/// From 1 ms to 10 minutes, with each order of magnitude about as likely as the next.
fn period() -> impl Strategy<Value = Duration> {
    let spread = (0.0..=600_000_f64.ln()).prop_map(|power| MILLI.mul_f64(power.exp()));
    prop_oneof![1 => Just(MILLI), 1 => Just(secs(600)), 8 => spread]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn what_was_stored_before_the_deadline_decides_whatever_the_hosts_period(
        period in period(),
        periods in prop_oneof![Just(0.0), 0.0..20.0],
        latency_in_millis in 1..900_u32,
        round_trips in 1..6_u32,
        arrivals in prop::collection::vec(prop_oneof![Just(1.0), 0.0..1.0], 1..4),
        one_fails: bool,
        one_is_missing: bool,
    ) {
        let timeout = period.mul_f64(periods);
        let senders = arrivals.len();
        let rows = arrivals.iter().enumerate().map(|(sender, &fraction)| {
            let fails = one_fails && sender == 0;
            let signal = if fails { Signal::failure() } else { Signal::success() };
            (timeout.mul_f64(fraction).min(timeout), signal.reason("r"))
        });
        let database = Database {
            latency: MILLI * latency_in_millis,
            round_trips,
            ..Database::new(rows.collect())
        };
        let needed = senders + usize::from(one_is_missing);
        let condition = WaitCondition::new(database).count(needed).timeout(timeout);

        let expected = if one_fails {
            Err("WaitConditionFailure: r".to_owned())
        } else if one_is_missing {
            let reasons = vec!["r"; senders].join(";");
            Err(format!("WaitConditionTimeout: {senders} of {needed} received - {reasons}"))
        } else {
            Ok(senders)
        };
        prop_assert_eq!(host(&condition, period, Duration::MAX).0, expected);
    }
}
