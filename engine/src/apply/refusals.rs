//! Stores the answer to a request that gets no run.

use stepclock::Cx;

use super::Parts;
use super::progress::adopt_all;
use crate::error::Error;
use crate::journal::NotStored;
use crate::state::{Action, Phase, Progress, RunResult, Tally};

/// Stores that a request cannot be run at all. The holder stays only if it has run an earlier one.
pub(crate) async fn reject(
    cx: &Cx,
    parts: &Parts,
    request: i64,
    error: &Error,
) -> Result<(), NotStored> {
    let is_live = parts.supervisor.is_live() && parts.supervisor.is_enabled();
    let reason = parts.journal.masked(&error.to_string());
    let stored = parts.journal.write(cx, |write| {
        let never_created = Action::Create.at(Phase::Failed);
        write.init_progress(Progress::new(never_created));
        write.progress(|progress| {
            if progress.status != never_created {
                progress.status = Action::Update.at(Phase::Failed);
            }
            progress.reason = reason;
            progress.begin_request(request);
            progress.run_state.result = Some(progress.result(is_live, &Tally::default()));
        });
        if !is_live {
            write.batch.fulfils = Some(request);
        }
    });
    stored.await
}

/// Stores that a request was refused by its checks. The stack keeps its status.
pub(crate) async fn refuse(
    cx: &Cx,
    parts: &Parts,
    request: i64,
    reason: &str,
) -> Result<(), NotStored> {
    let is_live = keep_supervising(cx, parts).await?;
    let result = RunResult::refusal(request, is_live, parts.journal.masked(reason));
    let stored = parts.journal.write(cx, |write| {
        write.init_progress(Progress {
            reason: parts.journal.masked(reason),
            ..Progress::new(Action::Create.at(Phase::Failed))
        });
        write.progress(|progress| progress.run_state.result = Some(result));
        if !is_live {
            write.batch.fulfils = Some(request);
        }
    });
    stored.await
}

/// Stores that the latest request, which has failed, cannot be rolled back.
pub(crate) async fn refuse_rollback(cx: &Cx, parts: &Parts, reason: &str) -> Result<(), NotStored> {
    let is_live = keep_supervising(cx, parts).await?;
    let reason = parts.journal.masked(reason);
    let stored = parts.journal.write(cx, |write| {
        let request = write.progress(|progress| {
            let rollback = progress.run_state.rollback.take();
            progress.run_state.result = rollback.map(|it| it.failed.followed_by(Err(reason)));
            progress.request
        });
        if !is_live {
            write.batch.fulfils = request;
        }
    });
    stored.await
}

/// A holder that has had no run yet takes the live resources as they are. Says whether there are any.
async fn keep_supervising(cx: &Cx, parts: &Parts) -> Result<bool, NotStored> {
    let journal = &parts.journal;
    let sites = parts.caller.queries().sites();
    let last = journal.progress(|progress| sites.last_directory(Some(progress)));
    if let Some(last) = last.filter(|_| !parts.supervisor.is_enabled()) {
        let workplace = sites.store().workplace(cx, sites.stack(), last).await;
        sites.set_directory(workplace.map_err(|error| journal.abort(error))?);
        parts.supervisor.enable();
        adopt_all(cx, parts).await?;
    }
    Ok(parts.supervisor.is_live())
}
