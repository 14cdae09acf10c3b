//! The process that a command starts, which leads its group.

use std::io;
use std::process::Child;

use async_io::Async;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::exit::Ending;
use super::{subreaper, table};

/// There may be thousands of these threads, under a limit on address space.
const REAPER_STACK_BYTES: usize = 64 << 10;

/// A child that is reaped only when this is dropped.
///
/// Until then the kernel cannot give its id to another process or group, so both are safe to
/// signal, even after it has exited.
#[derive(Debug)]
pub(super) struct Leader {
    pid: Pid,
    child: Option<Child>,
}

impl Leader {
    pub(super) fn new(child: Child) -> Self {
        Self {
            pid: Pid::from_child(&child),
            child: Some(child),
        }
    }

    pub(super) fn pid(&self) -> Pid {
        self.pid
    }

    pub(super) async fn ending(&self) -> io::Result<Ending> {
        let pid = self.pid;
        let pidfd = table::pidfd(pid).and_then(|pidfd| Async::new(pidfd).ok());
        loop {
            if let Some(ending) = peek(pid, WaitIdOptions::NOHANG)? {
                return Ok(ending);
            }
            match &pidfd {
                Some(pidfd) => pidfd.readable().await?,
                None => _ = blocking::unblock(move || peek(pid, WaitIdOptions::empty())).await?,
            }
        }
    }
}

fn peek(pid: Pid, options: WaitIdOptions) -> io::Result<Option<Ending>> {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = retry_on_intr(|| waitid(WaitId::Pid(pid), options))?;
    Ok(status.and_then(|status| {
        let signal = status.terminating_signal().map(Ending::Signal);
        status.exit_status().map(Ending::Code).or(signal)
    }))
}

impl Drop for Leader {
    fn drop(&mut self) {
        let (pid, Some(mut child)) = (self.pid, self.child.take()) else {
            return;
        };
        if !matches!(child.try_wait(), Ok(None)) {
            return subreaper::forget(pid);
        }
        // A released process may run for days, which is too long to hold a thread of the pool.
        // Without a thread it stays a zombie, and there is nobody to tell.
        let _ = std::thread::Builder::new()
            .name("stepclock-reap".into())
            .stack_size(REAPER_STACK_BYTES)
            .spawn(move || {
                let _ = child.wait();
                subreaper::forget(pid);
            });
    }
}
