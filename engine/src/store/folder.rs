//! The files of a state folder. What touches the disk here blocks.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use stepclock_resources::resource::LogFile;
use stepclock_resources::resource::host::OpenFolder;

use super::{Home, StoreError};
use crate::state::{Progress, host_name};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Leaves room for a checksum and an ending, within the 255 bytes that file systems allow.
const MAX_NAME_BYTES: usize = 200;

const LAST_ERROR_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    given: Arc<Path>,
    /// Set once the folder exists, so that it is found again after a move.
    open: Arc<OnceLock<OpenFolder>>,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// It has the SQLite database.
    Whole,
    /// It has what one machine keeps of a database that is elsewhere.
    ForDatabase,
}

/// The right to set a store up. Other processes wait for it.
pub(super) struct Setup {
    /// Whether the database once had its tables, so that one without them has been damaged.
    pub(super) was_set_up: bool,
    marker: PathBuf,
    _lock: File,
}

impl Folder {
    pub(super) fn new(path: &Path) -> Result<Self, StoreError> {
        let absolute = std::path::absolute(path).map_err(|error| StoreError::io(path, &error))?;
        Ok(Self {
            given: absolute.into(),
            open: Arc::default(),
            kind: Kind::Whole,
        })
    }

    /// Makes this machine's folder for a database, under `root`. Gives the name by which the
    /// database knows it as well.
    pub(super) fn for_database(root: &Path, identity: &str) -> Result<(Self, Home), StoreError> {
        let folder = Self {
            kind: Kind::ForDatabase,
            ..Self::new(&root.join(file_name(identity)))?
        };
        folder.make()?;
        let path = folder.path().join("home");
        let read_or_make = || {
            let mut file = open_private(&path)?;
            file.lock()?;
            if file.metadata()?.len() == 0 {
                file.write_all(random_name()?.as_bytes())?;
                file.sync_all()?;
            }
            file.unlock()?;
            fs::read_to_string(&path)
        };
        let id = read_or_make().map_err(|error| StoreError::io(&path, &error))?;
        let host = host_name();
        Ok((folder, Home { id, host }))
    }

    pub(crate) fn is_for_database(&self) -> bool {
        self.kind == Kind::ForDatabase
    }

    fn make(&self) -> Result<(), StoreError> {
        make_private(&self.given)?;
        let open =
            OpenFolder::new(&*self.given).map_err(|error| StoreError::io(&self.given, &error))?;
        self.open.get_or_init(|| open);
        Ok(())
    }

    /// Where it is now.
    pub(crate) fn path(&self) -> PathBuf {
        self.open
            .get()
            .map_or_else(|| self.given.to_path_buf(), OpenFolder::path)
    }

    /// The folder that holds this one, if the two can be moved together.
    pub(crate) fn parent(&self) -> Option<PathBuf> {
        let path = self.path();
        path.parent()
            .filter(|_| self.kind == Kind::Whole)
            .map(Path::to_owned)
    }

    /// Where it is, for [`project`](Self::project) to tell later that it has been moved or copied.
    pub(crate) fn real_path(&self) -> Option<PathBuf> {
        fs::canonicalize(self.path())
            .ok()
            .filter(|_| self.kind == Kind::Whole)
    }

    /// The folder of the stack file, if it lies beside this one or has come along with it.
    pub(crate) fn project(&self, progress: &Progress) -> Option<PathBuf> {
        let Some(directory) = &progress.directory else {
            return self.parent();
        };
        let (old_state, old_project) = progress.real_paths.as_ref()?;
        let state = self.real_path().filter(|now| now != old_state)?;
        let old_root = old_state
            .ancestors()
            .find(|it| old_project.starts_with(it))?;
        let inside = old_state
            .strip_prefix(old_root)
            .ok()
            .filter(|it| state.ends_with(it))?;
        let root = state.ancestors().nth(inside.components().count())?;
        let project = root.join(old_project.strip_prefix(old_root).ok()?);
        (project.is_dir() && project != *directory).then_some(project)
    }

    pub(super) fn notifier(&self, name: &str) -> PathBuf {
        self.path().join(format!("state.db-{name}"))
    }

