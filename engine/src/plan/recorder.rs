//! The visitor that records each step, and acts on none.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::sync::{Mutex, MutexGuard};

use stepclock::Cx;
use stepclock_resources::resource::{Schema, Value};

use super::uncertainty::{Influences, Withdrawals};
use super::{Change, PlannedStep};
use crate::call::StepError;
use crate::checks::{Checks, pin_inputs, pin_nested, pin_properties, refuse_resizing};
use crate::error::Error;
use crate::stack::{Immutables, Scope, UpdatePolicy};
use crate::state::path::{child, lineage, parent};
use crate::state::{Allows, Instance, Instances, Phase, Secrets};
use crate::sync::lock;
use crate::walk::{
    BatchStart, Decision, Doubt, Effect, Expansion, Inspection, Invalid, LiveSet, Node,
    RemovedMembers, Resource, ResourceValues, Step, Visitor,
};

/// The runner's other tasks get a turn after this many resources.
const STEPS_PER_YIELD: usize = 64;

/// Gives later resources the values that an earlier one keeps, and unknown values for the rest.
pub(super) struct Recorder<'a> {
    instances: Mutex<Instances>,
    /// The types of the instances that have a secret among their properties.
    types_with_secrets: HashSet<String>,
    live_set: &'a Mutex<LiveSet>,
    checks: &'a Checks<'a>,
    purpose: Purpose<'a>,
    state: Mutex<State>,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// The plan is shown, and may be saved. This is the key of the state.
    Show(&'a str),
    /// Only the refusals count, so the types are asked no more than this.
    Check(Inspection),
    /// Only the exports count. A resource that is updated in place is taken to keep its attributes,
    /// unless its type is pure and so makes them from its properties alone. The resources at these
    /// paths are taken to be replaced.
    Exports(&'a HashSet<String>),
}

/// What one walk has come to.
#[derive(Default)]
pub(super) struct Recorded {
    pub(super) steps: Vec<PlannedStep>,
    /// Each with its path.
    pub(super) refusals: Vec<(String, String)>,
    /// The resources that may be replaced, and then have their old half deleted before the walk ends.
    pub(super) deleted_early: HashSet<String>,
}

#[derive(Default)]
struct State {
    steps: Vec<PlannedStep>,
    refusals: Vec<(String, String)>,
    deleted_early: HashSet<String>,
    /// Which batch each member of a group is in, in words.
    batches: HashMap<String, String>,
    /// What each nested stack that is being walked waits for.
    inherited: HashMap<String, Vec<String>>,
    secrets: Secrets,
    influences: Influences,
    withdrawals: Withdrawals,
    /// Why the stack has no plan.
    error: Option<Error>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        instances: Instances,
        secrets: Secrets,
        live_set: &'a Mutex<LiveSet>,
        checks: &'a Checks<'a>,
        purpose: Purpose<'a>,
    ) -> Self {
        let with_secrets = instances.iter().filter(|row| row.has_secret_input());
        Self {
            types_with_secrets: with_secrets.map(|row| row.type_name.clone()).collect(),
            instances: Mutex::new(instances),
            live_set,
            checks,
            purpose,
            state: Mutex::new(State {
                secrets,
                ..State::default()
            }),
        }
    }

    /// The steps of the walk that has ended, unless the stack has to be walked again.
    pub(super) fn take_steps(&self) -> Option<Recorded> {
        let mut state = lock(&self.state);
        let recorded = Recorded {
            steps: take(&mut state.steps),
            refusals: take(&mut state.refusals),
            deleted_early: take(&mut state.deleted_early),
        };
        (!state.withdrawals.end_walk()).then_some(recorded)
    }

    /// Why the walk did not finish.
    pub(super) fn take_error(&self, cx: &Cx) -> Error {
        let error = lock(&self.state)
            .error
            .take()
            .or(cx.interrupt().map(Error::from));
        error.unwrap_or_else(|| Error::Refused("the plan was cut short".into()))
    }

    fn refuse(&self, node: &Node<'_>, reason: Option<String>) {
        if let Some(reason) = reason {
            let mut state = lock(&self.state);
            let reason = state.secrets.mask_message(&reason);
            state.refusals.push((node.place.path.clone(), reason));
        }
    }

    fn fail(&self, error: Error) -> StepError {
        lock(&self.state).error = Some(error);
        StepError::Stopped
    }
}

