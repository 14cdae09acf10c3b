//! `resolve`: a person says what became of a step that did not succeed.

use stepclock::Cx;
use stepclock_resources::resource::Types;

use super::clear_failures::clear_failures;
use super::lease::take_lease;
use super::no_such_resource;
use crate::controller::{Setup, Terms, hold};
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{
    Command, Holder, Instance, InstanceCommand, Instances, Phase, Resolution, Role,
};

/// Stores the command. If nobody holds the stack, this process holds it to apply the command.
pub(super) async fn resolve(
    cx: &Cx,
    setup: &Setup,
    path: &str,
    resolution: Resolution,
) -> Result<(), Error> {
    let lease = match take_lease(cx, &setup.store, &setup.name, Role::OneShot).await? {
        Ok(lease) => lease,
        Err(holder) => return put_command(cx, setup, path, resolution, Some(&holder)).await,
    };
    if let Err(error) = put_command(cx, setup, path, resolution, None).await {
        setup.store.release(cx, lease).await;
        return Err(error);
    }
    hold(cx, setup, lease, None, None, Terms::default()).await?;
    Ok(())
}

async fn put_command(
    cx: &Cx,
    setup: &Setup,
    path: &str,
    resolution: Resolution,
    holder: Option<&Holder>,
) -> Result<(), Error> {
    let Setup {
        store, types, name, ..
    } = setup;
    let instances = StoredStack::load(cx, store, name).await?.instances;
    let row = unresolved(&instances, types, path, resolution, holder).map_err(Error::Refused)?;
    let command = Command::Instance(InstanceCommand {
        instance: row.id.clone(),
        key: row.intent().map(|intent| intent.key.clone()),
        resolution,
        is_restart: false,
    });
    if resolution == Resolution::Retry {
        clear_failures(cx, store, name).await?;
    }
    store
        .announce(cx, store.backend().put_command(name, &command))
        .await
}

/// The instance that a `resolve` of `path` is about, or why there is none.
fn unresolved<'a>(
    instances: &'a Instances,
    types: &Types,
    path: &str,
    resolution: Resolution,
    holder: Option<&Holder>,
) -> Result<&'a Instance, String> {
    let older = path
        .rsplit_once('~')
        .filter(|_| instances.at(path).is_empty());
    let rows = instances.at(older.map_or(path, |(path, _)| path)).iter();
    let mut rows = rows.filter(|row| older.is_none_or(|(_, n)| n.parse() == Ok(row.id.generation)));
    let Some(latest) = rows.clone().next_back() else {
        return Err(no_such_resource(instances, path));
    };
    let row = rows.rfind(|row| !row.is_complete()).unwrap_or(latest);
    let is_host_bound = types
        .schema(&row.type_name)
        .is_some_and(|it| it.is_host_bound() && it.is_live());
    let problem = match holder {
        // Its machine may be gone for good.
        None if is_host_bound && resolution == Resolution::Forget => return Ok(row),
        _ if row.is_complete() => "there is nothing to resolve".into(),
        _ if row.phase() == Phase::Stopped => "`stepclock start` starts it".into(),
        _ if row.intent().is_none() && row.applied.is_some() && holder.is_some() => {
            "it recovers by itself once the cause is mended".into()
        }
        _ if row.nested => "resolve the resource inside it that fell short".into(),
        Some(holder) if row.phase() == Phase::InProgress => format!("{holder} is running it"),
        _ if row.intent().is_none() && resolution == Resolution::Done => {
            "it never began, so it cannot be done; mend the stack and run it again".into()
        }
        _ => return Ok(row),
    };
    Err(format!("{path:?} is {}: {problem}", row.status()))
}
