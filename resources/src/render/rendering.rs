//! One template, and the inputs that it is known to read.

use std::fmt;
use std::sync::Arc;

use blocking::unblock;
use indexmap::IndexMap;
use stepclock::{Cx, Debounce, Watch, WatchReader};

use super::inputs::{Key, Notifiers, Subscription, Watchers};
use super::jinja::{self, Evaluation, MAX_INPUTS};
use super::{Sources, Template};

const MAX_NAMED: usize = 10;

/// What a template gave.
#[derive(Clone, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Rendered {
    /// Its whole output.
    Text(String),
    /// Nothing, since an input is missing. [`Rendering::status`] names it.
    Waiting,
    /// It had all its inputs, and failed for this reason.
    Failed(String),
}

/// A template whose inputs are being watched, from [`Sources::with_rendering`].
///
/// Its methods keep the task's [note](Cx::note) equal to its [status](Self::status).
pub struct Rendering {
    sources: Sources,
    template: Arc<Template>,
    watchers: Watchers,
    notifiers: Notifiers,
    changes: WatchReader<()>,
    inputs: IndexMap<Key, Subscription>,
    awaited: Vec<Key>,
}

impl Rendering {
    pub(super) fn new(sources: Sources, template: Template, watchers: Watchers) -> Self {
        let notifiers = Notifiers {
            changes: Watch::empty(),
            activity: Watch::new(()),
        };
        Self {
            sources,
            template: Arc::new(template),
            watchers,
            changes: notifiers.changes.reader(),
            notifiers,
            inputs: IndexMap::new(),
            awaited: Vec::new(),
        }
    }

    /// Renders the template from the latest values. It waits for a first word about each input that
    /// is new to it, but not for one that is absent or unavailable.
    ///
    /// # Errors
    ///
    /// If the task is interrupted.
    pub async fn render(&mut self, cx: &Cx) -> stepclock::Result<Rendered> {
        loop {
            let evaluation = self.evaluate(cx).await?;
            let unknown = evaluation.unknown;
            // With a value missing, the template may have stopped short of inputs that it needs.
            if unknown.is_empty() || self.inputs.len() > MAX_INPUTS {
                self.inputs.retain(|key, _| evaluation.read.contains(key));
            }
            for key in &unknown {
                self.subscribe(cx, key);
            }
            self.awaited = [evaluation.absent, unknown.clone()].concat();
            cx.note(self.status());
            if self.hear_from(cx, &unknown).await? {
                continue;
            }
            return Ok(match evaluation.output {
                _ if !self.awaited.is_empty() => Rendered::Waiting,
                Ok(text) => Rendered::Text(text),
                Err(reason) => Rendered::Failed(reason),
            });
        }
    }

    /// Waits until an input has changed since the last render, and the changes have settled.
    ///
    /// # Errors
    ///
    /// If the task is interrupted.
    pub async fn changed(&self, cx: &Cx, settle: &mut Debounce) -> stepclock::Result<()> {
        let settled = async { settle.settled(cx, &self.changes).await.map(drop) };
        let keep_note = async {
            let mut activity = self.notifiers.activity.reader();
            loop {
                let latest = activity.changed(cx).await?;
                activity.acknowledge(&latest);
                cx.note(self.status());
            }
        };
        cx.race(settled, keep_note).await
    }

    /// The inputs that the last render found in use, each as its function and its name.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.inputs.keys().map(|key| (&*key.function, &*key.name))
    }

    /// What it waits for, and why a source is unavailable. It is empty when all is well.
    pub fn status(&self) -> String {
        let named = self.awaited.iter().take(MAX_NAMED);
        let named = Vec::from_iter(named.map(Key::to_string)).join(", ");
        let waiting = match self.awaited.len() {
            0 => None,
            1..=MAX_NAMED => Some(format!("waiting for {named}")),
            all => Some(format!("waiting for {named} and {} more", all - MAX_NAMED)),
        };
        let outage = self.inputs.values().find_map(Subscription::outage);
        Vec::from_iter(waiting.into_iter().chain(outage)).join("; ")
    }

    async fn evaluate(&mut self, cx: &Cx) -> stepclock::Result<Evaluation> {
        let turn = self.sources.evaluations.acquire(cx).await?;
        if let Some(latest) = self.notifiers.changes.latest() {
            self.changes.acknowledge(&latest);
        }
        let answers = self.inputs.iter();
        let answers = answers.filter_map(|(key, input)| Some((key.clone(), input.answer()?)));
        let answers = answers.collect();
        let (sources, template) = (self.sources.clone(), self.template.clone());
        cx.io(unblock(move || {
            let _turn = turn;
            jinja::evaluate(&template, &sources, answers)
        }))
        .await
    }

    fn subscribe(&mut self, cx: &Cx, key: &Key) {
        let Sources {
            functions, inputs, ..
        } = &self.sources;
        if let Some(function) = functions.get(&key.function) {
            self.inputs.entry(key.clone()).or_insert_with(|| {
                inputs.subscribe(cx, key, function.clone(), &self.notifiers, &self.watchers)
            });
        }
    }

    /// Waits until each of `keys` has an answer or an outage, and says whether any has an answer.
    async fn hear_from(&self, cx: &Cx, keys: &[Key]) -> stepclock::Result<bool> {
        let mut activity = self.notifiers.activity.reader();
        let inputs = || keys.iter().filter_map(|key| self.inputs.get(key));
        for input in inputs() {
            while input.answer().is_none() && input.outage().is_none() {
                let latest = activity.changed(cx).await?;
                activity.acknowledge(&latest);
            }
        }
        Ok(inputs().any(|input| input.answer().is_some()))
    }
}

impl fmt::Debug for Rendering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.inputs()).finish()
    }
}
