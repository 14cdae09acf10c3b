//! Settling the resources of a scope, each as soon as those that it depends on are stored.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use stepclock::{Cx, OnFailure, Outcome, Report, TaskGroup, TaskId};
use stepclock_resources::resource::Schema;
use stepclock_resources::sync::lock;

use super::{Run, Setback};
use crate::instance::{Instance, InstanceId, Placement};
use crate::ledger::{child, is_within};
use crate::siblings::{Offer, Siblings, order};
use crate::stack::{Declaration, Scope};
use crate::status::{Action, Phase};

/// Where a resource is in the stack. The default is the top.
#[derive(Default)]
pub(super) struct Place {
    pub(super) path: String,
    pub(super) placement: Placement,
    /// Where it is in each file around it, outermost first, and in its own.
    pub(super) position: Vec<usize>,
}

impl Place {
    fn of(&self, declaration: &Declaration, siblings: &Siblings) -> Self {
        let mut needs = self.placement.needs.clone();
        needs.extend(declaration.dependencies().filter_map(|name| {
            let (path, generation) = (child(&self.path, name), siblings.generation(name)?);
            Some(InstanceId { path, generation })
        }));
        needs.sort();
        Self {
            path: child(&self.path, declaration.name()),
            position: [&self.position[..], &[declaration.position()]].concat(),
            placement: Placement {
                needs,
                retain: self.placement.retain || declaration.retain(),
                folder: declaration.folder().to_owned(),
            },
        }
    }

    pub(super) fn needs(&self, other: &InstanceId) -> bool {
        (self.placement.needs.iter()).any(|need| is_within(&other.path, &need.path))
    }

    /// Until an action has succeeded, its instance may need what it needed before as well.
    pub(super) fn widen(&self, row: &mut Instance) {
        let old = std::mem::replace(&mut row.placement, self.placement.clone());
        row.placement.needs.extend(old.needs);
        row.placement.needs.sort();
        row.placement.needs.dedup();
    }
}

/// A group goes on past a failure. It is the steps that hold back, once the run is halted.
pub(super) fn group<'a>() -> TaskGroup<'a, (), Setback> {
    TaskGroup::new().on_failure(OnFailure::SkipDependents)
}

/// The first failure in a group, or else whether all of it was done.
pub(super) fn verdict(report: &Report<(), Setback>) -> Result<(), Setback> {
    let first = report.first_failure().map(|id| report.outcome(id));
    let all = first
        .into_iter()
        .chain(report.iter().map(|(_, _, outcome)| outcome));
    let mut verdict = Ok(());
    for outcome in all {
        match (outcome, outcome.error()) {
            (Outcome::Succeeded(()), _) => {}
            (_, Some(failure @ Setback::Failed(_))) => return Err(failure.clone()),
            _ => verdict = Err(Setback::Stopped),
        }
    }
    verdict
}

impl Run {
    pub(super) fn walk<'a>(
        self: &'a Arc<Self>,
        cx: &'a Cx,
        scope: &'a Scope,
        place: &'a Place,
        siblings: &'a Siblings,
    ) -> Pin<Box<dyn Future<Output = Result<(), Setback>> + Send + 'a>> {
        let types = &self.tenure.engine.types;
        let resources = order(scope, &place.path, types, &lock(&self.tenure.ledger));
        let paths = resources
            .iter()
            .map(|(one, _)| child(&place.path, one.name()));
        lock(&self.census).list(&place.path, paths);

        let (mut group, mut ids) = (group(), Vec::<TaskId>::new());
        for (declaration, awaits) in resources {
            let path = child(&place.path, declaration.name());
            let schema = types.schema(declaration.type_name());
            let gives_url = place.path.is_empty() && schema.is_some_and(Schema::is_handle);
            let is_pure = schema.is_some_and(|schema| schema.is_pure() && !schema.only_waits());
            let member = group.add(path, async move {
                let _turn = match is_pure {
                    true => Some(self.pure_turns.acquire(cx).await?),
                    false => None,
                };
                self.may_start(cx)?;
                let place = place.of(&declaration, siblings);
                // Boxed once it starts, so that a member that waits for its turn stays small.
                let offer = match declaration.is_nested() {
                    true => Box::pin(self.nest(cx, &declaration, &place, siblings)).await?,
                    false => Box::pin(self.step(cx, &declaration, &place, siblings)).await?,
                };
                lock(&self.census).settle(&place.path, offer.generation);
                siblings.insert(declaration.name(), offer);
                if gives_url {
                    Box::pin(self.show_outputs(cx, scope, siblings)).await?;
                }
                Ok(())
            });
            let id = member
                .after(awaits.iter().map(|&earlier| ids[earlier]))
                .id();
            ids.push(id);
        }
        Box::pin(async move { self.judge(&group.run(cx).await) })
    }

    /// The [`verdict`] on a group of this run's steps.
    pub(super) fn judge(&self, report: &Report<(), Setback>) -> Result<(), Setback> {
        let mut errors = report.iter().filter_map(|(_, _, outcome)| outcome.error());
        if errors.any(|error| matches!(error, Setback::Stopped)) {
            self.is_cut_short.store(true, Ordering::Relaxed);
        }
        verdict(report)
    }

    /// Settles a template or a group. It takes no turn, so its children can have them all.
    async fn nest(
        self: &Arc<Self>,
        cx: &Cx,
        declaration: &Declaration,
        place: &Place,
        siblings: &Siblings,
    ) -> Result<Offer, Setback> {
        let tenure = &self.tenure;
        let stored = tenure.rows(&place.path).pop().filter(|row| row.nested);
        let mut row = match &stored {
            Some(row) => Instance::clone(row),
            None => tenure.new_instance(&place.path, declaration.type_name())?,
        };
        (row.nested, row.type_name) = (true, declaration.type_name().to_owned());
        if !row.status.is_complete() {
            place.widen(&mut row);
            (row.status.phase, row.reason) = (Phase::InProgress, String::new());
            tenure.put(cx, &row).await?;
        }

        let children = Siblings::default();
        let ended = match declaration.expand(siblings) {
            Ok(Some(scope)) => {
                tenure.learn_secrets(&scope);
                let walked = self.walk(cx, &scope, place, &children).await;
                walked.map(|()| scope.as_resource(&children).map_err(|p| p.summary()))
            }
            Ok(None) => Ok(Err("its count or a condition cannot be worked out".into())),
            Err(problems) => Ok(Err(problems.summary())),
        };
        let failed = match row.status.is_complete() {
            true => Action::Update.at(Phase::Failed),
            false => row.status.action.at(Phase::Failed),
        };
        let ended = match ended {
            Ok(Ok((reference, attributes))) => {
                row.complete();
                row.placement = place.placement.clone();
                Ok(Offer {
                    generation: row.id.generation,
                    reference,
                    attributes: Some(attributes),
                })
            }
            Ok(Err(reason)) => {
                (row.status, row.reason) = (failed, tenure.masked(&reason));
                Err(self.fail(cx, &row))
            }
            Err(Setback::Failed(reason)) => {
                (row.status, row.reason) = (failed, reason.to_string());
                Err(Setback::Failed(reason))
            }
            Err(Setback::Stopped) => {
                if !row.status.is_complete() {
                    row.status.phase = Phase::Interrupted;
                }
                Err(Setback::Stopped)
            }
        };
        if stored.is_none_or(|stored| *stored != row || !row.status.is_complete()) {
            tenure.put(cx, &row).await?;
        }
        ended
    }
}
