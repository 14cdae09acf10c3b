//! Answers the host's calls. One `apply` starts several processes, and only the last applies.

mod listening;

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_executor::Executor;
use prost::Message;
use stepclock::{TaskRunner, Watch};
use stepclock_resources::wait::Token;

use self::listening::Listening;
use crate::inbox::Inbox;
use crate::object::Object;
use crate::protocol::{
    ApplyResponse, AttributePath, ChangeRequest, ConfigureRequest, Diagnostic, PlanResponse,
    PrepareRequest, ResourceRequest, Schema, SchemaResponse, UpgradeRequest, ValueResponse,
    Verdict,
};
use crate::settings::{self, Settings};
use crate::wait::run::{Context, run};
use crate::wait::{self, Past, Wait};
use crate::{handle, lock, progress};

pub(crate) enum CallError {
    NoSuchMethod,
    Malformed,
}

impl From<prost::DecodeError> for CallError {
    fn from(_: prost::DecodeError) -> Self {
        Self::Malformed
    }
}

pub(crate) struct Provider {
    inbox: Inbox,
    listening: Listening,
    /// The waits in the state that have failed. The host taints one whose create fails, and makes
    /// its successor with no prior state, so this is how the successes come to that.
    failed: Mutex<Vec<Past>>,
    /// The waits that this apply has destroyed, and that have no successor yet.
    destroyed: Mutex<Vec<Past>>,
    stop: Watch<()>,
}

fn schemas() -> BTreeMap<String, Schema> {
    BTreeMap::from([
        (handle::TYPE.to_owned(), handle::schema()),
        (wait::TYPE.to_owned(), wait::schema()),
    ])
}

fn verdict(result: Result<(), Diagnostic>) -> Vec<u8> {
    Verdict {
        diagnostics: Vec::from_iter(result.err()),
    }
    .encode_to_vec()
}

fn value_response(result: Result<Option<Object>, Diagnostic>) -> Vec<u8> {
    let value = result.as_ref().ok().map(|it| Object::encode(it.as_ref()));
    ValueResponse {
        value,
        diagnostics: Vec::from_iter(result.err()),
    }
    .encode_to_vec()
}

impl Provider {
    pub(crate) fn new(executor: &Arc<Executor<'static>>) -> Self {
        let data = env::var_os("TF_DATA_DIR").filter(|it| !it.is_empty());
        let inbox = Inbox::new(
            data.map_or(".terraform".into(), PathBuf::from)
                .join("stepclock"),
        );
        Self {
            listening: Listening::new(executor, &inbox),
            inbox,
            failed: Mutex::default(),
            destroyed: Mutex::default(),
            stop: Watch::empty(),
        }
    }

    /// Is called once the host has gone.
    pub(crate) fn finish(&self) -> Result<(), String> {
        let save = || {
            for past in lock(&self.destroyed).iter() {
                self.inbox.keep(past.token(), past.successes_to_keep())?;
            }
            self.inbox.save()
        };
        save().map_err(|error| format!("cannot save the signals that no wait has used: {error}"))
    }

    pub(crate) async fn call(&self, method: &str, request: &[u8]) -> Result<Vec<u8>, CallError> {
        Ok(match method {
            "GetSchema" => SchemaResponse {
                provider: Some(settings::schema()),
                resources: schemas(),
            }
            .encode_to_vec(),
            "PrepareProviderConfig" => {
                let config = Object::decode(PrepareRequest::decode(request)?.config.as_ref());
                value_response(config.and_then(|config| {
                    config
                        .iter()
                        .try_for_each(settings::validate)
                        .map(|()| config)
                }))
            }
            "Configure" => verdict(self.configure(&ConfigureRequest::decode(request)?)),
            "ValidateResourceTypeConfig" => verdict(validate(&ResourceRequest::decode(request)?)),
            "UpgradeResourceState" => {
                value_response(self.upgrade(UpgradeRequest::decode(request)?).map(Some))
            }
            "ReadResource" => value_response(Object::decode(
                ResourceRequest::decode(request)?.value.as_ref(),
            )),
            "PlanResourceChange" => {
                let planned = self.plan(&ChangeRequest::decode(request)?);
                planned
                    .unwrap_or_else(|error| PlanResponse {
                        diagnostics: vec![error],
                        ..PlanResponse::default()
                    })
                    .encode_to_vec()
            }
            "ApplyResourceChange" => {
                let request = ChangeRequest::decode(request)?;
                let applied = self.apply(&request).await;
                applied
                    .unwrap_or_else(|error| ApplyResponse {
                        state: request.prior,
                        diagnostics: vec![error],
                    })
                    .encode_to_vec()
            }
            "ImportResourceState" => {
                let error = Diagnostic::error(
                    "Cannot import",
                    "A handle and a wait exist only in the state.",
                );
                value_response(Err(error))
            }
            "Stop" => {
                self.stop.set(());
                Vec::new()
            }
            "GetResourceIdentitySchemas" | "GetFunctions" => Vec::new(),
            _ => return Err(CallError::NoSuchMethod),
        })
    }

