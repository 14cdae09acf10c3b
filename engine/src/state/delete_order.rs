//! The order in which instances can be deleted or stopped, from their stored dependencies.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use stepclock::Graph;

use super::path::{lineage, parent};
use super::{Instance, InstanceId, Instances};

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Stage<'a> {
    /// Delete this instance.
    Delete(&'a InstanceId),
    /// All that needed the nested stack at this path have gone. It saves an edge from each of
    /// them to each resource inside.
    Unneeded(&'a str),
}

impl fmt::Display for Stage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Delete(id) => f.write_str(&id.path),
            Self::Unneeded(path) => f.write_str(path),
        }
    }
}

/// The stored edges in reverse: each instance goes after those that need it.
pub(crate) fn delete_order<'a>(
    unwanted: &'a [Arc<Instance>],
    instances: &Instances,
) -> Graph<Stage<'a>> {
    let going: HashSet<_> = unwanted.iter().map(|row| &row.id).collect();
    let nests = unwanted.iter().filter(|row| row.nested);
    let nests: HashMap<_, _> = nests.map(|row| (row.id.path.as_str(), &row.id)).collect();
    let mut edges = Vec::new();
    let mut around = BTreeSet::new();
    for row in unwanted {
        let this = Stage::Delete(&row.id);
        let path = parent(&row.id.path);
        for need in &row.placement.needs {
            if going.contains(need) {
                edges.push((Stage::Delete(need), this.clone()));
            }
            if instances.get(need).is_some_and(|need| need.nested) {
                edges.push((Stage::Unneeded(&need.path), this.clone()));
            }
        }
        if let Some(nest) = nests.get(path) {
            edges.push((Stage::Delete(nest), this.clone()));
        }
        if !path.is_empty() {
            edges.push((this, Stage::Unneeded(path)));
            around.extend(lineage(path));
        }
    }
    let inner = around.into_iter().filter(|path| !parent(path).is_empty());
    edges.extend(inner.map(|path| (Stage::Unneeded(path), Stage::Unneeded(parent(path)))));

    let alone = unwanted.iter().map(|row| (Stage::Delete(&row.id), None));
    let paired = edges
        .iter()
        .cloned()
        .map(|(later, earlier)| (later, Some(earlier)));
    Graph::from_dependencies(alone.clone().chain(paired)).unwrap_or_else(|_| {
        // Edges that different versions of a stack stored can form a cycle. Keep all the others.
        let mut graph = Graph::new();
        for (stage, _) in alone {
            graph.add(stage);
        }
        for (later, earlier) in &edges {
            if graph.add_dependency(later.clone(), earlier.clone()).is_err() {
                tracing::debug!(%later, %earlier, "a stored dependency closes a cycle, and is ignored");
            }
        }
        graph
    })
}

/// These instances, and all that they need.
pub(crate) fn needed_by(instances: &Instances, ids: &[InstanceId]) -> Vec<Arc<Instance>> {
    let rows = Vec::from_iter(instances.iter().cloned());
    let graph = delete_order(&rows, instances).reversed();
    let needed = up_to(&graph, ids.iter().map(Stage::Delete));
    let is_needed = |row: &&Arc<Instance>| needed.contains(&Stage::Delete(&row.id));
    rows.iter().filter(is_needed).cloned().collect()
}

/// These stages, and all that have to come before them.
pub(crate) fn up_to<'a>(
    graph: &Graph<Stage<'a>>,
    last: impl Iterator<Item = Stage<'a>>,
) -> HashSet<Stage<'a>> {
    let mut unvisited = Vec::from_iter(last);
    let mut found = HashSet::new();
    while let Some(stage) = unvisited.pop() {
        if found.insert(stage.clone()) {
            unvisited.extend(graph.dependencies(&stage).cloned());
        }
    }
    found
}
