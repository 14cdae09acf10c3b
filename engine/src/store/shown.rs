//! How a stack is shown, which is not as it is stored once its holder has gone.

use stepclock::Cx;

use super::Store;
use crate::state::{Action, Phase, Progress};

/// The progress of a stack that has been run or is due, with the status and the reason to show.
pub(crate) async fn shown_progress(
    cx: &Cx,
    store: &Store,
    stack: &str,
    stored: Option<Progress>,
    is_held: bool,
    is_due: bool,
) -> stepclock::Result<Progress> {
    let mut progress =
        stored.unwrap_or_else(|| Progress::new(Action::Create.at(Phase::InProgress)));
    if is_held {
        return Ok(progress);
    }
    if is_due {
        progress.status.phase = Phase::InProgress;
        progress.reason = "waiting for a worker".into();
        return Ok(progress);
    }
    if progress.status.phase == Phase::InProgress {
        progress.status.phase = Phase::Interrupted;
        progress.reason = "the process that ran it died; the next run recovers it".into();
    }
    if progress.run_state.is_supervised {
        let folder = store.folder().cloned();
        let stack = stack.to_owned();
        let advice = "the next `up` adopts what still runs";
        if let Some(error) = store
            .offload(cx, move || folder?.last_error(&stack))
            .await?
        {
            progress.reason = format!("its supervisor gave up: {error}; {advice}");
        } else if progress.reason.is_empty() {
            progress.reason = format!("its supervisor died; {advice}");
        }
    }
    Ok(progress)
}
