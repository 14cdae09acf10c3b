//! A kept command, seen from outside its keeper.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use async_io::Async;
use rustix::process::Signal;
use stepclock::{Cx, Permit};

use super::folder::{Folder, Order};
use super::outcome::Record;
use super::{Outcome, identity, strays};
use crate::command::process::KILL_TIMEOUT;
use crate::command::{UnixSignal, shortage};

/// How often to look whether an outcome that did not fit on the disk has been stored.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// The time to stop of a command whose keeper, of an earlier version, has recorded none.
const UNKNOWN_STOP_TIMEOUT: Duration = Duration::from_secs(600);

/// A command that a keeper has begun, for this process or for an earlier one.
///
/// Dropping it kills the command, without waiting for it to exit. If this process dies, the command
/// keeps running.
#[derive(Debug)]
#[must_use = "dropping a run kills its command"]
pub struct Run {
    folder: Folder,
    /// Until the keeper is known to have let go of it.
    lock: Option<Async<File>>,
    id: Option<u32>,
    /// Its place among the commands that may run at once.
    turn: Option<Permit>,
}

#[cfg(feature = "local")]
pub(crate) enum Peek {
    Running {
        id: Option<u32>,
    },
    /// There is no outcome if it never began, or its keeper died.
    Ended(Option<Outcome>),
}

/// Stands in for a [`Run`] that is being started or found, and has its command killed if that is
/// dropped half-way.
pub(super) struct Unclaimed(Option<Folder>);

impl Unclaimed {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self(Some(Folder(folder)))
    }

    pub(super) fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Unclaimed {
    /// Not left to the pool: the program may be about to exit. Asking whether the run has begun
    /// also bars a keeper that is slow to claim it.
    fn drop(&mut self) {
        if let Some(folder) = &self.0
            && folder.has_begun().unwrap_or(true)
            && let Ok(Some(lock)) = folder.open_lock()
        {
            Order::Kill.send(&lock);
        }
    }
}

impl Run {
    /// Finds the run that was to be [started](super::Keeper::start) in `folder`. `None` means that
    /// it never began, and now never will. If the folder is gone, the run is [lost](Outcome::Lost).
    ///
    /// # Errors
    ///
    /// If the folder cannot be used, or the task's grace ends.
    pub async fn find(cx: &Cx, folder: impl Into<PathBuf>) -> io::Result<Option<Self>> {
        let folder = Folder(folder.into());
        let unclaimed = Unclaimed::new(folder.0.clone());
        let look = move || {
            if !folder.has_begun()? {
                return Ok(None);
            }
            Ok(Some(Self {
                lock: folder.open_lock()?.map(Async::new).transpose()?,
                id: folder.read_process()?.as_deref().and_then(identity::id_in),
                folder: folder.clone(),
                turn: None,
            }))
        };
        // An interrupted task still has to find the command, to stop it gently.
        let found = cx.shield(shortage::unblock(cx, look)).await?;
        unclaimed.disarm();
        found
    }

    /// Whether a keeper is at work in `folder`. Unlike [`find`](Self::find), it changes nothing.
    ///
    /// # Errors
    ///
    /// If the folder cannot be read, or the task is interrupted.
    pub async fn is_running_in(cx: &Cx, folder: impl Into<PathBuf>) -> io::Result<bool> {
        let folder = Folder(folder.into());
        Ok(shortage::unblock(cx, move || folder.open_lock())
            .await??
            .is_some())
    }

    /// What can be told of the run in `folder` without changing anything. It blocks.
    #[cfg(feature = "local")]
    pub(crate) fn peek(folder: PathBuf) -> io::Result<Peek> {
        let folder = Folder(folder);
        if folder.open_lock()?.is_none() {
            return Ok(Peek::Ended(folder.read_outcome()?.map(Into::into)));
        }
        let id = folder.read_process()?.as_deref().and_then(identity::id_in);
        Ok(Peek::Running { id })
    }

    /// The id that the command's process has or had, if it was started. It is known only on Linux.
    /// Another process may have that id by now, so use [`signal`](Self::signal) to reach the
    /// command.
    pub fn id(&self) -> Option<u32> {
        self.id
    }

    pub(super) fn holding(mut self, turn: Option<Permit>) -> Self {
        self.turn = turn;
        self
    }

    /// Whether the command's own process is waiting for an event. One that is at work, or has
    /// exited, is not. It blocks, briefly.
    #[cfg(feature = "local")]
    pub(crate) fn is_idle(&self) -> bool {
        let process = self.id.map(identity::read);
        process.is_none_or(|it| it.is_some_and(|it| !it.is_busy && !it.is_zombie))
    }

