//! Works out the next step for one resource: its fingerprint, its drift, and the decision.

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Map, ResourceError, Value};

use super::decide::{Decision, Force, Target, decide, is_remade_in_place, up_to_reusable};
use super::{Node, ResourceValues, WalkOptions};
use crate::call::Queries;
use crate::state::path::is_within;
use crate::state::{Followup, Inputs, Instance, InstanceId, Phase};

/// The type that every request replaces, as if `--replace` named it.
pub(crate) const RENEWED_HANDLE: &str = "OS::Heat::UpdateWaitConditionHandle";

/// A resource whose properties have been evaluated. In a plan, some may not be known yet.
pub(crate) struct Resource<'a> {
    pub(crate) node: &'a Node<'a>,
    pub(crate) driver: &'a Driver,
    pub(crate) queries: &'a Queries,
    options: WalkOptions<'a>,
    inputs: Inputs,
    has_fingerprint: bool,
}

/// How much a step asks the type about the world.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Inspection {
    /// As `Preview`, and the drift of a resource that changes anyway, to show it.
    Explain,
    /// As `Full`, before the run: a resource that is new, or has unknown values, is not asked.
    Preview,
    /// As `Preview`, but not the drift.
    Inputs,
    /// The fingerprint, and the drift of a resource that would otherwise be kept.
    Full,
    /// The fingerprint, but only if the properties have changed.
    Changed,
    /// Nothing. A resource that has just acted may have changed its own inputs.
    Skip,
}

/// What to do next about a resource, and why. A plan records it, and a run acts on it.
pub(crate) struct Step {
    pub(crate) decision: Decision,
    /// If it is blocked or has to be recovered: what follows, should its action have to be repeated.
    after_recovery: Option<Decision>,
    /// Whether it is `--replace` that makes it act.
    pub(crate) is_forced: bool,
    /// How the world differs from the properties.
    pub(crate) drift: Option<String>,
    /// Whether only the drift keeps it from being left alone.
    pub(crate) has_drifted: bool,
    /// What the type could not tell. The decision then assumes that nothing has changed there.
    pub(crate) doubt: Option<Doubt>,
}

impl Step {
    /// The decision, once any unfinished action is out of the way.
    pub(crate) fn final_decision(&self) -> &Decision {
        self.after_recovery.as_ref().unwrap_or(&self.decision)
    }
}

pub(crate) enum Doubt {
    Fingerprint(ResourceError),
    Drift(ResourceError),
}

impl<'a> Resource<'a> {
    pub(super) fn new(
        node: &'a Node<'a>,
        driver: &'a Driver,
        queries: &'a Queries,
        options: WalkOptions<'a>,
        props: Map,
    ) -> Self {
        Self {
            node,
            driver,
            queries,
            options,
            inputs: Inputs {
                props,
                fingerprint: None,
            },
            has_fingerprint: false,
        }
    }

