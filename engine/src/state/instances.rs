//! Every instance of a stack, in memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::state::{Instance, InstanceId};

/// The instances at each path, oldest first. No list is empty.
#[derive(Clone, Debug, Default)]
pub(crate) struct Instances(BTreeMap<String, Vec<Arc<Instance>>>);

impl Instances {
    pub(crate) fn at(&self, path: &str) -> &[Arc<Instance>] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }

    /// The newest instance at `path`.
    pub(crate) fn latest(&self, path: &str) -> Option<&Arc<Instance>> {
        self.at(path).last()
    }

    pub(crate) fn get(&self, id: &InstanceId) -> Option<&Arc<Instance>> {
        self.at(&id.path).iter().find(|row| row.id == *id)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.0.values().flatten()
    }

    /// Everything inside the nested stack at `path`, at any depth.
    pub(crate) fn inside(&self, path: &str) -> impl Iterator<Item = &Arc<Instance>> + use<'_> {
        // `0` is the character after `/`.
        let inside = self.0.range(format!("{path}/")..format!("{path}0"));
        inside.flat_map(|(_, rows)| rows)
    }

    /// The instances at `path`, and all inside it.
    pub(crate) fn within(&self, path: &str) -> impl Iterator<Item = &Arc<Instance>> + use<'_> {
        self.at(path).iter().chain(self.inside(path))
    }

    pub(crate) fn set(&mut self, id: &InstanceId, row: Option<Arc<Instance>>) {
        let rows = self.0.entry(id.path.clone()).or_default();
        rows.retain(|other| other.id != *id);
        let place = rows.partition_point(|other| other.id < *id);
        rows.splice(place..place, row);
        if rows.is_empty() {
            self.0.remove(&id.path);
        }
    }
}

impl<'a> FromIterator<&'a Arc<Instance>> for Instances {
    fn from_iter<I: IntoIterator<Item = &'a Arc<Instance>>>(rows: I) -> Self {
        let mut instances = Self::default();
        for row in rows {
            instances.set(&row.id, Some(row.clone()));
        }
        instances
    }
}

impl FromIterator<Instance> for Instances {
    fn from_iter<I: IntoIterator<Item = Instance>>(rows: I) -> Self {
        let mut instances = Self::default();
        for row in rows {
            instances.set(&row.id.clone(), Some(Arc::new(row)));
        }
        instances
    }
}
