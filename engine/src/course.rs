//! What a holder stores for the processes that follow it, and for its successor. The serde forms
//! are part of the stored format.

use serde::{Deserialize, Serialize};
use stepclock_resources::resource::Map;

use crate::event::StoredEvent;
use crate::status::{Phase, Status};
use crate::summary::{RunOutcome, Summary, Tally};

/// The others are in the timeline.
const KEPT_FAILURES: usize = 100;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct Course {
    /// Whether the holder looks after live resources, and so takes wishes. A crash leaves it set.
    pub(crate) is_supervised: bool,
    /// The number of the latest run that was for a wish. The others follow live resources.
    pub(crate) wished_run: i64,
    pub(crate) verdict: Option<Verdict>,
    pub(crate) debts: Vec<Debt>,
}

/// What became of a wish.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Verdict {
    pub(crate) wish: i64,
    /// Whether the stack was live then, so that its holder stays.
    pub(crate) is_live: bool,
    pub(crate) status: Status,
    reason: String,
    /// Created, updated, deleted and unchanged.
    counts: [usize; 4],
    failures: Vec<StoredEvent>,
}

/// Something that a change of a resource calls for.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Duty {
    /// The `after_change` of the resource at this path.
    Command(String),
    /// The `reload` of the resource at this path.
    Reload(String),
}

/// A duty that has not been done since its latest cause.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Debt {
    pub(crate) duty: Duty,
    /// Commands that have the same one are the same.
    pub(crate) key: String,
    /// Moves with each cause, so that doing the duty for one cannot clear the next.
    pub(crate) version: u64,
    /// Why the latest attempt failed, or nothing.
    pub(crate) failure: String,
}

impl Duty {
    pub(crate) fn path(&self) -> &str {
        let (Self::Command(path) | Self::Reload(path)) = self;
        path
    }
}

impl Verdict {
    pub(crate) fn new(
        wish: i64,
        is_live: bool,
        status: Status,
        reason: &str,
        tally: &Tally,
    ) -> Self {
        let failures = tally.failures.iter().take(KEPT_FAILURES);
        Self {
            wish,
            is_live,
            status,
            reason: reason.to_owned(),
            counts: [tally.created, tally.updated, tally.deleted, tally.unchanged],
            failures: failures.cloned().map(Into::into).collect(),
        }
    }

    pub(crate) fn into_summary(self, outputs: Map) -> Summary {
        let [created, updated, deleted, unchanged] = self.counts;
        Summary {
            status: self.status,
            reason: self.reason,
            outcome: match self.status.phase {
                Phase::Complete => RunOutcome::Succeeded,
                Phase::Interrupted => RunOutcome::Interrupted,
                _ => RunOutcome::Failed,
            },
            interrupt: None,
            supervisor: None,
            outputs,
            tally: Tally {
                created,
                updated,
                deleted,
                unchanged,
                failures: self.failures.into_iter().map(Into::into).collect(),
            },
        }
    }
}
