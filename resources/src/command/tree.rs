//! Finding and signalling everything that a command started.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process_group};

use super::leader::Leader;
use super::subreaper;
use super::table::{self, Entry};
use crate::sync::lock;

/// How often `kill` looks again for processes that were forked while it was at work.
const KILL_ROUNDS: usize = 16;

/// A leader, its process group, the orphans it is known to have left, and all their descendants.
#[derive(Debug)]
pub(super) struct Tree {
    pub(super) leader: Leader,
    /// Everyone found so far. The first signal ends parents, and the trail with them.
    known: Mutex<HashSet<(Pid, u64)>>,
}

impl Tree {
    pub(super) fn new(leader: Leader) -> Self {
        Self {
            leader,
            known: Mutex::default(),
        }
    }

    /// Sends `signal` to each running member once, and returns them.
    ///
    /// Once matters: many programs take a second signal as the order to skip their clean-up.
    pub(super) fn signal(&self, signal: Signal) -> Vec<Entry> {
        let members = self.running();
        let group = self.leader.pid();
        // A suspended process acts on a signal only once it runs again.
        for signal in [signal, Signal::CONT] {
            // Whoever refuses is found again, as a survivor.
            let _ = kill_process_group(group, signal);
            for member in members.iter().filter(|member| member.group != Some(group)) {
                member.signal(signal);
            }
        }
        members
    }

    /// Sends `KILL` until no new member turns up, and returns those that have yet to go.
    pub(super) fn kill(&self) -> Vec<Entry> {
        let mut killed = HashSet::new();
        let mut members = Vec::new();
        for _ in 0..KILL_ROUNDS {
            members = self.signal(Signal::KILL);
            let before = killed.len();
            killed.extend(members.iter().map(Entry::identity));
            if killed.len() == before {
                break;
            }
        }
        members
    }

    pub(super) fn kill_group(&self) {
        // An error means that nobody is left in it.
        let _ = kill_process_group(self.leader.pid(), Signal::KILL);
    }

    pub(super) fn running(&self) -> Vec<Entry> {
        let table = table::scan();
        let leader = self.leader.pid();
        let mut pending = subreaper::claim(leader, &table);
        let mut known = lock(&self.known);
        let mut children: HashMap<_, Vec<_>> = HashMap::new();
        for entry in table.iter() {
            if entry.pid == leader
                || entry.group == Some(leader)
                || known.contains(&entry.identity())
            {
                pending.push(entry);
            } else {
                children.entry(entry.parent).or_default().push(entry);
            }
        }

        known.clear();
        let mut running = Vec::new();
        while let Some(member) = pending.pop() {
            if known.insert(member.identity()) && !member.is_zombie {
                running.push(member.clone());
            }
            pending.extend(children.remove(&Some(member.pid)).unwrap_or_default());
        }
        subreaper::reap(&table);
        running
    }
}
