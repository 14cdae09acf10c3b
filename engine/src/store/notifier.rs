//! How processes that share a state folder tell each other of a write, which SQLite cannot.
//!
//! A notifier is an empty file. To notify is to set its length again, which needs no room on the
//! disk. A process that dies before it can notify closes the file, and that is noticed too.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(super) struct Notifier {
    path: PathBuf,
    file: File,
}

impl Notifier {
    /// It blocks.
    pub(super) fn new(path: PathBuf) -> io::Result<Self> {
        let file = super::folder::open_private(&path)?;
        Ok(Self { path, file })
    }

    pub(super) fn notify(&self) {
        // What was written stands, and is found at the next notification.
        if let Err(error) = self.file.set_len(0) {
            tracing::warn!(path = ?self.path, %error, "other processes could not be notified");
        }
    }

    pub(super) fn watcher(&self) -> Option<Watcher> {
        Watcher::on(&self.path)
    }
}

/// Notices the writes to a file, or to the files in a folder.
pub(crate) struct Watcher(async_io::Async<File>);

impl Watcher {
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
    pub(crate) async fn changed(&self) -> io::Result<()> {
        let read = |mut queue: &File| queue.read(&mut [0; 4096]);
        self.0.read_with(read).await?;
        while read(self.0.get_ref()).is_ok_and(|count| count > 0) {}
        Ok(())
    }
}
