//! The one way to call a resource type.
//!
//! [`Caller`] makes the calls that may change something, each with a [`CallContext`] that stores
//! what the type reports. [`Queries`] makes those that only look, so a plan can use it too.

mod context;
mod notes;
mod queries;
mod sites;
mod step_error;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use stepclock::Cx;
use stepclock_resources::resource::host::{Driver, SeededBytes};
use stepclock_resources::resource::{
    Attempt, Recovered, ResourceError, Schema, Seconds, Site, Types, Updated, Value,
};

pub(crate) use self::context::{CallContext, Effects, Purpose};
pub(crate) use self::notes::NoteTracker;
pub(crate) use self::queries::Queries;
pub(crate) use self::sites::Sites;
pub(crate) use self::step_error::{StepError, first_error, step_group};
use crate::error::Error;
use crate::journal::{Journal, NotStored};
use crate::state::{Action, Instance};

/// Calls the types of a held stack's instances.
pub(crate) struct Caller {
    types: Types,
    queries: Queries,
    journal: Arc<Journal>,
    effects: Arc<dyn Effects>,
    /// None takes randomness from the system.
    seeded: Option<SeededBytes>,
    /// Whether this process stays once the stack is up.
    stays: bool,
}

/// Whether a call first asks the type what became of an earlier one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recovery {
    None,
    /// It asks, and runs the action again if the type says so.
    AskAndRedo,
    /// It asks, and leaves it at that.
    AskOnly,
}

/// What a type answered to an action.
pub(crate) enum Answer {
    State(Json),
    Deleted,
    /// It will not update in place.
    Replace,
    /// The action may be run again, and has not been.
    Redo,
}

impl Caller {
    pub(crate) fn new(
        types: Types,
        queries: Queries,
        journal: Arc<Journal>,
        effects: Arc<dyn Effects>,
        seeded: Option<SeededBytes>,
        stays: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            types,
            queries,
            journal,
            effects,
            seeded,
            stays,
        })
    }

    pub(crate) fn types(&self) -> &Types {
        &self.types
    }

    pub(crate) fn queries(&self) -> &Queries {
        &self.queries
    }

    /// The driver of a type, or a reason that says there is none.
    pub(crate) fn driver(&self, type_name: &str) -> Result<&Driver, String> {
        let driver = self.types.driver(type_name);
        driver.ok_or_else(|| no_such_type(type_name))
    }

    pub(crate) fn is_live(&self, row: &Instance) -> bool {
        schema_of(&self.types, row).is_some_and(Schema::is_live)
    }

    pub(crate) fn is_stoppable(&self, row: &Instance) -> bool {
        schema_of(&self.types, row).is_some_and(Schema::is_stoppable)
    }

    /// A new key, id or token. Having no randomness is a fault of the journal.
    pub(crate) fn random_hex(&self) -> Result<String, NotStored> {
        let mut bytes = [0; 16];
        let filled = self.fill_random(&mut bytes);
        filled.map_err(|error| self.journal.abort(Error::Refused(error.to_string())))?;
        Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError> {
        match &self.seeded {
            Some(seeded) => seeded.fill(bytes),
            None => getrandom::fill(bytes)
                .map_err(|error| ResourceError::new(format!("cannot get randomness: {error}")))?,
        }
        Ok(())
    }

    /// Carries out the intent of the context's instance.
    pub(crate) async fn act(
        &self,
        cx: &Cx,
        context: &Arc<CallContext>,
        attempt: Attempt,
        recovery: Recovery,
    ) -> Result<Answer, ResourceError> {
        let row = context.instance();
        let site = context.site(cx, attempt);
        let call = act(cx, context.driver(), &site, &row, recovery);
        self.queries.notes().track(cx, &row.id.path, call).await
    }

    /// Supervises the context's instance, until that ends or is interrupted.
    pub(crate) async fn supervise(
        &self,
        cx: &Cx,
        context: &Arc<CallContext>,
    ) -> Result<(), ResourceError> {
        let row = context.instance();
        let (Some(inputs), Some(state)) = (row.latest_inputs(), &row.state) else {
            return Ok(());
        };
        let site = context.site(cx, Attempt::First);
        let call = context
            .driver()
            .supervise(cx, &site, &inputs.props, state.reveal());
        self.queries.notes().track(cx, &row.id.path, call).await
    }

    pub(crate) async fn stop(
        self: &Arc<Self>,
        cx: &Cx,
        row: &Instance,
    ) -> Result<(), ResourceError> {
        let Some((driver, inputs)) = self.types.driver(&row.type_name).zip(row.latest_inputs())
        else {
            return Ok(());
        };
        let site = CallContext::new(self, driver, row, Purpose::Other).site(cx, Attempt::First);
        let call = driver.stop(cx, &site, &inputs.props);
        self.queries.notes().track(cx, &row.id.path, call).await
    }

    /// Says whether something that the instance watches has changed, or else that it watches nothing.
    pub(crate) async fn watch(&self, cx: &Cx, row: &Instance) -> Result<bool, ResourceError> {
        let Some((driver, inputs)) = self.types.driver(&row.type_name).zip(row.latest_inputs())
        else {
            return Ok(false);
        };
        let site = self.queries.site(cx, row);
        let watched = driver.watch(cx, &site, &inputs.props).await;
        if let (Err(error), None) = (&watched, cx.interrupt()) {
            site.log(
                cx,
                format!("stepclock: its files are no longer watched: {error}"),
            )
            .await?;
        }
        watched
    }

    pub(crate) async fn after_change(
        self: &Arc<Self>,
        cx: &Cx,
        row: &Instance,
    ) -> Result<(), ResourceError> {
        let Some((driver, inputs)) = self.types.driver(&row.type_name).zip(row.latest_inputs())
        else {
            return Ok(());
        };
        let site = CallContext::new(self, driver, row, Purpose::Other).site(cx, Attempt::First);
        let call = driver.after_change(cx, &site, &inputs.props);
        self.queries.notes().track(cx, &row.id.path, call).await
    }

    pub(crate) async fn reload(
        self: &Arc<Self>,
        cx: &Cx,
        row: &Instance,
    ) -> Result<(), ResourceError> {
        let driver = self.types.driver(&row.type_name);
        let (Some(driver), Some(inputs), Some(state)) = (driver, &row.applied, &row.state) else {
            return Ok(());
        };
        let context = CallContext::new(self, driver, row, Purpose::Supervision);
        let site = context.site(cx, Attempt::First);
        let call = driver.reload(cx, &site, &inputs.props, state.reveal());
        self.queries.notes().track(cx, &row.id.path, call).await
    }
}

