//! Runs the hooks that are due: first the `on_change` commands, and then the reloads.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use indexmap::IndexMap;
use stepclock::{Backoff, Cx, Instant};
use stepclock_resources::resource::{ResourceError, Schema};

use super::{Hooks, Supervisor};
use crate::call::{StepError, first_error, schema_of, seconds_in, step_group};
use crate::state::{Followup, Hook, Instance, PendingHook, Phase};
use crate::sync::next_change;

/// How long a hook that is due waits for other changes that are under way.
const DEBOUNCE: Duration = Duration::from_secs(1);

/// Runs one round of hooks at a time. It waits out a splay with no lock and no guard held.
pub(crate) struct HookRunner {
    hooks: Arc<Hooks>,
    supervisor: Arc<Supervisor>,
    round: async_lock::Mutex<()>,
}

/// A hook that can run now, and the instance that it is for.
struct Job {
    pending: PendingHook,
    row: Arc<Instance>,
}

impl HookRunner {
    pub(crate) fn new(hooks: Arc<Hooks>, supervisor: Arc<Supervisor>) -> Self {
        Self {
            hooks,
            supervisor,
            round: async_lock::Mutex::new(()),
        }
    }

    /// Runs hooks as they fall due, until it is interrupted.
    pub(crate) async fn keep_running(&self, cx: &Cx) -> stepclock::Result<Infallible> {
        let mut hook_changes = self.hooks.changes();
        let mut health_changes = self.supervisor.changes();
        loop {
            let next_due = self.hooks.queue().next_due(cx.now());
            let changed = or(
                next_change(cx, &mut hook_changes),
                next_change(cx, &mut health_changes),
            );
            match next_due {
                Some(time) => or(changed, cx.sleep_until(time)).await?,
                None => changed.await?,
            }
            self.retry_failed_services(cx);
            if !self.jobs(cx).is_empty() {
                Box::pin(or(self.until_changes_end(cx), cx.sleep(DEBOUNCE))).await?;
                // An interrupt reaches the next turn, and the journal keeps a fault.
                if let Err(error) = Box::pin(self.run_round(cx)).await {
                    tracing::debug!(?error, "a round of hooks was cut short");
                }
            }
        }
    }

    /// Releases the hooks that `matters` picks, and tries them once. If one of them waits for its
    /// splay, it gives the time at which that ends, and the resource's path.
    pub(crate) async fn run_now(
        &self,
        cx: &Cx,
        matters: impl Fn(&Hook) -> bool,
    ) -> Result<Option<(Instant, String)>, StepError> {
        if !self
            .hooks
            .queue()
            .pending()
            .any(|pending| matters(&pending.hook))
        {
            return Ok(None);
        }
        self.hooks.queue().release(&matters);
        self.retry_failed_services(cx);
        let began = cx.now();
        Box::pin(self.run_round(cx)).await?;
        Ok(self.hooks.queue().splay_end(began, matters))
    }

    async fn until_changes_end(&self, cx: &Cx) -> stepclock::Result<()> {
        let mut changes = self.hooks.changes();
        let latest = self.hooks.queue().latest_change();
        while self.hooks.queue().has_change_up_to(latest) {
            next_change(cx, &mut changes).await?;
        }
        Ok(())
    }

    fn due(&self, cx: &Cx) -> impl Iterator<Item = Job> {
        let due = self.hooks.queue().due(cx.now());
        due.into_iter().filter_map(|pending| {
            let row = self.supervisor.journal.latest(pending.hook.path())?;
            Some(Job { pending, row })
        })
    }

    /// A failed service cannot be reloaded. The change may have mended it, so a run starts it again.
    fn retry_failed_services(&self, cx: &Cx) {
        let supervisor = &self.supervisor;
        for Job { pending, row } in self.due(cx) {
            let is_failed_service = supervisor.caller.is_stoppable(&row)
                && row.phase() == Phase::Failed
                && row.followup() == Some(Followup::Retry)
                && !row.is_being_deleted()
                && !supervisor.has(&row.id);
            let has_ended =
                row.phase() == Phase::Stopped && supervisor.watchers.has_seen_change(&row.id);
            let has_new_change = self.hooks.pending_reload(&row).as_ref() == Some(&pending)
                && self.hooks.queue().is_untried(&pending.hook);
            if supervisor.stays
                && (is_failed_service || has_ended)
                && !row.was_stopped_by_hand()
                && has_new_change
                && supervisor.allow_retry(&row.id)
            {
                supervisor.journal.work().requeue();
            }
        }
    }

