//! `restart`: asks the supervisor to stop one service and start it again.

use stepclock::Cx;
use stepclock_resources::resource::Schema;

use super::no_such_resource;
use super::status::{ResourceStatus, status};
use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{Command, Phase, Resolution};
use crate::store::Cursor;

pub(super) async fn restart(cx: &Cx, setup: &Setup, path: &str) -> Result<ResourceStatus, Error> {
    let Setup {
        store, types, name, ..
    } = setup;
    let stored = StoredStack::load(cx, store, name).await?;
    let Some(row) = stored.instances.latest(path) else {
        return Err(Error::Refused(no_such_resource(&stored.instances, path)));
    };
    if !types
        .schema(&row.type_name)
        .is_some_and(Schema::is_stoppable)
    {
        let problem = format!("{path:?} is of type {}, which is no service", row.type_name);
        return Err(Error::Refused(problem));
    }
    let supervisor = store.holder(cx, name).await?;
    if !stored.is_supervised() || supervisor.is_none() {
        return Err(Error::Refused(format!(
            "stack {name:?} has no supervisor; `stepclock up` starts its services"
        )));
    }

    let command = Command {
        instance: row.id.clone(),
        key: None,
        resolution: Resolution::Retry,
        is_restart: true,
    };
    let mut subscription = store.subscribe_to_progress();
    store
        .announce(cx, store.backend().put_command(name, &command))
        .await?;
    loop {
        subscription.changed(cx).await?;
        let incoming = store
            .persist(cx, || store.backend().incoming(name, Cursor::END))
            .await?;
        let is_taken = incoming.commands.iter().all(|(_, other)| *other != command);
        // A successor drops the command, which must not pass for having done it.
        let Some(status) = status(cx, setup)
            .await?
            .filter(|it| it.holder() == supervisor.as_ref())
        else {
            return Err(Error::Refused(format!(
                "the supervisor ended before it had restarted {path:?}"
            )));
        };
        match status.resource(path) {
            Some(one) if is_taken && one.status().phase != Phase::InProgress => {
                return Ok(one.clone());
            }
            Some(_) => {}
            None => return Err(Error::Refused(format!("{path:?} has left the stack"))),
        }
    }
}
