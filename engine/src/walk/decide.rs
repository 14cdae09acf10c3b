//! What to do next about one resource, as a pure function of its records and its declaration.

use std::sync::Arc;

use stepclock_resources::resource::{Map, Property, Schema, Value};

use crate::state::{Action, Followup, Inputs, Instance};

/// A resource as its stack file would have it.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) schema: &'a Schema,
    pub(crate) inputs: &'a Inputs,
}

/// What to do next. After `Recover` and `Delete`, ask again.
#[derive(Debug)]
pub(crate) enum Decision {
    /// This instance is what is wanted.
    Keep(Arc<Instance>),
    /// A person has to resolve it first.
    Blocked(Arc<Instance>),
    /// Find out what became of its last action.
    Recover(Arc<Instance>),
    /// It has to go before another can come.
    Delete(Arc<Instance>),
    /// Make the first instance.
    Create,
    /// Make the generation after this one.
    Replace(Arc<Instance>),
    /// Act on this instance: update it, or create it if that never succeeded.
    Apply(Arc<Instance>),
}

impl Decision {
    /// The instance that it is about, if there is one yet.
    pub(crate) fn instance(&self) -> Option<&Arc<Instance>> {
        match self {
            Self::Create => None,
            Self::Keep(row)
            | Self::Blocked(row)
            | Self::Recover(row)
            | Self::Delete(row)
            | Self::Replace(row)
            | Self::Apply(row) => Some(row),
        }
    }
}

/// Why a resource may not be kept, even if it is as its file has it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Force {
    None,
    /// The type has declined to update the latest instance.
    Declined,
    /// `--replace` names it.
    Requested,
}

/// `rows` are the instances at the resource's path, oldest first.
pub(super) fn decide(rows: &[Arc<Instance>], target: Target<'_>, force: Force) -> Decision {
    let Some(latest) = rows.last() else {
        return Decision::Create;
    };
    if let Some(first) = unfinished(latest) {
        return first;
    }
    // A replacement that never came to be is dropped if the stack goes back to what it replaced.
    let candidates = if latest.applied.is_some() {
        &rows[rows.len() - 1..]
    } else {
        rows
    };
    let met = candidates.iter().rfind(|row| target.is_met_by(row));
    if let Some(row) = met.filter(|_| force == Force::None) {
        return Decision::Keep(row.clone());
    }
    let Some(basis) = latest.applied.as_ref().or(latest.latest_inputs()) else {
        return if latest.nested {
            Decision::Replace(latest.clone())
        } else {
            Decision::Apply(latest.clone())
        };
    };
    let is_same_type = latest.type_name == target.type_name;
    let mut changes = target.changes(&basis.props);
    let schema = target.schema;
    let must_replace = match force {
        Force::None => false,
        Force::Declined => true,
        Force::Requested => latest.applied.is_some() && !is_remade_in_place(schema),
    };
    // Two instances of a service would want the same port.
    let goes_first =
        target.is_delete_first() || (force == Force::Requested && schema.is_stoppable());
    if is_same_type
        && !must_replace
        && !changes.any(|name| target.forces_replacement(name, &basis.props))
    {
        Decision::Apply(latest.clone())
    } else if is_same_type && goes_first {
        Decision::Delete(latest.clone())
    } else {
        Decision::Replace(latest.clone())
    }
}

/// Whether `--replace` runs the type's update, since deleting the old instance would undo the new.
pub(super) fn is_remade_in_place(schema: &Schema) -> bool {
    schema.undo_properties().is_some() || schema.file_property().is_some()
}

/// The instances up to the old half of a replacement, if a rollback can go back to that one and not
/// to the latest. A handle is found by its path, so only the latest is of use.
pub(super) fn up_to_reusable<'a>(
    rows: &'a [Arc<Instance>],
    target: Target<'_>,
) -> &'a [Arc<Instance>] {
    let fits = |row: &Arc<Instance>| {
        let can_update = |old: &Inputs| {
            !target
                .changes(&old.props)
                .any(|it| target.forces_replacement(it, &old.props))
        };
        row.type_name == target.type_name
            && !row.is_being_deleted()
            && row.applied.as_ref().is_some_and(can_update)
    };
    let is_settled = rows
        .last()
        .is_some_and(|latest| unfinished(latest).is_none());
    match rows.iter().rposition(fits) {
        Some(place) if is_settled && !target.schema.is_handle() => &rows[..=place],
        _ => rows,
    }
}

/// What has to happen to an instance before it matters what is wanted.
fn unfinished(row: &Arc<Instance>) -> Option<Decision> {
    match (row.followup()?, row.status().action) {
        (Followup::Resolve, _) => Some(Decision::Blocked(row.clone())),
        (_, Action::Delete) => Some(Decision::Delete(row.clone())),
        (Followup::Recover, _) => Some(Decision::Recover(row.clone())),
        (Followup::Retry, _) => None,
    }
}

impl<'a> Target<'a> {
    fn is_met_by(self, row: &Instance) -> bool {
        let is_applied = row.applied.as_ref().is_some_and(|old| self.has_inputs(old));
        is_applied && row.intent().is_none() && row.type_name == self.type_name
    }

    pub(crate) fn has_inputs(self, old: &Inputs) -> bool {
        old.fingerprint == self.inputs.fingerprint && self.changes(&old.props).next().is_none()
    }

    /// The properties that differ from `old`. One that the type has gained since, and that has its
    /// default, is no change.
    pub(crate) fn changes<'b>(self, old: &'b Map) -> impl Iterator<Item = &'b str>
    where
        'a: 'b,
    {
        let new = &self.inputs.props;
        let default = move |name| self.schema.find_property(name)?.default_value();
        let differs = move |&(name, value): &(&'b str, &Value)| {
            old.get(name).or_else(|| default(name)) != Some(value)
        };
        let changed = new.iter().filter(differs).map(|(name, _)| name);
        changed.chain(old.keys().filter(|name| !new.contains_key(name)))
    }

    /// `row` with these inputs, if its delete has failed and they differ only in how to delete.
    pub(crate) fn mend(self, row: &Instance) -> Option<Instance> {
        let intent = row.intent()?;
        let is_for_delete = |name| {
            self.schema
                .find_property(name)
                .is_some_and(Property::is_for_delete)
        };
        let is_mended = row.is_being_deleted()
            && intent.next == Followup::Retry
            && row.type_name == self.type_name
            && self.changes(&intent.inputs.props).all(is_for_delete);
        let mut row = is_mended.then(|| row.clone())?;
        row.set_intended_props(self.inputs.props.clone());
        Some(row)
    }

    fn is_delete_first(self) -> bool {
        let exception = self.schema.delete_first_exception();
        let creates_first = exception.and_then(|name| self.inputs.props.get(name)?.as_bool());
        self.schema.is_delete_first() && creates_first != Some(true)
    }

    pub(crate) fn forces_replacement(self, name: &str, old: &Map) -> bool {
        let property = self.schema.find_property(name);
        property.is_some_and(|it| it.replaces(old, &self.inputs.props))
    }
}

/// Whether two sets of equal properties have the same parts secret.
pub(crate) fn same_secrecy(old: &Map, new: &Map) -> bool {
    new.iter().all(|(name, new)| match old.get(name) {
        Some(old) if old.has_secret() || new.has_secret() => old.masked() == new.masked(),
        _ => true,
    })
}
