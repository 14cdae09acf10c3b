//! One action of a type: store the intent, act, store the result.

use std::sync::Arc;

use serde_json::Value as Json;
use stepclock::{Cx, Interrupt};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Attempt, Recovered, ResourceError, Site, Updated, Value};
use stepclock_resources::sync::lock;

use super::desk::{Desk, Purpose};
use super::{Run, Setback, await_resolve};
use crate::instance::{Followup, Inputs, Instance, Intent, Placement};
use crate::removal::LEFT_OVER;
use crate::status::{Action, Phase};
use crate::store::HandleRow;
use crate::timestamp::Timestamp;

/// How to carry out an instance's intent.
pub(super) struct Brief<'a> {
    pub(super) driver: &'a Driver,
    pub(super) attempt: Attempt,
    /// Whether to ask what became of the action first, and then whether it may be redone.
    pub(super) recovery: Option<bool>,
    /// A handle to store with the intent.
    pub(super) opening: Option<HandleRow>,
    /// Where the instance is once the action has succeeded.
    pub(super) settles_at: Option<&'a Placement>,
}

impl<'a> Brief<'a> {
    pub(super) fn new(driver: &'a Driver, attempt: Attempt) -> Self {
        Self {
            driver,
            attempt,
            recovery: None,
            opening: None,
            settles_at: None,
        }
    }
}

/// How an action ended, when it did not fail. It is stored.
pub(super) enum Done {
    Finished(Box<Instance>),
    /// The type would not update in place.
    Declined,
    /// It could be redone, but something else is wanted by now.
    Abandoned(Attempt),
}

/// What the type answered.
enum Answer {
    State(Json),
    Deleted,
    Replace,
    Redo,
}

impl Run {
    pub(super) fn driver(&self, type_name: &str) -> Result<&Driver, String> {
        let driver = self.tenure.engine.types.driver(type_name);
        driver.ok_or_else(|| {
            format!("this program has no type {type_name:?}; use the one that made the resource")
        })
    }

    /// Gives an instance its intent. One that is `resumed` keeps its key.
    pub(super) fn intend(
        &self,
        cx: &Cx,
        row: &mut Instance,
        action: Action,
        inputs: Inputs,
        resumed: Option<Attempt>,
    ) -> Result<Attempt, Setback> {
        let earlier = row.intent.take();
        let is_retry = earlier.is_some() && row.status.action == action;
        let attempt = resumed.unwrap_or(if is_retry {
            Attempt::Retry
        } else {
            Attempt::First
        });
        let (key, began) = match (&earlier, resumed) {
            (Some(earlier), Some(_)) => (earlier.key.clone(), earlier.began),
            _ => (self.tenure.random_hex()?, Timestamp::now(cx)),
        };
        row.intent = Some(Intent {
            inputs,
            key,
            began,
            next: Followup::Recover,
            checkpoint: earlier.and_then(|earlier| earlier.checkpoint),
        });
        row.status.action = action;
        Ok(attempt)
    }

    /// Asks the type what became of an action that has no result.
    pub(super) async fn recover(
        self: &Arc<Self>,
        cx: &Cx,
        row: &Instance,
        may_redo: bool,
    ) -> Result<Done, Setback> {
        let driver = match self.driver(&row.type_name) {
            Ok(driver) => driver,
            Err(reason) => {
                return Err(self.fail(
                    cx,
                    &Instance {
                        reason,
                        ..row.clone()
                    },
                ));
            }
        };
        let brief = Brief {
            recovery: Some(may_redo),
            ..Brief::new(driver, resumption(row))
        };
        self.perform(cx, row.clone(), brief).await
    }