impl State {
    fn new_step(&self, node: &Node<'_>) -> PlannedStep {
        let scope = parent(&node.place.path);
        let mut step = PlannedStep::new(node.place.path.clone(), node.declaration.type_name());
        step.after = node
            .declaration
            .dependencies()
            .map(|name| child(scope, name))
            .collect();
        if step.after.is_empty() {
            step.after = self.inherited.get(scope).cloned().unwrap_or_default();
        }
        step
    }

    /// `had_secret` says that what is there now may have been made from a secret.
    fn describe(&mut self, resource: &Resource<'_>, step: &Step, had_secret: bool) -> PlannedStep {
        let schema = resource.driver.schema();
        let props = &resource.inputs().props;
        let has_secret = had_secret || props.values().any(Value::has_secret);
        let may_lose_signal = self.withdrawals.may_affect(schema, props);
        let doubt = match &step.doubt {
            Some(Doubt::Drift(error)) => Some(self.shown(&error.to_string(), has_secret)),
            Some(Doubt::Fingerprint(_)) if has_secret => {
                Some("its inputs cannot be read yet".into())
            }
            Some(Doubt::Fingerprint(error)) => Some(
                self.secrets
                    .mask(&format!("its inputs cannot be read yet: {error}")),
            ),
            None => may_lose_signal.then(|| "a signal may be withdrawn".into()),
        };
        let mut planned = self.new_step(resource.node);
        planned.explain(step, resource.target(), doubt);
        planned.drift = step.drift.as_ref().map(|text| self.shown(text, has_secret));
        if step.has_drifted {
            let one_line = planned.drift.take_if(|text| text.lines().count() == 1);
            planned.reason = one_line.unwrap_or_else(|| "it has drifted".into());
            // Its supervisor may be restarting it, and `up` then only waits.
            planned.certain &=
                !matches!(&step.decision, Decision::Apply(row) if row.phase() == Phase::InProgress);
        }
        self.influences.weigh(&mut planned, resource, step);
        planned.explain_policies(&step.decision, &resource.node.place.placement);
        self.withdrawals.note(&planned, schema, props);
        let is_deleted_early = match step.final_decision() {
            Decision::Delete(_) => true,
            Decision::Replace(_) => {
                lineage(&planned.resource).any(|it| self.batches.contains_key(it))
            }
            _ => false,
        };
        if is_deleted_early {
            self.deleted_early.insert(planned.resource.clone());
        }
        planned.saved.allows = match Effect::at_most(step, resource.target()) {
            Effect::Nothing if planned.certain => Allows::Nothing,
            Effect::Nothing | Effect::Restart | Effect::Update => Allows::Update,
            Effect::Create => Allows::Create,
            Effect::Replace => Allows::Replace,
        };
        planned
    }

    fn push(&mut self, mut step: PlannedStep) {
        if let Some(batch) = self.batches.remove(&step.resource) {
            step.remark(&batch);
        }
        self.steps.push(step);
    }

    /// Text from a type, fit to be shown. What is made from a secret need not hold it literally.
    fn shown(&mut self, text: &str, has_secret: bool) -> String {
        if has_secret && text.lines().count() > 1 {
            return "it differs, and is made from a secret".to_owned();
        }
        self.secrets.mask(text)
    }
}

