//! Pretend services and files, and a supervisor of them that a test steps.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepclock::{BoxRunner, Cx, FakeClock, TaskRunner, Watch};
use stepclock_engine::stack::{Bundle, Stack};
use stepclock_engine::{Engine, Error, Store, Summary, Up};
use stepclock_resources::resource::{
    Attribute, Health, Kind, Previous, Property, Recovered, Resource, ResourceError, Schema, Site,
    Types, Updated,
};

pub(super) const SECOND: Duration = Duration::from_secs(1);

type Done<T = ()> = Result<T, ResourceError>;

/// All that is outside the engine, so it lasts through a crash.
#[derive(Clone, Default)]
pub(super) struct World(Arc<Mutex<Facts>>);

#[derive(Default)]
struct Facts {
    log: Vec<String>,
    /// A file's source, a service's trouble, or whether a command fails.
    dials: HashMap<String, Watch<String>>,
    /// A file's text, or that a service runs.
    things: HashMap<String, String>,
    starts: u32,
}

impl World {
    fn dial(&self, name: &str) -> Watch<String> {
        let dials = &mut self.0.lock().unwrap().dials;
        let dial = dials.entry(name.into());
        dial.or_insert_with(|| Watch::new(String::new())).clone()
    }

    pub(super) fn set(&self, name: &str, value: &str) {
        self.dial(name).set(value.into());
    }

    fn get(&self, name: &str) -> String {
        String::clone(&self.dial(name).latest().unwrap())
    }

    fn thing(&self, name: &str) -> Option<String> {
        self.0.lock().unwrap().things.get(name).cloned()
    }

    fn put(&self, name: &str, value: &str) {
        (self.0.lock().unwrap().things).insert(name.into(), value.into());
    }

    pub(super) fn remove(&self, name: &str) -> bool {
        self.0.lock().unwrap().things.remove(name).is_some()
    }

    fn log(&self, cx: &Cx, what: &str) {
        let line = format!("{} {what}", cx.now().since_origin().as_secs());
        self.0.lock().unwrap().log.push(line);
    }

    /// What has happened since this was last asked, each after its second.
    pub(super) fn timed_news(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap().log)
    }

    pub(super) fn news(&self) -> String {
        let news = self.timed_news();
        let untimed = news.iter().map(|line| line.split_once(' ').unwrap().1);
        Vec::from_iter(untimed).join(", ")
    }

    /// Takes a second, and fails while the dial of this name is `broken`.
    async fn work(&self, cx: &Cx, name: &str) -> Done {
        self.log(cx, name);
        cx.note(name.to_owned());
        cx.sleep(SECOND).await?;
        cx.note("");
        match self.get(name).as_str() {
            "broken" => Err(ResourceError::new(format!("cannot {name}"))),
            _ => Ok(()),
        }
    }
}

#[derive(Deserialize)]
struct Props {
    #[serde(default)]
    text: String,
    on_change: Option<String>,
    /// How many milliseconds a file's check takes.
    #[serde(default)]
    check: u64,
}

#[derive(Deserialize, Serialize)]
struct State {
    port: u32,
}

fn schema() -> Schema {
    Schema::new("")
        .property(Property::new("text", Kind::String, "").in_place())
        .property(Property::new("on_change", Kind::String, "").in_place())
        .property(Property::new("check", Kind::Integer, "").in_place())
        .property(Property::new("reload_on", Kind::list(Kind::String), "").in_place())
        .attribute(Attribute::new("port", ""))
}

/// Its dial makes it `crash`, and be back on a new port after ten seconds; `die`; or `end`.
struct Service(World);

impl Service {
    async fn start(&self, cx: &Cx, site: &Site) -> Done<State> {
        self.0.work(cx, &format!("start {}", site.name())).await?;
        self.0.put(site.name(), "running");
        let starts = &mut self.0.0.lock().unwrap().starts;
        *starts += 1;
        Ok(State { port: *starts })
    }
}

