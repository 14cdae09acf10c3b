//! Three workers that a script starts, pauses and kills, with their stacks and their senders.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::{or, poll_fn};
use serde::Deserialize;
use stepclock::{Cx, TaskGroup, Watch};
use stepclock_resources::resource::host::Entry;
use stepclock_resources::resource::{
    Kind, Property, Recovered, Resource, ResourceError, Schema, Site, Types, Value,
};
use stepclock_resources::types::standard;
use stepclock_resources::wait::{Inbox, Signal};

use crate::stack::{Bundle, Stack};
use crate::state::Phase;
use crate::store::tests::model::{Model, now};
use crate::store::{Cursor, Store};
use crate::sync::{lock, next_change};
use crate::worker::inbox::WorkerInbox;
use crate::{Engine, Error, Summary, Up, Worker, WorkerEvent};

const STACK: &str = "
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  before: {type: Test::Job, depends_on: ready, properties: {stack: {get_param: OS::stack_name}}}
  wait:
    type: OS::Heat::WaitCondition
    depends_on: before
    properties: {handle: {get_resource: ready}, count: 2, timeout: 1h}
  after: {type: Test::Job, depends_on: wait, properties: {stack: {get_param: OS::stack_name}}}
";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Dead,
    Running,
    Draining,
    Paused,
    CutOff,
}

pub(super) struct Fleet {
    pub(super) model: Arc<Model>,
    max_in_memory: usize,
    modes: [Watch<Mode>; 3],
    job: Job,
    log: Arc<Mutex<Vec<String>>>,
    /// The stack and the id of each signal that has yet to get its 200. None is sent after that.
    unsent: Mutex<BTreeSet<(String, u32)>>,
    /// Has a value once signals are sent, and moves when there are more.
    sending: Watch<()>,
}

/// Takes three seconds. Like a command on another machine, it cannot tell whether it has run.
#[derive(Clone, Default)]
struct Job {
    /// The stack and the name of each one that has begun.
    runs: Arc<Mutex<Vec<(String, String)>>>,
    fingerprint: Arc<Mutex<Option<String>>>,
}

#[derive(Deserialize)]
struct Props {
    stack: String,
}

impl Resource for Job {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        let check = |name: &Value| match name.as_str() {
            Some("ready") => panic!("no"),
            _ => Ok(()),
        };
        Schema::new("").property(Property::new("stack", Kind::String, "").check(check))
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<(), ResourceError> {
        site.checkpoint(cx, &true).await?;
        lock(&self.runs).push((props.stack, site.name().into()));
        Ok(cx.sleep(Duration::from_secs(3)).await?)
    }

    async fn recover(&self, _: &Cx, site: &Site, _: Props) -> Result<Recovered<()>, ResourceError> {
        Ok(match site.last_checkpoint::<bool>()? {
            Some(_) => Recovered::Unknown("it may have begun".into()),
            None => Recovered::Redo,
        })
    }

    async fn fingerprint(
        &self,
        _: &Cx,
        _: &Site,
        _: Props,
    ) -> Result<Option<String>, ResourceError> {
        Ok(lock(&self.fingerprint).clone())
    }
}

/// It runs for ever.
struct Service;

impl Resource for Service {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        Job::default().schema().stoppable()
    }

    async fn create(&self, _: &Cx, _: &Site, _: Props) -> Result<(), ResourceError> {
        Ok(())
    }

    async fn supervise(&self, cx: &Cx, _: &Site, _: Props, (): ()) -> Result<(), ResourceError> {
        Ok(cx.sleep(Duration::MAX).await?)
    }
}

impl Fleet {
    pub(super) const MAX_STACKS: usize = 40;

    /// With an even seed, every stack that can be is evicted.
    pub(super) fn new(seed: u64) -> Self {
        Self {
            model: Model::new(seed),
            modes: [(); 3].map(|()| Watch::new(Mode::Dead)),
            max_in_memory: if seed.is_multiple_of(2) {
                0
            } else {
                usize::MAX
            },
            job: Job::default(),
            log: Arc::default(),
            unsent: Mutex::default(),
            sending: Watch::empty(),
        }
    }

    /// Runs the workers for as long as the script does.
    pub(super) async fn beside(
        &self,
        cx: &Cx,
        script: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let mut group = TaskGroup::new();
        for slot in 0..self.modes.len() {
            group.add(format!("worker {slot}"), self.live(cx, slot));
        }
        let workers = async { group.run(cx).await.into_result().map(drop) };
        self.keeping_time(cx, or(script, workers)).await
    }

    pub(super) async fn keeping_time<T>(&self, cx: &Cx, task: impl Future<Output = T>) -> T {
        let (mut task, start) = (pin!(task), *lock(&self.model.now));
        poll_fn(|context| {
            *lock(&self.model.now) = start + cx.now().since_origin();
            task.as_mut().poll(context)
        })
        .await
    }

