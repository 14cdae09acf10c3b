//! The system's process table, as `/proc` shows it.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::sync::lock;

/// One process. The kernel reuses ids, so only the id and the start time together name it.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) pid: Pid,
    pub(super) started: u64,
    pub(super) parent: Option<Pid>,
    pub(super) group: Option<Pid>,
    pub(super) session: Option<Pid>,
    pub(super) name: String,
    /// Whether it is running or reading from a disk, and not waiting for an event.
    #[cfg_attr(not(feature = "local"), expect(dead_code))]
    pub(super) is_busy: bool,
    pub(super) is_zombie: bool,
}

/// Lists every process that can be seen, or none where there is no Linux `/proc`.
///
/// Callers that queue up share a reading that began after they asked. Stopping many commands at
/// once would otherwise read every process once for each of them.
pub(super) fn scan() -> Arc<[Entry]> {
    static BEGUN: AtomicU64 = AtomicU64::new(0);
    static LATEST: Mutex<Option<Arc<[Entry]>>> = Mutex::new(None);

    let begun_before = BEGUN.load(SeqCst);
    let mut latest = lock(&LATEST);
    if BEGUN.load(SeqCst) == begun_before {
        *latest = None;
    }
    let table = latest.get_or_insert_with(|| {
        BEGUN.fetch_add(1, SeqCst);
        read_all().into()
    });
    Arc::clone(table)
}

fn read_all() -> Vec<Entry> {
    // The `/proc` of another pid namespace has numbers that mean other processes here.
    let is_ours = fs::read_link("/proc/self")
        .is_ok_and(|link| link.as_os_str() == getpid().to_string().as_str());
    let Some(folders) = fs::read_dir("/proc").ok().filter(|_| is_ours) else {
        return Vec::new();
    };
    folders
        .filter_map(|folder| Pid::from_raw(folder.ok()?.file_name().to_str()?.parse().ok()?))
        .filter_map(Entry::read)
        .collect()
}

/// Opens a descriptor that stays tied to one process, and is readable once that has exited.
#[cfg(target_os = "linux")]
pub(super) fn pidfd(pid: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn pidfd(_: Pid) -> Option<OwnedFd> {
    None
}

impl Entry {
    pub(super) fn read(pid: Pid) -> Option<Self> {
        // The kernel gives the whole line in one read, and the fields that are needed come first.
        let mut stat = [0; 1024];
        let mut file = File::open(format!("/proc/{pid}/stat")).ok()?;
        let length = file.read(&mut stat).ok()?;
        Self::parse(pid, &String::from_utf8_lossy(&stat[..length]))
    }

    fn parse(pid: Pid, stat: &str) -> Option<Self> {
        // The name is the process's own choice, and may hold spaces and parentheses.
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = fields.split_ascii_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3).copied();
        let pid_in = |number| Pid::from_raw(field(number)?.parse().ok().filter(|id| *id > 0)?);
        Some(Self {
            pid,
            started: field(22)?.parse().ok()?,
            parent: pid_in(4),
            group: pid_in(5),
            session: pid_in(6),
            name: name.to_owned(),
            is_busy: matches!(field(3)?, "R" | "D"),
            // A process whose main thread has exited shows as a zombie while other threads run.
            is_zombie: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
        })
    }

    pub(super) fn id(&self) -> u32 {
        self.pid.as_raw_pid().unsigned_abs()
    }

    pub(super) fn identity(&self) -> (Pid, u64) {
        (self.pid, self.started)
    }

    pub(super) fn is_running(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.started == self.started && !now.is_zombie)
    }

    /// Signals this very process, and not one that has since been given its id.
    ///
    /// A refusal is not reported here: the process is found again, as a survivor.
    pub(super) fn signal(&self, signal: Signal) {
        #[cfg(target_os = "linux")]
        if let Some(pidfd) = pidfd(self.pid) {
            if self.is_running() {
                let _ = rustix::process::pidfd_send_signal(pidfd, signal);
            }
            return;
        }
        if self.is_running() {
            let _ = kill_process(self.pid, signal);
        }
    }

    /// Reads a variable of the environment that the process started with.
    pub(super) fn variable(&self, name: &str) -> Option<String> {
        let environment = fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        let value = environment
            .split(|byte| *byte == 0)
            .find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(String::from_utf8_lossy(value).into_owned())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let stat = "9 (a) Z 1 1 (b) S 7 8 8 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0";
        let entry = Entry::parse(getpid(), stat).unwrap();
        assert_eq!(entry.name, "a) Z 1 1 (b");
        assert_eq!(
            (entry.parent, entry.group),
            (Pid::from_raw(7), Pid::from_raw(8))
        );
        assert_eq!((entry.started, entry.is_zombie), (4242, false));
    }

    #[test]
    fn a_recycled_id_is_not_signalled() {
        use std::os::unix::process::ExitStatusExt;

        let mut child = std::process::Command::new("sleep")
            .arg("600")
            .spawn()
            .unwrap();
        let current = Entry::read(Pid::from_child(&child)).unwrap();
        let earlier = Entry {
            started: current.started - 1,
            ..current.clone()
        };
        earlier.signal(Signal::KILL);
        current.signal(Signal::TERM);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