    /// They have their fingerprint from the first step on.
    pub(crate) fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target {
            type_name: self.node.declaration.type_name(),
            schema: self.driver.schema(),
            inputs: &self.inputs,
        }
    }

    /// Notes on an instance that is about to act that this is what `--replace` asked for, if it is.
    pub(crate) fn mark_if_replacing(&self, row: &mut Instance) {
        if self.is_to_replace()
            && (row.applied.is_none() || is_remade_in_place(self.driver.schema()))
        {
            row.replaced_in = Some(self.options.request);
        }
    }

    fn is_to_replace(&self) -> bool {
        let path = &self.node.place.path;
        self.node.declaration.type_name() == RENEWED_HANDLE
            || self
                .options
                .replace
                .iter()
                .any(|named| is_within(path, named))
    }

    fn force(&self, latest: Option<&Arc<Instance>>, has_declined: bool) -> Force {
        let is_done = |row: &Arc<Instance>| {
            row.applied.is_some() && row.replaced_in == Some(self.options.request)
        };
        if has_declined {
            Force::Declined
        } else if self.is_to_replace() && !latest.is_some_and(is_done) {
            Force::Requested
        } else {
            Force::None
        }
    }

    /// What is decided about instances whose latest is unfinished, if that may be tried again.
    fn decide_after_recovery(&self, rows: &[Arc<Instance>], force: Force) -> Option<Decision> {
        let mut rows = rows.to_vec();
        let latest = Arc::make_mut(rows.last_mut()?);
        latest.set_unfinished(latest.phase(), Followup::Retry, "");
        Some(decide(&rows, self.target(), force))
    }

    /// `rows` are the instances at its path, oldest first. `has_declined` says that the type has
    /// declined to update the latest.
    pub(crate) async fn step(
        &mut self,
        cx: &Cx,
        mut rows: &[Arc<Instance>],
        inspection: Inspection,
        has_declined: bool,
    ) -> stepclock::Result<Step> {
        if self.options.is_rollback && !has_declined {
            rows = up_to_reusable(rows, self.target());
        }
        let mut doubt = None;
        if !self.has_fingerprint {
            self.has_fingerprint = true;
            let stored = rows.last().and_then(|row| row.latest_inputs());
            self.inputs.fingerprint = stored.and_then(|old| old.fingerprint.clone());
            if self.needs_fingerprint(rows, inspection) {
                doubt = Box::pin(self.take_fingerprint(cx))
                    .await?
                    .err()
                    .map(Doubt::Fingerprint);
            }
        }
        let force = self.force(rows.last(), has_declined);
        let decision = decide(rows, self.target(), force);
        let is_unfinished = matches!(decision, Decision::Blocked(_) | Decision::Recover(_));
        let mut step = Step {
            decision,
            after_recovery: is_unfinished
                .then(|| self.decide_after_recovery(rows, force))
                .flatten(),
            is_forced: force == Force::Requested
                && rows.last().is_some_and(|it| it.applied.is_some()),
            drift: None,
            has_drifted: false,
            doubt,
        };
        if self.needs_drift(&step.decision, inspection) {
            match Box::pin(self.drift(cx, &step.decision)).await {
                Ok(drift) => step.drift = drift,
                Err(error) => step.doubt = Some(Doubt::Drift(unless_interrupted(cx, error)?)),
            }
        }
        if let (Decision::Keep(row), Some(_)) = (&step.decision, &step.drift) {
            step.decision = Decision::Apply(row.clone());
            step.has_drifted = true;
        }
        Ok(step)
    }

    /// Asks the type for the fingerprint, and puts it in the inputs.
    pub(crate) async fn take_fingerprint(
        &mut self,
        cx: &Cx,
    ) -> stepclock::Result<Result<(), ResourceError>> {
        let place = &self.node.place;
        let folder = &place.placement.folder;
        let asked =
            self.queries
                .fingerprint(cx, self.driver, &place.path, folder, &self.inputs.props);
        match asked.await {
            Ok(fingerprint) => self.inputs.fingerprint = fingerprint,
            Err(error) => return Ok(Err(unless_interrupted(cx, error)?)),
        }
        Ok(Ok(()))
    }

    /// What the resources after this one can know of it before it has acted.
    pub(crate) fn expected_values(&self, decision: &Decision, is_in_doubt: bool) -> ResourceValues {
        let schema = self.driver.schema();
        let new_reference = match schema.reference_field() {
            Some(_) => Value::UNKNOWN,
            // The path stays, and whatever names it gets another mailbox.
            None if schema.is_handle() && matches!(decision, Decision::Replace(_)) => {
                Value::UNKNOWN
            }
            None => self.node.place.path.as_str().into(),
        };
        match decision {
            Decision::Keep(row) if !is_in_doubt => {
                // Its attributes are as secret as its properties now are.
                let mut kept = Instance::clone(row);
                kept.applied = Some(self.inputs().clone());
                ResourceValues::of(&kept, schema)
            }
            Decision::Keep(row) | Decision::Apply(row)
                if row.applied.is_some() && !schema.is_handle() =>
            {
                ResourceValues::unknown(Some(row.id.generation), row.reference(schema))
            }
            // The old instance of a replacement goes as a part of this step, so it gets none of its own.
            Decision::Keep(row)
            | Decision::Apply(row)
            | Decision::Recover(row)
            | Decision::Delete(row)
            | Decision::Replace(row) => {
                ResourceValues::unknown(Some(row.id.generation), new_reference)
            }
            Decision::Create => ResourceValues::unknown(Some(1), new_reference),
            Decision::Blocked(_) => ResourceValues::unknown(None, new_reference),
        }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.inputs.props.values().all(Value::is_fully_known)
    }

    fn needs_fingerprint(&self, rows: &[Arc<Instance>], inspection: Inspection) -> bool {
        let stored = rows.last().and_then(|row| row.latest_inputs());
        match inspection {
            // A new resource is created whatever its fingerprint, and its inputs may not exist yet.
            Inspection::Explain | Inspection::Preview | Inspection::Inputs => {
                !rows.is_empty() && self.is_known()
            }
            // A wait's fingerprint is what its handle holds, which changes with no action.
            _ if self.driver.schema().only_waits() => true,
            Inspection::Full => true,
            Inspection::Changed => stored.is_none_or(|old| old.props != self.inputs.props),
            Inspection::Skip => false,
        }
    }

    fn needs_drift(&self, decision: &Decision, inspection: Inspection) -> bool {
        let is_asked = match decision {
            Decision::Blocked(_) | Decision::Recover(_) => false,
            Decision::Keep(_) => matches!(
                inspection,
                Inspection::Explain | Inspection::Preview | Inspection::Full
            ),
            _ => inspection == Inspection::Explain,
        };
        is_asked && self.driver.schema().has_drift_check() && self.is_known()
    }

    async fn drift(&self, cx: &Cx, decision: &Decision) -> Result<Option<String>, ResourceError> {
        let place = &self.node.place;
        let row = match decision {
            Decision::Keep(row) if row.phase() == Phase::Stopped => {
                return Ok(Some("it is stopped".into()));
            }
            Decision::Keep(row) | Decision::Apply(row) => row.clone(),
            _ => {
                let id = InstanceId {
                    path: place.path.clone(),
                    generation: 0,
                };
                Arc::new(Instance::new(id, self.target().type_name, String::new()))
            }
        };
        let folder = &place.placement.folder;
        self.queries
            .drift(cx, self.driver, &row, folder, &self.inputs.props)
            .await
    }
}

/// An error that comes with an interrupt says nothing about the resource.
fn unless_interrupted(cx: &Cx, error: ResourceError) -> stepclock::Result<ResourceError> {
    cx.interrupt().map_or(Ok(error), Err)
}
