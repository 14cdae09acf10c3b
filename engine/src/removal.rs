//! Which instances are no longer wanted, and the order in which they can go.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::iter::successors;
use std::sync::Arc;

use stepclock::Graph;

use crate::instance::{Instance, InstanceId};
use crate::ledger::{Ledger, parent};

/// Why an instance goes while its path stays.
pub(crate) const LEFT_OVER: &str = "left over from a replacement";

/// What a walk over the stack has found out.
#[derive(Default)]
pub(crate) struct Census {
    wanted: HashSet<String>,
    /// The paths all of whose children are in `wanted`.
    listed: HashSet<String>,
    /// The generation that is as it should be, at each path that has one.
    settled: HashMap<String, u32>,
    /// Whether what has left the stack is to stay for now.
    pub(crate) spares_removed: bool,
}

impl Census {
    /// Says that the scope at `path` has these resources, and no others.
    pub(crate) fn list(&mut self, path: &str, children: impl Iterator<Item = String>) {
        self.listed.insert(path.to_owned());
        self.wanted.extend(children);
    }

    pub(crate) fn settle(&mut self, path: &str, generation: u32) {
        self.settled.insert(path.to_owned(), generation);
    }

    pub(crate) fn is_settled(&self, id: &InstanceId) -> bool {
        self.settled.get(&id.path) == Some(&id.generation)
    }

    /// Whether another instance has settled at its path.
    pub(crate) fn is_left_over(&self, id: &InstanceId) -> bool {
        self.settled.contains_key(&id.path) && !self.is_settled(id)
    }

    /// Whether the stack is known not to have this path.
    pub(crate) fn is_removed(&self, path: &str) -> bool {
        lineage(path).any(|path| {
            let parent = parent(path);
            let is_known = self.listed.contains(parent) || self.settled.contains_key(parent);
            is_known && !self.wanted.contains(path)
        })
    }

    /// The instances that have been removed or replaced, less those that an instance which did not
    /// settle still needs.
    pub(crate) fn unwanted(&self, ledger: &Ledger) -> Vec<Arc<Instance>> {
        let unsettled = ledger.iter().filter(|row| !self.is_settled(&row.id));
        let (mut unwanted, stuck): (Vec<_>, Vec<_>) = unsettled.cloned().partition(|row| {
            self.is_left_over(&row.id) || (!self.spares_removed && self.is_removed(&row.id.path))
        });
        let mut unvisited: Vec<_> = stuck.iter().flat_map(|row| &row.placement.needs).collect();
        let mut needed = HashSet::new();
        while let Some(id) = unvisited.pop() {
            if let Some(row) = ledger.get(id).filter(|_| needed.insert(id)) {
                unvisited.extend(&row.placement.needs);
                if row.nested {
                    unvisited.extend(ledger.inside(&id.path).map(|inner| &inner.id));
                }
            }
        }
        unwanted.retain(|row| !needed.contains(&row.id));
        unwanted
    }
}

/// A path, and those of the nested stacks around it.
fn lineage(path: &str) -> impl Iterator<Item = &str> {
    successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}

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
pub(crate) fn order<'a>(unwanted: &'a [Arc<Instance>], ledger: &Ledger) -> Graph<Stage<'a>> {
    let going: HashSet<_> = unwanted.iter().map(|row| &row.id).collect();
    let nests: HashMap<_, _> = (unwanted.iter().filter(|row| row.nested))
        .map(|row| (row.id.path.as_str(), &row.id))
        .collect();
    let (mut edges, mut around) = (Vec::new(), BTreeSet::new());
    for row in unwanted {
        let (this, path) = (Stage::Delete(&row.id), parent(&row.id.path));
        for need in &row.placement.needs {
            if going.contains(need) {
                edges.push((Stage::Delete(need), this.clone()));
            }
            if ledger.get(need).is_some_and(|need| need.nested) {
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
        for (later, earlier) in edges.iter().cloned() {
            let _ = graph.add_dependency(later, earlier);
        }
        graph
    })
}

/// These stages, and all that have to come before them.
pub(crate) fn up_to<'a>(
    graph: &Graph<Stage<'a>>,
    last: impl Iterator<Item = Stage<'a>>,
) -> HashSet<Stage<'a>> {
    let (mut unvisited, mut found) = (Vec::from_iter(last), HashSet::new());
    while let Some(stage) = unvisited.pop() {
        if found.insert(stage.clone()) {
            unvisited.extend(graph.dependencies(&stage).cloned());
        }
    }
    found
}
