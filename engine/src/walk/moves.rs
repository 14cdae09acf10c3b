//! Finds the records that get new paths before a run acts on anything.
//!
//! A resource moves if its `moved_from` says so, if a rollback takes such a move back, or if it has
//! [only been renamed](super::undo).

mod claims;
mod relocation;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use stepclock::Cx;
use stepclock_resources::resource::Types;

use self::claims::Claims;
use self::relocation::{Round, relocate};
use super::survey::{Found, Survey};
use super::undo::any_undoes;
use super::{Inspection, Leaving, LiveSet, ScopeValues, WalkOptions, Walker};
use crate::call::Queries;
use crate::stack::Scope;
use crate::state::path::lineage;
use crate::state::{Instance, InstanceId, Instances};
use crate::sync::lock;

#[derive(Default)]
pub(crate) struct Moves {
    /// The moves of one round are made at once.
    rounds: Vec<Round>,
    /// The next value of [`Progress::spent_moves`](crate::state::Progress::spent_moves).
    pub(crate) spent: BTreeSet<(String, String)>,
    pub(crate) leaving: Leaving,
    /// The paths that the stack protects, which the same walk has found.
    protected: HashSet<String>,
    /// Why the run must not begin.
    pub(crate) refusal: Option<String>,
}

/// All that decides the moves, but for the instances.
pub(crate) struct MoveSearch<'a> {
    pub(crate) types: &'a Types,
    pub(crate) queries: &'a Queries,
    pub(crate) scope: &'a Scope,
    pub(crate) options: WalkOptions<'a>,
    /// The number of the request that a rollback goes back to.
    pub(crate) back_to: Option<u64>,
    pub(crate) spent: BTreeSet<(String, String)>,
}

impl MoveSearch<'_> {
    /// Whether it is worth running.
    pub(crate) fn may_find(&self, instances: &Instances) -> bool {
        self.back_to.is_some()
            || self.scope.stack().has_moves()
            || self.scope.stack().has_protection()
            || any_undoes(self.types, instances)
    }

    /// Walks the stack until no more has moved, since a move makes the values of others known.
    pub(crate) async fn run(self, cx: &Cx, mut instances: Instances) -> stepclock::Result<Moves> {
        let mut moves = Moves::default();
        if let Some(number) = self.back_to {
            self.add(&mut moves, &mut instances, |instances| {
                undone_since(instances, number)
            });
        }
        let mut claims = Claims::new(&self.spent, self.options.targets);
        loop {
            // What leaves the stack is a matter of the whole stack, whatever the targets.
            let (mut found, live_set) = self.survey(cx, &instances, &[]).await?;
            let mut selected = None;
            if !self.options.targets.is_empty() {
                let (found, _) = self.survey(cx, &instances, self.options.targets).await?;
                selected = Some(HashSet::<String>::from_iter(
                    found.into_iter().map(|it| it.path),
                ));
            }
            let is_selected = |path: &str| selected.as_ref().is_none_or(|all| all.contains(path));

            let rounds = moves.rounds.len();
            while self.add(&mut moves, &mut instances, |it| {
                claims.next_round(&found, is_selected, it)
            }) {}
            if moves.rounds.len() > rounds {
                continue;
            }
            let arrivals = found.iter_mut().filter(|it| is_selected(&it.path));
            let arrivals = Vec::from_iter(arrivals.filter_map(|it| it.arrival.take()));
            let types: HashMap<_, _> = found.iter().map(|it| (&it.path, &it.type_name)).collect();
            let leaves = |row: &Instance| {
                let has_other_type = types
                    .get(&row.id.path)
                    .is_some_and(|it| **it != row.type_name);
                has_other_type || live_set.is_removed(&row.id.path)
            };
            let leaving = Leaving::of(self.types, self.queries.sites(), &instances, leaves);
            if !self.add(&mut moves, &mut instances, |_| {
                leaving.identical_to(self.types, &arrivals)
            }) {
                moves.refusal = claims
                    .refusal()
                    .or_else(|| leaving.refuse_any(self.types, &arrivals));
                let protected = found
                    .iter()
                    .filter(|it| it.declares_protection && is_selected(&it.path));
                moves.protected = protected.map(|it| it.path.clone()).collect();
                moves.spent = claims.into_spent();
                moves.leaving = leaving;
                return Ok(moves);
            }
        }
    }

    /// Makes a round of moves, and says whether it had any.
    fn add(
        &self,
        moves: &mut Moves,
        instances: &mut Instances,
        find: impl FnOnce(&Instances) -> Round,
    ) -> bool {
        let round = find(instances);
        if round.is_empty() {
            return false;
        }
        relocate(self.types, instances, &round, 0);
        moves.rounds.push(round);
        true
    }

    async fn survey(
        &self,
        cx: &Cx,
        instances: &Instances,
        targets: &[String],
    ) -> stepclock::Result<(Vec<Found>, LiveSet)> {
        let survey = Survey::new(
            instances.clone(),
            Inspection::Skip,
            Some(self.queries.sites()),
        );
        let live_set = Mutex::default();
        let walker = Walker {
            types: self.types,
            queries: self.queries,
            live_set: &live_set,
            options: WalkOptions {
                targets,
                ..self.options
            },
            visitor: &survey,
        };
        // The walk that follows reports whatever is wrong with the stack.
        let walked = walker.walk(cx, self.scope, &ScopeValues::default()).await;
        match (walked, cx.interrupt()) {
            (Err(_), Some(interrupt)) => Err(interrupt),
            _ => Ok((survey.take(), std::mem::take(&mut lock(&live_set)))),
        }
    }
}

/// The moves that put each instance where it was at the end of the request with this number.
fn undone_since(instances: &Instances, number: u64) -> Round {
    let mut round = Round::new();
    for row in instances.iter() {
        let then = row.former_paths.iter().find(|it| it.left_in > number);
        if let Some(then) = then.filter(|it| it.path != row.id.path) {
            round.push((row.id.clone(), then.path.clone()));
        }
    }
    round
}

impl Moves {
    pub(crate) fn is_empty(&self) -> bool {
        self.rounds.is_empty()
    }

    /// The instances, after the moves, that the stack protects and whose records do not say so yet.
    pub(crate) fn newly_protected(&self, instances: &Instances) -> Vec<InstanceId> {
        let is_new = |row: &&Arc<Instance>| {
            !row.placement.protect
                && !row.placement.is_spare
                && !row.is_being_deleted()
                && lineage(&row.id.path).any(|path| self.protected.contains(path))
                && instances
                    .latest(&row.id.path)
                    .is_some_and(|latest| latest.id == row.id)
        };
        instances
            .iter()
            .filter(is_new)
            .map(|row| row.id.clone())
            .collect()
    }

    /// Makes the moves for the request with this number. Gives the old and the new id of each
    /// instance that has moved.
    pub(crate) fn apply(
        &self,
        types: &Types,
        instances: &mut Instances,
        request: u64,
    ) -> Vec<(InstanceId, InstanceId)> {
        if self.is_empty() {
            return Vec::new();
        }
        let old_ids: HashMap<_, _> = instances
            .iter()
            .map(|row| (row.uid.clone(), row.id.clone()))
            .collect();
        for round in &self.rounds {
            relocate(types, instances, round, request);
        }
        let pairs = instances
            .iter()
            .filter_map(|row| Some((old_ids.get(&row.uid)?, &row.id)));
        let moved = pairs.filter(|(old, new)| old != new);
        moved.map(|(old, new)| (old.clone(), new.clone())).collect()
    }
}