    /// Where a stack's commands run on a machine that lacks the folder of its file.
    pub(crate) fn workplace(&self, stack: &str) -> PathBuf {
        self.path().join("stacks").join(file_name(stack))
    }

    pub(super) fn make_workplace(&self, stack: &str) -> Result<PathBuf, StoreError> {
        let path = self.workplace(stack);
        make_private(&path).map(|()| path)
    }

    /// Gives a new session its name, and a lock that shows that its process lives.
    pub(super) fn lock_session(&self) -> Result<(String, SessionLock), StoreError> {
        let id = random_name().map_err(|error| StoreError::io(&self.path(), &error))?;
        let lock = SessionLock {
            _lock: self.try_lock(&id)?.ok_or(StoreError::Fenced)?,
            path: self.path().join("locks").join(&id),
        };
        Ok((id, lock))
    }

    pub(super) fn remove_lock(&self, session: &str) {
        remove_lock_file(&self.path().join("locks").join(file_name(session)));
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path().join("state.db")
    }

    pub(crate) fn of_instance(&self, uid: &str) -> PathBuf {
        self.path().join("resources").join(file_name(uid))
    }

    /// Notes that an instance is being deleted, so that its folder is found after a crash.
    pub(crate) fn mark_deleting(&self, stack: &str, uid: &str) -> Result<(), StoreError> {
        make_private(&self.deleting(stack))?;
        let marker = self.deleting(stack).join(file_name(uid));
        open_private(&marker)
            .map(drop)
            .map_err(|error| StoreError::io(&marker, &error))
    }

    /// Removes the folder of an instance that has been deleted.
    pub(crate) fn remove_instance(&self, stack: &str, uid: &str) -> io::Result<()> {
        // Most types never make one.
        unless_missing(fs::remove_dir_all(self.of_instance(uid)))?;
        unless_missing(fs::remove_file(self.deleting(stack).join(file_name(uid))))
    }

    /// Removes the folders that a crash has left of deleted instances.
    pub(crate) fn remove_deleted(&self, stack: &str, existing: &HashSet<String>) -> io::Result<()> {
        let remove_all = || {
            for marker in fs::read_dir(self.deleting(stack))? {
                let uid = marker?.file_name().to_string_lossy().into_owned();
                if !existing.contains(&uid) {
                    self.remove_instance(stack, &uid)?;
                }
            }
            Ok(())
        };
        unless_missing(remove_all())
    }

    fn deleting(&self, stack: &str) -> PathBuf {
        self.path().join("deleting").join(file_name(stack))
    }

    pub(crate) fn log(&self, stack: &str, path: &str) -> LogFile {
        LogFile::new(self.logs(stack).join(file_name(path) + ".log"))
    }

    fn logs(&self, stack: &str) -> PathBuf {
        self.path().join("logs").join(file_name(stack))
    }

    pub(crate) fn make_logs(&self, stack: &str) -> Result<(), StoreError> {
        make_private(&self.logs(stack))
    }

    /// It is padded and written in place, so one that has been set can be set again on a full disk.
    pub(crate) fn set_last_error(&self, stack: &str, error: &str) -> io::Result<()> {
        let mut text = error.as_bytes().to_vec();
        text.resize(LAST_ERROR_BYTES, b' ');
        let mut options = OpenOptions::new();
        options.create(true).write(true).mode(0o600);
        options
            .open(self.logs(stack).join("last-error"))?
            .write_all(&text)
    }

    pub(crate) fn last_error(&self, stack: &str) -> Option<String> {
        let text = fs::read(self.logs(stack).join("last-error")).ok()?;
        Some(String::from_utf8_lossy(text.trim_ascii()).into_owned()).filter(|it| !it.is_empty())
    }

