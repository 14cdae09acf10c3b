//! Serving the site of one call of a type.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value as Json;
use stepclock::Cx;
use stepclock_resources::resource::host::{Assignment, Driver, Hold, Host, Pending, Record};
use stepclock_resources::resource::{Attempt, Health, Mailbox, ResourceError, Site, Value};
use stepclock_resources::sync::lock;

use super::{Run, Setback, Tenure};
use crate::Engine;
use crate::instance::Instance;
use crate::status::{Action, Phase};

pub(super) struct Desk {
    tenure: Arc<Tenure>,
    driver: Driver,
    purpose: Purpose,
    row: Mutex<Instance>,
    /// The number of the latest change that the type has begun.
    change: AtomicU64,
}

/// What the type is called for, which decides what it may store.
pub(super) enum Purpose {
    /// A create, an update or a delete in this run.
    Action(Arc<Run>),
    /// Supervising or reloading. Nothing else writes the instance meanwhile.
    Care,
    /// Anything else, which must leave the instance to others.
    Errand,
}

impl Engine {
    /// The facts of a call about `row`. `directory` is the folder of the stack file.
    pub(crate) fn assignment(&self, cx: &Cx, row: &Instance, directory: &Path) -> Assignment {
        let mut assignment = Assignment::new(&row.id.path, cx.wall_time());
        if let Some(intent) = &row.intent {
            assignment.key.clone_from(&intent.key);
            assignment.began = intent.began.time();
            assignment.last_checkpoint.clone_from(&intent.checkpoint);
            let state = row.applied.as_ref().and(row.state.as_ref());
            assignment.previous_state = state.map(Value::reveal);
        }
        assignment.id.clone_from(&row.uid);
        assignment.directory = self.store.inside(directory, &row.placement.folder);
        if let Some(folder) = self.store.folder() {
            assignment.folder = Some(folder.of_instance(&row.uid));
            assignment.log_file = Some(folder.log(&self.name, &row.id.path));
        }
        assignment
    }
}

impl Desk {
    pub(super) fn new(
        tenure: &Arc<Tenure>,
        driver: &Driver,
        row: &Instance,
        purpose: Purpose,
    ) -> Arc<Self> {
        Arc::new(Self {
            tenure: tenure.clone(),
            driver: driver.clone(),
            purpose,
            row: Mutex::new(row.clone()),
            change: AtomicU64::default(),
        })
    }

    pub(super) fn site(self: &Arc<Self>, cx: &Cx, attempt: Attempt) -> Site {
        let directory = lock(&self.tenure.directory).clone().unwrap_or_default();
        let mut assignment = (self.tenure.engine).assignment(cx, &lock(&self.row), &directory);
        assignment.attempt = attempt;
        Site::new(assignment, self.clone())
    }

    /// The instance, with what the type has stored.
    pub(super) fn row(&self) -> Instance {
        lock(&self.row).clone()
    }

    async fn change(&self, cx: &Cx, change: impl FnOnce(&mut Instance)) -> Result<(), Setback> {
        change(&mut lock(&self.row));
        self.tenure.put(cx, &self.row()).await
    }

    async fn publish(&self, cx: &Cx, state: Json) -> Result<(), Setback> {
        let schema = self.driver.schema();
        let offer = || {
            let row = lock(&self.row);
            (row.reference(schema), row.attributes(schema))
        };
        let before = matches!(self.purpose, Purpose::Care).then(offer);
        self.change(cx, |row| row.set_state(schema, state)).await?;
        if before.is_some_and(|before| before != offer()) {
            self.tenure.stir();
        }
        Ok(())
    }

    async fn report(&self, cx: &Cx, health: Health) -> Result<(), Setback> {
        let (phase, reason) = match &health {
            Health::Unready(reason) => (Phase::InProgress, self.tenure.masked(reason)),
            Health::Failing(reason) => (Phase::Failed, self.tenure.masked(reason)),
            _ => (Phase::Complete, String::new()),
        };
        let (id, was_unfinished) = {
            let row = lock(&self.row);
            let is_known =
                row.status.phase == phase && (row.status.is_complete() || row.reason == reason);
            if is_known {
                return Ok(());
            }
            (row.id.clone(), row.intent.is_some())
        };
        self.change(cx, |row| {
            if phase == Phase::Complete {
                row.complete();
            }
            (row.status, row.reason) = (Action::Update.at(phase), reason);
        })
        .await?;
        self.tenure.wards.note_health(&id);
        if self.tenure.wards.is_timeline_full() || (was_unfinished && phase == Phase::Complete) {
            self.tenure.stir();
        }
        Ok(())
    }
}

impl Host for Desk {
    fn store<'a>(&'a self, cx: &'a Cx, record: Record) -> Pending<'a, ()> {
        Box::pin(async move {
            let tenure = &self.tenure;
            let stored = match (record, &self.purpose) {
                (Record::Checkpoint(json), Purpose::Action(_)) => {
                    self.change(cx, |row| {
                        if let Some(intent) = &mut row.intent {
                            intent.checkpoint = Some(json);
                        }
                    })
                    .await
                }
                (Record::State(json), Purpose::Action(_) | Purpose::Care) => {
                    self.publish(cx, json).await
                }
                (Record::Checkpoint(_) | Record::State(_), _) => {
                    return Err(ResourceError::new("this call may not store that"));
                }
                (Record::Health(health), Purpose::Care) => self.report(cx, health).await,
                // The result of the call says how the resource is.
                (Record::Health(_), _) => Ok(()),
                (Record::Debt(key), _) => {
                    let (change, path) = (self.change.load(Ordering::Relaxed), self.row().id.path);
                    tenure.owe(cx, change, &path, key).await
                }
                (Record::Entry(mailbox, entry), purpose) => {
                    let entry = (mailbox.token().to_owned(), entry);
                    let stored = tenure.write(cx, |batch| batch.entries.push(entry)).await;
                    match purpose {
                        Purpose::Action(run) => run.has_withdrawn.store(true, Ordering::Relaxed),
                        _ => tenure.stir(),
                    }
                    stored
                }
            };
            stored.map_err(|_| ResourceError::new("the state cannot be written"))
        })
    }

    fn mailbox(&self, reference: &str) -> Option<Mailbox> {
        let (mailroom, row) = (&self.tenure.mailroom, lock(&self.row));
        match reference == row.id.path {
            true => mailroom.of(&row.id),
            false => mailroom.find(reference),
        }
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError> {
        self.tenure.fill_random(bytes)
    }

    fn begin_change(&self) -> Hold {
        let is_in_run = matches!(self.purpose, Purpose::Action(_));
        let change = self.tenure.begin_change(is_in_run);
        self.change.store(change.number, Ordering::Relaxed);
        Box::new(change)
    }
}
