//! `stop`: stops services, and deletes nothing.

use stepclock::Cx;

use super::command::send;
use super::lease::take_lease;
use super::request::{check_home, held};
use super::services::{ServiceStatus, select, services};
use crate::controller::{Setup, Terms, hold};
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{Command, Holder, Role};
use crate::store::Lease;

/// Whoever holds the stack does the work. If that ends first, this process tries for the lease again.
pub(super) async fn stop(
    cx: &Cx,
    setup: &Setup,
    paths: &[&str],
) -> Result<Vec<ServiceStatus>, Error> {
    let Setup { store, name, .. } = setup;
    loop {
        match take_lease(cx, store, name, Role::OneShot).await? {
            Ok(lease) => {
                stop_here(cx, setup, lease, paths).await?;
                break;
            }
            Err(holder) if !holder.stays() => return Err(held(setup, holder)),
            Err(holder) if paths.is_empty() && !holder.is_worker() => {
                end_supervisor(cx, setup, &holder).await?
            }
            Err(holder) => {
                let command = command(cx, setup, paths, false).await?;
                if send(cx, setup, &command, &holder).await? {
                    break;
                }
            }
        }
    }
    services(cx, setup, paths).await
}

async fn command(cx: &Cx, setup: &Setup, paths: &[&str], is_final: bool) -> Result<Command, Error> {
    let Setup { store, name, .. } = setup;
    let stored = StoredStack::load(cx, store, name).await?;
    let services = select(setup, &stored, paths)?;
    let request = store.latest_request(cx, name).await?;
    Ok(Command::Stop {
        services: services.iter().map(|row| row.id.clone()).collect(),
        request: request.map_or(0, |(version, _)| version),
        is_final,
    })
}

async fn stop_here(cx: &Cx, setup: &Setup, lease: Lease, paths: &[&str]) -> Result<(), Error> {
    let Setup { store, name, .. } = setup;
    let store_command = async {
        check_home(cx, setup).await?;
        let command = command(cx, setup, paths, paths.is_empty()).await?;
        store
            .announce(cx, store.backend().put_command(name, &command))
            .await
    };
    if let Err(error) = store_command.await {
        store.release(cx, lease).await;
        return Err(error);
    }
    hold(cx, setup, lease, None, None, Terms::default())
        .await
        .map(drop)
}

/// Waits until this supervisor has gone. One that has only just begun drops the command, as if it
/// had been meant for the one before. So it is sent until one is not taken any more.
async fn end_supervisor(cx: &Cx, setup: &Setup, holder: &Holder) -> Result<(), Error> {
    while send(cx, setup, &Command::EndSupervisor, holder).await? {}
    Ok(())
}
