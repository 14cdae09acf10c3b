//! What a live resource tells the engine.

use std::fmt;
use std::time::SystemTime;

use stepclock::Cx;

use super::host::{ChangeGuard, Record};
use super::{ResourceError, Site};

/// How a resource is doing while it is [supervised](super::Resource::supervise).
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Health {
    /// It is as it should be.
    #[default]
    Ready,
    /// It is not ready for now, for this reason, and is expected to recover. Steps that depend on
    /// it wait.
    Unready(String),
    /// It cannot apply a change, for this reason. It is still usable as it was, so its dependents
    /// do not wait.
    Failing(String),
}

/// What is known of a service's process. See [`Resource::process_info`](super::Resource::process_info).
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct ProcessInfo {
    /// The id of its latest process.
    pub pid: Option<u32>,
    /// When that was started.
    pub started_at: Option<SystemTime>,
    /// Whether none of its processes can be found on this machine.
    pub has_ended: bool,
    /// Whether it has failed its latest health check.
    pub is_unhealthy: bool,
    /// How often its supervision has restarted it.
    pub restarts: u32,
    /// How it last ended by itself.
    pub last_exit: Option<String>,
}

/// A change that others have to follow, from [`Site::begin_change`]. Drop it once the change is
/// made: the hooks that [`owe`](Self::owe) has stored can then run.
#[must_use = "dropping a change ends it"]
pub struct PendingChange<'a> {
    pub(super) site: &'a Site,
    pub(super) _hold: ChangeGuard,
}

impl PendingChange<'_> {
    /// Stores the hooks that must run after the change, so that no crash can lose them. Call it
    /// before the change takes effect.
    ///
    /// Each resource that follows this one gets a [reload](super::Resource::reload). With a `key`,
    /// [`after_change`](super::Resource::after_change) is called before the reloads. Of the calls
    /// that are due together and have the same key, only the first is made.
    ///
    /// # Errors
    ///
    /// If it cannot be stored. The change should then not be made.
    pub async fn owe(&self, cx: &Cx, key: Option<&str>) -> Result<(), ResourceError> {
        let hooks = Record::Hooks(key.map(str::to_owned));
        self.site.store(cx, hooks).await
    }
}

impl fmt::Debug for PendingChange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingChange")
            .field(&self.site.name())
            .finish()
    }
}
