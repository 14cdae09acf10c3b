//! Stores how the stack as a whole stands: that a run has begun, its outputs, and how it ended.

use stepclock::{Cx, Interrupt};
use stepclock_resources::resource::host::Entry;
use stepclock_resources::resource::{Map, Value};

use super::action::describe;
use super::exports::exporters;
use super::history::{self, Opening};
use super::{Parts, RunControl, StopReason, Trigger};
use crate::call::StepError;
use crate::goal::Goal;
use crate::journal::{Journal, NotStored, Write};
use crate::stack::{Exports, Immutables, Scope, Stack};
use crate::state::{Action, AutoRollback, Phase, Progress, RunOutcome, Status, Summary, Tally};
use crate::store::Notes;
use crate::walk::ScopeValues;

/// How many runs back timelines, and the tokens of deleted handles, are kept.
const KEPT_RUNS: i64 = 10;

/// Stores that a run has begun.
pub(super) async fn begin(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    goal: &Goal,
) -> Result<(), NotStored> {
    let trigger = control.trigger();
    let journal = &parts.journal;
    let sites = parts.caller.queries().sites();
    let is_first = !parts.supervisor.is_enabled();
    let last = journal.progress(|progress| sites.last_directory(Some(progress)));
    let last = last.unwrap_or_else(|| sites.last_directory(None));
    let directory = match &goal.up {
        Some(up) if is_first || trigger.is_for_request() => up.directory.clone(),
        _ => last.clone(),
    };
    let pinned = sites.pinned(&journal.instances(), &last, &directory);
    // On the machine that had the folder, a delete in an empty one would seem to succeed.
    let is_made_here = goal.up.is_none() && !control.is_resumable() && has_run_in_own_folder(parts);
    if is_made_here {
        sites.set_directory(directory.clone());
    } else {
        let workplace = sites
            .store()
            .workplace(cx, sites.stack(), directory.clone())
            .await;
        sites.set_directory(workplace.map_err(|error| journal.abort(error))?);
    }
    let directory = Some(directory).filter(|it| Some(it) != sites.beside_state().as_ref());
    let real_paths = directory.as_ref().and_then(|directory| {
        Some((
            sites.store().folder()?.real_path()?,
            sites.real_path(directory),
        ))
    });

    parts.supervisor.enable();
    journal.begin_secrets();
    if let Some(up) = &goal.up {
        journal.learn_secrets(&up.scope.secrets());
    }
    let secrets = journal.past_secrets();
    let mut opening = None;
    if trigger.is_for_request() {
        opening = Some(Opening::prepare(cx, parts, goal, directory.clone()).await?);
    }
    let status =
        stack_action(goal, journal.progress(|progress| progress.status)).at(Phase::InProgress);
    let stored = journal.write(cx, |write| {
        write.init_progress(Progress::new(status));
        write.progress(|progress| {
            match trigger {
                Trigger::Requested => progress.begin_request(goal.version),
                // It keeps its number, so that the request has one timeline.
                Trigger::Resumed => drop(
                    progress
                        .run_state
                        .result
                        .take_if(|it| it.request >= goal.version),
                ),
                Trigger::Following | Trigger::Adopting => progress.run += 1,
            }
            progress.has_protection |= goal.stack().is_some_and(Stack::has_protection);
            if let Some(up) = &goal.up {
                progress.immutables = up.scope.immutables();
            }
            progress.status = status;
            progress.reason.clear();
            progress.directory = directory;
            progress.real_paths = real_paths;
            progress.endpoint = parts.listener.endpoint();
            progress.secrets = secrets;
            progress.run_state.is_supervised &= !is_first;
            if let Some(cluster) = sites.store().backend().cluster() {
                progress.note_machine(&cluster.home().id, &cluster.home().host);
            }
        });
        if let Some(opening) = opening {
            opening.write(write);
        }
        if goal.is_automatic && trigger == Trigger::Requested {
            begin_rollback(write, parts);
        }
        for row in &pinned {
            write.put(row);
        }
        if is_first {
            write.batch.notes = Some(Notes::new());
        }
    });
    stored.await
}

