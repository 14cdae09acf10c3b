//! One of the processes that run the stacks of a shared database.

mod dispatch;
mod inbox;
mod metrics;
mod stack_task;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::or;
use stepclock::{Cx, Watch};
use stepclock_resources::resource::Types;
use stepclock_resources::wait::{Listener, Token};

use self::inbox::WorkerInbox;
use self::metrics::Metrics;
pub use self::metrics::{WorkerEvent, WorkerMetrics};
use crate::error::Error;
use crate::signals::NO_LISTENER;
use crate::store::{Session, Store};
use crate::sync::lock;

/// Leases the stacks that were handed to workers, and runs each as one task.
///
/// Any number may share a store that was made by [`Store::connect`]. When one dies, the others
/// recover its stacks.
///
/// ```no_run
/// use stepclock::TaskRunner;
/// use stepclock_engine::{Store, Worker};
/// use stepclock_resources::wait::Listener;
///
/// let listener = Listener::bind("0.0.0.0:7070")?.advertise("https://signals.example.com")?;
/// TaskRunner::new(async |cx| {
///     let store = Store::connect(cx, "postgres://stepclock@db/stepclock", "/var/lib/stepclock");
///     let worker = Worker::new(store.await?, stepclock_resources::types::standard());
///     worker.listener(listener).run(cx).await
/// })
/// .run()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Worker {
    store: Store,
    types: Types,
    listener: Option<Listener>,
    term: Duration,
    max_stacks: usize,
    /// Beyond so many, stacks that only wait for signals are evicted.
    max_in_memory: usize,
    metrics: Arc<Metrics>,
    /// Has a value once it is to drain.
    draining: Watch<()>,
    session: Mutex<Option<Arc<Session>>>,
    seed: Option<u64>,
}

impl Worker {
    /// Creates a worker that has no listener, takes leases of 15 seconds, and holds up to 10,000
    /// stacks.
    pub fn new(store: Store, types: Types) -> Self {
        Self {
            store,
            types: crate::stack::with_external(types),
            listener: None,
            term: Session::DEFAULT_TERM,
            max_stacks: 10_000,
            max_in_memory: 250,
            metrics: Arc::default(),
            draining: Watch::empty(),
            session: Mutex::default(),
            seed: None,
        }
    }

    /// Takes signals on this listener, for any stack of the store. New handles get their URLs from
    /// it.
    #[must_use]
    pub fn listener(mut self, listener: Listener) -> Self {
        self.listener = Some(listener);
        self
    }

    /// Sets how long after this worker's death its leases expire: between a second and an hour.
    #[must_use]
    pub fn lease(mut self, term: Duration) -> Self {
        self.term = term.clamp(Duration::from_secs(1), Duration::from_hours(1));
        self
    }

    /// Holds no more stacks than this at once, those that only wait included.
    #[must_use]
    pub fn max_stacks(mut self, limit: usize) -> Self {
        self.max_stacks = limit;
        self
    }

    /// Tells `observer` what happens. It must not block.
    #[must_use]
    pub fn on_event(mut self, observer: impl Fn(&WorkerEvent<'_>) + Send + Sync + 'static) -> Self {
        self.metrics = Arc::new(Metrics::new(observer));
        self
    }

    /// Makes it repeat exactly, and evict once more than `max_in_memory` stacks are in memory.
    #[cfg(test)]
    pub(crate) fn for_test(mut self, seed: u64, max_in_memory: usize) -> Self {
        self.seed = Some(seed);
        self.max_in_memory = max_in_memory;
        self
    }

    /// Works until it has been [drained](Self::drain). It waits for a database that is away.
    ///
    /// An interrupt reaches the steps, as it does in [`Engine::up`](crate::Engine::up), and other
    /// workers then go on with the stacks.
    ///
    /// # Errors
    ///
    /// If the store is not a shared one, a later version migrates it, or the task is interrupted.
    pub async fn run(&self, cx: &Cx) -> Result<(), Error> {
        self.run_with(cx, &WorkerInbox::new(self)).await
    }

    async fn run_with(&self, cx: &Cx, inbox: &WorkerInbox<'_>) -> Result<(), Error> {
        self.store.cluster()?;
        let work = async {
            let stacks = dispatch::hold_stacks(cx, self);
            match &self.listener {
                Some(listener) => listener.serve_while(cx, inbox, stacks).await,
                None => stacks.await,
            }
        };
        or(work, async {
            match cx.shield(inbox.keep_storing(cx)).await? {}
        })
        .await
    }

    /// Takes no more stacks, and hands each over once its acting steps have finished. Waits keep
    /// their deadlines. It may be called from any thread.
    pub fn drain(&self) {
        self.draining.set(());
    }

    /// The worker's current metrics. Pass the `cx` of the task that runs the worker.
    pub fn metrics(&self, cx: &Cx) -> WorkerMetrics {
        let is_good =
            |session: &Session| session.is_good_at(cx.now()) && session.trouble().is_none();
        WorkerMetrics {
            is_connected: lock(&self.session).as_deref().is_some_and(is_good),
            is_draining: self.draining.latest().is_some(),
            stacks: self.metrics.stacks(),
            max_stacks: self.max_stacks,
            ..self.metrics.totals()
        }
    }

    /// The start of the URLs of the handles that it makes.
    fn prefix(&self) -> String {
        let token = "0".repeat(32).parse::<Token>().ok();
        match self.listener.as_ref().zip(token) {
            Some((listener, token)) => listener.url(&token).replace(token.reveal(), ""),
            None => NO_LISTENER.to_owned(),
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("store", &self.store)
            .field("listener", &self.listener)
            .finish_non_exhaustive()
    }
}