    fn jobs(&self, cx: &Cx) -> Vec<Job> {
        let can_run = |job: &Job| match job.pending.hook {
            Hook::AfterChange(_) => !job.row.is_being_deleted(),
            Hook::Reload(_) => {
                !self.supervisor.is_guarded(&job.row.id) && self.can_reload(&job.row)
            }
        };
        self.due(cx).filter(can_run).collect()
    }

    fn can_reload(&self, row: &Instance) -> bool {
        let is_up =
            row.intent().is_none() && matches!(row.phase(), Phase::Complete | Phase::Failed);
        is_up && (self.supervisor.has(&row.id) || !self.supervisor.caller.is_stoppable(row))
    }

    /// Tries all that is due, once. The queue has how each went.
    async fn run_round(&self, cx: &Cx) -> Result<(), StepError> {
        let _round = cx.wait(self.round.lock()).await?;
        let jobs = self.jobs(cx);
        let mut commands = IndexMap::<&str, Vec<&Job>>::new();
        let mut reloads = Vec::new();
        for job in &jobs {
            match job.pending.hook {
                Hook::AfterChange(_) => commands.entry(&job.pending.key).or_default().push(job),
                Hook::Reload(_) => reloads.push(job),
            }
        }
        for alike in commands.values() {
            let row = &alike[0].row;
            let command = self.supervisor.caller.after_change(cx, row);
            let result = cx.subtask(row.id.path.clone(), command).await;
            self.store_result(cx, alike, result).await?;
        }

        let mut group = step_group();
        for job in reloads {
            if self.hooks.pending_reload(&job.row).is_some() && !self.is_splayed(cx, job) {
                group.add(job.row.id.path.clone(), self.reload(cx, job));
            }
        }
        first_error(&group.run(cx).await)
    }

    /// Whether a reload has to wait for its splay. The first call for an attempt draws that.
    fn is_splayed(&self, cx: &Cx, job: &Job) -> bool {
        let schema = schema_of(self.supervisor.caller.types(), &job.row);
        let span = schema
            .and_then(Schema::splay_property)
            .and_then(|name| seconds_in(&job.row, name));
        let Some(span) = span.filter(|span| !span.is_zero()) else {
            return false;
        };
        let draw = || cx.now() + Backoff::constant(span).jitter(1.0).delay(cx, 0);
        let end = self.hooks.queue().splay(&job.pending.hook, draw);
        self.hooks.notify();
        end.is_some_and(|end| end > cx.now())
    }

    async fn reload(&self, cx: &Cx, job: &Job) -> Result<(), StepError> {
        let id = &job.row.id;
        if self.supervisor.is_guarded(id) || !self.can_reload(&job.row) {
            return Ok(());
        }
        let _guard = self.supervisor.guard(cx, id).await?;
        // It may have been restarted, or have failed, while the commands ran.
        let row = self.supervisor.journal.instance(id);
        let is_wanted =
            |row: &Arc<Instance>| self.can_reload(row) && self.hooks.pending_reload(row).is_some();
        let Some(row) = row.filter(is_wanted) else {
            return Ok(());
        };
        let result = self.supervisor.caller.reload(cx, &row).await;
        self.store_result(cx, &[job], result).await
    }

    /// Stores how one attempt went, for each of the hooks that it was for.
    async fn store_result(
        &self,
        cx: &Cx,
        jobs: &[&Job],
        result: Result<(), ResourceError>,
    ) -> Result<(), StepError> {
        if result.is_err() && cx.interrupt().is_some() {
            return Err(StepError::Stopped);
        }
        let journal = &self.supervisor.journal;
        let failure = result.err().map(|error| journal.masked(&error.to_string()));
        // An instance gets an event when its hook begins to fail, fails differently, or recovers.
        let mut events = Vec::new();
        for Job { pending, row } in jobs {
            tracing::debug!(hook = ?pending.hook, failure, "a hook has run");
            if let Some(failure) = &failure {
                self.hooks.queue().fail(cx, pending, failure.clone());
                if *failure != pending.failure {
                    events.push(row.with_failed_hook(failure));
                }
            } else if self.hooks.queue().complete(pending) {
                events.push(Instance::clone(row));
            }
        }
        if !events.is_empty() {
            self.supervisor.health.count_event();
        }
        self.hooks.notify();
        let stored = journal.write(cx, |write| {
            self.hooks.save(write);
            for row in &events {
                write.event(row);
            }
        });
        Ok(stored.await?)
    }
}
