//! The processes of a command whose keeper is dead.
//!
//! They are known by a mark in their environment, which is there from their first instant. A
//! program can clear that, so the command's own process is known by its identity as well.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use blocking::unblock;
use rustix::process::{Signal, getpid};
use stepclock::Cx;

use super::folder::Folder;
use super::{identity, script};
use crate::command::process::{KILL_TIMEOUT, until_gone};
use crate::command::table::{self, Entry};
use crate::command::{STOP_TIMEOUT, Survivors, shortage};

pub(super) const MARK: &str = "STEPCLOCK_RUN";

/// What the processes of one run are known by. The default matches none.
#[derive(Clone, Default)]
struct Trace {
    mark: Option<String>,
    /// The identity of the command's own process.
    leader: Option<String>,
}

impl Trace {
    /// A copy of a run's folder has no processes: they are the original's.
    fn of(folder: &Folder) -> io::Result<Self> {
        let leader = folder.read_process()?;
        let mark = match folder.read_claim()? {
            Some(claim) if claim.is_copy(&folder.0) => return Ok(Self::default()),
            Some(claim) => Some(claim.mark),
            None => {
                let path = fs::canonicalize(&folder.0).ok();
                let mark = path.map(|path| path.to_string_lossy().into_owned());
                let running = leader.as_deref().and_then(identity::find);
                if running.is_some_and(|it| has_another_owner(&it, mark.as_deref())) {
                    return Ok(Self::default());
                }
                mark
            }
        };
        Ok(Self { mark, leader })
    }
}

/// For the run of an earlier version, whose claim says nothing. A keeper leads its session.
fn has_another_owner(leader: &Entry, own_mark: Option<&str>) -> bool {
    let is_anothers = |mark: String| Some(&*mark) != own_mark && Path::new(&mark).exists();
    leader.parent == leader.session || leader.variable(MARK).is_some_and(is_anothers)
}

pub(super) fn ids(folder: &Folder) -> io::Result<Vec<u32>> {
    Ok(find(&Trace::of(folder)?, &[])
        .iter()
        .map(Entry::id)
        .collect())
}

/// Removes what a keeper would have, had it not been killed. A script may hold secrets.
fn remove_litter(folder: &Folder) -> io::Result<()> {
    folder.remove_lock();
    let claim = folder.read_claim()?.filter(|it| !it.is_copy(&folder.0));
    let shared = claim.map(|claim| claim.shared_script);
    for script in shared.into_iter().chain([folder.0.join(script::NAME)]) {
        // Mostly there is none.
        let _ = fs::remove_file(script);
    }
    Ok(())
}

/// Sends `TERM`, and `KILL` if that does not do.
pub(super) async fn stop(cx: &Cx, folder: &Folder) -> io::Result<()> {
    let owned = folder.clone();
    let read = move || remove_litter(&owned).and_then(|()| Trace::of(&owned));
    let trace = shortage::unblock(cx, read).await??;
    let mut strays = Vec::new();
    let rounds: [(_, Duration); 2] = [(Signal::TERM, STOP_TIMEOUT), (Signal::KILL, KILL_TIMEOUT)];
    for (signal, patience) in rounds {
        match cx
            .timeout(patience, end(cx, &trace, signal, &mut strays))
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
    trace: &Trace,
    signal: Signal,
    strays: &mut Vec<Entry>,
) -> stepclock::Result<()> {
    loop {
        let trace = trace.clone();
        let known = strays.clone();
        let round = unblock(move || {
            let found = find(&trace, &known);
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
fn find(trace: &Trace, known: &[Entry]) -> Vec<Entry> {
    let table = table::scan();
    let leader = trace.leader.as_deref().and_then(identity::find);
    let leader = leader.map(|process| process.pid);
    let known: HashSet<_> = known.iter().map(Entry::identity).collect();
    let (mut found, mut children) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for process in table.iter().filter(|process| process.pid != getpid()) {
        if known.contains(&process.identity())
            || (leader.is_some() && (Some(process.pid) == leader || process.group == leader))
            || (trace.mark.is_some() && process.variable(MARK) == trace.mark)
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_only_shares_the_recorded_id_is_no_stray() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder(scratch.path().to_owned());
        let mut sleep = std::process::Command::new("sleep");
        let mut child = sleep.arg("600").spawn().unwrap();
        let current = identity::of(child.id()).unwrap();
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
            ids(&folder).unwrap()
        });
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(found, [vec![], vec![], vec![child.id()]]);
    }
}
