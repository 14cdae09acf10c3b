//! How long a holder stays, and what it leaves.

use std::time::Duration;

use stepclock::Cx;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) stay: Stay,
    /// Of each run, until the stack has first been up.
    pub(crate) timeout: Duration,
    pub(crate) grace: Option<Duration>,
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
            timeout: Duration::MAX,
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
    pub(crate) fn bound<'a, T, E: From<stepclock::Interrupt>, F: Future<Output = Result<T, E>>>(
        &self,
        cx: &'a Cx,
        timeout: Duration,
        work: F,
    ) -> stepclock::Timeout<'a, F> {
        let scope = cx.timeout(timeout, work);
        match self.grace {
            Some(grace) => scope.grace(grace),
            None => scope,
        }
    }
}
