//! Tells whether a stack has changed since a plan was made.

use serde::{Deserialize, Serialize};

use super::Instances;
use crate::digest::digest;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(crate) struct StateVersion {
    /// New with each request that changes the stack, and with each `resolve`.
    pub(crate) token: String,
    /// The latest plan that a request has begun with, unless another request has changed the stack.
    pub(crate) plan: Option<PlanUse>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct PlanUse {
    pub(crate) id: String,
    /// The [key](StateVersion::key) of the state that it was made for.
    pub(crate) key: String,
    /// The number of the first request that had it.
    pub(crate) request: u64,
}

impl StateVersion {
    /// Differs for each version of each state. A plan mixes it into the digests of files, so that
    /// nobody without the state can test a guess at what they hold.
    pub(crate) fn key(&self, instances: &Instances) -> String {
        digest(
            [&self.token]
                .into_iter()
                .chain(instances.iter().map(|row| &row.uid)),
        )
    }

    pub(crate) fn use_of(&self, plan_id: &str) -> Option<&PlanUse> {
        self.plan.as_ref().filter(|it| it.id == plan_id)
    }
}
