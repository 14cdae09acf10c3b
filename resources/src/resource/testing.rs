//! Testing a type of resource alone, with no engine.
//!
//! A [`TestSite`] stands in for the engine. [`crash_everywhere`] cuts a create, an update or a
//! delete short at each of its yield points, and has the type recover.

mod actions;
mod crashes;

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use serde_json::Value as Json;
use stepclock::Cx;

pub use self::actions::coerce;
pub use self::crashes::{Crashes, crash_everywhere};
use super::host::{Assignment, BoxFuture, ChangeGuard, Entry, Host, Record, SeededBytes};
use super::{Attempt, Health, LogFile, Mailbox, Map, ResourceError, Site};
use crate::sync::lock;
use crate::wait::Signal;

/// A stand-in for the engine, for one resource. It remembers what the engine would have stored.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{FakeClock, TaskRunner};
/// use stepclock_resources::resource::{Attempt, testing::TestSite};
///
/// let engine = TestSite::new("volume");
/// TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     let first = engine.site(cx, Attempt::First);
///     first.checkpoint(cx, "vol-1").await?;
///
///     let second = engine.site(cx, Attempt::AfterCrash);
///     assert_eq!(second.key(), first.key());
///     assert_eq!(second.last_checkpoint()?, Some("vol-1".to_owned()));
///     Ok::<(), stepclock_resources::resource::ResourceError>(())
/// })
/// .run()?;
/// # Ok::<(), stepclock_resources::resource::ResourceError>(())
/// ```
pub struct TestSite {
    double: Arc<Double>,
}

struct Double {
    memory: Mutex<Memory>,
    random: SeededBytes,
    /// Each change under way holds a clone.
    changes: Arc<()>,
}

struct Memory {
    assignment: Assignment,
    /// The properties of the latest action, and of the latest that succeeded.
    intended: Option<Map>,
    applied: Option<Map>,
    state: Option<Json>,
    published: Option<Json>,
    health: Health,
    debts: Vec<Option<String>>,
    mailboxes: HashMap<String, Mailbox>,
}

impl TestSite {
    /// For a resource with this name, and with no folder or log.
    pub fn new(name: &str) -> Self {
        let random = SeededBytes::new(name);
        let mut assignment = Assignment::new(name, SystemTime::UNIX_EPOCH);
        assignment.id = hex(&random);
        let memory = Mutex::new(Memory {
            assignment,
            intended: None,
            applied: None,
            state: None,
            published: None,
            health: Health::Ready,
            debts: Vec::new(),
            mailboxes: HashMap::new(),
        });
        Self {
            double: Arc::new(Double {
                memory,
                random,
                changes: Arc::default(),
            }),
        }
    }

    /// Uses `folder` as the folder of the stack file, and keeps the resource's folder and log in
    /// it.
    #[must_use]
    pub fn stack_folder(self, folder: impl Into<PathBuf>) -> Self {
        let directory = folder.into();
        let mut memory = self.double.lock();
        memory.assignment.own_folder = Some(directory.join("folder"));
        memory.assignment.log_file = Some(LogFile::new(directory.join("log")));
        memory.assignment.stack_folder = directory;
        drop(memory);
        self
    }

    /// The mailbox of the handle with this name. The handle is added to the stack if it is new.
    pub fn handle(&self, name: &str) -> Mailbox {
        let mut memory = self.double.lock();
        let mailbox = memory.mailboxes.entry(name.to_owned()).or_insert_with(|| {
            let token = hex(&self.double.random);
            Mailbox::new(
                &token,
                format!("http://stepclock.invalid/v1/signal/{token}"),
            )
        });
        mailbox.clone()
    }

    /// Sends a signal to the [handle](Self::handle) with this name.
    pub fn signal(&self, handle: &str, signal: Signal) {
        self.handle(handle).apply(Entry::Signal(signal));
    }

    /// The site for the next action, with the key and the start that the engine would give it.
    pub fn site(&self, cx: &Cx, attempt: Attempt) -> Site {
        let memory = &mut *self.double.lock();
        let assignment = &mut memory.assignment;
        assignment.previous_state = memory.applied.as_ref().and(memory.state.clone());
        let is_new =
            assignment.key.is_empty() || matches!(attempt, Attempt::First | Attempt::Retry);
        if is_new {
            assignment.key = hex(&self.double.random);
        }
        if is_new || attempt == Attempt::AfterInterrupt {
            assignment.began = cx.wall_time();
        }
        assignment.attempt = attempt;
        Site::new(assignment.clone(), self.double.clone())
    }

    /// The state that was last [published](Site::publish).
    pub fn published(&self) -> Option<Json> {
        self.double.lock().published.clone()
    }

    /// The health that was last [reported](Site::report).
    pub fn health(&self) -> Health {
        self.double.lock().health.clone()
    }

    /// The key of each pending hook that has been [stored](super::PendingChange::owe), oldest first.
    pub fn debts(&self) -> Vec<Option<String>> {
        self.double.lock().debts.clone()
    }

    /// How many changes have [begun](Site::begin_change), and not ended.
    pub fn pending_changes(&self) -> usize {
        Arc::strong_count(&self.double.changes) - 1
    }
}

fn hex(random: &SeededBytes) -> String {
    let mut bytes = [0; 16];
    random.fill(&mut bytes);
    format!("{:032x}", u128::from_le_bytes(bytes))
}

impl Double {
    fn lock(&self) -> MutexGuard<'_, Memory> {
        lock(&self.memory)
    }
}

impl Host for Double {
    /// It yields on both sides of the write, so that a crash can fall on either.
    fn store<'a>(&'a self, cx: &'a Cx, record: Record) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            cx.yield_now().await?;
            match record {
                Record::Checkpoint(json) => self.lock().assignment.last_checkpoint = Some(json),
                Record::State(json) => {
                    let memory = &mut *self.lock();
                    (memory.state, memory.published) = (Some(json.clone()), Some(json));
                }
                Record::Entry(mailbox, entry) => mailbox.apply(entry),
                Record::Health(health) => self.lock().health = health,
                Record::Hooks(key) => self.lock().debts.push(key),
                Record::Secrets(_) => {}
            }
            Ok(cx.yield_now().await?)
        })
    }

    fn mailbox(&self, reference: &str) -> Option<Mailbox> {
        let memory = self.lock();
        let by_url = || memory.mailboxes.values().find(|m| m.url() == reference);
        memory.mailboxes.get(reference).or_else(by_url).cloned()
    }

    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError> {
        self.random.fill(bytes);
        Ok(())
    }

    fn begin_change(&self) -> ChangeGuard {
        Box::new(self.changes.clone())
    }
}

impl fmt::Debug for TestSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.double.lock().assignment.name;
        f.debug_tuple("TestSite").field(name).finish()
    }
}
