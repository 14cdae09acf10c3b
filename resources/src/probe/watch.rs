//! Repeating attempts, and keeping what they found.

use std::time::Duration;

use stepclock::{Backoff, Cx, Instant, Interrupt};

use super::attempt::attempt;
use super::target::Kind;
use super::{Probe, ProbeError, TargetState};
use crate::net::{Fault, Stage};
use crate::text::printable;

const FIRST_INTERVAL: Duration = Duration::from_millis(10);
const LOCAL_INTERVAL: Duration = Duration::from_millis(50);
const REMOTE_INTERVAL: Duration = Duration::from_millis(500);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);

/// An attempt that the deadline cuts off sooner than this says less than the one before it.
const TELLING_SILENCE: Duration = Duration::from_secs(1);

pub(super) type Report<'a> = &'a (dyn Fn(&TargetState) + Sync);

pub(super) struct Watcher<'a> {
    probe: &'a Probe,
    report: Report<'a>,
    state: TargetState,
}

impl<'a> Watcher<'a> {
    /// `report` hears the state after each attempt.
    pub(super) fn new(probe: &'a Probe, report: Report<'a>) -> Self {
        Self {
            probe,
            report,
            state: TargetState::new(&probe.target),
        }
    }

    pub(super) async fn check(mut self, cx: &Cx) -> Result<TargetState, ProbeError> {
        let mut limit = self.probe.attempt_timeout.unwrap_or(Duration::MAX);
        self.look(cx, cx.now(), &mut limit).await?;
        cx.note("");
        Ok(self.state)
    }

    pub(super) async fn wait(mut self, cx: &Cx) -> Result<TargetState, ProbeError> {
        let (mut limit, longest_interval) = match &self.probe.target.kind {
            Kind::Tcp(endpoint) if endpoint.is_loopback() => (ATTEMPT_TIMEOUT, LOCAL_INTERVAL),
            Kind::Unix(_) | Kind::File(_) => (ATTEMPT_TIMEOUT, LOCAL_INTERVAL),
            #[cfg(feature = "local")]
            Kind::Printed(_) => (ATTEMPT_TIMEOUT, LOCAL_INTERVAL),
            Kind::Tcp(_) | Kind::Http(_) | Kind::Database(_) => (ATTEMPT_TIMEOUT, REMOTE_INTERVAL),
            Kind::Command(_) => (COMMAND_TIMEOUT, REMOTE_INTERVAL),
        };
        limit = self.probe.attempt_timeout.unwrap_or(limit);
        let began = cx.now();
        let growing = Backoff::exponential(FIRST_INTERVAL).cap(longest_interval);
        let pauses = self.probe.interval.map_or(growing, Backoff::constant);
        loop {
            self.look(cx, began, &mut limit).await?;
            if self.state.is_ready() {
                // A later timeout of the task must not quote a wait that is over.
                cx.note("");
                return Ok(self.state);
            }
            let pause = cx.sleep(pauses.delay(cx, self.state.attempts - 1)).await;
            pause.map_err(|interrupt| self.interrupted(interrupt))?;
        }
    }

    async fn look(
        &mut self,
        cx: &Cx,
        began: Instant,
        limit: &mut Duration,
    ) -> Result<(), ProbeError> {
        let started = cx.now();
        let gone = self.probe.gone;
        let (is_ready, detail) = match cx.timeout(*limit, attempt(cx, self.probe)).await {
            Ok(detail) if gone => (false, format!("still there: {detail}")),
            Ok(detail) => (true, detail),
            Err(Fault::Absent(detail)) => (gone, detail),
            Err(Fault::Unclear(detail) | Fault::Untrusted(detail)) => (false, detail),
            Err(Fault::Hopeless(reason)) => {
                self.record(cx, &reason);
                let target = Box::new(self.probe.target.clone());
                return Err(ProbeError::Failed {
                    target,
                    reason: self.state.detail.clone(),
                });
            }
            Err(stuck @ Fault::Stuck(stage, _)) => {
                if let Some(interrupt) = cx.interrupt() {
                    if self.state.attempts == 0 || cx.now() - started >= TELLING_SILENCE {
                        self.record(cx, &stuck.to_string());
                    }
                    return Err(self.interrupted(interrupt));
                }
                if self.probe.attempt_timeout.is_none() {
                    *limit = limit.saturating_mul(2);
                }
                // A machine that is switched off refuses nothing. Here, silence is a full queue.
                (
                    gone && stage == Stage::Connect { is_local: false },
                    stuck.to_string(),
                )
            }
        };
        self.state.ready_after = is_ready.then(|| cx.now() - began);
        self.record(cx, &detail);
        Ok(())
    }

    fn record(&mut self, cx: &Cx, detail: &str) {
        self.state.attempts = self.state.attempts.saturating_add(1);
        let detail = printable(detail);
        if self.state.detail != detail {
            self.state.detail = detail.into_owned();
            cx.note(self.state.detail.clone());
        }
        (self.report)(&self.state);
    }

    fn interrupted(&self, interrupt: Interrupt) -> ProbeError {
        ProbeError::Interrupted {
            interrupt,
            pending: vec![self.state.clone()],
        }
    }
}
