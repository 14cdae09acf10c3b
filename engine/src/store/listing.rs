//! All the stacks of a store, at a glance.

use std::collections::HashMap;

use serde::Serialize;
use stepclock::Cx;

use super::{Holder, Listed, Store, shown_progress};
use crate::error::Error;
use crate::state::Status;

/// One stack of a [`Store::list`].
#[derive(Clone, Debug, Serialize)]
pub struct StackListing {
    name: String,
    status: Status,
    reason: String,
    #[serde(serialize_with = "crate::state::shown_holder")]
    holder: Option<Holder>,
    home: Option<String>,
}

pub(super) async fn list(cx: &Cx, store: &Store) -> Result<Vec<StackListing>, Error> {
    let backend = store.backend();
    let stacks = cx.io(backend.list()).await??;
    let mut holders = HashMap::new();
    if let Some(cluster) = backend.cluster() {
        holders = cx.io(cluster.holders()).await??;
    } else {
        for Listed { name, .. } in stacks {
            if let Some(holder) = cx.io(backend.holder(&name)).await?? {
                holders.insert(name, holder);
            }
        }
    }
    // Read again, so that a run which has just ended does not look dead.
    let mut listings = Vec::new();
    for stack in cx.io(backend.list()).await?? {
        let holder = holders.remove(&stack.name);
        let is_held = holder.is_some();
        let shown = shown_progress(
            cx,
            store,
            &stack.name,
            stack.progress,
            is_held,
            stack.is_due,
        )
        .await?;
        listings.push(StackListing {
            name: stack.name,
            status: shown.status,
            reason: shown.reason,
            holder,
            home: stack.home.map(|home| home.host),
        });
    }
    Ok(listings)
}

impl StackListing {
    /// The stack's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How its latest run went, or is going.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why its latest run did not succeed. Otherwise it is empty. It may hold any character, so
    /// escape it for a terminal.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The process that is running it.
    pub fn holder(&self) -> Option<&Holder> {
        self.holder.as_ref()
    }

    /// The machine that it stays on, because its services or files are there.
    pub fn home(&self) -> Option<&str> {
        self.home.as_deref()
    }
}
