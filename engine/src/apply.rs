//! One run: the walk with a visitor that acts, the deletes, and the hooks that they leave.
//!
//! [`run`] has the order of those. [`step`] is the visitor, and every action of a type goes through
//! [`action`]. [`control`] knows why the run began and whether it has been stopped.

mod action;
mod command;
mod control;
mod delete;
mod progress;
mod readiness;
mod records;
mod renames;
mod run;
mod step;
mod tidy;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::command::apply_command;
pub(crate) use self::control::{RunControl, StopReason, Trigger};
pub(crate) use self::progress::reject;
pub(crate) use self::run::run;
use crate::call::Caller;
use crate::journal::Journal;
use crate::signals::{Mailboxes, SignalListener};
use crate::stack::Scope;
use crate::state::RunOptions;
use crate::supervisor::{HookRunner, Hooks, Supervisor};

/// A withdrawn signal calls for another walk. A stack whose signals and commands feed each other
/// could call for one every time.
const MAX_WALKS: usize = 10;

/// A request, compiled and ready to be run.
pub(crate) struct Goal {
    pub(crate) version: i64,
    /// None is `down`.
    pub(crate) up: Option<UpGoal>,
    pub(crate) options: RunOptions,
}

pub(crate) struct UpGoal {
    pub(crate) scope: Scope,
    /// The folder of the stack file.
    pub(crate) directory: PathBuf,
}

/// The parts that the controller lends to each run. This has no state and no methods of its own.
pub(crate) struct Parts {
    pub(crate) journal: Arc<Journal>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) supervisor: Arc<Supervisor>,
    pub(crate) hooks: Arc<Hooks>,
    pub(crate) hook_runner: HookRunner,
    pub(crate) mailboxes: Arc<Mailboxes>,
    pub(crate) listener: SignalListener,
}
