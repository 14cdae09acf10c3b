//! Holds a run to its saved plan: it may do less, and never more.

use std::collections::HashMap;

use stepclock::Cx;
use stepclock_resources::resource::Map;

use super::pins::{first_difference, pin_inputs};
use crate::stack::UpdatePolicy;
use crate::state::path::{lineage, parent};
use crate::state::{Allows, Instance, PlanRecord, SavedStep};
use crate::walk::{Decision, Effect, Node, Resource, Step};

pub(super) struct PlanChecks<'a> {
    /// By path, less the deletes.
    steps: HashMap<&'a str, &'a SavedStep>,
    deletes: HashMap<&'a str, Vec<&'a SavedStep>>,
    key: String,
}

impl<'a> PlanChecks<'a> {
    pub(super) fn new(plan: &'a PlanRecord, key: String) -> Self {
        let mut checks = Self {
            steps: HashMap::new(),
            deletes: HashMap::new(),
            key,
        };
        for step in &plan.steps {
            if step.allows == Allows::Delete {
                checks.deletes.entry(&step.resource).or_default().push(step);
            } else {
                checks.steps.insert(&step.resource, step);
            }
        }
        checks
    }

    fn allows(&self, path: &str) -> Allows {
        self.steps
            .get(path)
            .map_or(Allows::Nothing, |step| step.allows)
    }

    /// Whether it is inside a nested stack whose resources the plan could not list.
    fn is_open(&self, path: &str) -> bool {
        lineage(parent(path)).any(|outer| self.allows(outer) == Allows::Anything)
    }

    /// `effect` is the least that the step would do.
    pub(super) async fn step(
        &self,
        cx: &Cx,
        resource: &Resource<'_>,
        step: &Step,
        effect: Effect,
        may_read_other_inputs: bool,
    ) -> stepclock::Result<Option<String>> {
        let node = resource.node;
        let path = node.place.path.as_str();
        if self.is_open(path) {
            return Ok(None);
        }
        let planned = self.steps.get(path).copied();
        if let Some(reason) = exceeds(self.allows(path), effect, resource, step)
            .or_else(|| other_policy(planned, node, step))
        {
            return Ok(Some(reason));
        }
        let may_act = !matches!(
            Effect::at_most(step, resource.target()),
            Effect::Nothing | Effect::Restart
        );
        let Some(planned) = planned.filter(|it| may_act && it.allows != Allows::Nothing) else {
            return Ok(None);
        };
        let type_name = node.declaration.type_name();
        if planned.type_name != type_name {
            return Ok(Some(format!(
                "its type is {} in the plan, and would be {type_name}",
                planned.type_name
            )));
        }
        if let Some(reason) =
            first_difference(&planned.pins, node.declaration, &resource.inputs().props)
        {
            return Ok(Some(reason));
        }
        let has_other_inputs = planned.pins.inputs.is_some()
            && !may_read_other_inputs
            && pin_inputs(cx, resource, &planned.pins, &self.key).await? != planned.pins.inputs;
        Ok(has_other_inputs
            .then(|| "the files or other inputs that it reads have changed since the plan".into()))
    }

    pub(super) fn may_create(&self, path: &str) -> bool {
        self.allows(path) == Allows::Create || self.is_open(path)
    }

    pub(super) fn nested(&self, node: &Node<'_>) -> Option<String> {
        let planned = self
            .steps
            .get(node.place.path.as_str())
            .filter(|it| it.allows == Allows::Anything)?;
        first_difference(&planned.pins, node.declaration, &Map::new())
    }

    pub(super) fn group(&self, node: &Node<'_>, policy: UpdatePolicy) -> Option<String> {
        let planned = self.steps.get(node.place.path.as_str())?;
        let differs =
            planned.allows != Allows::Anything && planned.update_policy != policy.to_json();
        differs.then(|| "its update_policy is not the one that was planned".into())
    }

    pub(super) fn delete(&self, row: &Instance) -> Option<String> {
        let path = row.id.path.as_str();
        let is_this_delete = |step: &&SavedStep| {
            step.generation.is_none_or(|it| it == row.id.generation)
                && (row.placement.retain || !step.retain)
        };
        let is_planned = self
            .deletes
            .get(path)
            .is_some_and(|steps| steps.iter().any(is_this_delete));
        let is_allowed = is_planned || self.is_open(path);
        (!is_allowed).then(|| format!("{}, and it would be deleted", planned(self.allows(path))))
    }

