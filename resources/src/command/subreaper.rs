//! Catching the daemons that a command's processes leave behind.
//!
//! The kernel hands a subreaper every orphan below it, but does not say where one came from. Each
//! command therefore carries a mark in its environment. An orphan that has lost the mark is given
//! to a command only if it can belong to nothing that is meant to go on.

use std::collections::HashMap;
use std::io;
use std::process::Child;
use std::sync::Mutex;

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;
use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, getpid, waitid, waitpid};

use super::table::{self, Entry};
use crate::sync::lock;

const MARK: &str = "STEPCLOCK_TREE";

/// Being a subreaper is a property of the process, and so is this.
static REGISTRY: Mutex<Option<Registry>> = Mutex::new(None);

#[derive(Default)]
struct Registry {
    guards: usize,
    launches: u64,
    /// The children that have an owner to reap them.
    leaders: HashMap<Pid, Launch>,
    /// Whether processes that no running command accounts for may be handed to us.
    has_strangers: bool,
    is_reaping: bool,
}

struct Launch {
    mark: String,
    is_stopping: bool,
}

/// While this lives, stopping a command also stops daemons that it started by forking twice.
///
/// This sets process-wide state, so it is for a program's `main`. The process adopts the orphans of
/// its descendants, handles `SIGCHLD`, and reaps **every** child that [`Command`](super::Command)
/// did not start. Commands get `STEPCLOCK_TREE` in their environment. Drop it before an `exec`,
/// which would pass the adoption on. It does nothing but on Linux.
#[derive(Debug)]
#[must_use = "orphans are adopted only while this lives"]
pub struct Subreaper(());

impl Subreaper {
    /// Makes this process a subreaper.
    ///
    /// # Errors
    ///
    /// If the kernel refuses.
    pub fn install() -> io::Result<Self> {
        let mut registry = lock(&REGISTRY);
        set_subreaper(true)?;
        let registry = registry.get_or_insert_default();
        let any_child = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        // Children are inherited through `exec`, and a container's first process adopts everything.
        registry.has_strangers |= getpid().is_init() || waitid(WaitId::All, any_child).is_ok();
        registry.guards += 1;
        Ok(Self(()))
    }
}

impl Drop for Subreaper {
    fn drop(&mut self) {
        if let Some(registry) = lock(&REGISTRY).as_mut() {
            registry.guards -= 1;
            if registry.guards == 0 {
                // It cannot fail where setting it worked.
                let _ = set_subreaper(false);
            }
        }
    }
}

#[cfg(target_os = "linux")]
fn set_subreaper(on: bool) -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(on.then(getpid))?)
}

#[cfg(not(target_os = "linux"))]
fn set_subreaper(_: bool) -> io::Result<()> {
    Ok(())
}

fn active(registry: &mut Option<Registry>) -> Option<&mut Registry> {
    registry.as_mut().filter(|registry| registry.guards > 0)
}

/// Spawns a child that the reaper leaves to its owner.
pub(super) fn spawn(command: &mut std::process::Command) -> io::Result<Child> {
    let mut guard = lock(&REGISTRY);
    let Some(registry) = active(&mut guard) else {
        drop(guard);
        return command.spawn();
    };
    if !registry.is_reaping {
        start_reaping()?;
        registry.is_reaping = true;
    }
    registry.launches += 1;
    let mark = format!("{}.{}", getpid(), registry.launches);
    // The lock is held until the child is listed, or one that exits at once would be reaped.
    let child = command.env(MARK, &mark).spawn()?;
    registry.leaders.insert(
        Pid::from_child(&child),
        Launch {
            mark,
            is_stopping: false,
        },
    );
    Ok(child)
}

/// An unreaped orphan would look alive to a script that waits for its daemon to end.
fn start_reaping() -> io::Result<()> {
    let mut exits = Signals::new([Signal::Child])?;
    std::thread::Builder::new()
        .name("stepclock-orphans".into())
        .spawn(move || {
            while async_io::block_on(exits.next()).is_some() {
                reap(&table::scan());
            }
        })?;
    Ok(())
}

/// Reaps the orphans in `table` that have exited.
pub(super) fn reap(table: &[Entry]) {
    if let Some(registry) = active(&mut lock(&REGISTRY)) {
        for orphan in registry.orphans(table).filter(|orphan| orphan.is_zombie) {
            // Another thread may have reaped it since the table was read.
            let _ = waitpid(Some(orphan.pid), WaitOptions::NOHANG);
        }
    }
}

/// Picks the orphans that go down with the command that `leader` leads, which is being stopped.
pub(super) fn claim(leader: Pid, table: &[Entry]) -> Vec<&Entry> {
    let mut guard = lock(&REGISTRY);
    let Some(registry) = active(&mut guard) else {
        return Vec::new();
    };
    let Some(launch) = registry.leaders.get_mut(&leader) else {
        return Vec::new();
    };
    launch.is_stopping = true;
    let own_mark = launch.mark.clone();
    let takes_unmarked =
        !registry.has_strangers && registry.leaders.values().all(|launch| launch.is_stopping);
    let orphans: Vec<_> = registry.orphans(table).collect();
    // Reading a process's environment can wait on that process.
    drop(guard);

    let ours = format!("{}.", getpid());
    let belongs = |orphan: &&Entry| match orphan.variable(MARK) {
        Some(mark) if mark.starts_with(&ours) => mark == own_mark,
        _ => takes_unmarked,
    };
    orphans.into_iter().filter(belongs).collect()
}

/// Records that a command's processes are left to run on.
pub(super) fn release() {
    if let Some(registry) = lock(&REGISTRY).as_mut() {
        registry.has_strangers = true;
    }
}

/// Records that a leader has been reaped.
pub(super) fn forget(leader: Pid) {
    if let Some(registry) = lock(&REGISTRY).as_mut() {
        registry.leaders.remove(&leader);
    }
}

impl Registry {
    fn orphans<'a>(&self, table: &'a [Entry]) -> impl Iterator<Item = &'a Entry> {
        let us = Some(getpid());
        table
            .iter()
            .filter(move |entry| entry.parent == us && !self.leaders.contains_key(&entry.pid))
    }
}
