//! Makes and removes the record of an instance.

use stepclock::Cx;

use super::Parts;
use crate::call::Caller;
use crate::journal::{Journal, NotStored, Write};
use crate::state::{Instance, InstanceId, StepDetail};

/// The record of the next generation at `path`, not yet stored.
pub(super) fn new_instance(
    journal: &Journal,
    caller: &Caller,
    path: &str,
    type_name: &str,
) -> Result<Instance, NotStored> {
    let latest = journal.latest(path).map_or(0, |row| row.id.generation);
    let id = InstanceId {
        path: path.to_owned(),
        generation: latest.saturating_add(1),
    };
    Ok(Instance::new(id, type_name, caller.random_hex()?))
}

/// Drops the record of an instance and closes its mailbox, in one write with `also`.
pub(super) async fn remove_instance(
    cx: &Cx,
    parts: &Parts,
    row: &mut Instance,
    reason: &str,
    detail: Option<StepDetail>,
    also: impl FnOnce(&mut Write<'_>),
) -> Result<(), NotStored> {
    row.set_deleted(reason);
    let mailbox = parts.mailboxes.of(&row.id);
    let removed = parts.journal.write(cx, |write| {
        write.remove(row, detail);
        if let Some(mailbox) = mailbox {
            write.batch.closed.push(mailbox.token().to_owned());
        }
        also(write);
    });
    removed.await?;
    let run = parts.journal.progress(|progress| progress.run);
    parts.mailboxes.close(&row.id, run.unwrap_or(0));
    parts.supervisor.forget(&row.id);
    Ok(())
}
