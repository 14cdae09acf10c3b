//! How processes that share a state folder tell each other of a write, which SQLite cannot.
//!
//! A bell is an empty file. Ringing it only sets its length again, which needs no room on the disk.
//! A process that dies between a write and its ring closes the file, and that is heard too.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(super) struct Bell {
    path: PathBuf,
    file: File,
}

impl Bell {
    /// It blocks.
    pub(super) fn new(path: PathBuf) -> io::Result<Self> {
        let file = super::folder::open_private(&path)?;
        Ok(Self { path, file })
    }

    pub(super) fn ring(&self) {
        // What was written stands, and is found with the next news.
        let _ = self.file.set_len(0);
    }

    pub(super) fn ear(&self) -> Option<Ear> {
        Ear::on(&self.path)
    }
}

/// Hears of the writes to a file, or to the files in a folder.
pub(crate) struct Ear(async_io::Async<File>);

impl Ear {
    /// None where the system cannot watch files, or allows no more watches.
    #[cfg(target_os = "linux")]
    pub(crate) fn on(path: &Path) -> Option<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        inotify::add_watch(&queue, path, WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE).ok()?;
        async_io::Async::new(queue.into()).ok().map(Self)
    }

    #[cfg(not(target_os = "linux"))]
    pub(crate) fn on(_: &Path) -> Option<Self> {
        None
    }

    /// Ends if there has been a write since it last did.
    pub(crate) async fn hear(&self) -> io::Result<()> {
        let read = |mut queue: &File| queue.read(&mut [0; 4096]);
        self.0.read_with(read).await?;
        while read(self.0.get_ref()).is_ok_and(|count| count > 0) {}
        Ok(())
    }
}
