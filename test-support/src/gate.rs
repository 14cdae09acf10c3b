//! A place where a command stops until the test lets it go on.

use std::fs::File;
use std::io::{Read, Write};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::sandbox::Sandbox;

/// The shell line that stops at the gate. It fails once the gate is dropped.
pub const PAUSE: &str = "{ echo $$ $PPID >arrivals; read _; } <gate";

/// Far longer than anything takes. Only a test that fails waits for it.
const PATIENCE_SECS: i64 = 120;

pub struct Gate {
    arrivals: File,
    gate: File,
}

/// A shell that is waiting at the gate, and its parent.
pub struct Arrival {
    pub command: Process,
    pub keeper: Process,
}

/// A process that a test has caused to start, held so that its id cannot mean another.
pub struct Process {
    pub id: Pid,
    descriptor: File,
}

impl Gate {
    pub fn new(sandbox: &Sandbox) -> Self {
        let [arrivals, gate] = ["arrivals", "gate"].map(|name| {
            let path = sandbox.path(name);
            mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0).unwrap();
            File::options().read(true).write(true).open(path).unwrap()
        });
        Self { arrivals, gate }
    }

    /// Waits for the next shell to reach the gate.
    pub fn arrival(&self) -> Arrival {
        assert!(is_ready(&self.arrivals, PATIENCE_SECS), "nothing arrived");
        let (mut line, mut byte) = (String::new(), [0]);
        while byte != *b"\n" {
            (&self.arrivals).read_exact(&mut byte).unwrap();
            line.push(byte[0].into());
        }
        let (command, keeper) = line.split_once(' ').unwrap();
        Arrival {
            command: Process::new(command),
            keeper: Process::new(keeper),
        }
    }

    /// Lets one shell through, now or when it comes.
    pub fn open(&self) {
        (&self.gate).write_all(b"\n").unwrap();
    }
}

impl Process {
    /// It must be known to be running.
    pub fn new(id: &str) -> Self {
        let id = Pid::from_raw(id.trim().parse().unwrap()).unwrap();
        let descriptor = pidfd_open(id, PidfdFlags::empty()).unwrap().into();
        Self { id, descriptor }
    }

    pub fn is_running(&self) -> bool {
        !is_ready(&self.descriptor, 0)
    }

    #[track_caller]
    pub fn await_end(&self) {
        let has_ended = is_ready(&self.descriptor, PATIENCE_SECS);
        assert!(has_ended, "process {} runs on", self.id);
    }

    pub fn signal(&self, signal: Signal) {
        pidfd_send_signal(&self.descriptor, signal).unwrap();
    }

    /// Sends a signal that will end it, and waits for that.
    #[track_caller]
    pub fn end_with(&self, signal: Signal) {
        self.signal(signal);
        self.await_end();
    }
}

fn is_ready(file: &File, tv_sec: i64) -> bool {
    let limit = Timespec { tv_sec, tv_nsec: 0 };
    let look = || poll(&mut [PollFd::new(file, PollFlags::IN)], Some(&limit));
    rustix::io::retry_on_intr(look).unwrap() == 1
}
