//! Supervises the live resources, each as a task in one group that outlasts the runs.
//!
//! [`hooks`] queues the `on_change` commands and reloads that their changes need, and
//! [`hook_runner`] runs them. [`services`] stops the stoppable ones, and [`watchers`] notices changes of their files.

mod effects;
mod health;
mod hook_queue;
mod hook_runner;
mod hooks;
pub(crate) mod services;
mod watchers;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};

use stepclock::{Cx, GroupHandle, Ticket, Watch, WatchReader};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{ResourceError, Value};

pub(crate) use self::effects::CallEffects;
pub(crate) use self::health::{HealthTracker, Readiness};
pub(crate) use self::hook_runner::HookRunner;
pub(crate) use self::hooks::{Hooks, reload_paths};
use self::watchers::Watchers;
use crate::call::{CallContext, Caller, Purpose};
use crate::journal::{Journal, NotStored};
use crate::state::{Followup, Instance, InstanceId, Phase, Timestamp};
use crate::sync::{lock, next_change};

/// While an instance is supervised, only that task writes it. Anything else that wants to act on
/// the instance, or write it, first takes its [`Guard`].
pub(crate) struct Supervisor {
    group: GroupHandle<'static, ()>,
    journal: Arc<Journal>,
    caller: Arc<Caller>,
    health: Arc<HealthTracker>,
    watchers: Arc<Watchers>,
    /// Whether this process stays once the stack is up. If not, only services are supervised.
    stays: bool,
    cancelled_starts: Watch<CancelledStarts>,
    state: Mutex<State>,
}

/// The services that are about to be stopped or deleted, and so need not become ready first.
#[derive(Default)]
pub(crate) struct CancelledStarts {
    pub(crate) all: bool,
    pub(crate) these: HashSet<InstanceId>,
}

#[derive(Default)]
struct State {
    /// Set by the first run. A holder that only applies commands supervises nothing.
    is_enabled: bool,
    slots: HashMap<InstanceId, Slot>,
    /// The instances whose supervision has run to its end since their latest action.
    finished: HashSet<InstanceId>,
    /// The stoppable instances that this process has started.
    started: HashSet<InstanceId>,
    /// The failed instances that the next run tries again, whatever its trigger.
    retries: HashSet<InstanceId>,
    failure_listener: Option<Weak<dyn FailureListener>>,
}

#[derive(Clone)]
enum Slot {
    Supervised(Ticket),
    Guarded,
}

/// Is told when the supervision of an instance has failed for good.
pub(crate) trait FailureListener: Send + Sync {
    fn supervision_failed(&self, cx: &Cx, row: &Instance);
}

/// The sole right to act on a live instance. Once it is dropped, the instance is supervised again
/// if it is fit to be.
pub(crate) struct Guard {
    supervisor: Arc<Supervisor>,
    cx: Cx,
    id: InstanceId,
}

impl Drop for Guard {
    fn drop(&mut self) {
        lock(&self.supervisor.state).slots.remove(&self.id);
        self.supervisor.start(&self.cx, &self.id);
        self.supervisor.health.notify();
    }
}

