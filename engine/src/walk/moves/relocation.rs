//! Gives instances their new paths, also where other instances name them.

use std::collections::HashMap;
use std::sync::Arc;

use stepclock_resources::resource::{Data, Kind, Map, Property, Types, Value};

use crate::call::schema_of;
use crate::state::{FormerPath, Instance, InstanceId, Instances};

/// A rollback goes back no further than the history does.
const KEPT_PATHS: usize = 100;

/// Instances, each with its new path.
pub(super) type Round = Vec<(InstanceId, String)>;

/// `request` is the number of the one that makes the moves.
pub(super) fn relocate(types: &Types, instances: &mut Instances, round: &Round, request: u64) {
    let mut taken = Vec::new();
    for (from, to) in round {
        if let Some(row) = instances.get(from).cloned() {
            instances.set(from, None);
            taken.push((Arc::unwrap_or_clone(row), from, to));
        }
    }
    let mut new_ids = HashMap::new();
    let mut new_paths = HashMap::new();
    for (mut row, from, to) in taken {
        let latest = instances.latest(to).map_or(0, |row| row.id.generation);
        row.id = InstanceId {
            path: to.clone(),
            generation: latest.saturating_add(1),
        };
        row.former_paths.push(FormerPath {
            path: from.path.clone(),
            left_in: request,
        });
        row.former_paths
            .drain(..row.former_paths.len().saturating_sub(KEPT_PATHS));
        new_ids.insert(from, row.id.clone());
        new_paths.insert(from.path.as_str(), to.as_str());
        instances.set(&row.id.clone(), Some(Arc::new(row)));
    }

    for old in Vec::from_iter(instances.iter().cloned()) {
        let mut row = Instance::clone(&old);
        for need in &mut row.placement.needs {
            if let Some(new) = new_ids.get(need) {
                *need = new.clone();
            }
        }
        row.placement.needs.sort();
        if let Some(schema) = schema_of(types, &old) {
            for props in row.props_mut() {
                rename_handles(schema.properties(), props, &new_paths);
                if let Some(name) = schema.reload_property() {
                    rename(props, name, &new_paths);
                }
            }
        }
        if row != *old {
            instances.set(&old.id, Some(Arc::new(row)));
        }
    }
}

fn rename_handles(properties: &[Property], props: &mut Map, new_paths: &HashMap<&str, &str>) {
    for property in properties {
        let name = property.name();
        match (property.kind(), props.get(name)) {
            (Kind::Handle, _) => rename(props, name, new_paths),
            (Kind::Object(inner), Some(value)) if !value.is_secret() => {
                if let Some(mut map) = value.as_map().cloned() {
                    rename_handles(inner, &mut map, new_paths);
                    props.insert(name, map.into());
                }
            }
            _ => {}
        }
    }
}

/// The property is a path, or a list of them.
fn rename(props: &mut Map, name: &str, new_paths: &HashMap<&str, &str>) {
    let renamed = |path: &Value| match path.as_str().and_then(|it| new_paths.get(it)) {
        Some(new) => Value::from(*new).secret_if(path.is_secret()),
        None => path.clone(),
    };
    if let Some(value) = props.get(name) {
        let new = match value.data() {
            Data::List(paths) => {
                Value::from_iter(paths.iter().map(renamed)).secret_if(value.is_secret())
            }
            _ => renamed(value),
        };
        props.insert(name, new);
    }
}
