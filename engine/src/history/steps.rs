//! Puts the events of a request together into steps, and finds the chain that decided its length.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use serde::Serialize;

use crate::plan::Change;
use crate::state::path::{lineage, parent};
use crate::state::{Action, Event, Phase, Status, StepDetail, Timestamp};

/// One thing that a request did to one resource.
#[derive(Clone, Debug, Serialize)]
pub struct PastStep {
    resource: String,
    #[serde(rename = "type")]
    type_name: String,
    change: Change,
    status: Status,
    reason: String,
    #[serde(serialize_with = "Timestamp::as_text")]
    began: Timestamp,
    #[serde(serialize_with = "Timestamp::as_optional_text")]
    ended: Option<Timestamp>,
    differences: Vec<String>,
    critical: bool,
}

impl PastStep {
    fn new(event: &Event, detail: StepDetail) -> Self {
        Self {
            resource: event.resource().to_owned(),
            type_name: event.type_name().to_owned(),
            change: match event.status().action {
                _ if detail.is_move => Change::Move,
                Action::Create => Change::Create,
                Action::Update => Change::Update,
                Action::Delete => Change::Delete,
            },
            status: event.status(),
            reason: String::new(),
            began: detail.began.unwrap_or(event.timestamp()),
            ended: None,
            differences: detail.changes,
            critical: false,
        }
    }

    fn end(&mut self, event: &Event) {
        self.status = event.status();
        event.reason().clone_into(&mut self.reason);
        self.ended = Some(event.timestamp());
    }

    /// The resource's name.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// The resource's type.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// A create, an update, a delete or a move. A replacement is a create and a delete.
    pub fn change(&self) -> Change {
        self.change
    }

    /// How it went.
    pub fn phase(&self) -> Phase {
        self.status.phase
    }

    /// The reason for its outcome, which may be empty. It may hold any character, so escape it for
    /// a terminal.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// When it began.
    pub fn began(&self) -> SystemTime {
        self.began.time()
    }

    /// When it ended, unless it is under way or its process died.
    pub fn ended(&self) -> Option<SystemTime> {
        self.ended.map(Timestamp::time)
    }

    /// How its properties changed, in lines such as `size: 1 -> 2`. Long values are cut short.
    pub fn differences(&self) -> &[String] {
        &self.differences
    }

    /// Whether it is on the critical path: the chain of dependent steps that ended last.
    pub fn is_critical(&self) -> bool {
        self.critical
    }
}

pub(super) fn of(events: Vec<Event>) -> Vec<PastStep> {
    let outer = events
        .iter()
        .flat_map(|event| lineage(parent(event.resource())));
    let nested: HashSet<String> = outer.map(str::to_owned).collect();
    let mut steps = Vec::<PastStep>::new();
    // The place of the step that each one last waited for.
    let mut awaited = Vec::new();
    let mut under_way = HashMap::new();
    let mut last_ended = HashMap::new();
    let mut last = None;
    for mut event in events {
        let path = event.resource().to_owned();
        let is_move = event.is_move();
        let mut detail = event.detail.take().map(|detail| *detail);
        // A resource can fail with no action, and a service can after its own.
        let is_failure = event.status().phase == Phase::Failed && !nested.contains(&path);
        if is_failure && !under_way.contains_key(&path) {
            detail.get_or_insert_default();
        }
        if let Some(detail) = detail {
            awaited.push(
                detail
                    .after
                    .as_ref()
                    .and_then(|it| last_ended.get(it))
                    .copied(),
            );
            under_way.insert(path.clone(), steps.len());
            steps.push(PastStep::new(&event, detail));
        }
        if (is_move || event.status().phase != Phase::InProgress)
            && let Some(place) = under_way.remove(&path)
        {
            steps[place].end(&event);
            if is_move {
                // The event has the status that the resource had before.
                steps[place].status.phase = Phase::Complete;
            }
            last_ended.insert(path, place);
            last = Some(place);
        }
    }
    while let Some(place) = last {
        steps[place].critical = true;
        last = awaited[place];
    }
    steps.sort_by_key(PastStep::began);
    steps
}
