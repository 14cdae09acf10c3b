//! The inputs that are in use, each with its latest value and its readers.
//!
//! No task stands above the renderings. Each reader of an input runs a task that queues for the
//! input's one permit, and the holder does the watching for all.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value as Json;
use stepclock::{Cx, GroupHandle, Semaphore, TaskId, Watch, WatchReader};

use super::source::Function;
use super::{lock, vault};
use crate::text::printable;

/// The pause before a source is called again, after it let a timeout of its own escape.
const RESTART: Duration = Duration::from_secs(1);

/// Names an input.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(super) struct Key {
    pub(super) function: Arc<str>,
    pub(super) name: Arc<str>,
}

/// As a template would write it.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (function, name) = self.as_written();
        write!(f, "{function}(\"{}\")", printable(name))
    }
}

impl Key {
    /// Its function and its name, less what is written to Vault.
    pub(super) fn as_written(&self) -> (&str, &str) {
        let function = self.function.rsplit('.').next().unwrap_or_default();
        if vault::owns(self) {
            return (function, vault::path_of(&self.name));
        }
        (function, &self.name)
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Answer {
    Found(Arc<Json>),
    /// A value that is not UTF-8.
    Binary(Arc<[u8]>),
    Absent,
    Unusable(Arc<str>),
    /// Vault would have to issue it.
    Withheld,
}

/// An answer, and what de-duplication has to know of it.
#[derive(Clone, PartialEq)]
pub(super) struct Reading {
    pub(super) answer: Answer,
    /// Consul's index when it gave the answer. A later answer has a higher one.
    pub(super) index: u64,
    /// Whether ACLs have left something out.
    pub(super) is_cut: bool,
}

impl From<Answer> for Reading {
    fn from(answer: Answer) -> Self {
        Self {
            answer,
            index: 0,
            is_cut: false,
        }
    }
}

/// How one rendering hears from all its inputs.
#[derive(Clone)]
pub(super) struct Notifiers {
    /// Is set when an answer changes.
    pub(super) changes: Watch<()>,
    /// Is set then too, and when an outage begins or ends.
    pub(super) activity: Watch<()>,
    /// How often this reader wants a secret that has no lease to be read.
    pub(super) refresh: Option<Duration>,
}

impl Notifiers {
    pub(super) fn new(refresh: Option<Duration>) -> Self {
        Self {
            changes: Watch::empty(),
            activity: Watch::new(()),
            refresh,
        }
    }
}

struct Input {
    key: Key,
    watcher: Semaphore,
    /// Is set when it gets another reader.
    arrivals: Watch<()>,
    state: Mutex<State>,
}

impl Input {
    fn new(key: Key) -> Arc<Self> {
        Arc::new(Self {
            key,
            watcher: Semaphore::new(1),
            arrivals: Watch::new(()),
            state: Mutex::default(),
        })
    }
}

#[derive(Default)]
struct State {
    reading: Option<Reading>,
    outage: Option<String>,
    readers: BTreeMap<u64, Notifiers>,
    readers_ever: u64,
}

/// Where a [`Source`](super::Source) puts what it learns about one name. Repeating the last answer
/// wakes no template. Clones work from any thread.
#[derive(Clone)]
pub struct Feed(Arc<Input>);

impl Feed {
    /// It holds this value.
    pub fn found(&self, value: impl Into<Json>) {
        self.answer(Answer::Found(Arc::new(value.into())));
    }

    /// There is no such thing.
    pub fn absent(&self) {
        self.answer(Answer::Absent);
    }

    /// It is there, and cannot be used. A template that reads it fails with this reason.
    pub fn unusable(&self, reason: impl fmt::Display) {
        self.answer(Answer::Unusable(reason.to_string().into()));
    }

    /// The source cannot answer for now. Its last answer stays in use, and the reason is shown
    /// until its next answer.
    pub fn unavailable(&self, reason: impl fmt::Display) {
        let (outage, mut state) = (Some(reason.to_string()), lock(&self.0.state));
        if state.outage != outage {
            state.outage = outage;
            for notifiers in state.readers.values() {
                notifiers.activity.set(());
            }
        }
    }

    pub(super) fn answer(&self, answer: Answer) {
        self.give(answer.into());
    }

    /// The shortest time that a reader asks for, with `default` for those that do not say.
    pub(super) fn refresh(&self, default: Duration) -> Duration {
        let state = lock(&self.0.state);
        state
            .readers
            .values()
            .map(|it| it.refresh.unwrap_or(default))
            .min()
            .unwrap_or(default)
    }

    /// One that is no template's input, and has one reader.
    pub(super) fn of_its_own(notifiers: &Notifiers) -> Self {
        let input = Input::new(Key {
            function: "".into(),
            name: "".into(),
        });
        lock(&input.state).readers.insert(0, notifiers.clone());
        Self(input)
    }

    pub(super) fn key(&self) -> &Key {
        &self.0.key
    }

    pub(super) fn arrivals(&self) -> &Watch<()> {
        &self.0.arrivals
    }

    pub(super) fn give(&self, reading: Reading) {
        let mut state = lock(&self.0.state);
        let is_new = state
            .reading
            .as_ref()
            .is_none_or(|old| old.answer != reading.answer);
        let is_as_cut = state
            .reading
            .as_ref()
            .is_some_and(|old| old.is_cut == reading.is_cut);
        state.reading = Some(reading);
        if state.outage.take().is_none() && !is_new && is_as_cut {
            return;
        }
        for notifiers in state.readers.values() {
            if is_new {
                notifiers.changes.set(());
            }
            notifiers.activity.set(());
        }
    }

    /// Watches the input whenever it is this reader's turn, until it is interrupted.
    async fn serve(self, cx: Cx, function: Function) -> stepclock::Result<()> {
        let _turn = self.0.watcher.acquire(&cx).await?;
        while let Err(error) = function.watch(&cx, &self.0.key.name, &self).await {
            if cx.interrupt().is_some() {
                return Err(error);
            }
            self.unavailable(error);
            cx.sleep(RESTART).await?;
        }
        if lock(&self.0.state).reading.is_none() {
            self.unusable("its source ended with no answer");
        }
        cx.sleep(Duration::MAX).await
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Feed({})", self.0.key)
    }
}

pub(super) type Watchers = GroupHandle<'static, ()>;

#[derive(Clone, Default)]
pub(super) struct Inputs(Arc<Mutex<HashMap<Key, Arc<Input>>>>);

impl Inputs {
    /// Makes the owner of `notifiers` a reader of an input, with a task among its `watchers`.
    pub(super) fn subscribe(
        &self,
        cx: &Cx,
        key: &Key,
        function: Function,
        notifiers: &Notifiers,
        watchers: &Watchers,
    ) -> Subscription {
        let mut inputs = lock(&self.0);
        let input = inputs
            .entry(key.clone())
            .or_insert_with(|| Input::new(key.clone()));
        let mut state = lock(&input.state);
        state.readers_ever += 1;
        let number = state.readers_ever;
        state.readers.insert(number, notifiers.clone());
        drop(state);
        input.arrivals.set(());
        let task = Feed(input.clone()).serve(cx.clone(), function);
        // The group refuses only when it is ending, and the reader with it.
        let task = watchers.submit(key.to_string(), task).ok();
        Subscription {
            inputs: self.clone(),
            input: input.clone(),
            number,
            task: task.map(|token| (watchers.clone(), token.id())),
        }
    }
}

/// Waits until a watch is set again.
pub(super) async fn next_change<T>(cx: &Cx, reader: &mut WatchReader<T>) -> stepclock::Result<()> {
    let latest = reader.changed(cx).await?;
    reader.acknowledge(&latest);
    Ok(())
}

/// A reader that has seen what the watch has now.
pub(super) fn from_now<T>(watch: &Watch<T>) -> WatchReader<T> {
    let mut reader = watch.reader();
    if let Some(latest) = watch.latest() {
        reader.acknowledge(&latest);
    }
    reader
}

/// One rendering's use of one input. The input is forgotten with the last of them.
pub(super) struct Subscription {
    inputs: Inputs,
    input: Arc<Input>,
    number: u64,
    task: Option<(Watchers, TaskId)>,
}

impl Subscription {
    pub(super) fn answer(&self) -> Option<Answer> {
        self.reading().map(|it| it.answer)
    }

    pub(super) fn reading(&self) -> Option<Reading> {
        lock(&self.input.state).reading.clone()
    }

    pub(super) fn outage(&self) -> Option<String> {
        lock(&self.input.state).outage.clone()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if let Some((watchers, task)) = &self.task {
            watchers.cancel(*task);
        }
        let mut inputs = lock(&self.inputs.0);
        let mut state = lock(&self.input.state);
        state.readers.remove(&self.number);
        if state.readers.is_empty() {
            inputs.remove(&self.input.key);
        }
    }
}
