//! The visitor that acts: it takes each resource's steps until the resource is as it should be.

mod batch;
mod keep;
mod nested;

use std::sync::{Arc, Mutex, MutexGuard};

use stepclock::{Cx, Permit, Report, Semaphore};
use stepclock_resources::resource::{Attempt, Property, Schema};
use stepclock_resources::text::printable;

use super::action::{ActionSpec, Actions, Done};
use super::control::ActiveStep;
use super::delete::Deleter;
use super::readiness::{run_hooks, until_left_alone, until_ready};
use super::records::new_instance;
use super::{Parts, RunControl, Shared, progress};
use crate::call::{Recovery, StepError, no_such_type, schema_of};
use crate::checks::Checks;
use crate::error::Error;
use crate::stack::{Immutables, Scope, UpdatePolicy};
use crate::state::path::is_within;
use crate::state::{Hook, Inputs, Instance, Instances, Phase};
use crate::store::HandleRow;
use crate::supervisor::reload_paths;
use crate::sync::lock;
use crate::walk::{
    BatchStart, Decision, Doubt, Expansion, Inspection, Invalid, Leaving, LiveSet, Node,
    RemovedMembers, Resource, ResourceValues, ScopeValues, Step, Visitor,
};

/// Pure steps spend their time waiting for a commit, and more of them at once only take memory.
const MAX_PURE_STEPS: usize = 2048;

/// A resource's values reach those that depend on it only once its result is stored.
pub(super) struct Applier<'a> {
    parts: &'a Parts,
    control: &'a RunControl,
    actions: &'a Actions<'a>,
    checks: &'a Checks<'a>,
    live_set: &'a Mutex<LiveSet>,
    deleter: &'a Deleter<'a>,
    leaving: Leaving,
    pure_steps: Semaphore,
    /// Whether the holder has to outlast a listener that cannot be bound.
    must_stay: bool,
}

impl<'a> Applier<'a> {
    pub(super) fn new(
        shared: Shared<'a>,
        deleter: &'a Deleter<'a>,
        leaving: Leaving,
        must_stay: bool,
    ) -> Self {
        Self {
            parts: shared.parts,
            control: shared.control,
            actions: shared.actions,
            checks: shared.checks,
            live_set: shared.live_set,
            deleter,
            leaving,
            pure_steps: Semaphore::new(MAX_PURE_STEPS),
            must_stay,
        }
    }

