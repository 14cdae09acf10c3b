//! What a task waits for.

use std::fmt;

/// What a task waits for. Where it waits for several things at once, this is one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activity {
    /// A future that is no yield point, and so cannot see an interrupt.
    Foreign,
    /// Nothing: it is being polled, and is most likely taking this snapshot.
    Running,
    /// The next step. It has yielded, or has not started.
    Ready,
    /// A [`tick`](crate::Cx::tick).
    Ticking,
    /// A [`sleep`](crate::Cx::sleep).
    Sleeping,
    /// Another task, in [`wait`](crate::Cx::wait).
    Waiting,
    /// The real world, in [`io`](crate::Cx::io).
    Io,
    /// Its subtasks, or the members of its group.
    Children,
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Foreign => "awaiting a future that is no yield point",
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Ticking => "ticking",
            Self::Sleeping => "sleeping",
            Self::Waiting => "waiting",
            Self::Io => "in I/O",
            Self::Children => "waiting for its tasks",
        })
    }
}
