//! How far a stack as a whole has got. Only its holder writes this.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stepclock_resources::resource::Map;

use super::instance::is_default;
use super::{Action, Listen, PendingHook, Phase, RunOutcome, Status, StoredEvent, Summary, Tally};

/// How many failures a stored result lists. The timeline has all of them.
const KEPT_FAILURES: usize = 100;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Progress {
    /// The number of the latest run, from 1.
    pub(crate) run: i64,
    pub(crate) status: Status,
    pub(crate) reason: String,
    pub(crate) outputs: Map,
    /// The folder of the stack file. None is the one that holds the state folder, wherever that is.
    pub(crate) directory: Option<PathBuf>,
    /// Where the state folder and that folder really were, if the one does not hold the other.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) real_paths: Option<(PathBuf, PathBuf)>,
    pub(crate) endpoint: Option<Endpoint>,
    /// Secrets that logs may hold and no instance does, oldest first.
    pub(crate) secrets: Vec<String>,
    /// The version of the latest request that a run has begun for.
    #[serde(default, rename = "wish")]
    pub(crate) request: i64,
    #[serde(default, rename = "course")]
    pub(crate) run_state: RunState,
}

/// Where the listener was.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Endpoint {
    pub(crate) options: Listen,
    /// None if it is the workers that listen.
    pub(crate) bound: Option<SocketAddr>,
    /// A handle's URL, less its token.
    pub(crate) prefix: String,
}

/// What a holder stores for the processes that follow its work, and for its successor.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct RunState {
    /// Whether the holder supervises live resources, and so takes requests. A crash leaves it set.
    pub(crate) is_supervised: bool,
    /// The number of the latest run that was for a request. Later runs follow changes.
    #[serde(rename = "wished_run")]
    pub(crate) requested_run: i64,
    #[serde(rename = "verdict")]
    pub(crate) result: Option<RunResult>,
    #[serde(rename = "debts")]
    pub(crate) hooks: Vec<PendingHook>,
    /// How many resources workers have deleted for the latest request.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) deleted: usize,
}

/// How the run for a request ended.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct RunResult {
    #[serde(rename = "wish")]
    pub(crate) request: i64,
    /// Whether the stack was live then, so that its holder stays.
    pub(crate) is_live: bool,
    pub(crate) status: Status,
    reason: String,
    /// Created, updated, deleted and unchanged.
    counts: [usize; 4],
    failures: Vec<StoredEvent>,
}

impl Progress {
    /// That of a stack which has had no run.
    pub(crate) fn new(status: Status) -> Self {
        Self {
            run: 0,
            status,
            reason: String::new(),
            outputs: Map::new(),
            directory: None,
            real_paths: None,
            endpoint: None,
            secrets: Vec::new(),
            request: 0,
            run_state: RunState::default(),
        }
    }

    /// Whether the latest run that has ended failed. A run that only follows a change, and is still
    /// under way, does not hide how the latest request went.
    pub(crate) fn last_run_failed(&self) -> bool {
        let is_following = self.run > self.run_state.requested_run;
        let status = match &self.run_state.result {
            Some(result) if is_following && self.status.phase == Phase::InProgress => result.status,
            _ => self.status,
        };
        status.phase == Phase::Failed
    }

    /// Begins the first run for a request.
    pub(crate) fn begin_request(&mut self, request: i64) {
        self.run += 1;
        self.request = request;
        self.run_state.requested_run = self.run;
        self.run_state.deleted = 0;
        self.run_state
            .result
            .take_if(|result| result.request >= request);
    }

    /// Ends a run. If that changed nothing, `unchanged_from` is the status from before it, and a
    /// stack that was up keeps that.
    pub(crate) fn set_ended(
        &mut self,
        phase: Phase,
        reason: String,
        unchanged_from: Option<Status>,
    ) {
        self.status.phase = phase;
        self.reason = reason;
        if let Some(before) = unchanged_from
            && before.is_complete()
            && self.status.action == Action::Update
        {
            self.status = before;
        }
        if phase == Phase::Complete {
            self.outputs = Map::new();
        }
        if self.status == Action::Delete.at(Phase::Complete) {
            self.endpoint = None;
        }
    }

    /// Makes the present status and reason the result of the latest request.
    pub(crate) fn record_result(&mut self, is_live: bool, tally: &Tally) {
        let failures = tally.failures.iter().take(KEPT_FAILURES);
        self.run_state.result = Some(RunResult {
            request: self.request,
            is_live,
            status: self.status,
            reason: self.reason.clone(),
            counts: [tally.created, tally.updated, tally.deleted, tally.unchanged],
            failures: failures.cloned().map(Into::into).collect(),
        });
    }
}

impl RunResult {
    pub(crate) fn into_summary(self, outputs: Map) -> Summary {
        let [created, updated, deleted, unchanged] = self.counts;
        Summary {
            status: self.status,
            reason: self.reason,
            outcome: match self.status.phase {
                Phase::Complete => RunOutcome::Succeeded,
                Phase::Interrupted => RunOutcome::Interrupted,
                _ => RunOutcome::Failed,
            },
            interrupt: None,
            supervisor: None,
            outputs,
            tally: Tally {
                created,
                updated,
                deleted,
                unchanged,
                failures: self.failures.into_iter().map(Into::into).collect(),
            },
        }
    }
}
