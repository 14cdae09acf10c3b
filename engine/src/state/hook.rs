//! The `on_change` commands and reloads that changes have made necessary.

use serde::{Deserialize, Serialize};

/// Something that has to run because a resource has changed.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Hook {
    /// The `after_change` of the resource at this path.
    #[serde(rename = "command")]
    AfterChange(String),
    /// The `reload` of the resource at this path.
    Reload(String),
}

/// A hook that has not run since the latest change that needs it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct PendingHook {
    #[serde(rename = "duty")]
    pub(crate) hook: Hook,
    /// Of the `after_change` hooks that are due together and share a key, only one runs.
    pub(crate) key: String,
    /// Rises with each change, so that a run of the hook for one change cannot clear the next.
    pub(crate) version: u64,
    /// Why the latest attempt failed, or nothing.
    pub(crate) failure: String,
}

impl Hook {
    pub(crate) fn path(&self) -> &str {
        let (Self::AfterChange(path) | Self::Reload(path)) = self;
        path
    }

    /// The same hook of the resource at another path.
    pub(crate) fn at(&self, path: String) -> Self {
        match self {
            Self::AfterChange(_) => Self::AfterChange(path),
            Self::Reload(_) => Self::Reload(path),
        }
    }
}
