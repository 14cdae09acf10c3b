//! What is stored of a service.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A service that runs for this long after a restart has its restarts in a row forgotten.
const RESET_AFTER: Duration = Duration::from_secs(30);

/// The counts are here since a reload interrupts the supervision.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(in crate::types::local) struct State {
    /// The number of the latest start that became ready, from 1.
    pub(super) start: u64,
    pub(super) pid: Option<u32>,
    pub(super) started_at: Option<SystemTime>,
    /// Of the `env_file`s that it was started with.
    pub(super) env_digest: Option<String>,
    /// The liveness checks that it has failed in a row.
    pub(super) failed_checks: u32,
    pub(super) restarts: Option<Restarts>,
    /// All restarts since the last action.
    pub(super) total_restarts: u32,
    pub(super) last_exit: Option<String>,
}

/// The restarts in a row so far.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Restarts {
    pub(super) count: u32,
    /// When the latest became ready.
    pub(super) ready_at: SystemTime,
}

impl State {
    pub(super) fn restarts_in_a_row(&self, now: SystemTime) -> u32 {
        let is_recent = |restarts: &Restarts| {
            !now.duration_since(restarts.ready_at)
                .is_ok_and(|span| span >= RESET_AFTER)
        };
        self.restarts.filter(is_recent).map_or(0, |it| it.count)
    }

    /// The state of a later start, with the history of this one.
    pub(super) fn followed_by(self, next: Self) -> Self {
        Self {
            restarts: self.restarts,
            total_restarts: self.total_restarts,
            last_exit: self.last_exit,
            ..next
        }
    }
}
