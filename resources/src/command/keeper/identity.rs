//! Text that names one process for all time: ids are reused, and start times count from the boot.

use std::fs;

use rustix::process::Pid;

use crate::command::table::Entry;

pub(super) fn of(id: u32) -> Option<String> {
    of_entry(&read(id)?)
}

/// The process id in an identity.
pub(super) fn id_in(identity: &str) -> Option<u32> {
    identity.split(' ').next()?.parse().ok()
}

/// The process, if it is still there.
pub(super) fn find(identity: &str) -> Option<Entry> {
    read(id_in(identity)?).filter(|it| of_entry(it).as_deref() == Some(identity))
}

pub(super) fn read(id: u32) -> Option<Entry> {
    Entry::read(Pid::from_raw(id.try_into().ok()?)?)
}

fn of_entry(process: &Entry) -> Option<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(format!(
        "{} {} {}",
        process.pid,
        process.started,
        boot.trim()
    ))
}