/// The schema of an instance, unless it is a nested stack or this program lacks its type.
pub(crate) fn schema_of<'a>(types: &'a Types, row: &Instance) -> Option<&'a Schema> {
    types.schema(&row.type_name).filter(|_| !row.nested)
}

/// The duration that a property had in the instance's latest action.
pub(crate) fn seconds_in(row: &Instance, property: &str) -> Option<Duration> {
    let value = row.latest_inputs()?.props.get(property)?;
    serde_json::from_value(value.reveal())
        .ok()
        .map(|Seconds(duration)| duration)
}

pub(crate) fn no_such_type(type_name: &str) -> String {
    format!("this program has no type {type_name:?}; use the one that made the resource")
}

async fn act(
    cx: &Cx,
    driver: &Driver,
    site: &Site,
    row: &Instance,
    recovery: Recovery,
) -> Result<Answer, ResourceError> {
    let Some(inputs) = row.latest_inputs() else {
        return Err(ResourceError::new("it has no properties"));
    };
    let props = &inputs.props;
    if recovery != Recovery::None {
        match driver.recover(cx, site, props).await? {
            Recovered::Done(state) => return Ok(Answer::State(state)),
            Recovered::Redo if recovery == Recovery::AskAndRedo => {}
            Recovered::Redo => return Ok(Answer::Redo),
            Recovered::Unknown(reason) => return Err(ResourceError::unknown(reason)),
            _ => {
                return Err(ResourceError::unknown(
                    "the type's answer is not understood",
                ));
            }
        }
    }
    let state = row.state.as_ref().map(Value::reveal);
    match (row.status().action, &row.applied, state) {
        (Action::Delete, _, state) => {
            driver.delete(cx, site, props, state).await?;
            Ok(Answer::Deleted)
        }
        (_, Some(old), Some(state)) => {
            let fingerprint = old.fingerprint.clone();
            let update = driver.update(cx, site, props, &old.props, state, fingerprint);
            match update.await? {
                Updated::InPlace(state) => Ok(Answer::State(state)),
                _ => Ok(Answer::Replace),
            }
        }
        _ => driver.create(cx, site, props).await.map(Answer::State),
    }
}
