//! Storing how the stack as a whole stands: that a run has begun, its outputs, and how it ended.

use std::mem::take;
use std::path::Path;
use std::sync::atomic::Ordering;

use stepclock::Cx;
use stepclock_resources::resource::Map;
use stepclock_resources::sync::lock;

use super::{Goal, Run, Setback, Tenure};
use crate::course::Verdict;
use crate::secrets::Secrets;
use crate::siblings::Siblings;
use crate::stack::Scope;
use crate::status::{Action, Phase, Status};
use crate::store::{Batch, Folder, Notes, Progress};
use crate::summary::{RunOutcome, Summary, Tally};
use crate::{Error, logs};

/// Why a run is halted when something else is asked for.
pub(super) const SUPERSEDED: &str = "a later request came";

/// How many runs back timelines, and the tokens of deleted handles, are kept.
const KEPT_RUNS: i64 = 10;

/// How many secrets are kept, to mask old logs, after the stack has stopped using them.
const KEPT_SECRETS: usize = 1000;

impl Tenure {
    /// Stores that a wish cannot be run at all. The holder stays only if it has run an earlier one.
    pub(super) async fn reject(&self, cx: &Cx, wish: i64, error: &Error) -> Result<(), Setback> {
        let is_live = self.is_live() && lock(&self.directory).is_some();
        let reason = self.masked(&error.to_string());
        {
            let mut progress = lock(&self.progress);
            let progress =
                progress.get_or_insert_with(|| Progress::new(Action::Create.at(Phase::Failed)));
            let status = match progress.status == Action::Create.at(Phase::Failed) {
                true => progress.status,
                false => Action::Update.at(Phase::Failed),
            };
            let verdict = Verdict::new(wish, is_live, status, &reason, &Tally::default());
            (progress.status, progress.reason) = (status, reason);
            (progress.wish, progress.course.verdict) = (wish, Some(verdict));
            progress.run += 1;
            progress.course.wished_run = progress.run;
        }
        self.write(cx, |batch| {
            self.add_progress(batch);
            batch.fulfils = (!is_live).then_some(wish).or(batch.fulfils);
        })
        .await
    }

    /// Stores that a run has begun.
    pub(super) async fn announce(
        &self,
        cx: &Cx,
        goal: &Goal,
        before: Option<Status>,
        is_following: bool,
    ) -> Result<(), Setback> {
        let action = match before {
            _ if goal.up.is_none() => Action::Delete,
            Some(last) if last.action == Action::Update => Action::Update,
            Some(last) if last == Action::Create.at(Phase::Complete) => Action::Update,
            _ => Action::Create,
        };
        let beside_state = self.engine.store.folder().and_then(Folder::parent);
        let mut progress = lock(&self.progress)
            .clone()
            .unwrap_or_else(|| Progress::new(action.at(Phase::InProgress)));
        progress.run += 1;
        if !is_following {
            (progress.wish, progress.course.wished_run) = (goal.version, progress.run);
            // It may be that of an earlier run for the same wish.
            progress
                .course
                .verdict
                .take_if(|it| it.wish >= goal.version);
        }
        (progress.status, progress.reason) = (action.at(Phase::InProgress), String::new());
        if let Some((scope, directory)) = &goal.up {
            progress.directory = Some(directory.clone()).filter(|own| Some(&**own) != beside_state);
            self.learn_secrets(scope);
        }
        let directory = progress.directory.as_deref().or(beside_state);
        let directory = directory.unwrap_or(Path::new(".")).to_owned();
        let directory = self
            .engine
            .store
            .workplace(cx, &self.engine.name, directory)
            .await;
        let directory = directory.map_err(|error| self.abort(error))?;
        let is_first = lock(&self.directory).replace(directory).is_none();
        progress.course.is_supervised &= !is_first;

        progress.secrets = self.loose_secrets();
        *lock(&self.progress) = Some(progress);
        self.write(cx, |batch| {
            self.add_progress(batch);
            if is_first {
                batch.notes = Some(Notes::new());
            }
        })
        .await
    }

    pub(super) fn add_progress(&self, batch: &mut Batch) {
        if let Some(progress) = &mut *lock(&self.progress) {
            progress.endpoint = self.reception.endpoint();
            if progress.status == Action::Delete.at(Phase::Complete) {
                progress.endpoint = None;
            }
            let mut books = lock(&self.books);
            (progress.course.debts, books.is_ahead) = (books.debts().cloned().collect(), false);
            batch.progress = Some(progress.clone());
        }
    }

    pub(super) fn learn_secrets(&self, scope: &Scope) {
        let mut secrets = lock(&self.secrets);
        scope
            .secrets()
            .iter()
            .for_each(|value| secrets.learn(value));
    }

