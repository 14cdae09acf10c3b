//! Stops stoppable resources, one at a time or all as their holder ends.

use std::collections::HashSet;
use std::sync::Arc;

use stepclock::{Cx, OnFailure};

use super::Supervisor;
use crate::call::{StepError, first_error, step_group};
use crate::state::delete_order::{Stage, delete_order};
use crate::state::{Action, Instance, InstanceId, Phase};
use crate::sync::lock;

/// Which services a holder stops as it ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shutdown {
    /// None. The next holder on this machine adopts them.
    HandOver,
    /// Those that this process started.
    StopStarted,
    /// Those that it adopted too.
    StopAll,
}

/// With a request, the service stays stopped until a later one.
pub(crate) async fn stop(
    cx: &Cx,
    supervisor: &Arc<Supervisor>,
    id: &InstanceId,
    request: Option<i64>,
) -> Result<(), StepError> {
    let _guard = supervisor.guard(cx, id).await?;
    let Some(before) = supervisor.journal.instance(id) else {
        return Ok(());
    };
    let mut row = Instance::clone(&before);
    match supervisor.caller.stop(cx, &row).await {
        Ok(()) => {}
        Err(_) if cx.interrupt().is_some() => return Err(StepError::Stopped),
        Err(error) => {
            supervisor.give_up(cx, &mut row, &error).await?;
            return Err(StepError::of(&row));
        }
    }
    if let Some(request) = request {
        lock(&supervisor.state).retries.remove(id);
        row.keep_stopped(request);
    }
    // The record of an action that did not succeed says more than `STOPPED` would.
    if row.intent().is_none() && row.applied.is_some() && row.phase() != Phase::Stopped {
        row.stop("");
    }
    if row != *before {
        supervisor.journal.put(cx, &row).await?;
    }
    Ok(())
}

/// Stops each of these services after those that need it. They stay stopped until a later request.
pub(crate) async fn stop_in_order(
    cx: &Cx,
    supervisor: &Arc<Supervisor>,
    services: &HashSet<&InstanceId>,
    request: i64,
) -> Result<(), StepError> {
    if services.is_empty() {
        return Ok(());
    }
    let rows = Vec::from_iter(supervisor.journal.instances().iter().cloned());
    let graph = delete_order(&rows, &supervisor.journal.instances());
    let mut group = step_group().on_failure(OnFailure::Continue);
    group.add_graph(&graph, |stage| async move {
        match stage {
            Stage::Delete(id) if services.contains(id) => {
                Box::pin(stop(cx, supervisor, id, Some(request))).await
            }
            _ => Ok(()),
        }
    });
    first_error(&group.run(cx).await)
}

/// Ends all supervision, and stops the services that `how` names.
pub(crate) async fn shut_down(
    cx: &Cx,
    supervisor: &Arc<Supervisor>,
    how: Shutdown,
) -> Result<(), StepError> {
    if how == Shutdown::HandOver {
        supervisor.close(|_| false);
        return Ok(());
    }
    let journal = &supervisor.journal;
    let rows = Vec::from_iter(journal.instances().iter().cloned());
    let services = rows
        .iter()
        .filter(|row| supervisor.caller.is_stoppable(row));
    let is_ours = |id: &&InstanceId| how == Shutdown::StopAll || supervisor.has_started(id);
    let stopping: &HashSet<_> = &services.map(|row| &row.id).filter(is_ours).collect();

    // Each service is supervised until its turn, so that dropping this task kills them all.
    supervisor.close(|id| stopping.contains(id));
    let request = journal.progress(|progress| progress.request).unwrap_or(0);
    let stopped = stop_in_order(cx, supervisor, stopping, request).await;
    supervisor.close(|_| false);

    // A holder that has not run the stack has not taken over from a supervisor that died.
    let ends_supervision =
        supervisor.is_enabled() && journal.progress(|it| it.run_state.is_supervised) == Some(true);
    if ends_supervision || !stopping.is_empty() {
        let stored = journal.write(cx, |write| {
            write.progress(|progress| {
                progress.run_state.is_supervised &= !ends_supervision;
                if let Err(StepError::Failed(reason)) = &stopped {
                    progress.status = Action::Update.at(Phase::Failed);
                    progress.reason = reason.to_string();
                } else if stopped.is_ok() && !stopping.is_empty() && progress.status.is_complete() {
                    progress.status = Action::Update.at(Phase::Stopped);
                }
            });
        });
        stored.await?;
    }
    stopped
}
