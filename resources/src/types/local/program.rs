//! The properties that say what to run, and where and as whom.

use std::collections::BTreeMap;

use serde::Deserialize;
use stepclock::Cx;

use super::Strings;
use super::env_file::{Contents, EnvFiles};
use crate::command::keeper::Job;
use crate::command::{Command, with_exec};
use crate::probe::{Probe, Target};
use crate::resource::{Kind, Property, ResourceError, Schema, Site, Surroundings, Value};
use crate::text::{MASK, printable};

/// A command or a script, and its surroundings.
#[derive(Clone, Deserialize, PartialEq)]
pub(super) struct Program {
    command: Option<Strings>,
    script: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    env_file: Option<EnvFiles>,
    #[serde(default)]
    cwd: String,
    #[serde(default)]
    user: String,
}

/// The surroundings of one start, with what the `env_file`s held then.
pub(super) struct Environment {
    pub(super) surroundings: Surroundings,
    /// Changes with the text of the files.
    pub(super) digest: Option<String>,
    secrets: Vec<String>,
}

impl Environment {
    /// A probe in these surroundings.
    pub(super) fn probe(&self, target: Target) -> Probe {
        let Surroundings { env, cwd, user } = &self.surroundings;
        let mut probe = Probe::new(target).cwd(cwd).user(user);
        for (name, value) in env {
            probe = probe.env(name, value);
        }
        probe
    }

    /// For what is shown by a call that cannot store its secrets.
    pub(super) fn mask(&self, error: &ResourceError) -> Option<ResourceError> {
        let text = error.to_string();
        let masked = self
            .secrets
            .iter()
            .fold(text.clone(), |text, secret| text.replace(secret, MASK));
        (masked != text).then(|| ResourceError::new(masked))
    }
}

impl Program {
    /// Adds the properties that this is read from.
    pub(super) fn describe(schema: Schema) -> Schema {
        let command = "A shell line, or a list of a program and its arguments.";
        let script = "The text of a script. Its #! line is honoured; with none, /bin/sh runs it.";
        [
            command_property("command", command),
            Property::new("script", Kind::String, script),
        ]
        .into_iter()
        .chain(Self::surroundings())
        .map(Property::in_place)
        .fold(schema, Schema::property)
        .exactly_one_of(["command", "script"])
    }

    /// The properties that say where and as whom it runs.
    pub(super) fn surroundings() -> [Property; 4] {
        let env = "Variables, on top of stepclock's own environment.";
        let cwd = "The folder to run in. The default is the stack file's.";
        let user = "The USER or USER:GROUP to run as, which needs root.";
        [
            Property::new("env", Kind::map(Kind::String), env).check(check_env),
            EnvFiles::property(),
            Property::new("cwd", Kind::String, cwd),
            Property::new("user", Kind::String, user),
        ]
    }

    /// Reads the `env_file`s, and has their secrets masked from now on.
    pub(super) async fn environment(
        &self,
        cx: &Cx,
        site: &Site,
    ) -> Result<Environment, ResourceError> {
        let Some(files) = &self.env_file else {
            return Ok(self.environment_with(site, Contents::default()));
        };
        let contents = files.read(cx, site).await?;
        if !contents.secrets.is_empty() {
            site.mask(cx, contents.secrets.clone()).await?;
        }
        Ok(self.environment_with(site, contents))
    }

    pub(super) fn environment_with(&self, site: &Site, files: Contents) -> Environment {
        let mut env = files.variables;
        env.extend(self.env.clone());
        let cwd = site.stack_folder().join(".").join(&self.cwd);
        Environment {
            surroundings: Surroundings {
                env,
                cwd: cwd.components().collect(),
                user: self.user.clone(),
            },
            digest: files.digest,
            secrets: files.secrets,
        }
    }

    /// Another command in the same surroundings.
    pub(super) fn with_command(self, command: Strings) -> Self {
        Self {
            command: Some(command),
            script: None,
            ..self
        }
    }

