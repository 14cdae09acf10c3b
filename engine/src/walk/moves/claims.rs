//! Which instances the `moved_from` keys of a stack move.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::relocation::Round;
use crate::state::path::is_within;
use crate::state::{Instance, Instances};
use crate::walk::survey::Found;

/// Each `moved_from` moves something at most once in a run, and never onto another resource.
pub(super) struct Claims<'a> {
    spent_before: &'a BTreeSet<(String, String)>,
    targets: &'a [String],
    spent: BTreeSet<(String, String)>,
    /// The new paths of the claims that have been met.
    met: HashSet<String>,
    /// Why a claim of the latest round could not be met.
    refusal: Option<String>,
}

impl<'a> Claims<'a> {
    pub(super) fn new(spent_before: &'a BTreeSet<(String, String)>, targets: &'a [String]) -> Self {
        Self {
            spent_before,
            targets,
            spent: BTreeSet::new(),
            met: HashSet::new(),
            refusal: None,
        }
    }

    /// The moves that can be made now. One may make room for another, which is in the next round.
    pub(super) fn next_round(
        &mut self,
        found: &[Found],
        is_selected: impl Fn(&str) -> bool,
        instances: &Instances,
    ) -> Round {
        self.refusal = None;
        let declared: HashSet<_> = found.iter().map(|it| it.path.as_str()).collect();
        let mut claims = Vec::new();
        for new in found {
            let is_covered =
                |old: &String| self.targets.iter().any(|target| is_within(old, target));
            let is_in_request = is_selected(&new.path) || new.moved_from.iter().any(is_covered);
            if let Some(old) = self.source(new, &declared, instances, is_in_request) {
                claims.push((old, new));
            }
        }
        // A resource that is named by itself does not go along with its template.
        claims.sort_by_key(|&(old, _)| Reverse(old.len()));

        let mut round = Round::new();
        let mut claimants = HashMap::new();
        let mut held = HashSet::new();
        for (old, new) in claims {
            if let Some(other) = claimants.insert(old, &new.path) {
                self.refusal = Some(format!(
                    "{old:?} cannot move to both {other:?} and {:?}",
                    new.path
                ));
                return Round::new();
            }
            let is_free = |row: &&Instance| !held.contains(&row.id);
            let stays = |row: &Instance| {
                row.id.path != old
                    && (declared.contains(&*row.id.path) || is_within(&row.id.path, &new.path))
            };
            let rows = instances.within(old).map(|row| &**row).filter(is_free);
            let rows = Vec::from_iter(rows.filter(|row| !stays(row) || !is_within(&new.path, old)));
            let moves = moves_of(&rows, old, new, instances);
            held.extend(rows.iter().map(|row| &row.id));
            match moves {
                Ok(moves) => {
                    self.met.insert(new.path.clone());
                    round.extend(moves);
                }
                // Otherwise the old resource would be deleted, although the file says that it stays.
                Err(why) if !declared.contains(old) => {
                    self.refusal = Some(format!("{old:?} cannot move to {:?}: {why}", new.path));
                }
                Err(_) => {}
            }
        }
        round
    }

    /// The old path from which `new` takes something, if it does.
    fn source<'f>(
        &mut self,
        new: &'f Found,
        declared: &HashSet<&str>,
        instances: &Instances,
        is_in_request: bool,
    ) -> Option<&'f str> {
        let (nearest, others) = new.moved_from.split_first()?;
        if declared.contains(nearest.as_str()) {
            let claim = (nearest.clone(), new.path.clone());
            let is_spent = self.spent_before.contains(&claim);
            if is_spent || is_in_request {
                self.spent.insert(claim);
            }
            if is_spent {
                return None;
            }
        }
        let others = others.iter().filter(|it| !declared.contains(it.as_str()));
        let found = [nearest]
            .into_iter()
            .chain(others)
            .find(|it| !instances.at(it).is_empty());
        found
            .map(String::as_str)
            .filter(|_| is_in_request && !self.met.contains(&new.path))
    }

    pub(super) fn refusal(&mut self) -> Option<String> {
        self.refusal.take()
    }

    pub(super) fn into_spent(self) -> BTreeSet<(String, String)> {
        self.spent
    }
}

/// The new path of each of `rows`, which are at `old` or inside it.
fn moves_of(
    rows: &[&Instance],
    old: &str,
    new: &Found,
    instances: &Instances,
) -> Result<Round, String> {
    let fits = |row: &Instance| {
        if row.id.path == old {
            row.nested == new.is_nested
        } else {
            new.is_nested
        }
    };
    if !rows.iter().any(|row| row.id.path == old && fits(row)) {
        return Err("only one of them is a template or a group; name a resource inside it".into());
    }
    let mut moves = Round::new();
    for row in rows.iter().filter(|row| fits(row)) {
        let path = format!("{}{}", new.path, &row.id.path[old.len()..]);
        let there = instances.at(&path);
        if row.nested && there.iter().any(|it| it.nested) {
            continue;
        }
        if !row.nested && there.iter().any(|it| it.latest_inputs().is_some()) {
            return Err(format!(
                "{path:?} exists already; remove `moved_from` to have the old one deleted"
            ));
        }
        moves.push((row.id.clone(), path));
    }
    Ok(moves)
}
