//! Applies a stored command, between runs.

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::Driver;

use super::records::remove_instance;
use super::{Parts, services};
use crate::call::StepError;
use crate::journal::Write;
use crate::state::{Command, Instance, InstanceCommand, Resolution};

/// A `resolve` or a `restart` is dropped from the store in the same write as its first effect. A
/// `stop` or a `start` can safely be repeated, and is dropped after its last.
pub(crate) async fn apply_command(
    cx: &Cx,
    parts: &Parts,
    number: i64,
    command: &Command,
) -> Result<(), StepError> {
    tracing::debug!(?command, "a command is applied");
    let mark_applied = |write: &mut Write<'_>| write.batch.applied_commands.push(number);
    let result = match command {
        Command::Instance(command) if command.is_restart => {
            return services::restart(cx, parts, &command.instance, mark_applied).await;
        }
        Command::Instance(command) => return resolve(cx, parts, command, mark_applied).await,
        Command::Stop {
            services,
            request,
            is_final,
        } => services::stop(cx, parts, services, *request, *is_final).await,
        Command::Start { services } => services::start(cx, parts, services).await,
        Command::EndSupervisor => Ok(()),
    };
    if cx.interrupt().is_none() {
        parts.journal.write(cx, mark_applied).await?;
    }
    result
}

async fn resolve(
    cx: &Cx,
    parts: &Parts,
    command: &InstanceCommand,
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
