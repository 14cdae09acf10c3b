//! Turns a stored request into the holder's goal, and decides how to take it up.

use std::collections::BTreeMap;

use stepclock::Cx;

use super::{Setup, Stay};
use crate::apply::Trigger;
use crate::error::Error;
use crate::goal::{Goal, bind};
use crate::history::{Destination, History, rollback_request};
use crate::state::{Author, Phase, Progress, Request};

/// Reads the files of a request.
pub(super) async fn compile(
    cx: &Cx,
    setup: &Setup,
    version: i64,
    request: impl AsRef<Request> + Send + 'static,
) -> Result<Goal, Error> {
    let types = setup.types.clone();
    let name = setup.name.clone();
    let compile = move || Goal::compile(&types, &name, version, request.as_ref());
    setup.store.offload(cx, compile).await?
}

pub(super) async fn check(cx: &Cx, setup: &Setup, goal: &Goal) -> Result<(), Error> {
    Box::pin(crate::plan::check(
        cx,
        &setup.store,
        &setup.types,
        &setup.name,
        goal,
    ))
    .await
}

/// The goal that takes back the request of `failed`.
pub(super) async fn rollback_of(
    cx: &Cx,
    setup: &Setup,
    failed: &Goal,
    destination: Destination,
) -> Result<Goal, Error> {
    let history = History::load(cx, &setup.store, &setup.name).await?;
    let (mut request, stack) =
        rollback_request(cx, &history, &setup.types, destination, &BTreeMap::new()).await?;
    request.options = failed.options;
    request.change.targets.clone_from(&failed.change.targets);
    request.author = Author {
        message: String::new(),
        ..failed.author.clone()
    };
    let mut scope = None;
    if let Some((stack, up)) = stack.zip(request.up.as_ref()) {
        scope = Some(
            bind(
                cx,
                &setup.store,
                &setup.name,
                stack,
                up.given.parameters.clone(),
            )
            .await?,
        );
    }
    Ok(Goal {
        is_automatic: true,
        ..Goal::new(failed.version, &request, scope)
    })
}

/// How to take up a stored request, given how far an earlier holder got with it.
pub(super) fn first_trigger(progress: &Progress, goal: &Goal, stay: Stay) -> Trigger {
    let version = goal.version;
    let result = progress
        .run_state
        .result
        .as_ref()
        .filter(|result| result.request == version);
    match result {
        _ if progress.request != version => Trigger::Requested,
        // The request has been answered, and only the live resources need a holder.
        // A supervisor adopts a stack whose last holder did not stay, too.
        Some(result)
            if (result.is_live || stay == Stay::Supervisor)
                && result.last_status().phase != Phase::Interrupted =>
        {
            if progress.status.phase == Phase::Failed && !goal.options.keep_going {
                Trigger::Adopting
            } else {
                Trigger::Following
            }
        }
        _ => Trigger::Resumed,
    }
}
