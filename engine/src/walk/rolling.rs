//! Walks the members of a group, in batches if its `update_policy` asks for that.
//!
//! The batches follow from the members as they are stored, so a run after a crash or a failure goes
//! on where the last one ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use stepclock::Cx;

use super::batches::{Batch, Members, divide, divide_within};
use super::removals::member_number;
use super::selection::{Reach, Visit};
use super::survey::Survey;
use super::{Inspection, LiveSet, Place, ScopeValues, Visitor, Walker};
use crate::call::StepError;
use crate::stack::{Batching, Scope, UpdatePolicy};
use crate::state::path::child;
use crate::state::{Instances, Phase};
use crate::sync::lock;

pub(super) struct Group<'a> {
    pub(super) scope: &'a Scope,
    pub(super) place: &'a Place,
    pub(super) policy: UpdatePolicy,
    /// The numbers that its `removal_policies` name.
    pub(super) removed: &'a BTreeSet<usize>,
}

/// A batch that is about to be walked.
pub(crate) struct BatchStart<'a> {
    pub(crate) group: &'a str,
    /// The paths of its members.
    pub(crate) members: &'a [String],
    /// From 1. The members that do not change come first, as batch 0.
    pub(crate) number: usize,
    pub(crate) count: usize,
    /// How long to wait first.
    pub(crate) pause: Duration,
}

/// A group's members by number, as they are stored.
#[derive(Default)]
struct Stored {
    created: BTreeSet<usize>,
    /// Something in them has failed or is unfinished.
    troubled: BTreeSet<usize>,
    /// An update that did not end has made them, to keep enough in service.
    spare: BTreeSet<usize>,
}

impl Group<'_> {
    fn path_of(&self, number: usize) -> String {
        child(&self.place.path, &number.to_string())
    }

    fn paths_of<'a>(&self, numbers: impl IntoIterator<Item = &'a usize>) -> Vec<String> {
        numbers.into_iter().map(|&it| self.path_of(it)).collect()
    }

    fn visits(&self, numbers: &[usize], wanted: &BTreeSet<usize>) -> Vec<Visit> {
        let visit = |number: &usize| {
            Some(Visit {
                declaration: self.scope.member(*number)?,
                awaits: Vec::new(),
                reach: if wanted.contains(number) {
                    Reach::Whole
                } else {
                    Reach::Temporary
                },
            })
        };
        numbers.iter().filter_map(visit).collect()
    }

    fn stored(&self, instances: &Instances) -> Stored {
        let mut stored = Stored::default();
        for row in instances.inside(&self.place.path) {
            let Some(number) = member_number(row, &self.place.path) else {
                continue;
            };
            if row.was_created() {
                stored.created.insert(number);
            }
            if row.placement.is_spare {
                stored.spare.insert(number);
            }
            let mut parts = instances.within(&row.id.path);
            if parts.any(|it| !matches!(it.phase(), Phase::Complete | Phase::Stopped)) {
                stored.troubled.insert(number);
            }
        }
        stored
    }
}

pub(super) async fn walk_group<V: Visitor>(
    walker: &Walker<'_, V>,
    cx: &Cx,
    group: &Group<'_>,
    values: &ScopeValues,
) -> Result<(), StepError> {
    let Group {
        scope,
        place,
        policy,
        ..
    } = *group;
    let was_created = walker
        .visitor
        .instances()
        .latest(&place.path)
        .is_some_and(|it| it.was_created());
    let creation = policy.batch_create.filter(|_| !was_created);
    let inspection = walker.visitor.inspection_for_batches();
    let Some((batching, inspection)) = creation.or(policy.rolling_update).zip(inspection) else {
        return walker.walk_scope(cx, scope, place, values).await;
    };

    let instances = Instances::from_iter(walker.visitor.instances().inside(&place.path));
    if !place.is_whole {
        return walk_targets(walker, cx, group, values, batching, instances, inspection).await;
    }
    let stored = group.stored(&instances);
    let wanted = BTreeSet::from_iter(scope.resources().map(|it| it.position()));
    let kept = Vec::from_iter(wanted.intersection(&stored.created).copied());
    let visits = group.visits(&kept, &wanted);
    let outdated = Box::pin(find_outdated(
        walker, cx, group, visits, instances, inspection,
    ))
    .await?;
    if outdated.is_empty() && creation.is_none() && stored.spare.is_empty() {
        return walker.walk_scope(cx, scope, place, values).await;
    }

    let may_shrink = lock(walker.live_set).may_delete(&place.path);
    let may_create = |number: &usize| walker.visitor.may_create(&group.path_of(*number));
    let mut batches = schedule(
        group, batching, &stored, &wanted, &outdated, may_shrink, may_create,
    );
    let unchanged = Batch {
        changed: kept
            .into_iter()
            .filter(|it| !outdated.contains(it))
            .collect(),
        removed: Vec::new(),
    };
    batches.insert(0, unchanged);
    let all = batches
        .iter()
        .flat_map(|it| it.changed.iter().chain(&it.removed));
    lock(walker.live_set).list(&place.path, group.paths_of(all).into_iter());
    let visits = |numbers: &[usize]| group.visits(numbers, &wanted);
    walk_batches(walker, cx, group, values, batching, &batches, visits).await
}

