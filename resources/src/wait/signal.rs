//! One signal, as its sender builds it.

use std::fmt;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

/// What a signal reports.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum SignalStatus {
    /// The sender is done. It counts towards the wait.
    Success,
    /// The sender has failed, and so does the wait.
    Failure,
    /// The sender is still at work. It is shown, and counts as nothing.
    InProgress,
}

impl SignalStatus {
    /// The name on the wire: `SUCCESS`, `FAILURE` or `IN_PROGRESS`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Success => "SUCCESS",
            Self::Failure => "FAILURE",
            Self::InProgress => "IN_PROGRESS",
        }
    }
}

impl fmt::Display for SignalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for SignalStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A report from the outside: a status, and optionally an id, a reason and data.
///
/// In a handle it becomes a [`Received`](super::Received), which always has an id and a reason.
/// With serde it is the JSON body that the listener takes, so a table can keep it in one column.
///
/// ```
/// use stepclock_resources::wait::Signal;
///
/// let signal = Signal::success().id("web-1").data("10.0.0.7");
/// let json = serde_json::to_string(&signal)?;
/// assert_eq!(json, r#"{"status":"SUCCESS","id":"web-1","data":"10.0.0.7"}"#);
/// assert_eq!(serde_json::from_str::<Signal>(&json)?, signal);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, Eq, PartialEq)]
#[must_use = "a signal does nothing until it is sent"]
pub struct Signal {
    status: SignalStatus,
    /// Shared with the index of the list that it ends up in.
    id: Option<Arc<str>>,
    reason: Option<Box<str>>,
    data: Value,
}

impl Signal {
    /// The longest id that is read from outside, in bytes.
    pub const MAX_ID_BYTES: usize = 1024;

    /// A signal with this status and nothing else.
    pub fn new(status: SignalStatus) -> Self {
        Self {
            status,
            id: None,
            reason: None,
            data: Value::Null,
        }
    }

    /// A `SUCCESS`.
    pub fn success() -> Self {
        Self::new(SignalStatus::Success)
    }

    /// A `FAILURE`.
    pub fn failure() -> Self {
        Self::new(SignalStatus::Failure)
    }

    /// An `IN_PROGRESS`.
    pub fn in_progress() -> Self {
        Self::new(SignalStatus::InProgress)
    }

    /// Says who sent it. An id counts once, and `1` is the same id as `"1"`.
    pub fn id(mut self, id: impl fmt::Display) -> Self {
        self.id = Some(id.to_string().into());
        self
    }

    /// Says why. An empty reason is no reason.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into().into_boxed_str()).filter(|reason| !reason.is_empty());
        self
    }

    /// Attaches any JSON value.
    pub fn data(mut self, data: impl Into<Value>) -> Self {
        self.data = data.into();
        self
    }

    /// What it reports.
    pub fn status(&self) -> SignalStatus {
        self.status
    }

    /// The id that the sender gave, if any.
    pub fn given_id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The reason that the sender gave, if any.
    pub fn given_reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    /// The data that the sender gave, or null.
    pub fn given_data(&self) -> &Value {
        &self.data
    }

    pub(super) fn shared_id(&self) -> Option<Arc<str>> {
        self.id.clone()
    }

    /// Roughly the memory that it takes. Parsed JSON can be many times the size of its text, so
    /// this counts nodes and not characters.
    pub(super) fn weight(&self) -> usize {
        let texts = [self.given_id(), self.given_reason()];
        let mut weight = size_of::<Self>() + texts.iter().flatten().map(|t| t.len()).sum::<usize>();
        let mut unvisited = Vec::new();
        let mut next = Some(&self.data);
        while let Some(value) = next {
            weight += size_of::<Value>();
            match value {
                Value::String(text) => weight += text.len(),
                Value::Array(items) => unvisited.extend(items),
                Value::Object(map) => {
                    let keys = map.keys().map(|key| size_of::<String>() + key.len());
                    weight += keys.sum::<usize>();
                    unvisited.extend(map.values());
                }
                Value::Null | Value::Bool(_) | Value::Number(_) => {}
            }
            next = unvisited.pop();
        }
        weight
    }
}

impl Serialize for Signal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let data = Some(&self.data).filter(|data| !data.is_null());
        let present = [self.id.is_some(), self.reason.is_some(), data.is_some()];
        let len = 1 + present.into_iter().filter(|&present| present).count();
        let mut map = serializer.serialize_map(Some(len))?;
        map.serialize_entry("status", &self.status)?;
        if let Some(id) = &self.id {
            map.serialize_entry("id", &**id)?;
        }
        if let Some(reason) = &self.reason {
            map.serialize_entry("reason", reason)?;
        }
        if let Some(data) = data {
            map.serialize_entry("data", data)?;
        }
        map.end()
    }
}
