//! The front door: one stack, in one store.

use std::fmt;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::Types;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::Signal;

use crate::Error;
use crate::event::Event;
use crate::instance::{Instance, Resolution};
use crate::ledger::Ledger;
use crate::listen::Listen;
use crate::request::{Down, Remembered, Up};
use crate::run::{Goal, Stay, Terms, hold};
use crate::stack::{Scope, suggestion};
use crate::status::Phase;
use crate::store::{Cursor, Holder, Lease, Role, Ruling, Store, Stored, Wanted, Wish};
use crate::summary::Summary;

type Observer = Arc<dyn Fn(&Event) + Send + Sync>;
type ReadyObserver = Arc<dyn Fn(&Summary) + Send + Sync>;
type NoteObserver = Arc<dyn Fn(&str, &str) + Send + Sync>;

/// One named stack in a store, and the types that it is made of.
///
/// Each method is a task. Cancel its runner to interrupt a run: the steps clean up within the
/// runner's grace, and the next run goes on from there. Dropping it is a crash, which loses
/// nothing that was reported.
#[derive(Clone)]
pub struct Engine {
    pub(crate) store: Store,
    pub(crate) types: Types,
    pub(crate) name: String,
    pub(crate) observer: Option<Observer>,
    pub(crate) note_observer: Option<NoteObserver>,
    pub(crate) ready_observer: Option<ReadyObserver>,
    pub(crate) seed: Option<u64>,
}

impl Engine {
    /// For the stack called `default`.
    pub fn new(store: Store, types: Types) -> Self {
        Self {
            store,
            types,
            name: "default".into(),
            observer: None,
            note_observer: None,
            ready_observer: None,
            seed: None,
        }
    }

