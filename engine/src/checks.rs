//! What a run may not do: exceed its plan, delete what is protected, or roll back to other inputs.
//!
//! The same checks are made twice. A plan's walk makes them before the first act, as far as the
//! values are known. The run makes them again before each step.

mod inputs;
mod pins;
mod within_plan;

use stepclock::Cx;

pub(crate) use self::inputs::{named_handles, recorded_inputs};
pub(crate) use self::pins::{pin_inputs, pin_nested, pin_properties};
use self::within_plan::PlanChecks;
use crate::goal::Goal;
use crate::stack::{EXTERNAL_TYPE, UpdatePolicy};
use crate::state::{Instance, RollbackTarget};
use crate::walk::{Decision, Effect, Node, Resource, Step};

/// Each method gives the reason to refuse, if there is one. The default guards only protection.
#[derive(Default)]
pub(crate) struct Checks<'a> {
    plan: Option<PlanChecks<'a>>,
    rollback: Option<&'a RollbackTarget>,
}

const NO_UPDATE: &str = "it would be updated, and restricted_actions forbids that";
const HOW_TO_LIFT: &str = "to lift that, first run an `up` that only sets `protect: false`";

impl<'a> Checks<'a> {
    /// `key` is that of the state which the goal's plan was made for.
    pub(crate) fn new(goal: &'a Goal, key: String) -> Self {
        Self {
            plan: goal
                .change
                .plan
                .as_deref()
                .map(|plan| PlanChecks::new(plan, key)),
            rollback: goal.change.rollback.as_ref(),
        }
    }

    /// Whether [`step`](Self::step) could refuse. Mostly it could not, and need not be called.
    pub(crate) fn concern(&self, resource: &Resource<'_>, step: &Step) -> bool {
        let may_replace = matches!(
            step.final_decision(),
            Decision::Replace(_) | Decision::Delete(_)
        );
        self.plan.is_some()
            || self.rollback.is_some()
            || may_replace
            || step.is_forced
            || resource.node.declaration.restrictions().update
    }

    /// With `may_read_other_inputs`, a step before this one has yet to act, and may write them.
    pub(crate) async fn step(
        &self,
        cx: &Cx,
        resource: &Resource<'_>,
        step: &Step,
        may_read_other_inputs: bool,
    ) -> stepclock::Result<Option<String>> {
        let effect = Effect::at_least(step, resource.target(), may_read_other_inputs);
        if let Some(reason) = restricted(resource, step, effect) {
            return Ok(Some(reason.to_owned()));
        }
        if let Some(row) = step
            .final_decision()
            .instance()
            .filter(|_| effect == Effect::Replace)
        {
            let is_declared = resource.node.place.placement.protect && !row.is_being_deleted();
            if row.is_protected() || is_declared {
                return Ok(Some(format!(
                    "it is protected, and would be replaced; {HOW_TO_LIFT}"
                )));
            }
        }
        if let Some(rollback) = self.rollback.filter(|_| !may_read_other_inputs)
            && let Some(reason) = inputs::refuse_changed(cx, rollback, resource).await?
        {
            return Ok(Some(reason));
        }
        match &self.plan {
            Some(plan) => {
                plan.step(cx, resource, step, effect, may_read_other_inputs)
                    .await
            }
            None => Ok(None),
        }
    }

    pub(crate) fn may_create(&self, path: &str) -> bool {
        self.plan.as_ref().is_none_or(|plan| plan.may_create(path))
    }

    pub(crate) fn nested(&self, node: &Node<'_>) -> Option<String> {
        self.plan.as_ref()?.nested(node)
    }

    pub(crate) fn group(&self, node: &Node<'_>, policy: UpdatePolicy) -> Option<String> {
        self.plan.as_ref()?.group(node, policy)
    }

    /// `is_removed` says that its path leaves the stack. If not, it has been or is being replaced.
    pub(crate) fn delete(&self, row: &Instance, is_removed: bool) -> Option<String> {
        if row.is_protected() {
            return Some(format!(
                "it is protected, and would be deleted; {HOW_TO_LIFT}"
            ));
        }
        let plan = self.plan.as_ref()?;
        if is_removed {
            plan.delete(row)
        } else {
            plan.delete_replaced(row)
        }
    }

    pub(crate) fn moved(&self, from: &str, to: &str) -> Option<String> {
        self.plan.as_ref()?.moved(from, to)
    }
}

/// Why `restricted_actions` or an `external_id` forbids a step, if it does.
fn restricted(resource: &Resource<'_>, step: &Step, effect: Effect) -> Option<&'static str> {
    let restrictions = resource.node.declaration.restrictions();
    let was_external = step.final_decision().instance()?.type_name == EXTERNAL_TYPE;
    match effect {
        Effect::Replace if was_external => Some(
            "a resource with an external_id cannot be replaced, nor have that id changed or removed; give it another name",
        ),
        Effect::Replace if resource.target().type_name == EXTERNAL_TYPE => Some(
            "an external_id cannot be added; first run an `up` that only sets `deletion_policy: retain`, and then \
             give the resource another name",
        ),
        Effect::Replace if restrictions.replace => {
            Some("it would be replaced, and restricted_actions forbids that")
        }
        Effect::Update if restrictions.update => Some(NO_UPDATE),
        _ => None,
    }
}

/// Why a nested stack may not gain or lose a resource, if it may not.
pub(crate) fn refuse_resizing(node: &Node<'_>) -> Option<String> {
    node.declaration
        .restrictions()
        .update
        .then(|| NO_UPDATE.to_owned())
}
