//! Pretend service processes that outlast the engine, and the types that act on them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::Deserialize;
use stepclock::{Cx, Watch};
use stepclock_resources::resource::{
    Attribute, Health, Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Site,
    Types, Updated,
};

use crate::sync::next_change;

const SECOND: Duration = Duration::from_secs(1);

type Result<T = ()> = std::result::Result<T, ResourceError>;

#[derive(Clone)]
pub(super) struct Machine {
    facts: Arc<Mutex<Facts>>,
    changed: Watch<()>,
}

#[derive(Default)]
pub(super) struct Facts {
    pub(super) services: BTreeMap<String, Service>,
    /// What the file that the services reload on is made from.
    pub(super) config: u64,
    pub(super) violations: Vec<String>,
    pub(super) features: BTreeSet<&'static str>,
    rendered_config: u64,
    starts: u64,
}

#[derive(Default)]
pub(super) struct Service {
    /// The version of its source that its process has, if it has one.
    pub(super) running: Option<u64>,
    pub(super) source: u64,
    pub(super) is_broken: bool,
    pub(super) is_hung: bool,
    /// Set once a `stop` of it has returned, and until a `start` or an `up` is asked for.
    pub(super) must_stay_stopped: bool,
    recorded_source: u64,
    is_being_acted_on: bool,
}

impl Service {
    pub(super) fn has_unseen_edit(&self) -> bool {
        self.source != self.recorded_source
    }
}

/// Marks a service while one call may start or stop its process. A second would run it twice.
struct Acting<'a>(&'a Machine, &'a str);

impl Drop for Acting<'_> {
    fn drop(&mut self) {
        self.0
            .with(self.1, |service| service.is_being_acted_on = false);
    }
}

impl Machine {
    pub(super) fn new() -> Self {
        Self {
            facts: Arc::default(),
            changed: Watch::empty(),
        }
    }

    pub(super) fn types(&self) -> Types {
        stepclock_resources::types::standard()
            .with("Test::Service", ServiceType(self.clone()))
            .with("Test::Config", ConfigType(self.clone()))
    }

    pub(super) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }

    pub(super) fn with<T>(&self, name: &str, change: impl FnOnce(&mut Service) -> T) -> T {
        change(self.facts().services.entry(name.to_owned()).or_default())
    }

    pub(super) fn notify(&self) {
        self.changed.set(());
    }

    async fn until(&self, cx: &Cx, is_met: impl Fn() -> bool) -> Result {
        let mut changes = self.changed.reader();
        while !is_met() {
            next_change(cx, &mut changes).await?;
        }
        Ok(())
    }

    fn act_on<'a>(&'a self, name: &'a str) -> Acting<'a> {
        if self.with(name, |it| {
            std::mem::replace(&mut it.is_being_acted_on, true)
        }) {
            self.facts()
                .violations
                .push(format!("two calls act on {name} at once"));
        }
        Acting(self, name)
    }

    /// Gives the new process's id.
    async fn start(&self, cx: &Cx, name: &str) -> Result<u64> {
        self.stop(cx, name).await?;
        if self.with(name, |it| it.must_stay_stopped) {
            self.facts()
                .violations
                .push(format!("{name} was started while stopped"));
        }
        self.with(name, |it| it.running = (!it.is_broken).then_some(it.source));
        cx.sleep(SECOND).await?;
        if self.with(name, |it| it.running.is_none()) {
            return Err(ResourceError::new("it is broken"));
        }
        let mut facts = self.facts();
        facts.starts += 1;
        Ok(facts.starts)
    }

    async fn stop(&self, cx: &Cx, name: &str) -> Result {
        if self.with(name, |it| it.running.is_some()) {
            cx.shield(cx.sleep(SECOND)).await?;
        }
        self.with(name, |it| {
            it.running = None;
            it.is_hung = false;
        });
        Ok(())
    }
}

#[derive(Deserialize)]
struct Props {}

type State = BTreeMap<String, u64>;

fn state(pid: u64) -> State {
    State::from([("pid".to_owned(), pid)])
}

/// It keeps to the order in which `Local::Service` records, stops, starts and reports.
struct ServiceType(Machine);

impl Resource for ServiceType {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Schema::new("")
            .property(Property::new("peer", Kind::Any, "").in_place())
            .property(Property::new("reload_on", Kind::list(Kind::String), "").in_place())
            .attribute(Attribute::new("pid", ""))
            .stoppable()
            .reload_on("reload_on")
    }

    async fn create(&self, cx: &Cx, site: &Site, _: Props) -> Result<State> {
        let _acting = self.0.act_on(site.name());
        self.0
            .with(site.name(), |it| it.recorded_source = it.source);
        self.0.start(cx, site.name()).await.map(state)
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Result<Updated<State>> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn delete(&self, cx: &Cx, site: &Site, props: Props, _: Option<State>) -> Result {
        self.stop(cx, site, props).await
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<State>> {
        Ok(Recovered::Redo)
    }

    async fn drift(
        &self,
        _: &Cx,
        site: &Site,
        _: Props,
        _: Option<State>,
    ) -> Result<Option<String>> {
        Ok(self
            .0
            .with(site.name(), |it| it.running.is_none())
            .then(|| "it is not running".into()))
    }

    async fn supervise(&self, cx: &Cx, site: &Site, _: Props, _: State) -> Result {
        let name = site.name();
        let _acting = self.0.act_on(name);
        loop {
            if self.0.with(name, |it| it.running.is_some()) {
                site.report(cx, Health::Ready).await?;
            }
            self.0
                .until(cx, || {
                    self.0.with(name, |it| it.running.is_none() || it.is_hung)
                })
                .await?;
            if self.0.with(name, |it| it.is_hung) {
                cx.sleep(SECOND * 3).await?;
                self.0.facts().features.insert("liveness");
            }
            site.report(cx, Health::Unready("it is down".into()))
                .await?;
            cx.sleep(SECOND).await?;
            site.publish(cx, &state(self.0.start(cx, name).await?))
                .await?;
        }
    }

    async fn stop(&self, cx: &Cx, site: &Site, _: Props) -> Result {
        let _acting = self.0.act_on(site.name());
        self.0.stop(cx, site.name()).await
    }

    async fn reload(&self, cx: &Cx, site: &Site, props: Props, _: State) -> Result {
        self.0.facts().features.insert("reload");
        site.report(cx, Health::Unready("reloading".into())).await?;
        site.publish(cx, &self.create(cx, site, props).await?)
            .await?;
        site.report(cx, Health::Ready).await
    }

    async fn watch(&self, cx: &Cx, site: &Site, _: Props) -> Result<bool> {
        let has_changed = || {
            self.0
                .with(site.name(), |it| it.source != it.recorded_source)
        };
        self.0.until(cx, has_changed).await?;
        self.0.facts().features.insert("watch");
        Ok(true)
    }
}

struct ConfigType(Machine);

impl Resource for ConfigType {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        Schema::new("").live()
    }

    async fn create(&self, _: &Cx, _: &Site, _: Props) -> Result {
        Ok(())
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<()>> {
        Ok(Recovered::Redo)
    }

    async fn supervise(&self, cx: &Cx, site: &Site, _: Props, (): ()) -> Result {
        let is_outdated = || {
            let facts = self.0.facts();
            facts.config != facts.rendered_config
        };
        loop {
            self.0.until(cx, is_outdated).await?;
            let change = site.begin_change();
            change.owe(cx, None).await?;
            let mut facts = self.0.facts();
            facts.rendered_config = facts.config;
        }
    }
}