    /// Has the keeper send a signal to the command's own process, if that is still running.
    pub fn signal(&self, signal: UnixSignal) {
        self.order(Order::Pass(signal));
    }

    /// Lets the command run on, to be [found](Self::find) again.
    pub fn release(mut self) {
        self.lock = None;
    }

    /// Whether its keeper was still at work when last seen.
    pub fn is_running(&self) -> bool {
        self.lock.is_some()
    }

    /// Waits for it to end.
    ///
    /// # Errors
    ///
    /// If its record cannot be read, or the task is interrupted. The command then runs on.
    pub async fn wait(&mut self, cx: &Cx) -> io::Result<Outcome> {
        self.until_unlocked(cx).await?;
        loop {
            let folder = self.folder.clone();
            let read = shortage::unblock(cx, move || read_outcome(&folder));
            if let Some(outcome) = cx.shield(read).await?? {
                return Ok(outcome);
            }
            cx.note("it has ended, and its output waits for room on the disk");
            cx.sleep(LOOK_INTERVAL).await?;
        }
    }

    async fn until_unlocked(&mut self, cx: &Cx) -> io::Result<()> {
        if let Some(lock) = &self.lock {
            // The writing end of a pipe has one thing to report: that the reader is gone.
            cx.io(lock.readable()).await??;
            self.folder = self.folder.moved_with(lock.get_ref());
            self.lock = None;
        }
        self.turn = None;
        Ok(())
    }

    /// Waits for a keeper that has been told to stop. One that is suspended is continued, and one
    /// that outlasts its command's time to stop is killed.
    async fn until_stopped(&mut self, cx: &Cx) -> io::Result<()> {
        let Some(lock) = &self.lock else {
            return Ok(());
        };
        let folder = self.folder.moved_with(lock.get_ref());
        let look = move || {
            Ok(folder
                .read_claim()?
                .map(|it| (it.keeper(), it.stop_timeout)))
        };
        let claimed = shortage::unblock(cx, look).await??;
        let (keeper, stop_timeout) = claimed.unwrap_or((None, UNKNOWN_STOP_TIMEOUT));
        if let Some(keeper) = &keeper {
            keeper.signal(Signal::CONT);
        }
        let patience = stop_timeout.saturating_add(KILL_TIMEOUT * 2);
        if cx.timeout(patience, self.until_unlocked(cx)).await.is_ok() {
            return Ok(());
        }
        match (cx.interrupt(), keeper) {
            (Some(interrupt), _) => Err(interrupt.into()),
            (None, Some(keeper)) => {
                keeper.signal(Signal::KILL);
                cx.timeout(KILL_TIMEOUT, self.until_unlocked(cx)).await
            }
            (None, None) => Err(io::Error::other("its keeper does not answer")),
        }
    }

    /// Stops the command and all that it started, also if its keeper is dead or stuck. This is shielded.
    ///
    /// A command that had ended by itself keeps its outcome, and what it left in the background is
    /// left alone.
    ///
    /// # Errors
    ///
    /// If processes outlive `KILL`. If the task's grace ends first, the error is the interrupt.
    pub async fn stop(mut self, cx: &Cx) -> io::Result<Outcome> {
        self.order(Order::Stop);
        cx.shield(async {
            self.until_stopped(cx).await?;
            let outcome = match self.wait(cx).await? {
                ended @ (Outcome::Ended { .. } | Outcome::NotStarted(_)) => return Ok(ended),
                Outcome::Lost { .. } => Outcome::Lost {
                    running: Vec::new(),
                },
                cut_short => cut_short,
            };
            strays::stop(cx, &self.folder).await?;
            Ok(outcome)
        })
        .await
    }

    fn order(&self, order: Order) {
        if let Some(lock) = &self.lock {
            order.send(lock.get_ref());
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.order(Order::Kill);
    }
}

/// Gives nothing while a keeper is still trying to store it.
fn read_outcome(folder: &Folder) -> io::Result<Option<Outcome>> {
    let mut record = folder.read_outcome()?;
    if let Some(Record::Pending) = record {
        let claim = folder.read_claim()?.filter(|it| !it.is_copy(&folder.0));
        if claim
            .and_then(|it| it.keeper())
            .is_some_and(|it| !it.is_zombie)
        {
            return Ok(None);
        }
        // It may have succeeded just before it ended.
        record = folder.read_outcome()?;
    }
    Ok(Some(match record {
        Some(record) => record.into(),
        None => Outcome::Lost {
            running: strays::ids(folder)?,
        },
    }))
}