impl Visitor for Recorder<'_> {
    const IS_SEQUENTIAL: bool = true;
    type Permit<'a>
        = ()
    where
        Self: 'a;
    /// Its own step, and the place of the first step inside it.
    type Entered = (PlannedStep, usize);

    fn instances(&self) -> MutexGuard<'_, Instances> {
        lock(&self.instances)
    }

    fn enter_scope(&self, scope: &Scope) {
        for value in &scope.secrets() {
            lock(&self.state).secrets.learn(value);
        }
    }

    async fn admit(&self, cx: &Cx, _: Option<&Schema>) -> Result<(), StepError> {
        let recorded = lock(&self.state).steps.len();
        if recorded % STEPS_PER_YIELD == STEPS_PER_YIELD - 1 {
            cx.yield_now().await?;
        }
        Ok(())
    }

    async fn visit(
        &self,
        cx: &Cx,
        mut resource: Resource<'_>,
    ) -> Result<ResourceValues, StepError> {
        let rows = self.instances().at(&resource.node.place.path).to_vec();
        let inspection = match self.purpose {
            Purpose::Show(_) => Inspection::Explain,
            Purpose::Check(inspection) => inspection,
            Purpose::Exports(_) => Inspection::Skip,
        };
        let step = resource.step(cx, &rows, inspection, false).await?;
        // A new resource may take over the file of any other of its type.
        let had_secret = match step.decision {
            Decision::Keep(_) | Decision::Apply(_)
                if rows.iter().all(|it| it.applied.is_some()) =>
            {
                rows.iter().any(|row| row.has_secret_input())
            }
            _ => self
                .types_with_secrets
                .contains(resource.target().type_name),
        };
        let had_secret = had_secret && step.drift.is_some();
        let mut planned = lock(&self.state).describe(&resource, &step, had_secret);
        let may_read_other_inputs = lock(&self.state).influences.precede(&planned);
        if self.checks.concern(&resource, &step) {
            let refusal = Box::pin(
                self.checks
                    .step(cx, &resource, &step, may_read_other_inputs),
            )
            .await?;
            self.refuse(resource.node, refusal);
        }
        if let Purpose::Show(key) = self.purpose
            && planned.saved.allows != Allows::Nothing
        {
            let mut pins = pin_properties(&resource);
            let inputs = Box::pin(pin_inputs(cx, &resource, &pins, key)).await?;
            if may_read_other_inputs {
                planned.has_unpinned_inputs = inputs.is_some();
            } else {
                pins.inputs = inputs;
            }
            planned.saved.pins = pins;
        }
        let schema = resource.driver.schema();
        let values = match (self.purpose, step.final_decision()) {
            (Purpose::Exports(replaced), _) if replaced.contains(&planned.resource) => {
                ResourceValues::unknown(None, Value::UNKNOWN)
            }
            (Purpose::Exports(_), Decision::Keep(row)) => ResourceValues::of(row, schema),
            (Purpose::Exports(_), Decision::Apply(row))
                if row.applied.is_some() && !schema.is_pure() =>
            {
                ResourceValues::of(row, schema)
            }
            _ => resource.expected_values(&step.decision, !planned.certain),
        };
        lock(&self.state).push(planned);
        Ok(values)
    }

    async fn visit_invalid(&self, _: &Cx, node: &Node<'_>, why: Invalid) -> StepError {
        let type_name = node.declaration.type_name();
        self.fail(match why {
            Invalid::NoSuchType => Error::Refused(format!("the engine has no type {type_name:?}")),
            Invalid::Properties(problems) => problems.into(),
            Invalid::SharedFile(reason) => Error::Refused(format!("{}: {reason}", node.place.path)),
        })
    }

    async fn enter_nested(&self, _: &Cx, node: &Node<'_>) -> Result<Self::Entered, StepError> {
        self.refuse(node, self.checks.nested(node));
        let mut state = lock(&self.state);
        let step = state.new_step(node);
        state
            .inherited
            .insert(step.resource.clone(), step.after.clone());
        state.influences.pass_on(&step);
        Ok((step, state.steps.len()))
    }

    async fn enter_template(
        &self,
        _: &Cx,
        node: &Node<'_>,
        _: &mut Self::Entered,
        immutables: Immutables,
    ) -> Result<(), StepError> {
        let stored = self.instances().latest(&node.place.path).cloned();
        self.refuse(
            node,
            stored.and_then(|row| immutables.refuse_after(&row.immutables)),
        );
        Ok(())
    }

    async fn enter_group(
        &self,
        _: &Cx,
        node: &Node<'_>,
        (step, _): &mut Self::Entered,
        policy: UpdatePolicy,
        _: RemovedMembers,
    ) -> Result<(), StepError> {
        self.refuse(node, self.checks.group(node, policy));
        step.saved.update_policy = policy.to_json();
        Ok(())
    }

    async fn leave_nested(
        &self,
        _: &Cx,
        node: &Node<'_>,
        (mut step, first): Self::Entered,
        expansion: Expansion,
    ) -> Result<ResourceValues, StepError> {
        let path = &node.place.path;
        let stored = self
            .instances()
            .latest(path)
            .filter(|row| row.nested)
            .cloned();
        let values = match expansion {
            Expansion::Unfinished(error) => return Err(error),
            Expansion::Invalid(problems) => return Err(self.fail(problems.into())),
            Expansion::Unknown => {
                step.certain = false;
                step.saved.allows = Allows::Anything;
                step.saved.pins = pin_nested(node.declaration);
                step.decide(
                    Change::Undecided,
                    "its count or a condition is not known yet",
                );
                ResourceValues::unknown(None, Value::UNKNOWN)
            }
            Expansion::Walked {
                reference,
                attributes,
            } => {
                let is_removed = |row: &Instance| lock(self.live_set).is_removed(&row.id.path);
                let shrinks = self.instances().inside(path).any(|row| is_removed(row));
                if stored.as_ref().is_some_and(|row| row.was_created()) {
                    let grows = lock(&self.state).steps[first..]
                        .iter()
                        .any(|it| it.change == Change::Create && it.certain);
                    self.refuse(node, refuse_resizing(node).filter(|_| grows || shrinks));
                }
                summarize(
                    &mut step,
                    stored.is_some(),
                    shrinks,
                    &lock(&self.state).steps[first..],
                );
                ResourceValues {
                    // A new one shares its generation with no instance that is at its path now.
                    generation: Some(stored.map_or(u32::MAX, |row| row.id.generation)),
                    reference,
                    attributes: Some(attributes),
                }
            }
        };
        let mut state = lock(&self.state);
        state.inherited.remove(path);
        state.influences.pass_on(&step);
        state.push(step);
        Ok(values)
    }

    fn may_create(&self, path: &str) -> bool {
        self.checks.may_create(path)
    }

    fn inspection_for_batches(&self) -> Option<Inspection> {
        Some(match self.purpose {
            Purpose::Check(Inspection::Skip) | Purpose::Exports(_) => Inspection::Skip,
            _ => Inspection::Inputs,
        })
    }

    async fn begin_batch(&self, _: &Cx, batch: &BatchStart<'_>) -> Result<(), StepError> {
        let words = format!("batch {} of {}", batch.number, batch.count);
        let members = batch.members.iter().filter(|_| batch.number > 0);
        lock(&self.state)
            .batches
            .extend(members.map(|path| (path.clone(), words.clone())));
        Ok(())
    }
}

/// Gives a nested stack the change that the steps inside it add up to.
fn summarize(step: &mut PlannedStep, exists: bool, shrinks: bool, inside: &[PlannedStep]) {
    let changes = || inside.iter().filter(|inner| inner.change != Change::Keep);
    if !exists {
        step.change = Change::Create;
    } else if shrinks || changes().next().is_some() {
        step.change = Change::Update;
        step.certain = shrinks || changes().any(|inner| inner.certain);
    } else {
        step.certain = inside.iter().all(|inner| inner.certain);
    }
    for inner in inside {
        if parent(&inner.resource) == step.resource {
            step.after.push(inner.resource.clone());
        }
    }
}
