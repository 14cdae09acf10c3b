//! A change of one resource's status.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::instance::is_default;
use crate::state::Instance;
use crate::state::Status;
use crate::state::Timestamp;

/// A resource's status changed, and the change is stored. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Event {
    #[serde(serialize_with = "Timestamp::as_text")]
    time: Timestamp,
    resource: String,
    #[serde(rename = "type")]
    type_name: String,
    status: Status,
    reason: String,
    #[serde(skip)]
    pub(crate) detail: Option<Box<StepDetail>>,
}

/// What the history shows of a step. The first event of the step has it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct StepDetail {
    /// The path of the step that it last waited for.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) after: Option<String>,
    /// When it began, if its only event is that of its end.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) began: Option<Timestamp>,
    /// A line for each part of its properties that changes, masked and cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) changes: Vec<String>,
    /// Whether the resource has only been given a new path.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_move: bool,
}

/// The stored form, which need not follow the one that is shown.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct StoredEvent(
    Timestamp,
    String,
    String,
    Status,
    String,
    #[serde(default, skip_serializing_if = "is_default")] Option<Box<StepDetail>>,
);

impl Event {
    pub(crate) fn new(time: Timestamp, row: &Instance) -> Self {
        Self {
            time,
            resource: row.id.path.clone(),
            type_name: row.type_name.clone(),
            status: row.status(),
            reason: row.reason().to_owned(),
            detail: None,
        }
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        self.time
    }

    /// When it happened.
    pub fn time(&self) -> SystemTime {
        self.time.time()
    }

    /// The resource's name. A nested one's is a path, such as `workers/1`.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The resource's type.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// Its new status.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whether the resource was only renamed. The reason then has its old name.
    pub fn is_move(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.is_move)
    }

    /// The reason for the new status, which may be empty. It may hold any character, so escape it
    /// for a terminal.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

impl From<Event> for StoredEvent {
    fn from(e: Event) -> Self {
        Self(
            e.time,
            e.resource,
            e.type_name,
            e.status,
            e.reason,
            e.detail,
        )
    }
}

impl From<StoredEvent> for Event {
    fn from(StoredEvent(time, resource, type_name, status, reason, detail): StoredEvent) -> Self {
        Self {
            time,
            resource,
            type_name,
            status,
            reason,
            detail,
        }
    }
}
