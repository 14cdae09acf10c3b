//! What goes into the calls of a [`Backend`](super::Backend), and what comes out.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use stepclock_resources::resource::host::Entry;

use super::SessionLease;
use crate::state::{Command, Event, HistoryRecord, Instance, InstanceId, Progress, Request};

/// The right to write a stack's progress. It lasts until it is dropped, or its process dies.
pub(crate) struct Lease {
    pub(crate) stack: String,
    /// Higher for each new holder. A commit under an older one is refused.
    pub(crate) fence: i64,
    /// A lease that has to be renewed has one.
    pub(crate) session_lease: Option<Arc<SessionLease>>,
    pub(super) _proof_of_life: Box<dyn Send + Sync>,
}

impl Lease {
    /// A worker's lease, which lasts as long as the worker's session.
    pub(crate) fn of_worker(session_lease: Arc<SessionLease>) -> Self {
        let mut lease = Self::new(session_lease.stack(), session_lease.fence(), ());
        lease.session_lease = Some(session_lease);
        lease
    }

    pub(crate) fn new(stack: &str, fence: i64, proof_of_life: impl Send + Sync + 'static) -> Self {
        Self {
            stack: stack.to_owned(),
            fence,
            session_lease: None,
            _proof_of_life: Box::new(proof_of_life),
        }
    }
}

/// The machine that has a stack's services and files.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Home {
    /// That of its folder, which has the records of their keepers.
    pub(crate) id: String,
    pub(crate) host: String,
}

/// A stack among all.
#[derive(Debug)]
pub(crate) struct Listed {
    pub(crate) name: String,
    pub(crate) progress: Option<Progress>,
    pub(crate) is_due: bool,
    pub(crate) home: Option<Home>,
}

/// What each running action last said, by path.
pub(crate) type Notes = BTreeMap<String, String>;

/// Changes that are committed together, or not at all.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    /// Which of its lease's commits this is, from 1.
    pub(crate) number: i64,
    /// The run that they belong to.
    pub(crate) run: i64,
    /// None removes it.
    pub(crate) instances: BTreeMap<InstanceId, Option<Arc<Instance>>>,
    pub(crate) opened: Vec<HandleRow>,
    /// Open handles, each with its new owner.
    pub(crate) moved_handles: Vec<HandleRow>,
    /// The tokens of handles that go, with their entries.
    pub(crate) closed: Vec<String>,
    pub(crate) entries: Vec<(String, Entry)>,
    pub(crate) events: Vec<Event>,
    pub(crate) progress: Option<Progress>,
    pub(crate) notes: Option<Notes>,
    /// The numbers of the commands that have been applied.
    pub(crate) applied_commands: Vec<i64>,
    /// Drops the handles that were closed up to the last of these runs, and the events of those
    /// that are not in the history.
    pub(crate) forget_runs: Option<RangeInclusive<i64>>,
    /// Takes the place of any record with its number.
    pub(crate) history: Option<HistoryRecord>,
    /// The JSON of the record's snapshots by digest, unless they are known to be stored.
    pub(crate) snapshots: BTreeMap<String, String>,
    pub(crate) prune: Option<Prune>,
    /// The version of a request that leaves workers nothing more to do.
    pub(crate) fulfils: Option<i64>,
    /// A change of home. The inner none lets any machine have the stack.
    pub(crate) home: Option<Option<Home>>,
}

/// Drops the oldest records of the history, with their events and the snapshots that only they have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prune {
    /// The number of the last that goes.
    pub(crate) through: u64,
    pub(crate) spared: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HandleRow {
    pub(crate) token: String,
    /// None once it is closed.
    pub(crate) owner: Option<InstanceId>,
}

/// All that holders have written, as of one moment.
#[derive(Debug, Default)]
pub(crate) struct Stored {
    pub(crate) progress: Option<Progress>,
    pub(crate) instances: Vec<Instance>,
    pub(crate) handles: Vec<HandleRow>,
    pub(crate) notes: Notes,
    /// Whether workers have a request to fulfil.
    pub(crate) is_due: bool,
    pub(crate) home: Option<Home>,
}

/// How far a reader has got with what other processes write.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) request: i64,
    pub(crate) entry: i64,
}

impl Cursor {
    /// For reading only the commands.
    pub(crate) const END: Self = Self {
        request: i64::MAX,
        entry: i64::MAX,
    };

    /// For reading every entry, and no request.
    pub(crate) const ENTRIES: Self = Self {
        entry: 0,
        ..Self::END
    };
}

/// What other processes have written since a cursor.
#[derive(Debug, Default)]
pub(crate) struct Incoming {
    pub(crate) cursor: Cursor,
    pub(crate) request: Option<Request>,
    /// All that have not been applied, by number.
    pub(crate) commands: Vec<(i64, Command)>,
    pub(crate) entries: Vec<(String, Entry)>,
}
