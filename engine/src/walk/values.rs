//! What the resources of one scope know of each other, and the order in which they go.

use std::collections::HashMap;
use std::sync::Mutex;

use stepclock::Graph;
use stepclock_resources::resource::{Map, Schema, Types, Value};

use crate::stack::{Declaration, Exports, Facts, Scope};
use crate::state::path::child;
use crate::state::{Instance, Instances};
use crate::sync::lock;

/// What a resource gives to those that refer to it.
pub(crate) struct ResourceValues {
    /// That of the instance which stays at its path. None if a plan cannot tell.
    pub(crate) generation: Option<u32>,
    pub(crate) reference: Value,
    /// None if they are not known yet.
    pub(crate) attributes: Option<Map>,
}

impl ResourceValues {
    pub(crate) fn unknown(generation: Option<u32>, reference: Value) -> Self {
        Self {
            generation,
            reference,
            attributes: None,
        }
    }

    pub(crate) fn of(row: &Instance, schema: &Schema) -> Self {
        Self {
            generation: Some(row.id.generation),
            reference: row.reference(schema),
            attributes: Some(row.attributes(schema)),
        }
    }
}

/// The values of the resources that have been visited so far, by name.
#[derive(Default)]
pub(crate) struct ScopeValues {
    resources: Mutex<HashMap<String, ResourceValues>>,
    /// Those of the nested stacks among them.
    inner_exports: Mutex<Exports>,
}

impl ScopeValues {
    pub(super) fn insert(&self, name: &str, values: ResourceValues) {
        lock(&self.resources).insert(name.to_owned(), values);
    }

    pub(super) fn add_exports(&self, exports: Exports) {
        lock(&self.inner_exports).add_all(exports);
    }

    /// The exports of the scope that these are the values of, and of all inside it.
    pub(crate) fn exports(&self, scope: &Scope) -> Exports {
        let mut exports = scope.exports(self);
        exports.add_all(lock(&self.inner_exports).clone());
        exports
    }

    pub(super) fn generation(&self, name: &str) -> Option<u32> {
        lock(&self.resources).get(name)?.generation
    }
}

impl Facts for ScopeValues {
    fn reference(&self, resource: &str) -> Value {
        lock(&self.resources)
            .get(resource)
            .map_or(Value::UNKNOWN, |values| values.reference.clone())
    }

    fn attribute(&self, resource: &str, name: &str) -> Option<Value> {
        match lock(&self.resources)
            .get(resource)
            .and_then(|values| values.attributes.as_ref())
        {
            Some(attributes) => attributes.get(name).cloned(),
            None => Some(Value::UNKNOWN),
        }
    }
}

/// The resources of the scope at `path`, each with the places of the earlier ones that it awaits.
///
/// Those are its dependencies, and for a wait that is already over, the others that use its handle:
/// they may withdraw a signal, and its dependents should not run on the old data first.
pub(super) fn order(
    scope: &Scope,
    path: &str,
    types: &Types,
    instances: &Instances,
) -> Vec<(Declaration, Vec<usize>)> {
    let all: Vec<_> = scope.resources().collect();
    let places: HashMap<_, _> = all.iter().map(Declaration::name).zip(0..).collect();
    let needs = |one: &Declaration| -> Vec<usize> {
        one.dependencies()
            .filter_map(|name| places.get(name).copied())
            .collect()
    };
    let needs: Vec<_> = all.iter().map(needs).collect();
    let is = |place: usize, test: fn(&Schema) -> bool| {
        !all[place].is_nested() && types.schema(all[place].type_name()).is_some_and(test)
    };

    let mut finished = Vec::new();
    let mut senders = HashMap::<_, Vec<_>>::new();
    for (place, needs) in needs.iter().enumerate() {
        for &handle in needs.iter().filter(|&&need| is(need, Schema::is_handle)) {
            let rows = instances.at(&child(path, all[place].name()));
            if !is(place, Schema::only_waits) {
                senders.entry(handle).or_default().push(place);
            } else if rows.last().is_some_and(|row| row.is_complete()) {
                finished.push((place, handle));
            }
        }
    }
    let graph = (!finished.is_empty()).then(|| needs.iter().cloned().enumerate());
    let Some(Ok(mut graph)) = graph.map(Graph::from_dependencies) else {
        return all.into_iter().zip(needs).collect();
    };
    for (wait, handle) in finished {
        for &sender in senders.get(&handle).into_iter().flatten() {
            if graph.add_dependency(wait, sender).is_err() {
                let sender = all[sender].name();
                tracing::debug!(
                    sender,
                    "a sender depends on its handle's wait, and comes after it"
                );
            }
        }
    }
    let moved: HashMap<usize, usize> = graph.order().copied().zip(0..).collect();
    let placed = |old: &usize| {
        let needs = graph.dependencies(old).map(|need| moved[need]);
        (all[*old].clone(), needs.collect())
    };
    graph.order().map(placed).collect()
}
