//! Ways to run a task, so that no test depends on how fast the machine is.

use std::fmt::Debug;
use std::time::Duration;

use futures_lite::{FutureExt, future};
use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::http::Client;
use stepclock_resources::probe::{Probe, TargetState};

/// A clock that waits for the real world even on a very busy machine.
pub(crate) fn patient_clock() -> FakeClock {
    FakeClock::new().patience(Duration::from_secs(60))
}

/// Drives `runner`, with its clock standing still, until `event` has happened.
pub(crate) fn run_until<T>(
    runner: &mut (impl Future<Output: Debug> + Unpin),
    event: impl Future<Output = T>,
) -> T {
    future::block_on(event.or(async { panic!("the task ended early: {:?}", runner.await) }))
}

/// A client that ignores this machine's proxy variables.
pub(crate) fn direct() -> Client {
    Client::new().proxy_variables(|_| None)
}

pub(crate) fn probe(target: impl ToString) -> Probe {
    Probe::new(target.to_string().parse().unwrap()).client(direct())
}

fn check(probe: &Probe) -> TargetState {
    TaskRunner::with_clock(patient_clock(), async |cx| probe.check(cx).await)
        .run()
        .unwrap()
}

/// Checks once, expecting it to be ready, and gives what was seen.
#[track_caller]
pub(crate) fn ready(probe: &Probe) -> String {
    let state = check(probe);
    assert!(state.is_ready(), "{state}");
    state.detail().to_owned()
}

/// Checks once, expecting it not to be ready, and gives what was seen.
#[track_caller]
pub(crate) fn not_ready(probe: &Probe) -> String {
    let state = check(probe);
    assert!(!state.is_ready(), "{state}");
    state.detail().to_owned()
}
