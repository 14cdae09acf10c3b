//! The one place where a stack's state is loaded.

use std::collections::HashMap;

use stepclock::Cx;

use crate::error::Error;
use crate::state::{Instances, Progress, Secrets};
use crate::store::{HandleRow, Home, Notes, Store, Stored};

/// All that holders have stored of a stack, as of one moment.
#[derive(Default)]
pub(crate) struct StoredStack {
    pub(crate) progress: Option<Progress>,
    pub(crate) instances: Instances,
    pub(crate) handles: Vec<HandleRow>,
    pub(crate) notes: Notes,
    /// Whether workers have a request to fulfil.
    pub(crate) is_due: bool,
    pub(crate) home: Option<Home>,
}

impl StoredStack {
    /// Fails at once if the database is away.
    pub(crate) async fn load(cx: &Cx, store: &Store, stack: &str) -> Result<Self, Error> {
        Ok(Self::from(cx.io(store.backend().load(stack)).await??))
    }

    /// Waits for a database that is away.
    pub(crate) async fn load_with_retries(
        cx: &Cx,
        store: &Store,
        stack: &str,
    ) -> Result<Self, Error> {
        Ok(Self::from(
            store.persist(cx, || store.backend().load(stack)).await?,
        ))
    }

    /// The failure of each hook that is being tried again, by the path of its resource.
    pub(crate) fn failing_hooks(&self) -> HashMap<&str, &String> {
        let hooks = self
            .progress
            .iter()
            .flat_map(|progress| &progress.run_state.hooks);
        let failing = hooks.filter(|pending| !pending.failure.is_empty());
        failing.map(|it| (it.hook.path(), &it.failure)).collect()
    }

    /// Every secret that its records or its logs may hold.
    pub(crate) fn secrets(&self) -> Secrets {
        let past = self.progress.as_ref().map_or(&[][..], |it| &it.secrets);
        Secrets::of(past, self.instances.iter().map(|row| &**row))
    }

    /// The name of the machine that has its services and files, unless that is this one.
    pub(crate) fn home_elsewhere(&self, store: &Store) -> Option<&str> {
        let here = store.backend().cluster()?.home();
        let home = self.home.as_ref().filter(|home| home.id != here.id)?;
        Some(&home.host)
    }

    /// Whether its holder supervises it, or did until it died.
    pub(crate) fn is_supervised(&self) -> bool {
        self.progress
            .as_ref()
            .is_some_and(|it| it.run_state.is_supervised)
    }
}

impl From<Stored> for StoredStack {
    fn from(stored: Stored) -> Self {
        Self {
            progress: stored.progress,
            instances: Instances::from_iter(stored.instances),
            handles: stored.handles,
            notes: stored.notes,
            is_due: stored.is_due,
            home: stored.home,
        }
    }
}
