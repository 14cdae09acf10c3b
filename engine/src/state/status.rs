//! Where a resource, or a stack, has got to.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The latest action and how it went. It prints as `CREATE_COMPLETE`, `UPDATE_FAILED` or
/// `STOPPED`.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Status {
    pub(crate) action: Action,
    pub(crate) phase: Phase,
}

/// What is done to a resource.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// It is made.
    Create,
    /// It is changed in place.
    Update,
    /// It is removed.
    Delete,
}

/// How far an action got.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Phase {
    /// It has begun, and has no result.
    InProgress,
    /// It succeeded.
    Complete,
    /// It failed.
    Failed,
    /// It was told to stop, and did.
    Interrupted,
    /// Nobody can tell whether it took effect.
    Unknown,
    /// It succeeded, and the service has been stopped since. The action is then always an update.
    Stopped,
}

const STOPPED: &str = "STOPPED";

const ACTIONS: [(Action, &str); 3] = [
    (Action::Create, "CREATE"),
    (Action::Update, "UPDATE"),
    (Action::Delete, "DELETE"),
];

const PHASES: [(Phase, &str); 5] = [
    (Phase::InProgress, "IN_PROGRESS"),
    (Phase::Complete, "COMPLETE"),
    (Phase::Failed, "FAILED"),
    (Phase::Interrupted, "INTERRUPTED"),
    (Phase::Unknown, "UNKNOWN"),
];

impl Status {
    /// The action.
    pub fn action(self) -> Action {
        self.action
    }

    /// How far it got.
    pub fn phase(self) -> Phase {
        self.phase
    }

    pub(crate) fn is_complete(self) -> bool {
        self.phase == Phase::Complete
    }
}

impl Action {
    pub(crate) fn at(self, phase: Phase) -> Status {
        let action = self;
        Status { action, phase }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.phase == Phase::Stopped {
            return f.pad(STOPPED);
        }
        let (action, phase) = (ACTIONS[self.action as usize], PHASES[self.phase as usize]);
        f.pad(&format!("{}_{}", action.1, phase.1))
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Status {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let status = text.split_once('_').and_then(|(action, phase)| {
            let (action, _) = ACTIONS.iter().find(|(_, name)| *name == action)?;
            let (phase, _) = PHASES.iter().find(|(_, name)| *name == phase)?;
            Some(action.at(*phase))
        });
        let status = status.or((text == STOPPED).then(|| Action::Update.at(Phase::Stopped)));
        status.ok_or_else(|| de::Error::custom(format!("{text:?} is not a status")))
    }
}
