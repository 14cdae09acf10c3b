//! How a stack is shown, which is not as it is stored once its holder has gone.

use stepclock::Cx;

use super::{Progress, Store};
use crate::status::{Action, Phase};

impl Store {
    /// The progress of a stack that has been run or is due, with the status and the reason to show.
    pub(crate) async fn standing(
        &self,
        cx: &Cx,
        stack: &str,
        stored: Option<Progress>,
        is_held: bool,
        is_due: bool,
    ) -> stepclock::Result<Progress> {
        let unbegun = || Progress::new(Action::Create.at(Phase::InProgress));
        let mut progress = stored.unwrap_or_else(unbegun);
        if is_held {
            return Ok(progress);
        }
        let (status, reason) = (&mut progress.status, &mut progress.reason);
        if is_due {
            (status.phase, *reason) = (Phase::InProgress, "waiting for a worker".into());
            return Ok(progress);
        }
        if status.phase == Phase::InProgress {
            status.phase = Phase::Interrupted;
            *reason = "the process that ran it died; the next run recovers it".into();
        }
        if progress.course.is_supervised {
            let (folder, stack) = (self.folder.clone(), stack.to_owned());
            let advice = "the next `up` adopts what still runs";
            match self.offload(cx, move || folder?.last_error(&stack)).await? {
                Some(error) => *reason = format!("its supervisor gave up: {error}; {advice}"),
                None if reason.is_empty() => *reason = format!("its supervisor died; {advice}"),
                None => {}
            }
        }
        Ok(progress)
    }
}
