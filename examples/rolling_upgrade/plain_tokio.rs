//! The same rollout without stepclock, for comparison.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info, info_span, warn};

use crate::fleet::Api;
use crate::{AT_ONCE, CALLS_PER_SECOND, HEALTH_PERIOD, HOST_TIMEOUT, MOST_FAILURES, UNDO_BUDGET};

pub(crate) async fn roll_out(
    api: impl Api,
    hosts: Vec<String>,
    stop: impl Future,
) -> anyhow::Result<()> {
    let mut rate = interval(Duration::from_secs(1) / CALLS_PER_SECOND);
    rate.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let rate = Arc::new(Mutex::new(rate));
    let cancel = CancellationToken::new();
    let mut stop = pin!(stop);
    let total = hosts.len();
    let mut waiting = hosts.into_iter();
    let mut running = JoinSet::new();
    let mut errors = Vec::new();
    loop {
        while running.len() < AT_ONCE && errors.len() < MOST_FAILURES && !cancel.is_cancelled() {
            let Some(host) = waiting.next() else { break };
            let span = info_span!("task", name = host);
            let upgrade = Upgrade {
                api: api.clone(),
                rate: rate.clone(),
                cancel: cancel.clone(),
                deadline: Instant::now() + HOST_TIMEOUT,
                host,
                undo: Vec::new(),
            };
            running.spawn(upgrade.run().instrument(span));
        }
        tokio::select! {
            biased;
            _ = &mut stop, if !cancel.is_cancelled() => cancel.cancel(),
            ended = running.join_next() => match ended {
                Some(result) => errors.extend(result?.err()),
                None => break,
            },
        }
    }
    if waiting.len() > 0 {
        errors.push(format!("{} of {total} never started", waiting.len()));
    }
    anyhow::ensure!(errors.is_empty(), errors.join("\n"));
    Ok(())
}

struct Upgrade<A> {
    api: A,
    rate: Arc<Mutex<Interval>>,
    cancel: CancellationToken,
    deadline: Instant,
    host: String,
    /// Each step that has begun, and the action that undoes it.
    undo: Vec<(&'static str, &'static str)>,
}

impl<A: Api> Upgrade<A> {
    async fn run(mut self) -> Result<(), String> {
        let Err(cause) = self.steps().await else {
            info!("succeeded");
            return Ok(());
        };
        let mut undone = Vec::new();
        let mut failed = Vec::new();
        while let Some((step, action)) = self.undo.pop() {
            let called = timeout(UNDO_BUDGET, self.call(action)).await;
            match called.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(_) => undone.push(step.to_owned()),
                Err(error) => failed.push(format!("{step} ({error:#})")),
            }
        }
        let mut message = format!("{:?} failed: {cause:#}", self.host);
        for (heading, steps) in [("undone", undone), ("failed to undo", failed)] {
            if !steps.is_empty() {
                message += &format!("; {heading}: {}", steps.join(", "));
            }
        }
        warn!("failed");
        Err(message)
    }

    async fn steps(&mut self) -> anyhow::Result<()> {
        self.step("drain", "drain", "enable").await?;
        self.step("install", "install-new", "install-old").await?;
        let mut health = String::new();
        tokio::select! {
            biased;
            why = self.interrupted() => return Err(why.context(health)),
            healthy = self.until_healthy(&mut health) => healthy?,
        }
        self.step("enable", "enable", "drain").await
    }

    /// A call that is under way gets time to finish, or it could overtake its own undoing.
    async fn step(
        &mut self,
        name: &'static str,
        action: &str,
        undo: &'static str,
    ) -> anyhow::Result<()> {
        if self.cancel.is_cancelled() || Instant::now() >= self.deadline {
            bail!(self.interrupted().await);
        }
        self.undo.push((name, undo));
        let mut call = pin!(self.call(action).instrument(info_span!("task", name)));
        tokio::select! {
            biased;
            why = self.interrupted() => {
                let _ = timeout(UNDO_BUDGET, call).await;
                Err(why.context(name))
            }
            answer = &mut call => answer.map(drop).context(name),
        }
    }

    async fn until_healthy(&self, last_seen: &mut String) -> anyhow::Result<()> {
        loop {
            let health = self.call("check").await?;
            if health == "healthy" {
                return Ok(());
            }
            if health != *last_seen {
                info!("{health}");
                *last_seen = health;
            }
            sleep(HEALTH_PERIOD).await;
        }
    }

    async fn call(&self, action: &str) -> anyhow::Result<String> {
        self.rate.lock().await.tick().await;
        self.api.call(&self.host, action).await
    }

    async fn interrupted(&self) -> anyhow::Error {
        tokio::select! {
            () = self.cancel.cancelled() => anyhow!("cancelled"),
            () = sleep_until(self.deadline) => anyhow!("timed out after {HOST_TIMEOUT:?}"),
        }
    }
}
