//! Where a call of a resource type runs, and what it is told of its instance.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use stepclock::{Cx, Watch};
use stepclock_resources::resource::Value;
use stepclock_resources::resource::host::{Assignment, OpenFolder};

use crate::state::{Instance, Instances, LogNames, Progress};
use crate::store::{Folder, Store};
use crate::sync::{lock, next_change};

/// Knows the folders and the logs of one stack's resources, and follows them when they are moved.
pub(crate) struct Sites {
    store: Store,
    stack: String,
    directory: Mutex<Directory>,
    /// Is set whenever the location may have changed.
    moves: Watch<()>,
    log_names: Mutex<LogNames>,
}

/// The folder of the stack file.
struct Directory {
    given: PathBuf,
    open: Option<OpenFolder>,
}

/// Where the stack file and the state are at one moment.
#[derive(PartialEq)]
pub(super) struct Location {
    directory: PathBuf,
    state: Option<PathBuf>,
}

impl Sites {
    pub(crate) fn new(store: &Store, stack: &str, directory: PathBuf) -> Self {
        Self {
            store: store.clone(),
            stack: stack.to_owned(),
            directory: Mutex::new(Directory {
                given: directory,
                open: None,
            }),
            moves: Watch::empty(),
            log_names: Mutex::default(),
        }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn stack(&self) -> &str {
        &self.stack
    }

    pub(crate) fn set_log_names(&self, names: LogNames) {
        *lock(&self.log_names) = names;
    }

    pub(crate) fn set_directory(&self, given: PathBuf) {
        let open = self
            .store
            .folder()
            .and_then(|_| OpenFolder::new(&given).ok());
        *lock(&self.directory) = Directory { given, open };
        self.moves.set(());
    }

    fn directory(&self) -> PathBuf {
        let Directory { given, open } = &*lock(&self.directory);
        open.as_ref()
            .map_or_else(|| given.clone(), OpenFolder::path)
    }

    /// The folder that holds the state folder, if the two can be moved together.
    pub(crate) fn beside_state(&self) -> Option<PathBuf> {
        self.store.folder().and_then(Folder::parent)
    }

    /// Where the folder of the latest `up` is now.
    pub(crate) fn last_directory(&self, progress: Option<&Progress>) -> PathBuf {
        let stored = progress.and_then(|it| it.directory.clone());
        if stored.as_ref() == Some(&lock(&self.directory).given) {
            return self.directory();
        }
        let followed = self
            .store
            .folder()
            .zip(progress)
            .and_then(|(folder, it)| folder.project(it));
        followed.or(stored).unwrap_or_else(|| ".".into())
    }

    /// The folder of a file of the stack, given from that of the stack file.
    pub(crate) fn folder(&self, folder: &Path) -> PathBuf {
        self.store.inside(&self.directory(), folder)
    }

    /// The folder in which an instance was made, unless that is where the stack has it now.
    pub(crate) fn made_in(&self, row: &Instance) -> Option<PathBuf> {
        let stored = row.made_in.as_ref()?;
        Some(self.beside_state().unwrap_or_default().join(stored))
    }

    /// Records that an instance was made in `folder`, unless it has such a record.
    pub(crate) fn pin(&self, row: &mut Instance, folder: &Path) {
        let inside = self
            .beside_state()
            .and_then(|it| folder.strip_prefix(it).ok());
        row.made_in
            .get_or_insert_with(|| inside.unwrap_or(folder).to_owned());
    }

    /// The instances that have to be [pinned](Self::pin) when an `up` comes from `new`, and the one
    /// before it came from `last`.
    pub(crate) fn pinned(&self, instances: &Instances, last: &Path, new: &Path) -> Vec<Instance> {
        if last == new || self.real_path(last) == self.real_path(new) {
            return Vec::new();
        }
        let mut pinned = Vec::new();
        for row in instances.iter() {
            if row.made_in.is_none() && row.latest_inputs().is_some() {
                let mut row = Instance::clone(row);
                let folder = last.join(&row.placement.folder);
                self.pin(&mut row, &folder);
                pinned.push(row);
            }
        }
        pinned
    }

    /// Whether a folder is known not to exist. With a store in memory, the disk is not asked.
    pub(crate) fn is_gone(&self, folder: &Path) -> bool {
        self.store.folder().is_some() && !folder.is_dir()
    }

    /// One spelling for all the paths that lead to a file or a folder, which need not exist.
    pub(crate) fn real_path(&self, path: &Path) -> PathBuf {
        let real = |part| Some((fs::canonicalize(part).ok()?, path.strip_prefix(part).ok()?));
        let found = path.ancestors().find_map(real);
        let (mut real, rest) = found.unwrap_or((PathBuf::new(), path));
        for part in rest.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if real.pop() => {}
                part => real.push(part),
            }
        }
        real
    }

    pub(super) fn location(&self) -> Location {
        Location {
            directory: self.directory(),
            state: self.store.folder().map(Folder::path),
        }
    }

    /// Whether the stack is no longer at `location`. If so, all who wait for a move are woken.
    pub(super) fn has_left(&self, location: &Location) -> bool {
        let has_left = self.location() != *location;
        if has_left {
            self.moves.set(());
        }
        has_left
    }

    /// Nothing announces a move, so it ends only once a run has begun or a call has noticed.
    pub(super) async fn until_left(&self, cx: &Cx, location: &Location) -> stepclock::Result<()> {
        let mut moves = self.moves.reader();
        while self.location() == *location {
            next_change(cx, &mut moves).await?;
        }
        Ok(())
    }

    /// The facts of a call about the resource at `path`, which the file in `folder` declares.
    pub(super) fn assignment(&self, cx: &Cx, path: &str, folder: &Path) -> Assignment {
        let mut assignment = Assignment::new(path, cx.wall_time());
        assignment.stack_folder = self.folder(folder);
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
        for (name, value) in row.latest_inputs().iter().flat_map(|it| it.props.iter()) {
            if value.has_secret() {
                assignment.secret_properties.push(name.to_owned());
            }
        }
        assignment.id.clone_from(&row.uid);
        if let Some(folder) = self.store.folder() {
            assignment.state_folder = Some(folder.path());
            assignment.own_folder = Some(folder.of_instance(&row.uid));
            assignment.log_file =
                Some(folder.log(&self.stack, lock(&self.log_names).of(&row.id.path)));
        }
        assignment
    }
}
