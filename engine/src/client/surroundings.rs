//! `exec`: finds where and as whom a resource runs its commands.

use stepclock::Cx;
use stepclock_resources::resource::Surroundings;

use super::{no_such_resource, queries};
use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;

pub(super) async fn surroundings(
    cx: &Cx,
    setup: &Setup,
    path: &str,
) -> Result<Surroundings, Error> {
    let Setup {
        store, types, name, ..
    } = setup;
    let stored = StoredStack::load(cx, store, name).await?;
    let Some(named) = stored.instances.latest(path) else {
        return Err(Error::Refused(no_such_resource(&stored.instances, path)));
    };
    if let Some(host) = stored.home_elsewhere(store) {
        return Err(Error::Refused(format!(
            "stack {name:?} has its services on {host:?}; run this there, with the same STEPCLOCK_FOLDER"
        )));
    }
    let queries = queries(setup, &stored);
    for row in stored.instances.within(path) {
        let is_latest = stored.instances.latest(&row.id.path) == Some(row);
        let driver = types
            .driver(&row.type_name)
            .filter(|_| is_latest && !row.nested);
        let Some((driver, inputs)) = driver.zip(row.latest_inputs()) else {
            continue;
        };
        match driver
            .surroundings(cx, &queries.site(cx, row), &inputs.props)
            .await
        {
            Ok(None) => {}
            Ok(Some(surroundings)) => return Ok(surroundings),
            Err(error) => {
                cx.check_interrupt()?;
                let reason = stored.secrets().mask_message(&error.to_string());
                return Err(Error::Refused(format!("{}: {reason}", row.id.path)));
            }
        }
    }
    Err(Error::Refused(format!(
        "{path:?} is of type {}, which runs no command",
        named.type_name
    )))
}
