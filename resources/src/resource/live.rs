//! What a live resource tells the engine.

use std::fmt;

use stepclock::Cx;

use super::host::{Hold, Record};
use super::{ResourceError, Site};

/// How a resource is doing while it is [supervised](super::Resource::supervise).
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub enum Health {
    /// It is as it should be.
    #[default]
    Ready,
    /// It is on its way back, for this reason. Steps that depend on it wait.
    Unready(String),
    /// It cannot follow a change, for this reason. It is still of use as it was, so nothing waits.
    Failing(String),
}

/// A change that others have to follow, from [`Site::begin_change`]. Drop it once the change is
/// made: what is [owed](Self::owe) for it is due from then on.
#[must_use = "dropping a change ends it"]
pub struct PendingChange<'a> {
    pub(super) site: &'a Site,
    pub(super) _hold: Hold,
}

impl PendingChange<'_> {
    /// Stores what the change will call for, so that no crash can lose it. Call it before the
    /// change takes effect.
    ///
    /// That is a [reload](super::Resource::reload) of each resource that follows this one, and
    /// with a `key`, a call of [`after_change`](super::Resource::after_change) before those. Of
    /// the calls that are due together and have the same key, only the first is made.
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
