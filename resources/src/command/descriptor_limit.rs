//! The limit on open files: high for this process, and as it was for its children.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The soft limit that this process was started with, if it has been raised since.
static ORIGINAL: OnceLock<Option<u64>> = OnceLock::new();

/// Raises this process's soft limit on open files to the hard one. Returns the old limit if it was
/// lower.
///
/// Commands still get the old limit, since a program that uses `select` breaks above 1,024. Under a
/// [keeper](super::keeper) they have it from their first instant, and otherwise a moment later.
pub fn raise_descriptor_limit() -> Option<u64> {
    *ORIGINAL.get_or_init(|| {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        current.filter(|_| current != maximum && set(maximum))
    })
}

pub(super) fn original() -> Option<u64> {
    ORIGINAL.get().copied().flatten()
}

/// Sets this process's soft limit, and says whether the system allowed that.
pub(super) fn set(limit: Option<u64>) -> bool {
    setrlimit(Resource::Nofile, with_soft(limit)).is_ok()
}

/// Gives a child that has just been started the original limit.
#[cfg(target_os = "linux")]
pub(super) fn restore_for(child: rustix::process::Pid) {
    if let Some(limit) = original() {
        // It may have exited, or become another user's.
        let _ = rustix::process::prlimit(Some(child), Resource::Nofile, with_soft(Some(limit)));
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn restore_for(_: rustix::process::Pid) {}

fn with_soft(current: Option<u64>) -> Rlimit {
    Rlimit {
        current,
        maximum: getrlimit(Resource::Nofile).maximum,
    }
}
