//! What the steps of one run share: why it began, whether it has been stopped, and its counts.

mod activity;
mod steps;

use std::collections::HashSet;
use std::fmt;
use std::mem::take;
use std::sync::{Arc, Mutex};

use stepclock::{Cx, Report, Watch};
use stepclock_resources::resource::Schema;

pub(super) use self::activity::{ActiveStep, Activity};
use self::steps::StepLog;
use crate::call::{StepError, first_error};
use crate::goal::Goal;
use crate::journal::{Ending, Journal};
use crate::state::{Action, Event, Instance, Phase, Stamp, Tally, Timestamp};
use crate::supervisor::FailureListener;
use crate::sync::lock;

/// Why a run began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trigger {
    /// Somebody asked for it. It tries failures again, and looks for changes in the world.
    Requested,
    /// A worker goes on with a request that had begun, after a takeover or an eviction. It ends as
    /// the first run would have: it repeats no failure of that request, and keeps its counts.
    Resumed,
    /// A live resource has changed. It tries no failure again, and looks for no other change.
    Following,
    /// A worker has taken over a live stack that was at rest after a failure. It supervises what is
    /// live, and starts none of the steps that the failure held back.
    Adopting,
}

impl Trigger {
    /// Whether the run's result is the answer to a request.
    pub(crate) fn is_for_request(self) -> bool {
        matches!(self, Self::Requested | Self::Resumed)
    }
}

/// Why nothing new may start.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StopReason {
    /// The resource at this path has failed.
    Failure(String),
    /// A later request has come.
    Superseded,
    /// A person has stopped the stack.
    StopCommand,
    /// A worker is draining, or is evicting the stack.
    HandOver,
    /// The text of the journal's fault.
    Fault(String),
    /// Each walk withdraws a signal, and so calls for another.
    Unsettled,
}

/// Once a run has a stop reason it keeps that one. Steps that act go on to their end, and waits are
/// interrupted.
pub(crate) struct RunControl {
    journal: Arc<Journal>,
    trigger: Trigger,
    /// The version of its request.
    request: i64,
    keep_going: bool,
    /// That of its request, if the run is a worker's and may have to be resumed.
    stamp: Option<Stamp>,
    steps: StepLog,
    stop_reason: Watch<StopReason>,
    activity: Activity,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tally: Tally,
    /// The paths at which something has been created or updated.
    changed: HashSet<String>,
    /// Whether a signal has been withdrawn since the walk began.
    has_withdrawn: bool,
    /// Whether a step was stopped. A failure beside it hides that in the walk's result.
    is_cut_short: bool,
}

impl RunControl {
    /// With `is_resumable`, a successor can go on with a request where this run ends.
    pub(crate) fn new(
        journal: Arc<Journal>,
        trigger: Trigger,
        goal: &Goal,
        is_resumable: bool,
    ) -> Arc<Self> {
        let mut control = Self {
            trigger,
            request: goal.version,
            keep_going: true,
            ..Self::for_command(journal)
        };
        if trigger.is_for_request() {
            control.keep_going = goal.options.keep_going;
            control.steps = StepLog::new(goal);
            control.stamp = is_resumable.then_some(Stamp {
                request: goal.version,
                is_rollback: goal.is_automatic,
                created: false,
                updated: false,
            });
        }
        Arc::new(control)
    }

    /// For the one action of a command.
    pub(super) fn for_command(journal: Arc<Journal>) -> Self {
        Self {
            journal,
            trigger: Trigger::Requested,
            request: i64::MAX,
            keep_going: false,
            stamp: None,
            steps: StepLog::default(),
            stop_reason: Watch::empty(),
            activity: Activity::default(),
            state: Mutex::default(),
        }
    }

    pub(super) fn steps(&self) -> &StepLog {
        &self.steps
    }

    pub(super) fn trigger(&self) -> Trigger {
        self.trigger
    }

    pub(super) fn activity(&self) -> &Activity {
        &self.activity
    }

    /// When the first wait times out, if the run does nothing but wait for signals.
    pub(crate) fn idle_until(&self) -> Option<std::time::SystemTime> {
        self.activity
            .idle_until()
            .filter(|_| self.stop_reason().is_none())
    }

