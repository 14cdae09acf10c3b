//! Where a call of a resource type runs, and what it is told of its instance.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use stepclock::Cx;
use stepclock_resources::resource::Value;
use stepclock_resources::resource::host::Assignment;

use crate::state::Instance;
use crate::store::Store;
use crate::sync::lock;

/// Knows the folders and the logs of one stack's resources.
pub(crate) struct Sites {
    store: Store,
    stack: String,
    /// The folder of the stack file.
    directory: Mutex<PathBuf>,
}

impl Sites {
    pub(crate) fn new(store: &Store, stack: &str, directory: PathBuf) -> Self {
        Self {
            store: store.clone(),
            stack: stack.to_owned(),
            directory: Mutex::new(directory),
        }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn stack(&self) -> &str {
        &self.stack
    }

    pub(crate) fn set_directory(&self, directory: PathBuf) {
        *lock(&self.directory) = directory;
    }

    /// The facts of a call about the resource at `path`, which the file in `folder` declares.
    pub(super) fn assignment(&self, cx: &Cx, path: &str, folder: &Path) -> Assignment {
        let mut assignment = Assignment::new(path, cx.wall_time());
        assignment.directory = self.store.inside(&lock(&self.directory), folder);
        assignment
    }

    /// The same, with all that is known of the instance.
    pub(super) fn assignment_for(&self, cx: &Cx, row: &Instance, folder: &Path) -> Assignment {
        let mut assignment = self.assignment(cx, &row.id.path, folder);
        if let Some(intent) = row.intent() {
            assignment.key.clone_from(&intent.key);
            assignment.began = intent.began.time();
            assignment.last_checkpoint.clone_from(&intent.checkpoint);
            let state = row.applied.as_ref().and(row.state.as_ref());
            assignment.previous_state = state.map(Value::reveal);
        }
        assignment.id.clone_from(&row.uid);
        if let Some(folder) = self.store.folder() {
            assignment.folder = Some(folder.of_instance(&row.uid));
            assignment.log_file = Some(folder.log(&self.stack, &row.id.path));
        }
        assignment
    }
}
