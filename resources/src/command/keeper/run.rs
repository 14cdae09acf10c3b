//! A kept command, seen from outside its keeper.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use async_io::Async;
use blocking::unblock;
use stepclock::Cx;

use super::folder::{Folder, Order};
use super::{Outcome, strays};
use crate::command::UnixSignal;

/// A command that a keeper has begun, for this process or for an earlier one.
///
/// Dropping it has the command killed, and does not wait. The death of this process does not.
#[derive(Debug)]
#[must_use = "dropping a run kills its command"]
pub struct Run {
    folder: Folder,
    /// Until the keeper is known to have let go of it.
    lock: Option<Async<File>>,
    id: Option<u32>,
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
        let look = unblock(move || {
            if !folder.has_begun()? {
                return Ok(None);
            }
            let lock = folder.open_lock()?.map(Async::new).transpose()?;
            let id = folder.read_process().as_deref().and_then(strays::id_in);
            Ok(Some(Self { folder, lock, id }))
        });
        // An interrupted task still has to find the command, to stop it gently.
        let found = cx.shield(cx.io(look)).await?;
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
        Ok(cx.io(unblock(move || folder.open_lock())).await??.is_some())
    }

    /// The id that the command's process has or had, if it was started. Only Linux tells. It may
    /// be another's by now, so use [`signal`](Self::signal) to reach the command.
    pub fn id(&self) -> Option<u32> {
        self.id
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
        if let Some(lock) = &self.lock {
            // The writing end of a pipe has one thing to report: that the reader is gone.
            cx.io(lock.readable()).await??;
            self.lock = None;
        }
        let folder = self.folder.clone();
        let read = unblock(move || {
            let lost = || Outcome::Lost {
                running: strays::ids(&folder),
            };
            Ok(folder.read_outcome()?.map_or_else(lost, Outcome::from))
        });
        cx.shield(cx.io(read)).await?
    }

    /// Stops the command and all that it started, also if its keeper is dead. This is shielded.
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
