//! One template, and the inputs that it is known to read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use blocking::unblock;
use indexmap::IndexMap;
use sha2::{Digest, Sha256};
use stepclock::{Cx, Debounce, WatchReader};

use super::consul::Member;
use super::evaluation::{Evaluation, evaluate};
use super::inputs::{Answer, Key, Notifiers, Subscription, Watchers, next_change};
use super::reads::{Findings, MAX_INPUTS, Reads};
use super::template::Occasion;
use super::{Sources, Template, vault};
use crate::text::{MASK, printable};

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
    /// Its whole output, which is not UTF-8. Only a Go template can give that.
    Bytes(Vec<u8>),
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
    /// Its part in the de-duplication of its inputs.
    member: Option<Member>,
    /// What `timestamp` gives.
    time: SystemTime,
    /// The latest pass has found these.
    facts: Facts,
    secrets: BTreeSet<String>,
    /// Whether a task among its watchers renews Vault's token.
    keeps_token: bool,
}

/// What a file has to know of its template, beside the output.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(feature = "local"), expect(dead_code, reason = "only a file asks"))]
pub(crate) struct Facts {
    pub(crate) reads_vault: bool,
    pub(crate) reads_time: bool,
    /// Whether it waits for what Vault would have to issue, and is only a preview.
    pub(crate) is_withheld: bool,
}

impl Rendering {
    pub(super) fn new(cx: &Cx, sources: Sources, template: Template, watchers: Watchers) -> Self {
        let notifiers = Notifiers::new(template.usage.refresh);
        let last = template.usage.memory.lock().timestamp;
        Self {
            member: Member::new(&sources, &template, &watchers),
            time: last.map_or(cx.wall_time(), |(time, _)| time),
            facts: Facts::default(),
            secrets: BTreeSet::new(),
            keeps_token: false,
            sources,
            template: Arc::new(template),
            watchers,
            changes: notifiers.changes.reader(),
            notifiers,
            inputs: IndexMap::new(),
            awaited: Vec::new(),
        }
    }

    /// Renders the template from the latest values. It waits for the source's first answer about
    /// each new input. It does not wait further if the answer is that the input is absent or
    /// unavailable.
    ///
    /// # Errors
    ///
    /// If the task is interrupted.
    pub async fn render(&mut self, cx: &Cx) -> stepclock::Result<Rendered> {
        let mut has_new_time = false;
        loop {
            let Evaluation { output, findings } = self.evaluate(cx).await?;
            self.follow(cx, &findings, output.is_ok());
            cx.note(self.status());
            if self.hear_from(cx, &findings.unknown).await? {
                continue;
            }
            return Ok(match output {
                _ if !self.awaited.is_empty() => Rendered::Waiting,
                Ok(bytes)
                    if findings.has_read_time
                        && self.advance_time(cx, &bytes, &mut has_new_time) =>
                {
                    continue;
                }
                Ok(bytes) => String::from_utf8(bytes)
                    .map_or_else(|error| Rendered::Bytes(error.into_bytes()), Rendered::Text),
                Err(reason) => Rendered::Failed(self.masked(reason)),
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
                next_change(cx, &mut activity).await?;
                cx.note(self.status());
            }
        };
        cx.race(settled, keep_note).await
    }

    /// The inputs that the last render found in use, each as its function and its name.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.inputs.keys().map(Key::as_written)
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
        self.masked(Vec::from_iter(waiting.into_iter().chain(outage)).join("; "))
    }

    #[cfg(feature = "local")]
    pub(crate) fn facts(&self) -> Facts {
        self.facts
    }

    /// The texts in what the latest pass has had from Vault.
    pub(crate) fn secrets(&self) -> &BTreeSet<String> {
        &self.secrets
    }

