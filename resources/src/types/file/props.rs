//! The properties of a `Local::File`.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value as Json};
use stepclock::Debounce;

use super::syntax::{self, Syntax};
use crate::render::{Memory, Occasion, Template, Use, check_name};
use crate::resource::{Attribute, Kind, Property, Schema, Seconds, Site, Value};
use crate::types::local::program::command_property;
use crate::types::local::{Strings, limit};

#[derive(Deserialize)]
pub(super) struct Props {
    pub(super) path: String,
    content: Option<String>,
    template: Option<String>,
    #[serde(flatten)]
    syntax: Syntax,
    refresh: Option<Seconds>,
    deduplicate: Option<Deduplicate>,
    #[serde(default)]
    vars: Map<String, Json>,
    mode: Option<String>,
    #[serde(default)]
    pub(super) owner: String,
    pub(super) backup: bool,
    settle: Option<Settle>,
    pub(super) check: Option<Strings>,
    pub(super) on_change: Option<Strings>,
    timeout: Seconds,
    command_timeout: Option<Seconds>,
}

#[derive(Deserialize)]
struct Deduplicate {
    prefix: String,
}

pub(super) enum Contents {
    Text(String),
    Template(Box<Template>),
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Settle {
    Min(Seconds),
    Both { min: Seconds, max: Option<Seconds> },
}

impl Props {
    /// `sources` are the names that a template can call.
    pub(super) fn schema(sources: Vec<String>) -> Schema {
        let path = "Where the file goes. Missing folders are made, and a link is written through.";
        let content = "Its text, as it is.";
        let template = "A template, which can read files, variables, Consul and Vault.";
        let vars = "The template's variables.";
        let mode = "Its permissions in octal, such as 0640. By default it keeps what it has.";
        let owner = "USER, USER:GROUP or :GROUP. By default it keeps what it has.";
        let backup = "Whether to keep the last version beside it, with .bak added to the name.";
        let check = "Must accept the new version, at $STAGED, before that replaces the old.";
        let on_change = "Runs after each write, until it succeeds.";
        let timeout = "Bounds the first render, and each run of check and on_change. 0 is never.";
        let command_timeout = "Bounds each run of check and on_change, in place of timeout.";
        let refresh = "How often a secret that has no lease is read. The default is 5 minutes.";
        let deduplicate = "Has one of the hosts with this template read Consul for all of them.";
        let prefix = Property::new(
            "prefix",
            Kind::String,
            "The folder in Consul that they share.",
        );
        let shared = Kind::Object(vec![prefix.required().check(check_prefix)]);
        let path = Property::new("path", Kind::String, path).required();
        let mut schema =
            Schema::new("A file on this machine, written again when its inputs change.");
        schema.lint = Some(syntax::lint(sources));
        [
            Property::new("content", Kind::String, content),
            Property::new("template", Kind::String, template),
            Property::new("vars", Kind::map(Kind::Any), vars),
            Property::new("mode", Kind::String, mode).check(check_mode),
            Property::new("owner", Kind::String, owner),
            Property::new("backup", Kind::Boolean, backup).default(false),
            Settle::property(),
            command_property("check", check),
            command_property("on_change", on_change),
            Property::new("timeout", Kind::Duration, timeout).default(60),
            Property::new("command_timeout", Kind::Duration, command_timeout),
            Property::new("refresh", Kind::Duration, refresh).check(check_refresh),
            Property::new("deduplicate", shared, deduplicate),
        ]
        .into_iter()
        .chain(Syntax::properties())
        .map(Property::in_place)
        .fold(schema.property(path.check(check_path)), Schema::property)
        .exactly_one_of(["content", "template"])
        .attribute(Attribute::new("path", "Its absolute path."))
        .owns_file("path")
        .host_bound()
        .live()
    }

    pub(super) fn contents(&self, site: &Site, occasion: Occasion, memory: Memory) -> Contents {
        let Some(text) = &self.template else {
            return Contents::Text(self.content.clone().unwrap_or_default());
        };
        let mut template = self.syntax.template(text).folder(site.stack_folder());
        // What is rendered once must be fresh, and the digest of a secret must not name a folder.
        let may_share = occasion != Occasion::Preview
            && site.will_be_supervised()
            && !site.is_secret("template");
        template.usage = Use {
            occasion,
            refresh: self.refresh.map(|it| it.0),
            shared_under: self
                .deduplicate
                .as_ref()
                .filter(|_| may_share)
                .map(|it| it.prefix.clone()),
            has_secret_vars: site.is_secret("vars"),
            memory,
        };
        let vars = self.vars.clone().into_iter();
        Contents::Template(Box::new(vars.fold(template, |template, (name, value)| {
            template.var(name, value)
        })))
    }

    pub(super) fn has_template(&self) -> bool {
        self.template.is_some()
    }

    pub(super) fn mode(&self) -> Option<u32> {
        self.mode.as_deref().and_then(octal)
    }

    pub(super) fn settle(&self) -> Debounce {
        match self.settle {
            None => Debounce::new(Duration::ZERO),
            Some(Settle::Min(min) | Settle::Both { min, max: None }) => Debounce::new(min.0),
            Some(Settle::Both {
                min,
                max: Some(max),
            }) => Debounce::new(min.0).max(max.0),
        }
    }

    pub(super) fn timeout(&self) -> Duration {
        limit(self.timeout)
    }

    pub(super) fn command_timeout(&self) -> Duration {
        limit(self.command_timeout.unwrap_or(self.timeout))
    }
}

impl Settle {
    fn property() -> Property {
        let min = "How long the inputs must be still.";
        let max = "The longest wait after a change. The default is four times min.";
        let both = Kind::Object(vec![
            Property::new("min", Kind::Duration, min).required(),
            Property::new("max", Kind::Duration, max),
        ]);
        let settle = "Waits for a burst of changes to end. By default there is no wait.";
        Property::new("settle", Kind::Either(vec![Kind::Duration, both]), settle)
    }
}

fn check_path(path: &Value) -> Result<(), String> {
    let path = path.as_str().unwrap_or_default();
    match path.rsplit('/').next() {
        _ if path.contains('\0') => Err("has a NUL in it".into()),
        None | Some("" | "." | "..") => Err("must end with the name of a file".into()),
        Some(_) => Ok(()),
    }
}

fn check_prefix(prefix: &Value) -> Result<(), String> {
    check_name(prefix.as_str().unwrap_or_default().trim_matches('/'))
}

fn check_refresh(refresh: &Value) -> Result<(), String> {
    let is_too_short = refresh.as_f64().is_some_and(|seconds| seconds < 1.0);
    if is_too_short {
        return Err("must be at least a second".into());
    }
    Ok(())
}

fn check_mode(mode: &Value) -> Result<(), String> {
    let mode = mode.as_str().and_then(octal).map(drop);
    mode.ok_or_else(|| "must be octal permissions, such as 0644".into())
}

fn octal(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("0o").unwrap_or(text);
    let mode = u32::from_str_radix(digits, 8).ok();
    mode.filter(|&mode| mode <= 0o7777 && digits.len() >= 3)
}
