//! Which resources a walk visits, when its request names targets.

use std::collections::HashSet;

use super::Place;
use crate::stack::Declaration;
use crate::state::path::{child, is_within};

/// One visit that is to be made.
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) declaration: Declaration,
    /// The places of the earlier visits that it waits for.
    pub(super) awaits: Vec<usize>,
    pub(super) reach: Reach,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Whole,
    /// It is a nested stack that has a target inside it.
    Part,
    /// It is a member that a group has only during a rolling update.
    Temporary,
}

/// The targets among the resources of the scope at `place`, and all that those depend on. Each of
/// `resources` comes with the places of the earlier ones that it waits for.
pub(super) fn select(
    resources: Vec<(Declaration, Vec<usize>)>,
    place: &Place,
    targets: &[String],
) -> Vec<Visit> {
    let mut reaches = vec![Some(Reach::Whole); resources.len()];
    if !place.is_whole {
        let mut needed = HashSet::new();
        for ((declaration, _), reach) in resources.iter().zip(&mut reaches).rev() {
            let path = child(&place.path, declaration.name());
            let is_target = targets.iter().any(|target| is_within(&path, target));
            if !is_target && !needed.contains(declaration.name()) {
                let holds_target =
                    declaration.is_nested() && targets.iter().any(|it| is_within(it, &path));
                *reach = holds_target.then_some(Reach::Part);
            }
            if reach.is_some() {
                needed.extend(declaration.dependencies());
            }
        }
    }

    let mut visits = Vec::new();
    let mut new_places = Vec::<Option<usize>>::new();
    for ((declaration, awaits), reach) in resources.into_iter().zip(reaches) {
        new_places.push(reach.map(|_| visits.len()));
        if let Some(reach) = reach {
            let awaits = awaits.iter().filter_map(|&old| new_places[old]).collect();
            visits.push(Visit {
                declaration,
                awaits,
                reach,
            });
        }
    }
    visits
}
