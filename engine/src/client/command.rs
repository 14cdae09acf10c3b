//! Hands a command to the process that supervises the stack.

use stepclock::Cx;

use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{Command, Holder};
use crate::store::Cursor;

/// The holder, if it supervises the stack.
pub(super) async fn supervisor(
    cx: &Cx,
    setup: &Setup,
    stored: &StoredStack,
) -> Result<Holder, Error> {
    let holder = setup.store.holder(cx, &setup.name).await?;
    holder.filter(|_| stored.is_supervised()).ok_or_else(|| {
        Error::Refused(format!(
            "stack {:?} has no supervisor; `stepclock up` starts its services",
            setup.name
        ))
    })
}

/// Stores a command, and waits until `holder` has taken it. Gives `false` if that ends first: a
/// successor may drop the command, which must not pass for having done it.
pub(super) async fn send(
    cx: &Cx,
    setup: &Setup,
    command: &Command,
    holder: &Holder,
) -> Result<bool, Error> {
    let Setup { store, name, .. } = setup;
    if !holder.knows_format_2 && !matches!(command, Command::Instance(_)) {
        return Err(Error::Refused(format!(
            "the stack is held by {holder}, which is too old for `stop` and `start`; restart it with this release"
        )));
    }
    let mut subscription = store.subscribe_to_progress();
    store
        .announce(cx, store.backend().put_command(name, command))
        .await?;
    loop {
        subscription.changed(cx).await?;
        let incoming = store
            .persist(cx, || store.backend().incoming(name, Cursor::END))
            .await?;
        if store.holder(cx, name).await?.as_ref() != Some(holder) {
            return Ok(false);
        }
        if incoming.commands.iter().all(|(_, other)| other != command) {
            return Ok(true);
        }
    }
}
