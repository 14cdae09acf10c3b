//! Pretend types that act on a world which the tests can read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepclock::Cx;
use stepclock_resources::resource::{
    Attribute, Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Site, Types,
    Updated,
};

#[derive(Clone, Default)]
pub(crate) struct Cloud(Arc<Mutex<World>>);

#[derive(Default)]
pub(crate) struct World {
    /// What exists, by the id of its resource.
    pub(crate) things: BTreeMap<String, Made>,
    /// What has been done, such as `create db`.
    pub(crate) calls: Vec<String>,
    /// The calls that fail.
    pub(crate) broken: BTreeSet<String>,
    /// What `Test::Thing` gives as its fingerprint, by path.
    pub(crate) inputs: BTreeMap<String, String>,
    /// The keys of the jobs that have begun, and whether each has ended.
    pub(crate) jobs: BTreeMap<String, bool>,
    /// Things that were deleted while another used them.
    pub(crate) violations: Vec<String>,
    pub(crate) acting: usize,
    pub(crate) most_acting: usize,
}

pub(crate) struct Made {
    pub(crate) path: String,
    pub(crate) props: Props,
}

impl Cloud {
    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap()
    }

    pub(crate) fn types(&self) -> Types {
        let thing = |is_exclusive| Thing {
            cloud: self.clone(),
            is_exclusive,
        };
        stepclock_resources::types::standard()
            .with("Test::Thing", thing(false))
            .with("Test::Exclusive", thing(true))
            .with("Test::Job", Job(self.clone()))
    }

    /// The calls since this was last asked.
    pub(crate) fn calls(&self) -> Vec<String> {
        std::mem::take(&mut self.world().calls)
    }

    /// What exists, as `path size label`, sorted.
    pub(crate) fn inventory(&self) -> Vec<String> {
        let line = |Made { path, props }: &Made| format!("{path} {} {}", props.size, props.label);
        let mut lines = Vec::from_iter(self.world().things.values().map(line));
        lines.sort();
        lines.iter().map(|line| line.trim().to_owned()).collect()
    }

    pub(crate) fn breaks(&self, call: &str) {
        self.world().broken.insert(call.to_owned());
    }

    pub(crate) fn mend(&self) {
        self.world().broken.clear();
    }

    /// Notes a call, takes its time, and fails if it is broken.
    async fn call(
        &self,
        cx: &Cx,
        verb: &str,
        site: &Site,
        props: &Props,
    ) -> Result<(), ResourceError> {
        let call = format!("{verb} {}", site.name());
        {
            let mut world = self.world();
            world.calls.push(call.clone());
            world.acting += 1;
            world.most_acting = world.most_acting.max(world.acting);
        }
        let slept = cx.sleep(Duration::from_secs(props.takes)).await;
        self.world().acting -= 1;
        slept?;
        assert!(props.label != "panic", "a bug in {call}");
        if self.world().broken.contains(&call) {
            Err(ResourceError::new(
                format!("cannot {call} {}", props.label).trim(),
            ))
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct Props {
    pub(crate) size: u64,
    pub(crate) label: String,
    takes: u64,
    #[serde(default)]
    uses: Vec<String>,
    signal: Option<Sender>,
}

#[derive(Clone, Deserialize)]
struct Sender {
    handle: String,
    id: String,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct State {
    id: String,
    label: String,
}

fn schema() -> Schema {
    let property = |name, kind| Property::new(name, kind, "");
    let sender = vec![
        property("handle", Kind::Handle),
        property("id", Kind::String),
    ];
    Schema::new("")
        .property(property("size", Kind::Integer).default(1))
        .property(property("label", Kind::String).default("").in_place())
        .property(property("takes", Kind::Integer).default(1).in_place())
        .property(property("uses", Kind::list(Kind::String)).in_place())
        .property(property("signal", Kind::Object(sender)).in_place())
        .attribute(Attribute::new("label", ""))
        .reference("id")
}

/// Safe to repeat, since it files what it makes under the resource's id.
struct Thing {
    cloud: Cloud,
    is_exclusive: bool,
}

impl Thing {
    async fn make(
        &self,
        cx: &Cx,
        verb: &str,
        site: &Site,
        props: Props,
    ) -> Result<State, ResourceError> {
        if let Some(Sender { handle, id }) = &props.signal {
            site.withdraw(cx, &site.mailbox(handle)?, id).await?;
        }
        site.log(cx, format!("{verb} {}", props.label)).await?;
        let (id, label) = (site.id().to_owned(), props.label.clone());
        let made = Made {
            path: site.name().to_owned(),
            props: props.clone(),
        };
        self.cloud.world().things.insert(id.clone(), made);
        self.cloud.call(cx, verb, site, &props).await?;
        Ok(State { id, label })
    }
}

impl Resource for Thing {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        if self.is_exclusive {
            schema().delete_first()
        } else {
            schema()
        }
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        assert!(site.previous_state::<State>()?.is_none());
        self.make(cx, "create", site, props).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        previous: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        assert_eq!(site.previous_state()?, Some(previous.state));
        if props.label == "too much" {
            return Ok(Updated::Replace);
        }
        self.make(cx, "update", site, props)
            .await
            .map(Updated::InPlace)
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Option<State>,
    ) -> Result<(), ResourceError> {
        self.cloud.call(cx, "delete", site, &props).await?;
        let world = &mut *self.cloud.world();
        world.things.remove(site.id());
        let users = world
            .things
            .values()
            .filter(|made| made.props.uses.iter().any(|id| id == site.id()));
        let violations = users.map(|user| format!("{} went before {}", site.name(), user.path));
        world.violations.extend(violations);
        Ok(())
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Result<Recovered<State>, ResourceError> {
        Ok(Recovered::Redo)
    }

    async fn fingerprint(
        &self,
        _: &Cx,
        site: &Site,
        _: Props,
    ) -> Result<Option<String>, ResourceError> {
        Ok(self.cloud.world().inputs.get(site.name()).cloned())
    }
}

/// Must never run twice. It leaves a record of its beginning and its end, as a command does.
struct Job(Cloud);

impl Resource for Job {
    type Props = Props;
    type State = serde_json::Value;

    fn schema(&self) -> Schema {
        schema()
    }

    async fn create(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Self::State, ResourceError> {
        self.0.world().jobs.insert(site.key().to_owned(), false);
        self.0.call(cx, "run", site, &props).await?;
        self.0.world().jobs.insert(site.key().to_owned(), true);
        Ok(serde_json::json!({}))
    }

    async fn recover(
        &self,
        _: &Cx,
        site: &Site,
        _: Props,
    ) -> Result<Recovered<Self::State>, ResourceError> {
        Ok(match self.0.world().jobs.get(site.key()) {
            None => Recovered::Redo,
            Some(true) => Recovered::Done(serde_json::json!({})),
            Some(false) => Recovered::Unknown("it began, and left no result".into()),
        })
    }
}
