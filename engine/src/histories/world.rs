//! What lies outside the engine and lasts through its crashes, and the types that act on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepclock::Cx;
use stepclock_resources::resource::{
    Attribute, Kind as ValueKind, Previous, Property, Recovered, Resource, ResourceError, Schema,
    Site, Types, Updated,
};
use stepclock_resources::types::standard;

use super::model::{Guarantee, Violation, node_name};
use super::script::{Kind, MOVED};

#[derive(Clone, Default)]
pub(super) struct World(Arc<Mutex<Facts>>);

#[derive(Default)]
pub(super) struct Facts {
    /// What exists, by id. Files and services have their paths as ids.
    pub(super) things: BTreeMap<String, Thing>,
    pub(super) broken: BTreeSet<String>,
    /// The paths, each with a text, that work even if they are broken: a rollback goes back to them.
    pub(super) sound: Vec<Thing>,
    /// The ids of the things that must not be deleted.
    pub(super) protected: BTreeSet<String>,
    /// Whether a failure is followed by a rollback, which clears the failure signals.
    pub(super) rolls_back: bool,
    /// The creates, updates and deletes that have begun.
    pub(super) calls: Vec<(String, Call)>,
    /// The paths at which a job has begun and not ended, and nobody has resolved it since.
    pub(super) unfinished_jobs: BTreeSet<String>,
    /// The conditions whose handles hold a failure that no request has cleared.
    pub(super) failed_conditions: BTreeSet<String>,
    pub(super) violations: Vec<Violation>,
    /// What each job last wrote.
    outputs: BTreeMap<String, String>,
    job_keys: BTreeSet<String>,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Thing {
    pub(super) path: String,
    pub(super) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Create,
    Update,
    Delete,
}

impl Facts {
    /// Protects what there is of the node with this name, or lifts that.
    pub(super) fn set_protection(&mut self, name: &str, protects: bool) {
        for (id, _) in self
            .things
            .iter()
            .filter(|(_, thing)| node_name(&thing.path) == name)
        {
            if protects {
                self.protected.insert(id.clone());
            } else {
                self.protected.remove(id);
            }
        }
    }
}

impl World {
    pub(super) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap()
    }

    pub(super) fn types(&self) -> Types {
        let of_kind = |kind| TestType {
            world: self.clone(),
            kind,
        };
        standard()
            .with("Test::Job", of_kind(Kind::Job))
            .with("Test::Volume", of_kind(Kind::Volume))
            .with("Test::File", of_kind(Kind::File))
            .with("Test::Service", of_kind(Kind::Service))
    }
}

struct TestType {
    world: World,
    kind: Kind,
}

#[derive(Deserialize)]
struct Props {
    text: String,
    seconds: u64,
    #[serde(default)]
    reads: String,
}

#[derive(Deserialize, Serialize)]
struct State {
    text: String,
}

type Result<T> = std::result::Result<T, ResourceError>;

impl TestType {
    fn id(&self, site: &Site) -> String {
        match self.kind {
            Kind::File | Kind::Service => site.name().to_owned(),
            _ => site.id().to_owned(),
        }
    }

    fn output_of(&self, job: &str) -> Option<String> {
        self.world.facts().outputs.get(job).cloned()
    }

    async fn act(&self, cx: &Cx, site: &Site, props: Props, call: Call) -> Result<State> {
        let path = site.name().to_owned();
        self.world.facts().calls.push((path.clone(), call));
        let first_path = path.replace(MOVED, "");
        let is_same =
            |thing: &Thing| thing.path == first_path && thing.text.starts_with(&props.text);
        let is_sound = self.world.facts().sound.iter().any(is_same);
        if !is_sound && self.world.facts().broken.contains(node_name(&path)) {
            return Err(ResourceError::new("it is broken"));
        }
        if self.kind == Kind::Job {
            site.checkpoint(cx, &site.key()).await?;
            self.begin_job(site, &props);
        }
        let change = (self.kind == Kind::File).then(|| site.begin_change());
        if let Some(change) = &change {
            change.owe(cx, None).await?;
        }
        let thing = Thing {
            path: first_path,
            text: props.text.clone() + &self.output_of(&props.reads).unwrap_or_default(),
        };
        self.world.facts().things.insert(self.id(site), thing);
        cx.sleep(Duration::from_secs(props.seconds)).await?;
        self.world.facts().unfinished_jobs.remove(&path);
        Ok(State { text: props.text })
    }

