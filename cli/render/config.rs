//! What consul-template's settings ask for. One that is not here is refused by name.

mod command;
mod files;
mod servers;
mod template;

use std::collections::HashSet;
use std::fs;
use std::path::{self, PathBuf};
use std::time::Duration;

use stepclock_resources::command::UnixSignal;

pub(super) use self::command::Exec;
pub(super) use self::servers::Variables;
pub(super) use self::template::{Template, Wait};
use super::RenderArgs;
use super::hcl::{Setting, Value};

const DEDUP_PREFIX: &str = "stepclock/dedup/";
const DEDUP_SESSION: Duration = Duration::from_secs(15);

/// The settings and the blocks that only tune logging, retries or connections.
const TUNING: &[&str] = &[
    "block_query_wait",
    "consul.retry",
    "consul.transport",
    "deduplicate.block_query_wait",
    "log_file",
    "log_level",
    "log_rotate",
    "retry",
    "syslog",
    "vault.client_user_agent",
    "vault.retry",
    "vault.transport",
];

#[derive(Default)]
pub(super) struct Config {
    pub(super) templates: Vec<Template>,
    pub(super) exec: Exec,
    pub(super) wait: Wait,
    pub(super) left_delimiter: Option<String>,
    pub(super) right_delimiter: Option<String>,
    pub(super) refresh: Option<Duration>,
    /// Whether a failure ends the process, even after the first render.
    pub(super) are_errors_fatal: bool,
    pub(super) variables: Variables,
    pub(super) pid_file: Option<PathBuf>,
    pub(super) kill_signal: Option<UnixSignal>,
    pub(super) reload_signal: Option<UnixSignal>,
    pub(super) warnings: Vec<String>,
    deduplicates: Option<bool>,
    dedup_prefix: Option<String>,
}

impl Config {
    /// A later setting overrides an earlier one, and the options come last.
    pub(super) fn read(args: &RenderArgs) -> Result<Self, String> {
        let mut config = Self {
            kill_signal: Some(UnixSignal::INT),
            reload_signal: Some(UnixSignal::HUP),
            ..Self::default()
        };
        let mut settings = Vec::new();
        for path in args.configs() {
            settings.extend(files::read(path.as_ref())?);
        }
        settings.extend(args.settings());
        for setting in &settings {
            if setting.name == "template" {
                config.add_templates(setting)?;
            } else {
                for setting in flattened(setting, "") {
                    config.set(&setting)?;
                }
            }
        }
        if config.templates.is_empty() {
            return Err(
                "there is no template; give -template IN:OUT, or a -config that has one".into(),
            );
        }
        let commands = config.templates.iter_mut().map(|it| &mut it.exec);
        for exec in commands.chain([&mut config.exec]) {
            exec.inherit(&config.variables);
        }
        config.check_templates()?;
        Ok(config)
    }

    fn check_templates(&self) -> Result<(), String> {
        let sources = self.templates.iter().filter_map(|it| it.source.as_ref());
        let sources = HashSet::<_>::from_iter(sources.filter_map(|it| fs::canonicalize(it).ok()));
        let mut destinations = HashSet::new();
        for template in &self.templates {
            if [template.wait, self.wait]
                .iter()
                .filter_map(|it| it.bounds())
                .any(|(min, max)| min > max)
            {
                return Err("the min of a wait is longer than its max".into());
            }
            let Some(path) = &template.destination else {
                continue;
            };
            let real = fs::canonicalize(path)
                .or_else(|_| path::absolute(path))
                .unwrap_or_else(|_| path.into());
            let problem = if path.ends_with('/') {
                "is a folder; name a file in it"
            } else if sources.contains(&real) {
                "is a template, and would be overwritten"
            } else if !destinations.insert(real) {
                "is that of two templates"
            } else {
                continue;
            };
            return Err(format!("the destination {path:?} {problem}"));
        }
        Ok(())
    }