    /// Each log of a stack, with the path that its name spells, which is cut if it is very long.
    pub(crate) fn list_logs(&self, stack: &str) -> Result<Vec<(String, LogFile)>, StoreError> {
        let folder = self.logs(stack);
        let files: io::Result<Vec<_>> = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.and_then(Iterator::collect),
        };
        let files = files.map_err(|error| StoreError::io(&folder, &error))?;
        let logs = files.iter().filter_map(|file| {
            let name = file.file_name().into_string().ok()?;
            let path = percent_decode_str(name.strip_suffix(".log")?).decode_utf8_lossy();
            Some((path.into_owned(), LogFile::new(file.path())))
        });
        Ok(logs.collect())
    }

    /// Makes the folder and an empty database, if they are not there.
    pub(super) fn begin_setup(&self) -> Result<Setup, StoreError> {
        self.make()?;
        let database = self.database();
        let marker = self.path().join("state.db-made");
        let begin = || {
            let lock = File::open(self.path())?;
            lock.lock()?;
            // A folder with other things in it is the user's, and not ours to hide from git.
            if fs::read_dir(self.path())?.next().is_none() {
                fs::write(self.path().join(".gitignore"), "*\n")?;
            }
            // Closing the database behind SQLite's back would drop this process's locks on it.
            if !database.try_exists()? {
                if marker.try_exists()? {
                    fs::remove_file(&marker)?;
                }
                open_private(&database)?;
            }
            Ok(Setup {
                was_set_up: marker.try_exists()?,
                marker: marker.clone(),
                _lock: lock,
            })
        };
        begin().map_err(|error| StoreError::io(&self.path(), &error))
    }

    /// Locks a stack for as long as the file is open, unless a living process has it.
    pub(super) fn try_lock(&self, stack: &str) -> Result<Option<StackLock>, StoreError> {
        let (folder, name) = (self.path().join("locks"), file_name(stack));
        make_private(&folder)?;
        let path = folder.join(name);
        let file = open_private(&path).map_err(|error| StoreError::io(&path, &error))?;
        loop {
            // A holder's lock is exclusive. A shared one is a reader's, and gone in a moment.
            match file.try_lock() {
                Ok(()) => return Ok(Some(StackLock(file))),
                Err(TryLockError::WouldBlock) if self.is_locked(stack)? => return Ok(None),
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
                Err(TryLockError::Error(error)) => return Err(StoreError::io(&path, &error)),
            }
        }
    }

    pub(super) fn is_locked(&self, stack: &str) -> Result<bool, StoreError> {
        let path = self.path().join("locks").join(file_name(stack));
        let probed = File::open(&path).and_then(|file| match file.try_lock_shared() {
            Ok(()) => file.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        });
        match probed {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            probed => probed.map_err(|error| StoreError::io(&path, &error)),
        }
    }
}

impl Setup {
    pub(super) fn finish(self) -> Result<(), StoreError> {
        if !self.was_set_up {
            open_private(&self.marker).map_err(|error| StoreError::io(&self.marker, &error))?;
        }
        Ok(())
    }
}

pub(super) struct StackLock(File);

/// A child that is being started shares the file for a moment, so closing it is not enough.
impl Drop for StackLock {
    fn drop(&mut self) {
        if let Err(error) = self.0.unlock() {
            tracing::debug!(%error, "a lock lasts until its file is closed");
        }
    }
}

pub(super) struct SessionLock {
    _lock: StackLock,
    path: PathBuf,
}

impl Drop for SessionLock {
    fn drop(&mut self) {
        remove_lock_file(&self.path);
    }
}

/// One that stays is an empty file that nothing looks at.
fn remove_lock_file(path: &Path) {
    if let Err(error) = fs::remove_file(path) {
        tracing::debug!(?path, %error, "a lock file was not removed");
    }
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

fn random_name() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn make_private(folder: &Path) -> Result<(), StoreError> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| StoreError::io(folder, &error))
}

pub(super) fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.create(true).append(true).mode(0o600).open(path)
}

/// Any text as one file name, which no other text gets.
fn file_name(text: &str) -> String {
    let mut name = utf8_percent_encode(text, ESCAPED).to_string();
    if name.len() > MAX_NAME_BYTES || name.is_empty() {
        let mix = |sum: u64, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let checksum = text.bytes().fold(0xcbf2_9ce4_8422_2325, mix);
        name.truncate(MAX_NAME_BYTES);
        name += &format!("~{checksum:016x}");
    }
    name
}
