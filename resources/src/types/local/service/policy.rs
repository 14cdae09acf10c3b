//! When a service is started, given up and reloaded. Every rule about time is here.

#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};

use humantime::format_duration;
use serde::{Deserialize, Serialize};
use stepclock::{Backoff, Cx};

use super::State;
use super::props::SignalName;
use crate::command::UnixSignal;
use crate::resource::{Health, ResourceError, Seconds, Site};
use crate::types::local::limit;

const BACKOFF: Backoff =
    Backoff::exponential(Duration::from_millis(250)).cap(Duration::from_secs(30));

/// A service that runs for this long after a restart has its count of restarts cleared.
const RESET_AFTER: Duration = Duration::from_secs(30);

/// The restarts in a row so far. They are stored, since a reload interrupts the supervision.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Restarts {
    count: u32,
    /// When the latest became ready.
    ready_at: SystemTime,
}

impl Restarts {
    fn count_at(self, now: SystemTime) -> u32 {
        let has_lasted = now
            .duration_since(self.ready_at)
            .is_ok_and(|span| span >= RESET_AFTER);
        if has_lasted { 0 } else { self.count }
    }
}

#[derive(Deserialize)]
pub(super) struct Policy {
    ready_timeout: Seconds,
    restart: Restart,
    max_restarts: u32,
    reload_signal: Option<SignalName>,
}

impl Policy {
    /// Whether a service that has failed is ever started again.
    pub(super) fn restarts(&self) -> bool {
        !matches!(self.restart, Restart::Never) && self.max_restarts > 0
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Restart {
    Never,
    OnFailure,
    Always,
}

/// How a service's process ended by itself.
pub(super) struct End {
    pub(super) is_clean: bool,
    /// Whether its program is missing, or cannot be executed.
    pub(super) could_not_run: bool,
    pub(super) account: String,
}

impl End {
    fn failure(account: impl Into<String>) -> Self {
        Self {
            is_clean: false,
            could_not_run: false,
            account: account.into(),
        }
    }
}

/// The latest process of a service. An interrupt leaves it as it is.
pub(super) trait Process: Send {
    /// What names the latest start.
    fn state(&self) -> State;

    /// What it has yet to do to be ready.
    fn awaited(&self) -> String;

    fn signal(&self, signal: UnixSignal);

    fn launch(&mut self, cx: &Cx) -> impl Future<Output = Result<(), ResourceError>> + Send;

    /// Fails as soon as the process has ended.
    fn until_ready(&mut self, cx: &Cx) -> impl Future<Output = Result<(), ResourceError>> + Send;

    fn until_ended(&mut self, cx: &Cx) -> impl Future<Output = Result<End, ResourceError>> + Send;

    /// Ends once nothing is left of it.
    fn stop(&mut self, cx: &Cx) -> impl Future<Output = Result<(), ResourceError>> + Send;
}

/// Stops what runs, and starts the service. One that does not become ready is stopped again.
pub(super) async fn start(
    cx: &Cx,
    process: &mut impl Process,
    policy: &Policy,
) -> Result<State, ResourceError> {
    process.stop(cx).await?;
    process.launch(cx).await?;
    let ready = cx.timeout(limit(policy.ready_timeout), process.until_ready(cx));
    let ready = ready.await;
    cx.note("");
    let error = match (ready, cx.interrupt()) {
        (Ok(()), _) => return Ok(process.state()),
        (Err(_), Some(interrupt)) => return Err(interrupt.into()),
        (Err(error), None) if error.interrupt().is_some() => ResourceError::new(format!(
            "not ready after {}: {}",
            format_duration(policy.ready_timeout.0),
            process.awaited()
        )),
        (Err(error), None) => error,
    };
    process.stop(cx).await?;
    Err(error)
}

/// Restarts the service as often as it may be. `ready` is the start that was last seen ready.
pub(super) async fn supervise(
    cx: &Cx,
    site: &Site,
    process: &mut impl Process,
    policy: &Policy,
    ready: State,
) -> Result<(), ResourceError> {
    let mut latest = ready.restarts;
    let in_a_row = |latest: Option<Restarts>| latest.map_or(0, |it| it.count_at(cx.wall_time()));
    let mut restarts = in_a_row(latest);
    let mut end = (process.state().start != ready.start)
        .then(|| End::failure("its last start did not succeed"));
    loop {
        let End {
            is_clean, account, ..
        } = match end.take() {
            Some(end) => end,
            None => {
                site.report(cx, Health::Ready).await?;
                let end = process.until_ended(cx).await?;
                restarts = in_a_row(latest);
                end
            }
        };
        let verdict = match (policy.restart, is_clean) {
            (Restart::Never | Restart::OnFailure, true) => Some(Ok(())),
            (Restart::Never, false) => Some(Err(account.clone())),
            _ if restarts < policy.max_restarts => None,
            _ if restarts == 0 => Some(Err(account.clone())),
            _ => Some(Err(format!("gave up after restart {restarts}: {account}"))),
        };
        if let Some(verdict) = verdict {
            process.stop(cx).await?;
            return verdict.map_err(ResourceError::new);
        }

        let pause = BACKOFF.delay(cx, restarts);
        restarts += 1;
        let (most, when) = (policy.max_restarts, format_duration(pause));
        let reason = format!("restart {restarts} of {most} in {when}: {account}");
        site.report(cx, Health::Unready(reason.clone())).await?;
        cx.sleep(pause).await?;
        // This fails if the project has been moved meanwhile, and the site's paths are out of date.
        site.report(cx, Health::Unready(reason)).await?;
        match start(cx, process, policy).await {
            Ok(mut state) => {
                latest = Some(Restarts {
                    count: restarts,
                    ready_at: cx.wall_time(),
                });
                state.restarts = latest;
                site.publish(cx, &state).await?;
            }
            Err(error) if cx.interrupt().is_some() => return Err(error),
            Err(error) => end = Some(End::failure(error.to_string())),
        }
    }
}

/// `before` is the stored state. A reload is no restart, and leaves their count as it is.
pub(super) async fn reload(
    cx: &Cx,
    site: &Site,
    process: &mut impl Process,
    policy: &Policy,
    before: State,
) -> Result<(), ResourceError> {
    if let Some(SignalName(signal)) = policy.reload_signal {
        process.signal(signal);
        // The reload has happened, whatever becomes of the remark.
        let _ = site
            .log(cx, format!("stepclock: reloading with {signal}"))
            .await;
        return Ok(());
    }
    let reason = "restarting to reload".into();
    site.report(cx, Health::Unready(reason)).await?;
    let mut state = start(cx, process, policy).await?;
    state.restarts = before.restarts;
    site.publish(cx, &state).await?;
    site.report(cx, Health::Ready).await
}
