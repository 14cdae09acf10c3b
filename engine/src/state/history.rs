//! What is kept of each request that has been run.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Author, Phase, RunOutcome, Status, Timestamp};

/// What a request asked for.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RequestKind {
    /// An `up`: make the stack match its files.
    Up,
    /// A `down`: delete every resource.
    Down,
    /// A rollback: return the stack to what an earlier request asked for.
    Rollback,
}

/// What is large is in snapshots, which requests share. Each is named by its digest.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct HistoryRecord {
    /// From 1.
    pub(crate) number: u64,
    /// The run whose events are its steps.
    pub(crate) run: i64,
    pub(crate) kind: RequestKind,
    /// The request that a rollback went back to. None is an empty stack.
    pub(crate) back_to: Option<u64>,
    pub(crate) author: Author,
    pub(crate) targets: Vec<String>,
    pub(crate) began: Timestamp,
    /// Whether the stack had no resource before it.
    pub(crate) was_empty: bool,
    /// The folder of the stack file. None is the one that holds the state folder.
    pub(crate) directory: Option<PathBuf>,
    /// The snapshot of its [files](crate::stack::RedactedFiles), if it had any.
    pub(crate) files: Option<String>,
    /// The snapshot of its [`StoredParameters`].
    pub(crate) parameters: Option<String>,
    /// The snapshot of its [`InputDigests`], once it has ended.
    pub(crate) inputs: Option<String>,
    pub(crate) end: Option<RequestEnd>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct RequestEnd {
    pub(crate) time: Timestamp,
    pub(crate) status: Status,
    pub(crate) reason: String,
    /// Created, updated, deleted, unchanged and failed.
    pub(crate) counts: [usize; 5],
}

/// The parameters that were given, less the hidden ones.
pub(crate) type StoredParameters = BTreeMap<String, String>;

/// The digest of the outside inputs of each resource that has any, by path.
pub(crate) type InputDigests = BTreeMap<String, String>;

/// What a holder needs to go on with the history, without reading it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct HistoryState {
    pub(crate) latest: Option<HistoryRecord>,
    /// The number of the latest request that [can be gone back to](HistoryRecord::is_success).
    pub(crate) last_success: Option<u64>,
    /// The events of this run and those before it are gone, unless the history has the run.
    pub(crate) forgotten_run: i64,
}

impl HistoryRecord {
    /// None until it has ended.
    pub(crate) fn outcome(&self) -> Option<RunOutcome> {
        Some(match self.end.as_ref()?.status.phase {
            Phase::Complete => RunOutcome::Succeeded,
            Phase::Interrupted => RunOutcome::Interrupted,
            _ => RunOutcome::Failed,
        })
    }

    /// Whether it brought the whole stack up as its files have it.
    pub(crate) fn is_success(&self) -> bool {
        self.outcome() == Some(RunOutcome::Succeeded)
            && self.files.is_some()
            && self.targets.is_empty()
    }

    pub(crate) fn snapshots(&self) -> [Option<&String>; 3] {
        [&self.files, &self.parameters, &self.inputs].map(Option::as_ref)
    }
}

impl HistoryState {
    /// That of the latest request, or 0.
    pub(crate) fn number(&self) -> u64 {
        self.latest.as_ref().map_or(0, |latest| latest.number)
    }
}

/// In lower case: `rollback`.
impl fmt::Display for RequestKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Up => "up",
            Self::Down => "down",
            Self::Rollback => "rollback",
        })
    }
}
