//! One run: the walk with a visitor that acts, the deletes, and the hooks that they leave.
//!
//! [`run`] has the order of those. [`step`] is the visitor, and every action of a type goes through
//! [`action`]. [`control`] knows why the run began and whether it has been stopped.

mod action;
mod changes;
mod command;
mod control;
mod delete;
mod exports;
mod history;
mod moves;
mod progress;
mod readiness;
mod records;
mod refusals;
mod run;
mod services;
mod step;
mod tidy;

use std::sync::{Arc, Mutex};

use self::action::Actions;
pub(crate) use self::command::apply_command;
pub(crate) use self::control::{RunControl, StopReason, Trigger};
pub(crate) use self::refusals::{refuse, refuse_rollback, reject};
pub(crate) use self::run::run;
pub(crate) use self::services::{allow_start, revive};
use crate::call::Caller;
use crate::checks::Checks;
use crate::journal::Journal;
use crate::signals::{Mailboxes, SignalListener};
use crate::supervisor::{HookRunner, Hooks, Supervisor};
use crate::walk::LiveSet;

/// A withdrawn signal calls for another walk. A stack whose signals and commands feed each other
/// could call for one every time.
const MAX_WALKS: usize = 10;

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

/// What the moves, the walk and the deletes of one run share. It too has no methods.
#[derive(Clone, Copy)]
struct Shared<'a> {
    parts: &'a Parts,
    control: &'a RunControl,
    actions: &'a Actions<'a>,
    checks: &'a Checks<'a>,
    live_set: &'a Mutex<LiveSet>,
}
