//! `Local::Resource`: which script runs when.

mod props;
mod scripts;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stepclock::{Cx, Semaphore};

use self::props::{Action, Props};
use self::scripts::{Object, Scripts};
use super::runs::{Ending, Runs, Settled};
use super::verdict::Verdict;
use crate::command::keeper::Keeper;
use crate::resource::{
    Previous, Recovered, Resource, ResourceError, Schema, Site, Surroundings, Updated,
};
use crate::text::printable;

/// A plan asks about all resources at once.
const MAX_READERS: usize = 16;

pub(super) struct LocalResource {
    keeper: Keeper,
    readers: Semaphore,
}

#[derive(Deserialize, Serialize)]
pub(super) struct State {
    /// None if someone has declared the create done.
    state: Option<Object>,
}

impl From<Object> for State {
    fn from(state: Object) -> Self {
        Self { state: Some(state) }
    }
}

impl LocalResource {
    pub(super) fn new(keeper: Keeper) -> Self {
        Self {
            keeper,
            readers: Semaphore::new(MAX_READERS),
        }
    }

    fn scripts<'a>(&'a self, cx: &'a Cx, site: &'a Site, props: &'a Props) -> Scripts<'a> {
        Scripts {
            cx,
            site,
            keeper: &self.keeper,
            readers: &self.readers,
            props,
            previous_input: None,
        }
    }
}

impl Resource for LocalResource {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Props::schema()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let scripts = self.scripts(cx, site, &props);
        let attempt = || async { create(&scripts, settle(&scripts).await?).await };
        props.attempts().run(cx, attempt).await.map(State::from)
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        previous: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        let scripts = Scripts {
            previous_input: Some(&previous.props.input),
            ..self.scripts(cx, site, &props)
        };
        let stored = previous.state.state.as_ref();
        props.attempts().run(cx, || update(&scripts, stored)).await
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: Option<State>,
    ) -> Result<(), ResourceError> {
        match props.attempts().rejoin(cx, site).await? {
            Some(Verdict::Done(_)) => return Ok(()),
            Some(Verdict::Halt(error)) => return Err(error),
            Some(Verdict::Again(_)) | None => {}
        }
        let scripts = self.scripts(cx, site, &props);
        props
            .attempts()
            .run(cx, || delete(&scripts, state.as_ref()))
            .await
    }

    async fn recover(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Recovered<State>, ResourceError> {
        let Some(verdict) = props.attempts().rejoin(cx, site).await? else {
            return Ok(Recovered::Redo);
        };
        let stdout = match verdict.into_recovered()? {
            Recovered::Done(stdout) if !Runs::of(cx, site)?.is_cleanup() => stdout,
            Recovered::Done(_) | Recovered::Redo => return Ok(Recovered::Redo),
            Recovered::Unknown(reason) => return Ok(Recovered::Unknown(reason)),
        };
        let action = match site.previous_state::<State>()? {
            Some(_) => Action::Update,
            None => Action::Create,
        };
        let state = self
            .scripts(cx, site, &props)
            .new_state(action, stdout.as_deref())?;
        Ok(Recovered::Done(state.into()))
    }

    async fn drift(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: Option<State>,
    ) -> Result<Option<String>, ResourceError> {
        let Some(State { state: stored }) = state.filter(|_| props.has(Action::Read)) else {
            return Ok(None);
        };
        let scripts = self.scripts(cx, site, &props);
        let found = props
            .attempts()
            .run(cx, || scripts.read(stored.as_ref()))
            .await?;
        Ok(match (stored, found) {
            (_, None) => Some("it is gone".into()),
            (None, Some(_)) => Some("its state is not known".into()),
            (Some(stored), Some(found)) => difference(&scripts, &stored, &found)?,
        })
    }

    async fn surroundings(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<Surroundings>, ResourceError> {
        Ok(Some(
            props.surroundings.environment(cx, site).await?.surroundings,
        ))
    }
}

async fn settle<'a>(scripts: &Scripts<'a>) -> Result<Settled<'a>, ResourceError> {
    Runs::of(scripts.cx, scripts.site)?.settle().await
}

