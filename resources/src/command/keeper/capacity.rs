//! How many commands can run at once within the limits on descriptors, processes and memory.

use std::fs;
use std::path::Path;

use rustix::process::{Resource, getrlimit};
use stepclock::{Cx, Permit, Semaphore};

/// The descriptors and the processes that are left for the rest of this program.
const RESERVE: u64 = 64;

/// A keeper's threads and the one that reaps it, a shell, and the shell's children.
const TASKS_PER_COMMAND: u64 = 7;

const BYTES_PER_COMMAND: u64 = 4 << 20;

/// Each keeper that is being started takes about eight descriptors.
const MAX_STARTING: u64 = 64;

/// Each keeper that may be reused takes one more descriptor.
const MAX_REUSED: u64 = 16;

#[derive(Debug)]
pub(super) struct Capacity {
    running: Semaphore,
    starting: Semaphore,
    reused: Semaphore,
    /// What a command that waits for its turn says.
    note: String,
}

impl Capacity {
    pub(super) fn of_this_process() -> Self {
        let soft = |resource| getrlimit(resource).current;
        let descriptors = soft(Resource::Nofile).unwrap_or(u32::MAX.into());
        let tasks = soft(Resource::Nproc).into_iter().chain(cgroup("pids.max"));
        let by_descriptors = descriptors.saturating_sub(RESERVE + descriptors / 8);
        let by_tasks = tasks.map(|most| most.saturating_sub(RESERVE) / TASKS_PER_COMMAND);
        let by_memory = cgroup("memory.max").map(|most| most / BYTES_PER_COMMAND);

        let mut tightest = (by_descriptors, "open files");
        for other in by_tasks.map(|count| (count, "processes")) {
            tightest = tightest.min(other);
        }
        if let Some(count) = by_memory {
            tightest = tightest.min((count, "memory"));
        }
        let (count, limit) = tightest;
        let count = count.max(1);
        let permits = |count: u64| Semaphore::new(count.try_into().unwrap_or(usize::MAX));
        let starting = (descriptors / 64).clamp(1, MAX_STARTING).min(count);
        Self {
            running: permits(count),
            starting: permits(starting),
            reused: permits(starting.min(MAX_REUSED)),
            note: format!("waiting its turn: the limit on {limit} allows {count} commands at once"),
        }
    }

    /// It is held until the command has ended.
    pub(super) async fn turn_to_run(&self, cx: &Cx) -> stepclock::Result<Permit> {
        if let Some(permit) = self.running.try_acquire() {
            return Ok(permit);
        }
        cx.note(self.note.clone());
        let permit = self.running.acquire(cx).await;
        cx.note("");
        permit
    }

    /// It is held until the command has begun.
    pub(super) async fn turn_to_start(&self, cx: &Cx) -> stepclock::Result<Permit> {
        self.starting.acquire(cx).await
    }

    /// It is held for as long as a keeper may be given another job.
    pub(super) fn place_for_reuse(&self) -> Option<Permit> {
        self.reused.try_acquire()
    }
}

/// The lowest value of a limit in this process's control group and those above it.
fn cgroup(limit: &str) -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let read = |group: &Path| {
        let file = Path::new("/sys/fs/cgroup").join(group).join(limit);
        fs::read_to_string(file).ok()?.trim().parse().ok()
    };
    Path::new(own).ancestors().filter_map(read).min()
}
