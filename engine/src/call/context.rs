//! The context passed to one call of a resource type.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value as Json;
use stepclock::Cx;
use stepclock_resources::resource::host::{BoxFuture, ChangeGuard, Driver, Entry, Host, Record};
use stepclock_resources::resource::{Attempt, Health, Mailbox, ResourceError, Site};

use super::Caller;
use super::sites::Location;
use crate::journal::NotStored;
use crate::state::{FormerPath, Instance, InstanceId, Phase};
use crate::sync::lock;

const MOVED: &str = "the project has been moved";

/// Stores what a type reports during one call, and keeps the instance as that leaves it.
pub(crate) struct CallContext {
    caller: Arc<Caller>,
    driver: Driver,
    purpose: Purpose,
    row: Mutex<Instance>,
    /// The number of the latest change that the type has begun.
    change: AtomicU64,
    has_withdrawn: AtomicBool,
    /// Where the stack was when a supervision began.
    location: Option<Location>,
}

/// What the type is called for, which decides what it may store.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A create, an update or a delete in a run.
    Action,
    /// Supervising or reloading. Nothing else writes the instance meanwhile.
    Supervision,
    /// Anything else. It may not write the instance.
    Other,
}

/// What the supervisor has to be told of a call.
pub(crate) trait Effects: Send + Sync {
    /// A new health of the instance has been stored.
    fn health_changed(&self, id: &InstanceId);

    /// The resource at `path` has logged this, and has no log file.
    fn log(&self, path: &str, text: &str);

    /// Gives the number of a new change, and a value that ends the change when it is dropped.
    fn begin_change(&self, is_in_run: bool) -> (u64, ChangeGuard);

    /// Stores the hooks that a change of the resource at `path` needs.
    fn enqueue_hooks<'a>(
        &'a self,
        cx: &'a Cx,
        change: u64,
        path: &'a str,
        key: Option<String>,
    ) -> Pin<Box<dyn Future<Output = Result<(), NotStored>> + Send + 'a>>;
}

impl CallContext {
    pub(crate) fn new(
        caller: &Arc<Caller>,
        driver: &Driver,
        row: &Instance,
        purpose: Purpose,
    ) -> Arc<Self> {
        Arc::new(Self {
            caller: caller.clone(),
            driver: driver.clone(),
            purpose,
            row: Mutex::new(row.clone()),
            change: AtomicU64::default(),
            has_withdrawn: AtomicBool::default(),
            location: (purpose == Purpose::Supervision).then(|| caller.queries.sites().location()),
        })
    }

    /// The instance, with what the type has stored.
    pub(crate) fn instance(&self) -> Instance {
        lock(&self.row).clone()
    }

    /// Whether the type has withdrawn a signal.
    pub(crate) fn has_withdrawn(&self) -> bool {
        self.has_withdrawn.load(Relaxed)
    }

    /// Whether it is a supervision whose site has paths that are out of date.
    pub(crate) fn has_moved(&self) -> bool {
        let sites = self.caller.queries.sites();
        self.location.as_ref().is_some_and(|it| sites.has_left(it))
    }

    /// Gives the error that ends a supervision, once a move has been noticed.
    pub(crate) async fn until_moved(&self, cx: &Cx) -> ResourceError {
        let moved = match &self.location {
            Some(location) => self.caller.queries.sites().until_left(cx, location).await,
            None => cx.sleep(Duration::MAX).await,
        };
        moved.map_or_else(Into::into, |()| ResourceError::new(MOVED))
    }

    pub(super) fn driver(&self) -> &Driver {
        &self.driver
    }

    pub(super) fn site(self: &Arc<Self>, cx: &Cx, attempt: Attempt) -> Site {
        let row = lock(&self.row);
        let sites = self.caller.queries.sites();
        let mut assignment = sites.assignment_for(cx, &row, &row.placement.folder);
        assignment.attempt = attempt;
        assignment.will_be_supervised = self.caller.stays;
        for FormerPath { path, .. } in &row.former_paths {
            if self.caller.journal.latest(path).is_none() {
                assignment.former_paths.push(path.clone());
            }
        }
        if let (Purpose::Action, Some(folder)) = (self.purpose, sites.made_in(&row)) {
            assignment.stack_folder = folder;
        }
        Site::new(assignment, self.clone())
    }

    async fn update(&self, cx: &Cx, change: impl FnOnce(&mut Instance)) -> Result<(), NotStored> {
        change(&mut lock(&self.row));
        self.caller.journal.put(cx, &self.instance()).await
    }

