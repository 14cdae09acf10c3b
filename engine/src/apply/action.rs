//! One action of a type: store the intent, act, store the result.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::SystemTime;

use stepclock::{Cx, Interrupt, Semaphore};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Attempt, ResourceError, Schema};

use super::records::remove_instance;
use super::{Parts, RunControl, StopReason, changes};
use crate::call::{Answer, CallContext, Purpose, Recovery, StepError, seconds_in};
use crate::journal::Write;
use crate::state::{
    Action, Followup, Inputs, Instance, PendingHook, Phase, Placement, StepDetail, Timestamp,
};
use crate::store::HandleRow;
use crate::walk::is_restart;

/// Carries out the actions of one run. No type is called before its intent is stored, and nothing
/// relies on a result before that is stored.
pub(super) struct Actions<'a> {
    parts: &'a Parts,
    control: &'a RunControl,
    /// The permits of `--parallel`.
    limit: Option<Semaphore>,
}

/// How to carry out an instance's intent.
pub(super) struct ActionSpec<'a> {
    pub(super) driver: &'a Driver,
    pub(super) attempt: Attempt,
    pub(super) recovery: Recovery,
    /// A handle to store with the intent.
    pub(super) new_handle: Option<HandleRow>,
    /// Where the instance is once the action has succeeded.
    pub(super) placement: Option<&'a Placement>,
    /// The reason in the last event of an instance that is deleted.
    pub(super) delete_reason: &'a str,
    /// The inputs that the resource had, in this instance or in one that it replaces.
    pub(super) old_inputs: Option<&'a Inputs>,
}

/// What an action has yet to add to the history.
struct Unrecorded {
    /// It goes with the first event.
    detail: Option<StepDetail>,
    /// False for a restart.
    changes_stack: bool,
}

/// How an action ended, when it did not fail. It is stored.
pub(super) enum Done {
    Finished(Box<Instance>),
    /// The type would not update in place.
    Declined,
    /// It could be redone, but something else is wanted by now.
    Abandoned(Attempt),
}

/// What one call of a type came to.
struct Called {
    /// The instance, with what the type stored meanwhile.
    row: Instance,
    answer: Result<Answer, ResourceError>,
    /// Why the run stopped it, if it was a wait.
    stopped_by: Option<StopReason>,
}

impl<'a> ActionSpec<'a> {
    pub(super) fn new(driver: &'a Driver, attempt: Attempt) -> Self {
        Self {
            driver,
            attempt,
            recovery: Recovery::None,
            new_handle: None,
            placement: None,
            delete_reason: "",
            old_inputs: None,
        }
    }

    fn is_new_attempt(&self) -> bool {
        matches!(self.attempt, Attempt::First | Attempt::Retry)
    }
}

impl<'a> Actions<'a> {
    pub(super) fn new(
        parts: &'a Parts,
        control: &'a RunControl,
        parallel: Option<NonZeroUsize>,
    ) -> Self {
        Self {
            parts,
            control,
            limit: parallel.map(|limit| Semaphore::new(limit.get())),
        }
    }

    /// Whether this run leaves a failed instance as it is.
    pub(super) fn leaves_failed(&self, row: &Instance) -> bool {
        self.control.leaves_failed(row) && !self.parts.supervisor.may_retry(&row.id)
    }

    /// Gives an instance its intent. An attempt that is `resumed` keeps its key.
    pub(super) fn intend(
        &self,
        cx: &Cx,
        row: &mut Instance,
        action: Action,
        inputs: Inputs,
        resumed: Option<Attempt>,
    ) -> Result<Attempt, StepError> {
        let is_retry = row.intent().is_some() && row.status().action == action;
        let (key, began) = match (row.intent(), resumed) {
            (Some(earlier), Some(_)) => (earlier.key.clone(), earlier.began),
            _ => (self.parts.caller.random_hex()?, Timestamp::now(cx)),
        };
        row.intend(action, inputs, key, began);
        self.control.stamp(row);
        Ok(resumed.unwrap_or(if is_retry {
            Attempt::Retry
        } else {
            Attempt::First
        }))
    }