/// Whether this machine ran the stack last, and has never had to make up a folder for it.
fn has_run_in_own_folder(parts: &Parts) -> bool {
    let sites = parts.caller.queries().sites();
    let store = sites.store();
    let last = parts
        .journal
        .progress(|it| it.machines.first().cloned())
        .flatten();
    let is_last = last
        .zip(store.backend().cluster())
        .is_some_and(|((id, _), cluster)| id == cluster.home().id);
    is_last
        && store
            .folder()
            .is_some_and(|folder| !folder.workplace(sites.stack()).exists())
}

/// Like any request after a failure, it leaves the failure signals behind.
fn begin_rollback(write: &mut Write<'_>, parts: &Parts) {
    write.progress(|progress| {
        if let Some(rollback) = &mut progress.run_state.rollback {
            rollback.has_begun = true;
        }
    });
    for mailbox in parts.mailboxes.all() {
        if mailbox.received().counts().failures() > 0 {
            write
                .batch
                .entries
                .push((mailbox.token().to_owned(), Entry::ClearFailures));
        }
    }
}

/// A stack is being created until that has succeeded once.
fn stack_action(goal: &Goal, before: Option<Status>) -> Action {
    match before {
        _ if goal.up.is_none() => Action::Delete,
        Some(last) if last.action == Action::Update => Action::Update,
        Some(last) if last == Action::Create.at(Phase::Complete) => Action::Update,
        _ => Action::Create,
    }
}

/// Stores, once, that this holder supervises live resources and so takes requests.
pub(super) async fn mark_supervised(cx: &Cx, journal: &Journal) -> Result<(), NotStored> {
    if journal.progress(|progress| progress.run_state.is_supervised) == Some(true) {
        return Ok(());
    }
    let stored = journal.write(cx, |write| {
        write.progress(|progress| progress.run_state.is_supervised = true);
    });
    stored.await
}

/// Supervises the live resources that no walk has reached, if this holder stays.
pub(super) async fn adopt_all(cx: &Cx, parts: &Parts) -> Result<(), NotStored> {
    let rows = Vec::from_iter(parts.journal.instances().iter().cloned());
    parts.supervisor.adopt(cx, rows.iter());
    if parts.supervisor.is_live() {
        mark_supervised(cx, &parts.journal).await?;
    }
    Ok(())
}

/// Stores the outputs that are known so far. Whoever is to signal a handle needs its URL before the
/// run can end.
pub(super) async fn show_outputs(
    cx: &Cx,
    journal: &Journal,
    scope: &Scope,
    values: &ScopeValues,
) -> Result<(), StepError> {
    let mut changed = Map::new();
    for (name, value) in scope.outputs(values) {
        if let Some(value) = value.ok().filter(Value::is_fully_known)
            && journal.progress(|progress| progress.outputs.get(&name) != Some(&value))
                == Some(true)
        {
            changed.insert(name, value);
        }
    }
    if changed.is_empty() {
        return Ok(());
    }
    let stored = journal.write(cx, |write| {
        write.progress(|progress| update_outputs(progress, &changed));
    });
    Ok(stored.await?)
}

fn update_outputs(progress: &mut Progress, outputs: &Map) {
    for (name, value) in outputs.iter() {
        progress.outputs.insert(name, value.clone());
    }
}

/// What a run has worked out for others to use.
#[derive(Default)]
pub(super) struct Results {
    /// Those that could be computed.
    pub(super) outputs: Map,
    /// They count only if the run succeeds.
    pub(super) exports: Exports,
}

