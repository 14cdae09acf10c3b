//! Holding a stack, and making it what is wanted.
//!
//! [`holder`] has the loop, and [`converge`] is one run of it: a [`walk`] over the stack with a
//! [`step`] for each resource, and a [`sweep`] of what is left over. Every action of a type goes
//! through [`action`], and every write through the [`journal`]. [`progress`] stores how it went.
//!
//! [`tenure`] runs the loop. Beside it, [`wards`] supervises the live resources and [`debts`]
//! pays what their changes call for. [`services`] stops them at the end.

mod action;
mod books;
mod converge;
mod debts;
mod desk;
mod holder;
mod journal;
mod notes;
mod progress;
mod reception;
mod services;
mod step;
mod sweep;
mod tenure;
mod walk;
mod wards;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use stepclock::{Cx, Interrupt, Semaphore, Watch};
use stepclock_resources::resource::ResourceError;
use stepclock_resources::resource::host::SeededBytes;
use stepclock_resources::sync::lock;

use self::books::Books;
pub(crate) use self::holder::Goal;
use self::journal::{Asked, Journal};
use self::notes::Noticeboard;
use self::reception::Reception;
pub(crate) use self::tenure::hold;
use self::wards::Wards;
use crate::event::Event;
use crate::instance::{Followup, Instance, InstanceId};
use crate::ledger::Ledger;
use crate::mailroom::Mailroom;
use crate::removal::Census;
use crate::request::Pace;
use crate::secrets::Secrets;
use crate::status::Phase;
use crate::store::{Batch, Progress};
use crate::summary::Tally;
use crate::terms::{Stay, Terms};
use crate::timestamp::Timestamp;
use crate::{Engine, Error};

/// A reason is for a person to read. The whole story is in the log.
const MAX_REASON_BYTES: usize = 16 << 10;

/// Pure steps spend their time waiting for a commit, and more of them at once only take memory.
const MAX_PURE_STEPS: usize = 2048;

/// What lasts for as long as this process holds a stack.
struct Tenure {
    engine: Engine,
    terms: Terms,
    journal: Journal,
    asked: Watch<Asked>,
    /// What is stored. Only the journal changes it.
    ledger: Mutex<Ledger>,
    progress: Mutex<Option<Progress>>,
    mailroom: Arc<Mailroom>,
    reception: Reception,
    notices: Noticeboard,
    secrets: Mutex<Secrets>,
    seeded: Option<SeededBytes>,
    /// The folder of the stack file, once a run has begun.
    directory: Mutex<Option<PathBuf>>,
    /// The run for a wish that is under way.
    run: Mutex<Weak<Run>>,
    wards: Wards,
    books: Mutex<Books>,
    paying: async_lock::Mutex<()>,
    /// Whether something has happened, since the latest run began, that the stack has to follow.
    is_stirred: AtomicBool,
    /// Whether the stack has been up, so that a failure no longer ends the tenure.
    is_settled: AtomicBool,
    /// The failed instances that a person has since allowed to be tried again.
    resolved: Mutex<HashSet<InstanceId>>,
    /// Once it has a reason, nothing new starts.
    halt: Watch<Option<String>>,
    /// The first error that is no resource's fault. It ends the tenure.
    fault: Mutex<Option<Error>>,
}

/// What lasts for one attempt to make the stack what is wanted.
struct Run {
    tenure: Arc<Tenure>,
    directory: PathBuf,
    /// Nobody asked for it: it follows what live resources have done. So it retries no failure, and
    /// looks for no change in the world.
    is_following: bool,
    keep_going: bool,
    turns: Option<Semaphore>,
    pure_turns: Semaphore,
    /// How it went to stop the services that have left the stack, for the new ones.
    making_way: async_lock::Mutex<Result<(), Setback>>,
    census: Mutex<Census>,
    tally: Mutex<Tally>,
    /// The paths at which something has been created or updated.
    changed: Mutex<HashSet<String>>,
    /// Whether a signal has been withdrawn since the walk began.
    has_withdrawn: AtomicBool,
    /// Whether a step has been stopped or held back. A failure beside it hides that in the verdict.
    is_cut_short: AtomicBool,
}

/// Why a step did not settle its resource. Whatever there is to record has been recorded.
#[derive(Clone, Debug)]
enum Setback {
    /// It failed, or something inside it did: the path, and the reason.
    Failed(Arc<str>),
    /// It was stopped, or never began.
    Stopped,
}

impl From<Interrupt> for Setback {
    fn from(_: Interrupt) -> Self {
        Self::Stopped
    }
}

impl Tenure {
    /// Stores an instance, and tells of it if its status or its reason is news.
    async fn put(&self, cx: &Cx, row: &Instance) -> Result<(), Setback> {
        self.put_with(cx, row, |_| {}).await
    }

    async fn put_with(
        &self,
        cx: &Cx,
        row: &Instance,
        also: impl FnOnce(&mut Batch),
    ) -> Result<(), Setback> {
        let is_known = |old: &Arc<Instance>| (old.status, &old.reason) == (row.status, &row.reason);
        let is_news = !lock(&self.ledger).get(&row.id).is_some_and(is_known);
        self.write(cx, |batch| {
            (batch.instances).insert(row.id.clone(), Some(Arc::new(row.clone())));
            (batch.events).extend(is_news.then(|| Event::new(Timestamp::now(cx), row)));
            also(batch);
        })
        .await
    }