    /// Chooses another stack of the store.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Tells `observer` of each change of a resource's status, once it is stored. It must not block.
    ///
    /// Each step is a task named by its resource's path, so the runner's own observer hears notes.
    #[must_use]
    pub fn on_event(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    /// Tells `observer` the path and the note of each running action whose note has changed, a few
    /// times a second at most. Unlike those that a runner's observer hears, they hold no secret.
    #[must_use]
    pub fn on_note(mut self, observer: impl Fn(&str, &str) + Send + Sync + 'static) -> Self {
        self.note_observer = Some(Arc::new(observer));
        self
    }

    /// Tells `observer`, once, that the stack is up and that [`supervise`](Self::supervise) stays.
    /// Under [`keep_going`](Up::keep_going), the summary may be that of a failure.
    #[must_use]
    pub fn on_ready(mut self, observer: impl Fn(&Summary) + Send + Sync + 'static) -> Self {
        self.ready_observer = Some(Arc::new(observer));
        self
    }

    /// Makes keys, tokens and random strings follow from `seed`, so that a test repeats exactly.
    /// Anyone can then predict them.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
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
        let (scope, terms, listen) = (self.bind(cx, &up).await?, up.terms, up.given.listen.clone());
        self.pursue(cx, up.into_wish(), Some(scope), listen, terms)
            .await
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
    pub async fn supervise(&self, cx: &Cx, mut up: Up) -> Result<Summary, Error> {
        up.terms.stay = Stay::Supervisor;
        self.up(cx, up).await
    }

    /// Deletes every resource, each after those that need it. It needs only what is stored.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up).
    pub async fn down(&self, cx: &Cx, down: Down) -> Result<Summary, Error> {
        let wish = Wish {
            up: None,
            pace: down.pace,
            on_workers: down.on_workers,
        };
        self.pursue(cx, wish, None, None, Terms::default()).await
    }

    async fn pursue(
        &self,
        cx: &Cx,
        mut wish: Wish,
        scope: Option<Scope>,
        listen: Option<Listen>,
        terms: Terms,
    ) -> Result<Summary, Error> {
        let role = match terms.stay {
            Stay::Once => Role::OneShot,
            _ => Role::Supervisor,
        };
        let lease = loop {
            let holder = match wish.on_workers {
                true => self.holder_among_workers(cx).await?,
                false => match self.take(cx, role).await? {
                    Ok(lease) => break lease,
                    Err(holder) => Some(holder),
                },
            };
            if let Some(holder) = holder {
                if !self.takes_wishes(cx, &holder, &wish).await? {
                    return Err(self.held(holder));
                }
                wish.on_workers = holder.is_worker();
            }
            let followed = cx.timeout(terms.timeout, self.hand_over(cx, &wish));
            if let Some(summary) = Box::pin(followed).await? {
                return Ok(summary);
            }
        };
        let stored = async {
            if self.store.cluster().is_ok() {
                self.check_home(&self.load(cx).await?)?;
            }
            self.wish(cx, &wish).await
        };
        let version = match Box::pin(stored).await {
            Ok(version) => version,
            Err(error) => return self.give_back(cx, lease, error).await,
        };
        let goal = Goal {
            version,
            up: scope.zip(wish.up.map(|up| up.directory)),
            pace: wish.pace,
        };
        let summary = hold(cx, self, lease, Some(goal), listen, terms).await?;
        summary.ok_or_else(|| match cx.interrupt() {
            Some(interrupt) => interrupt.into(),
            None => Error::Refused("the run ended without a result".into()),
        })
    }

    /// Stores what is wanted for the workers of a shared database, and does not wait for them.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up), and [`Error::Refused`] if the store has no workers.
    pub async fn submit(&self, cx: &Cx, up: Up) -> Result<(), Error> {
        self.bind(cx, &up).await?;
        self.holder_among_workers(cx).await?;
        self.wish(cx, &up.on_workers(true).into_wish())
            .await
            .map(drop)
    }

    /// The worker that holds the stack, if any does.
    async fn holder_among_workers(&self, cx: &Cx) -> Result<Option<Holder>, Error> {
        self.store.cluster()?;
        match self.holder(cx).await? {
            Some(other) if !other.is_worker() => Err(self.held(other)),
            worker => Ok(worker),
        }
    }

    fn held(&self, holder: Holder) -> Error {
        let stack = self.name.clone();
        Error::Held { stack, holder }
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
        let lease = self.take(cx, Role::OneShot).await?;
        let ruled = self.rule(cx, path, resolution, lease.as_ref().err()).await;
        match (lease, ruled) {
            (Ok(lease), Ok(())) => hold(cx, self, lease, None, None, Terms::default())
                .await
                .map(drop),
            (Ok(lease), Err(error)) => self.give_back(cx, lease, error).await,
            (Err(_), ruled) => ruled,
        }
    }

    /// A lease that is only dropped keeps other machines out until it expires.
    async fn give_back<T>(&self, cx: &Cx, lease: Lease, error: Error) -> Result<T, Error> {
        self.store.release(cx, lease).await;
        Err(error)
    }

    async fn rule(
        &self,
        cx: &Cx,
        path: &str,
        resolution: Resolution,
        holder: Option<&Holder>,
    ) -> Result<(), Error> {
        let ledger = Ledger::from_iter(self.load(cx).await?.instances);
        let row = unsettled(&ledger, &self.types, path, resolution, holder);
        let row = row.map_err(Error::Refused)?;
        let ruling = Ruling {
            instance: row.id.clone(),
            key: row.intent.as_ref().map(|intent| intent.key.clone()),
            resolution,
            is_restart: false,
        };
        let stored = self.store.backend().rule(&self.name, &ruling);
        self.store.announce(cx, stored).await
    }

    /// Stores a signal for the handle at `path`, whether or not the stack is being run.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the stack has no such handle.
    pub async fn signal(&self, cx: &Cx, path: &str, signal: Signal) -> Result<(), Error> {
        let handles = self.load(cx).await?.handles.into_iter();
        let handles =
            handles.filter(|handle| handle.owner.as_ref().is_some_and(|o| o.path == path));
        let newest = handles.max_by(|a, b| a.owner.cmp(&b.owner));
        let entries = Vec::from_iter(newest.map(|handle| (handle.token, Entry::Signal(signal))));
        let stored = self.store.backend().append(&entries);
        match self.store.announce(cx, stored).await?[..] {
            [true] => Ok(()),
            _ => Err(Error::Refused(format!(
                "{path:?} is not a wait condition handle of this stack"
            ))),
        }
    }

    /// What the last `up` was given, unless there has been a `down` since.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn remembered(&self, cx: &Cx) -> Result<Option<Remembered>, Error> {
        let wish = self.latest_wish(cx).await?;
        Ok(wish.and_then(|(_, wish)| wish.up).map(|up| up.given))
    }

