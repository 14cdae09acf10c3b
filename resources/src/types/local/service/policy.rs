//! When a service is started, checked, given up and reloaded. Every rule about time is here.

#[cfg(test)]
mod tests;

use std::future::pending;
use std::mem::take;
use std::time::Duration;

use humantime::format_duration;
use serde::Deserialize;
use stepclock::{Backoff, Cx};

use super::liveness::{Check, Checker, Liveness};
use super::props::SignalName;
use super::state::{Restarts, State};
use crate::command::UnixSignal;
use crate::resource::{Health, ResourceError, Seconds, Site};
use crate::types::local::limit;

const BACKOFF: Backoff =
    Backoff::exponential(Duration::from_millis(250)).cap(Duration::from_secs(30));

#[derive(Deserialize)]
pub(super) struct Policy {
    ready_timeout: Seconds,
    restart: Restart,
    max_restarts: u32,
    pub(super) reload_signal: Option<SignalName>,
    liveness: Option<Liveness>,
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
    /// Whether its program is missing, cannot be executed, or does not stay in the foreground.
    pub(super) cannot_run: bool,
    /// The account, without any output.
    pub(super) headline: String,
    pub(super) account: String,
}

impl End {
    pub(super) fn failure(account: impl Into<String>) -> Self {
        let account = account.into();
        Self {
            is_clean: false,
            cannot_run: false,
            headline: account.clone(),
            account,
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

/// Restarts the service as often as it may be. `state` names the start that was last seen ready.
pub(super) async fn supervise(
    cx: &Cx,
    site: &Site,
    process: &mut impl Process,
    checker: &impl Checker,
    policy: &Policy,
    mut state: State,
) -> Result<(), ResourceError> {
    let mut restarts = state.restarts_in_a_row(cx.wall_time());
    let mut failed_start = (process.state().start != state.start)
        .then(|| End::failure("its last start did not succeed"));
    loop {
        let end = match failed_start.take() {
            Some(end) => end,
            None => {
                site.report(cx, Health::Ready).await?;
                let liveness = policy.liveness.as_ref();
                let is_dead = until_checks_fail(cx, site, checker, liveness, &mut state);
                let end = cx.race(process.until_ended(cx), is_dead).await?;
                cx.note("");
                restarts = state.restarts_in_a_row(cx.wall_time());
                state.last_exit = Some(end.headline.clone());
                end
            }
        };
        let account = end.account;
        let verdict = match (policy.restart, end.is_clean) {
            (Restart::Never | Restart::OnFailure, true) => Some(Ok(())),
            (Restart::Never, false) => Some(Err(account.clone())),
            _ if restarts < policy.max_restarts => None,
            _ if restarts == 0 => Some(Err(account.clone())),
            _ => Some(Err(format!("gave up after restart {restarts}: {account}"))),
        };
        if let Some(verdict) = verdict {
            process.stop(cx).await?;
            site.publish(cx, &state).await?;
            return verdict.map_err(ResourceError::new);
        }

        let pause = BACKOFF.delay(cx, restarts);
        restarts += 1;
        let most = policy.max_restarts;
        let reason = format!(
            "restart {restarts} of {most} in {}: {account}",
            format_duration(pause)
        );
        site.report(cx, Health::Unready(reason.clone())).await?;
        state.total_restarts = state.total_restarts.saturating_add(1);
        site.publish(cx, &state).await?;
        process.stop(cx).await?;
        cx.sleep(pause).await?;
        // This fails if the project has been moved meanwhile, and the site's paths are out of date.
        site.report(cx, Health::Unready(reason)).await?;
        match start(cx, process, policy).await {
            Ok(next) => {
                state = state.followed_by(next);
                state.restarts = Some(Restarts {
                    count: restarts,
                    ready_at: cx.wall_time(),
                });
                site.publish(cx, &state).await?;
            }
            Err(error) if cx.interrupt().is_some() => return Err(error),
            Err(error) => {
                state.last_exit = process.state().last_exit.or(state.last_exit);
                failed_start = Some(End::failure(error.to_string()));
            }
        }
    }
}

/// Checks at each interval, until too many checks in a row have failed. One that passes after
/// another has passed stores nothing.
async fn until_checks_fail(
    cx: &Cx,
    site: &Site,
    checker: &impl Checker,
    liveness: Option<&Liveness>,
    state: &mut State,
) -> Result<End, ResourceError> {
    let Some(liveness) = liveness else {
        return Ok(cx.wait(pending()).await?);
    };
    let mut last_check = cx.now();
    loop {
        cx.sleep_until(last_check + liveness.interval.0).await?;
        last_check = cx.now();
        let problem = match checker.check(cx, liveness).await? {
            Check::Failed(problem) => problem,
            Check::Skipped(reason) => {
                cx.note(format!("its liveness cannot be checked: {reason}"));
                continue;
            }
            Check::Passed => {
                cx.note("");
                if take(&mut state.failed_checks) > 0 {
                    site.publish(cx, state).await?;
                }
                continue;
            }
        };
        state.failed_checks = state.failed_checks.saturating_add(1);
        let count = state.failed_checks.min(liveness.failures);
        let account = format!(
            "failed liveness check {count} of {}: {problem}",
            liveness.failures
        );
        if count == liveness.failures {
            // The service has to be stopped, whatever becomes of the remark.
            let _ = site.log(cx, format!("stepclock: {account}")).await;
            return Ok(End {
                account,
                ..End::failure("failed its liveness checks")
            });
        }
        cx.note(account);
        site.publish(cx, state).await?;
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
    let state = before.followed_by(start(cx, process, policy).await?);
    site.publish(cx, &state).await?;
    site.report(cx, Health::Ready).await
}
