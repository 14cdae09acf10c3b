//! How far a stack as a whole has got. Only its holder writes this.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stepclock_resources::resource::Map;

use super::instance::is_default;
use super::{
    Action, HistoryRecord, HistoryState, Listen, LogNames, PendingHook, Phase, RunOutcome,
    StateVersion, Status, StoredEvent, Summary, Tally, Timestamp,
};
use crate::digest::digest;
use crate::stack::{Exports, Immutables};

/// How many failures a stored result lists. The timeline has all of them.
const KEPT_FAILURES: usize = 100;

const KEPT_MACHINES: usize = 8;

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
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) history: HistoryState,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) version: StateVersion,
    /// False only if no instance is protected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) has_protection: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) log_names: LogNames,
    /// The old and the new path of each `moved_from` whose old path is still in the stack. Whatever
    /// is there from now on is another resource, and stays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) spent_moves: BTreeSet<(String, String)>,
    /// The id and the host name of the latest machines that have run the stack, if several share the
    /// store. Each has the logs of its own runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) machines: Vec<(String, String)>,
    /// As the latest run that succeeded has left them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) exports: Exports,
    /// The stack that exports each name which a resource here may have used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) imports: BTreeMap<String, String>,
    /// Those of the main template.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) immutables: Immutables,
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
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) rollback: Option<AutoRollback>,
}

/// The rollback of the latest request, which has failed. The request has its result only once this
/// has ended, and from its beginning on, the holder's goal is the earlier stack.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct AutoRollback {
    pub(crate) failed: RunResult,
    /// If so, the latest record of the history is the rollback's.
    pub(crate) has_begun: bool,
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
    /// Whether the request was refused before it had changed anything.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_refused: bool,
    /// The result of the rollback that followed, or why that was refused.
    #[serde(default, skip_serializing_if = "is_default")]
    rollback: Option<Result<Box<RunResult>, String>>,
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
            history: HistoryState::default(),
            version: StateVersion::default(),
            has_protection: false,
            log_names: LogNames::default(),
            spent_moves: BTreeSet::new(),
            machines: Vec::new(),
            exports: Exports::default(),
            imports: BTreeMap::new(),
            immutables: Immutables::default(),
        }
    }

    /// Whether the latest run that has ended failed. A run that only follows a change, and is still
    /// under way, does not hide how the latest request went.
    pub(crate) fn last_run_failed(&self) -> bool {
        let is_following = self.run > self.run_state.requested_run;
        let status = match &self.run_state.result {
            Some(result)
                if is_following && self.status.phase == Phase::InProgress && !result.is_refused =>
            {
                result.last_status()
            }
            _ => self.status,
        };
        status.phase == Phase::Failed
    }

    pub(crate) fn note_machine(&mut self, id: &str, host: &str) {
        self.machines.retain(|(other, _)| other != id);
        self.machines.insert(0, (id.to_owned(), host.to_owned()));
        self.machines.truncate(KEPT_MACHINES);
    }

    /// Begins the first run for a request.
    pub(crate) fn begin_request(&mut self, request: i64) {
        self.run += 1;
        if self.request != request {
            self.run_state.rollback = None;
        }
        self.request = request;
        self.run_state.requested_run = self.run;
        self.run_state.deleted = 0;
        self.run_state
            .result
            .take_if(|result| result.request >= request);
    }

    /// The rollback of the request with this version, if that has failed and is to have one.
    pub(crate) fn rollback_of(&self, request: i64) -> Option<&AutoRollback> {
        self.run_state
            .rollback
            .as_ref()
            .filter(|_| self.request == request)
    }

    /// The version of the latest request that has a result, or 0. One that was refused had no run.
    pub(crate) fn answered(&self) -> i64 {
        self.run_state
            .result
            .as_ref()
            .map_or(0, |result| result.request)
    }

    /// Whether the latest request that has been run did all that it was to do.
    pub(crate) fn has_succeeded(&self) -> bool {
        self.history
            .latest
            .as_ref()
            .and_then(HistoryRecord::outcome)
            == Some(RunOutcome::Succeeded)
    }

    /// The runs whose events and closed handles are to go, if so many are kept. They count as gone.
    pub(crate) fn forget_runs(&mut self, kept: i64) -> Option<RangeInclusive<i64>> {
        let runs = self.history.forgotten_run + 1..=self.run - kept;
        self.history.forgotten_run = self.history.forgotten_run.max(*runs.end());
        (!runs.is_empty()).then_some(runs)
    }

    /// Notes that a request or a `resolve` is changing the stack, which makes earlier plans stale.
    pub(crate) fn note_change(&mut self, now: Timestamp) {
        self.version.token = digest([&self.version.token, &now.micros().to_string()]);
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

    /// The present status and reason, as the result of a run for the latest request.
    pub(crate) fn result(&self, is_live: bool, tally: &Tally) -> RunResult {
        let failures = tally.failures.iter().take(KEPT_FAILURES);
        RunResult {
            request: self.request,
            is_live,
            status: self.status,
            reason: self.reason.clone(),
            counts: [tally.created, tally.updated, tally.deleted, tally.unchanged],
            failures: failures.cloned().map(Into::into).collect(),
            is_refused: false,
            rollback: None,
        }
    }
}

impl RunResult {
    /// That of a request which was refused, and has changed nothing.
    pub(crate) fn refusal(request: i64, is_live: bool, reason: String) -> Self {
        Self {
            request,
            is_live,
            status: Action::Update.at(Phase::Failed),
            reason,
            counts: [0; 4],
            failures: Vec::new(),
            is_refused: true,
            rollback: None,
        }
    }

    /// This failure, with the result of its rollback or the reason that there was none.
    pub(crate) fn followed_by(mut self, rollback: Result<Self, String>) -> Self {
        if let Ok(rollback) = &rollback {
            self.is_live = rollback.is_live;
        }
        self.rollback = Some(rollback.map(Box::new));
        self
    }

    pub(crate) fn reason(&self) -> &str {
        &self.reason
    }

    /// The status that the request has left the stack in.
    pub(crate) fn last_status(&self) -> Status {
        match &self.rollback {
            Some(Ok(rollback)) => rollback.status,
            _ => self.status,
        }
    }

    pub(crate) fn into_summary(self, outputs: Map) -> Summary {
        let [created, updated, deleted, unchanged] = self.counts;
        let outcome = match (self.status.phase, self.last_status().phase) {
            (_, Phase::Interrupted) => RunOutcome::Interrupted,
            (Phase::Complete, _) => RunOutcome::Succeeded,
            _ => RunOutcome::Failed,
        };
        let summarize = |rollback: Box<Self>| Box::new(rollback.into_summary(outputs.clone()));
        Summary {
            status: self.status,
            reason: self.reason,
            outcome,
            interrupt: None,
            supervisor: None,
            rollback: self.rollback.map(|rollback| rollback.map(summarize)),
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
