//! The files of one run. Everything here blocks.
//!
//! | File | Is |
//! |---|---|
//! | `outcome.new` | room for the outcome, so that a disk which fills up does not lose it |
//! | `lock` | a named pipe that the keeper holds open until the outcome is stored |
//! | `claim` | the [`Claim`] if the keeper made it, or a folder if whoever looked for the run did |
//! | `process` | the identity of the command's process |
//! | `printed-N` | there once the command has printed the Nth text that its job awaits |
//! | `outcome` | the [`Record`] |
//!
//! They appear in that order. Only one can make the claim, so a keeper that is slow to start and an
//! engine that concludes "never begun" cannot both be right. The kernel lets go of the lock however
//! the keeper dies, and tells whoever waits. Orders go down the same pipe, so they reach no
//! other process, and no later job of the same keeper.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::Signal;

use super::claim::Claim;
use super::outcome::Record;
use crate::command::UnixSignal;
use crate::text::cannot;

/// One block. A longer outcome waits for room on the disk.
const RESERVED_BYTES: usize = 4096;

/// What can be written to the lock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    Stop,
    Kill,
    /// Send this to the command's own process.
    Pass(UnixSignal),
}

impl Order {
    /// Added to the number of a signal to pass on.
    const PASS: u8 = 0x80;

    /// It fails only if the keeper has ended.
    pub(super) fn send(self, mut lock: &File) {
        let _ = lock.write(&[match self {
            Self::Stop => b's',
            Self::Kill => b'k',
            Self::Pass(signal) => Self::PASS | signal.0.as_raw() as u8,
        }]);
    }

