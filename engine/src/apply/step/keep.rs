//! Keeps a resource that needs no action. Mostly there is nothing to write.

use std::sync::Arc;

use stepclock::Cx;

use crate::apply::readiness::{run_hooks, until_ready};
use crate::apply::{Parts, RunControl};
use crate::call::{Sites, StepError};
use crate::state::{Hook, Instance, Phase};
use crate::walk::{Place, Resource, same_secrecy};

/// Brings the record up to date, and gives it. A live resource is first ready, and reloaded.
pub(super) async fn keep(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    resource: &Resource<'_>,
    stored: &Instance,
) -> Result<Instance, StepError> {
    control.count_unchanged(&stored.id.path);
    let placement = &resource.node.place.placement;
    control.steps().pass_on(&stored.id.path, &placement.needs);
    if !stored.placement.has_policies_of(placement) {
        parts
            .journal
            .write(cx, |write| control.steps().note_change(write))
            .await?;
    }
    if resource.driver.schema().is_live() {
        return Box::pin(keep_live(cx, parts, control, resource, stored)).await;
    }
    let mut row = stored.clone();
    // A worker that resumes this request must not take the fingerprint again, and act on an edit.
    if resource.inputs().fingerprint.is_some() && !resource.driver.schema().is_pure() {
        control.stamp(&mut row);
    }
    let is_stamped = row.stamp != stored.stamp;
    keep_record(cx, parts, resource, row, is_stamped).await
}

async fn keep_record(
    cx: &Cx,
    parts: &Parts,
    resource: &Resource<'_>,
    mut row: Instance,
    mut is_changed: bool,
) -> Result<Instance, StepError> {
    if !row.is_complete() {
        row.complete();
        is_changed = true;
    }
    if update_record(parts, &mut row, resource) || is_changed {
        parts.journal.put(cx, &row).await?;
    }
    Ok(row)
}

async fn keep_live(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    resource: &Resource<'_>,
    stored: &Instance,
) -> Result<Instance, StepError> {
    let Parts {
        journal,
        supervisor,
        ..
    } = parts;
    let id = &stored.id;
    // Its supervision may have written it while the type was asked for its drift.
    let latest = || {
        journal
            .instance(id)
            .map(Arc::unwrap_or_clone)
            .ok_or(StepError::Stopped)
    };
    let mut row = latest()?;
    if !supervisor.has(id) && row.phase() != Phase::Stopped && row.intent().is_none() {
        keep_record(cx, parts, resource, row, false).await?;
        supervisor.start(cx, id);
    } else if update_record(parts, &mut row, resource) {
        let _guard = supervisor.guard(cx, id).await?;
        let mut row = latest()?;
        update_record(parts, &mut row, resource);
        journal.put(cx, &row).await?;
    }

    // A service that has ended by itself is not supervised, but is still watched.
    if let Some(row) = journal.instance(id) {
        supervisor.watch(cx, &row);
    }

    until_ready(cx, supervisor, control, |other| other == id).await?;
    if resource.driver.schema().reload_property().is_some() {
        let reload = Hook::Reload(id.path.clone());
        run_hooks(cx, parts, control, supervisor.stays(), |hook| {
            *hook == reload
        })
        .await?;
    }
    latest()
}

/// Gives an instance what its declaration says now, and says whether that has to be stored.
fn update_record(parts: &Parts, row: &mut Instance, resource: &Resource<'_>) -> bool {
    let inputs = resource.inputs();
    let made_in = row.made_in.clone();
    update_origin(parts.caller.queries().sites(), row, &resource.node.place);
    let placement = std::mem::replace(&mut row.placement, resource.node.place.placement.clone());
    let old = row.applied.replace(inputs.clone());
    placement != row.placement
        || made_in != row.made_in
        || old.is_none_or(|old| old != *inputs || !same_secrecy(&old.props, &inputs.props))
}

/// Remembers where an instance was made, if its file is in another folder now. Once that folder is
/// gone, the instance has moved with its file.
pub(super) fn update_origin(sites: &Sites, row: &mut Instance, place: &Place) {
    if row.placement.folder != place.placement.folder {
        let folder = sites.folder(&row.placement.folder);
        sites.pin(row, &folder);
    }
    if sites
        .made_in(row)
        .is_some_and(|folder| sites.is_gone(&folder))
    {
        row.made_in = None;
    }
}
