//! A stack as it is stored, for people to read.

use std::collections::HashMap;

use serde::{Serialize, Serializer};
use stepclock::Cx;
use stepclock_resources::resource::Map;

use crate::event::Event;
use crate::ledger::Ledger;
use crate::status::{Phase, Status};
use crate::{Engine, Error, Holder};

/// A stack as it is stored. With serde it has its secrets masked.
#[derive(Clone, Debug, Serialize)]
pub struct StackStatus {
    name: String,
    status: Status,
    reason: String,
    #[serde(serialize_with = "crate::holder::shown_holder")]
    holder: Option<Holder>,
    home: Option<String>,
    #[serde(serialize_with = "by_path")]
    resources: Vec<ResourceStatus>,
    #[serde(serialize_with = "masked")]
    outputs: Map,
    timeline: Vec<Event>,
}

/// One resource of a [`StackStatus`].
#[derive(Clone, Debug, Serialize)]
pub struct ResourceStatus {
    #[serde(skip)]
    path: String,
    #[serde(rename = "type")]
    type_name: String,
    status: Status,
    reason: String,
    note: Option<String>,
}

impl Engine {
    /// The stack as it is stored, unless it has never been run. It works while another process
    /// runs the stack.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn status(&self, cx: &Cx) -> Result<Option<StackStatus>, Error> {
        let backend = self.store.backend();
        // Asked on both sides, so that a run which begins or ends meanwhile does not look dead.
        let earlier = cx.io(backend.holder(&self.name)).await??;
        let stored = self.load(cx).await?;
        let holder = cx.io(backend.holder(&self.name)).await??.or(earlier);
        if stored.progress.is_none() && !stored.is_due {
            return Ok(None);
        }
        let (store, is_held) = (&self.store, holder.is_some());
        let standing = store.standing(cx, &self.name, stored.progress, is_held, stored.is_due);
        let progress = standing.await?;
        let is_supervised = progress.course.is_supervised;
        let failing = progress
            .course
            .debts
            .iter()
            .filter(|it| !it.failure.is_empty());
        let failing: HashMap<_, _> = failing.map(|it| (it.duty.path(), &it.failure)).collect();

        let ledger = Ledger::from_iter(stored.instances);
        let resources = ledger.iter().map(|row| {
            let (path, generation) = (&row.id.path, row.id.generation);
            let is_live =
                holder.is_some() && (is_supervised || row.status.phase == Phase::InProgress);
            let failure = failing
                .get(path.as_str())
                .filter(|_| row.status.is_complete());
            let shown = failure.map(|failure| row.failing(failure));
            let row = shown.as_ref().unwrap_or(row);
            ResourceStatus {
                path: match ledger.at(path).last().is_some_and(|last| last.id == row.id) {
                    true => path.clone(),
                    false => format!("{path}~{generation}"),
                },
                type_name: row.type_name.clone(),
                status: row.status,
                reason: row.reason.clone(),
                note: stored.notes.get(path).filter(|_| is_live).cloned(),
            }
        });
        let resources = resources.collect();
        Ok(Some(StackStatus {
            name: self.name.clone(),
            status: progress.status,
            reason: progress.reason,
            holder,
            home: stored.home.map(|home| home.host),
            resources,
            outputs: progress.outputs,
            timeline: cx.io(backend.timeline(&self.name, progress.run)).await??,
        }))
    }
}

impl StackStatus {
    /// The stack's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How its latest run went, or is going.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why that did not succeed, or nothing.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The process that is running it.
    pub fn holder(&self) -> Option<&Holder> {
        self.holder.as_ref()
    }

    /// The machine that has its services and files, if several share the store.
    pub fn home(&self) -> Option<&str> {
        self.home.as_deref()
    }

    /// Every resource that has been begun and not deleted, in order of path.
    pub fn resources(&self) -> &[ResourceStatus] {
        &self.resources
    }

    /// The resource with this path.
    pub fn resource(&self, path: &str) -> Option<&ResourceStatus> {
        self.resources.iter().find(|one| one.path == path)
    }

    /// Its outputs.
    pub fn outputs(&self) -> &Map {
        &self.outputs
    }

    /// What happened in its latest run, in order.
    pub fn timeline(&self) -> &[Event] {
        &self.timeline
    }
}

impl ResourceStatus {
    /// Its name. One that has been replaced and not yet deleted has its generation too: `db~1`.
    pub fn name(&self) -> &str {
        &self.path
    }

    /// Its type.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// How its latest action went, or is going.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why, or nothing. It may hold any character, so escape it for a terminal.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What its running action, or its supervision, waits for, such as `2 of 3 received`.
    pub fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }
}

fn by_path<S: Serializer>(resources: &[ResourceStatus], to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(resources.iter().map(|one| (&one.path, one)))
}

pub(crate) fn masked<S: Serializer>(outputs: &Map, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(outputs.iter().map(|(name, value)| (name, value.masked())))
}
