//! A type of resource, with its Rust types erased.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_lite::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use stepclock::Cx;

use super::BoxFuture;
use crate::resource::{
    Map, Previous, ProcessInfo, Recovered, Resource, ResourceError, Schema, Site, Surroundings,
    Updated, panic,
};

/// Calls a [`Resource`] with coerced properties and stored state. A panic becomes an error.
#[derive(Clone)]
pub struct Driver(Arc<(Schema, Box<dyn Erased>)>);

impl Driver {
    pub(in crate::resource) fn new(resource: impl Resource) -> Self {
        Self(Arc::new((resource.schema(), Box::new(resource))))
    }

    /// See [`Resource::schema`].
    pub fn schema(&self) -> &Schema {
        &self.0.0
    }

    /// The state to store for a create that `resolve --done` settles: `{}` or null, if the type's
    /// `State` can be deserialized from one of them.
    pub fn blank_state(&self) -> Option<Json> {
        let blanks = [Json::Object(Default::default()), Json::Null];
        blanks
            .into_iter()
            .find(|blank| panic::catch(|| self.0.1.reads(blank)) == Ok(true))
    }

    /// See [`Resource::create`].
    pub fn create<'a>(&'a self, cx: &'a Cx, site: &'a Site, props: &'a Map) -> BoxFuture<'a, Json> {
        self.0.1.create(Call { cx, site, props })
    }

    /// See [`Resource::update`]. The last three arguments make the [`Previous`].
    pub fn update<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
        old_props: &'a Map,
        state: Json,
        fingerprint: Option<String>,
    ) -> BoxFuture<'a, Updated<Json>> {
        let previous = Previous {
            props: old_props,
            state,
            fingerprint,
        };
        self.0.1.update(Call { cx, site, props }, previous)
    }

    /// See [`Resource::delete`].
    pub fn delete<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
        state: Option<Json>,
    ) -> BoxFuture<'a, ()> {
        self.0.1.delete(Call { cx, site, props }, state)
    }

    /// See [`Resource::recover`].
    pub fn recover<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
    ) -> BoxFuture<'a, Recovered<Json>> {
        self.0.1.recover(Call { cx, site, props })
    }

    /// See [`Resource::fingerprint`].
    pub fn fingerprint<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
    ) -> BoxFuture<'a, Option<String>> {
        self.0.1.fingerprint(Call { cx, site, props })
    }

    /// See [`Resource::input_digest`].
    pub fn input_digest<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
    ) -> BoxFuture<'a, Option<String>> {
        self.0.1.input_digest(Call { cx, site, props })
    }

    /// See [`Resource::drift`].
    pub fn drift<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
        state: Option<Json>,
    ) -> BoxFuture<'a, Option<String>> {
        self.0.1.drift(Call { cx, site, props }, state)
    }

    /// Whether the type is live, and [`Resource::stays_live`] says so of this state.
    pub fn stays_live(&self, state: Json) -> bool {
        self.schema().is_live() && panic::catch(|| self.0.1.stays_live(state)).unwrap_or(true)
    }

    /// See [`Resource::supervise`].
    pub fn supervise<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
        state: Json,
    ) -> BoxFuture<'a, ()> {
        self.0.1.supervise(Call { cx, site, props }, state)
    }

    /// See [`Resource::stop`].
    pub fn stop<'a>(&'a self, cx: &'a Cx, site: &'a Site, props: &'a Map) -> BoxFuture<'a, ()> {
        self.0.1.stop(Call { cx, site, props })
    }

    /// See [`Resource::after_change`].
    pub fn after_change<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
    ) -> BoxFuture<'a, ()> {
        self.0.1.after_change(Call { cx, site, props })
    }

    /// See [`Resource::reload`].
    pub fn reload<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
        state: Json,
    ) -> BoxFuture<'a, ()> {
        self.0.1.reload(Call { cx, site, props }, state)
    }

    /// See [`Resource::watch`].
    pub fn watch<'a>(&'a self, cx: &'a Cx, site: &'a Site, props: &'a Map) -> BoxFuture<'a, bool> {
        self.0.1.watch(Call { cx, site, props })
    }

    /// See [`Resource::process_info`]. It blocks.
    pub fn process_info(&self, site: &Site, state: Option<Json>) -> ProcessInfo {
        panic::catch(|| self.0.1.process_info(site, state)).unwrap_or_default()
    }

    /// See [`Resource::surroundings`].
    pub fn surroundings<'a>(
        &'a self,
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Map,
    ) -> BoxFuture<'a, Option<Surroundings>> {
        self.0.1.surroundings(Call { cx, site, props })
    }
}

impl fmt::Debug for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Driver").field(self.schema()).finish()
    }
}

struct Call<'a> {
    cx: &'a Cx,
    site: &'a Site,
    props: &'a Map,
}

trait Erased: Send + Sync {
    fn reads(&self, state: &Json) -> bool;
    fn create<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Json>;
    fn update<'a>(
        &'a self,
        call: Call<'a>,
        _: Previous<&'a Map, Json>,
    ) -> BoxFuture<'a, Updated<Json>>;
    fn delete<'a>(&'a self, call: Call<'a>, state: Option<Json>) -> BoxFuture<'a, ()>;
    fn recover<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Recovered<Json>>;
    fn fingerprint<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Option<String>>;
    fn input_digest<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Option<String>>;
    fn drift<'a>(&'a self, call: Call<'a>, state: Option<Json>) -> BoxFuture<'a, Option<String>>;
    fn stays_live(&self, state: Json) -> bool;
    fn supervise<'a>(&'a self, call: Call<'a>, state: Json) -> BoxFuture<'a, ()>;
    fn stop<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, ()>;
    fn after_change<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, ()>;
    fn reload<'a>(&'a self, call: Call<'a>, state: Json) -> BoxFuture<'a, ()>;
    fn watch<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, bool>;
    fn process_info(&self, site: &Site, state: Option<Json>) -> ProcessInfo;
    fn surroundings<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Option<Surroundings>>;
}

