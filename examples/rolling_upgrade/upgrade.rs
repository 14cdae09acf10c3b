//! The rollout. With the `tracing` feature, each host and each step has a span.

use std::time::Duration;

use stepclock::{
    Check, Cx, GroupError, OnFailure, PollError, RateLimiter, TaskGroup, UndoError, poll, with_undo,
};

use crate::fleet::Api;
use crate::{AT_ONCE, CALLS_PER_SECOND, HEALTH_PERIOD, HOST_TIMEOUT, MOST_FAILURES, UNDO_BUDGET};

pub(crate) type HostError = UndoError<anyhow::Error>;

pub(crate) async fn roll_out(
    cx: &Cx,
    api: &impl Api,
    hosts: &[String],
) -> Result<(), GroupError<HostError>> {
    let rate = RateLimiter::new(CALLS_PER_SECOND, Duration::from_secs(1));
    let on_failure = OnFailure::StopAfterFailures(MOST_FAILURES);
    let mut group = TaskGroup::new().limit(AT_ONCE).on_failure(on_failure);
    for host in hosts {
        let upgrade = upgrade(cx, api, &rate, host);
        group.add(host.clone(), upgrade).timeout(HOST_TIMEOUT);
    }
    group.run(cx).await.into_full_result().map(drop)
}

async fn upgrade(cx: &Cx, api: &impl Api, rate: &RateLimiter, host: &str) -> Result<(), HostError> {
    let call = |action| async move {
        rate.acquire(cx).await?;
        cx.try_io(api.call(host, action)).await
    };
    let act = |action| async move { call(action).await.map(drop) };
    let check = || async {
        anyhow::Ok(match call("check").await? {
            health if health == "healthy" => Check::Ready(()),
            health => Check::not_yet(health),
        })
    };
    with_undo(cx, UNDO_BUDGET, async |undo| {
        undo.attempt("drain", act("drain"), act("enable")).await?;
        undo.attempt("install", act("install-new"), act("install-old"))
            .await?;
        poll(HEALTH_PERIOD, check)
            .run(cx)
            .await
            .map_err(PollError::into_inner)?;
        undo.attempt("enable", act("enable"), act("drain")).await
    })
    .await
}