    pub(crate) async fn latest_wish(&self, cx: &Cx) -> Result<Option<(i64, Wish)>, Error> {
        let since = Cursor {
            wish: 0,
            entry: i64::MAX,
        };
        let news = cx
            .io(self.store.backend().news(&self.name, since))
            .await??;
        Ok(news.wish.map(|wish| (news.cursor.wish, wish)))
    }

    pub(crate) async fn bind(&self, cx: &Cx, up: &Up) -> Result<Scope, Error> {
        let (stack, name) = (up.stack.clone(), self.name.clone());
        let parameters = up.given.parameters.clone();
        Ok(self
            .store
            .offload(cx, move || stack.bind(&name, &parameters))
            .await??)
    }

    pub(crate) async fn load(&self, cx: &Cx) -> Result<Stored, Error> {
        Ok(cx.io(self.store.backend().load(&self.name)).await??)
    }

    async fn take(&self, cx: &Cx, role: Role) -> Result<Result<Lease, Holder>, Error> {
        let mut me = Holder::this_process(cx);
        me.role = role;
        Ok(cx.io(self.store.backend().take(&self.name, &me)).await??)
    }

    /// The name of the task that its steps are in. No resource has it, since none has a `/` first.
    pub(crate) fn task_name(&self) -> String {
        format!("/{}", self.name)
    }
}

impl Up {
    fn into_wish(self) -> Wish {
        Wish {
            up: Some(Wanted {
                sources: self.stack.sources().clone(),
                directory: self.directory,
                given: self.given,
            }),
            pace: self.pace,
            on_workers: self.on_workers,
        }
    }
}

pub(crate) fn no_such_resource(ledger: &Ledger, path: &str) -> String {
    let paths = ledger.iter().map(|row| row.id.path.as_str());
    format!(
        "the stack has no resource {path:?}{}",
        suggestion(path, paths)
    )
}

/// The instance that a `resolve` of `path` is about, or why there is none.
fn unsettled<'a>(
    ledger: &'a Ledger,
    types: &Types,
    path: &str,
    resolution: Resolution,
    holder: Option<&Holder>,
) -> Result<&'a Instance, String> {
    let older = path.rsplit_once('~').filter(|_| ledger.at(path).is_empty());
    let rows = ledger.at(older.map_or(path, |(path, _)| path)).iter();
    let mut rows = rows.filter(|row| older.is_none_or(|(_, n)| n.parse() == Ok(row.id.generation)));
    let Some(latest) = rows.clone().next_back() else {
        return Err(no_such_resource(ledger, path));
    };
    let row = rows
        .rfind(|row| !row.status.is_complete())
        .unwrap_or(latest);
    let is_host_bound = types
        .schema(&row.type_name)
        .is_some_and(|it| it.is_host_bound() && it.is_live());
    let problem = match holder {
        // Its machine may be gone for good.
        None if is_host_bound && resolution == Resolution::Forget => return Ok(row),
        _ if row.status.is_complete() => "there is nothing to resolve".into(),
        _ if row.status.phase == Phase::Stopped => "`stepclock up` starts it".into(),
        _ if row.intent.is_none() && row.applied.is_some() && holder.is_some() => {
            "it recovers by itself once the cause is mended".into()
        }
        _ if row.nested => "resolve the resource inside it that fell short".into(),
        Some(holder) if row.status.phase == Phase::InProgress => format!("{holder} is running it"),
        _ if row.intent.is_none() && resolution == Resolution::Done => {
            "it never began, so it cannot be done; mend the stack and run it again".into()
        }
        _ => return Ok(row),
    };
    Err(format!("{path:?} is {}: {problem}", row.status))
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("name", &self.name)
            .field("store", &self.store)
            .finish_non_exhaustive()
    }
}
