//! Decides when a stack can be put out of a crowded worker's memory.
//!
//! A wait for signals has its whole state stored, and only a signal or its deadline can move it. So
//! a stack that does nothing else is handed over as usual, but to the same worker at a later time.

use std::future::pending;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use stepclock::Cx;

use crate::apply::RunControl;
use crate::store::SessionLease;
use crate::supervisor::Supervisor;
use crate::sync::lock;

pub(super) struct Evictor {
    lease: Option<Arc<SessionLease>>,
    supervisor: Arc<Supervisor>,
    /// The run that is under way.
    run: Mutex<Weak<RunControl>>,
}

impl Evictor {
    pub(super) fn new(lease: Option<Arc<SessionLease>>, supervisor: Arc<Supervisor>) -> Self {
        Self {
            lease,
            supervisor,
            run: Mutex::default(),
        }
    }

    pub(super) fn watch(&self, run: &Arc<RunControl>) {
        *lock(&self.run) = Arc::downgrade(run);
    }

    /// Ends once it has begun an eviction. The caller drops it whenever anything else happens.
    pub(super) async fn evict_when_quiet(&self, cx: &Cx) -> stepclock::Result<()> {
        if let Some(lease) = self.lease.as_ref().filter(|lease| !lease.is_leaving())
            && let Some(quiet) = lease.quiet_before_eviction()
        {
            cx.sleep(quiet).await?;
            // The worker may have room again by now.
            if let Some(left) = lease
                .quiet_before_eviction()
                .and_then(|_| self.idle_for(cx))
            {
                tracing::debug!(?left, "the stack is evicted until a signal or its deadline");
                lease.begin_eviction(cx.now() + left);
                return Ok(());
            }
        }
        pending().await
    }

    fn idle_for(&self, cx: &Cx) -> Option<Duration> {
        let run = lock(&self.run).upgrade()?;
        let deadline = run.idle_until().filter(|_| !self.supervisor.is_live())?;
        deadline.duration_since(cx.wall_time()).ok()
    }
}