    /// Asks the type what became of an action that has no result.
    pub(super) async fn recover(
        &self,
        cx: &Cx,
        row: &Instance,
        recovery: Recovery,
    ) -> Result<Done, StepError> {
        let driver = self.parts.caller.driver(&row.type_name);
        let driver = driver.map_err(|reason| self.control.fail(cx, &row.with_reason(&reason)))?;
        let spec = ActionSpec {
            recovery,
            ..ActionSpec::new(driver, resumed_attempt(row))
        };
        let mut row = row.clone();
        self.control.stamp(&mut row);
        self.perform(cx, row, spec).await
    }

    /// Carries out the intent of `row`, once `--parallel` allows it.
    pub(super) async fn perform(
        &self,
        cx: &Cx,
        mut row: Instance,
        mut spec: ActionSpec<'_>,
    ) -> Result<Done, StepError> {
        let Parts {
            journal,
            supervisor,
            hooks,
            ..
        } = self.parts;
        let schema = spec.driver.schema();
        let steps = self.control.steps();
        let latest_before = steps.latest();
        let _permit = match &self.limit {
            Some(limit) if !schema.only_waits() && !schema.is_pure() => {
                Some(limit.acquire(cx).await?)
            }
            _ => None,
        };
        // A delete begins as soon as the step before it has ended, as does a wait for a permit.
        let mut after = steps.latest();
        if after == latest_before && !row.is_being_deleted() {
            after = steps.awaited_by(&row.id.path, &row.placement.needs);
        }
        self.control.may_act_on(&row, schema)?;
        if spec.is_new_attempt() {
            self.control.may_start(cx)?;
        } else {
            self.control.may_continue(cx)?;
        }
        let mut guard = None;
        if schema.is_live() {
            guard = Some(Box::pin(supervisor.guard(cx, &row.id)).await?);
        }
        let before = journal.instance(&row.id);
        if let (Some(_), Some(before)) = (&guard, &before) {
            // Its supervision may have stored a newer state since the step read it.
            row.state.clone_from(&before.state);
        }
        supervisor.note_action(&row);
        // An action takes in the changes that were made before it began.
        let reload = hooks
            .pending_reload(&row)
            .filter(|_| spec.recovery == Recovery::None);

        let mut unrecorded = self.describe(&row, &spec, steps.detail(after));
        self.store_intent(cx, &mut row, &mut spec, &mut unrecorded)
            .await?;
        let called = Box::pin(self.call(cx, row, &spec)).await;
        steps.end(&called.row.id.path);
        Box::pin(self.store_result(cx, called, &spec, before, reload, unrecorded)).await
    }

    fn describe(
        &self,
        row: &Instance,
        spec: &ActionSpec<'_>,
        mut detail: Option<StepDetail>,
    ) -> Unrecorded {
        let new = row.latest_inputs().filter(|_| !row.is_being_deleted());
        if let (Some(detail), Some(old), Some(new)) = (&mut detail, spec.old_inputs, new) {
            detail.changes = changes::describe(&self.parts.journal, old, new);
        }
        let both = row.applied.as_ref().zip(new);
        Unrecorded {
            detail,
            changes_stack: !both
                .is_some_and(|(old, new)| is_restart(spec.driver.schema(), old, new)),
        }
    }

    fn record(&self, write: &mut Write<'_>, row: &Instance, unrecorded: &mut Unrecorded) {
        write.put_step(row, unrecorded.detail.take());
        if unrecorded.changes_stack {
            self.control.steps().note_change(write);
        }
    }

    async fn store_intent(
        &self,
        cx: &Cx,
        row: &mut Instance,
        spec: &mut ActionSpec<'_>,
        unrecorded: &mut Unrecorded,
    ) -> Result<(), StepError> {
        let journal = &self.parts.journal;
        // After a crash a wait keeps its deadline. After an interrupt it has its whole time again.
        match spec.attempt {
            Attempt::AfterCrash => row.begin(None, "recovering after a crash"),
            Attempt::AfterInterrupt => {
                row.begin(Some(Timestamp::now(cx)), "recovering after an interrupt")
            }
            _ => row.begin(Some(Timestamp::now(cx)), ""),
        }
        tracing::debug!(path = row.id.path, status = %row.status(), attempt = ?spec.attempt, "an action begins");
        let new_handle = spec.new_handle.take();
        if !spec.driver.schema().is_pure() || new_handle.is_some() {
            let stored = journal.write(cx, |write| {
                self.record(write, row, unrecorded);
                if let Some(handle) = new_handle {
                    write.batch.opened.push(handle);
                    write.progress(|progress| progress.endpoint = self.parts.listener.endpoint());
                }
            });
            stored.await?;
        } else if let Some(detail) = &mut unrecorded.detail {
            detail.began = Some(Timestamp::now(cx));
        }
        let Some(interrupt) = cx.interrupt() else {
            return Ok(());
        };
        // The type was not called, so a new attempt leaves nothing to recover.
        let next = if spec.is_new_attempt() {
            Followup::Retry
        } else {
            Followup::Recover
        };
        row.set_unfinished(Phase::Interrupted, next, describe(&interrupt));
        journal.put(cx, row).await?;
        Err(StepError::Stopped)
    }

