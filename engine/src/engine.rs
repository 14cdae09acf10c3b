//! The front door: one stack, in one store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stepclock::Cx;
use stepclock_resources::resource::Types;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::Signal;

use crate::event::Event;
use crate::holder::Role;
use crate::ledger::Ledger;
use crate::request::{Remembered, Up};
use crate::stack::{Scope, suggestion};
use crate::store::{Cursor, Lease, Store, Stored, Wish};
use crate::summary::Summary;
use crate::{Error, Holder};

/// How long a lock may outlive its holder: a child that was being started when the holder was
/// killed shares its files, until it has become another program.
const AFTERLIFE: Duration = Duration::from_secs(2);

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

    /// A lease that is only dropped keeps other machines out until it expires.
    pub(crate) async fn give_back<T>(
        &self,
        cx: &Cx,
        lease: Lease,
        error: Error,
    ) -> Result<T, Error> {
        self.store.release(cx, lease).await;
        Err(error)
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
        if let Some(bound) = up.bound.as_ref().filter(|bound| bound.name == self.name) {
            return Ok(bound.scope.clone());
        }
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

    pub(crate) async fn take(&self, cx: &Cx, role: Role) -> Result<Result<Lease, Holder>, Error> {
        let mut me = Holder::this_process(cx);
        me.role = role;
        let patience = cx.now() + AFTERLIFE;
        loop {
            match cx.io(self.store.backend().take(&self.name, &me)).await?? {
                Err(holder) if holder.seems_dead() && cx.now() < patience => {
                    cx.sleep(AFTERLIFE / 100).await?;
                }
                taken => return Ok(taken),
            }
        }
    }

    /// Refuses a stack whose services or files are on another machine.
    pub(crate) fn check_home(&self, stored: &Stored) -> Result<(), Error> {
        match (&stored.home, self.store.backend().cluster()) {
            (Some(home), Some(cluster)) if home.id != cluster.home().id => {
                Err(Error::Refused(format!(
                    "stack {:?} has services or files on {:?}; run it there, with the same \
                     STEPCLOCK_FOLDER, or use --on-workers; if that machine is gone for good, \
                     `resolve --forget` each of them",
                    self.name, home.host
                )))
            }
            _ => Ok(()),
        }
    }

    /// The name of the task that its steps are in. No resource has it, since none has a `/` first.
    pub(crate) fn task_name(&self) -> String {
        format!("/{}", self.name)
    }
}

pub(crate) fn no_such_resource(ledger: &Ledger, path: &str) -> String {
    let paths = ledger.iter().map(|row| row.id.path.as_str());
    format!(
        "the stack has no resource {path:?}{}",
        suggestion(path, paths)
    )
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("name", &self.name)
            .field("store", &self.store)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use stepclock::{FakeClock, TaskRunner};

    use super::*;
    use crate::holder::host_name;

    const NO_PROCESS: u32 = i32::MAX as u32;

    /// Whether a stack is taken from a holder whose lock lasts for `millis`, and how soon.
    fn take_from(host: &str, pid: u32, millis: u64) -> (bool, u128) {
        let engine = Engine::new(Store::memory(), Types::new());
        let holder = json!({"host": host, "pid": pid, "since": 0});
        let holder = serde_json::from_value(holder).unwrap();
        let clock = FakeClock::new();
        let taken = TaskRunner::with_clock(clock.clone(), async |cx| {
            let lease = engine.store.backend().take(&engine.name, &holder).await?;
            let lingers = async {
                cx.sleep(Duration::from_millis(millis)).await?;
                drop(lease);
                cx.wait(std::future::pending()).await?
            };
            cx.race(lingers, engine.take(cx, Role::OneShot)).await
        })
        .run();
        (taken.unwrap().is_ok(), clock.elapsed().as_millis())
    }

    #[test]
    fn a_lock_that_outlives_its_holder_is_waited_for_but_not_for_ever() {
        assert_eq!(take_from(&host_name(), NO_PROCESS, 50), (true, 60));
        assert_eq!(take_from(&host_name(), NO_PROCESS, 9000), (false, 2000));
    }

    #[test]
    fn a_holder_that_lives_or_is_elsewhere_is_named_at_once() {
        assert_eq!(take_from(&host_name(), std::process::id(), 50), (false, 0));
        assert_eq!(take_from("else where", NO_PROCESS, 50), (false, 0));
    }
}
