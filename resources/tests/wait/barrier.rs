//! Signals and probes under one deadline, on a fake clock.

use stepclock::{FakeClock, TaskRunner};
use stepclock_resources::probe::{Probe, Probes};
use stepclock_resources::wait::{Barrier, BarrierError, MemoryHandle, Signal, WaitCondition};

use crate::secs;

/// Waits for a signal and for a file that never comes, and sends a signal each second.
fn ending_after(signals: impl IntoIterator<Item = Signal>) -> (BarrierError, u64) {
    let folder = tempfile::tempdir().unwrap();
    let target = format!("file:{}/never", folder.path().display())
        .parse()
        .unwrap();
    let probes = Probes::from_iter([Probe::new(target).interval(secs(1))]);
    let (handle, clock) = (MemoryHandle::new(), FakeClock::new());
    let condition = WaitCondition::new(handle.clone());
    let barrier = Barrier::new()
        .signals(condition)
        .probes(&probes)
        .timeout(secs(10));
    let mut runner = TaskRunner::with_clock(clock.clone(), async |cx| barrier.wait(cx).await);
    for signal in signals {
        assert!(runner.run_for(secs(1)).is_pending());
        handle.send(signal).unwrap();
    }
    (runner.run().unwrap_err(), clock.elapsed().as_secs())
}

#[test]
fn a_timeout_carries_the_shortfall_only_if_signals_were_missing() {
    assert!(matches!(
        ending_after([]),
        (BarrierError::Timeout(Some(_)), 10)
    ));
    assert!(matches!(
        ending_after([Signal::success()]),
        (BarrierError::Timeout(None), 10)
    ));
}

#[test]
fn a_failure_ends_the_wait_for_probes_even_after_enough_successes() {
    assert!(matches!(
        ending_after([Signal::failure()]),
        (BarrierError::Failure(_), 1)
    ));
    let late = [Signal::success(), Signal::failure()];
    assert!(matches!(ending_after(late), (BarrierError::Failure(_), 2)));
}
