//! When a service is started, given up and reloaded. Every rule about time is here.

#[cfg(test)]
mod tests;

use std::time::Duration;

use humantime::format_duration;
use serde::Deserialize;
use stepclock::{Backoff, Cx};

use super::State;
use super::props::SignalName;
use crate::command::UnixSignal;
use crate::resource::{Health, ResourceError, Seconds, Site};
use crate::types::local::limit;

const BACKOFF: Backoff =
    Backoff::exponential(Duration::from_millis(250)).cap(Duration::from_secs(30));

/// A service that has been ready for this long has put its restarts behind it.
const HEALTHY_SPELL: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
pub(super) struct Policy {
    ready_timeout: Seconds,
    restart: Restart,
    max_restarts: u32,
    reload_signal: Option<SignalName>,
    #[serde(default)]
    splay: Seconds,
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
    pub(super) account: String,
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
    let mut restarts = 0;
    let mut end = (process.state().start != ready.start).then(|| End {
        is_clean: false,
        account: "its last start did not succeed".into(),
    });
    loop {
        let End { is_clean, account } = match end.take() {
            Some(end) => end,
            None => {
                site.report(cx, Health::Ready).await?;
                let since = cx.now();
                let end = process.until_ended(cx).await?;
                if cx.now() - since >= HEALTHY_SPELL {
                    restarts = 0;
                }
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
        site.report(cx, Health::Unready(reason)).await?;
        cx.sleep(pause).await?;
        match start(cx, process, policy).await {
            Ok(state) => site.publish(cx, &state).await?,
            Err(error) if cx.interrupt().is_some() => return Err(error),
            Err(error) => {
                end = Some(End {
                    is_clean: false,
                    account: error.to_string(),
                });
            }
        }
    }
}

pub(super) async fn reload(
    cx: &Cx,
    site: &Site,
    process: &mut impl Process,
    policy: &Policy,
) -> Result<(), ResourceError> {
    let splay = Backoff::constant(policy.splay.0).jitter(1.0);
    cx.sleep(splay.delay(cx, 0)).await?;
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
    let state = start(cx, process, policy).await?;
    site.publish(cx, &state).await?;
    site.report(cx, Health::Ready).await
}
