//! Catching the daemons that a command's processes leave behind.
//!
//! The kernel hands a subreaper every orphan below it, but does not say where one came from. Each
//! command therefore carries a mark in its environment. An orphan that has lost the mark is given
//! to a command only if it can belong to nothing that is meant to go on.

use std::collections::HashMap;
use std::io;
use std::process::Child;
use std::sync::Mutex;
use std::time::Duration;

use async_signal::{Signal, Signals};
use futures_lite::StreamExt;
use futures_lite::future::{or, pending, poll_once};
use rustix::io::Errno;
use rustix::process::{
    Pid, WaitId, WaitIdOptions, WaitIdStatus, WaitOptions, getpid, waitid, waitpid,
};
use stepclock::{Cx, TaskRunner};

use super::table::{self, Entry};
use crate::sync::lock;

const MARK: &str = "STEPCLOCK_TREE";

/// Finding the orphans means reading all of `/proc`. Most children that exit are not orphans, and
/// their owners have reaped them after this long.
const REAP_DELAY: Duration = Duration::from_millis(20);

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
/// which would pass the adoption on. It has an effect only on Linux.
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
        // Children are inherited through `exec`, and a container's first process adopts everything.
        registry.has_strangers |= getpid().is_init() || peek_at_children().is_ok();
        registry.guards += 1;
        Ok(Self(()))
    }

    /// If no descendant is left, forgets that any were released and gives true.
    pub(super) fn reset_if_alone(&self) -> bool {
        let is_alone = matches!(peek_at_children(), Err(Errno::CHILD));
        if is_alone {
            lock(&REGISTRY).get_or_insert_default().has_strangers = getpid().is_init();
        }
        is_alone
    }

    /// Reaps orphans in the caller's task while `work` runs, which saves starting a thread for it.
    pub(super) async fn reap_during<T>(
        &self,
        cx: &Cx,
        work: impl Future<Output = io::Result<T>>,
    ) -> io::Result<T> {
        let exits = Signals::new([Signal::Child])?;
        lock(&REGISTRY).get_or_insert_default().is_reaping = true;
        let reaping = async {
            // It ends only at an interrupt, which `work` gets too.
            let _ = reap_after_exits(cx, exits).await;
            pending().await
        };
        or(work, reaping).await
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

/// Gives a child that has exited, and does not reap it. It fails if there is no child at all.
fn peek_at_children() -> rustix::io::Result<Option<WaitIdStatus>> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, options)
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
    let exits = Signals::new([Signal::Child])?;
    std::thread::Builder::new()
        .name("stepclock-orphans".into())
        .spawn(move || TaskRunner::new(async |cx| reap_after_exits(cx, exits).await).run())?;
    Ok(())
}

async fn reap_after_exits(cx: &Cx, mut exits: Signals) -> stepclock::Result<()> {
    while cx.io(exits.next()).await?.is_some() {
        cx.sleep(REAP_DELAY).await?;
        while let Some(Some(_)) = poll_once(exits.next()).await {}
        if matches!(peek_at_children(), Ok(Some(_))) {
            reap(&table::scan());
        }
    }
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
