//! Which instances are no longer wanted.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::state::path::{is_within, lineage, parent};
use crate::state::{Instance, InstanceId, Instances};

/// Why an instance goes while its path stays.
pub(crate) const LEFT_OVER: &str = "left over from a replacement";

/// The paths and the instances that a walk has found the stack to have.
#[derive(Default)]
pub(crate) struct LiveSet {
    wanted: HashSet<String>,
    /// The paths all of whose children are in `wanted`.
    listed: HashSet<String>,
    /// The generation that is as it should be, at each path that has one.
    settled: HashMap<String, u32>,
    /// The resource that writes each file.
    files: HashMap<PathBuf, String>,
    /// Unless there are none, only what is within these counts as removed.
    targets: Vec<String>,
    /// The members that a batch has taken out of their groups.
    dropped: HashSet<String>,
}

/// What becomes of the instances whose paths have left the stack.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Removed {
    Delete,
    /// They stay for now, because something has failed.
    Spare,
}

impl LiveSet {
    /// That of a stack with no resources, for `down`.
    pub(crate) fn empty_stack() -> Self {
        let mut live_set = Self::default();
        live_set.list("", std::iter::empty());
        live_set
    }

    pub(super) fn limited_to(targets: &[String]) -> Self {
        Self {
            targets: targets.to_vec(),
            ..Self::default()
        }
    }

    /// Whether the request covers the removal of what is at `path`.
    pub(super) fn may_delete(&self, path: &str) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|target| is_within(path, target))
    }

    pub(super) fn drop_member(&mut self, path: &str) {
        self.dropped.insert(path.to_owned());
    }

    /// Says that the scope at `path` has these resources, and no others.
    pub(super) fn list(&mut self, path: &str, children: impl Iterator<Item = String>) {
        self.listed.insert(path.to_owned());
        self.wanted.extend(children);
    }

    pub(super) fn settle(&mut self, path: &str, generation: u32) {
        self.settled.insert(path.to_owned(), generation);
    }

    /// Gives the resource at `path` a file, or names the one that has it already.
    pub(super) fn claim_file(&mut self, file: PathBuf, path: &str) -> Option<String> {
        let owner = self.files.entry(file).or_insert_with(|| path.to_owned());
        (owner != path).then(|| owner.clone())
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
        let has_left = |path| {
            let parent = parent(path);
            let is_known = self.listed.contains(parent) || self.settled.contains_key(parent);
            is_known && !self.wanted.contains(path)
        };
        (self.may_delete(path) && lineage(path).any(has_left)) || self.is_dropped(path)
    }

    /// Whether it is in a member that a batch has taken out of its group.
    pub(crate) fn is_dropped(&self, path: &str) -> bool {
        !self.dropped.is_empty() && lineage(path).any(|path| self.dropped.contains(path))
    }

    /// The instances that have been removed or replaced, less those that an instance which did not
    /// settle still needs.
    pub(crate) fn unwanted(&self, instances: &Instances, removed: Removed) -> Vec<Arc<Instance>> {
        let stays = |id: &InstanceId| self.is_settled(id) && !self.is_dropped(&id.path);
        let unsettled = instances.iter().filter(|row| !stays(&row.id));
        let (mut unwanted, stuck): (Vec<_>, Vec<_>) = unsettled.cloned().partition(|row| {
            self.is_left_over(&row.id)
                || (removed == Removed::Delete && self.is_removed(&row.id.path))
        });
        let mut unvisited: Vec<_> = stuck.iter().flat_map(|row| &row.placement.needs).collect();
        let mut needed = HashSet::new();
        while let Some(id) = unvisited.pop() {
            if let Some(row) = instances.get(id).filter(|_| needed.insert(id)) {
                // In a plan, one that has settled still has the needs that it is about to give up.
                if !stays(id) {
                    unvisited.extend(&row.placement.needs);
                }
                if row.nested {
                    unvisited.extend(instances.inside(&id.path).map(|inner| &inner.id));
                }
            }
        }
        unwanted.retain(|row| !needed.contains(&row.id));
        unwanted
    }
}
