//! Where a resource is in its stack.

use super::ScopeValues;
use super::selection::Reach;
use crate::stack::{Declaration, GROUP_TYPE};
use crate::state::path::{child, is_within};
use crate::state::{Instance, InstanceId, Placement};

pub(crate) struct Place {
    pub(crate) path: String,
    pub(crate) placement: Placement,
    /// Where it is in each file around it, outermost first, and in its own.
    pub(crate) position: Vec<usize>,
    /// Whether it is a group, or anywhere inside one.
    pub(super) is_in_group: bool,
    /// Whether the request covers all that is inside it.
    pub(super) is_whole: bool,
    /// What its own `protect` says, and those of the nested stacks around it.
    declared_protection: Option<bool>,
}

impl Place {
    pub(super) fn top(is_whole: bool) -> Self {
        Self {
            path: String::new(),
            placement: Placement::default(),
            position: Vec::new(),
            is_in_group: false,
            is_whole,
            declared_protection: None,
        }
    }

    /// The place of a resource of the nested stack that is here.
    pub(super) fn child(
        &self,
        declaration: &Declaration,
        siblings: &ScopeValues,
        reach: Reach,
    ) -> Self {
        let mut needs = self.placement.needs.clone();
        for name in declaration.dependencies() {
            if let Some(generation) = siblings.generation(name) {
                let path = child(&self.path, name);
                needs.push(InstanceId { path, generation });
            }
        }
        needs.sort();
        let is_lasting = reach != Reach::Temporary;
        Self {
            is_whole: reach != Reach::Part,
            declared_protection: self
                .declared_protection
                .max(declaration.protect())
                .filter(|_| is_lasting),
            path: child(&self.path, declaration.name()),
            position: [&self.position[..], &[declaration.position()]].concat(),
            is_in_group: self.is_in_group || declaration.type_name() == GROUP_TYPE,
            placement: Placement {
                needs,
                retain: is_lasting && (self.placement.retain || declaration.retain()),
                protect: false,
                is_spare: !is_lasting,
                folder: declaration.folder().to_owned(),
            },
        }
    }

    pub(super) fn declares_protection(&self) -> bool {
        self.declared_protection == Some(true)
    }

    /// A stored protection lasts until an `up` says `protect: false`.
    pub(super) fn settle_protection(&mut self, is_stored: bool, is_rollback: bool) {
        let declared = self
            .declared_protection
            .filter(|&protects| protects || !is_rollback);
        self.placement.protect = declared.unwrap_or(is_stored);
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