    fn configure(&self, request: &ConfigureRequest) -> Result<(), Diagnostic> {
        let config = Object::decode(request.config.as_ref())?.unwrap_or_default();
        if let Some(settings) = Settings::read(&config)? {
            self.listening.configure(settings);
        }
        Ok(())
    }

    fn upgrade(&self, request: UpgradeRequest) -> Result<Object, Diagnostic> {
        let Some(schema) = schemas()
            .remove(&request.type_name)
            .filter(|_| request.version == 0)
        else {
            return Err(Diagnostic::error(
                "Unknown state",
                "A later version of the provider has written this resource; upgrade it.",
            ));
        };
        let state = Object::from_stored(&request.raw_state.unwrap_or_default().json, &schema)?;
        lock(&self.failed).extend(Past::read(&state).filter(|past| !past.is_complete));
        Ok(state)
    }

    fn plan(&self, request: &ChangeRequest) -> Result<PlanResponse, Diagnostic> {
        let prior = Object::decode(request.prior.as_ref())?;
        let (planned, replacing) = match Object::decode(request.next.as_ref())? {
            None => (None, Vec::new()),
            Some(_) if request.type_name == handle::TYPE => (
                Some(handle::plan(
                    prior.as_ref(),
                    self.listening.settings().as_ref(),
                )),
                Vec::new(),
            ),
            Some(proposed) => wait::plan(prior.as_ref(), proposed)
                .map(|(planned, replacing)| (Some(planned), replacing))?,
        };
        Ok(PlanResponse {
            planned: Some(Object::encode(planned.as_ref())),
            requires_replace: replacing.into_iter().map(AttributePath::of).collect(),
            diagnostics: Vec::new(),
        })
    }

    /// After an error the state stays as it was.
    async fn apply(&self, request: &ChangeRequest) -> Result<ApplyResponse, Diagnostic> {
        let prior = Object::decode(request.prior.as_ref())?;
        let is_handle = request.type_name == handle::TYPE;
        let (state, diagnostic) = match Object::decode(request.next.as_ref())? {
            Some(planned) if is_handle && planned.is_known() => (Some(planned), None),
            Some(_) if is_handle => self.create_handle().await?,
            Some(planned) => self.apply_wait(prior.as_ref(), planned).await?,
            None => {
                if let Some(token) = prior.as_ref().filter(|_| is_handle).and_then(handle::token) {
                    lock(&self.destroyed).retain(|past| *past.token() != token);
                    self.inbox.close(&token).map_err(|error| {
                        Diagnostic::error("Cannot remove the saved signals", error.to_string())
                    })?;
                }
                lock(&self.destroyed)
                    .extend(prior.as_ref().filter(|_| !is_handle).and_then(Past::read));
                (None, None)
            }
        };
        Ok(ApplyResponse {
            state: Some(Object::encode(state.as_ref())),
            diagnostics: Vec::from_iter(diagnostic),
        })
    }

    async fn create_handle(&self) -> Result<(Option<Object>, Option<Diagnostic>), Diagnostic> {
        let (settings, warning) = self.listening.require().await?;
        let token = Token::random()
            .map_err(|error| Diagnostic::error("Cannot make a handle", error.to_string()))?;
        self.inbox.open(&token);
        Ok((Some(handle::state(&settings, &token)), warning))
    }

    async fn apply_wait(
        &self,
        prior: Option<&Object>,
        planned: Object,
    ) -> Result<(Option<Object>, Option<Diagnostic>), Diagnostic> {
        let wait = Wait::read(&planned)?
            .ok_or_else(|| Diagnostic::error("Cannot wait", "A setting is still not known."))?;
        lock(&self.destroyed).retain(|past| !past.is_retried_by(&wait));
        let work = match prior {
            Some(prior) => wait.work_after(Past::read(prior).as_ref()),
            None => wait.work_after(
                lock(&self.failed)
                    .iter()
                    .find(|past| past.is_retried_by(&wait)),
            ),
        };
        if work.has_to_wait()
            && let Err(error) = self.listening.require().await
        {
            // What was carried over from a tainted wait must not go with that.
            return Ok((Some(work.left_undone(planned)), Some(error)));
        }
        let context = Context {
            inbox: &self.inbox,
            stop: &self.stop,
            tell: &progress::tell,
        };
        let ran = TaskRunner::new(async |cx| {
            stepclock::ok(run(cx, &context, planned, &wait, work).await)
        })
        .await;
        let (state, diagnostic) =
            ran.map_err(|_| Diagnostic::error("Cannot wait", "The wait was dropped."))?;
        Ok((Some(state), diagnostic))
    }
}

fn validate(request: &ResourceRequest) -> Result<(), Diagnostic> {
    match Object::decode(request.value.as_ref())? {
        Some(config) if request.type_name == wait::TYPE => Wait::read(&config).map(drop),
        _ => Ok(()),
    }
}
