//! What a caller can ask of one stack. Each method of [`Engine`] has its work in a file of its name.
//!
//! A client stores a request or a command. It then either holds the stack itself, or follows the
//! process that does.

mod clear_failures;
mod down;
mod follow;
mod lease;
mod request;
mod resolve;
mod restart;
mod rollback;
mod signal;
mod status;
mod up;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::Types;
use stepclock_resources::wait::Signal;

pub use self::down::Down;
pub use self::rollback::Rollback;
pub use self::status::{ResourceStatus, StackStatus};
pub use self::up::Up;
use crate::controller::{Observers, Setup, Stay};
use crate::error::Error;
use crate::history::{History, PastRequest, RequestDetails};
use crate::logs::{Log, LogFollower, LogReader, Logs};
use crate::plan::Plan;
use crate::stack::suggestion;
use crate::state::{Event, Instances, Remembered, Resolution, Summary};
use crate::store::Store;

/// One named stack in a store, and the types that it is made of.
///
/// Each method is a task. Cancel its runner to interrupt a run: the steps clean up within the
/// runner's grace, and the next run goes on from there. Dropping it is a crash, which loses
/// nothing that was reported.
#[derive(Clone)]
pub struct Engine {
    setup: Setup,
}

impl Engine {
    /// For the stack called `default`.
    pub fn new(store: Store, types: Types) -> Self {
        let setup = Setup {
            store,
            types,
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

    /// Sets whether the `on_change` commands and the reloads that a run calls for wait until it has
    /// made all its changes. By default they do. If not, a step that waits long delays none of them.
    #[must_use]
    pub fn defer_hooks(mut self, defers: bool) -> Self {
        self.setup.defers_hooks = defers;
        self
    }

    /// Tells `observer` of each change of a resource's status, once it is stored. It must not block.
    ///
    /// Each step is a task named by its resource's path, so the runner's own observer hears notes.
    #[must_use]
    pub fn on_event(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_event = Some(Arc::new(observer));
        self
    }

    /// Tells `observer` the path and the note of each running action whose note has changed, a few
    /// times a second at most. Unlike those that a runner's observer hears, they hold no secret.
    #[must_use]
    pub fn on_note(mut self, observer: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_note = Some(Arc::new(observer));
        self
    }

    /// Tells `observer` the path and the text of what a resource logs, if the store is in memory and
    /// so keeps no logs. The text holds no secret.
    #[must_use]
    pub fn on_log(mut self, observer: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.setup.observers.on_log = Some(Arc::new(observer));
        self
    }

    /// Tells `observer`, once, that the stack is up and that [`supervise`](Self::supervise) stays.
    /// Under [`keep_going`](Up::keep_going), the summary may be that of a failure.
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

    /// Creates, updates, replaces and deletes resources until the stack is as `up` has it. Then it
    /// stops the services that it has started.
    ///
    /// If the stack has a supervisor, that one does the work and keeps its services.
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

    /// Stores what is wanted for the workers of a shared database, and does not wait for them.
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

    /// The stack as it is stored, unless it has never been run. It works while another process
    /// runs the stack.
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

    /// Finds the way back to the request with this number, or else to the last `up` that succeeded
    /// before the latest request. It changes nothing.
    ///
    /// The history has no hidden values. Those parameters keep their current ones, or get them from
    /// `hidden`.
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
    /// While nobody holds the stack, any live resource that is bound to a host can be forgotten.
    ///
    /// If another process holds the stack, that one applies the resolution once its run is over. A
    /// supervisor then goes on from there.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such resource, or nothing to settle.
    pub async fn resolve(&self, cx: &Cx, path: &str, resolution: Resolution) -> Result<(), Error> {
        resolve::resolve(cx, &self.setup, path, resolution).await
    }

    /// Stops a service and starts it again, and gives its status once that is over. The stack's
    /// supervisor does the work, after the `up` that it may be running.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such service, or the stack has no supervisor.
    pub async fn restart(&self, cx: &Cx, path: &str) -> Result<ResourceStatus, Error> {
        restart::restart(cx, &self.setup, path).await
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

    /// The logs of the resource at `path` and of those inside it, or of all, in order of path.
    /// Those of deleted resources are among them.
    ///
    /// # Errors
    ///
    /// If the state or a log cannot be read.
    pub async fn logs(&self, cx: &Cx, path: Option<&str>) -> Result<Vec<Log>, Error> {
        Logs::open(cx, &self.setup.store, &self.setup.name, path)
            .await?
            .read(cx)
            .await
    }

    /// Gives the same as [`logs`](Self::logs), a piece at a time and so in little memory.
    ///
    /// # Errors
    ///
    /// If the logs cannot be listed.
    pub async fn read_logs(&self, cx: &Cx, path: Option<&str>) -> Result<LogReader, Error> {
        LogReader::start(
            cx,
            Logs::open(cx, &self.setup.store, &self.setup.name, path).await?,
        )
        .await
    }

    /// Follows the logs that [`logs`](Self::logs) would give, from their start. It includes those
    /// of resources that come later.
    ///
    /// # Errors
    ///
    /// If the folder for the logs cannot be made.
    pub async fn follow_logs(&self, cx: &Cx, path: Option<&str>) -> Result<LogFollower, Error> {
        LogFollower::start(
            cx,
            Logs::open(cx, &self.setup.store, &self.setup.name, path).await?,
        )
        .await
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

fn no_such_resource(instances: &Instances, path: &str) -> String {
    let paths = instances.iter().map(|row| row.id.path.as_str());
    format!(
        "the stack has no resource {path:?}{}",
        suggestion(path, paths)
    )
}
