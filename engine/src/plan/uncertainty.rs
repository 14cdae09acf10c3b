//! What the steps of a plan may change for the steps after them.
//!
//! A plan looks at the world as it is now. A run looks at it after the earlier steps have acted, and
//! may then find other input files or fewer signals.

use std::collections::HashSet;

use stepclock_resources::resource::{Map, Schema, Value};

use super::{Change, PlannedStep};
use crate::checks::named_handles;
use crate::state::path::parent;
use crate::walk::{Decision, Resource, Step};

/// The steps by whose end something may have acted on the world.
#[derive(Default)]
pub(super) struct Influences(HashSet<String>);

impl Influences {
    /// Whether anything that the step waits for may act on the world.
    pub(super) fn precede(&self, step: &PlannedStep) -> bool {
        let after = step.after.iter().map(String::as_str);
        after
            .chain([parent(&step.resource)])
            .any(|path| self.0.contains(path))
    }

    /// Passes on what precedes a nested stack: at its start to its resources, and at its end, when
    /// `after` has those, to what comes after it.
    pub(super) fn pass_on(&mut self, step: &PlannedStep) {
        if self.precede(step) || step.change == Change::Undecided {
            self.0.insert(step.resource.clone());
        }
    }

    /// Marks a step as uncertain if an earlier one may change its decision.
    pub(super) fn weigh(
        &mut self,
        planned: &mut PlannedStep,
        resource: &Resource<'_>,
        step: &Step,
    ) {
        let is_preceded = self.precede(planned);
        let may_go_either_way = match (&step.decision, planned.change) {
            (_, Change::Keep) => true,
            (Decision::Apply(row), Change::Update) => {
                row.intent().is_none() && planned.differences.is_empty()
            }
            _ => false,
        };
        if is_preceded && may_go_either_way && reads_the_world(resource, step) {
            planned.certain = false;
        }
        let schema = resource.driver.schema();
        let acts = planned.change != Change::Keep && !schema.is_pure() && !schema.is_handle();
        if is_preceded || acts {
            self.0.insert(planned.resource.clone());
        }
    }
}

/// Whether the decision rests on something outside the stack, such as an input file.
fn reads_the_world(resource: &Resource<'_>, step: &Step) -> bool {
    let schema = resource.driver.schema();
    let (Decision::Keep(row) | Decision::Apply(row)) = &step.decision else {
        return false;
    };
    // These have fingerprints too, but of their signals and their listener.
    if schema.only_waits() || schema.is_handle() || schema.is_stoppable() {
        return false;
    }
    let had_fingerprint = row
        .applied
        .as_ref()
        .is_some_and(|old| old.fingerprint.is_some());
    let stays_live = |state: &Value| resource.driver.stays_live(state.reveal());
    had_fingerprint
        || resource.inputs().fingerprint.is_some()
        || row.state.as_ref().is_some_and(stays_live)
}

/// The handles from which a step may withdraw a signal.
#[derive(Default)]
pub(super) struct Withdrawals {
    /// The handles that a step which acts names.
    at_risk: HashSet<String>,
    /// The handles whose signals this walk has taken as they are.
    trusted: HashSet<String>,
}

impl Withdrawals {
    /// Whether this is a wait that may lose a signal.
    pub(super) fn may_affect(&mut self, schema: &Schema, props: &Map) -> bool {
        if !schema.only_waits() {
            return false;
        }
        let named = named_handles(schema.properties(), props);
        let is_at_risk = named.iter().any(|handle| self.at_risk.contains(handle));
        if !is_at_risk {
            self.trusted.extend(named);
        }
        is_at_risk
    }

    pub(super) fn note(&mut self, planned: &PlannedStep, schema: &Schema, props: &Map) {
        let may_act = planned.change != Change::Keep || !planned.certain;
        if may_act && !schema.only_waits() {
            self.at_risk
                .extend(named_handles(schema.properties(), props));
        }
    }

    /// Ends a walk, and says whether it trusted a handle that a later step put at risk.
    pub(super) fn end_walk(&mut self) -> bool {
        !std::mem::take(&mut self.trusted).is_disjoint(&self.at_risk)
    }
}