    /// Takes steps until the resource is as it should be, and gives its instance.
    async fn settle(&self, cx: &Cx, resource: &mut Resource<'_>) -> Result<Instance, StepError> {
        let node = resource.node;
        let mut must_replace = false;
        let mut resumed = None;
        let mut old = None;
        loop {
            let rows = self.parts.journal.instances().at(&node.place.path).to_vec();
            match rows.last().filter(|row| self.control.leaves_stopped(row)) {
                Some(row) if row.phase() != Phase::Stopped => {
                    return Err(self.control.fail(cx, row));
                }
                Some(row) => {
                    self.control.count_unchanged(&row.id.path);
                    return Ok(Instance::clone(row));
                }
                None => {}
            }
            let step = resource
                .step(cx, &rows, self.inspection(node, rows.last()), must_replace)
                .await?;
            if let Some(Doubt::Fingerprint(error) | Doubt::Drift(error)) = &step.doubt {
                return Err(Box::pin(self.refuse(cx, node, &error.to_string())).await);
            }
            if let Some(reason) = self.refusal(cx, resource, &step, &rows).await? {
                return Err(Box::pin(self.refuse(cx, node, &reason)).await);
            }
            old = old.or_else(|| rows.iter().rfind(|row| row.applied.is_some()).cloned());
            let target = resource.target();
            let has_same_inputs = |row: &Instance| {
                row.latest_inputs()
                    .is_some_and(|old| target.has_inputs(old))
            };
            let row = match step.decision {
                Decision::Keep(row) => {
                    return keep::keep(cx, self.parts, self.control, resource, &row).await;
                }
                Decision::Blocked(row) => return Err(self.control.fail(cx, &row)),
                Decision::Apply(row)
                    if step.has_drifted && Box::pin(self.is_outdated(cx, &row)).await? =>
                {
                    continue;
                }
                // Even a run that leaves failures alone tries one whose inputs have changed.
                Decision::Apply(row)
                    if !step.has_drifted
                        && has_same_inputs(&row)
                        && self.actions.leaves_failed(&row) =>
                {
                    return Err(self.control.fail(cx, &row));
                }
                Decision::Delete(row) => {
                    let mended = target.mend(&row);
                    Box::pin(self.deleter.delete(cx, mended.as_ref().unwrap_or(&row))).await?;
                    must_replace = false;
                    continue;
                }
                Decision::Recover(row) => {
                    let is_still_wanted =
                        row.type_name == target.type_name && has_same_inputs(&row);
                    let recovery = if is_still_wanted {
                        Recovery::AskAndRedo
                    } else {
                        Recovery::AskOnly
                    };
                    self.until_needs_are_ready(cx, node).await?;
                    match Box::pin(self.actions.recover(cx, &row, recovery)).await? {
                        Done::Declined => must_replace = true,
                        Done::Abandoned(attempt) => resumed = Some(attempt),
                        Done::Finished(_) => {}
                    }
                    continue;
                }
                Decision::Apply(row) => {
                    let mut row = Arc::unwrap_or_clone(row);
                    if let Some(applied) = row.applied.as_mut().filter(|_| step.is_forced) {
                        // The type then takes its inputs to have changed, and does its work again.
                        applied.fingerprint = Some("replaced".into());
                    }
                    row
                }
                Decision::Create | Decision::Replace(_) => {
                    resumed = None;
                    self.new_instance(node)?
                }
            };
            let old_inputs = old.as_ref().and_then(|row| row.applied.as_ref());
            match self
                .apply(cx, resource, row, resumed.take(), old_inputs)
                .await?
            {
                Done::Finished(row) => return Ok(*row),
                Done::Declined | Done::Abandoned(_) => must_replace = true,
            }
        }
    }

    /// Why a step must not begin. Not all of its values may have been known before the run.
    async fn refusal(
        &self,
        cx: &Cx,
        resource: &Resource<'_>,
        step: &Step,
        rows: &[Arc<Instance>],
    ) -> stepclock::Result<Option<String>> {
        let caller = &self.parts.caller;
        let undone =
            self.leaving
                .refuse_arrival(caller.types(), caller.queries().sites(), resource, rows);
        let reason = undone.or_else(|| self.refuse_late_move(resource.node));
        if reason.is_some() || !self.checks.concern(resource, step) {
            return Ok(reason);
        }
        Box::pin(self.checks.step(cx, resource, step, false)).await
    }

    /// Moves are made before the first act, when a nested stack may not yet be known to have this
    /// resource. It would then be made anew, and the one that it names would be deleted.
    fn refuse_late_move(&self, node: &Node<'_>) -> Option<String> {
        let journal = &self.parts.journal;
        let is_leaving =
            |path: &String| journal.latest(path).is_some() && lock(self.live_set).is_removed(path);
        let source = node.declaration.moved_from().into_iter().find(is_leaving)?;
        let is_new = !journal
            .latest(&node.place.path)
            .is_some_and(|row| row.was_created());
        is_new.then(|| {
            format!(
                "it cannot be moved from {source:?} in this run, since a count or a condition around it \
                 was not known beforehand; run `up` again"
            )
        })
    }

    /// Whether a service's drift was asked while it was being restarted, and so says nothing.
    async fn is_outdated(&self, cx: &Cx, row: &Arc<Instance>) -> Result<bool, StepError> {
        let Parts {
            journal,
            caller,
            supervisor,
            ..
        } = self.parts;
        if !caller.is_stoppable(row) {
            return Ok(false);
        }
        let has_waited = until_left_alone(cx, supervisor, self.control, &row.id).await?;
        Ok(has_waited || journal.instance(&row.id).as_ref() != Some(row))
    }