    /// As [`delete`](Self::delete), for an instance whose path stays in the stack.
    pub(super) fn delete_replaced(&self, row: &Instance) -> Option<String> {
        match self.allows(&row.id.path) {
            Allows::Replace => None,
            Allows::Create if row.is_being_deleted() => None,
            Allows::Create | Allows::Update if row.applied.is_none() => None,
            _ => self.delete(row),
        }
    }

    pub(super) fn moved(&self, from: &str, to: &str) -> Option<String> {
        let is_planned = self
            .steps
            .get(to)
            .is_some_and(|it| it.moved_from.as_deref() == Some(from));
        // What has moved along with its template may then be deleted, as no longer in that.
        let is_allowed = is_planned || self.is_open(to) || self.deletes.contains_key(to);
        (!is_allowed)
            .then(|| format!("the plan has no such move, and it would be moved from {from:?}"))
    }
}

fn planned(allows: Allows) -> &'static str {
    match allows {
        Allows::Create => "the plan creates it",
        Allows::Update => "the plan updates it",
        Allows::Replace => "the plan replaces it",
        Allows::Nothing | Allows::Delete | Allows::Anything => "the plan does nothing to it",
    }
}

fn exceeds(allows: Allows, effect: Effect, resource: &Resource<'_>, step: &Step) -> Option<String> {
    let row = step.final_decision().instance();
    let done = match (effect, allows) {
        (Effect::Nothing | Effect::Restart, _)
        | (_, Allows::Replace)
        | (Effect::Create | Effect::Update, Allows::Create)
        | (Effect::Update, Allows::Update) => return None,
        // The rollback of one of the plan's own runs has begun to delete it.
        (Effect::Replace, Allows::Create) if row.is_some_and(|it| it.is_being_deleted()) => {
            return None;
        }
        (Effect::Create, _) => "created",
        (Effect::Update, _) => "updated",
        (Effect::Replace, _) => "replaced",
    };
    let target = resource.target();
    let old = row.and_then(|row| row.applied.as_ref());
    let changed = Vec::from_iter(old.into_iter().flat_map(|old| target.changes(&old.props)));
    let cause = match row {
        None => String::new(),
        Some(_) if step.is_forced => " for --replace".into(),
        Some(row) if row.type_name != target.type_name => {
            format!(", since its type was {}", row.type_name)
        }
        Some(row) if row.is_being_deleted() => format!(", since it was left {}", row.status()),
        Some(_) if step.has_drifted => ", since it has drifted".into(),
        Some(_)
            if effect == Effect::Replace
                && !changed
                    .iter()
                    .any(|it| old.is_some_and(|old| target.forces_replacement(it, &old.props))) =>
        {
            ", since its type declines the update; plan that with --replace".into()
        }
        Some(_) if !changed.is_empty() => format!(", since {} changed", changed.join(", ")),
        Some(row) if row.intent().is_some() => format!(", since it was left {}", row.status()),
        Some(_) => ", since its inputs changed".into(),
    };
    Some(format!(
        "{}, and it would be {done}{cause}",
        planned(allows)
    ))
}

/// These need no action, and decide what a later run may delete.
fn other_policy(planned: Option<&SavedStep>, node: &Node<'_>, step: &Step) -> Option<String> {
    let acts = !matches!(step.decision, Decision::Keep(_));
    let stored = step
        .decision
        .instance()
        .map(|row| [row.placement.protect, row.placement.retain]);
    let planned = planned.map(|it| [it.protect, it.retain]).or(stored)?;
    let found = [node.place.placement.protect, node.place.placement.retain];
    let words = [
        ("protect", ["false", "true"]),
        ("deletion_policy", ["delete", "retain"]),
    ];
    let differs = |&at: &usize| {
        found[at] != planned[at] && (acts || stored.is_none_or(|it| it[at] != found[at]))
    };
    let at = (0..words.len()).find(differs)?;
    let (key, values) = words[at];
    let [planned, found] = [planned[at], found[at]].map(|it| values[usize::from(it)]);
    Some(format!(
        "{key} is {planned} in the plan, and would be {found}"
    ))
}