    /// The same program, started so that a shell does not stand between it and its signals.
    pub(super) fn in_place_of_the_shell(mut self) -> Self {
        if let Some(Strings::One(line)) = &mut self.command {
            *line = with_exec(&as_unix_text(line));
        }
        self
    }

    /// The job that runs it, after `adjust` has had its say.
    pub(super) fn job(
        &self,
        site: &Site,
        environment: &Environment,
        adjust: impl FnOnce(Command) -> Command,
    ) -> Job {
        let script = self.script.as_deref().map(as_unix_text);
        let is_secret = site.is_secret("command") || site.is_secret("on_delete");
        let command = match &self.command {
            Some(words) => command_of(words, is_secret),
            None => interpreter(script.as_deref().unwrap_or_default()),
        };
        let job = Job::new(adjust(environment.surroundings.apply(command)));
        let job = script.into_iter().fold(job, Job::script);
        site.log_file().cloned().into_iter().fold(job, Job::log)
    }
}

/// A property that holds a shell line, or a program and its arguments.
pub(in crate::types) fn command_property(name: &str, description: &str) -> Property {
    Property::new(name, Strings::kind(), description).check(|command| {
        let first = command.as_list().map_or(Some(command), <[Value]>::first);
        match first.and_then(Value::as_str).map(str::trim) {
            None | Some("") => Err("is empty".into()),
            Some(_) => Ok(()),
        }
    })
}

/// The command in such a property. A shell line that is secret goes through the environment, where
/// other users cannot read it.
pub(in crate::types) fn command_of(words: &Strings, is_secret: bool) -> Command {
    match words {
        Strings::One(line) if is_secret => {
            let run = r#"eval "unset STEPCLOCK_LINE; $STEPCLOCK_LINE""#;
            Command::shell(run).env("STEPCLOCK_LINE", as_unix_text(line))
        }
        Strings::One(line) => Command::shell(as_unix_text(line)),
        Strings::Many(words) => {
            Command::new(words.first().map_or("", String::as_str)).args(words.iter().skip(1))
        }
    }
}

fn check_env(env: &Value) -> Result<(), String> {
    let mut names = env.as_map().into_iter().flat_map(|env| env.keys());
    match names.find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        Some(name) => Err(format!("\"{}\" cannot name a variable", printable(name))),
        None => Ok(()),
    }
}

/// Undoes what a Windows editor does. A script whose first line ends plainly means its `\r`s.
fn as_unix_text(text: &str) -> String {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    match text.split_once('\n') {
        Some((first, _)) if first.ends_with('\r') => text.replace("\r\n", "\n"),
        _ => text.to_owned(),
    }
}

/// Reads a `#!` line as Linux does: a program, and the rest as one argument. Leaving that to the
/// kernel would fail wherever the state is on a file system that runs no programs.
fn interpreter(script: &str) -> Command {
    let first = script.trim_start().lines().next().unwrap_or_default();
    let line = first.strip_prefix("#!").unwrap_or_default().trim();
    match line.split_once([' ', '\t']) {
        Some((program, argument)) => Command::new(program).arg(argument.trim_start()),
        None if line.is_empty() => Command::new("/bin/sh"),
        None => Command::new(line),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_names_the_interpreter() {
        for (script, command) in [
            ("echo", "/bin/sh"),
            ("", "/bin/sh"),
            ("#!\necho", "/bin/sh"),
            ("# a remark\n#!/bin/bash", "/bin/sh"),
            ("#!/bin/bash\necho", "/bin/bash"),
            ("\n#! /bin/bash \t-ex \necho", "/bin/bash -ex"),
            ("#!/usr/bin/env -S awk -f", "/usr/bin/env -S awk -f"),
        ] {
            assert_eq!(interpreter(script).to_string(), command, "{script:?}");
        }
    }

    #[test]
    fn only_a_text_saved_with_crlf_loses_its_carriage_returns() {
        assert_eq!(as_unix_text("\u{feff}a\r\nb\r\n"), "a\nb\n");
        assert_eq!(as_unix_text("cat <<E\nb\r\nE\n"), "cat <<E\nb\r\nE\n");
    }
}
