//! The host API: what an engine needs to call types of resource. A type itself needs none of it.
//!
//! An engine finds a type's [`Driver`] in its [`Types`](super::Types). For each call it makes a
//! [`Site`](super::Site) from an [`Assignment`], which has the facts of that call, and its own
//! [`Host`], which stores what the type reports. The getters of [`Schema`](super::Schema) say how to
//! treat the type.
//!
//! ```
//! use std::sync::Arc;
//!
//! use stepclock::{Cx, FakeClock, TaskRunner};
//! use stepclock_resources::resource::host::{Assignment, Host, BoxFuture, Record};
//! use stepclock_resources::resource::{Mailbox, Map, ResourceError, Site};
//!
//! struct Forgetful;
//!
//! impl Host for Forgetful {
//!     fn store<'a>(&'a self, _: &'a Cx, _: Record) -> BoxFuture<'a, ()> {
//!         Box::pin(async { Ok(()) })
//!     }
//!
//!     fn mailbox(&self, _: &str) -> Option<Mailbox> {
//!         None
//!     }
//!
//!     fn fill_random(&self, _: &mut [u8]) -> Result<(), ResourceError> {
//!         Err(ResourceError::new("this host has no randomness"))
//!     }
//! }
//!
//! let types = stepclock_resources::types::standard();
//! let driver = types.driver("OS::Heat::Value").unwrap();
//! let props = driver.schema().coerce(&Map::from_iter([("value", 42.into())])).unwrap();
//! let state = TaskRunner::with_clock(FakeClock::new(), async |cx| {
//!     let site = Site::new(Assignment::new("answer", cx.wall_time()), Arc::new(Forgetful));
//!     driver.create(cx, &site, &props).await
//! })
//! .run()?;
//! assert_eq!(state["value"], 42);
//! # Ok::<(), ResourceError>(())
//! ```

mod driver;
#[cfg(unix)]
pub(crate) mod open_folder;
mod randomness;

use std::path::PathBuf;
use std::pin::Pin;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock::Cx;

pub use self::driver::Driver;
pub(super) use self::driver::{restored, stored, typed};
#[cfg(unix)]
pub use self::open_folder::OpenFolder;
pub use self::randomness::SeededBytes;
use super::{Attempt, Health, LogFile, Mailbox, ResourceError};
use crate::wait::Signal;

/// The boxed future that the methods of [`Driver`] and [`Host`] return.
pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, ResourceError>> + Send + 'a>>;

/// A guard that marks a [`PendingChange`](super::PendingChange) as under way, until it is dropped.
pub type ChangeGuard = Box<dyn Send + Sync>;

/// The services that an engine provides to a [`Site`](super::Site).
pub trait Host: Send + Sync {
    /// Stores a record, and ends once it is durable. It is called in a shield.
    fn store<'a>(&'a self, cx: &'a Cx, record: Record) -> BoxFuture<'a, ()>;

    /// The mailbox of the handle with this path or URL.
    fn mailbox(&self, reference: &str) -> Option<Mailbox>;

    /// Fills `bytes` with randomness.
    ///
    /// # Errors
    ///
    /// If no randomness is available.
    fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError>;

    /// Takes a line that a resource logs while it has no log file.
    fn log(&self, line: &str) {
        let _ = line;
    }

    /// Notes that a change has begun.
    fn begin_change(&self) -> ChangeGuard {
        Box::new(())
    }
}

/// Something that an action wants stored before it goes on.
#[derive(Debug)]
#[non_exhaustive]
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
    /// The secrets that the resource has read and now uses. They are kept only to be masked.
    Secrets(Vec<String>),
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

/// What an engine tells a [`Site`](super::Site) about one call. A field with no comment is
/// explained at the `Site` method of the same name.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "documented on `Site`")]
pub struct Assignment {
    pub name: String,
    pub id: String,
    pub key: String,
    pub attempt: Attempt,
    pub began: SystemTime,
    pub stack_folder: PathBuf,
    pub own_folder: Option<PathBuf>,
    pub log_file: Option<LogFile>,
    pub last_checkpoint: Option<Json>,
    pub previous_state: Option<Json>,
    /// The names of the properties that hold a secret.
    pub secret_properties: Vec<String>,
    /// The paths that the resource had before it was moved, except those that another resource has
    /// now.
    pub former_paths: Vec<String>,
    /// The folder that holds the state of all resources.
    pub state_folder: Option<PathBuf>,
    /// Whether this process goes on to supervise the resource, if it is live.
    pub will_be_supervised: bool,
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
            stack_folder: ".".into(),
            own_folder: None,
            log_file: None,
            last_checkpoint: None,
            previous_state: None,
            secret_properties: Vec::new(),
            former_paths: Vec::new(),
            state_folder: None,
            will_be_supervised: false,
        }
    }
}
