//! The `Local::*` types.

mod attempts;
mod command;
mod env_file;
pub(super) mod inputs;
mod missing;
mod output;
mod port;
mod probe;
pub(super) mod program;
mod runs;
mod scripted;
mod service;
mod signalling;
mod verdict;

use std::time::Duration;

use serde::Deserialize;

use crate::command::keeper::Keeper;
use crate::render::Sources;
use crate::resource::{Kind, Seconds, Types};

/// The `Local::*` types: commands, scripted resources, services, probes, ports and files. Needs the `local` feature.
///
/// Commands run under keepers that `keeper` starts.
///
/// ```
/// use stepclock_resources::command::{Command, keeper::Keeper};
/// use stepclock_resources::types;
///
/// let keeper = Keeper::new(Command::new("stepclock").arg("keeper"));
/// let types = types::standard().with_all(types::local(keeper));
/// assert!(types.schema("Local::Command").unwrap().is_host_bound());
/// ```
pub fn local(keeper: Keeper) -> Types {
    Types::new()
        .with("Local::Command", command::LocalCommand(keeper.clone()))
        .with(
            "Local::Resource",
            scripted::LocalResource::new(keeper.clone()),
        )
        .with("Local::Service", service::LocalService::new(keeper.clone()))
        .with("Local::Port", port::LocalPort::default())
        .with("Local::Probe", probe::LocalProbe(keeper.clone()))
        .with_all(super::file(Sources::new().isolated(keeper)))
}

/// A property that is a string, or a list of them.
#[derive(Clone, Deserialize, PartialEq)]
#[serde(untagged)]
pub(super) enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    pub(super) fn kind() -> Kind {
        Kind::Either(vec![Kind::String, Kind::list(Kind::String)])
    }

    pub(super) fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }
}

/// As on the command line, a timeout of zero is none.
pub(super) fn limit(timeout: Seconds) -> Duration {
    if timeout.0.is_zero() {
        Duration::MAX
    } else {
        timeout.0
    }
}
