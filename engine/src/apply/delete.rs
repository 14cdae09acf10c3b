//! Deletes what is no longer wanted.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use stepclock::{Cx, Graph};
use stepclock_resources::resource::Schema;

use super::action::{ActionSpec, Actions, resumed_attempt};
use super::{Parts, RunControl, Shared};
use crate::call::{StepError, schema_of, step_group};
use crate::checks::Checks;
use crate::error::Error;
use crate::state::delete_order::{Stage, delete_order, up_to};
use crate::state::{Action, Followup, Instance, InstanceId, Instances, Phase};
use crate::supervisor::services;
use crate::sync::lock;
use crate::walk::{LEFT_OVER, LiveSet, Removed};

/// Deletes each instance after those that need it, and only what the walk has shown to be unwanted.
pub(super) struct Deleter<'a> {
    parts: &'a Parts,
    control: &'a RunControl,
    actions: &'a Actions<'a>,
    checks: &'a Checks<'a>,
    live_set: &'a Mutex<LiveSet>,
    /// How it went to stop the services that have left the stack. A failure is not tried again.
    made_way: async_lock::Mutex<Result<(), StepError>>,
    /// The deletes that have failed in this run. They are not tried again either.
    failures: Mutex<HashMap<InstanceId, StepError>>,
}

impl<'a> Deleter<'a> {
    pub(super) fn new(shared: Shared<'a>) -> Self {
        Self {
            parts: shared.parts,
            control: shared.control,
            actions: shared.actions,
            checks: shared.checks,
            live_set: shared.live_set,
            made_way: async_lock::Mutex::new(Ok(())),
            failures: Mutex::default(),
        }
    }

    /// Deletes every instance that the walk has shown to be replaced, or removed.
    pub(super) async fn sweep(&self, cx: &Cx, mut removed: Removed) -> Result<(), StepError> {
        if self
            .made_way
            .try_lock()
            .is_some_and(|result| result.is_err())
        {
            removed = Removed::Spare;
        }
        let unwanted = self.unwanted(removed);
        if unwanted.is_empty() {
            return Ok(());
        }
        let graph = delete_order(&unwanted, &self.parts.journal.instances());
        self.delete_all(cx, &graph).await
    }

    /// As [`sweep`](Self::sweep), inside these members of a group. What needs the group as a whole
    /// does not hold them back.
    pub(super) async fn sweep_within(&self, cx: &Cx, members: &[String]) -> Result<(), StepError> {
        let inside = {
            let all = self.parts.journal.instances();
            Instances::from_iter(members.iter().flat_map(|member| all.within(member)))
        };
        let unwanted = lock(self.live_set).unwanted(&inside, Removed::Delete);
        self.delete_all(cx, &delete_order(&unwanted, &inside)).await
    }

    async fn delete_all(&self, cx: &Cx, graph: &Graph<Stage<'_>>) -> Result<(), StepError> {
        let journal = &self.parts.journal;
        let mut group = step_group();
        group.add_graph(graph, |stage| async move {
            let row = match stage {
                Stage::Delete(id) => journal.instance(id),
                Stage::Unneeded(_) => None,
            };
            match row {
                Some(row) => Box::pin(self.delete(cx, &row)).await,
                None => Ok(()),
            }
        });
        self.control.result_of(&group.run(cx).await)
    }

    fn unwanted(&self, removed: Removed) -> Vec<Arc<Instance>> {
        lock(self.live_set).unwanted(&self.parts.journal.instances(), removed)
    }

    /// Stops the services that are known to have left the stack, since a new one may want their
    /// ports. What has left with them, and needs them, is deleted while they still run.
    pub(super) async fn make_way(&self, cx: &Cx) -> Result<(), StepError> {
        let mut result = cx.wait(self.made_way.lock()).await?;
        if result.is_ok() {
            *result = self.stop_removed_services(cx).await;
        }
        result.clone()
    }

    async fn stop_removed_services(&self, cx: &Cx) -> Result<(), StepError> {
        let Parts {
            journal, caller, ..
        } = self.parts;
        let is_in_the_way = |row: &Instance| {
            caller.is_stoppable(row) && row.phase() != Phase::Stopped && !row.placement.retain
        };
        let mut removed = Vec::from_iter(journal.instances().iter().cloned());
        removed.retain(|row| lock(self.live_set).is_removed(&row.id.path));
        let services = Vec::from_iter(removed.iter().filter(|row| is_in_the_way(row)));
        if services.is_empty() {
            return Ok(());
        }
        let graph = delete_order(&removed, &journal.instances());
        let due = up_to(&graph, services.iter().map(|row| Stage::Delete(&row.id)));
        let unwanted = self.unwanted(Removed::Delete);
        let unwanted: HashSet<_> = unwanted.iter().map(|row| &row.id).collect();
        // A live resource may be about to get a successor, and needs no service to be deleted.
        let goes_early = |row: &Instance| {
            unwanted.contains(&row.id)
                && schema_of(caller.types(), row).is_some_and(|it| !it.is_live())
        };

        let mut group = step_group();
        group.add_graph(&graph, |stage| {
            let row = match stage {
                Stage::Delete(id) if due.contains(stage) => journal.instance(id),
                _ => None,
            };
            async move {
                match row {
                    Some(row) if is_in_the_way(&row) => Box::pin(self.stop(cx, &row)).await,
                    Some(row) if goes_early(&row) => Box::pin(self.delete(cx, &row)).await,
                    _ => Ok(()),
                }
            }
        });
        self.control.result_of(&group.run(cx).await)
    }

