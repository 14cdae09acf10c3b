//! The running services that this process knows, so that it can stop them when their state is gone.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::command::keeper::Run;
use crate::sync::lock;

/// The number and the run of each service's latest start, by its resource's id.
#[derive(Default)]
pub(super) struct Started(Mutex<HashMap<String, (u64, Run)>>);

impl Started {
    /// Lets the service run on.
    pub(super) fn put(&self, id: &str, start: u64, run: Run) {
        if !run.is_running() {
            return;
        }
        if let Some((_, earlier)) = lock(&self.0).insert(id.to_owned(), (start, run)) {
            earlier.release();
        }
    }

    pub(super) fn take(&self, id: &str) -> Option<(u64, Run)> {
        lock(&self.0).remove(id)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        for (_, (_, run)) in lock(&self.0).drain() {
            run.release();
        }
    }
}
