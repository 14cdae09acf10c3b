//! What a step comes to, as far as a plan or a protection is concerned.

use stepclock_resources::resource::{Schema, Value};

use super::{Decision, Step, Target};
use crate::state::Inputs;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Nothing,
    /// A service starts again, or a wait begins again, just as it was.
    Restart,
    Create,
    Update,
    Replace,
}

pub(crate) fn is_restart(schema: &Schema, old: &Inputs, new: &Inputs) -> bool {
    let is_same_service = schema.is_stoppable() && old.fingerprint == new.fingerprint;
    (is_same_service || schema.only_waits()) && old.props == new.props
}

impl Effect {
    /// If every value that is not known yet turns out to be new.
    pub(crate) fn at_most(step: &Step, target: Target<'_>) -> Self {
        match step.final_decision() {
            Decision::Keep(_) | Decision::Blocked(_) | Decision::Recover(_) => Self::Nothing,
            Decision::Create => Self::Create,
            Decision::Apply(row) => match &row.applied {
                None => Self::Create,
                Some(_) if step.is_forced => Self::Replace,
                Some(old) if is_restart(target.schema, old, target.inputs) => Self::Restart,
                Some(_) => Self::Update,
            },
            Decision::Replace(row) | Decision::Delete(row)
                if row.applied.is_none() && !row.nested =>
            {
                Self::Create
            }
            Decision::Replace(_) | Decision::Delete(_) => Self::Replace,
        }
    }

    /// If every value that is not known yet turns out as it was. With `may_read_other_inputs`, an
    /// earlier step may yet put back what the resource reads.
    pub(crate) fn at_least(step: &Step, target: Target<'_>, may_read_other_inputs: bool) -> Self {
        let most = Self::at_most(step, target);
        let (Decision::Apply(row) | Decision::Replace(row) | Decision::Delete(row)) =
            step.final_decision()
        else {
            return most;
        };
        let is_comparable =
            !step.is_forced && row.type_name == target.type_name && !row.is_being_deleted();
        let Some(old) = row
            .applied
            .as_ref()
            .filter(|_| is_comparable && most != Self::Restart)
        else {
            return most;
        };
        let is_known = |name: &&str| {
            target
                .inputs
                .props
                .get(name)
                .is_none_or(Value::is_fully_known)
        };
        let (known, unknown): (Vec<_>, Vec<_>) = target.changes(&old.props).partition(is_known);
        let forces = |names: &[&str]| {
            names
                .iter()
                .any(|name| target.forces_replacement(name, &old.props))
        };
        if most == Self::Replace && (forces(&known) || !forces(&unknown)) {
            Self::Replace
        } else if known.is_empty()
            && row.intent().is_none()
            && (may_read_other_inputs || !unknown.is_empty())
        {
            Self::Nothing
        } else {
            Self::Update
        }
    }
}
