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
use crate::run::{Goal, hold};
use crate::stack::{Scope, suggestion};
use crate::status::Phase;
use crate::store::{Cursor, Holder, Lease, Ruling, Store, Stored, Wanted, Wish};
use crate::summary::Summary;

type Observer = Arc<dyn Fn(&Event) + Send + Sync>;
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

    /// Makes keys, tokens and random strings follow from `seed`, so that a test repeats exactly.
    /// Anyone can then predict them.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Creates, updates, replaces and deletes resources until the stack is as `up` has it.
    ///
    /// # Errors
    ///
    /// See [`Error`]. A resource that fails is in the summary.
    pub async fn up(&self, cx: &Cx, up: Up) -> Result<Summary, Error> {
        let scope = self.bind(cx, &up).await?;
        let wish = Wish {
            up: Some(Wanted {
                sources: up.stack.sources().clone(),
                directory: up.directory,
                given: up.given.clone(),
            }),
            pace: up.pace,
        };
        self.pursue(cx, wish, Some(scope), up.given.listen).await
    }

    /// Deletes every resource, each after those that need it. It needs only what is stored.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up).
    pub async fn down(&self, cx: &Cx, down: Down) -> Result<Summary, Error> {
        let (up, pace) = (None, down.0);
        self.pursue(cx, Wish { up, pace }, None, None).await
    }

    async fn pursue(
        &self,
        cx: &Cx,
        wish: Wish,
        scope: Option<Scope>,
        listen: Option<Listen>,
    ) -> Result<Summary, Error> {
        let lease = self.take(cx).await?.map_err(|holder| Error::Held {
            stack: self.name.clone(),
            holder,
        })?;
        let stored = self.store.backend().wish(&self.name, &wish);
        let goal = Goal {
            version: self.store.announce(cx, stored).await?,
            up: scope.zip(wish.up.map(|up| up.directory)),
            pace: wish.pace,
        };
        let summary = hold(cx, self, lease, Some(goal), listen).await?;
        summary.ok_or_else(|| match cx.interrupt() {
            Some(interrupt) => interrupt.into(),
            None => Error::Refused("the run ended without a result".into()),
        })
    }

    /// Settles a step that failed, was interrupted, or whose outcome is unknown. Nothing is run.
    ///
    /// If another process holds the stack, that one applies the resolution once its run is over.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such resource, or nothing to settle.
    pub async fn resolve(&self, cx: &Cx, path: &str, resolution: Resolution) -> Result<(), Error> {
        let lease = self.take(cx).await?;
        let ledger = Ledger::from_iter(self.load(cx).await?.instances);
        let row =
            unsettled(&ledger, path, resolution, lease.as_ref().err()).map_err(Error::Refused)?;
        let ruling = Ruling {
            instance: row.id.clone(),
            key: row.intent.as_ref().map(|intent| intent.key.clone()),
            resolution,
        };
        let stored = self.store.backend().rule(&self.name, &ruling);
        self.store.announce(cx, stored).await?;
        match lease {
            Ok(lease) => hold(cx, self, lease, None, None).await.map(drop),
            Err(_) => Ok(()),
        }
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
        let since = Cursor {
            wish: 0,
            entry: i64::MAX,
        };
        let news = cx
            .io(self.store.backend().news(&self.name, since))
            .await??;
        Ok(news.wish.and_then(|wish| wish.up).map(|up| up.given))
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

    async fn take(&self, cx: &Cx) -> Result<Result<Lease, Holder>, Error> {
        let me = Holder::this_process(cx);
        Ok(cx.io(self.store.backend().take(&self.name, &me)).await??)
    }

    /// The name of the task that its steps are in. No resource has it, since none has a `/` first.
    pub(crate) fn task_name(&self) -> String {
        format!("/{}", self.name)
    }
}

/// The instance that a `resolve` of `path` is about, or why there is none.
fn unsettled<'a>(
    ledger: &'a Ledger,
    path: &str,
    resolution: Resolution,
    holder: Option<&Holder>,
) -> Result<&'a Instance, String> {
    let older = path.rsplit_once('~').filter(|_| ledger.at(path).is_empty());
    let rows = ledger.at(older.map_or(path, |(path, _)| path)).iter();
    let mut rows = rows.filter(|row| older.is_none_or(|(_, n)| n.parse() == Ok(row.id.generation)));
    let Some(latest) = rows.clone().next_back() else {
        let paths = ledger.iter().map(|row| row.id.path.as_str());
        return Err(format!(
            "the stack has no resource {path:?}{}",
            suggestion(path, paths)
        ));
    };
    let row = rows
        .rfind(|row| !row.status.is_complete())
        .unwrap_or(latest);
    let problem = match holder {
        _ if row.status.is_complete() => "there is nothing to resolve".into(),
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