    pub(super) fn set(&self, slot: usize, mode: Mode) {
        self.modes[slot].set(mode);
    }

    /// Each life is a new process. One that is paused is simply not polled.
    async fn live(&self, cx: &Cx, slot: usize) -> Result<(), Error> {
        let mut modes = self.modes[slot].reader();
        loop {
            let link = self.model.link(&slot.to_string());
            let (is_cut, worker) = (
                link.is_cut.clone(),
                self.worker(slot, Store::new(link, None)),
            );
            let mut process = Box::pin(self.work(cx, &worker));
            let mut mode = Mode::Dead;
            loop {
                let change = async { modes.changed(cx).await.map(Some).map_err(Error::from) };
                let reading = match mode {
                    Mode::Dead | Mode::Paused => change.await?,
                    _ => or(change, async { process.as_mut().await.map(|()| None) }).await?,
                };
                let Some(reading) = reading else { break };
                modes.acknowledge(&reading);
                mode = *reading;
                is_cut.store(mode == Mode::CutOff, Relaxed);
                match mode {
                    Mode::Dead => break,
                    Mode::Draining => worker.drain(),
                    _ => {}
                }
            }
        }
    }

    pub(super) fn worker(&self, slot: usize, store: Store) -> Worker {
        let (log, model) = (self.log.clone(), self.model.clone());
        let observer = move |event: &WorkerEvent<'_>| {
            let what = match event {
                WorkerEvent::Took { stack } => format!("took {stack}"),
                WorkerEvent::Finished { stack, .. } => format!("finished {stack}"),
                WorkerEvent::HandedOver { stack } => format!("handed over {stack}"),
                WorkerEvent::Lost { stack } => format!("lost {stack}"),
                WorkerEvent::Failed { stack, error } => format!("failed {stack}: {error}"),
                _ => return,
            };
            lock(&log).push(format!("{}s {slot} {what}", lock(&model.now).as_secs_f64()));
        };
        let worker = Worker::new(store, self.types()).max_stacks(Self::MAX_STACKS);
        worker.for_test(1, self.max_in_memory).on_event(observer)
    }

    pub(super) async fn work(&self, cx: &Cx, worker: &Worker) -> Result<(), Error> {
        let inbox = WorkerInbox::new(worker);
        let send = async {
            let mut sending = self.sending.reader();
            loop {
                next_change(cx, &mut sending).await?;
                while self.send_one(cx, &inbox).await? {}
            }
        };
        or(worker.run_with(cx, &inbox), async { cx.shield(send).await }).await
    }

    /// Says whether there was one to send.
    async fn send_one(&self, cx: &Cx, inbox: &WorkerInbox<'_>) -> Result<bool, Error> {
        cx.sleep(Duration::from_millis(500 + self.model.roll(1000)))
            .await?;
        let unsent = Vec::from_iter(lock(&self.unsent).iter().cloned());
        if unsent.is_empty() {
            return Ok(false);
        }
        let (stack, id) = &unsent[self.model.roll(unsent.len() as u64) as usize];
        if let Some(handle) = now(self.model.data.load(stack)).handles.pop() {
            let token = handle.token.parse().unwrap();
            let send = async {
                inbox.check(&token).await?;
                inbox.deliver(&token, Signal::success().id(id)).await
            };
            if cx.wait(send).await?.is_ok() {
                lock(&self.unsent).remove(&(stack.clone(), *id));
            }
        }
        Ok(true)
    }

    pub(super) fn release_signals(&self) {
        self.sending.set(());
    }

    fn types(&self) -> Types {
        (standard().with("Test::Job", self.job.clone())).with("Test::Service", Service)
    }

    pub(super) fn client(&self, stack: &str) -> Engine {
        Engine::new(Store::new(self.model.link("client"), None), self.types()).name(stack)
    }

    /// A request whose answer was lost has been stored all the same.
    pub(super) async fn submit(&self, cx: &Cx, name: &str) -> Result<(), Error> {
        let up = self.up(STACK)?;
        while now(self.model.data.incoming(name, Cursor::default()))
            .request
            .is_none()
        {
            if (self.client(name).submit(cx, up.clone()).await).is_err() {
                cx.sleep(Duration::from_secs(1)).await?;
            }
        }
        lock(&self.unsent).extend([1, 2].map(|id| (name.to_owned(), id)));
        if self.sending.latest().is_some() {
            self.release_signals();
        }
        Ok(())
    }

    /// The usual stack under `--keep-going`, with a resource more that fails at once.
    pub(super) async fn submit_failing(&self, cx: &Cx, name: &str) -> Result<(), Error> {
        let no_such_part = "{str_split: [x, {get_attr: [ready, token]}, 7]}";
        let bad = format!("  bad: {{type: Test::Job, properties: {{stack: {no_such_part}}}}}");
        let up = self.up(&format!("{STACK}{bad}"))?.keep_going(true);
        lock(&self.unsent).extend([1, 2].map(|id| (name.to_owned(), id)));
        self.client(name).submit(cx, up).await
    }

    /// The value that makes the check panic is known only once the stack runs.
    pub(super) async fn submit_panicking(&self, cx: &Cx, name: &str) -> Result<(), Error> {
        let text = "
resources:
  word: {type: OS::Heat::Value, properties: {value: ready}}
  bad: {type: Test::Job, properties: {stack: {get_attr: [word, value]}}}";
        self.submit_text(cx, name, text).await
    }

    pub(super) async fn submit_service(&self, cx: &Cx, name: &str) -> Result<(), Error> {
        let up = self.up("resources: {it: {type: Test::Service, properties: {stack: any}}}")?;
        self.client(name).submit(cx, up).await
    }

    pub(super) async fn submit_text(&self, cx: &Cx, name: &str, text: &str) -> Result<(), Error> {
        self.client(name).submit(cx, self.up(text)?).await
    }

    /// Changes what every job reads.
    pub(super) fn edit_inputs(&self, text: &str) {
        *lock(&self.job.fingerprint) = Some(text.to_owned());
    }

    fn up(&self, text: &str) -> Result<Up, Error> {
        let stack = Stack::from_bundle(Bundle::new("stack.yaml", text), &self.types())?;
        Ok(Up::new(stack, "/"))
    }

    pub(super) async fn submit_unknown_type(&self, cx: &Cx, name: &str) -> Result<(), Error> {
        let types = standard().with("Test::Newer", Job::default());
        let sources = Bundle::new("stack.yaml", "resources: {a: {type: Test::Newer}}");
        let up = Up::new(Stack::from_bundle(sources, &types)?, "/");
        self.client(name).submit(cx, up).await
    }

    pub(super) fn log(&self) -> Vec<String> {
        lock(&self.log).clone()
    }

    /// The jobs of a stack that have begun.
    pub(super) fn runs(&self, stack: &str) -> Vec<String> {
        let runs = lock(&self.job.runs);
        let own = runs.iter().filter(|(other, _)| other == stack);
        own.map(|(_, job)| job.clone()).collect()
    }

    pub(super) fn status(&self, stack: &str) -> String {
        let progress = now(self.model.data.load(stack)).progress;
        progress.unwrap().status.to_string()
    }

    /// How its latest request went.
    pub(super) fn summary(&self, stack: &str) -> Summary {
        let progress = now(self.model.data.load(stack)).progress.unwrap();
        progress
            .run_state
            .result
            .unwrap()
            .into_summary(progress.outputs)
    }

    /// How many runs it has had.
    pub(super) fn run_count(&self, stack: &str) -> i64 {
        now(self.model.data.load(stack)).progress.unwrap().run
    }

    pub(super) fn reason(&self, stack: &str, path: &str) -> String {
        let mut rows = now(self.model.data.load(stack)).instances.into_iter();
        rows.find(|row| row.id.path == path)
            .unwrap()
            .reason()
            .to_owned()
    }

    pub(super) fn is_busy(&self) -> bool {
        !lock(&self.unsent).is_empty() || now(self.model.data.list()).iter().any(|one| one.is_due)
    }

    /// Asserts what must hold at the end, and counts the stacks that wait for `resolve`.
    pub(super) fn check(&self) -> usize {
        let stacks = now(self.model.data.list());
        let is_blocked = |name: &str| {
            let entries = now(self.model.data.incoming(name, Cursor::default())).entries;
            for id in [1, 2] {
                let signal = Entry::Signal(Signal::success().id(id));
                assert!(
                    entries.iter().any(|(_, entry)| *entry == signal),
                    "{name} lost {id}"
                );
            }
            let (runs, log) = (self.runs(name), self.log());
            if self.status(name) == "CREATE_COMPLETE" {
                assert_eq!(runs, ["before", "after"], "{name}: {log:#?}");
                return false;
            }
            assert!(
                ["before", "after"].starts_with(&Vec::from_iter(runs.iter().map(|job| &**job)))
            );
            let mut rows = now(self.model.data.load(name)).instances;
            rows.retain(|row| row.phase() != Phase::Complete);
            let is_unknown = |row: &crate::state::Instance| {
                row.type_name == "Test::Job" && row.reason().starts_with("it may have begun")
            };
            assert!(
                matches!(&rows[..], [row] if is_unknown(row)),
                "{name}: {rows:#?} {log:#?}"
            );
            true
        };
        stacks.iter().filter(|one| is_blocked(&one.name)).count()
    }
}