    /// Drops the record of an instance, whose status and reason say why, and closes its mailbox.
    async fn remove(
        &self,
        cx: &Cx,
        row: &Instance,
        also: impl FnOnce(&mut Batch),
    ) -> Result<(), Setback> {
        let mailbox = self.mailroom.of(&row.id);
        self.write(cx, |batch| {
            batch.instances.insert(row.id.clone(), None);
            (batch.closed).extend(mailbox.map(|mailbox| mailbox.token().to_owned()));
            batch.events.push(Event::new(Timestamp::now(cx), row));
            also(batch);
        })
        .await?;
        self.mailroom.close(&row.id);
        Ok(())
    }

    fn rows(&self, path: &str) -> Vec<Arc<Instance>> {
        lock(&self.ledger).at(path).to_vec()
    }

    /// The record of the next generation at `path`, not yet stored.
    fn new_instance(&self, path: &str, type_name: &str) -> Result<Instance, Setback> {
        let latest = lock(&self.ledger)
            .at(path)
            .last()
            .map(|row| row.id.generation);
        let id = InstanceId {
            path: path.to_owned(),
            generation: latest.unwrap_or(0).saturating_add(1),
        };
        Ok(Instance::new(id, type_name, self.random_hex()?))
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError> {
        match &self.seeded {
            Some(seeded) => seeded.fill(bytes),
            None => getrandom::fill(bytes)
                .map_err(|error| ResourceError::new(format!("cannot get randomness: {error}")))?,
        }
        Ok(())
    }

    fn random_hex(&self) -> Result<String, Setback> {
        let mut bytes = [0; 16];
        let filled = self.fill_random(&mut bytes);
        filled.map_err(|error| self.abort(Error::Refused(error.to_string())))?;
        Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
    }

    /// Text from outside, fit to be stored as a reason or a note.
    fn masked(&self, text: &str) -> String {
        let mut text = lock(&self.secrets).mask(text);
        if text.len() > MAX_REASON_BYTES {
            text.truncate(text.floor_char_boundary(MAX_REASON_BYTES));
            text += "...";
        }
        text
    }

    fn halt(&self, reason: impl FnOnce() -> String) {
        if self.halted_by().is_none() {
            self.halt.set(Some(reason()));
        }
    }

    fn halted_by(&self) -> Option<String> {
        self.halt.latest().and_then(|halt| (*halt).clone())
    }

    /// Ends with the reason, once there is a halt.
    async fn until_halted(&self, cx: &Cx) -> stepclock::Result<String> {
        let mut reader = self.halt.reader();
        loop {
            let reading = reader.changed(cx).await?;
            match &*reading {
                Some(reason) => return Ok(reason.clone()),
                None => reader.acknowledge(&reading),
            }
        }
    }

    /// Has the loop walk the stack again.
    fn stir(&self) {
        self.is_stirred.store(true, Ordering::Relaxed);
        self.asked.update(|_| {});
    }

    fn abort(&self, error: Error) -> Setback {
        self.halt(|| error.to_string());
        lock(&self.fault).get_or_insert(error);
        self.stir();
        Setback::Stopped
    }

    fn is_settled(&self) -> bool {
        self.is_settled.load(Ordering::Relaxed)
    }

    fn is_aborted(&self) -> bool {
        lock(&self.fault).is_some()
    }
}

impl Run {
    fn new(tenure: &Arc<Tenure>, pace: Pace, is_following: bool) -> Arc<Self> {
        Arc::new(Self {
            tenure: tenure.clone(),
            directory: lock(&tenure.directory).clone().unwrap_or_default(),
            is_following,
            keep_going: pace.keep_going || is_following,
            turns: pace.parallel.map(|limit| Semaphore::new(limit.get())),
            pure_turns: Semaphore::new(MAX_PURE_STEPS),
            making_way: async_lock::Mutex::new(Ok(())),
            census: Mutex::default(),
            tally: Mutex::default(),
            changed: Mutex::default(),
            has_withdrawn: AtomicBool::default(),
            is_cut_short: AtomicBool::default(),
        })
    }

    /// Refuses once nothing new may start.
    fn may_start(&self, cx: &Cx) -> Result<(), Setback> {
        match cx.interrupt().is_some()
            || self.tenure.halted_by().is_some()
            || self.tenure.is_leaving()
        {
            true => Err(Setback::Stopped),
            false => Ok(()),
        }
    }

    /// Only a person has a failure tried again.
    fn leaves_failed(&self, row: &Instance) -> bool {
        self.is_following
            && row.status.phase == Phase::Failed
            && !lock(&self.tenure.resolved).contains(&row.id)
    }

    /// Counts an instance as failed, for the reason that it has, and halts the run if it should.
    fn fail(&self, cx: &Cx, row: &Instance) -> Setback {
        let path = &row.id.path;
        if !self.keep_going {
            self.tenure.halt(|| format!("{path} failed"));
        }
        (lock(&self.tally).failures).push(Event::new(Timestamp::now(cx), row));
        Setback::Failed(format!("{path}: {}", row.reason).into())
    }

    /// As [`fail`](Self::fail), for a failure that many steps may come upon.
    fn fail_once(&self, cx: &Cx, row: &Instance) -> Setback {
        (lock(&self.tally).failures).retain(|earlier| earlier.resource() != row.id.path);
        self.fail(cx, row)
    }
}

/// Records that a person has to settle an instance, and tells them how.
fn await_resolve(row: &mut Instance, phase: Phase, why: &str) {
    let reason = format!(
        "{why}; it will not be run again until you settle it: \
         stepclock resolve {} --retry, --done or --forget",
        row.id.path
    );
    row.fall_short(phase, Followup::Resolve, reason);
}