/// Makes the object, or finishes the one that an earlier attempt has left.
async fn create<'a>(
    scripts: &Scripts<'a>,
    mut settled: Settled<'a>,
) -> Result<Object, ResourceError> {
    let props = scripts.props;
    if settled.any_began
        && props.has(Action::Read)
        && let Some(found) = scripts.read(None).await?
    {
        if props.has(Action::Update) {
            return scripts.change(settled, Action::Update, Some(&found)).await;
        }
        match settled.latest {
            Ending::Succeeded => return Ok(found),
            _ if props.has(Action::Delete) => {
                scripts
                    .run(settled.for_cleanup(), Action::Delete, Some(&found))
                    .await?;
                settled = settle(scripts).await?;
            }
            Ending::Unknown => return Ok(found),
            Ending::Unfinished => {
                let reason =
                    "create has left an unfinished object, and there is no update or delete script";
                return Err(ResourceError::new(reason).needs_resolve());
            }
        }
    }
    scripts.change(settled, Action::Create, None).await
}

async fn update(
    scripts: &Scripts<'_>,
    stored: Option<&Object>,
) -> Result<Updated<State>, ResourceError> {
    let props = scripts.props;
    let settled = settle(scripts).await?;
    let mut current = stored.cloned();
    if props.has(Action::Read) {
        current = scripts.read(stored).await?;
        if current.is_none() {
            let scripts = Scripts {
                previous_input: None,
                ..*scripts
            };
            return Ok(Updated::InPlace(create(&scripts, settled).await?.into()));
        }
    }
    let drift = match (stored, &current) {
        (Some(stored), Some(found)) => difference(scripts, stored, found)?,
        _ => None,
    };
    let has_new_input = scripts.previous_input != Some(&props.input);
    let may_be_half_done = settled.any_began && props.has(Action::Update);
    if drift.is_none() && !has_new_input && !may_be_half_done {
        return Ok(Updated::InPlace(State { state: current }));
    }
    let state = scripts
        .change(settled, Action::Update, current.as_ref())
        .await?;
    Ok(Updated::InPlace(state.into()))
}

/// `state` is none if no create has succeeded.
async fn delete(scripts: &Scripts<'_>, state: Option<&State>) -> Result<(), ResourceError> {
    let settled = settle(scripts).await?;
    if !scripts.props.has(Action::Delete) || (state.is_none() && !settled.any_began) {
        return Ok(());
    }
    let stored = state.and_then(|it| it.state.as_ref());
    let mut current = stored.cloned();
    if scripts.props.has(Action::Read) {
        current = scripts.read(stored).await?;
        if current.is_none() && stored.is_some() && settled.any_began {
            // An update that found it gone may have made another.
            current = scripts.read(None).await?;
        }
        if current.is_none() {
            return Ok(());
        }
    }
    scripts
        .run(settled, Action::Delete, current.as_ref())
        .await?;
    Ok(())
}

/// Names the keys that differ. Their new values may be secrets that nothing masks yet.
///
/// With no `update` it is an error: only a person may decide to replace the object for that.
fn difference(
    scripts: &Scripts<'_>,
    stored: &Object,
    found: &Object,
) -> Result<Option<String>, ResourceError> {
    if stored == found {
        return Ok(None);
    }
    let keys = BTreeSet::from_iter(stored.keys().chain(found.keys()));
    let changed = keys
        .into_iter()
        .filter(|&key| stored.get(key) != found.get(key));
    let names = Vec::from_iter(changed.map(|key| printable(key))).join(", ");
    if !scripts.props.has(Action::Update) {
        return Err(ResourceError::new(format!(
            "its state differs in {names}, and there is no update script; put it right by hand, or use --replace {}",
            scripts.site.name()
        )));
    }
    Ok(Some(format!("its state differs in {names}")))
}
