//! Brings a stack of resources up in dependency order, and never loses track of it.
//!
//! A [`Stack`](stack::Stack) says what is wanted, a [`Store`] remembers what there is, and an
//! [`Engine`] runs the difference. Each of its methods is a stepclock task.
//!
//! ```
//! use stepclock::{FakeClock, TaskRunner};
//! use stepclock_engine::stack::{Bundle, Stack};
//! use stepclock_engine::{Engine, RunOutcome, Store, Up};
//!
//! let text = "
//! resources:
//!   pause: {type: OS::Heat::Delay, properties: {min_wait: 12h}}
//!   answer: {type: OS::Heat::Value, depends_on: pause, properties: {value: 42}}
//! outputs:
//!   answer: {value: {get_attr: [answer, value]}}
//! ";
//! let types = stepclock_resources::types::standard();
//! let stack = Stack::from_bundle(Bundle::new("stack.yaml", text), &types)?;
//! let engine = Engine::new(Store::memory(), types);
//!
//! let up = Up::new(stack, ".");
//! let summary = TaskRunner::with_clock(FakeClock::new(), async |cx| engine.up(cx, up).await).run()?;
//! assert_eq!(summary.outcome(), RunOutcome::Succeeded);
//! assert_eq!(summary.outputs().get("answer"), Some(&42.into()));
//! # Ok::<(), stepclock_engine::Error>(())
//! ```

mod clear_failures;
mod course;
mod decide;
mod engine;
mod error;
mod event;
mod follow;
mod holder;
mod instance;
mod ledger;
mod listen;
mod logs;
mod mailroom;
mod plan;
mod pursue;
mod removal;
mod report;
mod request;
mod resolve;
mod run;
mod secrets;
mod siblings;
pub mod stack;
mod status;
mod store;
mod summary;
mod terms;
mod timestamp;
mod worker;

pub use engine::Engine;
pub use error::{Error, StoreError};
pub use event::Event;
pub use holder::Holder;
pub use instance::Resolution;
pub use listen::Listen;
pub use logs::{Log, LogFollower};
pub use plan::{Change, Difference, Plan, PlannedStep};
pub use report::{ResourceStatus, StackStatus};
pub use request::{Down, Remembered, Up};
pub use status::{Action, Phase, Status};
pub use store::{StackListing, Store};
pub use summary::{RunOutcome, Summary};
pub use worker::{Worker, WorkerEvent, WorkerMetrics};

#[cfg(doctest)]
#[doc = include_str!("../../docs/engine.md")]
struct EnginePage;