/// Walks the members that are targets, or hold one. The request covers no spare member, so the
/// batches are made small enough to do without.
async fn walk_targets<V: Visitor>(
    walker: &Walker<'_, V>,
    cx: &Cx,
    group: &Group<'_>,
    values: &ScopeValues,
    batching: Batching,
    instances: Instances,
    inspection: Inspection,
) -> Result<(), StepError> {
    let mut selected = BTreeMap::new();
    for mut visit in walker.enter_scope(group.scope, group.place) {
        visit.awaits.clear();
        selected.insert(visit.declaration.position(), visit);
    }
    let visits = |numbers: &[usize]| {
        Vec::from_iter(numbers.iter().filter_map(|it| selected.get(it).cloned()))
    };
    let numbers = Vec::from_iter(selected.keys().copied());
    let outdated = Box::pin(find_outdated(
        walker,
        cx,
        group,
        visits(&numbers),
        instances,
        inspection,
    ))
    .await?;
    let (changing, unchanged): (Vec<_>, Vec<_>) =
        numbers.iter().partition(|it| outdated.contains(it));

    let dispensable = group
        .scope
        .resources()
        .count()
        .saturating_sub(batching.min_in_service);
    let size = batching.size.min(dispensable).max(1);
    let mut batches = vec![Batch::changing(&unchanged)];
    batches.extend(changing.rchunks(size).map(Batch::changing));
    walk_batches(walker, cx, group, values, batching, &batches, visits).await
}

/// The first batch has the members that do not change.
async fn walk_batches<V: Visitor>(
    walker: &Walker<'_, V>,
    cx: &Cx,
    group: &Group<'_>,
    values: &ScopeValues,
    batching: Batching,
    batches: &[Batch],
    visits: impl Fn(&[usize]) -> Vec<Visit>,
) -> Result<(), StepError> {
    let Group { scope, place, .. } = *group;
    for (number, batch) in batches.iter().enumerate() {
        let mut paths = group.paths_of(&batch.changed);
        let start = BatchStart {
            group: &place.path,
            members: &paths,
            number,
            count: batches.len() - 1,
            pause: if number > 1 {
                batching.pause
            } else {
                Duration::ZERO
            },
        };
        walker.visitor.begin_batch(cx, &start).await?;
        walker
            .visit_all(cx, scope, place, values, visits(&batch.changed))
            .await?;
        for path in group.paths_of(&batch.removed) {
            lock(walker.live_set).drop_member(&path);
            paths.push(path);
        }
        walker.visitor.end_batch(cx, &paths).await?;
    }
    Ok(())
}

/// Members in trouble come first, in batches of their own. They are out of service already, and no
/// sound member should get a version on which they have failed.
fn schedule(
    group: &Group<'_>,
    batching: Batching,
    stored: &Stored,
    wanted: &BTreeSet<usize>,
    outdated: &BTreeSet<usize>,
    may_shrink: bool,
    may_create: impl Fn(&usize) -> bool,
) -> Vec<Batch> {
    let is_pending = |number: &usize| {
        if wanted.contains(number) {
            outdated.contains(number) || !stored.created.contains(number)
        } else {
            // A spare member whose create has failed.
            batching.min_in_service > 0
                && !stored.created.contains(number)
                && !group.removed.contains(number)
        }
    };
    let troubled = BTreeSet::from_iter(stored.troubled.iter().copied().filter(is_pending));
    let is_sound = |number: &usize| !troubled.contains(number);
    let unwanted = stored
        .created
        .difference(wanted)
        .copied()
        .filter(|it| may_shrink || stored.spare.contains(it));
    let (listed, mut surplus): (Vec<_>, Vec<_>) =
        unwanted.partition(|it| group.removed.contains(it));
    surplus.extend(troubled.difference(wanted));
    let members = Members {
        count: wanted.len(),
        outdated: outdated.iter().copied().filter(is_sound).collect(),
        missing: wanted
            .difference(&stored.created)
            .copied()
            .filter(is_sound)
            .collect(),
        surplus,
    };
    let taken = [wanted, group.removed, &stored.created, &troubled];
    let free = (0..).filter(|number| taken.iter().all(|set| !set.contains(number)));
    // A saved plan has only the spare members that the update needed from its start.
    let planned = Vec::from_iter(free.clone().take(2 * wanted.len()).filter(may_create));

    let mut batches = Vec::new();
    for numbers in Vec::from_iter(troubled.iter().copied()).rchunks(batching.size) {
        batches.push(Batch::changing(numbers));
    }
    let within_plan = divide_within(&members, batching, &planned);
    batches.extend(within_plan.unwrap_or_else(|| divide(members, batching, free)));
    if let Some(first) = batches.first_mut() {
        first.removed.extend(listed);
    }
    batches
}

/// The members in which something would change, or may. It acts on nothing.
async fn find_outdated<V: Visitor>(
    walker: &Walker<'_, V>,
    cx: &Cx,
    group: &Group<'_>,
    visits: Vec<Visit>,
    instances: Instances,
    inspection: Inspection,
) -> Result<BTreeSet<usize>, StepError> {
    let survey = Survey::new(instances, inspection, None);
    let live_set = Mutex::<LiveSet>::default();
    let surveyor = Walker {
        types: walker.types,
        queries: walker.queries,
        live_set: &live_set,
        options: walker.options,
        visitor: &survey,
    };
    let values = ScopeValues::default();
    // A member that is invalid counts as outdated, and its own visit says what is wrong.
    let walked = surveyor
        .visit_all(cx, group.scope, group.place, &values, visits)
        .await;
    if walked.is_err() && cx.interrupt().is_some() {
        return Err(StepError::Stopped);
    }
    let changing = survey
        .take()
        .into_iter()
        .filter(|it| it.changes)
        .map(|it| it.path);
    let instances = survey.instances();
    let removed = instances
        .iter()
        .map(|row| &row.id.path)
        .filter(|it| lock(&live_set).is_removed(it));
    let number = |path: String| {
        let inside = path.strip_prefix(&group.place.path)?.strip_prefix('/')?;
        inside.split('/').next()?.parse().ok()
    };
    Ok(changing
        .chain(removed.cloned())
        .filter_map(number)
        .collect())
}
