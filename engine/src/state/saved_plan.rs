//! A plan as it is written to a file, and as a request keeps it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::instance::is_default;
use crate::digest::digest;

/// The part of a plan that binds a run.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct PlanRecord {
    pub(crate) version: u64,
    pub(crate) stack: String,
    /// The digest of the [key](super::StateVersion::key) of the state that it was made for.
    pub(crate) state: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) down: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) targets: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replace: Vec<String>,
    /// Those that were given and are not hidden. They bind nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameters: BTreeMap<String, String>,
    /// A resource that is to be left alone has none.
    pub(crate) steps: Vec<SavedStep>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct SavedStep {
    pub(crate) resource: String,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) allows: Allows,
    /// Of a delete, the instance that may go. None is any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) generation: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) moved_from: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protect: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retain: bool,
    /// Of a group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) update_policy: serde_json::Map<String, Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) pins: Pins,
}

/// The most that a step may do.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Allows {
    #[default]
    Nothing,
    Create,
    Update,
    Replace,
    Delete,
    /// Any step inside a nested stack whose resources were not known.
    Anything,
}

/// What a step must be given.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct Pins {
    /// The properties, masked.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) properties: serde_json::Map<String, Json>,
    /// For each part of them that is secret or unknown, by JSON pointer: the digest of its expression.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) expressions: BTreeMap<String, String>,
    /// The digest of its outside inputs, unless it has none or an earlier step may write them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) inputs: Option<String>,
}

/// The JSON pointer to the part at these keys.
pub(crate) fn json_pointer(keys: &[impl AsRef<str>]) -> String {
    let escaped = keys
        .iter()
        .map(|key| key.as_ref().replace('~', "~0").replace('/', "~1"));
    escaped.flat_map(|key| ["/".to_owned(), key]).collect()
}

impl PlanRecord {
    /// The version of the file's form.
    pub(crate) const VERSION: u64 = 1;

    /// One that allows nothing, for the state with this key.
    pub(crate) fn new(stack: &str, key: &str) -> Self {
        Self {
            version: Self::VERSION,
            stack: stack.to_owned(),
            state: digest([key]),
            down: false,
            targets: Vec::new(),
            replace: Vec::new(),
            parameters: BTreeMap::new(),
            steps: Vec::new(),
        }
    }

    pub(crate) fn is_for(&self, key: &str) -> bool {
        self.state == digest([key])
    }

    /// The same for two plans only if they allow the same of the same state.
    pub(crate) fn id(&self) -> String {
        digest(serde_json::to_vec(self))
    }
}
