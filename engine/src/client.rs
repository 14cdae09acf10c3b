//! What a caller can ask of one stack. Each method of [`Engine`] has its work in a file of its name.
//!
//! A client stores a request or a command. It then either holds the stack itself, or follows the
//! process that does.

mod clear_failures;
mod command;
mod down;
mod follow;
mod lease;
mod request;
mod resolve;
mod restart;
mod rollback;
mod services;
mod signal;
mod start;
mod status;
mod stop;
mod surroundings;
mod up;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::{Surroundings, Types};
use stepclock_resources::wait::Signal;

pub use self::down::Down;
pub use self::rollback::Rollback;
pub use self::services::{ServiceState, ServiceStatus};
pub use self::status::{ResourceStatus, StackStatus};
pub use self::up::Up;
use crate::call::{Queries, Sites};
use crate::controller::{Observers, Setup, Stay};
use crate::error::Error;
use crate::history::{History, PastRequest, RequestDetails};
use crate::journal::StoredStack;
use crate::logs::{Log, LogFollower, LogMerger, LogQuery, LogReader, Logs};
use crate::plan::Plan;
use crate::signals::Mailboxes;
use crate::stack::{suggestion, with_external};
use crate::state::{Event, Instances, Remembered, Resolution, Summary};
use crate::store::Store;

/// One named stack in a store, and the types that it is made of.
///
/// Each method is a task. To interrupt a run, cancel the task's runner: the steps clean up within
/// the runner's grace, and the next run goes on from there. Dropping the task acts as a crash,
/// which loses nothing that was reported.
#[derive(Clone)]
pub struct Engine {
    setup: Setup,
}

impl Engine {
    /// Creates an engine for the stack called `default`.
    pub fn new(store: Store, types: Types) -> Self {
        let setup = Setup {
            store,
            types: with_external(types),
            name: "default".into(),
            observers: Observers::default(),
            defers_hooks: true,
            seed: None,
        };
        Self { setup }
    }

