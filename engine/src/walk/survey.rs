//! The visitor that lists what a stack has and what would change, for the walk that follows it.

use std::sync::{Mutex, MutexGuard};

use stepclock::Cx;
use stepclock_resources::resource::{Schema, Value};

use super::undo::Arrival;
use super::{Effect, Expansion, Inspection, Invalid, Node, Resource, ResourceValues, Visitor};
use crate::call::{Sites, StepError};
use crate::stack::Scope;
use crate::state::Instances;
use crate::sync::lock;

pub(super) struct Survey<'a> {
    instances: Mutex<Instances>,
    inspection: Inspection,
    /// With these it looks for arrivals too.
    sites: Option<&'a Sites>,
    found: Mutex<Vec<Found>>,
}

/// One resource or nested stack.
pub(super) struct Found {
    pub(super) path: String,
    pub(super) type_name: String,
    pub(super) is_nested: bool,
    pub(super) declares_protection: bool,
    /// The paths that its `moved_from` may mean.
    pub(super) moved_from: Vec<String>,
    /// Whether it would do more than start again, or may.
    pub(super) changes: bool,
    pub(super) arrival: Option<Arrival>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(
        instances: Instances,
        inspection: Inspection,
        sites: Option<&'a Sites>,
    ) -> Self {
        Self {
            instances: Mutex::new(instances),
            inspection,
            sites,
            found: Mutex::default(),
        }
    }

    /// What the latest walk has found.
    pub(super) fn take(&self) -> Vec<Found> {
        std::mem::take(&mut lock(&self.found))
    }

    fn note(&self, node: &Node<'_>, changes: bool, arrival: Option<Arrival>) {
        lock(&self.found).push(Found {
            path: node.place.path.clone(),
            type_name: node.declaration.type_name().to_owned(),
            is_nested: node.declaration.is_nested(),
            declares_protection: node.place.declares_protection(),
            moved_from: node.declaration.moved_from(),
            changes,
            arrival,
        });
    }
}

impl Visitor for Survey<'_> {
    const IS_SEQUENTIAL: bool = false;
    type Permit<'a>
        = ()
    where
        Self: 'a;
    type Entered = ();

    fn instances(&self) -> MutexGuard<'_, Instances> {
        lock(&self.instances)
    }

    fn enter_scope(&self, _: &Scope) {}

    async fn admit(&self, _: &Cx, _: Option<&Schema>) -> Result<(), StepError> {
        Ok(())
    }

    async fn visit(
        &self,
        cx: &Cx,
        mut resource: Resource<'_>,
    ) -> Result<ResourceValues, StepError> {
        let rows = self.instances().at(&resource.node.place.path).to_vec();
        let step = resource.step(cx, &rows, self.inspection, false).await?;
        let effect = Effect::at_most(&step, resource.target());
        let changes = step.doubt.is_some() || !matches!(effect, Effect::Nothing | Effect::Restart);
        let arrival = self
            .sites
            .and_then(|sites| Arrival::of(sites, &resource, &rows));
        self.note(resource.node, changes, arrival);
        Ok(match (effect, rows.last()) {
            // What it would give after starting again is no change of the stack's.
            (Effect::Restart, Some(row)) => ResourceValues::of(row, resource.driver.schema()),
            _ => resource.expected_values(&step.decision, false),
        })
    }

    async fn visit_invalid(&self, _: &Cx, node: &Node<'_>, _: Invalid) -> StepError {
        self.note(node, true, None);
        StepError::Stopped
    }

    async fn enter_nested(&self, _: &Cx, _: &Node<'_>) -> Result<(), StepError> {
        Ok(())
    }

    async fn leave_nested(
        &self,
        _: &Cx,
        node: &Node<'_>,
        (): (),
        expansion: Expansion,
    ) -> Result<ResourceValues, StepError> {
        let Expansion::Walked {
            reference,
            attributes,
        } = expansion
        else {
            self.note(node, true, None);
            return Ok(ResourceValues::unknown(None, Value::UNKNOWN));
        };
        self.note(node, false, None);
        Ok(ResourceValues {
            generation: None,
            reference,
            attributes: Some(attributes),
        })
    }
}