    fn inspection(&self, node: &Node<'_>, latest: Option<&Arc<Instance>>) -> Inspection {
        let Parts {
            caller, supervisor, ..
        } = self.parts;
        // Another process started it, and it may have died since.
        let is_unchecked_service = latest.is_some_and(|row| {
            caller.is_stoppable(row)
                && row.phase() != Phase::Stopped
                && !supervisor.has(&row.id)
                && !supervisor.has_started(&row.id)
                && row.intent().is_none()
        });
        // It has ended by itself, and what it watches has changed since.
        let is_revived = latest
            .is_some_and(|row| row.phase() == Phase::Stopped && supervisor.may_retry(&row.id));
        if is_unchecked_service || is_revived {
            Inspection::Full
        } else if self.control.has_changed(&node.place.path) {
            Inspection::Skip
        } else if !self.control.trigger().is_for_request()
            || latest.is_some_and(|row| !caller.is_live(row) && self.control.has_visited(row))
        {
            Inspection::Changed
        } else {
            Inspection::Full
        }
    }

    /// Creates or updates `row`.
    async fn apply(
        &self,
        cx: &Cx,
        resource: &mut Resource<'_>,
        mut row: Instance,
        resumed: Option<Attempt>,
        old_inputs: Option<&Inputs>,
    ) -> Result<Done, StepError> {
        let node = resource.node;
        let schema = resource.driver.schema();
        self.until_needs_are_ready(cx, node).await?;
        if schema.is_stoppable() && row.applied.is_none() {
            Box::pin(self.deleter.make_way(cx)).await?;
        }
        node.declaration.type_name().clone_into(&mut row.type_name);
        if acts_anew(resource, &row) {
            row.made_in = None;
        } else {
            keep::update_origin(self.parts.caller.queries().sites(), &mut row, &node.place);
        }
        node.place.widen(&mut row);
        resource.mark_if_replacing(&mut row);
        let has_mailbox =
            || row.latest_inputs().is_some() && self.parts.mailboxes.of(&row.id).is_some();
        let mut new_handle = None;
        if schema.is_handle() && !has_mailbox() {
            new_handle = Some(Box::pin(self.open_mailbox(cx, resource, &row)).await?);
        }
        let action = row.next_action();
        let attempt =
            self.actions
                .intend(cx, &mut row, action, resource.inputs().clone(), resumed)?;
        let spec = ActionSpec {
            new_handle,
            old_inputs,
            placement: Some(&node.place.placement),
            ..ActionSpec::new(resource.driver, attempt)
        };
        self.actions.perform(cx, row, spec).await
    }

    /// Gives a handle its mailbox, which is stored with the intent.
    async fn open_mailbox(
        &self,
        cx: &Cx,
        resource: &mut Resource<'_>,
        row: &Instance,
    ) -> Result<HandleRow, StepError> {
        let Parts {
            journal,
            caller,
            mailboxes,
            listener,
            ..
        } = self.parts;
        // A step that was stopped at the last moment has left one that is not stored.
        mailboxes.close(&row.id, 0);
        let token = caller.random_hex()?;
        let prefix = match listener
            .open(cx, caller.queries().sites().store(), &token)
            .await
        {
            Ok(prefix) => prefix,
            Err(Error::Interrupted(_)) => return Err(StepError::Stopped),
            Err(error) if self.must_stay => {
                return Err(self.refuse(cx, resource.node, &error.to_string()).await);
            }
            Err(error) => return Err(journal.abort(error).into()),
        };
        mailboxes.open(&row.id, &token, &prefix);
        // A handle's fingerprint is its URL, which it has only now.
        if let Err(error) = resource.take_fingerprint(cx).await? {
            return Err(self.refuse(cx, resource.node, &error.to_string()).await);
        }
        let owner = Some(row.id.clone());
        Ok(HandleRow { token, owner })
    }

