//! Stops, starts and restarts services, outside any run.

use std::collections::HashSet;
use std::sync::Arc;

use stepclock::Cx;

use super::action::{ActionSpec, Actions};
use super::{Parts, RunControl};
use crate::call::{StepError, first_error, step_group};
use crate::journal::Write;
use crate::state::delete_order::{Stage, delete_order, needed_by};
use crate::state::{Action, Followup, InstanceId, Phase};
use crate::supervisor::services::stop_in_order;

/// See [`Command::Stop`](crate::state::Command::Stop).
pub(super) async fn stop(
    cx: &Cx,
    parts: &Parts,
    services: &[InstanceId],
    request: i64,
    is_final: bool,
) -> Result<(), StepError> {
    let Parts {
        journal,
        supervisor,
        ..
    } = parts;
    stop_in_order(cx, supervisor, &HashSet::from_iter(services), request).await?;
    for id in services {
        let _guard = supervisor.guard(cx, id).await?;
        if let Some(mut row) = journal.instance(id).map(Arc::unwrap_or_clone)
            && row.stop_unfinished()
        {
            journal.put(cx, &row).await?;
            journal.work().requeue();
        }
    }
    if is_final {
        let stored = journal.write(cx, |write| {
            write.progress(|progress| {
                progress.run_state.is_supervised = false;
                if progress.status.is_complete() && !services.is_empty() {
                    progress.status = Action::Update.at(Phase::Stopped);
                }
            });
        });
        stored.await?;
    }
    Ok(())
}

/// Lets the next run start those of these services, and of the services that they need, that do not
/// run. A run gives each the attributes that the others have by then.
pub(crate) async fn allow_start(
    cx: &Cx,
    parts: &Parts,
    services: &[InstanceId],
) -> Result<(), StepError> {
    let Parts {
        journal,
        caller,
        supervisor,
        ..
    } = parts;
    let needed = needed_by(&journal.instances(), services);
    for row in needed.iter().filter(|row| caller.is_stoppable(row)) {
        if !supervisor.is_enabled() || supervisor.has(&row.id) {
            continue;
        }
        let _guard = supervisor.guard(cx, &row.id).await?;
        supervisor.allow_retry(&row.id);
        if let Some(mut row) = journal.instance(&row.id).map(Arc::unwrap_or_clone)
            && row.was_stopped_by_hand()
        {
            row.let_start();
            journal.put(cx, &row).await?;
        }
    }
    Ok(())
}

/// Starts those that have been [allowed](allow_start) to, and that no run has reached. Each waits for
/// those that it needs.
pub(super) async fn start(
    cx: &Cx,
    parts: &Parts,
    services: &[InstanceId],
) -> Result<(), StepError> {
    let Parts {
        journal,
        supervisor,
        ..
    } = parts;
    let needed = needed_by(&journal.instances(), services);
    let graph = delete_order(&needed, &journal.instances()).reversed();
    let mut group = step_group();
    group.add_graph(&graph, |stage| async move {
        let row = match stage {
            Stage::Delete(id) => journal
                .instance(id)
                .filter(|row| parts.caller.is_stoppable(row)),
            Stage::Unneeded(_) => None,
        };
        match row {
            Some(row) if supervisor.has(&row.id) => Ok(()),
            Some(row) if supervisor.may_retry(&row.id) => {
                Box::pin(revive(cx, parts, &row.id)).await
            }
            Some(row) => Err(StepError::of(&row)),
            None => Ok(()),
        }
    });
    first_error(&group.run(cx).await)
}

/// Starts a failed service that a change may have mended, and that the stack's runs do not reach.
pub(crate) async fn revive(cx: &Cx, parts: &Parts, id: &InstanceId) -> Result<(), StepError> {
    restart(cx, parts, id, |_| {}).await
}

/// Updates a service with the inputs that it has. `also` is stored with the intent.
pub(super) async fn restart(
    cx: &Cx,
    parts: &Parts,
    id: &InstanceId,
    also: impl FnOnce(&mut Write<'_>),
) -> Result<(), StepError> {
    let Parts {
        journal,
        caller,
        supervisor,
        ..
    } = parts;
    // One that was left for an earlier holder is stale: this one's first run starts what is stopped.
    let find = || {
        let row = journal.instance(id)?;
        let is_fit =
            caller.is_stoppable(&row) && !row.is_being_deleted() && supervisor.is_enabled();
        let driver = caller.types().driver(&row.type_name).filter(|_| is_fit)?;
        Some((
            driver,
            row.latest_inputs()?.clone(),
            Arc::unwrap_or_clone(row),
        ))
    };
    let guard = supervisor.guard(cx, id).await?;
    let Some((driver, inputs, mut row)) = find() else {
        return Ok(journal.write(cx, also).await?);
    };
    let control = RunControl::for_command(journal.clone());
    let actions = Actions::new(parts, &control, None);
    let action = row.next_action();
    let attempt = actions.intend(cx, &mut row, action, inputs, None)?;
    row.set_unfinished(Phase::InProgress, Followup::Retry, "");
    let stored = journal.write(cx, |write| {
        write.put(&row);
        also(write);
    });
    stored.await?;
    drop(guard);
    let restarted = actions
        .perform(cx, row, ActionSpec::new(driver, attempt))
        .await;
    journal.work().requeue();
    restarted.map(drop)
}