/// Stores how a run has ended. `before` is the status that the stack had before it.
pub(super) async fn finish(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    goal: &Goal,
    result: Result<(), StepError>,
    Results { outputs, exports }: Results,
    before: Option<Status>,
) -> Result<Summary, NotStored> {
    let journal = &parts.journal;
    let tally = control.take_tally();
    let interrupt = cx.interrupt().filter(|_| result.is_err());
    let (phase, reason) =
        phase_and_reason(result, &tally, interrupt.as_ref(), control.stop_reason());
    tracing::debug!(?phase, reason, "the run has ended");
    let has_changed = tally.created + tally.updated + tally.deleted > 0 || phase != Phase::Complete;
    let is_following = !control.trigger().is_for_request();
    let is_live = parts.supervisor.is_live();
    let secrets = journal.past_secrets();

    let has_protection = journal.instances().iter().any(|row| row.placement.protect);
    let has_failed = phase == Phase::Failed && interrupt.is_none();
    let awaits_rollback = has_failed && !is_following && goal.change.rolls_back_on_failure;
    let mut inputs = None;
    if phase == Phase::Complete && !is_following {
        inputs = history::read_inputs(cx, parts, goal).await;
    }

    let mut ended = None;
    let stored = journal.write(cx, |write| {
        parts.hooks.save(write);
        write.progress(|progress| {
            let old_outputs = progress.outputs.clone();
            progress.set_ended(phase, reason, before.filter(|_| !has_changed));
            if !goal.change.targets.is_empty() {
                progress.outputs = old_outputs;
            }
            update_outputs(progress, &outputs);
            if phase == Phase::Complete {
                progress.exports = exports;
                if goal.change.targets.is_empty() {
                    progress.imports = exporters(goal);
                }
                if goal.up.is_none() {
                    progress.immutables = Immutables::default();
                }
            }
            progress.secrets = secrets;
            progress.has_protection = has_protection;
        });
        if !is_following {
            history::close(write, &tally, inputs);
            write.progress(|progress| answer(progress, is_live, &tally, awaits_rollback));
        }
        if has_changed || is_following {
            write.batch.forget_runs = write
                .progress(|progress| progress.forget_runs(KEPT_RUNS))
                .flatten();
        }
        if let Some(runs) = &write.batch.forget_runs {
            parts.mailboxes.forget_closed(*runs.end());
        }
        if let Some(notes) = parts.caller.queries().notes().outdate() {
            write.batch.notes = Some(notes);
        }
        ended = write.progress(|progress| progress.clone());
        if !is_live && interrupt.is_none() && !awaits_rollback {
            write.batch.fulfils = ended.as_ref().map(|it| it.request.max(it.answered()));
        }
    });
    stored.await?;
    let progress = ended.ok_or(NotStored)?;
    if let Some(result) = progress
        .run_state
        .result
        .filter(|_| goal.is_automatic && !is_following)
    {
        return Ok(Summary {
            interrupt,
            ..result.into_summary(progress.outputs)
        });
    }
    Ok(Summary {
        status: progress.status,
        reason: progress.reason,
        outputs: progress.outputs,
        outcome: match phase {
            Phase::Complete => RunOutcome::Succeeded,
            _ if has_failed => RunOutcome::Failed,
            _ => RunOutcome::Interrupted,
        },
        interrupt,
        supervisor: None,
        tally,
        rollback: None,
    })
}

/// Gives the latest request its result, unless that has to wait for its rollback.
fn answer(progress: &mut Progress, is_live: bool, tally: &Tally, awaits_rollback: bool) {
    let result = progress.result(is_live, tally);
    let state = &mut progress.run_state;
    if awaits_rollback {
        state.rollback = Some(AutoRollback {
            failed: result,
            has_begun: false,
        });
    } else if let Some(rollback) = &state.rollback {
        state.result = Some(rollback.failed.clone().followed_by(Ok(result)));
    } else {
        state.result = Some(result);
    }
}

fn phase_and_reason(
    result: Result<(), StepError>,
    tally: &Tally,
    interrupt: Option<&Interrupt>,
    stop_reason: Option<StopReason>,
) -> (Phase, String) {
    // A service can fail after its step has ended, or while the run only waits.
    let first = tally.failures.first();
    let failure = first.map(|first| format!("{}: {}", first.resource(), first.reason()));
    match result {
        Ok(()) => match failure {
            Some(failure) => (Phase::Failed, failure),
            None => (Phase::Complete, String::new()),
        },
        Err(StepError::Failed(reason)) => (Phase::Failed, reason.to_string()),
        Err(StepError::Stopped) => match (interrupt, stop_reason) {
            (Some(interrupt), _) => (Phase::Interrupted, describe(interrupt).into()),
            (None, Some(reason @ (StopReason::Superseded | StopReason::StopCommand))) => {
                (Phase::Interrupted, reason.to_string())
            }
            (None, Some(reason @ StopReason::Failure(_))) => {
                (Phase::Failed, failure.unwrap_or_else(|| reason.to_string()))
            }
            (None, reason) => (
                Phase::Failed,
                reason.map(|it| it.to_string()).unwrap_or_default(),
            ),
        },
    }
}