impl Resource for Service {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        let splay = Property::new("splay", Kind::Duration, "").in_place();
        schema()
            .property(splay)
            .stoppable()
            .reload_on("reload_on")
            .splay("splay")
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Done<State> {
        self.stop(cx, site, props).await?;
        self.start(cx, site).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Done<Updated<State>> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn delete(&self, cx: &Cx, site: &Site, props: Props, _: Option<State>) -> Done {
        self.stop(cx, site, props).await
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Done<Recovered<State>> {
        Ok(Recovered::Redo)
    }

    async fn drift(
        &self,
        _: &Cx,
        site: &Site,
        _: Props,
        state: Option<State>,
    ) -> Done<Option<String>> {
        let is_gone = state.is_some() && self.0.thing(site.name()).is_none();
        Ok(is_gone.then(|| "it is not running".into()))
    }

    async fn supervise(&self, cx: &Cx, site: &Site, _: Props, _: State) -> Done {
        let mut dial = self.0.dial(site.name()).reader();
        loop {
            let trouble = dial.changed(cx).await?;
            dial.acknowledge(&trouble);
            if trouble.is_empty() {
                continue;
            }
            self.0.set(site.name(), "");
            self.0.remove(site.name());
            match trouble.as_str() {
                "end" => return Ok(()),
                "die" => return Err(ResourceError::new("it died")),
                _ => site.report(cx, Health::Unready("crashed".into())).await?,
            }
            cx.sleep(SECOND * 9).await?;
            site.publish(cx, &self.start(cx, site).await?).await?;
            site.report(cx, Health::Ready).await?;
        }
    }

    async fn stop(&self, cx: &Cx, site: &Site, _: Props) -> Done {
        if self.0.thing(site.name()).is_some() {
            self.0.work(cx, &format!("stop {}", site.name())).await?;
            self.0.remove(site.name());
        }
        Ok(())
    }

    async fn reload(&self, cx: &Cx, site: &Site, _: Props, _: State) -> Done {
        self.0.work(cx, &format!("reload {}", site.name())).await
    }
}

/// It holds its `text` and its dial's, unless that is `bad`.
struct File(World);

impl File {
    fn wanted(&self, site: &Site, props: &Props) -> Option<String> {
        let text = format!("{}{}", props.text, self.0.get(site.name()));
        (self.0.thing(site.name()).as_ref() != Some(&text)).then_some(text)
    }

    async fn write(&self, cx: &Cx, site: &Site, props: &Props) -> Done<State> {
        if let Some(text) = self.wanted(site, props) {
            let change = site.begin_change();
            cx.sleep(Duration::from_millis(props.check)).await?;
            if text.contains("bad") {
                return Err(ResourceError::new("the check failed"));
            }
            change.owe(cx, props.on_change.as_deref()).await?;
            self.0.put(site.name(), &text);
            self.0
                .log(cx, format!("write {} {text}", site.name()).trim());
        }
        Ok(State { port: 0 })
    }
}

impl Resource for File {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        schema().live()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Done<State> {
        self.write(cx, site, &props).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Done<Updated<State>> {
        self.write(cx, site, &props).await.map(Updated::InPlace)
    }

    async fn recover(&self, _: &Cx, _: &Site, _: Props) -> Done<Recovered<State>> {
        Ok(Recovered::Redo)
    }

    async fn drift(
        &self,
        _: &Cx,
        site: &Site,
        props: Props,
        _: Option<State>,
    ) -> Done<Option<String>> {
        Ok(self.wanted(site, &props).map(|text| format!("@@\n+{text}")))
    }

    async fn supervise(&self, cx: &Cx, site: &Site, props: Props, _: State) -> Done {
        let mut dial = self.0.dial(site.name()).reader();
        loop {
            let reading = dial.changed(cx).await?;
            dial.acknowledge(&reading);
            let health = match self.write(cx, site, &props).await {
                Ok(_) => Health::Ready,
                Err(error) if error.interrupt().is_some() => return Err(error),
                Err(error) => Health::Failing(error.to_string()),
            };
            site.report(cx, health).await?;
        }
    }

    async fn after_change(&self, cx: &Cx, _: &Site, props: Props) -> Done {
        self.0.work(cx, &props.on_change.unwrap_or_default()).await
    }
}

/// It runs its `text`, and again when that changes. Deleting it runs its `on_change`.
struct Job(World);

impl Resource for Job {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        schema()
    }

    async fn create(&self, cx: &Cx, _: &Site, props: Props) -> Done<State> {
        let done = self.0.work(cx, &format!("run {}", props.text)).await;
        done.map(|()| State { port: 0 })
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        _: Previous<Props, State>,
    ) -> Done<Updated<State>> {
        self.create(cx, site, props).await.map(Updated::InPlace)
    }

    async fn delete(&self, cx: &Cx, _: &Site, props: Props, _: Option<State>) -> Done {
        match props.on_change {
            Some(undo) => self.0.work(cx, &undo).await,
            None => Ok(()),
        }
    }

    async fn fingerprint(&self, _: &Cx, site: &Site, _: Props) -> Done<Option<String>> {
        Ok(Some(self.0.get(site.name())))
    }
}

/// It is live only to be asked for its drift, and cannot be updated.
struct Lamp(World);

impl Resource for Lamp {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        Schema::new("").live()
    }

    async fn create(&self, cx: &Cx, site: &Site, _: Props) -> Done {
        self.0.put(site.name(), "lit");
        self.0.work(cx, "light").await
    }

    async fn drift(&self, cx: &Cx, site: &Site, _: Props, _: Option<()>) -> Done<Option<String>> {
        cx.sleep(SECOND).await?;
        Ok(self.0.thing(site.name()).is_none().then(|| "dark".into()))
    }

    async fn supervise(&self, cx: &Cx, _: &Site, _: Props, (): ()) -> Done {
        self.0.work(cx, "look").await
    }
}

pub(super) struct Rig {
    pub(super) world: World,
    pub(super) engine: Engine,
    types: Types,
    pub(super) clock: FakeClock,
    pub(super) supervisor: Option<BoxRunner<'static, Summary, Error>>,
    /// The result of a supervisor that ended while it was asked something.
    pub(super) ended: Option<Result<Summary, Error>>,
}

impl Rig {
    pub(super) fn new() -> Self {
        let world = World::default();
        let types = stepclock_resources::types::standard()
            .with("Test::Service", Service(world.clone()))
            .with("Test::File", File(world.clone()))
            .with("Test::Job", Job(world.clone()))
            .with("Test::Lamp", Lamp(world.clone()));
        Self {
            engine: Engine::new(Store::memory(), types.clone()).seed(1),
            world,
            types,
            clock: FakeClock::new(),
            supervisor: None,
            ended: None,
        }
    }

