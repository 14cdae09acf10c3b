//! Both versions against the same cases, and ours under the test kit.

use std::future::pending;
use std::sync::{Arc, Mutex};

use stepclock::testing::{Fault, Trial, any_order, interrupt_everywhere};
use stepclock::{Clock, Cx, FakeClock, GroupError};

use super::*;
use crate::fleet::Api;
use crate::upgrade::HostError;

/// Passes calls on. Notes when each is made, and how many hosts are out of service at most.
#[derive(Clone)]
struct Watched<A> {
    api: A,
    fleet: Fleet,
    now: Arc<dyn Fn() -> Duration + Send + Sync>,
    calls: Arc<Mutex<Vec<(Duration, usize)>>>,
}

impl<A: Api> Api for Watched<A> {
    async fn call(&self, host: &str, action: &str) -> anyhow::Result<String> {
        let drained = self.fleet.hosts().values().filter(|h| h.is_drained).count();
        self.calls.lock().unwrap().push(((self.now)(), drained));
        self.api.call(host, action).await
    }
}

impl<A> Watched<A> {
    fn new(api: A, fleet: &Fleet, clock: impl Clock) -> Self {
        Self {
            api,
            fleet: fleet.clone(),
            now: Arc::new(move || clock.now().since_origin()),
            calls: Arc::default(),
        }
    }

    fn assert_within_limits(&self) {
        let calls = self.calls.lock().unwrap();
        assert_eq!(calls.iter().map(|call| call.1).max(), Some(AT_ONCE));
        let gaps = calls.windows(2).map(|pair| pair[1].0 - pair[0].0);
        assert_eq!(gaps.min(), Some(Duration::from_secs(1) / CALLS_PER_SECOND));
    }
}

/// The fleet's summary, and the error if there was one.
type Ending = (String, String);

/// Over real HTTP, on a fake clock.
async fn ours(broken: &[&str], stop_after: Duration) -> Ending {
    let (fleet, clock) = (Fleet::new(50, broken), FakeClock::new());
    let api = Watched::new(http::serve(fleet.clone()).unwrap(), &fleet, clock.clone());
    let mut runner = TaskRunner::with_clock(clock, async |cx| {
        let hosts = fleet.names();
        let rollout = upgrade::roll_out(cx, &api, &hosts);
        cx.cancel_on(cx.sleep(stop_after), rollout).await
    });
    let error = runner.run_async().await.err();
    api.assert_within_limits();
    (
        fleet.summary(),
        error.map(|e| e.to_string()).unwrap_or_default(),
    )
}

/// Paused tokio would jump past a real socket, so this calls the fleet directly.
async fn plain(broken: &[&str], stop_after: Duration) -> Ending {
    let fleet = Fleet::new(50, broken);
    let api = Watched::new(fleet.clone(), &fleet, stepclock::TokioClock::new());
    let stop = async {
        match stop_after {
            Duration::MAX => pending().await,
            _ => tokio::time::sleep(stop_after).await,
        }
    };
    let error = plain_tokio::roll_out(api.clone(), fleet.names(), stop)
        .await
        .err();
    api.assert_within_limits();
    (
        fleet.summary(),
        error.map(|e| e.to_string()).unwrap_or_default(),
    )
}

async fn behaves(roll_out: impl AsyncFn(&[&str], Duration) -> Ending) {
    let (summary, error) = roll_out(&[], Duration::MAX).await;
    assert_eq!(
        (&*summary, &*error),
        ("50 of 50 upgraded, 0 out of service", "")
    );

    let (summary, error) = roll_out(&["host-07", "host-20"], Duration::MAX).await;
    assert_eq!(summary, "48 of 50 upgraded, 0 out of service");
    assert_eq!(error.lines().count(), 2, "{error}");
    for part in [
        "host-07",
        "timed out after 3s",
        "crashing",
        "; undone: install, drain",
    ] {
        assert!(error.lines().next().unwrap().contains(part), "{error}");
    }

    let broken = ["host-01", "host-02", "host-03"];
    let (summary, error) = roll_out(&broken, Duration::MAX).await;
    assert!(summary.ends_with(" 0 out of service"), "{summary}");
    assert_eq!(error.matches("timed out").count(), 3, "{error}");
    assert!(error.ends_with(" of 50 never started"), "{error}");

    let (summary, error) = roll_out(&[], Duration::from_millis(205)).await;
    assert_eq!(summary, "0 of 50 upgraded, 0 out of service");
    assert_eq!(
        error.matches("undone: install, drain").count(),
        5,
        "{error}"
    );
    assert!(error.ends_with("45 of 50 never started"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn ours_upgrades_undoes_and_stops() {
    behaves(ours).await;
}

#[tokio::test(start_paused = true)]
async fn plain_tokio_does_the_same() {
    behaves(plain).await;
}

/// Each host is in service, on the new version exactly if it was started and gave no error. Only an
/// error that admits to a failed undo excuses anything else.
fn tells_the_truth(fleet: &Fleet, trial: &Trial<(), GroupError<HostError>>) {
    for (name, host) in fleet.hosts().iter() {
        let Err(errors) = trial.result() else {
            assert!(host.is_upgraded && !host.is_drained);
            continue;
        };
        match errors.errors().find(|(member, _)| member == name) {
            Some((_, error)) if error.failed().count() > 0 => assert_eq!(trial.faults().len(), 2),
            Some(_) => assert!(!host.is_upgraded && !host.is_drained, "{errors}"),
            None => assert!(!host.is_drained, "{errors}"),
        }
    }
}

const FAULTS: [Fault; 5] = [
    Fault::Cancel,
    Fault::Timeout,
    Fault::LostAnswer,
    Fault::FailBefore,
    Fault::FailAfter,
];

async fn directly(cx: &Cx, fleet: &Fleet) -> Result<(), GroupError<HostError>> {
    upgrade::roll_out(cx, fleet, &fleet.names()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn no_fault_leaves_a_host_half_upgraded_over_real_http() {
    let setup = || {
        let fleet = Fleet::new(1, &[""]);
        (http::serve(fleet.clone()).unwrap(), fleet)
    };
    interrupt_everywhere(setup, async |cx, (api, fleet)| {
        upgrade::roll_out(cx, api, &fleet.names()).await
    })
    .faults(FAULTS)
    .call_error(|| anyhow::anyhow!("connection reset"))
    .check_async(async |(_, fleet), trial| tells_the_truth(fleet, trial))
    .await;
}

#[test]
fn a_second_fault_in_the_undoing_is_reported() {
    interrupt_everywhere(|| Fleet::new(2, &[""]), directly)
        .faults(FAULTS)
        .call_error(|| anyhow::anyhow!("connection reset"))
        .two_faults()
        .check(tells_the_truth);
}

#[test]
fn the_order_of_hosts_and_the_time_of_calls_do_not_matter() {
    any_order(|| Fleet::new(8, &["host-02"]), directly)
        .vary_call_times(Duration::from_millis(900))
        .check(tells_the_truth);
}
