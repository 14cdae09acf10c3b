//! What one pass over a template reads, with the answers that there are so far.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use indexmap::IndexSet;
use serde_json::Value as Json;

use super::inputs::{Answer, Key};
use super::template::Occasion;
use super::{MAX_TEXT_BYTES, Sources, Template, vault};

pub(super) const MAX_INPUTS: usize = 10_000;

/// A unit pays for one instruction, or for 64 bytes of data.
pub(super) const FUEL: u64 = 4_000_000;

pub(super) fn out_of_fuel() -> String {
    format!("stopped after {FUEL} steps; does it loop or grow without end?")
}

pub(super) fn out_of_room() -> String {
    format!(
        "stopped at {} MiB of output; does it grow without end?",
        MAX_TEXT_BYTES >> 20
    )
}

pub(super) struct Reads {
    sources: Sources,
    template: Arc<Template>,
    answers: HashMap<Key, Answer>,
    now: SystemTime,
    /// Whether a secret may have gone into what the template does from here on.
    has_met_secret: bool,
    /// Whether it lacks the answer of an input that is not from Vault.
    lacks_plain_input: bool,
    findings: Findings,
}

/// What a pass has found out about its template.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) read: HashSet<Key>,
    /// Those that are absent, with nothing to use instead.
    pub(super) absent: IndexSet<Key>,
    /// Those that have no answer yet.
    pub(super) unknown: Vec<Key>,
    /// Those whose names may be made from a secret.
    pub(super) private: HashSet<Key>,
    pub(super) has_read_time: bool,
    /// Whether it has put off asking for a secret, until another input is there.
    pub(super) has_put_off_secret: bool,
    /// Whether it needs what Vault would have to issue, and is only a preview.
    pub(super) is_withheld: bool,
}

impl Reads {
    pub(super) fn new(
        sources: Sources,
        template: Arc<Template>,
        answers: HashMap<Key, Answer>,
        now: SystemTime,
    ) -> Self {
        Self {
            has_met_secret: template.usage.has_secret_vars,
            lacks_plain_input: false,
            findings: Findings::default(),
            sources,
            template,
            answers,
            now,
        }
    }

    pub(super) fn has_function(&self, name: &str) -> bool {
        self.sources.functions.contains_key(name)
    }

    /// Whether it is a source of ours, which the user has not replaced.
    pub(super) fn is_built_in(&self, name: &str) -> bool {
        self.has_function(name) && !self.sources.added.iter().any(|it| it == name)
    }

    pub(super) fn when_absent(&self, function: &str) -> Option<Json> {
        self.sources.functions.get(function)?.when_absent()
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        (self.sources.variables)(name)
    }

    pub(super) fn now(&mut self) -> SystemTime {
        self.findings.has_read_time = true;
        self.now
    }

    /// Whether the pass has gone on with a guess in place of a value.
    pub(super) fn has_guessed(&self) -> bool {
        !self.findings.absent.is_empty() || !self.findings.unknown.is_empty()
    }

    /// Gives the input's key, and its answer if there is one. An unusable input is an error.
    pub(super) fn read(
        &mut self,
        mut function: &str,
        argument: &str,
    ) -> Result<(Key, Option<Answer>), String> {
        if function == vault::SECRET && self.template.usage.occasion == Occasion::Preview {
            function = vault::PREVIEW;
        }
        let Some((function, source)) = self.sources.functions.get_key_value(function) else {
            return Err(format!("there is no function {function:?}"));
        };
        let key_of = |name: &str| Key {
            function: function.clone(),
            name: name.into(),
        };
        let refuse = |reason: &str| format!("{}: {reason}", key_of(argument));
        if argument.contains('\0') {
            return Err(refuse("a name cannot have a NUL in it"));
        }
        let name = source.name(argument, &self.template.directory);
        let key = key_of(&name.map_err(|reason| refuse(&reason))?);
        let answer = self.answers.get(&key).cloned();
        if answer.is_none() && self.may_issue_in_vain(&key) {
            self.findings.has_put_off_secret = true;
            return Ok((key, None));
        }

        let is_first = self.findings.read.insert(key.clone());
        if self.findings.read.len() > MAX_INPUTS {
            return Err(format!("it reads more than {MAX_INPUTS} inputs"));
        }
        let is_shared = self.template.usage.shared_under.is_some();
        if is_first && is_shared && self.has_met_secret && !self.template.text.contains(argument) {
            self.findings.private.insert(key.clone());
        }
        self.has_met_secret |= vault::owns(&key);
        match &answer {
            Some(Answer::Unusable(reason)) => return Err(refuse(reason)),
            Some(Answer::Withheld) => {
                self.findings.is_withheld = true;
                self.findings.absent.insert(key.clone());
            }
            None if is_first => {
                self.lacks_plain_input |= !vault::owns(&key);
                self.findings.unknown.push(key.clone());
            }
            _ => {}
        }
        Ok((key, answer))
    }

    /// Says that there is no output while the input has the answer that it has.
    pub(super) fn wait_for(&mut self, key: Key) {
        if self.answers.contains_key(&key) {
            self.findings.absent.insert(key);
        }
    }

    /// A guess may have led into a branch that the template does not take, and to ask for a secret
    /// may issue a login. Only plain reads of secrets are made side by side.
    fn may_issue_in_vain(&self, key: &Key) -> bool {
        let is_blind = self.lacks_plain_input || !self.findings.absent.is_empty();
        *key.function == *vault::SECRET
            && (is_blind || (vault::is_write(&key.name) && self.has_guessed()))
    }

    pub(super) fn take_findings(&mut self) -> Findings {
        let mut findings = std::mem::take(&mut self.findings);
        if findings.read.len() > MAX_INPUTS {
            // To fetch them all would only put off the error.
            findings.read.retain(|key| self.answers.contains_key(key));
            findings.unknown.clear();
            findings.absent.clear();
        }
        findings
    }
}
