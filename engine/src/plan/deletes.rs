//! The deletes at the end of a plan.

use std::collections::HashSet;

use super::recorder::Recorded;
use super::{Change, PlannedStep};
use crate::checks::Checks;
use crate::state::delete_order::{Stage, delete_order};
use crate::state::path::{is_within, lineage};
use crate::state::{Allows, Followup, Instance, Instances};
use crate::walk::{LEFT_OVER, LiveSet, Removed};

const REMOVED: &str = "no longer in the stack";

/// Adds a step for each instance that the walk has shown to be unwanted.
pub(super) fn add_deletes(
    recorded: &mut Recorded,
    live_set: &LiveSet,
    instances: &Instances,
    checks: &Checks<'_>,
    has_targets: bool,
) {
    let mut steps = temporary_members(&recorded.steps, live_set, instances);
    let is_gone =
        |row: &Instance| live_set.is_removed(&row.id.path) || live_set.is_left_over(&row.id);
    let unwanted = live_set.unwanted(instances, Removed::Delete);
    let unwanted: HashSet<_> = unwanted.iter().map(|row| &row.id).collect();
    // What a resource that is undecided or blocked needs may yet go, once that has settled.
    let may_settle = recorded
        .steps
        .iter()
        .any(|it| matches!(it.change, Change::Undecided | Change::Blocked));
    let mut going = Vec::new();
    for row in instances.iter().filter(|row| is_gone(row)) {
        if unwanted.contains(&row.id) || live_set.is_dropped(&row.id.path) || may_settle {
            going.push(row.clone());
        } else if has_targets && live_set.is_removed(&row.id.path) {
            let reason =
                "it cannot be deleted while a resource that is not among the targets needs it";
            recorded.refusals.push((row.id.path.clone(), reason.into()));
        }
    }

    let graph = delete_order(&going, instances);
    for stage in graph.order() {
        let Stage::Delete(id) = stage else { continue };
        let Some(row) = instances.get(id) else {
            continue;
        };
        let is_removed = live_set.is_removed(&id.path);
        let mut step = delete_step(
            &id.path,
            &row.type_name,
            if is_removed { REMOVED } else { LEFT_OVER },
        );
        step.after = graph.dependencies(stage).map(Stage::to_string).collect();
        step.after
            .retain(|path| *path == id.path || !is_within(&id.path, path));
        // An old half that stays for a resource which is no target keeps what it needs.
        step.certain = (unwanted.contains(id) && (is_removed || !has_targets))
            || live_set.is_dropped(&id.path);
        step.saved.generation = Some(id.generation);
        step.saved.retain = row.placement.retain;
        if row.placement.retain {
            step.reason = "retained: only its record is dropped".into();
        } else if row.is_being_deleted() && row.followup() == Some(Followup::Resolve) {
            step.decide(Change::Blocked, row.reason());
        }
        if let Some(reason) = checks.delete(row, is_removed) {
            recorded.refusals.push((id.path.clone(), reason));
        }
        steps.push(step);
    }
    if has_targets {
        note_old_halves_that_stay(&mut recorded.steps, live_set, instances);
    }
    recorded.steps.extend(steps);
}

fn note_old_halves_that_stay(steps: &mut [PlannedStep], live_set: &LiveSet, instances: &Instances) {
    let unvisited = instances.iter().filter(|row| !live_set.is_settled(&row.id));
    let needs = unvisited.flat_map(|row| &row.placement.needs);
    let mut needed: HashSet<_> = needs.map(|id| id.path.as_str()).collect();
    // Each step comes after those that it needs.
    for step in steps
        .iter_mut()
        .rev()
        .filter(|step| step.change == Change::Replace)
    {
        if lineage(&step.resource).any(|path| needed.contains(path)) {
            step.remark(
                "the old one may stay until a later `up`, for what needs it and is no target",
            );
            let needs = instances
                .at(&step.resource)
                .iter()
                .flat_map(|row| &row.placement.needs);
            needed.extend(needs.map(|id| id.path.as_str()));
        }
    }
}

/// The deletes of what a rolling update creates only to keep enough members in service.
fn temporary_members(
    steps: &[PlannedStep],
    live_set: &LiveSet,
    instances: &Instances,
) -> Vec<PlannedStep> {
    let is_temporary = |step: &&PlannedStep| {
        live_set.is_dropped(&step.resource) && instances.at(&step.resource).is_empty()
    };
    let delete = |step: &PlannedStep| {
        delete_step(
            &step.resource,
            &step.type_name,
            "only there during the rolling update",
        )
    };
    steps.iter().filter(is_temporary).map(delete).collect()
}

fn delete_step(path: &str, type_name: &str, reason: &str) -> PlannedStep {
    let mut step = PlannedStep::new(path.to_owned(), type_name);
    step.decide(Change::Delete, reason);
    step.saved.allows = Allows::Delete;
    step
}
