//! Applies a `resolve` or a `restart`, between runs.

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::Driver;

use super::action::{ActionSpec, Actions};
use super::records::remove_instance;
use super::{Parts, RunControl};
use crate::call::StepError;
use crate::journal::Write;
use crate::state::{Command, Followup, Instance, InstanceId, Phase, Resolution};

/// The stored command with this number is dropped in the same write as its first effect.
pub(crate) async fn apply_command(
    cx: &Cx,
    parts: &Parts,
    number: i64,
    command: &Command,
) -> Result<(), StepError> {
    tracing::debug!(?command, "a command is applied");
    let mark_applied = |write: &mut Write<'_>| write.batch.applied_commands.push(number);
    if command.is_restart {
        restart(cx, parts, &command.instance, mark_applied).await
    } else {
        resolve(cx, parts, command, mark_applied).await
    }
}

async fn resolve(
    cx: &Cx,
    parts: &Parts,
    command: &Command,
    mark_applied: impl FnOnce(&mut Write<'_>),
) -> Result<(), StepError> {
    let Parts {
        journal,
        supervisor,
        ..
    } = parts;
    let _guard = supervisor.guard(cx, &command.instance).await?;
    let Some(row) = journal
        .instance(&command.instance)
        .filter(|row| command.resolves(row))
    else {
        return Ok(journal.write(cx, mark_applied).await?);
    };
    if supervisor.is_live() {
        if command.resolution == Resolution::Retry {
            supervisor.allow_retry(&row.id);
        }
        journal.work().requeue();
    }
    let mark_applied = |write: &mut Write<'_>| {
        let now = write.now();
        write.progress(|progress| progress.note_change(now));
        mark_applied(write);
    };
    let Some(mut row) = Instance::clone(&row).resolved(command.resolution) else {
        let reason = match command.resolution {
            Resolution::Forget => "forgotten by `resolve`",
            _ => "marked as done by `resolve`",
        };
        let mut row = Arc::unwrap_or_clone(row);
        return Ok(remove_instance(cx, parts, &mut row, reason, None, mark_applied).await?);
    };
    if row.is_complete() && row.state.is_none() {
        let driver = parts.caller.types().driver(&row.type_name);
        row.state = driver.and_then(Driver::blank_state).map(Into::into);
    }
    let stored = journal.write(cx, |write| {
        write.put(&row);
        mark_applied(write);
    });
    Ok(stored.await?)
}

/// Updates a service with the inputs that it has.
async fn restart(
    cx: &Cx,
    parts: &Parts,
    id: &InstanceId,
    mark_applied: impl FnOnce(&mut Write<'_>),
) -> Result<(), StepError> {
    let Parts {
        journal,
        caller,
        supervisor,
        ..
    } = parts;
    let guard = supervisor.guard(cx, id).await?;
    // One that was left for an earlier holder is stale: this one's first run starts what is stopped.
    let row = journal
        .instance(id)
        .filter(|row| caller.is_stoppable(row) && supervisor.is_enabled());
    let found = row.and_then(|row| {
        let driver = caller.types().driver(&row.type_name)?;
        Some((
            driver,
            row.latest_inputs()?.clone(),
            Arc::unwrap_or_clone(row),
        ))
    });
    let Some((driver, inputs, mut row)) = found else {
        return Ok(journal.write(cx, mark_applied).await?);
    };
    let control = RunControl::for_command(journal.clone());
    let actions = Actions::new(parts, &control, None);
    let action = row.next_action();
    let attempt = actions.intend(cx, &mut row, action, inputs, None)?;
    row.set_unfinished(Phase::InProgress, Followup::Retry, "");
    let stored = journal.write(cx, |write| {
        write.put(&row);
        mark_applied(write);
    });
    stored.await?;
    drop(guard);
    let restarted = actions
        .perform(cx, row, ActionSpec::new(driver, attempt))
        .await;
    journal.work().requeue();
    restarted.map(drop)
}
