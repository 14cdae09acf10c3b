//! An `exec` block: a command, its variables, and how it is stopped.

use std::collections::BTreeMap;
use std::env;
use std::time::Duration;

use serde_json::{Value as Json, json};
use stepclock_resources::command::{UnixSignal, with_exec};

use super::{Variables, signal, unsupported};
use crate::render::hcl::Setting;

#[derive(Default)]
pub(in crate::render) struct Exec {
    /// One word is a shell line.
    words: Vec<String>,
    is_disabled: bool,
    pub(in crate::render) timeout: Option<Duration>,
    pub(in crate::render) splay: Option<Duration>,
    pub(in crate::render) reload_signal: Option<UnixSignal>,
    pub(in crate::render) kill_signal: Option<UnixSignal>,
    pub(in crate::render) kill_timeout: Option<Duration>,
    pub(in crate::render) custom: BTreeMap<String, String>,
    is_pristine: bool,
    allowed: Vec<String>,
    denied: Vec<String>,
}

impl Exec {
    /// `name` is that of the setting inside the block.
    pub(super) fn set(&mut self, name: &str, setting: &Setting) -> Result<(), String> {
        match name {
            "command" => self.words = setting.texts()?,
            "enabled" => self.is_disabled = !setting.truth()?,
            "timeout" => self.timeout = Some(setting.duration()?),
            "splay" => self.splay = Some(setting.duration()?),
            "reload_signal" => self.reload_signal = signal(setting)?,
            "kill_signal" => self.kill_signal = signal(setting)?,
            "kill_timeout" => self.kill_timeout = Some(setting.duration()?),
            "env.pristine" => self.is_pristine = setting.truth()?,
            "env.allowlist" | "env.whitelist" => self.allowed.extend(patterns(setting)?),
            "env.denylist" | "env.blacklist" => self.denied.extend(patterns(setting)?),
            "env.custom" => {
                for text in setting.texts()? {
                    let (name, value) = text
                        .split_once('=')
                        .ok_or_else(|| setting.problem("must be a list of NAME=VALUE"))?;
                    self.custom.insert(name.to_owned(), value.to_owned());
                }
            }
            _ => return Err(unsupported(setting)),
        }
        Ok(())
    }

    /// Gives the command the settings of the servers, so that a client which it runs finds the same.
    /// The secret ones are left out, since they would be among its arguments.
    pub(super) fn inherit(&mut self, variables: &Variables) {
        for (name, value) in variables.all() {
            if !value.is_empty() && !Variables::is_secret(name) && !self.withholds(name) {
                self.custom.entry(name.to_owned()).or_insert(value);
            }
        }
    }

    /// As a stack file has it: a line or a list. With `sets_custom`, it sets the custom variables itself.
    pub(in crate::render) fn command(&self, sets_custom: bool) -> Option<Json> {
        if self.is_disabled || self.words.iter().all(|it| it.trim().is_empty()) {
            return None;
        }
        let mut options = Vec::new();
        for name in env::vars_os()
            .filter_map(|(name, _)| name.into_string().ok())
            .filter(|it| self.withholds(it))
        {
            options.extend(["-u".to_owned(), name]);
        }
        if sets_custom {
            options.extend(
                self.custom
                    .iter()
                    .map(|(name, value)| format!("{name}={value}")),
            );
        }
        let words = match &self.words[..] {
            [line] if options.is_empty() => return Some(json!(with_exec(line))),
            [line] => vec!["/bin/sh".into(), "-c".into(), with_exec(line)],
            words => words.to_vec(),
        };
        if options.is_empty() {
            return Some(json!(words));
        }
        Some(json!([vec!["env".to_owned()], options, words].concat()))
    }

    fn withholds(&self, name: &str) -> bool {
        let is_among = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, name));
        let is_allowed = self.allowed.is_empty() || is_among(&self.allowed);
        !self.custom.contains_key(name)
            && (self.is_pristine || !is_allowed || is_among(&self.denied))
    }
}

fn patterns(setting: &Setting) -> Result<Vec<String>, String> {
    let patterns = setting.texts()?;
    if patterns.iter().any(|it| it.contains(['?', '[', '\\'])) {
        return Err(setting.problem("can have no wildcard but *"));
    }
    Ok(patterns)
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, others)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = others.rsplit_once('*').unwrap_or(("", others));
    let inside = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    inside
        .and_then(|inside| {
            middle
                .split('*')
                .try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}
