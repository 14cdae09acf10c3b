//! One request, as the history lists it.

use std::time::SystemTime;

use serde::{Serialize, Serializer};

use super::PastStep;
use crate::plan::Change;
use crate::state::{HistoryRecord, Phase, RequestKind, RunOutcome, Timestamp};

/// An `up`, a `down` or a rollback that has been run, or is running.
#[derive(Clone, Debug, Serialize)]
pub struct PastRequest {
    number: u64,
    kind: RequestKind,
    back_to: Option<u64>,
    targets: Vec<String>,
    user: String,
    host: String,
    message: String,
    #[serde(serialize_with = "Timestamp::as_text")]
    began: Timestamp,
    #[serde(serialize_with = "Timestamp::as_optional_text")]
    ended: Option<Timestamp>,
    #[serde(serialize_with = "outcome_as_text")]
    outcome: Option<RunOutcome>,
    running: bool,
    reason: String,
    created: usize,
    updated: usize,
    deleted: usize,
    unchanged: usize,
    failed: usize,
}

impl PastRequest {
    /// The steps matter only if the record has no end.
    pub(super) fn new(record: &HistoryRecord, steps: &[PastStep], is_running: bool) -> Self {
        let end = record.end.as_ref();
        let [created, updated, deleted, unchanged, failed] =
            end.map_or_else(|| count(steps), |it| it.counts);
        Self {
            number: record.number,
            kind: record.kind,
            back_to: record.back_to,
            targets: record.targets.clone(),
            user: record.author.user.clone(),
            host: record.author.host.clone(),
            message: record.author.message.clone(),
            began: record.began,
            ended: end.map(|it| it.time),
            outcome: record.outcome(),
            running: is_running,
            reason: end.map(|it| it.reason.clone()).unwrap_or_default(),
            created,
            updated,
            deleted,
            unchanged,
            failed,
        }
    }

    /// Its number. A stack's first request is 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// What it asked for.
    pub fn kind(&self) -> RequestKind {
        self.kind
    }

    /// The request that it went back to, if it is a rollback and did not go back to an empty stack.
    pub fn back_to(&self) -> Option<u64> {
        self.back_to
    }

    /// The resources that it was limited to. With none, it was for the whole stack.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// The account of the process that made it. It is empty with a store in memory.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The machine of that process.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Its [message](crate::Up::message). It may hold any character, so escape it for a terminal.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// When its run began.
    pub fn began(&self) -> SystemTime {
        self.began.time()
    }

    /// When its run ended, unless it is running or its process died.
    pub fn ended(&self) -> Option<SystemTime> {
        self.ended.map(Timestamp::time)
    }

    /// How its run ended, unless it is running or its process died.
    pub fn outcome(&self) -> Option<RunOutcome> {
        self.outcome
    }

    /// Whether its run is under way.
    pub fn is_running(&self) -> bool {
        self.running
    }

    /// Why it did not succeed. Otherwise it is empty. It may hold any character, so escape it for a
    /// terminal.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// How many resources it created. A replacement counts as one created and one deleted.
    pub fn created(&self) -> usize {
        self.created
    }

    /// How many it updated in place.
    pub fn updated(&self) -> usize {
        self.updated
    }

    /// How many it deleted.
    pub fn deleted(&self) -> usize {
        self.deleted
    }

    /// How many resources needed no change. This is 0 until the run has ended.
    pub fn unchanged(&self) -> usize {
        self.unchanged
    }

    /// How many failed.
    pub fn failed(&self) -> usize {
        self.failed
    }
}

/// In the order of [`RequestEnd::counts`](crate::state::RequestEnd::counts).
fn count(steps: &[PastStep]) -> [usize; 5] {
    let done = |change| {
        steps
            .iter()
            .filter(|it| it.change() == change && it.phase() == Phase::Complete)
            .count()
    };
    let failed = steps
        .iter()
        .filter(|it| it.phase() == Phase::Failed)
        .count();
    [
        done(Change::Create),
        done(Change::Update),
        done(Change::Delete),
        0,
        failed,
    ]
}

fn outcome_as_text<S: Serializer>(outcome: &Option<RunOutcome>, to: S) -> Result<S::Ok, S::Error> {
    let text = outcome.map(|outcome| match outcome {
        RunOutcome::Succeeded => "success",
        RunOutcome::Failed => "failure",
        RunOutcome::Interrupted => "interrupted",
    });
    text.serialize(to)
}
