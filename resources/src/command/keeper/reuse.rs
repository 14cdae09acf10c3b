//! Giving a keeper one job after another, since starting a keeper costs more than a short command.
//!
//! Such a keeper has a socket for its standard input, and a job is one line on it. The keeper sends
//! one byte when it is idle, and one when it has started a later job. It exits if it cannot start
//! one. The job then goes to a new keeper, which says why.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::time::Duration;

use async_io::Async;
use futures_lite::io::BufReader;
use futures_lite::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use rustix::process::Signal;
use stepclock::{Cx, Permit};

use super::folder::Folder;
use super::identity;
use crate::sync::lock;

/// How long a keeper waits for another job.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);

/// The keepers that may take another job, in the order in which they began their last. Those that
/// are still busy with one are here too.
#[derive(Debug, Default)]
pub(super) struct Pool(Mutex<Vec<Member>>);

#[derive(Debug)]
struct Member {
    connection: Connection,
    /// The identity of the keeper's process.
    process: Option<String>,
}

/// The end of the socket that jobs are written to.
#[derive(Debug)]
pub(super) struct Connection {
    socket: Async<UnixStream>,
    _place: Permit,
}

/// The keeper's end of the socket.
pub(super) struct JobSource(Async<UnixStream>);

impl Pool {
    pub(super) fn add(&self, connection: Connection, process_id: u32) {
        let process = identity::of(process_id);
        lock(&self.0).push(Member {
            connection,
            process,
        });
    }

    /// Frees the place of the keeper that began its job first. That keeper exits when its work ends.
    pub(super) fn remove_oldest(&self) {
        let mut members = lock(&self.0);
        if !members.is_empty() {
            members.remove(0);
        }
    }

    /// Gives `job` to an idle keeper. If this gives false, no keeper has begun it or ever will.
    /// Otherwise only the folder can tell.
    pub(super) async fn offer(
        &self,
        cx: &Cx,
        folder: &Folder,
        job: &[u8],
    ) -> stepclock::Result<bool> {
        while let Some(member) = self.take_idle() {
            if let Some(interrupt) = cx.interrupt() {
                return Err(interrupt);
            }
            // A suspended keeper would neither start the job nor exit.
            if let Some(process) = member.process.as_deref().and_then(identity::find) {
                process.signal(Signal::CONT);
            }
            let Err(error) = cx.shield(cx.io(member.connection.start(job))).await? else {
                lock(&self.0).push(member);
                return Ok(true);
            };
            let has_exited = matches!(
                error.kind(),
                ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
            );
            if !(has_exited && folder.is_unclaimed()) {
                return Ok(true);
            }
            // It may have been killed between making the lock and the claim.
            folder.remove_lock();
        }
        Ok(false)
    }

    fn take_idle(&self) -> Option<Member> {
        let mut members = lock(&self.0);
        let mut index = 0;
        while let Some(member) = members.get(index) {
            match member.connection.socket.get_ref().read(&mut [0]) {
                Ok(1) => return Some(members.remove(index)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => index += 1,
                _ => drop(members.remove(index)),
            }
        }
        None
    }
}

impl Connection {
    /// Also gives the standard input for the keeper.
    pub(super) fn new(place: Permit) -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair()?;
        let connection = Self {
            socket: Async::new(ours)?,
            _place: place,
        };
        Ok((connection, theirs.into()))
    }

    /// After an error the keeper finds the job cut off, and exits.
    pub(super) async fn send(&self, job: &[u8]) -> io::Result<()> {
        let mut socket = &self.socket;
        let sent = socket.write_all(job).await;
        if sent.is_err() {
            let _ = self.socket.get_ref().shutdown(Shutdown::Write);
        }
        sent
    }

    async fn start(&self, job: &[u8]) -> io::Result<()> {
        self.send(job).await?;
        let mut socket = &self.socket;
        socket.read_exact(&mut [0]).await
    }
}

impl JobSource {
    /// It fails if this keeper was started for one job only, since its input is then no socket.
    pub(super) fn on_stdin() -> io::Result<Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.local_addr()?;
        Async::new(socket).map(Self)
    }

    /// Says that this keeper is idle, and gives the next job if one comes in time.
    pub(super) async fn next(&self, cx: &Cx) -> Option<Vec<u8>> {
        self.0.get_ref().write_all(b"i").ok()?;
        let mut job = Vec::new();
        let mut reader = BufReader::new(&self.0);
        let read = cx.io(reader.read_until(b'\n', &mut job));
        let length = cx.timeout(IDLE_TIMEOUT, read).await.ok()?.ok()?;
        (length > 0).then_some(job)
    }

    /// The job goes on though its sender has died.
    pub(super) fn confirm_start(&self) {
        let _ = self.0.get_ref().write_all(b"s");
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::BufRead;

    use stepclock::{Semaphore, TaskRunner};

    use super::*;

    /// Offers a job to a keeper that makes these files in the run's folder, and then dies.
    fn offer_to_dying_keeper(folder: &Folder, files: &[&str]) -> bool {
        let place = Semaphore::new(1).try_acquire().unwrap();
        let (connection, theirs) = Connection::new(place).unwrap();
        let mut theirs = UnixStream::from(theirs);
        theirs.write_all(b"i").unwrap();
        let pool = Pool::default();
        pool.add(connection, std::process::id());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                io::BufReader::new(&theirs).skip_until(b'\n').unwrap();
                for file in files {
                    fs::write(folder.0.join(file), "").unwrap();
                }
                theirs.shutdown(Shutdown::Both).unwrap();
            });
            let mut offer = TaskRunner::new(async |cx| pool.offer(cx, folder, b"job\n").await);
            offer.run().unwrap()
        })
    }

    #[test]
    fn a_job_goes_to_no_other_keeper_once_it_is_claimed() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().to_owned());
        assert!(offer_to_dying_keeper(&folder, &["lock", "claim"]));
    }

    #[test]
    fn a_keeper_that_dies_before_its_claim_leaves_the_folder_fit_for_another() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().to_owned());
        assert!(!offer_to_dying_keeper(&folder, &["lock"]));
        assert!(!folder.0.join("lock").exists());
    }
}