    async fn call(&self, cx: &Cx, row: Instance, spec: &ActionSpec<'_>) -> Called {
        let caller = &self.parts.caller;
        let schema = spec.driver.schema();
        let context = CallContext::new(caller, spec.driver, &row, Purpose::Action);
        let _wait = signal_deadline(schema, &row)
            .map(|deadline| self.control.activity().begin_wait(deadline));
        let starting = (schema.is_stoppable() && !row.is_being_deleted()).then(|| row.id.clone());
        drop(row);

        let mut answer = None;
        let mut stopped_by = None;
        let act = async {
            answer = Some(caller.act(cx, &context, spec.attempt, spec.recovery).await);
            stepclock::ok(())
        };
        let raced = if schema.only_waits() {
            let stop = async {
                stopped_by = Some(self.control.until_stopped(cx).await?);
                Ok(())
            };
            cx.race(act, stop).await
        } else if let Some(id) = &starting {
            let stop = async {
                self.parts
                    .supervisor
                    .until_start_is_cancelled(cx, id)
                    .await?;
                stopped_by = Some(StopReason::StopCommand);
                Ok(())
            };
            cx.race(act, stop).await
        } else {
            act.await
        };
        if context.has_withdrawn() {
            self.control.note_withdrawal();
        }
        let dropped = || raced.map_or_else(Into::into, |()| ResourceError::new("it was dropped"));
        Called {
            row: context.instance(),
            answer: answer.unwrap_or_else(|| Err(dropped())),
            stopped_by,
        }
    }

    /// `before` is the instance as it was stored before the intent.
    async fn store_result(
        &self,
        cx: &Cx,
        called: Called,
        spec: &ActionSpec<'_>,
        before: Option<Arc<Instance>>,
        mut reload: Option<PendingHook>,
        unrecorded: Unrecorded,
    ) -> Result<Done, StepError> {
        let Called {
            mut row,
            answer,
            stopped_by,
        } = called;
        let schema = spec.driver.schema();
        let done = match answer {
            Ok(Answer::Deleted) => {
                self.remove(cx, &mut row, spec.delete_reason, unrecorded.detail)
                    .await?;
                return Ok(Done::Finished(Box::new(row)));
            }
            Ok(Answer::State(state)) => {
                row.set_state(schema, state);
                row.complete();
                if let Some(placement) = spec.placement {
                    row.placement = placement.clone();
                }
                self.control.stamp_success(&mut row);
                self.put(cx, &row, reload, unrecorded).await?;
                self.control.count(&row.id.path, row.status().action);
                return Ok(Done::Finished(Box::new(row)));
            }
            Ok(Answer::Replace) => {
                self.store_declined(cx, row, before, unrecorded).await?;
                return Ok(Done::Declined);
            }
            Ok(Answer::Redo) => {
                row.set_unfinished(
                    Phase::Interrupted,
                    Followup::Retry,
                    "what is wanted has changed since",
                );
                Ok(Done::Abandoned(spec.attempt))
            }
            Err(error) => Err(self.note_error(cx, &mut row, spec, &error, stopped_by)?),
        };
        // A service that failed to start has seen the change. Only a later one may mend it.
        reload.take_if(|_| !(schema.is_stoppable() && row.phase() == Phase::Failed));
        self.put(cx, &row, reload, unrecorded).await?;
        done
    }

    /// Shows the update as interrupted. The type has touched nothing, so an instance that had no
    /// intent `before` is stored as it was.
    async fn store_declined(
        &self,
        cx: &Cx,
        mut row: Instance,
        before: Option<Arc<Instance>>,
        mut unrecorded: Unrecorded,
    ) -> Result<(), StepError> {
        row.set_unfinished(Phase::Interrupted, Followup::Retry, "it has to be replaced");
        let stored = self.parts.journal.write(cx, |write| {
            self.record(write, &row, &mut unrecorded);
            if let Some(untouched) = before.filter(|it| it.intent().is_none()) {
                write
                    .batch
                    .instances
                    .insert(row.id.clone(), Some(untouched));
            }
        });
        Ok(stored.await?)
    }