    /// Chooses another stack of the store.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.setup.name = name.into();
        self
    }

    /// Sets whether `on_change` commands and reloads wait until the run has made all its changes.
    /// The default is `true`. With `false`, a slow step does not delay them.
    #[must_use]
    pub fn defer_hooks(mut self, defers: bool) -> Self {
        self.setup.defers_hooks = defers;
        self
    }

    /// Tells `observer` of each change of a resource's status, once it is stored. It must not block.
    ///
    /// Each step is a task named by its resource's path, so the steps' notes go to the runner's own
    /// observer.
    #[must_use]
    pub fn on_event(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_event = Some(Arc::new(observer));
        self
    }

    /// Calls `observer` with the resource's path and the new note when a running action's note
    /// changes, a few times a second at most. Secrets are masked in these notes, but not in those
    /// that a runner's observer gets.
    #[must_use]
    pub fn on_note(mut self, observer: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_note = Some(Arc::new(observer));
        self
    }

    /// Calls `observer` with a resource's path and the text that it logs, with secrets masked. This
    /// happens only with a store in memory, which keeps no logs.
    #[must_use]
    pub fn on_log(mut self, observer: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_log = Some(Arc::new(observer));
        self
    }

    /// Calls `observer` once, when the stack is up and [`supervise`](Self::supervise) goes on to
    /// supervise it. Under [`keep_going`](Up::keep_going), the summary may be that of a failure.
    #[must_use]
    pub fn on_ready(mut self, observer: impl Fn(&Summary) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_ready = Some(Arc::new(observer));
        self
    }

    /// Makes keys, tokens and random strings follow from `seed`, so that a test repeats exactly.
    /// Anyone can then predict them.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.setup.seed = Some(seed);
        self
    }

    /// Says what [`up`](Self::up) would do. It changes nothing, and needs no lease.
    ///
    /// # Errors
    ///
    /// If the stack does not fit its parameters, the run would be refused, or the state cannot be
    /// read.
    pub async fn plan(&self, cx: &Cx, up: &Up) -> Result<Plan, Error> {
        up::plan(cx, &self.setup, up).await
    }

    /// Says what [`down`](Self::down) would do.
    ///
    /// # Errors
    ///
    /// If a resource is protected, or the state cannot be read.
    pub async fn plan_down(&self, cx: &Cx) -> Result<Plan, Error> {
        down::plan(cx, &self.setup).await
    }

    /// Creates, updates, replaces and deletes resources until the stack matches the `up` argument.
    /// Then it stops the services that it has started.
    ///
    /// If the stack has a supervisor, the supervisor does the work, and the services keep running.
    ///
    /// # Errors
    ///
    /// See [`Error`]. A resource that fails is in the summary.
    pub async fn up(&self, cx: &Cx, up: Up) -> Result<Summary, Error> {
        up::up(cx, &self.setup, up, Stay::Once).await
    }

    /// As [`up`](Self::up), but if the stack is then live, it stays as its supervisor: it looks
    /// after the live resources, and runs what other processes ask for.
    ///
    /// An interrupt ends it, and it stops the services in reverse order within the runner's grace.
    /// It ends too once the stack is no longer live. The summary is that of the latest request.
    ///
    /// # Errors
    ///
    /// As for `up`.
    pub async fn supervise(&self, cx: &Cx, up: Up) -> Result<Summary, Error> {
        up::up(cx, &self.setup, up, Stay::Supervisor).await
    }

    /// Stores the request in a shared database for a worker to run, and returns without waiting.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up), and [`Error::Refused`] if the store has no workers.
    pub async fn submit(&self, cx: &Cx, up: Up) -> Result<(), Error> {
        up::submit(cx, &self.setup, up).await
    }

    /// Deletes every resource, each after those that need it. It needs only what is stored.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up).
    pub async fn down(&self, cx: &Cx, down: Down) -> Result<Summary, Error> {
        down::down(cx, &self.setup, down).await
    }

    /// The stack as it is stored, or `None` if it has never been run. It works while another
    /// process runs the stack.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn status(&self, cx: &Cx) -> Result<Option<StackStatus>, Error> {
        status::status(cx, &self.setup).await
    }

    /// The last 100 requests that were run, and the last `up` that succeeded, oldest first.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn history(&self, cx: &Cx) -> Result<Vec<PastRequest>, Error> {
        History::load(cx, &self.setup.store, &self.setup.name)
            .await?
            .list(cx)
            .await
    }

    /// The request of the [history](Self::history) with this number, and its steps.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the history has no such request.
    pub async fn request_details(&self, cx: &Cx, number: u64) -> Result<RequestDetails, Error> {
        History::load(cx, &self.setup.store, &self.setup.name)
            .await?
            .details(cx, number)
            .await
    }

    /// Prepares a rollback to the request with this number. With no number, the rollback is to the
    /// last `up` that succeeded before the latest request. It changes nothing.
    ///
    /// The history does not store the values of hidden parameters. They keep their current values,
    /// unless `hidden` gives others.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such request to go back to.
    pub async fn prepare_rollback(
        &self,
        cx: &Cx,
        number: Option<u64>,
        hidden: &BTreeMap<String, String>,
    ) -> Result<Rollback, Error> {
        rollback::prepare(cx, &self.setup, number, hidden).await
    }

    /// Settles a step that failed, was interrupted, or whose outcome is unknown. Nothing is run.
    /// While no process holds the stack, [`Resolution::Forget`] also works on any live resource
    /// that is bound to a host.
    ///
    /// If another process holds the stack, that process applies the resolution once its run is
    /// over. A supervisor then goes on from there.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such resource, or nothing to settle.
    pub async fn resolve(&self, cx: &Cx, path: &str, resolution: Resolution) -> Result<(), Error> {
        resolve::resolve(cx, &self.setup, path, resolution).await
    }

    /// Stops a service and starts it again, and gives its status once that is over. The stack's
    /// supervisor does the work. If it is running an `up`, it finishes that first.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such service, or the stack has no supervisor.
    pub async fn restart(&self, cx: &Cx, path: &str) -> Result<ResourceStatus, Error> {
        restart::restart(cx, &self.setup, path).await
    }

    /// The services at or inside these paths, in order of path. With no paths it gives all.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if a path has no service.
    pub async fn services(&self, cx: &Cx, paths: &[&str]) -> Result<Vec<ServiceStatus>, Error> {
        services::services(cx, &self.setup, paths).await
    }

    /// Stops the services at or inside these paths, each after those that need it, and gives their
    /// status. They stay stopped until [`start`](Self::start) or an `up`, across a crash too.
    ///
    /// With no paths it stops all, and ends the supervisor. A worker keeps the stack.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if a path has no service, and [`Error::Held`] during an `up` that will
    /// not go on to supervise the stack.
    pub async fn stop(&self, cx: &Cx, paths: &[&str]) -> Result<Vec<ServiceStatus>, Error> {
        stop::stop(cx, &self.setup, paths).await
    }

    /// Has the supervisor start the services at or inside these paths, and the services that they
    /// need. Those that are already running are left alone. With no paths it starts all. It waits
    /// until that is done, and returns their status.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if a path has no service, a command that they need has failed, or there is no
    /// supervisor. See [`supervise_stored`](Self::supervise_stored).
    pub async fn start(&self, cx: &Cx, paths: &[&str]) -> Result<Vec<ServiceStatus>, Error> {
        start::start(cx, &self.setup, paths).await
    }

    /// As [`supervise`](Self::supervise), for the stack as its last `up` left it. It reads no stack
    /// file, and stopped services stay stopped.
    ///
    /// # Errors
    ///
    /// [`Error::Held`] if the stack has a holder, and [`Error::Refused`] if that `up` was interrupted.
    pub async fn supervise_stored(&self, cx: &Cx) -> Result<(), Error> {
        start::adopt(cx, &self.setup).await
    }

    /// The variables, folder and user with which the resource at `path` runs its commands. For a
    /// group or a nested stack, they are those of the first resource inside it that runs commands.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such resource, or it is on another machine.
    pub async fn surroundings(&self, cx: &Cx, path: &str) -> Result<Surroundings, Error> {
        surroundings::surroundings(cx, &self.setup, path).await
    }

    /// Stores a signal for the handle at `path`, whether or not the stack is being run.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the stack has no such handle.
    pub async fn signal(&self, cx: &Cx, path: &str, signal: Signal) -> Result<(), Error> {
        signal::signal(cx, &self.setup, path, signal).await
    }

    /// What the last `up` was given, unless there has been a `down` since.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn remembered(&self, cx: &Cx) -> Result<Option<Remembered>, Error> {
        up::remembered(cx, &self.setup).await
    }

    /// The logs of the resource at `path` and of the resources inside it, in order of path. With no
    /// `path` it gives all logs. The logs of deleted resources are included.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read.
    pub async fn logs(&self, cx: &Cx, path: Option<&str>) -> Result<Vec<Log>, Error> {
        self.open_logs(cx, LogQuery::of(path)).await?.read(cx).await
    }

    /// Reads the logs that a query selects. Unlike [`logs`](Self::logs), it gives a piece at a time,
    /// and so needs little memory.
    ///
    /// # Errors
    ///
    /// If the logs cannot be listed.
    pub async fn read_logs(&self, cx: &Cx, query: LogQuery) -> Result<LogReader, Error> {
        LogReader::start(cx, self.open_logs(cx, query).await?).await
    }

    /// Follows the logs that [`logs`](Self::logs) would give, from their start. It includes those
    /// of resources that come later.
    ///
    /// # Errors
    ///
    /// If the folder for the logs cannot be made.
    pub async fn follow_logs(&self, cx: &Cx, path: Option<&str>) -> Result<LogFollower, Error> {
        self.follow_logs_with(cx, LogQuery::of(path)).await
    }

    /// As [`follow_logs`](Self::follow_logs), for the logs that a query selects, starting at its
    /// first line.
    ///
    /// # Errors
    ///
    /// If the folder for the logs cannot be made, or a log cannot be read.
    pub async fn follow_logs_with(&self, cx: &Cx, query: LogQuery) -> Result<LogFollower, Error> {
        LogFollower::start(cx, self.open_logs(cx, query).await?).await
    }

    /// The lines that a query picks, in order of time, with the starts and ends of services among them.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn merge_logs(&self, cx: &Cx, query: LogQuery) -> Result<LogMerger, Error> {
        Ok(LogMerger::new(self.open_logs(cx, query).await?))
    }

    async fn open_logs(&self, cx: &Cx, query: LogQuery) -> Result<Logs, Error> {
        Logs::open(cx, &self.setup.store, &self.setup.name, query).await
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("name", &self.setup.name)
            .field("store", &self.setup.store)
            .finish_non_exhaustive()
    }
}

/// For calls about the stored instances, from a process that does not hold the stack.
fn queries(setup: &Setup, stored: &StoredStack) -> Queries {
    let sites = Sites::new(&setup.store, &setup.name, Default::default());
    sites.set_directory(sites.last_directory(stored.progress.as_ref()));
    Queries::new(sites, Arc::new(Mailboxes::new(&[], "", 0)))
}

fn no_such_resource(instances: &Instances, path: &str) -> String {
    let paths = instances.iter().map(|row| row.id.path.as_str());
    format!(
        "the stack has no resource {path:?}{}",
        suggestion(path, paths)
    )
}
