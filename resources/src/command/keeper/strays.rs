//! The processes of a command whose keeper is dead.
//!
//! They are known by a mark in their environment, which is there from their first instant. A
//! program can clear that, so the command's own process is known by its identity as well.

use std::collections::{HashMap, HashSet};
use std::time::Duration;
use std::{fs, io};

use blocking::unblock;
use rustix::process::{Pid, Signal, getpid};
use stepclock::Cx;

use super::folder::Folder;
use crate::command::process::{KILL_TIMEOUT, until_gone};
use crate::command::table::{self, Entry};
use crate::command::{STOP_TIMEOUT, Survivors};

pub(super) const MARK: &str = "STEPCLOCK_RUN";

/// No other run on this machine has it, not even that of a copied state folder.
pub(super) fn mark(folder: &Folder) -> Option<String> {
    let path = fs::canonicalize(&folder.0).ok()?;
    Some(path.to_string_lossy().into_owned())
}

/// Names one process for all time: ids are reused, and start times count from the boot.
pub(super) fn identity(id: u32) -> Option<String> {
    let process = Entry::read(Pid::from_raw(id.try_into().ok()?)?)?;
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!("{id} {} {}", process.started, boot.trim()))
}

/// The id in an [`identity`].
pub(super) fn id_in(identity: &str) -> Option<u32> {
    identity.split(' ').next()?.parse().ok()
}

pub(super) fn ids(folder: &Folder) -> Vec<u32> {
    find(folder, &[]).iter().map(Entry::id).collect()
}

/// Sends `TERM`, and `KILL` if that does not do.
pub(super) async fn stop(cx: &Cx, folder: &Folder) -> io::Result<()> {
    let mut strays = Vec::new();
    let rounds: [(_, Duration); 2] = [(Signal::TERM, STOP_TIMEOUT), (Signal::KILL, KILL_TIMEOUT)];
    for (signal, patience) in rounds {
        match cx
            .timeout(patience, end(cx, folder, signal, &mut strays))
            .await
        {
            Ok(()) => return Ok(()),
            Err(_) if cx.interrupt().is_none() => {}
            Err(interrupt) => return Err(interrupt.into()),
        }
    }
    strays.retain(Entry::is_running);
    Err(io::Error::other(Survivors {
        processes: strays,
        interrupt: None,
    }))
}

/// Signals the strays and waits for them, and then any newcomers, until there are none.
async fn end(
    cx: &Cx,
    folder: &Folder,
    signal: Signal,
    strays: &mut Vec<Entry>,
) -> stepclock::Result<()> {
    loop {
        let (folder, known) = (folder.clone(), strays.clone());
        let round = unblock(move || {
            let found = find(&folder, &known);
            for stray in &found {
                stray.signal(signal);
                stray.signal(Signal::CONT);
            }
            found
        });
        *strays = cx.io(round).await?;
        if strays.is_empty() {
            return Ok(());
        }
        for stray in &*strays {
            until_gone(cx, stray).await?;
        }
    }
}

/// The marked processes, the command's own and its group, the `known`, and all their descendants.
fn find(folder: &Folder, known: &[Entry]) -> Vec<Entry> {
    let table = table::scan();
    let (mark, leader) = (mark(folder), leader(folder));
    let known: HashSet<_> = known.iter().map(Entry::identity).collect();
    let (mut found, mut children) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for process in table.iter().filter(|process| process.pid != getpid()) {
        if known.contains(&process.identity())
            || (leader.is_some() && (Some(process.pid) == leader || process.group == leader))
            || (mark.is_some() && process.variable(MARK) == mark)
        {
            found.push(process.clone());
        } else {
            let siblings = children.entry(process.parent).or_default();
            siblings.push(process.clone());
        }
    }
    let mut visited = 0;
    while let Some(parent) = found.get(visited).map(|process| process.pid) {
        found.extend(children.remove(&Some(parent)).unwrap_or_default());
        visited += 1;
    }
    found.retain(|process| !process.is_zombie);
    found
}

/// The command's own process, if it is still there.
fn leader(folder: &Folder) -> Option<Pid> {
    let recorded = folder.read_process()?;
    let id = id_in(&recorded)?;
    (identity(id)? == recorded).then(|| Pid::from_raw(id.try_into().ok()?))?
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_only_shares_the_recorded_id_is_no_stray() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().to_owned());
        let mut sleep = std::process::Command::new("sleep");
        let mut child = sleep.arg("600").spawn().unwrap();
        let current = identity(child.id()).unwrap();
        let [id, started, boot] = *current.split(' ').collect::<Vec<_>>() else {
            panic!("{current}");
        };

        let found = [
            format!("{id} {started}1 {boot}"),
            format!("{id} {started} another-boot"),
            current.clone(),
        ]
        .map(|recorded| {
            fs::write(folder.0.join("process"), recorded).unwrap();
            ids(&folder)
        });
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(found, [vec![], vec![], vec![child.id()]]);
    }
}