impl Supervisor {
    pub(crate) fn new(
        group: GroupHandle<'static, ()>,
        journal: Arc<Journal>,
        caller: Arc<Caller>,
        health: Arc<HealthTracker>,
        hooks: Arc<Hooks>,
        stays: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            watchers: Watchers::new(group.clone(), caller.clone(), hooks),
            group,
            journal,
            caller,
            health,
            stays,
            cancelled_starts: Watch::empty(),
            state: Mutex::default(),
        })
    }

    pub(crate) fn stays(&self) -> bool {
        self.stays
    }

    pub(crate) fn enable(&self) {
        lock(&self.state).is_enabled = true;
    }

    pub(crate) fn is_enabled(&self) -> bool {
        lock(&self.state).is_enabled
    }

    /// Whether there is anything for this process to stay for.
    pub(crate) fn is_live(&self) -> bool {
        let has_service = || {
            self.journal
                .instances()
                .iter()
                .any(|row| self.caller.is_stoppable(row))
        };
        let has_slots = !lock(&self.state).slots.is_empty();
        self.stays && (has_slots || has_service())
    }

    /// Whether the instance is supervised, or will be once its guard is dropped.
    pub(crate) fn has(&self, id: &InstanceId) -> bool {
        lock(&self.state).slots.contains_key(id)
    }

    pub(crate) fn is_guarded(&self, id: &InstanceId) -> bool {
        matches!(lock(&self.state).slots.get(id), Some(Slot::Guarded))
    }

    pub(crate) fn has_started(&self, id: &InstanceId) -> bool {
        lock(&self.state).started.contains(id)
    }

    /// Lets a failed instance be tried once more. Says whether that is new.
    pub(crate) fn allow_retry(&self, id: &InstanceId) -> bool {
        lock(&self.state).retries.insert(id.clone())
    }

    pub(crate) fn may_retry(&self, id: &InstanceId) -> bool {
        lock(&self.state).retries.contains(id)
    }

    /// Takes the services that may be tried once more, and that no run has tried, in order.
    pub(crate) fn take_service_retries(&self) -> Vec<InstanceId> {
        let is_service = |id: &InstanceId| {
            self.journal
                .instance(id)
                .is_some_and(|row| self.caller.is_stoppable(&row))
        };
        let mut retries = Vec::from_iter(lock(&self.state).retries.extract_if(is_service));
        retries.sort();
        retries
    }

    pub(crate) fn cancel_starts(&self, cancelled: CancelledStarts) {
        self.cancelled_starts.set(cancelled);
    }

    pub(crate) async fn until_start_is_cancelled(
        &self,
        cx: &Cx,
        id: &InstanceId,
    ) -> stepclock::Result<()> {
        let mut reader = self.cancelled_starts.reader();
        loop {
            let cancelled = reader.changed(cx).await?;
            if cancelled.all || cancelled.these.contains(id) {
                return Ok(());
            }
            reader.acknowledge(&cancelled);
        }
    }

    /// Is called as an action on the instance begins.
    pub(crate) fn note_action(&self, row: &Instance) {
        let mut state = lock(&self.state);
        state.retries.remove(&row.id);
        state.finished.remove(&row.id);
        if self.caller.is_stoppable(row) {
            state.started.insert(row.id.clone());
        }
    }

    /// Is called once instances have been moved, while the guards of their old ids are held.
    pub(crate) fn carry(&self, moves: &[(InstanceId, InstanceId)]) {
        let State {
            finished,
            started,
            retries,
            ..
        } = &mut *lock(&self.state);
        for set in [finished, started, retries] {
            let moved = Vec::from_iter(moves.iter().filter(|(from, _)| set.remove(from)));
            set.extend(moved.into_iter().map(|(_, to)| to.clone()));
        }
    }

    /// Supervises those of these instances that are fit for it, if this process stays. It is for
    /// those that no walk will reach, or not for a while.
    pub(crate) fn adopt<'a>(
        self: &Arc<Self>,
        cx: &Cx,
        rows: impl Iterator<Item = &'a Arc<Instance>>,
    ) {
        for row in rows.filter(|row| self.stays && self.caller.is_live(row)) {
            self.start(cx, &row.id);
        }
    }

    /// Is called once the record of the instance is gone.
    pub(crate) fn forget(&self, id: &InstanceId) {
        let mut state = lock(&self.state);
        state.retries.remove(id);
        state.finished.remove(id);
        state.started.remove(id);
    }

    pub(crate) fn set_failure_listener(&self, listener: Weak<dyn FailureListener>) {
        lock(&self.state).failure_listener = Some(listener);
    }

    /// How the instances that `matters` picks are doing.
    pub(crate) fn readiness(&self, matters: impl Fn(&InstanceId) -> bool) -> Readiness {
        self.health.readiness(matters, |id| self.has(id))
    }

    /// Changes with the health of any instance, and whenever a guard is dropped.
    pub(crate) fn changes(&self) -> WatchReader<()> {
        self.health.changes()
    }

    /// Waits until nobody else guards the instance, and ends its supervision.
    pub(crate) async fn guard(
        self: &Arc<Self>,
        cx: &Cx,
        id: &InstanceId,
    ) -> stepclock::Result<Guard> {
        let mut changes = self.changes();
        let earlier = loop {
            let earlier = lock(&self.state).slots.insert(id.clone(), Slot::Guarded);
            if !matches!(earlier, Some(Slot::Guarded)) {
                break earlier;
            }
            next_change(cx, &mut changes).await?;
        };
        let guard = Guard {
            supervisor: self.clone(),
            cx: cx.clone(),
            id: id.clone(),
        };
        self.watchers.cancel(id);
        if let Some(Slot::Supervised(ticket)) = earlier {
            self.group.cancel(ticket.id());
            cx.shield(ticket.outcome(cx)).await?;
        }
        Ok(guard)
    }

    /// Begins to watch what a service was started from, if this process stays.
    pub(crate) fn watch(&self, cx: &Cx, row: &Arc<Instance>) {
        if self.stays && self.is_enabled() && !self.is_guarded(&row.id) {
            self.watchers.start(cx, row);
        }
    }

    /// Begins to supervise an instance as it is stored, if it is fit for that.
    pub(crate) fn start(self: &Arc<Self>, cx: &Cx, id: &InstanceId) {
        let Some(row) = self.journal.instance(id) else {
            return;
        };
        let Some(driver) = self.caller.types().driver(&row.type_name) else {
            return;
        };
        self.watch(cx, &row);
        // Even a single run may need a service to be restarted.
        let is_wanted = self.stays || driver.schema().is_stoppable();
        let is_free = {
            let state = lock(&self.state);
            state.is_enabled && !state.slots.contains_key(id) && !state.finished.contains(id)
        };
        if !is_wanted || !is_free || !is_fit(driver, &row) {
            return;
        }
        let task = self.clone().supervise(cx.clone(), driver.clone(), row);
        // The group refuses only once it is closed, when nothing is to be supervised any more.
        if let Ok(ticket) = self.group.submit(id.path.clone(), task) {
            lock(&self.state)
                .slots
                .insert(id.clone(), Slot::Supervised(ticket));
        }
    }

    /// Supervises nothing new, and interrupts the supervision of the instances that are not spared.
    fn close(&self, is_spared: impl Fn(&InstanceId) -> bool) {
        self.group.close();
        self.watchers.cancel_all();
        let mut slots = Vec::from_iter(lock(&self.state).slots.clone());
        // In order, so that a seeded run repeats exactly.
        slots.sort_by(|a, b| a.0.cmp(&b.0));
        for (id, slot) in slots {
            if let Slot::Supervised(ticket) = slot
                && !is_spared(&id)
            {
                self.group.cancel(ticket.id());
            }
        }
    }

    async fn supervise(
        self: Arc<Self>,
        cx: Cx,
        driver: Driver,
        row: Arc<Instance>,
    ) -> stepclock::Result<()> {
        let mut row = Arc::unwrap_or_clone(row);
        // After a move of the project, it begins again with the new paths.
        let ended = loop {
            let context = CallContext::new(&self.caller, &driver, &row, Purpose::Supervision);
            let moved = async { Err(context.until_moved(&cx).await) };
            let ended = cx.race(self.caller.supervise(&cx, &context), moved).await;
            if cx.interrupt().is_some() || self.journal.has_fault() {
                return Ok(());
            }
            row = context.instance();
            if !context.has_moved() {
                break ended;
            }
        };

        let stored = self.store_end(&cx, &mut row, &ended).await;
        let listener = {
            let mut state = lock(&self.state);
            if let Some(Slot::Supervised(_)) = state.slots.get(&row.id) {
                state.slots.remove(&row.id);
            }
            state.failure_listener.as_ref().and_then(Weak::upgrade)
        };
        self.health.track(&row.id);
        // If it is not stored, the journal has a fault, and that ends the run.
        if let (Some(listener), Err(_), Ok(())) = (listener, ended, stored) {
            listener.supervision_failed(&cx, &row);
        }
        self.journal.work().requeue();
        Ok(())
    }

    async fn store_end(
        &self,
        cx: &Cx,
        row: &mut Instance,
        ended: &Result<(), ResourceError>,
    ) -> Result<(), NotStored> {
        match ended {
            Err(error) => return self.give_up(cx, row, error).await,
            Ok(()) if self.caller.is_stoppable(row) => row.stop("it ended by itself"),
            Ok(()) => {
                lock(&self.state).finished.insert(row.id.clone());
                if row.intent().is_none() {
                    row.complete();
                }
            }
        }
        self.journal.put(cx, row).await
    }

    async fn give_up(
        &self,
        cx: &Cx,
        row: &mut Instance,
        error: &ResourceError,
    ) -> Result<(), NotStored> {
        let reason = self.journal.masked(&error.to_string());
        tracing::debug!(path = row.id.path, reason, "a live resource has failed");
        row.give_up(self.caller.random_hex()?, Timestamp::now(cx), &reason);
        self.journal.put(cx, row).await
    }
}

/// Whether an instance is in a state to be supervised. A file whose update has failed is, since its
/// supervision may mend it. A service is not, since it no longer runs.
fn is_fit(driver: &Driver, row: &Instance) -> bool {
    let is_up = match row.followup() {
        None => row.phase() != Phase::Stopped,
        Some(Followup::Retry) => !driver.schema().is_stoppable() && row.has_failed_update(),
        Some(Followup::Recover | Followup::Resolve) => false,
    };
    let state = row.state.as_ref();
    is_up && state.is_some_and(|state| driver.stays_live(Value::reveal(state)))
}
