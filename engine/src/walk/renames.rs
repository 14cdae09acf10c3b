//! Finds the resources that have only been renamed.
//!
//! Otherwise the new name would do the work again, and the delete of the old name would then undo
//! it. This concerns the types that say what they are [undone by](Schema::undone_by).

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use stepclock::Cx;
use stepclock_resources::resource::{Map, Schema, Types, Value};

use super::{
    Expansion, Inspection, Invalid, LiveSet, Node, Resource, ResourceValues, ScopeValues, Target,
    Visitor, Walker,
};
use crate::call::{Queries, Sites, StepError, schema_of};
use crate::stack::{GROUP_TYPE, Scope};
use crate::state::path::{lineage, parent};
use crate::state::{Inputs, Instance, InstanceId, Instances};
use crate::sync::lock;

pub(crate) struct Renames {
    /// The instances as they are after the moves.
    pub(crate) instances: Instances,
    /// What has moved to each path.
    pub(crate) moves: BTreeMap<String, InstanceId>,
    pub(crate) leaving: Leaving,
    /// Why the run must not begin.
    pub(crate) refusal: Option<String>,
}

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
struct Arrival {
    path: String,
    undo: Undo,
    /// Set if a record can move there: it has never acted, and is no member of a group.
    inputs: Option<Inputs>,
}

impl Renames {
    pub(crate) fn are_possible(types: &Types, instances: &Instances) -> bool {
        instances.iter().any(|row| {
            let properties = schema_of(types, row).and_then(Schema::undo_properties);
            let both = properties.zip(row.latest_inputs());
            both.is_some_and(|((undo, _), inputs)| inputs.props.contains_key(undo))
        })
    }

    /// Walks the stack until no more has moved, since a move makes the values of others known.
    pub(crate) async fn find(
        cx: &Cx,
        types: &Types,
        queries: &Queries,
        scope: &Scope,
        instances: Instances,
    ) -> stepclock::Result<Self> {
        let finder = Finder {
            sites: queries.sites(),
            instances: Mutex::new(instances),
            arrivals: Mutex::default(),
            declared: Mutex::default(),
        };
        let live_set = Mutex::<LiveSet>::default();
        let walker = Walker {
            types,
            queries,
            live_set: &live_set,
            visitor: &finder,
        };
        let mut moves = BTreeMap::new();
        loop {
            // The walk that follows reports whatever is wrong with the stack.
            let walked = walker.walk(cx, scope, &ScopeValues::default()).await;
            if let (Err(_), Some(interrupt)) = (walked, cx.interrupt()) {
                return Err(interrupt);
            }
            let arrivals = std::mem::take(&mut *lock(&finder.arrivals));
            let mut instances = lock(&finder.instances);
            let leaves = |row: &Instance| {
                let declared = lock(&finder.declared);
                let has_other_type = declared
                    .get(&row.id.path)
                    .is_some_and(|it| *it != row.type_name);
                has_other_type || lock(&live_set).is_removed(&row.id.path)
            };
            let leaving = Leaving::of(types, finder.sites, &instances, leaves);
            let found = leaving.identical_to(types, &arrivals);
            if found.is_empty() {
                let refusal = arrivals
                    .iter()
                    .find_map(|it| leaving.refuse(&it.path, &it.undo, types));
                return Ok(Self {
                    instances: std::mem::take(&mut instances),
                    moves,
                    leaving,
                    refusal,
                });
            }
            move_all(&mut instances, &found);
            moves.extend(found);
        }
    }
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
    fn of(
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
    fn identical_to(&self, types: &Types, arrivals: &[Arrival]) -> Vec<(String, InstanceId)> {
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
                pairs.push((path.clone(), row.id.clone()));
            }
        }
        pairs.retain(|(_, from)| claims[from] == 1);
        pairs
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
             the same; use two runs: remove {old:?} first, and add {new:?} afterwards. To keep the \
             work, rename one complete resource at a time, and change it in a later run"
        ))
    }
}

/// Gives each instance its new path, also in the dependencies of the others.
fn move_all(instances: &mut Instances, moves: &[(String, InstanceId)]) {
    let mut new_ids = HashMap::new();
    for (path, from) in moves {
        let Some(mut row) = instances.get(from).map(|row| Instance::clone(row)) else {
            continue;
        };
        let latest = instances.latest(path).map_or(0, |row| row.id.generation);
        row.id = InstanceId {
            path: path.clone(),
            generation: latest.saturating_add(1),
        };
        new_ids.insert(from, row.id.clone());
        instances.set(from, None);
        instances.set(&row.id.clone(), Some(Arc::new(row)));
    }
    let needs_moved = |row: &&Arc<Instance>| {
        row.placement
            .needs
            .iter()
            .any(|it| new_ids.contains_key(it))
    };
    for row in Vec::from_iter(instances.iter().filter(needs_moved).cloned()) {
        let mut row = Arc::unwrap_or_clone(row);
        for need in &mut row.placement.needs {
            if let Some(new) = new_ids.get(need) {
                *need = new.clone();
            }
        }
        row.placement.needs.sort();
        instances.set(&row.id.clone(), Some(Arc::new(row)));
    }
}

/// The visitor that lists the arrivals. It asks no type about the world.
struct Finder<'a> {
    sites: &'a Sites,
    instances: Mutex<Instances>,
    arrivals: Mutex<Vec<Arrival>>,
    /// The type that the stack has at each path.
    declared: Mutex<HashMap<String, String>>,
}

impl Finder<'_> {
    fn note_type(&self, node: &Node<'_>) {
        let type_name = node.declaration.type_name().to_owned();
        lock(&self.declared).insert(node.place.path.clone(), type_name);
    }
}

impl Visitor for Finder<'_> {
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
        self.note_type(resource.node);
        let path = resource.node.place.path.clone();
        let rows = self.instances().at(&path).to_vec();
        let step = resource.step(cx, &rows, Inspection::Skip, false).await?;
        if let Some(undo) = Undo::of_arrival(self.sites, &resource, &rows) {
            let has_acted = |row: &Arc<Instance>| {
                row.type_name == undo.type_name && row.latest_inputs().is_some()
            };
            let can_move = !resource.node.place.is_in_group && !rows.iter().any(has_acted);
            let inputs = can_move.then(|| resource.inputs().clone());
            lock(&self.arrivals).push(Arrival { path, undo, inputs });
        }
        Ok(resource.expected_values(&step.decision, false))
    }

    async fn visit_invalid(&self, _: &Cx, _: &Node<'_>, _: Invalid) -> StepError {
        StepError::Stopped
    }

    async fn enter_nested(&self, _: &Cx, node: &Node<'_>) -> Result<(), StepError> {
        self.note_type(node);
        Ok(())
    }

    async fn leave_nested(
        &self,
        _: &Cx,
        _: &Node<'_>,
        (): (),
        expansion: Expansion,
    ) -> Result<ResourceValues, StepError> {
        Ok(match expansion {
            Expansion::Walked {
                reference,
                attributes,
            } => ResourceValues {
                generation: None,
                reference,
                attributes: Some(attributes),
            },
            _ => ResourceValues::unknown(None, Value::UNKNOWN),
        })
    }
}
