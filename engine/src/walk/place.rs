//! Where a resource is in its stack.

use super::ScopeValues;
use crate::stack::{Declaration, GROUP_TYPE};
use crate::state::path::{child, is_within};
use crate::state::{Instance, InstanceId, Placement};

/// The default is the top of the stack.
#[derive(Default)]
pub(crate) struct Place {
    pub(crate) path: String,
    pub(crate) placement: Placement,
    /// Where it is in each file around it, outermost first, and in its own.
    pub(crate) position: Vec<usize>,
    /// Whether it is a group, or anywhere inside one.
    pub(super) is_in_group: bool,
}

impl Place {
    /// The place of a resource of the nested stack that is here.
    pub(super) fn child(&self, declaration: &Declaration, siblings: &ScopeValues) -> Self {
        let mut needs = self.placement.needs.clone();
        for name in declaration.dependencies() {
            if let Some(generation) = siblings.generation(name) {
                let path = child(&self.path, name);
                needs.push(InstanceId { path, generation });
            }
        }
        needs.sort();
        Self {
            path: child(&self.path, declaration.name()),
            position: [&self.position[..], &[declaration.position()]].concat(),
            is_in_group: self.is_in_group || declaration.type_name() == GROUP_TYPE,
            placement: Placement {
                needs,
                retain: self.placement.retain || declaration.retain(),
                folder: declaration.folder().to_owned(),
            },
        }
    }

    pub(crate) fn needs(&self, other: &InstanceId) -> bool {
        self.placement
            .needs
            .iter()
            .any(|need| is_within(&other.path, &need.path))
    }

    /// Until an action has succeeded, its instance may need what it needed before as well.
    pub(crate) fn widen(&self, row: &mut Instance) {
        let old = std::mem::replace(&mut row.placement, self.placement.clone());
        row.placement.needs.extend(old.needs);
        row.placement.needs.sort();
        row.placement.needs.dedup();
    }
}