    /// With a supervisor that has had a minute, and with no news.
    pub(super) fn supervising(resources: &str) -> Self {
        let mut rig = Self::new();
        rig.supervise(rig.stack(resources));
        rig.pass(60);
        rig.world.news();
        rig
    }

    pub(super) fn stack(&self, resources: &str) -> Up {
        let sources = Bundle::new("stack.yaml", &format!("resources:{resources}"));
        let stack = Stack::from_bundle(sources, &self.types);
        Up::new(stack.unwrap_or_else(|problems| panic!("{problems}")), ".")
    }

    /// Any supervisor before it crashes.
    pub(super) fn supervise(&mut self, up: Up) {
        let engine = self.engine.clone();
        let task = async move |cx: &Cx| engine.supervise(cx, up).await;
        self.supervisor = Some(TaskRunner::with_clock(self.clock.clone(), task).boxed());
    }

    /// Lets so many seconds pass, through which the supervisor must stay.
    #[track_caller]
    pub(super) fn pass(&mut self, seconds: u32) -> &World {
        let polled = self.supervisor.as_mut().unwrap().run_for(SECOND * seconds);
        assert!(polled.is_pending(), "{polled:?}");
        &self.world
    }

    /// Runs the supervisor to its end.
    #[track_caller]
    pub(super) fn end(&mut self) -> Summary {
        match self.supervisor.take().unwrap().run_for(SECOND * 3600) {
            Poll::Ready(ended) => ended.unwrap(),
            Poll::Pending => panic!("the supervisor stays"),
        }
    }

    pub(super) fn interrupt(&mut self) -> Summary {
        self.supervisor.as_mut().unwrap().cancel();
        self.end()
    }

    /// Runs a task as another process would, beside the supervisor.
    pub(super) fn ask<T>(
        &mut self,
        task: impl AsyncFnOnce(&Cx, &Engine) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let engine = self.engine.clone();
        let mut client =
            TaskRunner::with_clock(self.clock.clone(), async |cx| task(cx, &engine).await);
        for _ in 0..10_000 {
            if let Poll::Ready(result) = client.run_for(Duration::ZERO) {
                return result;
            }
            let Some(supervisor) = &mut self.supervisor else {
                return client.run();
            };
            if let Poll::Ready(ended) = supervisor.run_for(SECOND / 10) {
                (self.supervisor, self.ended) = (None, Some(ended));
            }
        }
        panic!("there is no answer");
    }

    #[track_caller]
    pub(super) fn up(&mut self, resources: &str) -> Summary {
        let up = self.stack(resources);
        self.ask(async |cx, engine| engine.up(cx, up).await)
            .unwrap()
    }

    /// The status and the reason of a resource, or of the stack if the path is empty.
    pub(super) fn status(&mut self, path: &str) -> String {
        let stack = self.ask(async |cx, engine| engine.status(cx).await);
        let stack = stack.unwrap().unwrap();
        let shown = match stack.resource(path) {
            Some(one) => format!("{} {}", one.status(), one.reason()),
            None if path.is_empty() => format!("{} {}", stack.status(), stack.reason()),
            None => "none".into(),
        };
        shown.trim().into()
    }
}
