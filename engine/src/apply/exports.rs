//! Keeps a run from changing an export that is in use, and from using one that is being changed.
//!
//! No lock spans two stacks. An importer stores its imports, and then reads whether their exporters
//! are running. An exporter stores that it is running, and then reads who imports from it. So when
//! two begin together, at least one sees the other, and fails before its first step.

use std::collections::BTreeMap;

use stepclock::Cx;

use super::Parts;
use crate::call::StepError;
use crate::error::Error;
use crate::goal::Goal;
use crate::stack::{Exports, Imports};
use crate::store::exports;

/// The stack that exports each name that the goal imports.
pub(super) fn exporters(goal: &Goal) -> BTreeMap<String, String> {
    let imports = goal.up.iter().flat_map(|up| up.scope.imports());
    imports.map(|(name, import)| (name, import.stack)).collect()
}

/// Is called once it is stored that the run for a request has begun.
pub(super) async fn admit(cx: &Cx, parts: &Parts, goal: &Goal) -> Result<(), StepError> {
    let sites = parts.caller.queries().sites();
    if let Some(exports) = parts.journal.progress(|it| it.exports.clone()) {
        let check = crate::plan::check_exports(
            cx,
            sites.store(),
            parts.caller.types(),
            sites.stack(),
            goal,
            &exports,
        );
        check.await.map_err(|error| step_error(parts, error))?;
    }
    let before = parts
        .journal
        .progress(|it| it.imports.clone())
        .unwrap_or_default();
    let mut new = goal
        .up
        .as_ref()
        .map(|up| up.scope.imports())
        .unwrap_or_default();
    new.retain(|name, import| before.get(name) != Some(&import.stack));
    if new.is_empty() {
        return Ok(());
    }
    let mut all = before.clone();
    all.extend(exporters(goal));
    store_imports(cx, parts, all).await?;
    if let Err(error) = confirm(cx, parts, &new).await {
        store_imports(cx, parts, before).await?;
        return Err(step_error(parts, error));
    }
    Ok(())
}

async fn store_imports(
    cx: &Cx,
    parts: &Parts,
    imports: BTreeMap<String, String>,
) -> Result<(), StepError> {
    let stored = parts.journal.write(cx, |write| {
        write.progress(|progress| progress.imports = imports);
    });
    Ok(stored.await?)
}

/// Refuses unless each import is still on offer, with the value that the request has.
async fn confirm(cx: &Cx, parts: &Parts, imports: &Imports) -> Result<(), Error> {
    let store = parts.caller.queries().sites().store();
    for (name, import) in imports {
        let stack = &import.stack;
        let progress = store.progress(cx, stack).await?;
        let offer = progress.map(|it| exports::offer(name, stack, &it, false));
        if offer.transpose().map_err(Error::Refused)?.as_ref() != Some(import) {
            return Err(Error::Refused(format!(
                "the export {name:?} has changed since this request was made; run `up` again"
            )));
        }
    }
    Ok(())
}

/// The exports to store, given those that a walk has found. One that is in use has to be as it was.
pub(super) async fn settle(
    cx: &Cx,
    parts: &Parts,
    goal: &Goal,
    found: Exports,
) -> Result<Exports, StepError> {
    let old = parts
        .journal
        .progress(|it| it.exports.clone())
        .unwrap_or_default();
    let kept = if goal.change.targets.is_empty() {
        Exports::default()
    } else {
        old.clone()
    };
    let new = kept.updated(found);
    let sites = parts.caller.queries().sites();
    let check = exports::check_change(cx, sites.store(), sites.stack(), &old, &new);
    check.await.map_err(|error| step_error(parts, error))?;
    // What was no target may not exist yet as the outputs describe it.
    Ok(if goal.change.targets.is_empty() {
        new
    } else {
        old
    })
}

fn step_error(parts: &Parts, error: Error) -> StepError {
    match error {
        Error::Interrupted(_) => StepError::Stopped,
        Error::Refused(_) | Error::Invalid(_) => {
            StepError::Failed(parts.journal.masked(&error.to_string()).into())
        }
        _ => parts.journal.abort(error).into(),
    }
}