    /// Takes up the counts that earlier runs have stamped for this request. If one of them had
    /// failed and was stopping, so is this one.
    pub(super) fn resume(&self, is_retried: impl Fn(&Instance) -> bool) {
        let deleted = self.journal.progress(|progress| progress.run_state.deleted);
        lock(&self.state).tally.deleted = deleted.unwrap_or(0);
        let rows = Vec::from_iter(self.journal.instances().iter().cloned());
        for row in &rows {
            let Some(stamp) = self.own_stamp(row) else {
                continue;
            };
            if stamp.created || stamp.updated {
                self.count(
                    &row.id.path,
                    if stamp.created {
                        Action::Create
                    } else {
                        Action::Update
                    },
                );
            }
            let has_failed =
                row.intent().is_some() && matches!(row.phase(), Phase::Failed | Phase::Unknown);
            if has_failed && !self.keep_going && !is_retried(row) {
                self.stop(StopReason::Failure(row.id.path.clone()));
            }
        }
    }

    pub(crate) fn stop(&self, reason: StopReason) {
        if self.stop_reason.latest().is_none() {
            tracing::debug!(%reason, "the run starts nothing new");
            self.stop_reason.set(reason);
        }
    }

    pub(super) fn stop_reason(&self) -> Option<StopReason> {
        let own = self.stop_reason.latest().map(|reason| (*reason).clone());
        own.or_else(|| self.journal.ending().map(StopReason::from))
    }

    pub(super) async fn until_stopped(&self, cx: &Cx) -> stepclock::Result<StopReason> {
        Ok((*self.stop_reason.reader().changed(cx).await?).clone())
    }

    /// Refuses once no new action may begin.
    pub(super) fn may_start(&self, cx: &Cx) -> Result<(), StepError> {
        if cx.interrupt().is_none() && self.stop_reason().is_none() {
            return Ok(());
        }
        self.journal.note_work_left(cx);
        Err(StepError::Stopped)
    }

    /// As [`may_start`](Self::may_start), for work that begins no new action. A failure would not
    /// have stopped the actions that were under way, so a resumed run still finishes those.
    pub(super) fn may_continue(&self, cx: &Cx) -> Result<(), StepError> {
        let is_finishing = self.trigger == Trigger::Resumed
            && matches!(self.stop_reason(), Some(StopReason::Failure(_)))
            && self.journal.ending().is_none()
            && cx.interrupt().is_none();
        if is_finishing {
            Ok(())
        } else {
            self.may_start(cx)
        }
    }

    /// Refuses an action that this run is not for. An adopting run only brings back a live resource
    /// that has drifted, and leaves what follows from that to the next run.
    pub(super) fn may_act_on(&self, row: &Instance, schema: &Schema) -> Result<(), StepError> {
        if self.trigger != Trigger::Adopting {
            return Ok(());
        }
        let has_same_inputs = row.latest_inputs() == row.applied.as_ref();
        if schema.is_live() && has_same_inputs && !row.is_being_deleted() {
            self.journal.work().requeue();
            return Ok(());
        }
        Err(StepError::Stopped)
    }

    /// Whether an earlier run for this request has already decided about the instance.
    pub(super) fn has_visited(&self, row: &Instance) -> bool {
        self.trigger == Trigger::Resumed && self.own_stamp(row).is_some()
    }

    /// Whether this run leaves an instance failed, unless it has been told to try it again.
    pub(super) fn leaves_failed(&self, row: &Instance) -> bool {
        row.phase() == Phase::Failed
            && match self.trigger {
                Trigger::Requested => false,
                Trigger::Resumed => self.own_stamp(row).is_some(),
                Trigger::Following | Trigger::Adopting => true,
            }
    }

    /// Whether this run leaves a service as it is, because a person has stopped it.
    pub(super) fn leaves_stopped(&self, row: &Instance) -> bool {
        row.stays_stopped(self.request)
    }

    /// Counts an instance as failed, for the reason that it has, and stops the run if it should.
    pub(super) fn fail(&self, cx: &Cx, row: &Instance) -> StepError {
        if !self.keep_going {
            self.stop(StopReason::Failure(row.id.path.clone()));
        }
        lock(&self.state)
            .tally
            .failures
            .push(Event::new(Timestamp::now(cx), row));
        StepError::of(row)
    }

