//! How long a holder stays, and what it leaves.

use std::time::Duration;

use stepclock::Cx;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) stay: Stay,
    /// The time limit of each run, until the stack has first been up.
    pub(crate) timeout: Option<Duration>,
    /// How long interrupted steps may take to clean up. None is the runner's whole grace.
    pub(crate) grace: Option<Duration>,
    /// Whether a supervisor that is interrupted leaves the services that it adopted running.
    pub(crate) spares_adopted: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Stay {
    /// Until the stack is up. It stops the services that it started.
    Once,
    /// While the stack is live, if it came up. It stops the services.
    Supervisor,
    /// While the stack is live. It leaves the services to its successor.
    Worker,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            stay: Stay::Once,
            timeout: None,
            grace: None,
            spares_adopted: false,
        }
    }
}

impl Terms {
    pub(crate) fn worker() -> Self {
        Self {
            stay: Stay::Worker,
            ..Self::default()
        }
    }

    /// Runs `work` in a scope with this timeout, and the grace that the terms give.
    pub(super) fn bound<'a, T, E: From<stepclock::Interrupt>, F: Future<Output = Result<T, E>>>(
        &self,
        cx: &'a Cx,
        timeout: Option<Duration>,
        work: F,
    ) -> stepclock::Timeout<'a, F> {
        let scope = cx.timeout(timeout.unwrap_or(Duration::MAX), work);
        match self.grace {
            Some(grace) => scope.grace(grace),
            None => scope,
        }
    }
}
