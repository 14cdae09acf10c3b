//! `start`: starts services that are stopped, and gives a stopped stack a supervisor again.

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::Schema;

use super::command::{send, supervisor};
use super::lease::take_lease;
use super::request::{check_home, held};
use super::services::{ServiceState, ServiceStatus, select, services};
use crate::call::schema_of;
use crate::controller::{Setup, Stay, Terms, hold};
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::delete_order::needed_by;
use crate::state::{Command, Instance, Listen, Phase, Role};

pub(super) async fn start(
    cx: &Cx,
    setup: &Setup,
    paths: &[&str],
) -> Result<Vec<ServiceStatus>, Error> {
    let stored = StoredStack::load(cx, &setup.store, &setup.name).await?;
    let rows = select(setup, &stored, paths)?;
    let ids = Vec::from_iter(rows.iter().map(|row| row.id.clone()));
    if paths.is_empty() {
        check_complete(setup, stored.instances.iter())?;
    } else {
        check_complete(setup, needed_by(&stored.instances, &ids).iter())?;
    }
    let supervisor = supervisor(cx, setup, &stored).await?;
    let mut subscription = setup.store.subscribe_to_progress();
    let mut is_held = send(cx, setup, &Command::Start { services: ids }, &supervisor).await?;
    // A file that has changed meanwhile may have one restarted at once.
    let is_on_its_way = |it: &ServiceStatus| {
        matches!(
            it.state(),
            ServiceState::Starting | ServiceState::Restarting
        )
    };
    while is_held {
        let services = services(cx, setup, paths).await?;
        if !services.iter().any(is_on_its_way) {
            return Ok(services);
        }
        subscription.changed(cx).await?;
        is_held = setup.store.holder(cx, &setup.name).await?.as_ref() == Some(&supervisor);
    }
    Err(Error::Refused(
        "the supervisor ended before it had started them".into(),
    ))
}

/// Refuses if one of these has failed and is no live resource, since only `up` runs that again.
fn check_complete<'a>(
    setup: &Setup,
    mut rows: impl Iterator<Item = &'a Arc<Instance>>,
) -> Result<(), Error> {
    let is_undone = |row: &&Arc<Instance>| {
        let is_live = schema_of(&setup.types, row).is_some_and(Schema::is_live);
        !row.nested && !is_live && !row.is_complete() && row.phase() != Phase::InProgress
    };
    match rows.find(is_undone) {
        Some(row) => Err(Error::Refused(format!(
            "{} is {}, and services may need it; `stepclock up` tries it again",
            row.id.path,
            row.status()
        ))),
        None => Ok(()),
    }
}

pub(super) async fn adopt(cx: &Cx, setup: &Setup) -> Result<(), Error> {
    let Setup { store, name, .. } = setup;
    let lease = take_lease(cx, store, name, Role::Supervisor).await?;
    let lease = lease.map_err(|holder| held(setup, holder))?;
    let listen = match check_adoptable(cx, setup).await {
        Ok(listen) => listen,
        Err(error) => {
            store.release(cx, lease).await;
            return Err(error);
        }
    };
    let terms = Terms {
        stay: Stay::Supervisor,
        ..Terms::default()
    };
    hold(cx, setup, lease, None, listen, terms).await.map(drop)
}

/// Only an `up` that has been run to its end leaves no work to do. Gives its listener's options.
async fn check_adoptable(cx: &Cx, setup: &Setup) -> Result<Option<Listen>, Error> {
    let Setup { store, name, .. } = setup;
    check_home(cx, setup).await?;
    let progress = cx.io(store.backend().progress(name)).await??;
    let result = progress.and_then(|progress| progress.run_state.result);
    let latest = store.latest_request(cx, name).await?;
    let has_ended = |version| {
        result.is_some_and(|it| {
            it.request == version && !it.is_refused && it.last_status().phase != Phase::Interrupted
        })
    };
    match latest {
        Some((_, request)) if request.on_workers => Err(Error::Refused(format!(
            "stack {name:?} is for the workers, and none holds it"
        ))),
        Some((version, request)) if request.up.is_some() && has_ended(version) => {
            Ok(request.listen().cloned())
        }
        _ => Err(Error::Refused(format!(
            "the last request of stack {name:?} is no finished `up`; `stepclock up` starts its services"
        ))),
    }
}