    async fn stop(&self, cx: &Cx, row: &Instance) -> Result<(), StepError> {
        self.control.may_start(cx)?;
        self.check(cx, row)?;
        let stopped = services::stop(cx, &self.parts.supervisor, &row.id, None).await;
        match (stopped, self.parts.journal.instance(&row.id)) {
            (Err(StepError::Failed(_)), Some(row)) => Err(self.control.fail_once(cx, &row)),
            (stopped, _) => stopped,
        }
    }

    /// Fails if the instance is protected, or if its delete exceeds the plan.
    fn check(&self, cx: &Cx, row: &Instance) -> Result<(), StepError> {
        let is_removed = lock(self.live_set).is_removed(&row.id.path);
        match self.checks.delete(row, is_removed) {
            Some(reason) => Err(self
                .control
                .fail_once(cx, &row.with_refused_delete(&reason))),
            None => Ok(()),
        }
    }

    pub(super) async fn delete(&self, cx: &Cx, stored: &Instance) -> Result<(), StepError> {
        if let Some(earlier) = lock(&self.failures).get(&stored.id) {
            return Err(earlier.clone());
        }
        let result = self.try_delete(cx, stored).await;
        if let Err(failure @ StepError::Failed(_)) = &result {
            lock(&self.failures).insert(stored.id.clone(), failure.clone());
        }
        result
    }

    async fn try_delete(&self, cx: &Cx, stored: &Instance) -> Result<(), StepError> {
        self.control.may_continue(cx)?;
        self.check(cx, stored)?;
        let mut row = stored.clone();
        let Some(inputs) = stored.latest_inputs().filter(|_| !row.placement.retain) else {
            return self.drop_record(cx, row).await;
        };
        let resumed = match row.followup().filter(|_| row.is_being_deleted()) {
            Some(Followup::Resolve) => return Err(self.control.fail(cx, &row)),
            Some(Followup::Retry) if self.actions.leaves_failed(&row) => {
                return Err(self.control.fail(cx, &row));
            }
            Some(Followup::Recover) => Some(resumed_attempt(&row)),
            Some(Followup::Retry) | None => None,
        };
        let attempt = self
            .actions
            .intend(cx, &mut row, Action::Delete, inputs.clone(), resumed)?;
        let driver = match self.parts.caller.driver(&row.type_name) {
            Ok(driver) => driver,
            Err(reason) => {
                row.set_unfinished(Phase::Failed, Followup::Retry, &reason);
                let failure = self.control.fail(cx, &row);
                self.parts.journal.put(cx, &row).await?;
                return Err(failure);
            }
        };
        let mut spec = ActionSpec::new(driver, attempt);
        if lock(self.live_set).is_left_over(&row.id) {
            spec.delete_reason = LEFT_OVER;
        }
        self.prepare_folders(cx, &mut row, driver.schema()).await?;
        self.actions.perform(cx, row, spec).await?;
        // Only now: a delete that is run again may need what the folder holds.
        self.remove_folder(cx, stored).await;
        Ok(())
    }

    /// For an instance that is retained, or that no type has ever been called for.
    async fn drop_record(&self, cx: &Cx, mut row: Instance) -> Result<(), StepError> {
        self.control.may_start(cx)?;
        let reason = if row.placement.retain {
            "retained: only its record was dropped"
        } else if row.nested {
            ""
        } else {
            "it was never created: only its record was dropped"
        };
        let _guard = self.parts.supervisor.guard(cx, &row.id).await?;
        let steps = self.control.steps();
        self.actions
            .remove(cx, &mut row, reason, steps.detail(steps.latest()))
            .await
    }

    /// Marks the instance's own folder for removal, and finds a folder for its delete to run in.
    async fn prepare_folders(
        &self,
        cx: &Cx,
        row: &mut Instance,
        schema: &Schema,
    ) -> Result<(), StepError> {
        let sites = self.parts.caller.queries().sites();
        let store = sites.store();
        let Some(folder) = store.folder().cloned().filter(|_| !schema.is_pure()) else {
            return Ok(());
        };
        if let Some(made_in) = row.made_in.take() {
            row.made_in = Some(match store.workplace(cx, sites.stack(), made_in).await {
                Ok(workplace) => workplace,
                Err(Error::Interrupted(_)) => return Err(StepError::Stopped),
                Err(error) => return Err(self.parts.journal.abort(error).into()),
            });
        }
        let stack = sites.stack().to_owned();
        let uid = row.uid.clone();
        // A delete may be what frees a full disk.
        if let Err(error) = store
            .offload(cx, move || folder.mark_deleting(&stack, &uid))
            .await?
        {
            tracing::debug!(%error, "a crash now would leave the resource's folder behind");
        }
        Ok(())
    }

    async fn remove_folder(&self, cx: &Cx, row: &Instance) {
        let sites = self.parts.caller.queries().sites();
        let Some(folder) = sites.store().folder().cloned() else {
            return;
        };
        let stack = sites.stack().to_owned();
        let uid = row.uid.clone();
        let remove = sites
            .store()
            .offload(cx, move || folder.remove_instance(&stack, &uid));
        if let Ok(Err(error)) = cx.shield(remove).await {
            tracing::warn!(path = row.id.path, %error, "the folder of a deleted resource stays behind");
        }
    }
}
