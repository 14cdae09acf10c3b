//! Which members a group's `removal_policies` name.

use std::collections::{BTreeMap, HashMap};

use stepclock_resources::resource::{Types, Value};

use crate::call::schema_of;
use crate::stack::Removals;
use crate::state::path::parent;
use crate::state::{Instance, Instances};

/// The number of the member that each entry names. A group keeps this, since a member's reference
/// goes with the member.
pub(crate) type RemovedMembers = BTreeMap<String, usize>;

/// The number of an instance that is a member of the group at `group`.
pub(super) fn member_number(row: &Instance, group: &str) -> Option<usize> {
    let name = row
        .id
        .path
        .rsplit('/')
        .next()
        .filter(|_| parent(&row.id.path) == group);
    name?.parse().ok()
}

/// An entry that is no number, and is the reference of no member, names nothing.
pub(super) fn resolve(
    removals: &Removals,
    group: &str,
    types: &Types,
    instances: &Instances,
) -> RemovedMembers {
    let stored = instances
        .latest(group)
        .map(|row| row.removed_members.clone());
    let mut removed = stored.unwrap_or_default();
    if !removals.appends {
        removed.retain(|entry, _| removals.listed.contains(entry));
    }
    let mut references = None;
    for entry in &removals.listed {
        let number = entry.parse().ok().or_else(|| {
            let references =
                references.get_or_insert_with(|| by_reference(group, types, instances));
            removed.get(entry).or(references.get(entry)).copied()
        });
        if let Some(number) = number {
            removed.insert(entry.clone(), number);
        }
    }
    removed
}

fn by_reference(group: &str, types: &Types, instances: &Instances) -> HashMap<String, usize> {
    let mut numbers = HashMap::new();
    for row in instances.inside(group) {
        let Some(number) = member_number(row, group) else {
            continue;
        };
        let reference = match schema_of(types, row) {
            Some(schema) => Some(row.reference(schema)),
            None => row.state.clone(),
        };
        numbers.insert(row.id.path.clone(), number);
        if let Some(text) = reference.as_ref().and_then(Value::text) {
            numbers.insert(text.into_owned(), number);
        }
    }
    numbers
}
