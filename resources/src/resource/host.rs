//! The engine's side of the contract. A type of resource needs none of it.
//!
//! Like all that is hidden from the documentation, it may change in any release. That is why the
//! engine asks for exactly one version of this crate.
//!
//! An engine makes a [`Site`](super::Site) from an [`Assignment`] and its own [`Host`], and calls
//! a type through its [`Driver`].

mod driver;
mod randomness;

use std::path::PathBuf;
use std::pin::Pin;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock::Cx;

pub use self::driver::Driver;
pub(super) use self::driver::{restored, stored, typed};
pub use self::randomness::SeededBytes;
use super::{Attempt, Health, LogFile, Mailbox, ResourceError};
use crate::wait::Signal;

/// What an erased action gives.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, ResourceError>> + Send + 'a>>;

/// Stands for a [`PendingChange`](super::PendingChange) that is under way, until it is dropped.
pub type Hold = Box<dyn Send + Sync>;

/// What a [`Site`](super::Site) needs done for it.
pub trait Host: Send + Sync {
    /// Stores a record, and ends once it is durable. It is called in a shield.
    fn store<'a>(&'a self, cx: &'a Cx, record: Record) -> Pending<'a, ()>;

    /// The mailbox of the handle with this path or URL.
    fn mailbox(&self, reference: &str) -> Option<Mailbox>;

    /// Fills `bytes` with randomness.
    ///
    /// # Errors
    ///
    /// If there is none to be had.
    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError>;

    /// Notes that a change has begun.
    fn begin_change(&self) -> Hold {
        Box::new(())
    }
}

/// Something that an action wants stored before it goes on.
#[derive(Debug)]
pub enum Record {
    /// How far it has got.
    Checkpoint(Json),
    /// The resource's state so far.
    State(Json),
    /// An entry for a mailbox.
    Entry(Mailbox, Entry),
    /// How a supervised resource is doing.
    Health(Health),
    /// The hooks that the change under way needs, with its [key](super::PendingChange::owe).
    Hooks(Option<String>),
}

/// One row of a [`Mailbox`]. Rows are only ever added, and the signals are a fold over them.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// A signal came.
    Signal(Signal),
    /// The signals so far with this id no longer count.
    Withdrawal(String),
    /// The failures so far no longer count.
    #[serde(rename = "pardon")]
    ClearFailures,
}

/// The facts of one action. Each is explained at the [`Site`](super::Site) method of its name.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented on `Site`")]
pub struct Assignment {
    pub name: String,
    pub id: String,
    pub key: String,
    pub attempt: Attempt,
    pub began: SystemTime,
    pub directory: PathBuf,
    pub folder: Option<PathBuf>,
    pub log_file: Option<LogFile>,
    pub last_checkpoint: Option<Json>,
    pub previous_state: Option<Json>,
}

impl Assignment {
    /// A first attempt in the current directory, with no id, key, folder or log.
    pub fn new(name: impl Into<String>, began: SystemTime) -> Self {
        Self {
            name: name.into(),
            id: String::new(),
            key: String::new(),
            attempt: Attempt::First,
            began,
            directory: ".".into(),
            folder: None,
            log_file: None,
            last_checkpoint: None,
            previous_state: None,
        }
    }
}
