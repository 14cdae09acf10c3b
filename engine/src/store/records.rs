//! What a store keeps, beside [instances](Instance). The serde forms are the stored format.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stepclock_resources::resource::Map;
use stepclock_resources::resource::host::Entry;

use super::Seat;
use crate::course::Course;
use crate::event::Event;
use crate::instance::{Instance, InstanceId, Resolution};
use crate::listen::Listen;
use crate::request::{Pace, Remembered};
use crate::stack::Bundle;
use crate::status::{Phase, Status};

/// What is wanted of a stack. Anyone may write it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Wish {
    /// None is `down`.
    pub(crate) up: Option<Wanted>,
    pub(crate) pace: Pace,
    /// Whether a worker is to take the stack if nobody holds it.
    #[serde(default)]
    pub(crate) on_workers: bool,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Wanted {
    pub(crate) sources: Bundle,
    pub(crate) directory: PathBuf,
    pub(crate) given: Remembered,
}

/// A `resolve` that the holder has yet to apply. Anyone may write one.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Ruling {
    pub(crate) instance: InstanceId,
    /// The key of the attempt that it is about, so that it cannot land on a later one.
    pub(crate) key: Option<String>,
    pub(crate) resolution: Resolution,
    /// Whether it is a `restart`, which is about the instance as it then is.
    #[serde(default)]
    pub(crate) is_restart: bool,
}

impl Ruling {
    pub(crate) fn is_about(&self, row: &Instance) -> bool {
        let is_open = !row.status.is_complete() || self.resolution == Resolution::Forget;
        !self.is_restart && is_open && self.key.as_ref() == row.intent.as_ref().map(|i| &i.key)
    }
}

/// How far the stack as a whole has got. Only the holder writes it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Progress {
    /// The number of the latest run, from 1.
    pub(crate) run: i64,
    pub(crate) status: Status,
    pub(crate) reason: String,
    pub(crate) outputs: Map,
    /// The folder of the stack file. None is the one that holds the state folder, wherever that is.
    pub(crate) directory: Option<PathBuf>,
    pub(crate) endpoint: Option<Endpoint>,
    /// Secrets that logs may hold and no instance does, oldest first.
    pub(crate) secrets: Vec<String>,
    /// The version of the latest wish that has been taken up.
    #[serde(default)]
    pub(crate) wish: i64,
    #[serde(default)]
    pub(crate) course: Course,
}

impl Progress {
    /// That of a stack which has had no run.
    pub(crate) fn new(status: Status) -> Self {
        Self {
            run: 0,
            status,
            reason: String::new(),
            outputs: Map::new(),
            directory: None,
            endpoint: None,
            secrets: Vec::new(),
            wish: 0,
            course: Course::default(),
        }
    }

    /// Whether the latest run that has ended failed. A run that only follows a change, and is still
    /// under way, does not hide how the latest request went.
    pub(crate) fn last_run_failed(&self) -> bool {
        let is_following = self.run > self.course.wished_run;
        let status = match &self.course.verdict {
            Some(verdict) if is_following && self.status.phase == Phase::InProgress => {
                verdict.status
            }
            _ => self.status,
        };
        status.phase == Phase::Failed
    }
}

/// Where the listener was.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Endpoint {
    pub(crate) options: Listen,
    /// None if it is the workers that listen.
    pub(crate) bound: Option<SocketAddr>,
    /// A handle's URL, less its token.
    pub(crate) prefix: String,
}

/// The right to write a stack's progress. It lasts until it is dropped, or its process dies.
pub(crate) struct Lease {
    pub(crate) stack: String,
    /// Higher for each new holder. A commit under an older one is refused.
    pub(crate) fence: i64,
    /// A lease that has to be renewed has one.
    pub(crate) seat: Option<Arc<Seat>>,
    pub(super) _proof_of_life: Box<dyn Send + Sync>,
}

impl Lease {
    /// A worker's, whose session vouches for it.
    pub(crate) fn seated(stack: &str, fence: i64, seat: Arc<Seat>) -> Self {
        Self {
            seat: Some(seat),
            ..Self::new(stack, fence, ())
        }
    }

    pub(crate) fn new(stack: &str, fence: i64, proof_of_life: impl Send + Sync + 'static) -> Self {
        Self {
            stack: stack.to_owned(),
            fence,
            seat: None,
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
    /// The tokens of handles that go, with their entries.
    pub(crate) closed: Vec<String>,
    pub(crate) entries: Vec<(String, Entry)>,
    pub(crate) events: Vec<Event>,
    pub(crate) progress: Option<Progress>,
    pub(crate) notes: Option<Notes>,
    /// The numbers of the rulings that have been applied.
    pub(crate) ruled: Vec<i64>,
    /// Drops the events of this run and those before it, and the handles that they closed.
    pub(crate) forget_run: Option<i64>,
    /// The version of a wish that leaves workers nothing more to do.
    pub(crate) fulfils: Option<i64>,
    /// A change of home. The inner none lets any machine have the stack.
    pub(crate) home: Option<Option<Home>>,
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
    /// Whether workers have a wish to fulfil.
    pub(crate) is_due: bool,
    pub(crate) home: Option<Home>,
}

/// How much of the news a reader has had.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) wish: i64,
    pub(crate) entry: i64,
}

/// What has been written since a cursor.
#[derive(Debug, Default)]
pub(crate) struct News {
    pub(crate) cursor: Cursor,
    pub(crate) wish: Option<Wish>,
    /// All that have not been applied, by number.
    pub(crate) rulings: Vec<(i64, Ruling)>,
    pub(crate) entries: Vec<(String, Entry)>,
}
