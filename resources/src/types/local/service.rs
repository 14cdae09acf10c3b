//! `Local::Service`.
//!
//! [`policy`] says when a service is started, given up and reloaded, and [`kept`] does that to a
//! real process.

mod kept;
mod policy;
mod props;
mod started;

use serde::{Deserialize, Serialize};
use stepclock::Cx;

use self::kept::Kept;
use self::policy::{Process, Restarts};
use self::props::Props;
use self::started::Started;
use super::inputs;
use crate::command::keeper::Keeper;
use crate::resource::{Previous, Recovered, Resource, ResourceError, Schema, Site, Updated};

pub(super) struct LocalService {
    keeper: Keeper,
    started: Started,
}

impl LocalService {
    pub(super) fn new(keeper: Keeper) -> Self {
        Self {
            keeper,
            started: Started::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(super) struct State {
    /// The number of the latest start that became ready, from 1.
    start: u64,
    pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    restarts: Option<Restarts>,
}

impl Resource for LocalService {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Props::schema()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let mut kept = Kept::find(cx, site, self, &props).await?;
        let started = policy::start(cx, &mut kept, &props.policy).await;
        kept.release(started)
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Option<State>,
    ) -> Result<(), ResourceError> {
        self.stop(cx, site, props).await
    }

    /// A start first stops whatever the one before it left.
    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<State>, ResourceError> {
        Ok(Recovered::Redo)
    }

    /// A service that signals has to start again for a new handle.
    async fn fingerprint(
        &self,
        _: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<String>, ResourceError> {
        let mailbox = props.signal.and_then(|to| site.mailbox(&to.handle).ok());
        let digest =
            mailbox.map(|mailbox| inputs::digest(site.stack_folder(), &[], mailbox.token()));
        Ok(digest.transpose()?)
    }

    async fn drift(
        &self,
        cx: &Cx,
        site: &Site,
        _: Props,
        state: Option<State>,
    ) -> Result<Option<String>, ResourceError> {
        Ok(match state {
            Some(state) if !kept::is_running(cx, site, state).await? => {
                Some("it is not running".into())
            }
            _ => None,
        })
    }

    async fn supervise(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: State,
    ) -> Result<(), ResourceError> {
        let mut kept = Kept::find(cx, site, self, &props).await?;
        let ended = policy::supervise(cx, site, &mut kept, &props.policy, state).await;
        kept.release(ended)
    }

    async fn stop(&self, cx: &Cx, site: &Site, props: Props) -> Result<(), ResourceError> {
        Kept::find(cx, site, self, &props).await?.stop(cx).await
    }

    async fn reload(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: State,
    ) -> Result<(), ResourceError> {
        let mut kept = Kept::find(cx, site, self, &props).await?;
        let reloaded = policy::reload(cx, site, &mut kept, &props.policy, state).await;
        kept.release(reloaded)
    }
}