    /// Stores a state. If it gives other resources new values, they follow.
    async fn publish(&self, cx: &Cx, state: Json) -> Result<(), NotStored> {
        let schema = self.driver.schema();
        let values = || {
            let row = lock(&self.row);
            (row.reference(schema), row.attributes(schema))
        };
        let before = (self.purpose == Purpose::Supervision).then(values);
        self.update(cx, |row| row.set_state(schema, state)).await?;
        if before.is_some_and(|before| before != values()) {
            self.caller.journal.work().requeue();
        }
        Ok(())
    }

    async fn keep_secrets(&self, cx: &Cx, texts: Vec<String>) -> Result<(), NotStored> {
        let earlier = lock(&self.row).read_secrets.replace(texts.clone());
        if earlier == Some(texts) {
            return Ok(());
        }
        self.caller
            .journal
            .put_with_new_secrets(cx, &self.instance())
            .await
    }

    async fn report(&self, cx: &Cx, health: Health) -> Result<(), NotStored> {
        let journal = &self.caller.journal;
        let (phase, reason) = match &health {
            Health::Unready(reason) => (Phase::InProgress, journal.masked(reason)),
            Health::Failing(reason) => (Phase::Failed, journal.masked(reason)),
            _ => (Phase::Complete, String::new()),
        };
        let before = self.instance();
        if before.phase() == phase && (before.is_complete() || before.reason() == reason) {
            return Ok(());
        }
        self.update(cx, |row| row.set_health(phase, &reason))
            .await?;
        self.caller.effects.health_changed(&before.id);
        // What waited for a failed update can go on now.
        if before.intent().is_some() && phase == Phase::Complete {
            journal.work().requeue();
        }
        Ok(())
    }

    /// Stores a withdrawal. The conditions on that handle then have to be looked at again.
    async fn add_entry(&self, cx: &Cx, mailbox: &Mailbox, entry: Entry) -> Result<(), NotStored> {
        let journal = &self.caller.journal;
        let entry = (mailbox.token().to_owned(), entry);
        let stored = journal
            .write(cx, |write| write.batch.entries.push(entry))
            .await;
        self.has_withdrawn.store(true, Relaxed);
        if self.purpose != Purpose::Action {
            journal.work().requeue();
        }
        stored
    }
}

impl Host for CallContext {
    fn store<'a>(&'a self, cx: &'a Cx, record: Record) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // What has happened is stored wherever the stack is. The rest leads to more work.
            let is_fact = matches!(record, Record::State(_) | Record::Health(Health::Ready));
            if !is_fact && self.has_moved() {
                return Err(ResourceError::new(MOVED));
            }
            let stored = match (record, self.purpose) {
                (Record::Checkpoint(json), Purpose::Action) => {
                    self.update(cx, |row| row.set_checkpoint(json)).await
                }
                (Record::State(json), Purpose::Action | Purpose::Supervision) => {
                    self.publish(cx, json).await
                }
                (Record::Health(health), Purpose::Supervision) => self.report(cx, health).await,
                // The result of the call says how the resource is.
                (Record::Health(_), _) => Ok(()),
                (Record::Hooks(key), _) => {
                    let path = lock(&self.row).id.path.clone();
                    let change = self.change.load(Relaxed);
                    self.caller
                        .effects
                        .enqueue_hooks(cx, change, &path, key)
                        .await
                }
                (Record::Secrets(texts), Purpose::Action | Purpose::Supervision) => {
                    self.keep_secrets(cx, texts).await
                }
                (Record::Entry(mailbox, entry), _) => self.add_entry(cx, &mailbox, entry).await,
                _ => return Err(ResourceError::new("this call may not store that")),
            };
            stored.map_err(|NotStored| ResourceError::new("the state cannot be written"))
        })
    }

    fn mailbox(&self, reference: &str) -> Option<Mailbox> {
        let mailboxes = self.caller.queries.mailboxes();
        let row = lock(&self.row);
        if reference == row.id.path {
            return mailboxes.of(&row.id);
        }
        mailboxes.find(reference)
    }

    fn log(&self, line: &str) {
        let path = lock(&self.row).id.path.clone();
        self.caller
            .effects
            .log(&path, &self.caller.journal.masked(line));
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError> {
        self.caller.fill_random(bytes)
    }

    fn begin_change(&self) -> ChangeGuard {
        // A file that a template reads may be missing because the whole project has gone elsewhere.
        if self.has_moved() {
            tracing::debug!("a supervision begins again, since {MOVED}");
        }
        let (number, hold) = self
            .caller
            .effects
            .begin_change(self.purpose == Purpose::Action);
        self.change.store(number, Relaxed);
        hold
    }
}
