//! `Local::Service`.
//!
//! [`policy`] says when a service is started, given up and reloaded, and [`kept`] does that to a
//! real process. [`watch`] notices changes of its files.

mod kept;
mod liveness;
mod policy;
mod props;
mod started;
mod starts;
mod state;
mod watch;

use stepclock::Cx;

use self::kept::Kept;
use self::liveness::Prober;
use self::policy::Process;
use self::props::Props;
use self::started::Started;
use self::state::State;
use self::watch::Watcher;
use super::inputs;
use crate::command::keeper::Keeper;
use crate::resource::{
    Previous, ProcessInfo, Recovered, Resource, ResourceError, Schema, Site, Surroundings, Updated,
};

pub(super) struct LocalService {
    keeper: Keeper,
    started: Started,
    watcher: Watcher,
}

impl LocalService {
    pub(super) fn new(keeper: Keeper) -> Self {
        Self {
            keeper,
            started: Started::default(),
            watcher: Watcher::default(),
        }
    }
}

impl Resource for LocalService {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Props::schema()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        watch::record(cx, site, &props.watch).await?;
        watch::require(cx, site, &props.watch).await?;
        // A file that cannot be read is no reason to stop what runs.
        props.program.environment(cx, site).await?;
        let mut kept = Kept::find(cx, site, self, &props).await?;
        let started = policy::start(cx, &mut kept, &props.policy).await;
        kept.release(started)
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        previous: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        let mut state = self.create(cx, site, props).await?;
        state.last_exit = state.last_exit.or(previous.state.last_exit);
        Ok(Updated::InPlace(state))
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
        props: Props,
        state: Option<State>,
    ) -> Result<Option<String>, ResourceError> {
        let Some(state) = state else {
            return Ok(None);
        };
        if !starts::is_running(cx, site, state.start).await? {
            return Ok(Some("it is not running".into()));
        }
        if state.env_digest.is_none() {
            return Ok(None);
        }
        let digest = props.program.environment(cx, site).await?.digest;
        Ok((digest != state.env_digest).then(|| "its env_file has changed".into()))
    }

    async fn supervise(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: State,
    ) -> Result<(), ResourceError> {
        let mut kept = Kept::find(cx, site, self, &props).await?;
        let prober = Prober {
            site,
            keeper: &self.keeper,
            program: &props.program,
        };
        let ended = policy::supervise(cx, site, &mut kept, &prober, &props.policy, state).await;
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
        watch::record(cx, site, &props.watch).await?;
        if props.policy.reload_signal.is_none()
            && let Err(error) = props.program.environment(cx, site).await
        {
            site.log(cx, format!("stepclock: it is not restarted: {error}"))
                .await?;
            return Err(error);
        }
        let mut kept = Kept::find(cx, site, self, &props).await?;
        let reloaded = policy::reload(cx, site, &mut kept, &props.policy, state).await;
        kept.release(reloaded)
    }

    async fn watch(&self, cx: &Cx, site: &Site, props: Props) -> Result<bool, ResourceError> {
        self.watcher.until_changed(cx, site, &props.watch).await
    }

    fn process_info(&self, site: &Site, state: Option<State>) -> ProcessInfo {
        starts::process_info(site, state.unwrap_or_default())
    }

    async fn surroundings(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<Surroundings>, ResourceError> {
        Ok(Some(
            props.program.environment(cx, site).await?.surroundings,
        ))
    }
}