    /// Makes a live resource known to the supervisor, and runs the hooks that it must come after.
    async fn prepare_live(&self, cx: &Cx, resource: &Resource<'_>) -> Result<(), StepError> {
        let Parts {
            journal,
            caller,
            supervisor,
            hooks,
            ..
        } = self.parts;
        let schema = resource.driver.schema();
        let place = &resource.node.place;
        let paths = reload_paths(schema, &resource.inputs().props);
        let can_change = |row: Arc<Instance>| {
            row.nested || schema_of(caller.types(), &row).is_some_and(Schema::is_live)
        };
        if let Some(stray) = paths
            .iter()
            .find(|path| !journal.latest(path).is_some_and(can_change))
        {
            let reason = format!(
                "{}: \"{}\" is not a file of this stack; write {{get_resource: NAME}}",
                schema.reload_property().unwrap_or_default(),
                printable(stray)
            );
            return Err(self.refuse(cx, resource.node, &reason).await);
        }
        hooks.register(&place.path, &place.position, !paths.is_empty());
        if supervisor.stays() {
            progress::mark_supervised(cx, journal).await?;
        }
        // A failed service is not supervised, but a change may mend it.
        if let Some(row) = journal
            .latest(&place.path)
            .filter(|row| self.actions.leaves_failed(row))
        {
            supervisor.watch(cx, &row);
        }
        if paths.is_empty() {
            return Ok(());
        }
        let comes_first = |hook: &Hook| match hook {
            Hook::AfterChange(changed) => paths.iter().any(|path| is_within(changed, path)),
            Hook::Reload(_) => false,
        };
        run_hooks(
            cx,
            self.parts,
            self.control,
            supervisor.stays(),
            comes_first,
        )
        .await
    }

    async fn until_needs_are_ready(&self, cx: &Cx, node: &Node<'_>) -> Result<(), StepError> {
        until_ready(cx, &self.parts.supervisor, self.control, |other| {
            node.place.needs(other)
        })
        .await
    }

    fn new_instance(&self, node: &Node<'_>) -> Result<Instance, StepError> {
        let Parts {
            journal, caller, ..
        } = self.parts;
        Ok(new_instance(
            journal,
            caller,
            &node.place.path,
            node.declaration.type_name(),
        )?)
    }

    /// Fails a nested stack, and leaves its record as it is.
    fn refuse_nested(&self, cx: &Cx, node: &Node<'_>, reason: &str) -> StepError {
        match self.new_instance(node) {
            Ok(mut shown) => {
                shown.refuse(reason);
                self.control.fail(cx, &shown)
            }
            Err(error) => error,
        }
    }

    /// Fails the resource with no action. The record of an unfinished action is left as it is, and
    /// so is that of a resource which is being supervised.
    async fn refuse(&self, cx: &Cx, node: &Node<'_>, reason: &str) -> StepError {
        let journal = &self.parts.journal;
        let stored = journal.latest(&node.place.path).map(Arc::unwrap_or_clone);
        let Ok(mut row) = stored.map_or_else(|| self.new_instance(node), Ok) else {
            return StepError::Stopped;
        };
        row.refuse(&journal.masked(reason));
        let failure = self.control.fail(cx, &row);
        if row.intent().is_some() || self.parts.supervisor.has(&row.id) {
            return failure;
        }
        journal
            .put(cx, &row)
            .await
            .map_or_else(Into::into, |()| failure)
    }
}

/// Whether an action makes the resource where the stack now has it, and does more than change how it
/// is to be deleted.
fn acts_anew(resource: &Resource<'_>, row: &Instance) -> bool {
    let target = resource.target();
    let Some(old) = row.applied.as_ref().filter(|_| row.intent().is_none()) else {
        return true;
    };
    let is_for_delete = |name| {
        target
            .schema
            .find_property(name)
            .is_some_and(Property::is_for_delete)
    };
    target.schema.is_live()
        || old.fingerprint != target.inputs.fingerprint
        || !target.changes(&old.props).all(is_for_delete)
}

