//! Holds back a batch of a group until the batches before it have shown themselves to be sound.

use std::sync::Mutex;

use stepclock::Cx;

use crate::apply::readiness::{sleep_with_note, until_ready};
use crate::apply::{Parts, RunControl};
use crate::call::StepError;
use crate::state::InstanceId;
use crate::state::path::is_within;
use crate::sync::lock;
use crate::walk::{BatchStart, LiveSet};

pub(super) async fn begin(
    cx: &Cx,
    parts: &Parts,
    control: &RunControl,
    live_set: &Mutex<LiveSet>,
    batch: &BatchStart<'_>,
) -> Result<(), StepError> {
    let BatchStart {
        group,
        number,
        count,
        ..
    } = *batch;
    if number == 0 {
        // The members of later batches have to stay in service until their turn.
        let rows = Vec::from_iter(parts.journal.instances().inside(group).cloned());
        parts.supervisor.adopt(cx, rows.iter());
        return Ok(());
    }
    let _active = control.activity().begin_step();
    if !batch.pause.is_zero() {
        let note = format!("pausing before batch {number} of {count}");
        sleep_with_note(cx, parts, control, group, note, batch.pause).await?;
    }
    // A service that was ready may have failed since.
    let is_done = |id: &InstanceId| is_within(&id.path, group) && lock(live_set).is_settled(id);
    until_ready(cx, &parts.supervisor, control, is_done).await?;
    control.steps().begin_batch(group, batch.members);
    control.may_continue(cx)
}