    /// Notes on the instance why its action did not succeed, and gives the step's error. It fails if
    /// the stored intent is to stand, for the next run to recover.
    fn note_error(
        &self,
        cx: &Cx,
        row: &mut Instance,
        spec: &ActionSpec<'_>,
        error: &ResourceError,
        stopped_by: Option<StopReason>,
    ) -> Result<StepError, StepError> {
        let journal = &self.parts.journal;
        let stopped = match (cx.interrupt(), stopped_by) {
            (Some(interrupt), _) => Some(describe(&interrupt).to_owned()),
            // The successor goes on with a wait as after a crash, so that its deadline stands.
            (None, Some(StopReason::HandOver)) => return Err(StepError::Stopped),
            (None, Some(reason)) => Some(format!("stopped because {reason}")),
            // The error may be the store's.
            (None, None) if journal.has_fault() => return Err(StepError::Stopped),
            (None, None) => None,
        };
        journal.learn_instance(row);
        let message = journal.masked(&error.to_string());
        tracing::debug!(
            path = row.id.path,
            error = message,
            "an action did not succeed"
        );
        if let Some(mut reason) = stopped {
            if error.interrupt().is_none() {
                reason = format!("{reason}: {message}");
            }
            let next = if spec.driver.schema().is_pure() {
                Followup::Retry
            } else {
                Followup::Recover
            };
            row.set_unfinished(Phase::Interrupted, next, &reason);
            return Ok(StepError::Stopped);
        }
        if error.is_retried() {
            row.set_unfinished(Phase::Failed, Followup::Retry, &message);
        } else if !error.is_unknown() {
            row.await_resolve(Phase::Failed, &message);
        } else if spec.attempt == Attempt::AfterInterrupt {
            row.await_resolve(Phase::Interrupted, &message);
        } else {
            row.await_resolve(Phase::Unknown, &message);
        }
        Ok(self.control.fail(cx, row))
    }

    /// Stores an instance, and drops a reload that its action has made needless.
    async fn put(
        &self,
        cx: &Cx,
        row: &Instance,
        reload: Option<PendingHook>,
        mut unrecorded: Unrecorded,
    ) -> Result<(), StepError> {
        let stored = self.parts.journal.write(cx, |write| {
            self.record(write, row, &mut unrecorded);
            if let Some(reload) = &reload {
                self.parts.hooks.complete(write, reload);
            }
        });
        Ok(stored.await?)
    }

    /// Drops the record of an instance, and counts it as deleted unless it is a nested stack.
    pub(super) async fn remove(
        &self,
        cx: &Cx,
        row: &mut Instance,
        reason: &str,
        detail: Option<StepDetail>,
    ) -> Result<(), StepError> {
        let counts = !row.nested;
        let store_count = |write: &mut Write<'_>| {
            self.control.steps().note_change(write);
            if counts && self.control.is_resumable() {
                write.progress(|progress| progress.run_state.deleted += 1);
            }
        };
        remove_instance(
            cx,
            self.parts,
            row,
            reason,
            detail.filter(|_| counts),
            store_count,
        )
        .await?;
        if counts {
            self.control.count(&row.id.path, Action::Delete);
        }
        Ok(())
    }
}

/// What came before, for an action that has no result.
pub(super) fn resumed_attempt(row: &Instance) -> Attempt {
    match row.phase() {
        Phase::InProgress => Attempt::AfterCrash,
        _ => Attempt::AfterInterrupt,
    }
}

/// An interrupt's own message is about tasks and lines of Rust, which mean nothing in a stack.
pub(super) fn describe(interrupt: &Interrupt) -> &'static str {
    if interrupt.is_timeout() {
        "the run timed out"
    } else {
        "the run was interrupted"
    }
}

/// When the action times out, if all that it does is wait for signals.
fn signal_deadline(schema: &Schema, row: &Instance) -> Option<SystemTime> {
    let property = schema
        .signal_timeout_property()
        .filter(|_| !row.is_being_deleted())?;
    row.intent()?
        .began
        .time()
        .checked_add(seconds_in(row, property)?)
}