impl Visitor for Applier<'_> {
    const IS_SEQUENTIAL: bool = false;
    type Permit<'a>
        = (Option<ActiveStep<'a>>, Option<Permit>)
    where
        Self: 'a;
    type Entered = nested::Entered;

    fn instances(&self) -> MutexGuard<'_, Instances> {
        self.parts.journal.instances()
    }

    fn enter_scope(&self, scope: &Scope) {
        self.parts.journal.learn_secrets(&scope.secrets());
    }

    async fn admit(&self, cx: &Cx, schema: Option<&Schema>) -> Result<Self::Permit<'_>, StepError> {
        let active = schema.map(|_| self.control.activity().begin_step());
        let mut permit = None;
        if schema.is_some_and(|schema| schema.is_pure() && !schema.only_waits()) {
            permit = Some(self.pure_steps.acquire(cx).await?);
        }
        self.control.may_continue(cx)?;
        Ok((active, permit))
    }

    async fn visit(
        &self,
        cx: &Cx,
        mut resource: Resource<'_>,
    ) -> Result<ResourceValues, StepError> {
        let schema = resource.driver.schema();
        if schema.is_live() {
            Box::pin(self.prepare_live(cx, &resource)).await?;
        }
        let row = self.settle(cx, &mut resource).await?;
        Ok(ResourceValues::of(&row, schema))
    }

    async fn visit_invalid(&self, cx: &Cx, node: &Node<'_>, why: Invalid) -> StepError {
        let reason = match why {
            Invalid::NoSuchType => no_such_type(node.declaration.type_name()),
            Invalid::Properties(problems) => problems.summary(),
            Invalid::SharedFile(reason) => reason,
        };
        self.refuse(cx, node, &reason).await
    }

    async fn enter_nested(&self, cx: &Cx, node: &Node<'_>) -> Result<Self::Entered, StepError> {
        if let Some(reason) = self
            .checks
            .nested(node)
            .or_else(|| self.refuse_late_move(node))
        {
            return Err(self.refuse_nested(cx, node, &reason));
        }
        nested::enter(cx, self.parts, self.control, node).await
    }

    async fn enter_template(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        entered: &mut Self::Entered,
        immutables: Immutables,
    ) -> Result<(), StepError> {
        if let Some(reason) = immutables.refuse_after(entered.immutables()) {
            return Err(self.refuse_nested(cx, node, &reason));
        }
        nested::keep_immutables(cx, &self.parts.journal, entered, immutables).await
    }

    async fn enter_group(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        entered: &mut Self::Entered,
        policy: UpdatePolicy,
        removed: RemovedMembers,
    ) -> Result<(), StepError> {
        if let Some(reason) = self.checks.group(node, policy) {
            return Err(self.refuse_nested(cx, node, &reason));
        }
        nested::keep_removals(cx, &self.parts.journal, entered, removed).await
    }

    fn may_create(&self, path: &str) -> bool {
        self.checks.may_create(path)
    }

    fn inspection_for_batches(&self) -> Option<Inspection> {
        if self.control.trigger().is_for_request() {
            Some(Inspection::Inputs)
        } else {
            Some(Inspection::Changed)
        }
    }

    async fn begin_batch(&self, cx: &Cx, batch: &BatchStart<'_>) -> Result<(), StepError> {
        Box::pin(batch::begin(
            cx,
            self.parts,
            self.control,
            self.live_set,
            batch,
        ))
        .await
    }

    async fn end_batch(&self, cx: &Cx, members: &[String]) -> Result<(), StepError> {
        Box::pin(self.deleter.sweep_within(cx, members)).await
    }

    async fn leave_nested(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        entered: Self::Entered,
        expansion: Expansion,
    ) -> Result<ResourceValues, StepError> {
        nested::leave(
            cx,
            &self.parts.journal,
            self.control,
            node,
            entered,
            expansion,
        )
        .await
    }

    async fn after_handle(
        &self,
        cx: &Cx,
        scope: &Scope,
        values: &ScopeValues,
    ) -> Result<(), StepError> {
        progress::show_outputs(cx, &self.parts.journal, scope, values).await
    }

    fn leave_scope(&self, report: &Report<(), StepError>) -> Result<(), StepError> {
        self.control.result_of(report)
    }
}