    /// As [`fail`](Self::fail), for a failure that many steps may come upon.
    pub(super) fn fail_once(&self, cx: &Cx, row: &Instance) -> StepError {
        lock(&self.state)
            .tally
            .failures
            .retain(|earlier| earlier.resource() != row.id.path);
        self.fail(cx, row)
    }

    /// The result of a group of this run's steps.
    pub(super) fn result_of(&self, report: &Report<(), StepError>) -> Result<(), StepError> {
        let mut errors = report.iter().filter_map(|(_, _, outcome)| outcome.error());
        lock(&self.state).is_cut_short |= errors.any(|error| matches!(error, StepError::Stopped));
        first_error(report)
    }

    /// Whether a run that ended with this result has left work for a successor.
    pub(super) fn has_work_left(&self, result: &Result<(), StepError>) -> bool {
        let goes_on = self.keep_going && lock(&self.state).is_cut_short;
        goes_on || matches!(result, Err(StepError::Stopped))
    }

    /// Marks an instance as one that this request has decided about.
    pub(super) fn stamp(&self, row: &mut Instance) {
        if self.stamp.is_some() && self.own_stamp(row).is_none() {
            row.stamp = self.stamp;
        }
    }

    /// Adds to the stamp that the instance's action has succeeded.
    pub(super) fn stamp_success(&self, row: &mut Instance) {
        if let Some(mut stamp) = self
            .own_stamp(row)
            .filter(|_| !self.has_changed(&row.id.path))
        {
            stamp.created = row.status().action == Action::Create;
            stamp.updated = !stamp.created;
            row.stamp = Some(stamp);
        }
    }

    /// Whether counts are stored as the run goes.
    pub(super) fn is_resumable(&self) -> bool {
        self.stamp.is_some()
    }

    fn own_stamp(&self, row: &Instance) -> Option<Stamp> {
        let own = self.stamp?;
        row.stamp
            .filter(|stamp| stamp.request == own.request && stamp.is_rollback == own.is_rollback)
    }

    /// Counts an action that has succeeded. Only the first create or update at a path counts.
    pub(super) fn count(&self, path: &str, action: Action) {
        let mut state = lock(&self.state);
        match action {
            Action::Delete => state.tally.deleted += 1,
            _ if !state.changed.insert(path.to_owned()) => {}
            Action::Create => state.tally.created += 1,
            Action::Update => state.tally.updated += 1,
        }
    }

    pub(super) fn count_unchanged(&self, path: &str) {
        let mut state = lock(&self.state);
        if !state.changed.contains(path) {
            state.tally.unchanged += 1;
        }
    }

    pub(super) fn has_changed(&self, path: &str) -> bool {
        lock(&self.state).changed.contains(path)
    }

    pub(super) fn has_deleted(&self) -> bool {
        lock(&self.state).tally.deleted > 0
    }

    pub(super) fn has_acted(&self) -> bool {
        self.has_deleted() || !lock(&self.state).changed.is_empty()
    }

    pub(super) fn begin_walk(&self) {
        let mut state = lock(&self.state);
        state.tally.unchanged = 0;
        state.has_withdrawn = false;
    }

    pub(super) fn note_withdrawal(&self) {
        lock(&self.state).has_withdrawn = true;
    }

    pub(super) fn has_withdrawn(&self) -> bool {
        lock(&self.state).has_withdrawn
    }

    pub(super) fn take_tally(&self) -> Tally {
        take(&mut lock(&self.state).tally)
    }
}

impl FailureListener for RunControl {
    fn supervision_failed(&self, cx: &Cx, row: &Instance) {
        self.fail_once(cx, row);
    }
}

impl From<Ending> for StopReason {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Fault(text) => Self::Fault(text),
            Ending::HandOver => Self::HandOver,
        }
    }
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failure(path) => write!(f, "{path} failed"),
            Self::Superseded => f.write_str("a later request came"),
            Self::StopCommand => f.write_str("`stepclock stop` was run"),
            Self::HandOver => f.write_str("the stack is being handed over"),
            Self::Fault(text) => f.write_str(text),
            Self::Unsettled => write!(
                f,
                "the stack does not settle: signals were withdrawn {} times over; \
                 does a resource that signals a handle use the data of that handle's condition?",
                super::MAX_WALKS
            ),
        }
    }
}
