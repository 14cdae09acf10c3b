//! Lending the terminal to a command, as a shell does to a job.

use std::fs::File;
use std::io;
use std::sync::Arc;

use nix::sys::signal::{self as thread_signal, SigSet, SigmaskHow};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, getpgrp, kill_current_process_group, kill_process_group,
    test_kill_process_group, waitid,
};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp};

/// This process's controlling terminal, before it is lent.
pub(super) struct Terminal {
    device: File,
    /// A command that is killed at a password prompt leaves the echo off.
    modes: Option<Termios>,
}

/// The terminal in the hands of a process group. Dropping this takes it back.
pub(super) struct Loan(Arc<Job>);

struct Job {
    terminal: Terminal,
    group: Pid,
}

impl Terminal {
    pub(super) fn open() -> Option<Self> {
        let device = File::open("/dev/tty").ok()?;
        // In the background, the modes are those of whoever is in front.
        let modes = tcgetattr(&device)
            .ok()
            .filter(|_| tcgetpgrp(&device) == Ok(getpgrp()));
        Some(Self { device, modes })
    }

    pub(super) fn lend(self, group: Pid) -> io::Result<Loan> {
        let loan = Loan(Arc::new(Job {
            terminal: self,
            group,
        }));
        loan.0.resume();
        let job = Arc::clone(&loan.0);
        // Only a blocking wait reports that a child was suspended.
        std::thread::Builder::new()
            .name("stepclock-job".into())
            .spawn(move || job.follow())?;
        Ok(loan)
    }
}

// Errors are ignored throughout: they mean that the terminal or the job has gone.
impl Job {
    fn holder(&self) -> Option<Pid> {
        tcgetpgrp(&self.terminal.device).ok()
    }

    /// Continues the job, in the foreground if that is ours to give.
    fn resume(&self) {
        if self.holder() == Some(getpgrp()) {
            let _ = tcsetpgrp(&self.terminal.device, self.group);
        }
        let _ = kill_process_group(self.group, Signal::CONT);
    }

    /// Passes each suspension of the job on to our own shell, until the job exits.
    fn follow(&self) {
        while let Some(signal) = self.next_suspension() {
            if signal == Signal::TSTP.as_raw() {
                self.take_back(None);
                suspend_own_group();
                self.resume();
            } else if [Signal::TTIN.as_raw(), Signal::TTOU.as_raw()].contains(&signal) {
                // From the background, this call suspends us until we are brought to the front.
                let hand_over = || tcsetpgrp(&self.terminal.device, self.group);
                if self.holder() == Some(self.group) || retry_on_intr(hand_over).is_ok() {
                    self.resume();
                }
            }
        }
    }

    fn next_suspension(&self) -> Option<i32> {
        let wait = |options| retry_on_intr(|| waitid(WaitId::Pid(self.group), options));
        // The exit is only looked at: it belongs to the owner of the process.
        let look = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let signal = wait(look).ok()??.stopping_signal()?;
        wait(WaitIdOptions::STOPPED | WaitIdOptions::NOHANG).ok()?;
        Some(signal)
    }

    fn take_back(&self, modes: Option<&Termios>) {
        // A command that does job control itself may have passed it to a group that has ended.
        let is_lent = self.holder().is_some_and(|holder| {
            holder == self.group || test_kill_process_group(holder) == Err(Errno::SRCH)
        });
        if is_lent {
            while_blocking(thread_signal::SIGTTOU, || {
                let _ = tcsetpgrp(&self.terminal.device, getpgrp());
                if let Some(modes) = modes {
                    let _ = tcsetattr(&self.terminal.device, OptionalActions::Now, modes);
                }
            });
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.0.take_back(self.0.terminal.modes.as_ref());
    }
}

/// Does what Ctrl-Z would have done had we kept the terminal, and returns once we are continued.
fn suspend_own_group() {
    // The group's signal may be taken by another thread while this one runs on. The one raised
    // here is taken when it is unblocked, unless a continue has discarded it by then.
    while_blocking(thread_signal::SIGTSTP, || {
        let _ = thread_signal::raise(thread_signal::SIGTSTP);
        let _ = kill_current_process_group(Signal::TSTP);
    });
}

fn while_blocking(signal: thread_signal::Signal, act: impl FnOnce()) {
    if let Ok(before) = SigSet::from(signal).thread_swap_mask(SigmaskHow::SIG_BLOCK) {
        act();
        let _ = before.thread_set_mask();
    }
}