    /// The newest secrets that no instance holds.
    fn loose_secrets(&self) -> Vec<String> {
        let held = Secrets::of(&[], lock(&self.ledger).iter().map(|row| &**row));
        let mut loose = lock(&self.secrets).beyond(&held);
        loose.split_off(loose.len().saturating_sub(KEPT_SECRETS))
    }
}

impl Run {
    /// Lays the outputs that are known so far over the stored ones. Whoever is to signal a handle
    /// needs its URL before the run can end.
    pub(super) async fn show_outputs(
        &self,
        cx: &Cx,
        scope: &Scope,
        siblings: &Siblings,
    ) -> Result<(), Setback> {
        let (tenure, outputs) = (&self.tenure, scope.outputs(siblings));
        let mut has_changed = false;
        if let Some(progress) = &mut *lock(&tenure.progress) {
            for (name, value) in outputs {
                if let Some(value) = value.ok().filter(|value| value.is_fully_known()) {
                    has_changed |= progress.outputs.insert(name, value.clone()) != Some(value);
                }
            }
        }
        if has_changed {
            tenure.write(cx, |batch| tenure.add_progress(batch)).await?;
        }
        Ok(())
    }

    pub(super) async fn conclude(
        &self,
        cx: &Cx,
        ended: Result<(), Setback>,
        outputs: Map,
        before: Option<Status>,
    ) -> Result<Summary, Setback> {
        let has_more = matches!(ended, Err(Setback::Stopped))
            || (self.keep_going && self.is_cut_short.load(Ordering::Relaxed));
        if has_more && self.tenure.is_leaving() {
            return Err(Setback::Stopped);
        }
        let (tenure, tally) = (&self.tenure, take(&mut *lock(&self.tally)));
        let interrupt = cx.interrupt().filter(|_| ended.is_err());
        let (phase, reason) = match ended {
            Ok(()) => match tally.failures.first() {
                None => (Phase::Complete, String::new()),
                Some(first) => (
                    Phase::Failed,
                    format!("{}: {}", first.resource(), first.reason()),
                ),
            },
            Err(Setback::Failed(reason)) => (Phase::Failed, reason.to_string()),
            Err(Setback::Stopped) => match &interrupt {
                Some(interrupt) => (
                    Phase::Interrupted,
                    super::action::describe(interrupt).into(),
                ),
                None => match tenure.halted_by().unwrap_or_default() {
                    reason if reason == SUPERSEDED => (Phase::Interrupted, reason),
                    reason => (Phase::Failed, reason),
                },
            },
        };
        let has_changed =
            tally.created + tally.updated + tally.deleted > 0 || phase != Phase::Complete;
        let (secrets, is_live) = (tenure.loose_secrets(), tenure.is_live());
        let progress = {
            let mut progress = lock(&tenure.progress);
            let progress = progress.as_mut().ok_or(Setback::Stopped)?;
            (progress.status.phase, progress.reason) = (phase, reason);
            let was_up = |last: &Status| last.is_complete() && last.action != Action::Delete;
            if !has_changed && progress.status.action == Action::Update {
                progress.status = before.filter(was_up).unwrap_or(progress.status);
            }
            if phase == Phase::Complete {
                progress.outputs = Map::new();
            }
            for (name, value) in outputs.iter() {
                progress.outputs.insert(name, value.clone());
            }
            progress.secrets = secrets;
            if !self.is_following {
                let verdict = Verdict::new(
                    progress.wish,
                    is_live,
                    progress.status,
                    &progress.reason,
                    &tally,
                );
                progress.course.verdict = Some(verdict);
            }
            progress.clone()
        };
        let finish = |batch: &mut Batch| {
            tenure.add_progress(batch);
            batch.notes = tenure.notices.outdate().or(batch.notes.take());
            if !is_live {
                batch.fulfils = (interrupt.is_none())
                    .then_some(progress.wish)
                    .or(batch.fulfils);
            }
            batch.forget_run =
                (has_changed || self.is_following).then_some(progress.run - KEPT_RUNS);
        };
        tenure.write(cx, finish).await?;
        if phase == Phase::Complete && tally.deleted > 0 {
            let ledger = lock(&tenure.ledger).clone();
            // A log that cannot be pruned now is pruned after the next delete.
            let _ = logs::prune(cx, &tenure.engine, ledger).await;
        }

        let outcome = match (phase, &interrupt) {
            (Phase::Complete, _) => RunOutcome::Succeeded,
            (Phase::Interrupted, _) | (_, Some(_)) => RunOutcome::Interrupted,
            (_, None) => RunOutcome::Failed,
        };
        Ok(Summary {
            status: progress.status,
            reason: progress.reason,
            outputs: progress.outputs,
            outcome,
            interrupt,
            supervisor: None,
            tally,
        })
    }
}
