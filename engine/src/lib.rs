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

// Each module imports only those after it in `layers::LAYERS`.
mod apply;
mod call;
mod checks;
mod client;
mod controller;
mod digest;
mod error;
mod goal;
#[cfg(test)]
mod histories;
mod history;
mod journal;
#[cfg(test)]
mod layers;
mod logs;
mod plan;
mod signals;
pub mod stack;
mod state;
mod store;
mod supervisor;
mod sync;
mod walk;
mod worker;

pub use client::{
    Down, Engine, ResourceStatus, Rollback, ServiceState, ServiceStatus, StackStatus, Up,
};
pub use error::{Error, StoreError};
pub use history::{PastRequest, PastStep, RequestDetails};
pub use logs::{Log, LogFollower, LogLine, LogMerger, LogQuery, LogReader};
pub use plan::{Change, Difference, Plan, PlannedStep, SavedPlan};
pub use state::{
    Action, Event, Holder, Listen, Phase, Remembered, RequestKind, Resolution, RunOutcome, Status,
    Summary,
};
pub use store::{StackListing, Store};
pub use worker::{Worker, WorkerEvent, WorkerMetrics};

#[cfg(doctest)]
#[doc = include_str!("../../docs/engine.md")]
struct EnginePage;
