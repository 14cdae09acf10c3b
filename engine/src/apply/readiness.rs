//! Makes a run wait for live resources to be ready, and for their hooks to have run.

use std::time::Duration;

use futures_lite::future::or;
use stepclock::Cx;

use super::{Parts, RunControl};
use crate::call::StepError;
use crate::state::{Hook, InstanceId};
use crate::supervisor::{Readiness, Supervisor};
use crate::sync::next_change;

/// Waits while any of the instances that `matters` picks is unready, and fails if one has failed.
pub(super) async fn until_ready(
    cx: &Cx,
    supervisor: &Supervisor,
    control: &RunControl,
    matters: impl Fn(&InstanceId) -> bool,
) -> Result<(), StepError> {
    let mut changes = None;
    loop {
        match supervisor.readiness(&matters) {
            Readiness::Ready => return Ok(()),
            Readiness::Failed(row) => return Err(control.fail_once(cx, &row)),
            Readiness::Unready => {
                let changes = changes.get_or_insert_with(|| supervisor.changes());
                Box::pin(unless_stopped(cx, control, next_change(cx, changes))).await?;
            }
        }
    }
}

/// Waits while a service is being reloaded or restarted. Says whether it had to.
pub(super) async fn until_left_alone(
    cx: &Cx,
    supervisor: &Supervisor,
    control: &RunControl,
    id: &InstanceId,
) -> Result<bool, StepError> {
    let mut changes = supervisor.changes();
    let is_unready = || {
        matches!(
            supervisor.readiness(|other| other == id),
            Readiness::Unready
        )
    };
    let mut has_waited = false;
    while supervisor.is_guarded(id) || (supervisor.has(id) && is_unready()) {
        has_waited = true;
        unless_stopped(cx, control, next_change(cx, &mut changes)).await?;
    }
    Ok(has_waited)
}

/// Runs the pending hooks that `matters` picks. If nobody stays to try them again, a failure of one
/// is the run's.
pub(super) async fn run_hooks(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    stays: bool,
    matters: impl Fn(&Hook) -> bool,
) -> Result<(), StepError> {
    while let Some((splay_end, path)) = parts.hook_runner.run_now(cx, &matters).await? {
        // Nobody waits for this run, and the next change should not wait for it either.
        if stays && !control.trigger().is_for_request() {
            break;
        }
        let note = "waiting out its splay before a reload".to_owned();
        sleep_with_note(
            cx,
            parts,
            control,
            &path,
            note,
            splay_end - cx.now().min(splay_end),
        )
        .await?;
    }
    if stays {
        return Ok(());
    }
    let mut result = Ok(());
    for pending in parts.hooks.failed() {
        if let Some(row) = parts.journal.latest(pending.hook.path())
            && matters(&pending.hook)
        {
            let failure = control.fail_once(cx, &row.with_failed_hook(&pending.failure));
            result = result.and(Err(failure));
        }
    }
    result
}

/// Sleeps with a note on the resource at `path`, unless the run is stopped.
pub(super) async fn sleep_with_note(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    path: &str,
    note: String,
    duration: Duration,
) -> Result<(), StepError> {
    let wait = async {
        cx.note(note);
        cx.sleep(duration).await
    };
    let wait = cx.subtask(
        path.to_owned(),
        parts.caller.queries().notes().show(path, wait),
    );
    unless_stopped(cx, control, Box::pin(wait)).await
}

async fn unless_stopped(
    cx: &Cx,
    control: &RunControl,
    wait: impl Future<Output = stepclock::Result<()>>,
) -> Result<(), StepError> {
    let stopped = async {
        control.until_stopped(cx).await?;
        Err(StepError::Stopped)
    };
    or(stopped, async { Ok(wait.await?) }).await
}
