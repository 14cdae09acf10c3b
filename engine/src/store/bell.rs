//! How processes that share a state folder tell each other of a write, which SQLite cannot.
//!
//! A bell is an empty file. Ringing it only sets its length again, which needs no room on the disk.
//! A process that dies between a write and its ring closes the file, and that is heard too.

use std::fs::File;
use std::io;
use std::path::PathBuf;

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

    /// None where the system cannot watch files, or allows no more watches.
    pub(super) fn ear(&self) -> Option<Ear> {
        Ear::new(&self.path).ok()
    }
}

pub(super) struct Ear(async_io::Async<File>);

impl Ear {
    #[cfg(target_os = "linux")]
    fn new(path: &std::path::Path) -> io::Result<Self> {
        use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
        let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&queue, path, WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE)?;
        Ok(Self(async_io::Async::new(queue.into())?))
    }

    #[cfg(not(target_os = "linux"))]
    fn new(_: &std::path::Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Ends if the bell has rung since it last did.
    pub(super) async fn hear(&self) -> io::Result<()> {
        use futures_lite::AsyncReadExt;
        (&self.0).read(&mut [0; 512]).await.map(drop)
    }
}
