//! Waits for the signals that an apply still needs.

use std::time::Duration;

use serde_json::Value as Json;
use stepclock::{Cx, Watch};
use stepclock_resources::wait::{Handle, MemoryHandle, SignalStatus, WaitCondition, WaitError};

use super::report::{Cause, Report};
use super::{Senders, Wait, Work, with_result};
use crate::inbox::{Heard, Inbox};
use crate::object::Object;
use crate::protocol::Diagnostic;

/// The least time between two lines of progress.
const PACE: Duration = Duration::from_secs(2);

/// What a wait runs with.
pub(crate) struct Context<'a> {
    pub(crate) inbox: &'a Inbox,
    /// Is set when the host asks for a stop.
    pub(crate) stop: &'a Watch<()>,
    pub(crate) tell: &'a (dyn Fn(&str) + Sync),
}

/// Gives the new state, which has the successes so far even after a failure, and what to say of it.
pub(crate) async fn run(
    cx: &Cx,
    context: &Context<'_>,
    planned: Object,
    wait: &Wait,
    work: Work,
) -> (Object, Option<Diagnostic>) {
    let Work {
        mut carried,
        awaited,
        tolerated,
    } = work;
    let Some(awaited) = awaited else {
        return (with_result(planned, &carried, true), None);
    };
    let ids = match &awaited {
        Senders::Ids(ids) => Some(ids.iter().cloned().collect()),
        Senders::Count(_) => None,
    };
    let subscription = match context
        .inbox
        .subscribe(&wait.token, ids, wait.knows_machines_by_id())
    {
        Ok(subscription) => subscription,
        Err(error) => {
            return (
                with_result(planned, &carried, false),
                Some(Diagnostic::error("Cannot wait", error.to_string())),
            );
        }
    };
    let condition = WaitCondition::new(subscription.handle.clone()).timeout(wait.timeout);
    let condition = match &awaited {
        Senders::Ids(ids) => condition.expect(ids),
        Senders::Count(count) => condition.count(*count),
    };
    let condition = condition.tolerate(tolerated);
    let waiting = async { condition.wait(cx).await.map(|_| None) };
    let stopped = async {
        Ok(context
            .stop
            .reader()
            .changed(cx)
            .await
            .map(|_| Some(Cause::Stop))?)
    };
    let cause = match cx
        .race_all((
            waiting,
            stopped,
            tell_progress(cx, context, &awaited, &subscription.handle),
        ))
        .await
    {
        Ok(cause) => cause,
        Err(WaitError::Failure(_)) => Some(Cause::Failure),
        Err(WaitError::Timeout(_)) => Some(Cause::Timeout(wait.timeout)),
        Err(_) => Some(Cause::Stop),
    };

    let heard = subscription.end();
    // A failure that was answered with 200 in the last instant still counts.
    let cause = cause.or((heard.signals.counts().failures() > tolerated).then_some(Cause::Failure));
    for success in heard
        .signals
        .iter()
        .filter(|it| it.status() == SignalStatus::Success)
    {
        if matches!(awaited, Senders::Count(_)) || heard.signals.has_succeeded(success.id()) {
            let data = match success.data() {
                Json::Null => String::new(),
                Json::String(text) => text.clone(),
                other => other.to_string(),
            };
            carried.insert(success.id().to_owned(), data);
        }
    }
    let report = Report {
        awaited: &awaited,
        heard: &heard,
    };
    (context.tell)(&report.progress());
    (
        with_result(planned, &carried, cause.is_none()),
        report.diagnostic(cause),
    )
}

async fn tell_progress<T>(
    cx: &Cx,
    context: &Context<'_>,
    awaited: &Senders,
    handle: &MemoryHandle,
) -> Result<T, WaitError> {
    let mut told = String::new();
    loop {
        let counts = handle.counts().await.map_err(WaitError::Handle)?;
        let line = Report {
            awaited,
            heard: &Heard {
                signals: handle.received(),
                ..Heard::default()
            },
        }
        .progress();
        if line != told {
            (context.tell)(&line);
            told = line;
        }
        cx.sleep(PACE).await?;
        handle.changed(cx, counts).await?;
    }
}
