//! Stores an `up` or a `down`, and then runs it or follows the process that does.

use std::mem::take;
use std::time::Duration;

use stepclock::Cx;

use super::clear_failures::clear_failures;
use super::follow::hand_over;
use super::lease::take_lease;
use crate::controller::{Setup, Stay, Terms, hold};
use crate::error::Error;
use crate::goal::Goal;
use crate::journal::StoredStack;
use crate::stack::Scope;
use crate::state::{Holder, Request, Role, Summary, host_name};

/// `scope` is the stack of an `up`, bound to its parameters.
pub(super) async fn make_request(
    cx: &Cx,
    setup: &Setup,
    mut request: Request,
    scope: Option<Scope>,
    terms: Terms,
) -> Result<Summary, Error> {
    let Setup { store, name, .. } = setup;
    let role = if terms.stay == Stay::Once {
        Role::OneShot
    } else {
        Role::Supervisor
    };
    sign(cx, setup, &mut request).await?;
    if !request.change.replace.is_empty() {
        let progress = cx.io(store.backend().progress(name)).await??;
        request.change.first_number = Some(progress.map_or(0, |it| it.history.number()) + 1);
    }
    let mut goal = Goal::new(0, &request, scope);
    // Only once, however often the request has to be stored.
    let mut may_clear = request.up.is_some();
    // A holder may end before it has run the request. This process then tries for the lease again.
    let lease = loop {
        let holder = if request.on_workers {
            worker_holding(cx, setup).await?
        } else {
            match take_lease(cx, store, name, role).await? {
                Ok(lease) => break lease,
                Err(holder) => Some(holder),
            }
        };
        if let Some(holder) = holder {
            check_takes_request(cx, setup, &holder, &request).await?;
            request.on_workers = holder.is_worker();
        }
        check_for_holder(cx, setup, &goal, request.on_workers).await?;
        if take(&mut may_clear) {
            clear_failures(cx, store, name).await?;
        }
        let followed = cx.timeout(
            terms.timeout.unwrap_or(Duration::MAX),
            hand_over(cx, setup, &request),
        );
        if let Some(summary) = Box::pin(followed).await? {
            return Ok(summary);
        }
    };

    let store_request = async {
        check_home(cx, setup).await?;
        crate::plan::check(cx, store, &setup.types, name, &goal).await?;
        if may_clear {
            clear_failures(cx, store, name).await?;
        }
        store.put_request(cx, name, &request).await
    };
    goal.version = match Box::pin(store_request).await {
        Ok(version) => version,
        Err(error) => {
            // A lease that is only dropped keeps other machines out until it expires.
            store.release(cx, lease).await;
            return Err(error);
        }
    };
    let listen = request.listen().cloned();
    let summary = hold(cx, setup, lease, Some(goal), listen, terms).await?;
    summary.ok_or_else(|| match cx.interrupt() {
        Some(interrupt) => interrupt.into(),
        None => Error::Refused("the run ended without a result".into()),
    })
}

/// Says who makes the request. With a store in memory nobody does, so that a test repeats exactly.
pub(super) async fn sign(cx: &Cx, setup: &Setup, request: &mut Request) -> Result<(), Error> {
    if setup.store.folder().is_some() {
        // A container's account may have no name.
        let user = || {
            whoami::username().unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string())
        };
        request.author.user = setup.store.offload(cx, user).await?;
        request.author.host = host_name();
    }
    Ok(())
}

/// Checks a request that another process is to run. That one checks it again, but by then the
/// request has stopped the run before it, and has taken the place of the stored one.
pub(super) async fn check_for_holder(
    cx: &Cx,
    setup: &Setup,
    goal: &Goal,
    on_workers: bool,
) -> Result<(), Error> {
    let mut goal = goal.clone();
    // Only the worker has the files that the commands read.
    if let Some(rollback) = goal.change.rollback.as_mut().filter(|_| on_workers) {
        rollback.inputs.clear();
    }
    Box::pin(crate::plan::check(
        cx,
        &setup.store,
        &setup.types,
        &setup.name,
        &goal,
    ))
    .await
}

/// An earlier release would run the request, and ignore what limits it.
pub(super) fn check_knows_options(holder: &Holder, request: &Request) -> Result<(), Error> {
    if holder.knows_format_2 || request.change == Default::default() {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "the stack is held by {holder}, which is too old for plans, targets and rollbacks; restart it with this release"
    )))
}

/// The worker that holds the stack, if any does. It is an error if another kind of process does.
pub(super) async fn worker_holding(cx: &Cx, setup: &Setup) -> Result<Option<Holder>, Error> {
    setup.store.cluster()?;
    match setup.store.holder(cx, &setup.name).await? {
        Some(other) if !other.is_worker() => Err(held(setup, other)),
        worker => Ok(worker),
    }
}

/// Refuses unless the holder will run this request for another process.
async fn check_takes_request(
    cx: &Cx,
    setup: &Setup,
    holder: &Holder,
    request: &Request,
) -> Result<(), Error> {
    check_knows_options(holder, request)?;
    if holder.is_worker() {
        return Ok(());
    }
    let mut progress = None;
    if holder.stays() {
        progress = cx.io(setup.store.backend().progress(&setup.name)).await??;
    }
    let Some(progress) = progress.filter(|progress| progress.run_state.is_supervised) else {
        return Err(held(setup, holder.clone()));
    };
    match request.listen().zip(progress.endpoint) {
        Some((wanted, bound)) if *wanted != bound.options => Err(Error::Refused(
            "a running supervisor cannot change its listener; stop it first".into(),
        )),
        _ => Ok(()),
    }
}

/// Refuses a stack whose services or files are on another machine.
pub(super) async fn check_home(cx: &Cx, setup: &Setup) -> Result<(), Error> {
    if setup.store.backend().cluster().is_none() {
        return Ok(());
    }
    let stored = StoredStack::load(cx, &setup.store, &setup.name).await?;
    match stored.home_elsewhere(&setup.store) {
        Some(host) => Err(Error::Refused(format!(
            "stack {:?} has services or files on {host:?}; run it there, with the same \
             STEPCLOCK_FOLDER, or use --on-workers; if that machine is gone for good, \
             `resolve --forget` each of them",
            setup.name
        ))),
        None => Ok(()),
    }
}

pub(super) fn held(setup: &Setup, holder: Holder) -> Error {
    let stack = setup.name.clone();
    Error::Held { stack, holder }
}