    /// Carries out the intent of `row`, once it has a turn.
    pub(super) async fn perform(
        self: &Arc<Self>,
        cx: &Cx,
        mut row: Instance,
        mut brief: Brief<'_>,
    ) -> Result<Done, Setback> {
        let (tenure, schema) = (&self.tenure, brief.driver.schema());
        let turns = (self.turns.as_ref()).filter(|_| !schema.only_waits() && !schema.is_pure());
        let _turn = match turns {
            Some(turns) => Some(turns.acquire(cx).await?),
            None => None,
        };
        self.may_start(cx)?;
        lock(&tenure.resolved).remove(&row.id);

        let pause = match schema.is_live() {
            true => Some(Box::pin(tenure.pause(cx, &row.id)).await?),
            false => None,
        };
        let before = lock(&tenure.ledger).get(&row.id).cloned();
        if let (Some(_), Some(before)) = (&pause, &before) {
            row.state.clone_from(&before.state);
        }
        lock(&tenure.wards.finished).remove(&row.id);
        if schema.is_stoppable() {
            lock(&tenure.wards.started).insert(row.id.clone());
        }
        // An action takes in the changes that were made before it began.
        let reload = tenure
            .reload_owed(&row)
            .filter(|_| brief.recovery.is_none());
        if let Some(intent) = row
            .intent
            .as_mut()
            .filter(|_| brief.attempt != Attempt::AfterCrash)
        {
            intent.began = Timestamp::now(cx);
        }
        let reason = match brief.attempt {
            Attempt::AfterCrash => "recovering after a crash",
            Attempt::AfterInterrupt => "recovering after an interrupt",
            _ => "",
        };
        row.fall_short(Phase::InProgress, Followup::Recover, reason.into());
        let opening = brief.opening.take();
        if !schema.is_pure() || opening.is_some() {
            tenure
                .put_with(cx, &row, |batch| {
                    if let Some(handle) = opening {
                        batch.opened.push(handle);
                        tenure.add_progress(batch);
                    }
                })
                .await?;
        }
        if let Some(interrupt) = cx.interrupt() {
            // The type was not called, so a new attempt leaves nothing to recover.
            let is_new = matches!(brief.attempt, Attempt::First | Attempt::Retry);
            let next = if is_new {
                Followup::Retry
            } else {
                Followup::Recover
            };
            row.fall_short(Phase::Interrupted, next, describe(&interrupt).into());
            tenure.put(cx, &row).await?;
            return Err(Setback::Stopped);
        }

        let (mut row, answer, stopped) = Box::pin(self.act(cx, row, &brief)).await;
        let done = match answer {
            Ok(Answer::Deleted) => {
                let is_left_over = lock(&self.census).is_left_over(&row.id);
                let reason = if is_left_over { LEFT_OVER } else { "" };
                (row.status.phase, row.reason) = (Phase::Complete, reason.into());
                tenure.remove(cx, &row, |_| {}).await?;
                lock(&tenure.wards.started).remove(&row.id);
                return Ok(Done::Finished(Box::new(row)));
            }
            Ok(Answer::State(state)) => {
                row.set_state(schema, state);
                row.complete();
                if let Some(placement) = brief.settles_at {
                    row.placement = placement.clone();
                }
                tenure
                    .put_with(cx, &row, |batch| {
                        if let Some(reload) = &reload {
                            lock(&tenure.books).settle(reload);
                            tenure.add_progress(batch);
                        }
                    })
                    .await?;
                self.count(&row);
                return Ok(Done::Finished(Box::new(row)));
            }
            Ok(Answer::Replace) => {
                let untouched = before.filter(|before| before.intent.is_none());
                let reason = "it has to be replaced".into();
                row.fall_short(Phase::Interrupted, Followup::Retry, reason);
                row = untouched.map_or(row, |before| Instance::clone(&before));
                Ok(Done::Declined)
            }
            Ok(Answer::Redo) => {
                let reason = "what is wanted has changed since".into();
                row.fall_short(Phase::Interrupted, Followup::Retry, reason);
                Ok(Done::Abandoned(brief.attempt))
            }
            // The error may be the store's. The intent stands, and the next run recovers it.
            Err(_) if tenure.is_aborted() && stopped.is_none() => return Err(Setback::Stopped),
            // The successor goes on with a wait as after a crash, so that its deadline stands.
            Err(_) if stopped.is_some() && tenure.is_leaving() && cx.interrupt().is_none() => {
                return Err(Setback::Stopped);
            }
            Err(error) => Err(self.record(cx, &mut row, &brief, &error, stopped)),
        };
        tenure.put(cx, &row).await?;
        done
    }

