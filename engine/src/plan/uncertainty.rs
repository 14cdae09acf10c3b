//! What the steps of a plan may change for the steps after them.
//!
//! A plan looks at the world as it is now. A run looks at it after the earlier steps have acted, and
//! may then find other input files or fewer signals.

use std::collections::{HashMap, HashSet};

use stepclock_resources::resource::{Kind, Map, Property, Schema, Value};

use super::{Change, PlannedStep};
use crate::state::path::parent;
use crate::walk::{Decision, Resource, Step};

/// What may have happened by the time that a step has ended. Each includes those before it.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
enum Influence {
    #[default]
    None,
    /// Something has acted on the world.
    World,
    /// A resource that the plan keeps has new values.
    Values,
}

/// Follows the influence of each step along the dependencies.
#[derive(Default)]
pub(super) struct Influences(HashMap<String, Influence>);

impl Influences {
    /// Begins a nested stack. Its resources inherit what it comes after.
    pub(super) fn enter(&mut self, step: &PlannedStep) {
        self.0.insert(step.resource.clone(), self.before(step));
    }

    /// Ends a nested stack, whose `after` has its resources by now.
    pub(super) fn leave(&mut self, step: &PlannedStep) {
        self.add(step, self.before(step));
    }

    /// Marks a step as uncertain if an earlier one may change its decision.
    pub(super) fn weigh(
        &mut self,
        planned: &mut PlannedStep,
        resource: &Resource<'_>,
        step: &Step,
    ) {
        let before = self.before(planned);
        let may_read_other_inputs = before >= Influence::World && reads_the_world(resource, step);
        let may_get_other_values = before == Influence::Values;
        let is_in_doubt = match (&step.decision, planned.change) {
            (_, Change::Keep) => may_read_other_inputs || may_get_other_values,
            (Decision::Apply(row), Change::Update) => {
                let may_be_needless = row.intent().is_none() && planned.differences.is_empty();
                let target = resource.target();
                let can_be_replaced = target
                    .inputs
                    .props
                    .keys()
                    .any(|name| target.forces_replacement(name));
                (may_read_other_inputs && may_be_needless)
                    || (may_get_other_values && can_be_replaced)
            }
            _ => false,
        };
        planned.certain &= !is_in_doubt;
        self.add(planned, before);
    }

    fn before(&self, step: &PlannedStep) -> Influence {
        let paths = step
            .after
            .iter()
            .map(String::as_str)
            .chain([parent(&step.resource)]);
        let influences = paths.filter_map(|path| self.0.get(path).copied());
        influences.max().unwrap_or_default()
    }

    fn add(&mut self, step: &PlannedStep, before: Influence) {
        let own = match step.change {
            Change::Keep if step.certain => Influence::None,
            Change::Keep => Influence::Values,
            _ => Influence::World,
        };
        self.0.insert(step.resource.clone(), before.max(own));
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
        let named = handles(schema.properties(), props);
        let is_at_risk = named.iter().any(|handle| self.at_risk.contains(handle));
        if !is_at_risk {
            self.trusted.extend(named);
        }
        is_at_risk
    }

    pub(super) fn note(&mut self, planned: &PlannedStep, schema: &Schema, props: &Map) {
        let may_act = planned.change != Change::Keep || !planned.certain;
        if may_act && !schema.only_waits() {
            self.at_risk.extend(handles(schema.properties(), props));
        }
    }

    /// Ends a walk, and says whether it trusted a handle that a later step put at risk.
    pub(super) fn end_walk(&mut self) -> bool {
        !std::mem::take(&mut self.trusted).is_disjoint(&self.at_risk)
    }
}

/// The handles that these properties name.
fn handles(properties: &[Property], props: &Map) -> Vec<String> {
    let mut found = Vec::new();
    for property in properties {
        let Some(value) = props.get(property.name()) else {
            continue;
        };
        match (property.kind(), value.as_map()) {
            (Kind::Handle, _) => found.extend(value.as_str().map(str::to_owned)),
            (Kind::Object(inner), Some(map)) => found.extend(handles(inner, map)),
            _ => {}
        }
    }
    found
}
