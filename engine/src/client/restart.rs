//! `restart`: asks the supervisor to stop one service and start it again.

use stepclock::Cx;
use stepclock_resources::resource::Schema;

use super::command::{send, supervisor};
use super::no_such_resource;
use super::status::{ResourceStatus, status};
use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{Command, InstanceCommand, Phase, Resolution};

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
    let supervisor = supervisor(cx, setup, &stored).await?;

    let command = Command::Instance(InstanceCommand {
        instance: row.id.clone(),
        key: None,
        resolution: Resolution::Retry,
        is_restart: true,
    });
    let mut subscription = store.subscribe_to_progress();
    let is_held = send(cx, setup, &command, &supervisor).await?;
    loop {
        let status = status(cx, setup).await?;
        let Some(status) = status.filter(|it| is_held && it.holder() == Some(&supervisor)) else {
            return Err(Error::Refused(format!(
                "the supervisor ended before it had restarted {path:?}"
            )));
        };
        match status.resource(path) {
            Some(one) if one.status().phase != Phase::InProgress => return Ok(one.clone()),
            Some(_) => subscription.changed(cx).await?,
            None => return Err(Error::Refused(format!("{path:?} has left the stack"))),
        }
    }
}
