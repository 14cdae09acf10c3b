//! Finds the resources that have only been renamed.
//!
//! Otherwise the new name would do the work again, and the delete of the old name would then undo
//! it. This concerns the types that say what they are [undone by](Schema::undone_by).

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stepclock_resources::resource::{Map, Schema, Types, Value};

use super::{Resource, Target};
use crate::call::{Sites, schema_of};
use crate::stack::GROUP_TYPE;
use crate::state::path::{lineage, parent};
use crate::state::{Inputs, Instance, InstanceId, Instances};

/// What a delete runs, and where.
#[derive(Eq, Hash, PartialEq)]
struct Undo {
    type_name: String,
    command: String,
    folder: PathBuf,
}

/// The instances that leave the stack, by what their deletes run.
#[derive(Default)]
pub(crate) struct Leaving(HashMap<Undo, Vec<Leaver>>);

struct Leaver {
    row: Arc<Instance>,
    /// A member of a group is never moved.
    can_move: bool,
}

/// A resource whose delete is to run something that it has not had before.
pub(super) struct Arrival {
    path: String,
    undo: Undo,
    /// Set if a record can move there: it has never acted, and is no member of a group.
    inputs: Option<Inputs>,
}

impl Arrival {
    /// `rows` are the instances at the resource's path.
    pub(super) fn of(
        sites: &Sites,
        resource: &Resource<'_>,
        rows: &[Arc<Instance>],
    ) -> Option<Self> {
        let undo = Undo::of_arrival(sites, resource, rows)?;
        let has_acted =
            |row: &Arc<Instance>| row.type_name == undo.type_name && row.latest_inputs().is_some();
        let can_move = !resource.node.place.is_in_group && !rows.iter().any(has_acted);
        Some(Self {
            path: resource.node.place.path.clone(),
            undo,
            inputs: can_move.then(|| resource.inputs().clone()),
        })
    }
}

/// Whether the delete of any instance would run something.
pub(super) fn any_undoes(types: &Types, instances: &Instances) -> bool {
    instances.iter().any(|row| {
        let properties = schema_of(types, row).and_then(Schema::undo_properties);
        let both = properties.zip(row.latest_inputs());
        both.is_some_and(|((undo, _), inputs)| inputs.props.contains_key(undo))
    })
}

impl Undo {
    /// `folder` is that of the file which declares the resource.
    fn of(
        sites: &Sites,
        type_name: &str,
        schema: &Schema,
        props: &Map,
        folder: &Path,
    ) -> Option<Self> {
        let (undo, inside) = schema.undo_properties()?;
        let command = props.get(undo).filter(|it| it.is_fully_known())?;
        let inside = props.get(inside).map_or(Some(""), Value::as_str)?;
        Some(Self {
            type_name: type_name.to_owned(),
            command: command.reveal().to_string(),
            folder: sites.real_path(&folder.join(inside)),
        })
    }

    /// That of a resource, unless one of its instances has it already.
    fn of_arrival(sites: &Sites, resource: &Resource<'_>, rows: &[Arc<Instance>]) -> Option<Self> {
        let Target {
            type_name,
            schema,
            inputs,
        } = resource.target();
        let (undo, inside) = schema.undo_properties()?;
        let is_same = |old: &Inputs| {
            [undo, inside]
                .iter()
                .all(|it| old.props.get(it) == inputs.props.get(it))
        };
        if rows
            .iter()
            .any(|row| row.latest_inputs().is_some_and(is_same))
        {
            return None;
        }
        let folder = sites.folder(&resource.node.place.placement.folder);
        Self::of(sites, type_name, schema, &inputs.props, &folder)
    }
}

impl Leaving {
    pub(super) fn of(
        types: &Types,
        sites: &Sites,
        instances: &Instances,
        leaves: impl Fn(&Instance) -> bool,
    ) -> Self {
        let mut leaving = Self::default();
        for row in instances.iter().filter(|row| leaves(row)) {
            let Some((schema, inputs)) = schema_of(types, row).zip(row.latest_inputs()) else {
                continue;
            };
            let around = lineage(parent(&row.id.path)).flat_map(|path| instances.at(path));
            let groups = Vec::from_iter(around.filter(|it| it.type_name == GROUP_TYPE));
            // A group that shrinks means to undo the work of its members.
            if groups.iter().any(|group| !leaves(group)) {
                continue;
            }
            let made_in = sites.made_in(row).filter(|it| !sites.is_gone(it));
            let folder = made_in.unwrap_or_else(|| sites.folder(&row.placement.folder));
            if let Some(undo) = Undo::of(sites, &row.type_name, schema, &inputs.props, &folder) {
                leaving.0.entry(undo).or_default().push(Leaver {
                    row: row.clone(),
                    can_move: groups.is_empty(),
                });
            }
        }
        leaving
    }

    /// The arrivals that are the same as one complete instance, which no other arrival is.
    pub(super) fn identical_to(
        &self,
        types: &Types,
        arrivals: &[Arrival],
    ) -> Vec<(InstanceId, String)> {
        let mut pairs = Vec::new();
        let mut claims = HashMap::<&InstanceId, usize>::new();
        for Arrival { path, undo, inputs } in arrivals {
            let (Some(leavers), Some(schema), Some(inputs)) =
                (self.0.get(undo), types.schema(&undo.type_name), inputs)
            else {
                continue;
            };
            let target = Target {
                type_name: &undo.type_name,
                schema,
                inputs,
            };
            let is_same = |old: &Inputs| target.changes(&old.props).next().is_none();
            let rows = leavers.iter().filter(|it| it.can_move).map(|it| &it.row);
            let same = Vec::from_iter(rows.filter(|row| row.latest_inputs().is_some_and(is_same)));
            for row in &same {
                *claims.entry(&row.id).or_default() += 1;
            }
            if let [row] = same[..]
                && row.is_complete()
            {
                pairs.push((row.id.clone(), path.clone()));
            }
        }
        pairs.retain(|(from, _)| claims[from] == 1);
        pairs
    }

    /// Why the run must not begin, if a delete would undo the work of one of these.
    pub(super) fn refuse_any(&self, types: &Types, arrivals: &[Arrival]) -> Option<String> {
        arrivals
            .iter()
            .find_map(|it| self.refuse(&it.path, &it.undo, types))
    }

    /// Why a resource must not act, if the delete of another would undo that.
    pub(crate) fn refuse_arrival(
        &self,
        types: &Types,
        sites: &Sites,
        resource: &Resource<'_>,
        rows: &[Arc<Instance>],
    ) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        let undo = Undo::of_arrival(sites, resource, rows)?;
        self.refuse(&resource.node.place.path, &undo, types)
    }

    fn refuse(&self, new: &str, undo: &Undo, types: &Types) -> Option<String> {
        let mut rows = self.0.get(undo)?.iter().map(|leaver| &leaver.row);
        let old = &rows.find(|row| !row.placement.retain)?.id.path;
        let (property, _) = types.schema(&undo.type_name)?.undo_properties()?;
        Some(format!(
            "{old:?} leaves the stack, and its {property} would undo the work of {new:?}, which has \
             the same; to keep the work, give {new:?} `moved_from: {old}`. Otherwise use two runs: \
             remove {old:?} first, and add {new:?} afterwards"
        ))
    }
}
