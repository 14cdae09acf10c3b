//! `status`: a stack as it is stored, for people to read.

use indexmap::IndexSet;
use serde::{Serialize, Serializer};
use stepclock::Cx;
use stepclock_resources::resource::Map;

use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{Event, Holder, Phase, Status};
use crate::store::{Store, shown_progress};

/// A stack as it is stored. With serde it has its secrets masked.
#[derive(Clone, Debug, Serialize)]
pub struct StackStatus {
    name: String,
    status: Status,
    reason: String,
    #[serde(serialize_with = "crate::state::shown_holder")]
    holder: Option<Holder>,
    home: Option<String>,
    #[serde(skip)]
    other_hosts: Vec<String>,
    #[serde(serialize_with = "by_path")]
    resources: Vec<ResourceStatus>,
    #[serde(serialize_with = "crate::state::masked_outputs")]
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

pub(super) async fn status(cx: &Cx, setup: &Setup) -> Result<Option<StackStatus>, Error> {
    let Setup { store, name, .. } = setup;
    let backend = store.backend();
    // Asked on both sides, so that a run which begins or ends meanwhile does not look dead.
    let earlier = cx.io(backend.holder(name)).await??;
    let stored = StoredStack::load(cx, store, name).await?;
    let holder = cx.io(backend.holder(name)).await??.or(earlier);
    if stored.progress.is_none() && !stored.is_due {
        return Ok(None);
    }
    let resources = resources(&stored, holder.is_some());
    let other_hosts = other_hosts(&stored, store);
    let progress = shown_progress(
        cx,
        store,
        name,
        stored.progress,
        holder.is_some(),
        stored.is_due,
    )
    .await?;
    Ok(Some(StackStatus {
        name: name.clone(),
        status: progress.status,
        reason: progress.reason,
        holder,
        home: stored.home.map(|home| home.host),
        other_hosts,
        resources,
        outputs: progress.outputs,
        timeline: cx.io(backend.timeline(name, progress.run)).await??,
    }))
}

fn other_hosts(stored: &StoredStack, store: &Store) -> Vec<String> {
    let here = store.backend().cluster().map(|cluster| &cluster.home().id);
    let machines = stored
        .progress
        .iter()
        .flat_map(|progress| &progress.machines);
    let others = machines
        .filter(|(id, _)| Some(id) != here)
        .map(|(_, host)| host.as_str());
    let hosts = IndexSet::<&str>::from_iter(stored.home_elsewhere(store).into_iter().chain(others));
    hosts.into_iter().map(str::to_owned).collect()
}

fn resources(stored: &StoredStack, is_held: bool) -> Vec<ResourceStatus> {
    let failing = stored.failing_hooks();
    let mut resources = Vec::new();
    for row in stored.instances.iter() {
        let path = &row.id.path;
        let is_latest = stored
            .instances
            .latest(path)
            .is_some_and(|latest| latest.id == row.id);
        let is_running = is_held && (stored.is_supervised() || row.phase() == Phase::InProgress);
        let failure = failing.get(path.as_str()).filter(|_| row.is_complete());
        let shown = failure.map(|failure| row.with_failed_hook(failure));
        let row = shown.as_ref().unwrap_or(row);
        resources.push(ResourceStatus {
            path: if is_latest {
                path.clone()
            } else {
                format!("{path}~{}", row.id.generation)
            },
            type_name: row.type_name.clone(),
            status: row.status(),
            reason: row.reason().to_owned(),
            note: stored.notes.get(path).filter(|_| is_running).cloned(),
        });
    }
    resources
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

    /// Why its latest run did not succeed. Otherwise it is empty.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The process that is running it.
    pub fn holder(&self) -> Option<&Holder> {
        self.holder.as_ref()
    }

    /// The machine that has its services and files, if several machines share the store.
    pub fn home(&self) -> Option<&str> {
        self.home.as_deref()
    }

    /// The other machines that have run it lately, and so have some of its logs.
    pub fn other_hosts(&self) -> &[String] {
        &self.other_hosts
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

    /// The reason for its status, which may be empty. It may hold any character, so escape it for a
    /// terminal.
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
