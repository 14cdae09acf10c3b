//! `ps`: a stack's services, as people want to see them.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Serialize, Serializer};
use stepclock::Cx;
use stepclock_resources::resource::{ProcessInfo, Schema, Value};

use super::queries;
use crate::call::schema_of;
use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;
use crate::stack::suggestion;
use crate::state::path::{is_within, lineage};
use crate::state::{Instance, Phase};

/// What a service is doing.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum ServiceState {
    /// It is ready.
    Running,
    /// An `up`, a `start` or a `restart` waits for it to be ready.
    Starting,
    /// It runs, and has failed its latest liveness check.
    Unhealthy,
    /// Its supervisor is bringing it back, after a crash or for a reload.
    Restarting,
    /// It has been stopped, or has ended by itself with success.
    Stopped,
    /// It does not run, and nothing will restart it until someone acts.
    Failed,
}

/// One service, from [`Engine::services`](crate::Engine::services). It holds no secret.
#[derive(Clone, Debug, Serialize)]
pub struct ServiceStatus {
    resource: String,
    state: ServiceState,
    pid: Option<u32>,
    #[serde(serialize_with = "as_seconds")]
    uptime: Option<Duration>,
    restarts: u32,
    last_exit: Option<String>,
    reason: String,
}

/// The latest instance of each service at or inside these paths, or of all, in order of path.
pub(super) fn select(
    setup: &Setup,
    stored: &StoredStack,
    paths: &[&str],
) -> Result<Vec<Arc<Instance>>, Error> {
    let instances = &stored.instances;
    let is_service = |row: &&Arc<Instance>| {
        schema_of(&setup.types, row).is_some_and(Schema::is_stoppable)
            && instances
                .latest(&row.id.path)
                .is_some_and(|latest| latest.id == row.id)
    };
    let mut services = Vec::from_iter(instances.iter().filter(is_service).cloned());
    for path in paths {
        if services.iter().any(|row| is_within(&row.id.path, path)) {
            continue;
        }
        return Err(Error::Refused(match instances.latest(path) {
            Some(row) if row.nested => format!("{path:?} has no service inside it"),
            Some(row) => format!("{path:?} is of type {}, which is no service", row.type_name),
            None => {
                let mut names =
                    Vec::from_iter(services.iter().flat_map(|row| lineage(&row.id.path)));
                names.sort_unstable();
                names.dedup();
                format!(
                    "the stack has no service {path:?}{}",
                    suggestion(path, names)
                )
            }
        }));
    }
    services
        .retain(|row| paths.is_empty() || paths.iter().any(|path| is_within(&row.id.path, path)));
    Ok(services)
}

pub(super) async fn services(
    cx: &Cx,
    setup: &Setup,
    paths: &[&str],
) -> Result<Vec<ServiceStatus>, Error> {
    let Setup {
        store, types, name, ..
    } = setup;
    let stored = StoredStack::load(cx, store, name).await?;
    let is_held = cx.io(store.backend().holder(name)).await??.is_some();
    let is_here = stored.home_elsewhere(store).is_none();
    let queries = queries(setup, &stored);
    let mut calls = Vec::new();
    for row in select(setup, &stored, paths)? {
        if let Some(driver) = types.driver(&row.type_name) {
            calls.push((driver.clone(), queries.site(cx, &row), row));
        }
    }
    let now = cx.wall_time();
    let describe = move || {
        let mut secrets = stored.secrets();
        let failing = stored.failing_hooks();
        let mut services = Vec::new();
        for (driver, site, row) in calls {
            let mut info = driver.process_info(&site, row.state.as_ref().map(Value::reveal));
            info.has_ended &= is_here;
            info.last_exit = info.last_exit.map(|text| secrets.mask_message(&text));
            let failed_reload = failing
                .get(row.id.path.as_str())
                .copied()
                .filter(|_| row.is_complete());
            let note = stored
                .notes
                .get(&row.id.path)
                .filter(|_| is_held)
                .or(failed_reload);
            services.push(ServiceStatus::new(&row, info, note, is_held, now));
        }
        services
    };
    Ok(store.offload(cx, describe).await?)
}

impl ServiceState {
    fn of(row: &Instance, info: &ProcessInfo, is_held: bool) -> Self {
        match row.phase() {
            Phase::Stopped => Self::Stopped,
            _ if row.was_stopped_by_hand() && row.phase() != Phase::Failed => Self::Stopped,
            Phase::Complete | Phase::InProgress if info.has_ended && !is_held => Self::Failed,
            Phase::InProgress if row.intent().is_some() => Self::Starting,
            Phase::InProgress => Self::Restarting,
            Phase::Complete if info.has_ended => Self::Restarting,
            Phase::Complete if info.is_unhealthy => Self::Unhealthy,
            Phase::Complete => Self::Running,
            _ => Self::Failed,
        }
    }
}

impl fmt::Display for ServiceState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Starting => "starting",
            Self::Unhealthy => "unhealthy",
            Self::Restarting => "restarting",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        })
    }
}

impl Serialize for ServiceState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl ServiceStatus {
    fn new(
        row: &Instance,
        info: ProcessInfo,
        note: Option<&String>,
        is_held: bool,
        now: SystemTime,
    ) -> Self {
        let state = ServiceState::of(row, &info, is_held);
        let has_process = !info.has_ended && state != ServiceState::Stopped;
        let is_up = matches!(state, ServiceState::Running | ServiceState::Unhealthy);
        let reason = match note {
            Some(note) => note,
            None if state == ServiceState::Failed && row.reason().is_empty() => {
                "it has ended, and there is no supervisor to restart it"
            }
            None => row.reason(),
        };
        Self {
            resource: row.id.path.clone(),
            state,
            pid: info.pid.filter(|_| has_process),
            uptime: info
                .started_at
                .filter(|_| is_up)
                .map(|it| now.duration_since(it).unwrap_or_default()),
            restarts: info.restarts,
            last_exit: info.last_exit,
            reason: reason.to_owned(),
        }
    }

    /// Its path.
    pub fn resource(&self) -> &str {
        &self.resource
    }

    /// What it is doing.
    pub fn state(&self) -> ServiceState {
        self.state
    }

    /// The id of its process, while it has one.
    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    /// How long ago its process was started. It is `None` until the service is ready.
    pub fn uptime(&self) -> Option<Duration> {
        self.uptime
    }

    /// How often its supervisor has restarted it after a crash, since it was last started by hand.
    pub fn restarts(&self) -> u32 {
        self.restarts
    }

    /// How it last ended by itself.
    pub fn last_exit(&self) -> Option<&str> {
        self.last_exit.as_deref()
    }

    /// What it waits for, or why it has failed. Otherwise it is empty. Escape it for a terminal.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}

fn as_seconds<S: Serializer>(span: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    span.map(|span| span.as_millis() as f64 / 1000.0)
        .serialize(serializer)
}
