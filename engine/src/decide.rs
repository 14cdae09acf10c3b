//! What to do next about one resource. Runs and plans both ask here.

use std::sync::Arc;

use stepclock_resources::resource::{Map, Property, Schema, Value};

use crate::instance::{Followup, Inputs, Instance};
use crate::status::Action;

/// A resource as its stack file would have it.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) schema: &'a Schema,
    pub(crate) inputs: &'a Inputs,
}

/// The next move. After `Recover` and `Delete`, ask again.
#[derive(Debug, PartialEq)]
pub(crate) enum Move<'a> {
    /// This instance is what is wanted.
    Keep(&'a Instance),
    /// A person has to settle it first.
    Blocked(&'a Instance),
    /// Find out what became of its last action.
    Recover(&'a Instance),
    /// It has to go before another can come.
    Delete(&'a Instance),
    /// Make the first instance.
    Create,
    /// Make the generation after this one.
    Replace(&'a Instance),
    /// Act on this instance: update it, or create it if that never succeeded.
    Apply(&'a Instance),
}

/// `rows` are the instances at the resource's path, oldest first. `must_replace` says that the type
/// has declined to update the latest.
pub(crate) fn decide<'a>(
    rows: &'a [Arc<Instance>],
    target: Target<'_>,
    must_replace: bool,
) -> Move<'a> {
    let Some(latest) = rows.last() else {
        return Move::Create;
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
    if let Some(row) = met.filter(|_| !must_replace) {
        return Move::Keep(row);
    }
    let Some(basis) = latest.applied.as_ref().or(latest.latest_inputs()) else {
        return if latest.nested {
            Move::Replace(latest)
        } else {
            Move::Apply(latest)
        };
    };
    let is_same_type = latest.type_name == target.type_name;
    let mut changes = target.changes(&basis.props);
    if is_same_type && !must_replace && !changes.any(|name| target.forces_replacement(name)) {
        Move::Apply(latest)
    } else if is_same_type && target.schema.is_delete_first() {
        Move::Delete(latest)
    } else {
        Move::Replace(latest)
    }
}

/// What has to happen to an instance before it matters what is wanted.
pub(crate) fn unfinished(row: &Instance) -> Option<Move<'_>> {
    match (row.followup()?, row.status.action) {
        (Followup::Resolve, _) => Some(Move::Blocked(row)),
        (_, Action::Delete) => Some(Move::Delete(row)),
        (Followup::Recover, _) => Some(Move::Recover(row)),
        (Followup::Retry, _) => None,
    }
}

impl<'a> Target<'a> {
    fn is_met_by(self, row: &Instance) -> bool {
        let is_applied = row.applied.as_ref().is_some_and(|old| self.has_inputs(old));
        is_applied && row.intent.is_none() && row.type_name == self.type_name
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
        let intent = row.intent.as_ref()?;
        let is_for_delete = |name| {
            self.schema
                .find_property(name)
                .is_some_and(Property::is_for_delete)
        };
        let is_mended = (row.status.action, intent.next) == (Action::Delete, Followup::Retry)
            && row.type_name == self.type_name
            && self.changes(&intent.inputs.props).all(is_for_delete);
        let mut row = is_mended.then(|| row.clone())?;
        row.intent.as_mut()?.inputs.props = self.inputs.props.clone();
        Some(row)
    }

    pub(crate) fn forces_replacement(self, name: &str) -> bool {
        let property = self.schema.find_property(name);
        !property.is_none_or(Property::is_in_place)
    }
}

/// Whether two sets of equal properties have the same parts secret.
pub(crate) fn same_secrecy(old: &Map, new: &Map) -> bool {
    new.iter().all(|(name, new)| match old.get(name) {
        Some(old) if old.has_secret() || new.has_secret() => old.masked() == new.masked(),
        _ => true,
    })
}
