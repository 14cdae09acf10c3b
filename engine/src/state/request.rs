//! What other processes ask of a stack's holder. Any process may store these.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::instance::is_default;
use super::{InputDigests, Instance, InstanceId, Listen, PlanRecord, Resolution};
use crate::stack::{Bundle, Imports};

/// An `up` or a `down`. A stack has one at a time, and a later one takes its place.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Request {
    /// None is `down`.
    pub(crate) up: Option<UpRequest>,
    #[serde(rename = "pace")]
    pub(crate) options: RunOptions,
    /// Whether a worker is to take the stack if nobody holds it.
    #[serde(default)]
    pub(crate) on_workers: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) change: ChangeOptions,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) author: Author,
}

/// What a request may change, and what it must.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct ChangeOptions {
    /// With none, the whole stack.
    pub(crate) targets: Vec<String>,
    pub(crate) replace: Vec<String>,
    /// The number that the request was first due to get, if it replaces anything. Its client stores it
    /// again when a holder dies, and it must not replace twice.
    pub(crate) first_number: Option<u64>,
    pub(crate) plan: Option<Arc<PlanRecord>>,
    pub(crate) rolls_back_on_failure: bool,
    /// Set if the request is a rollback.
    pub(crate) rollback: Option<RollbackTarget>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct RollbackTarget {
    /// The number of the request that it goes back to. None is an empty stack.
    pub(crate) to: Option<u64>,
    /// As they were then.
    pub(crate) inputs: InputDigests,
}

/// Who made a request, and why.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct Author {
    pub(crate) user: String,
    pub(crate) host: String,
    pub(crate) message: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct UpRequest {
    pub(crate) sources: Bundle,
    pub(crate) directory: PathBuf,
    pub(crate) given: Remembered,
    /// What its client has found, so that any holder binds the stack as the client did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) imports: Imports,
}

/// What the last `up` was given beside its files. `down` forgets it.
#[derive(Clone, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Remembered {
    /// The parameters. Hidden ones are here as they were given.
    pub parameters: BTreeMap<String, String>,
    /// The paths of its environment files, relative to the folder of the stack file.
    pub environments: Vec<PathBuf>,
    /// The listener's options.
    pub listen: Option<Listen>,
    /// Where its stack file is.
    #[serde(skip)]
    pub file: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct RunOptions {
    pub(crate) parallel: Option<NonZeroUsize>,
    pub(crate) keep_going: bool,
}

/// Something that the holder is asked to do between runs.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Command {
    Stop {
        services: Vec<InstanceId>,
        /// The version of the latest request. Only a later one starts them again.
        request: i64,
        /// Whether it is a `stop` of the whole stack, which has no supervisor any more.
        is_final: bool,
    },
    Start {
        services: Vec<InstanceId>,
    },
    /// Ends the supervisor that holds the stack when this is stored, and no later one.
    EndSupervisor,
    #[serde(untagged)]
    Instance(InstanceCommand),
}

/// A `resolve` or a `restart`.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct InstanceCommand {
    pub(crate) instance: InstanceId,
    /// The key of the attempt that it is about, so that it cannot be applied to a later one.
    pub(crate) key: Option<String>,
    pub(crate) resolution: Resolution,
    /// A `restart` is about the instance as it then is, and ignores the two fields above.
    #[serde(default)]
    pub(crate) is_restart: bool,
}

impl Request {
    /// The listener's options, if it is an `up` that has a listener.
    pub(crate) fn listen(&self) -> Option<&Listen> {
        self.up.as_ref()?.given.listen.as_ref()
    }
}

impl InstanceCommand {
    /// Whether it is a `resolve` that still applies to the instance.
    pub(crate) fn resolves(&self, row: &Instance) -> bool {
        let is_open = !row.is_complete() || self.resolution == Resolution::Forget;
        !self.is_restart && is_open && self.key.as_ref() == row.intent().map(|it| &it.key)
    }
}

/// Leaves out the values of the parameters, since some may be hidden.
impl fmt::Debug for Remembered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remembered")
            .field("parameters", &self.parameters.keys())
            .field("environments", &self.environments)
            .field("listen", &self.listen)
            .field("file", &self.file)
            .finish()
    }
}