impl<R: Resource> Erased for R {
    fn reads(&self, state: &Json) -> bool {
        restored::<R::State>(state.clone()).is_ok()
    }

    fn create<'a>(&'a self, Call { cx, site, props }: Call<'a>) -> BoxFuture<'a, Json> {
        guarded(async move { stored(self.create(cx, site, typed(props)?).await?) })
    }

    fn update<'a>(
        &'a self,
        Call { cx, site, props }: Call<'a>,
        previous: Previous<&'a Map, Json>,
    ) -> BoxFuture<'a, Updated<Json>> {
        guarded(async move {
            let previous = Previous {
                props: typed(previous.props)?,
                state: restored(previous.state)?,
                fingerprint: previous.fingerprint,
            };
            match self.update(cx, site, typed(props)?, previous).await? {
                Updated::InPlace(state) => stored(state).map(Updated::InPlace),
                Updated::Replace => Ok(Updated::Replace),
            }
        })
    }

    fn delete<'a>(&'a self, call: Call<'a>, state: Option<Json>) -> BoxFuture<'a, ()> {
        guarded(async move {
            let (props, state) = (typed(call.props)?, state.map(restored).transpose()?);
            self.delete(call.cx, call.site, props, state).await
        })
    }

    fn recover<'a>(&'a self, Call { cx, site, props }: Call<'a>) -> BoxFuture<'a, Recovered<Json>> {
        guarded(async move {
            match self.recover(cx, site, typed(props)?).await? {
                Recovered::Done(state) => stored(state).map(Recovered::Done),
                Recovered::Redo => Ok(Recovered::Redo),
                Recovered::Unknown(reason) => Ok(Recovered::Unknown(reason)),
            }
        })
    }

    fn fingerprint<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Option<String>> {
        guarded(async move {
            let props = typed(call.props)?;
            self.fingerprint(call.cx, call.site, props).await
        })
    }

    fn input_digest<'a>(&'a self, call: Call<'a>) -> BoxFuture<'a, Option<String>> {
        guarded(async move {
            let props = typed(call.props)?;
            self.input_digest(call.cx, call.site, props).await
        })
    }

    fn drift<'a>(&'a self, call: Call<'a>, state: Option<Json>) -> BoxFuture<'a, Option<String>> {
        guarded(async move {
            let (props, state) = (typed(call.props)?, state.map(restored).transpose()?);
            self.drift(call.cx, call.site, props, state).await
        })
    }

    /// A state that cannot be read is left to `supervise`, which can say so.
    fn stays_live(&self, state: Json) -> bool {
        restored(state).map_or(true, |state| self.stays_live(&state))
    }

    fn supervise<'a>(
        &'a self,
        Call { cx, site, props }: Call<'a>,
        state: Json,
    ) -> BoxFuture<'a, ()> {
        guarded(async move {
            self.supervise(cx, site, typed(props)?, restored(state)?)
                .await
        })
    }

    fn stop<'a>(&'a self, Call { cx, site, props }: Call<'a>) -> BoxFuture<'a, ()> {
        guarded(async move { self.stop(cx, site, typed(props)?).await })
    }

    fn after_change<'a>(&'a self, Call { cx, site, props }: Call<'a>) -> BoxFuture<'a, ()> {
        guarded(async move { self.after_change(cx, site, typed(props)?).await })
    }

    fn reload<'a>(&'a self, Call { cx, site, props }: Call<'a>, state: Json) -> BoxFuture<'a, ()> {
        guarded(async move { self.reload(cx, site, typed(props)?, restored(state)?).await })
    }

    fn watch<'a>(&'a self, Call { cx, site, props }: Call<'a>) -> BoxFuture<'a, bool> {
        guarded(async move { self.watch(cx, site, typed(props)?).await })
    }

    fn process_info(&self, site: &Site, state: Option<Json>) -> ProcessInfo {
        self.process_info(site, state.and_then(|state| restored(state).ok()))
    }

    fn surroundings<'a>(
        &'a self,
        Call { cx, site, props }: Call<'a>,
    ) -> BoxFuture<'a, Option<Surroundings>> {
        guarded(async move { self.surroundings(cx, site, typed(props)?).await })
    }
}

fn guarded<'a, T>(
    action: impl Future<Output = Result<T, ResourceError>> + Send + 'a,
) -> BoxFuture<'a, T> {
    Box::pin(async {
        let ended = AssertUnwindSafe(action).catch_unwind().await;
        ended.unwrap_or_else(|payload| Err(ResourceError::new(panic::describe(&*payload))))
    })
}

pub(in crate::resource) fn typed<P: DeserializeOwned>(props: &Map) -> Result<P, ResourceError> {
    let json = props.iter().map(|(name, value)| (name, value.reveal()));
    serde_json::from_value(json.collect()).map_err(|error| {
        ResourceError::new(format!("the type cannot read its properties: {error}"))
    })
}

pub(in crate::resource) fn restored<S: DeserializeOwned>(state: Json) -> Result<S, ResourceError> {
    serde_json::from_value(state)
        .map_err(|error| ResourceError::new(format!("the type cannot read its state: {error}")))
}

/// The action has taken effect by now, so running it again is for a person to decide.
pub(in crate::resource) fn stored(state: impl Serialize) -> Result<Json, ResourceError> {
    serde_json::to_value(state).map_err(|error| {
        ResourceError::new(format!("the type's state cannot be stored: {error}")).needs_resolve()
    })
}