    pub(super) fn read(byte: u8) -> Option<Self> {
        match byte {
            b's' => Some(Self::Stop),
            b'k' => Some(Self::Kill),
            _ => Signal::from_named_raw(byte.checked_sub(Self::PASS)?.into())
                .map(|signal| Self::Pass(UnixSignal(signal))),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    /// Takes the lock and claims the run, durably. Gives the end of the lock that orders come from.
    pub(super) fn claim(&self, claim: &Claim) -> io::Result<File> {
        let reserved = self.stage_outcome(&[b' '; RESERVED_BYTES]);
        reserved.map_err(cannot("write in", &self.0))?;
        let lock = self.0.join("lock");
        nix::unistd::mkfifo(&lock, Mode::S_IRUSR | Mode::S_IWUSR)
            .map_err(|error| cannot("make the named pipe", &lock)(error.into()))?;
        let take = || {
            // Opened for writing too, it neither waits for a writer nor ends when one leaves.
            let orders = OpenOptions::new().read(true).write(true).open(&lock)?;
            let folder = File::open(&self.0)?;
            create_private(&self.0.join("claim"))?.write_all(&serde_json::to_vec(claim)?)?;
            folder.sync_all().map(|()| orders)
        };
        take()
            .inspect_err(|_| self.remove_lock())
            .map_err(cannot("claim", &self.0))
    }

    pub(super) fn is_unclaimed(&self) -> bool {
        self.0
            .join("claim")
            .try_exists()
            .is_ok_and(|exists| !exists)
    }

    /// There is none if an earlier version made the claim.
    pub(super) fn read_claim(&self) -> io::Result<Option<Claim>> {
        let bytes = self.read("claim")?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// The same folder, wherever it has been moved since its lock was opened.
    pub(super) fn moved_with(&self, lock: &File) -> Self {
        let lock = fs::read_link(format!("/proc/self/fd/{}", lock.as_raw_fd()));
        match lock.as_deref().map(Path::parent) {
            Ok(Some(folder)) if folder.is_dir() => Self(folder.to_owned()),
            _ => self.clone(),
        }
    }

    /// A named pipe that is left lying about makes programs hang that read a whole folder.
    pub(super) fn remove_lock(&self) {
        let _ = fs::remove_file(self.0.join("lock"));
    }

    /// Whether a keeper has claimed the run, or may have. If not, none can from now on.
    pub(super) fn has_begun(&self) -> io::Result<bool> {
        let claim = self.0.join("claim");
        match DirBuilder::new().mode(0o700).create(&claim) {
            Ok(()) => Ok(false),
            Err(error) => match fs::metadata(&claim) {
                Ok(found) => Ok(!found.is_dir()),
                // The evidence is gone with the folder.
                Err(_) if error.kind() == ErrorKind::NotFound => Ok(true),
                Err(_) => Err(cannot("write", &claim)(error)),
            },
        }
    }

    /// The end of the lock that takes orders, if the keeper still holds the other.
    pub(super) fn open_lock(&self) -> io::Result<Option<File>> {
        let lock = self.0.join("lock");
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::open(&lock, flags, rustix::fs::Mode::empty()) {
            Ok(descriptor) => Ok(Some(descriptor.into())),
            Err(Errno::NXIO | Errno::NOENT) => Ok(None),
            Err(error) => Err(cannot("open", &lock)(error.into())),
        }
    }

    pub(super) fn write_process(&self, identity: &str) -> io::Result<()> {
        create_private(&self.0.join("process"))?.write_all(identity.as_bytes())
    }

    pub(super) fn read_process(&self) -> io::Result<Option<String>> {
        let bytes = self.read("process")?;
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    /// The first record needs no sync of the folder. The claim has synced the name `outcome.new`,
    /// and the record is read from there if a power cut undoes the rename.
    pub(super) fn write_outcome(&self, record: &Record) -> io::Result<()> {
        let outcome = self.0.join("outcome");
        let is_first = matches!(outcome.try_exists(), Ok(false));
        self.stage_outcome(&serde_json::to_vec(record)?)?
            .sync_all()?;
        fs::rename(self.0.join("outcome.new"), outcome)?;
        if is_first {
            return Ok(());
        }
        File::open(&self.0)?.sync_all()
    }

    /// Writes over what the file holds, which needs no new room.
    fn stage_outcome(&self, bytes: &[u8]) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.write(true).create(true).mode(0o600);
        let mut file = options.open(self.0.join("outcome.new"))?;
        file.write_all(bytes)?;
        file.set_len(bytes.len() as u64)?;
        Ok(file)
    }

    /// Call it only once the lock is free. A record that is damaged is as good as none.
    pub(super) fn read_outcome(&self) -> io::Result<Option<Record>> {
        let bytes = match self.read("outcome")? {
            None => self.read("outcome.new")?,
            renamed => renamed,
        };
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let path = self.0.join(name);
        match fs::read(&path) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot("read", &path)(error)),
        }
    }
}

pub(super) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    let created = options.write(true).create_new(true).mode(0o600).open(path);
    created.map_err(cannot("make", path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::Command;
    use crate::command::keeper::Job;
    use crate::resource::host::OpenFolder;

    fn folder() -> (tempfile::TempDir, Folder) {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().to_owned());
        (scratch, folder)
    }

    fn claim(folder: &Folder) -> io::Result<File> {
        let job = Job::new(Command::new("true"));
        folder.claim(&Claim::new(&OpenFolder::new(&folder.0)?, &job)?)
    }

    #[test]
    fn a_run_that_was_found_not_to_have_begun_can_never_begin() {
        let (_scratch, folder) = folder();
        assert!(!folder.has_begun().unwrap());
        assert_eq!(claim(&folder).unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert!(!folder.has_begun().unwrap());
    }

    #[test]
    fn a_run_begins_once() {
        let (_scratch, folder) = folder();
        let _orders = claim(&folder).unwrap();
        assert!(folder.has_begun().unwrap());
        assert!(folder.open_lock().unwrap().is_some());
        assert_eq!(claim(&folder).unwrap_err().kind(), ErrorKind::AlreadyExists);
    }

    #[test]
    fn a_folder_that_is_gone_does_not_pass_for_a_run_that_never_began() {
        let (scratch, folder) = folder();
        drop(scratch);
        assert!(folder.has_begun().unwrap());
        assert!(folder.open_lock().unwrap().is_none());
        assert!(folder.read_outcome().unwrap().is_none());
    }

    #[test]
    fn an_outcome_is_found_though_its_rename_was_lost() {
        let (scratch, folder) = folder();
        drop(claim(&folder).unwrap());
        assert!(folder.read_outcome().unwrap().is_none());
        folder.write_outcome(&Record::Stopped).unwrap();
        let path = |name| scratch.path().join(name);
        fs::rename(path("outcome"), path("outcome.new")).unwrap();
        assert!(matches!(folder.read_outcome(), Ok(Some(Record::Stopped))));
    }

    #[test]
    fn the_stored_form_of_an_outcome_stays_readable() {
        let (scratch, folder) = folder();
        let stored =
            r#"{"ended":{"ending":{"code":3},"last_output":"no","hint":null,"stdout":""}}"#;
        fs::write(scratch.path().join("outcome"), stored).unwrap();
        let record = folder.read_outcome().unwrap().unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), stored);
    }
}