    pub(super) fn dedup_prefix(&self) -> Option<&str> {
        let is_on = self.deduplicates.unwrap_or(self.dedup_prefix.is_some());
        is_on.then(|| self.dedup_prefix.as_deref().unwrap_or(DEDUP_PREFIX))
    }

    fn add_templates(&mut self, setting: &Setting) -> Result<(), String> {
        if setting.value == Value::List(Vec::new()) {
            return Ok(());
        }
        for block in setting
            .blocks()
            .ok_or_else(|| setting.problem("must be a block"))?
        {
            self.templates.push(Template::read(setting, block)?);
        }
        Ok(())
    }

    fn set(&mut self, setting: &Setting) -> Result<(), String> {
        let name = setting.name.as_str();
        match name {
            _ if is_tuning(name) => self.warnings.push(setting.problem("has no effect")),
            "deduplicate.enabled" => self.deduplicates = Some(setting.truth()?),
            "deduplicate.prefix" => self.dedup_prefix = Some(setting.text()?),
            "deduplicate.ttl" if setting.duration()? == DEDUP_SESSION => {}
            "deduplicate.ttl" => return Err(setting.problem("can only be 15s")),
            "default_delimiters.left" => self.left_delimiter = Some(setting.text()?),
            "default_delimiters.right" => self.right_delimiter = Some(setting.text()?),
            "err_on_failed_lookup" => only(setting, false)?,
            "kill_signal" => self.kill_signal = signal(setting)?,
            "reload_signal" => self.reload_signal = signal(setting)?,
            // No answer is stale.
            "max_stale" | "deduplicate.max_stale" => drop(setting.duration()?),
            "pid_file" => {
                self.pid_file = Some(setting.text()?)
                    .filter(|it| !it.is_empty())
                    .map(PathBuf::from)
            }
            "template_error_fatal" => self.are_errors_fatal = setting.truth()?,
            "vault.default_lease_duration" => self.refresh = Some(setting.duration()?),
            "exec.timeout" if !setting.duration()?.is_zero() => {
                return Err(setting.problem("can only be 0"));
            }
            _ => match name.split_once('.') {
                Some(("exec", inner)) => self.exec.set(inner, setting)?,
                Some(("consul" | "vault", _)) => self.variables.set(setting)?,
                Some(("wait", inner)) => self.wait.set(inner, setting)?,
                None if name == "wait" => self.wait.set("", setting)?,
                _ => return Err(unsupported(setting)),
            },
        }
        Ok(())
    }
}

/// The settings inside a block, each named like `consul.ssl.verify`. Null counts as not set.
fn flattened(setting: &Setting, prefix: &str) -> Vec<Setting> {
    let name = format!("{prefix}{}", setting.name);
    match setting.blocks() {
        Some(blocks) => blocks
            .into_iter()
            .flatten()
            .flat_map(|inner| flattened(inner, &format!("{name}.")))
            .collect(),
        None if setting.value == Value::Bare("null".into()) => Vec::new(),
        None => vec![Setting {
            name,
            ..setting.clone()
        }],
    }
}

/// An option has `_` where a file has a block.
fn is_tuning(name: &str) -> bool {
    let mut rests = TUNING.iter().filter_map(|it| name.strip_prefix(it));
    rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '_']))
}

fn unsupported(setting: &Setting) -> String {
    setting.problem("is not supported")
}

/// For a setting of which we have one value.
fn only(setting: &Setting, supported: bool) -> Result<(), String> {
    if setting.truth()? != supported {
        return Err(setting.problem(&format!("can only be {supported}")));
    }
    Ok(())
}

fn signal(setting: &Setting) -> Result<Option<UnixSignal>, String> {
    match setting.text()?.as_str() {
        "" | "SIGNULL" => Ok(None),
        name => UnixSignal::from_name(name)
            .map(Some)
            .ok_or_else(|| setting.problem("must be a signal, such as \"SIGHUP\"")),
    }
}
