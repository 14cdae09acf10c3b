//! The properties of a `Local::Service`.

use serde::Deserialize;

use super::liveness::Liveness;
use super::policy::Policy;
use super::watch::Paths;
use crate::command::UnixSignal;
use crate::probe::Target;
use crate::resource::{Attribute, Kind, Property, ResourceError, Schema, Seconds, Value};
use crate::text::printable;
use crate::types::local::Strings;
use crate::types::local::probe::check_each;
use crate::types::local::program::{Program, command_property};
use crate::types::local::signalling::Signalling;

#[derive(Deserialize)]
pub(in crate::types::local) struct Props {
    #[serde(flatten)]
    pub(super) program: Program,
    #[serde(flatten)]
    pub(super) policy: Policy,
    pub(super) signal: Option<Signalling>,
    pub(super) ready: Option<Strings>,
    pub(super) stop_signal: SignalName,
    pub(super) stop_timeout: Seconds,
    pub(super) stop_command: Option<Strings>,
    #[serde(default)]
    pub(super) stdin_open: bool,
    #[serde(default)]
    pub(super) watch: Paths,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct SignalName(pub(super) UnixSignal);

impl TryFrom<String> for SignalName {
    type Error = ResourceError;

    fn try_from(name: String) -> Result<Self, ResourceError> {
        UnixSignal::from_name(&name).map(Self).ok_or_else(|| {
            let name = printable(&name);
            ResourceError::new(format!(
                "\"{name}\" is not the name of a signal, such as TERM or HUP"
            ))
        })
    }
}

impl Props {
    pub(super) fn schema() -> Schema {
        let ready =
            "What shows that it is ready: log:TEXT or a target as for Local::Probe, or a list.";
        let stop_command = "Asks it to stop, in place of the signal. It gets STEPCLOCK_PID.";
        let stdin_open = "Whether its standard input stays open. Otherwise it is empty.";
        let ready_timeout = "How long each start may take to become ready; 0 is for ever.";
        let restart = "When to start it again after it has ended by itself.";
        let max_restarts = "How many restarts in a row it gets before it counts as failed.";
        let stop_signal = "The signal that asks its own process to stop.";
        let stop_timeout = "How long it has to stop, before all its processes are killed.";
        let reload_on = "The references of the files whose change reloads it.";
        let reload_signal = "The signal that reloads it. With none, a reload is a restart.";
        let splay = "Wait a random time up to this before each reload.";
        let pid = "The id of its own process, which changes with each restart.";
        let choices = ["never", "on-failure", "always"].map(String::from);
        let schema = Schema::new("Keeps a program running on this machine.");
        [
            Signalling::property(),
            Property::new("ready", Strings::kind(), ready)
                .check(|targets| check_each(targets, check_ready)),
            Liveness::property(),
            Property::new("ready_timeout", Kind::Duration, ready_timeout).default(60),
            Property::new("restart", Kind::Choice(choices.into()), restart).default("on-failure"),
            Property::new("max_restarts", Kind::Integer, max_restarts)
                .default(5)
                .range(0.0, u32::MAX.into()),
            signal_property("stop_signal", stop_signal).default("TERM"),
            command_property("stop_command", stop_command),
            Property::new("stop_timeout", Kind::Duration, stop_timeout).default(10),
            Property::new("stdin_open", Kind::Boolean, stdin_open).default(false),
            Paths::property(),
            Property::new("reload_on", Strings::kind(), reload_on),
            signal_property("reload_signal", reload_signal),
            Property::new("splay", Kind::Duration, splay),
        ]
        .map(Property::in_place)
        .into_iter()
        .fold(Program::describe(schema), Schema::property)
        .attribute(Attribute::new("pid", pid).never_secret())
        .reload_on("reload_on")
        .splay("splay")
        .stoppable()
        .host_bound()
    }

    /// The texts of the `log:` targets in `ready`, and its other targets.
    pub(super) fn ready_targets(&self) -> Result<(Vec<String>, Vec<Target>), ResourceError> {
        let mut texts = Vec::new();
        let mut targets = Vec::new();
        for target in self.ready.iter().flat_map(Strings::as_slice) {
            match Target::log_text(target) {
                Some(text) => texts.push(text.to_owned()),
                None => targets.push(target.parse().map_err(ResourceError::new)?),
            }
        }
        Ok((texts, targets))
    }
}

fn check_ready(target: &str) -> Result<(), String> {
    match Target::log_text(target) {
        Some("") => Err("log: needs a text to wait for".into()),
        Some(_) => Ok(()),
        None => target
            .parse::<Target>()
            .map(drop)
            .map_err(|error| error.to_string()),
    }
}

fn signal_property(name: &str, description: &str) -> Property {
    Property::new(name, Kind::String, description).check(|name: &Value| {
        let name = name.as_str().unwrap_or_default().to_owned();
        SignalName::try_from(name)
            .map(drop)
            .map_err(|error| error.to_string())
    })
}
