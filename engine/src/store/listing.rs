//! All the stacks of a store, at a glance.

use std::collections::HashMap;

use serde::Serialize;
use stepclock::Cx;

use super::{Holder, Listed, Store};
use crate::Error;
use crate::status::Status;

/// One stack of a [`Store::list`].
#[derive(Clone, Debug, Serialize)]
pub struct StackListing {
    name: String,
    status: Status,
    reason: String,
    #[serde(serialize_with = "crate::holder::shown_holder")]
    holder: Option<Holder>,
    home: Option<String>,
}

impl Store {
    /// Every stack that has been run or waits for a worker, in order of name.
    ///
    /// # Errors
    ///
    /// If the state cannot be read.
    pub async fn list(&self, cx: &Cx) -> Result<Vec<StackListing>, Error> {
        let stacks = cx.io(self.backend.list()).await??;
        let mut holders = HashMap::new();
        if let Some(cluster) = self.backend.cluster() {
            holders = cx.io(cluster.holders()).await??;
        } else {
            for Listed { name, .. } in &stacks {
                let holder = cx.io(self.backend.holder(name)).await??;
                holders.extend(holder.map(|holder| (name.clone(), holder)));
            }
        }
        // Read again, so that a run which has just ended does not look dead.
        let mut listings = Vec::new();
        for stack in cx.io(self.backend.list()).await?? {
            let holder = holders.remove(&stack.name);
            let (name, is_held) = (stack.name, holder.is_some());
            let shown = self
                .standing(cx, &name, stack.progress, is_held, stack.is_due)
                .await?;
            listings.push(StackListing {
                name,
                status: shown.status,
                reason: shown.reason,
                holder,
                home: stack.home.map(|home| home.host),
            });
        }
        Ok(listings)
    }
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

    /// Why that did not succeed, or nothing. It may hold any character, so escape it for a terminal.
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