    /// Calls the type. Gives the instance with what the action stored meanwhile, the answer, and
    /// why the action was told to stop, if it was.
    async fn act(
        self: &Arc<Self>,
        cx: &Cx,
        row: Instance,
        brief: &Brief<'_>,
    ) -> (Instance, Result<Answer, ResourceError>, Option<String>) {
        let (tenure, schema) = (&self.tenure, brief.driver.schema());
        let desk = Desk::new(tenure, brief.driver, &row, Purpose::Action(self.clone()));
        let site = desk.site(cx, brief.attempt);
        let (mut answer, mut halt) = (None, None);
        let act = async {
            answer = Some(
                tenure
                    .notices
                    .follow(cx, &row.id.path, call(cx, &site, &row, brief))
                    .await,
            );
            Ok(())
        };
        let raced: stepclock::Result<()> = if schema.only_waits() {
            let watch = async {
                halt = Some(tenure.until_halted(cx).await?);
                Ok(())
            };
            cx.race(act, watch).await
        } else {
            act.await
        };
        let dropped = || raced.map_or_else(Into::into, |()| ResourceError::new("it was dropped"));
        let answer = answer.unwrap_or_else(|| Err(dropped()));
        let stopped = cx
            .interrupt()
            .map(|interrupt| describe(&interrupt).to_owned());
        let stopped = stopped.or(halt.map(|why| format!("stopped because {why}")));
        (desk.row(), answer, stopped)
    }

    /// Notes on the instance how its action fell short.
    fn record(
        &self,
        cx: &Cx,
        row: &mut Instance,
        brief: &Brief<'_>,
        error: &ResourceError,
        stopped: Option<String>,
    ) -> Setback {
        lock(&self.tenure.secrets).learn_instance(row);
        let message = self.tenure.masked(&error.to_string());
        if let Some(mut reason) = stopped {
            if error.interrupt().is_none() {
                reason = format!("{reason}: {message}");
            }
            let is_pure = brief.driver.schema().is_pure();
            let next = if is_pure {
                Followup::Retry
            } else {
                Followup::Recover
            };
            row.fall_short(Phase::Interrupted, next, reason);
            return Setback::Stopped;
        }
        match (error.is_retried(), error.is_unknown(), brief.attempt) {
            (true, ..) => row.fall_short(Phase::Failed, Followup::Retry, message),
            (_, false, _) => await_resolve(row, Phase::Failed, &message),
            (_, _, Attempt::AfterInterrupt) => await_resolve(row, Phase::Interrupted, &message),
            _ => await_resolve(row, Phase::Unknown, &message),
        }
        self.fail(cx, row)
    }

    fn count(&self, row: &Instance) {
        if lock(&self.changed).insert(row.id.path.clone()) {
            let mut tally = lock(&self.tally);
            match row.status.action {
                Action::Create => tally.created += 1,
                _ => tally.updated += 1,
            }
        }
    }
}

/// What came before, for an action that has no result.
pub(super) fn resumption(row: &Instance) -> Attempt {
    match row.status.phase {
        Phase::InProgress => Attempt::AfterCrash,
        _ => Attempt::AfterInterrupt,
    }
}

/// An interrupt's own message is about tasks and lines of Rust, which mean nothing in a stack.
pub(super) fn describe(interrupt: &Interrupt) -> &'static str {
    match interrupt.is_timeout() {
        true => "the run timed out",
        false => "the run was interrupted",
    }
}

async fn call(
    cx: &Cx,
    site: &Site,
    row: &Instance,
    brief: &Brief<'_>,
) -> Result<Answer, ResourceError> {
    let (driver, state) = (brief.driver, row.state.as_ref().map(Value::reveal));
    let inputs = row
        .latest_inputs()
        .ok_or_else(|| ResourceError::new("it has no properties"));
    let props = &inputs?.props;
    if let Some(may_redo) = brief.recovery {
        match driver.recover(cx, site, props).await? {
            Recovered::Done(state) => return Ok(Answer::State(state)),
            Recovered::Redo if may_redo => {}
            Recovered::Redo => return Ok(Answer::Redo),
            Recovered::Unknown(reason) => return Err(ResourceError::unknown(reason)),
            _ => {
                return Err(ResourceError::unknown(
                    "the type's answer is not understood",
                ));
            }
        }
    }
    match (row.status.action, &row.applied, state) {
        (Action::Delete, _, state) => driver
            .delete(cx, site, props, state)
            .await
            .map(|()| Answer::Deleted),
        (_, Some(old), Some(state)) => {
            let fingerprint = old.fingerprint.clone();
            match driver
                .update(cx, site, props, &old.props, state, fingerprint)
                .await?
            {
                Updated::InPlace(state) => Ok(Answer::State(state)),
                _ => Ok(Answer::Replace),
            }
        }
        _ => driver.create(cx, site, props).await.map(Answer::State),
    }
}
