//! How long a command may take, and when it is tried again.

use std::time::Duration;

use serde::Deserialize;
use stepclock::{Backoff, Cx, RetryError, retry};

use super::runs::{Runs, follow, unknown};
use super::verdict::Verdict;
use crate::command::keeper::Outcome;
use crate::resource::{Kind, Property, ResourceError, Seconds, Site};

const MAX_RETRIES: u32 = 10_000;
const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(30));

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Attempts {
    #[serde(default)]
    pub(super) timeout: Seconds,
    retry: Retry,
    pub(super) repeatable: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Retry {
    Times(u32),
    Paced { times: u32, delay: Option<Seconds> },
}

impl Attempts {
    pub(super) fn properties() -> [Property; 3] {
        let timeout = "Stop each attempt after this long. The default, and 0, is never.";
        let repeatable = "Whether it is safe to run again after it was cut short.";
        [
            Property::new("timeout", Kind::Duration, timeout).for_delete(),
            Retry::property(),
            Property::new("repeatable", Kind::Boolean, repeatable).default(false),
        ]
    }

    /// Calls `attempt` until it succeeds, or may not be tried again.
    pub(super) async fn run<T, F>(
        self,
        cx: &Cx,
        attempt: impl FnMut() -> F,
    ) -> Result<T, ResourceError>
    where
        F: Future<Output = Result<T, ResourceError>>,
    {
        let ended = retry(self.retry.backoff(), attempt)
            .when(ResourceError::is_retried)
            .attempts(self.retry.times().saturating_add(1))
            .run(cx)
            .await;
        ended.map_err(|error| match error {
            RetryError::Exhausted { last, attempts, .. } if attempts > 1 => {
                ResourceError::new(format!("gave up after {attempts} attempts: {last}"))
            }
            error => error.into_inner(),
        })
    }

    /// Sees the run that this action began before a crash or an interrupt to its end, if there is one.
    pub(super) async fn rejoin(
        self,
        cx: &Cx,
        site: &Site,
    ) -> Result<Option<Verdict>, ResourceError> {
        let found = async { Runs::of(cx, site)?.own().await };
        let Some(run) = found.await.map_err(unknown)? else {
            return Ok(None);
        };
        let was_running = run.is_running();
        if was_running {
            cx.note("still running from an earlier run");
        }
        let outcome = follow(cx, run).await?;
        cx.note("");
        let is_stopped = matches!(outcome, Outcome::Stopped | Outcome::Lost { .. });
        Ok(Some(match Verdict::of(outcome, self) {
            // It failed during this run, which makes it this run's failure.
            Verdict::Again(error) if was_running && !is_stopped && self.retry.times() == 0 => {
                Verdict::Halt(error)
            }
            verdict => verdict,
        }))
    }
}

impl Retry {
    fn property() -> Property {
        let most = f64::from(MAX_RETRIES);
        let times = Property::new("times", Kind::Integer, "How many more attempts to make.");
        let delay = "The pause before each. By default it doubles from 1 s to 30 s.";
        let delay = Property::new("delay", Kind::Duration, delay);
        let paced = Kind::Object(vec![times.required().range(0.0, most), delay]);
        let retry = "How many more times to try after a failure.";
        Property::new("retry", Kind::Either(vec![Kind::Integer, paced]), retry)
            .default(0)
            .range(0.0, most)
    }

    fn times(self) -> u32 {
        let (Self::Times(times) | Self::Paced { times, .. }) = self;
        times
    }

    fn backoff(self) -> Backoff {
        match self {
            Self::Paced {
                delay: Some(delay), ..
            } => delay.0.into(),
            _ => BACKOFF,
        }
    }
}