    fn masked(&self, mut text: String) -> String {
        if text.is_empty() {
            return text;
        }
        let mut secrets = Vec::from_iter(self.secrets());
        // One may be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        for secret in secrets {
            for spelling in [
                secret,
                &*printable(secret),
                &secret.escape_debug().to_string(),
            ] {
                text = text.replace(spelling, MASK);
            }
        }
        text
    }

    /// Watches the inputs that a pass has found, and no others.
    fn follow(&mut self, cx: &Cx, findings: &Findings, has_ended: bool) {
        // With a value missing, the template may have stopped short of inputs that it needs.
        if findings.unknown.is_empty() || self.inputs.len() > MAX_INPUTS {
            // While the old output stays, so must the leases in it.
            let keeps_leases =
                !(has_ended && findings.absent.is_empty()) && self.inputs.len() <= MAX_INPUTS;
            self.inputs
                .retain(|key, _| findings.read.contains(key) || (keeps_leases && vault::owns(key)));
        }
        for key in &findings.unknown {
            self.subscribe(cx, key, &findings.private);
        }
        if findings.has_put_off_secret && !self.keeps_token {
            let task = self.sources.vault.clone().keep_token(cx.clone());
            self.keeps_token = self.watchers.submit("Vault's token", task).is_ok();
        }
        self.awaited = findings
            .absent
            .iter()
            .chain(&findings.unknown)
            .cloned()
            .collect();
        self.facts = Facts {
            reads_vault: self.inputs.keys().any(vault::owns),
            reads_time: findings.has_read_time,
            is_withheld: findings.is_withheld,
        };
    }

    /// The time in an output is that of its last change, since the time alone is no reason to write
    /// a file. Says whether `output` has changed, and has to be made again with the new time.
    fn advance_time(&mut self, cx: &Cx, output: &[u8], has_new_time: &mut bool) -> bool {
        let usage = &self.template.usage;
        let digest = Sha256::digest(output).into();
        let mut memory = usage.memory.lock();
        if !*has_new_time && memory.timestamp != Some((self.time, digest)) {
            self.time = cx.wall_time();
            *has_new_time = true;
            return true;
        }
        if usage.occasion != Occasion::Preview {
            memory.timestamp = Some((self.time, digest));
        }
        false
    }

    async fn evaluate(&mut self, cx: &Cx) -> stepclock::Result<Evaluation> {
        let turn = self.sources.evaluations.acquire(cx).await?;
        if let Some(latest) = self.notifiers.changes.latest() {
            self.changes.acknowledge(&latest);
        }
        let answers = self.inputs.iter();
        let answers = answers.filter_map(|(key, input)| Some((key.clone(), input.answer()?)));
        let answers = HashMap::from_iter(answers);
        self.secrets.clear();
        for (key, answer) in &answers {
            if let (true, Answer::Found(json)) = (vault::owns(key), answer) {
                vault::add_texts(json, &mut self.secrets);
            }
        }
        let (sources, template) = (self.sources.clone(), self.template.clone());
        let reads = Reads::new(sources.clone(), template.clone(), answers, self.time);
        cx.io(unblock(move || {
            let _turn = turn;
            evaluate(&template, &sources, reads)
        }))
        .await
    }

    fn subscribe(&mut self, cx: &Cx, key: &Key, private: &HashSet<Key>) {
        let Some(function) = self.sources.functions.get(&key.function).cloned() else {
            return;
        };
        let prefix = self.template.usage.shared_under.as_deref();
        let is_shared =
            !private.contains(key) && prefix.is_some_and(|it| self.sources.may_share(key, it));
        self.inputs.entry(key.clone()).or_insert_with(|| {
            match self.member.as_mut().filter(|_| is_shared) {
                Some(member) => member.subscribe(cx, key, function, &self.notifiers),
                None => self.sources.inputs.subscribe(
                    cx,
                    key,
                    function,
                    &self.notifiers,
                    &self.watchers,
                ),
            }
        });
    }

    /// Waits until each of `keys` has an answer or an outage, and says whether any has an answer.
    async fn hear_from(&self, cx: &Cx, keys: &[Key]) -> stepclock::Result<bool> {
        let mut activity = self.notifiers.activity.reader();
        let inputs = || keys.iter().filter_map(|key| self.inputs.get(key));
        for input in inputs() {
            while input.answer().is_none() && input.outage().is_none() {
                next_change(cx, &mut activity).await?;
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
