//! Stores the record of a request in the history, as its run begins and as it ends.

use std::path::PathBuf;

use serde::Serialize;
use stepclock::Cx;

use super::Parts;
use crate::checks::recorded_inputs;
use crate::digest::digest;
use crate::goal::Goal;
use crate::journal::{NotStored, Write};
use crate::stack::RedactedFiles;
use crate::state::{
    Author, HistoryRecord, PlanUse, Progress, RequestEnd, RequestKind, RunOutcome, StateVersion,
    Tally, Timestamp,
};
use crate::store::Prune;

/// How many requests the history has, beside the last success.
const KEPT_REQUESTS: u64 = 100;

/// Something large, which requests share.
pub(super) struct Snapshot {
    digest: String,
    json: String,
}

impl Snapshot {
    fn of(value: &impl Serialize) -> Option<Self> {
        let json = serde_json::to_string(value).ok()?;
        Some(Self {
            digest: digest([&json]),
            json,
        })
    }

    fn write(self, write: &mut Write<'_>, earlier: Option<&HistoryRecord>) {
        if !earlier.is_some_and(|it| it.snapshots().contains(&Some(&self.digest))) {
            write.batch.snapshots.insert(self.digest, self.json);
        }
    }
}

/// All that the first write of a request's run adds to the history.
pub(super) struct Opening {
    record: HistoryRecord,
    snapshots: Vec<Snapshot>,
    /// The id of its plan, and the key of the state as it is.
    plan: Option<(String, String)>,
}

impl Opening {
    /// `directory` is as the progress has it.
    pub(super) async fn prepare(
        cx: &Cx,
        parts: &Parts,
        goal: &Goal,
        directory: Option<PathBuf>,
    ) -> Result<Self, NotStored> {
        let journal = &parts.journal;
        let mut files = None;
        if let Some(stack) = goal.stack().cloned() {
            let store = parts.caller.queries().sites().store();
            let redact = move || Snapshot::of(&RedactedFiles::of(&stack));
            files = cx.shield(store.offload(cx, redact)).await?;
        }
        let parameters = goal
            .up
            .as_ref()
            .and_then(|up| Snapshot::of(&up.shown_parameters()));
        let record = HistoryRecord {
            number: 0,
            run: 0,
            kind: match (&goal.change.rollback, &goal.up) {
                (Some(_), _) => RequestKind::Rollback,
                (None, Some(_)) => RequestKind::Up,
                (None, None) => RequestKind::Down,
            },
            back_to: goal.change.rollback.as_ref().and_then(|it| it.to),
            author: Author {
                message: journal.masked(&goal.author.message),
                ..goal.author.clone()
            },
            targets: goal.change.targets.clone(),
            began: Timestamp::now(cx),
            was_empty: journal.instances().iter().next().is_none(),
            directory,
            files: files.as_ref().map(|it| it.digest.clone()),
            parameters: parameters.as_ref().map(|it| it.digest.clone()),
            inputs: None,
            end: None,
        };
        let version: StateVersion = journal
            .progress(|it| it.version.clone())
            .unwrap_or_default();
        Ok(Self {
            record,
            snapshots: files.into_iter().chain(parameters).collect(),
            plan: goal
                .plan_id
                .clone()
                .map(|id| (id, version.key(&journal.instances()))),
        })
    }

    /// The progress has the number of the request's run by now.
    pub(super) fn write(self, write: &mut Write<'_>) {
        let Some(progress) = write.progress(|progress| progress.clone()) else {
            return;
        };
        let earlier = progress.history.latest.as_ref();
        let record = numbered(self.record, &progress);
        for snapshot in self.snapshots {
            snapshot.write(write, earlier);
        }
        if let Some(through) = record.number.checked_sub(KEPT_REQUESTS) {
            let spared = progress.history.last_success;
            write.batch.prune = Some(Prune { through, spared });
        }
        write.progress(|progress| {
            if let Some((id, key)) = self
                .plan
                .filter(|(id, _)| progress.version.use_of(id).is_none())
            {
                let request = record.number;
                progress.version.plan = Some(PlanUse { id, key, request });
            }
            progress.history.latest = Some(record.clone());
        });
        write.batch.history = Some(record);
    }
}

/// A request that a successor goes on with keeps its record.
fn numbered(mut record: HistoryRecord, progress: &Progress) -> HistoryRecord {
    record.number = progress.history.number() + 1;
    record.run = progress.run;
    match &progress.history.latest {
        Some(latest) if latest.run == progress.run_state.requested_run => HistoryRecord {
            end: None,
            ..latest.clone()
        },
        Some(latest) => HistoryRecord {
            was_empty: record.was_empty || began_from_nothing(latest, &record),
            ..record
        },
        None => record,
    }
}

/// Whether all that the stack has is what a crash or an interrupt left of the same request.
fn began_from_nothing(latest: &HistoryRecord, next: &HistoryRecord) -> bool {
    let is_unfinished = matches!(latest.outcome(), None | Some(RunOutcome::Interrupted));
    let is_repeated =
        latest.was_empty && latest.files == next.files && latest.parameters == next.parameters;
    let was_emptying = latest.kind == RequestKind::Rollback && latest.files.is_none();
    is_unfinished && (is_repeated || was_emptying)
}

/// The outside inputs of a request that has succeeded, if a rollback can go back to it.
pub(super) async fn read_inputs(cx: &Cx, parts: &Parts, goal: &Goal) -> Option<Snapshot> {
    if goal.up.is_none() || !goal.change.targets.is_empty() {
        return None;
    }
    let rows = Vec::from_iter(parts.journal.instances().iter().cloned());
    let caller = &parts.caller;
    Snapshot::of(&recorded_inputs(cx, caller.types(), caller.queries(), &rows).await)
}

/// Ends the latest record with the status that the progress has.
pub(super) fn close(write: &mut Write<'_>, tally: &Tally, inputs: Option<Snapshot>) {
    let time = write.now();
    let closed = write.progress(|progress| {
        let record = progress.history.latest.as_mut()?;
        record.inputs = inputs.as_ref().map(|it| it.digest.clone());
        record.end = Some(RequestEnd {
            time,
            status: progress.status,
            reason: progress.reason.clone(),
            counts: [
                tally.created,
                tally.updated,
                tally.deleted,
                tally.unchanged,
                tally.failures.len(),
            ],
        });
        if record.is_success() {
            progress.history.last_success = Some(record.number);
        }
        Some(record.clone())
    });
    write.batch.history = closed.flatten();
    if let Some(inputs) = inputs {
        inputs.write(write, None);
    }
}
