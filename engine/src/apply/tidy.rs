//! Removes what a run that has succeeded leaves no use for: folders, logs and past secrets.

use std::collections::HashSet;

use stepclock::Cx;

use super::{Parts, RunControl};
use crate::error::Error;
use crate::logs::Logs;

/// What a command left in the background may yet log a secret that the stack no longer has.
const SPARED_SECRETS: usize = 10;

/// Nothing depends on it, and what it leaves is tried again after the next run.
pub(super) async fn tidy(cx: &Cx, parts: &Parts, control: &RunControl) {
    if let Err(error) = try_tidy(cx, parts, control).await {
        tracing::warn!(%error, "old logs, folders or secrets stay for now");
    }
}

async fn try_tidy(cx: &Cx, parts: &Parts, control: &RunControl) -> Result<(), Error> {
    let journal = &parts.journal;
    let sites = parts.caller.queries().sites();
    let store = sites.store();
    let logs = Logs::new(
        store,
        sites.stack(),
        journal
            .progress(|it| it.log_names.clone())
            .unwrap_or_default(),
    );
    let is_empty = journal.instances().iter().next().is_none();

    if let Some(folder) = store
        .folder()
        .cloned()
        .filter(|_| control.trigger().is_for_request())
    {
        let stack = sites.stack().to_owned();
        let existing = HashSet::from_iter(journal.instances().iter().map(|row| row.uid.clone()));
        let remove = move || folder.remove_deleted(&stack, &existing);
        if let Err(error) = store.offload(cx, remove).await? {
            tracing::warn!(%error, "the folder of a deleted resource stays behind");
        }
    }
    if control.has_deleted() {
        let instances = journal.instances().clone();
        logs.clone().prune(cx, instances).await?;
    }

    // Other machines keep logs of a stack in a shared database, and those cannot be searched.
    if store.backend().cluster().is_none() && (control.has_acted() || is_empty) {
        let mut unused = journal.unused_secrets();
        if !is_empty {
            unused.truncate(unused.len().saturating_sub(SPARED_SECRETS));
        }
        if !unused.is_empty() {
            journal.forget_secrets(&logs.lacking(cx, unused).await?);
        }
    }
    Ok(())
}