    fn begin_job(&self, site: &Site, props: &Props) {
        let path = site.name().to_owned();
        let mut facts = self.world.facts();
        facts.outputs.insert(path.clone(), props.text.clone());
        let is_new_attempt = facts.job_keys.insert(site.key().to_owned());
        if !facts.unfinished_jobs.insert(path.clone()) || !is_new_attempt {
            let detail = format!("{path} began again without `resolve`");
            let violation = Violation::new(Guarantee::NothingRepeatedOrForgotten, detail);
            facts.violations.push(violation);
        }
    }
}

impl Resource for TestType {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        let files = ValueKind::list(ValueKind::String);
        let schema = Schema::new("")
            .property(Property::new("text", ValueKind::String, "").in_place())
            .property(Property::new("seconds", ValueKind::Integer, "").in_place())
            .property(Property::new("reads", ValueKind::String, "").in_place())
            .property(Property::new("reload_on", files, "").in_place())
            .property(Property::new("size", ValueKind::Integer, ""))
            .attribute(Attribute::new("text", ""));
        match self.kind {
            Kind::File => schema.live(),
            Kind::Service => schema.stoppable().reload_on("reload_on"),
            _ => schema,
        }
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State> {
        self.act(cx, site, props, Call::Create).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Result<Updated<State>> {
        let state = self.act(cx, site, props, Call::Update).await?;
        Ok(Updated::InPlace(state))
    }

    async fn delete(&self, cx: &Cx, site: &Site, props: Props, _: Option<State>) -> Result<()> {
        let path = site.name().to_owned();
        self.world.facts().calls.push((path.clone(), Call::Delete));
        if self.world.facts().protected.contains(&self.id(site)) {
            let violation =
                Violation::new(Guarantee::ProtectedStays, format!("{path} was deleted"));
            self.world.facts().violations.push(violation);
        }
        cx.sleep(Duration::from_secs(props.seconds)).await?;
        let mut facts = self.world.facts();
        facts.things.remove(&self.id(site));
        facts.unfinished_jobs.remove(&path);
        Ok(())
    }

    async fn recover(&self, _: &Cx, site: &Site, _: Props) -> Result<Recovered<State>> {
        Ok(match site.last_checkpoint::<String>()? {
            Some(key) if key == site.key() => Recovered::Unknown("it may have begun".into()),
            _ => Recovered::Redo,
        })
    }

    async fn fingerprint(&self, _: &Cx, _: &Site, props: Props) -> Result<Option<String>> {
        Ok(self.output_of(&props.reads))
    }

    async fn drift(
        &self,
        _: &Cx,
        site: &Site,
        props: Props,
        _: Option<State>,
    ) -> Result<Option<String>> {
        let facts = self.world.facts();
        let found = facts.things.get(site.name());
        let is_intact = found.is_some_and(|thing| thing.text == props.text);
        Ok((!is_intact).then(|| "it differs".into()))
    }

    async fn supervise(&self, cx: &Cx, _: &Site, _: Props, _: State) -> Result<()> {
        Ok(cx.wait(std::future::pending()).await?)
    }

    async fn stop(&self, _: &Cx, site: &Site, _: Props) -> Result<()> {
        self.world.facts().things.remove(site.name());
        Ok(())
    }

    async fn reload(&self, cx: &Cx, _: &Site, _: Props, _: State) -> Result<()> {
        Ok(cx.sleep(Duration::from_secs(1)).await?)
    }
}
