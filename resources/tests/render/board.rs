//! A source that a test sets by hand, and a `Local::File` that reads from it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value as Json;
use stepclock::{Cx, FakeClock, TaskRunner, Watch};
use stepclock_resources::render::{Feed, Source, Sources};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::testing::TestSite;
use stepclock_resources::resource::{Attempt, Map, ResourceError, Updated, Value};
use stepclock_resources::types;
use tempfile::TempDir;

/// Templates call it as `get(name)`. The value `down` stands for an outage.
#[derive(Clone)]
pub(crate) struct Board {
    values: Watch<BTreeMap<String, String>>,
    watched: Arc<Mutex<Vec<String>>>,
}

struct Watching<'a>(&'a Board, &'a str);

impl Drop for Watching<'_> {
    fn drop(&mut self) {
        let mut watched = self.0.watched.lock().unwrap();
        let index = watched.iter().position(|name| name == self.1).unwrap();
        watched.remove(index);
    }
}

impl Source for Board {
    async fn watch(&self, cx: &Cx, name: &str, feed: &Feed) -> stepclock::Result<()> {
        self.watched.lock().unwrap().push(name.to_owned());
        let (_watching, mut reader) = (Watching(self, name), self.values.reader());
        loop {
            let values = reader.changed(cx).await?;
            reader.acknowledge(&values);
            match values.get(name).map(String::as_str) {
                Some("down") => feed.unavailable("the board is down"),
                Some(value) => feed.found(value),
                None => feed.absent(),
            }
        }
    }
}

impl Board {
    pub(crate) fn with(values: &[(&str, &str)]) -> Self {
        let board = Self {
            values: Watch::new(BTreeMap::new()),
            watched: Arc::default(),
        };
        values.iter().for_each(|(name, it)| board.set(name, it));
        board
    }

    pub(crate) fn set(&self, name: &str, value: &str) {
        let insert = |all: &mut BTreeMap<_, _>| all.insert(name.to_owned(), value.to_owned());
        self.values.update(insert);
    }

    pub(crate) fn unset(&self, name: &str) {
        self.values.update(|all| all.remove(name));
    }

    /// The name of each watch that is running.
    pub(crate) fn watched(&self) -> Vec<String> {
        let mut watched = self.watched.lock().unwrap().clone();
        watched.sort();
        watched
    }

    /// With the variable `SET`, and a Consul address that cannot be used.
    pub(crate) fn sources(&self) -> Sources {
        let variable = |name: &str| match name {
            "SET" => Some("yes".to_owned()),
            "CONSUL_HTTP_ADDR" => Some("no address".to_owned()),
            _ => None,
        };
        Sources::from_variables(variable).with("get", self.clone())
    }
}

/// A busy machine must not make it jump over a write.
pub(crate) fn clock() -> FakeClock {
    FakeClock::new().patience(Duration::from_secs(120))
}

pub(crate) fn run<T>(task: impl AsyncFnOnce(&Cx) -> Result<T, ResourceError>) -> Result<T, String> {
    let mut runner = TaskRunner::with_clock(clock(), async |cx| task(cx).await);
    runner.run().map_err(|error| error.to_string())
}

/// One `Local::File` in a folder of its own. Its path is `out`, unless the properties give another.
pub(crate) struct Rig {
    pub(crate) board: Board,
    pub(crate) engine: TestSite,
    pub(crate) driver: Driver,
    folder: TempDir,
}

impl Rig {
    pub(crate) fn new(values: &[(&str, &str)]) -> Self {
        let (board, folder) = (Board::with(values), TempDir::new().unwrap());
        let types = types::file(board.sources());
        Self {
            engine: TestSite::new("file").stack_folder(folder.path()),
            driver: types.driver("Local::File").unwrap().clone(),
            board,
            folder,
        }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Leaves out the resource's own folder, which is the engine's to remove.
    pub(crate) fn listing(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.folder).unwrap();
        let mut names = Vec::from_iter(entries.map(|it| it.unwrap().file_name()));
        names.retain(|name| name != "folder");
        names.sort();
        Vec::from_iter(names.into_iter().map(|name| name.into_string().unwrap()))
    }

    pub(crate) fn props(&self, props: &Json) -> Result<Map, ResourceError> {
        let mut props = props.clone();
        let fields = props.as_object_mut().unwrap();
        fields.entry("path").or_insert("out".into());
        let coerced = (self.driver.schema()).coerce(Value::from(props).as_map().unwrap());
        coerced.map_err(|mismatches| ResourceError::new(&mismatches[0]))
    }

    pub(crate) async fn creating(&self, cx: &Cx, props: &Json) -> Result<Json, ResourceError> {
        let site = self.engine.site(cx, Attempt::First);
        self.driver.create(cx, &site, &self.props(props)?).await
    }

    pub(crate) async fn living(&self, cx: &Cx, props: &Json) -> Result<(), ResourceError> {
        let state = self.creating(cx, props).await?;
        let (site, props) = (self.engine.site(cx, Attempt::First), self.props(props)?);
        self.driver.supervise(cx, &site, &props, state).await
    }

    pub(crate) fn create(&self, props: &Json) -> Result<Json, String> {
        run(async |cx| self.creating(cx, props).await)
    }

    pub(crate) fn update(&self, props: &Json, state: Json) -> Result<Json, String> {
        run(async |cx| {
            let (site, props) = (self.engine.site(cx, Attempt::First), self.props(props)?);
            let updated = self.driver.update(cx, &site, &props, &props, state, None);
            match updated.await? {
                Updated::InPlace(state) => Ok(state),
                _ => Err(ResourceError::new("it asked to be replaced")),
            }
        })
    }

    pub(crate) fn delete(&self, props: &Json, state: Option<Json>) {
        run(async |cx| {
            let (site, props) = (self.engine.site(cx, Attempt::First), self.props(props)?);
            self.driver.delete(cx, &site, &props, state).await
        })
        .unwrap();
    }

    pub(crate) fn drift(&self, props: &Json) -> Option<String> {
        run(async |cx| {
            let (site, props) = (self.engine.site(cx, Attempt::First), self.props(props)?);
            self.driver.drift(cx, &site, &props, None).await
        })
        .unwrap()
    }
}
