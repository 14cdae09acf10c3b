//! Telling when a stack can be put out of a crowded worker's memory.
//!
//! A wait condition's whole state is stored, and only news or its deadline can move it. So a stack
//! that does nothing else is handed over as usual, but to the same worker at a later time.

use std::time::{Duration, SystemTime};

use stepclock::Cx;
use stepclock_resources::resource::Seconds;
use stepclock_resources::sync::lock;

use crate::instance::Instance;
use crate::run::Tenure;
use crate::status::Phase;
use crate::store::Lease;

impl Tenure {
    /// Ends if it has told the holder to leave for a nap. Whatever else happens drops it.
    pub(super) async fn drowse(&self, cx: &Cx, lease: &Lease) -> stepclock::Result<()> {
        if let Some(seat) = lease.seat.as_ref().filter(|seat| !seat.is_leaving())
            && let Some(quiet) = seat.drowse()
        {
            cx.sleep(quiet).await?;
            if let Some(left) = seat.drowse().and_then(|_| self.idle_for(cx)) {
                seat.begin_nap(cx.now() + left);
                return Ok(());
            }
        }
        std::future::pending().await
    }

    /// The time to the first deadline, if all that runs is wait conditions. It is asked from the
    /// stack's own task.
    fn idle_for(&self, cx: &Cx) -> Option<Duration> {
        // Each waking would try a failure again.
        let has_failed = !lock(&lock(&self.run).upgrade()?.tally).failures.is_empty();
        if has_failed || self.is_live() || self.halted_by().is_some() {
            return None;
        }
        let (snapshot, stack) = (cx.snapshot(), self.engine.task_name());
        let tasks = snapshot.tasks().iter();
        let ledger = lock(&self.ledger);
        let mut deadlines = Vec::new();
        for task in tasks.skip_while(|task| task.name() != stack).skip(1) {
            let row = ledger.at(task.name()).last()?;
            if !row.nested {
                deadlines.push(deadline(row)?);
            }
        }
        let first = deadlines.into_iter().min()?;
        first.duration_since(cx.wall_time()).ok()
    }
}

fn deadline(row: &Instance) -> Option<SystemTime> {
    let property = match &*row.type_name {
        _ if row.status.phase != Phase::InProgress => return None,
        "OS::Heat::WaitCondition" => "timeout",
        "AWS::CloudFormation::WaitCondition" => "Timeout",
        _ => return None,
    };
    let intent = row.intent.as_ref()?;
    let timeout = intent.inputs.props.get(property)?.reveal();
    let Seconds(timeout) = serde_json::from_value(timeout).ok()?;
    intent.began.time().checked_add(timeout)
}
