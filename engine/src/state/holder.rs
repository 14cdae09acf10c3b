//! Who is running a stack. The serde form is part of the stored format.

use std::fmt;
use std::time::SystemTime;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize, Serializer};
use stepclock::Cx;
use stepclock_resources::text::printable;

use super::instance::is_default;
use crate::state::Timestamp;

/// The process that is running a stack.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Holder {
    host: String,
    pid: u32,
    pub(crate) since: Timestamp,
    #[serde(default)]
    pub(crate) role: Role,
    /// A holder that began with format 1 would run a request without its
    /// [`ChangeOptions`](super::ChangeOptions), and cannot read a `stop` or a `start`.
    #[serde(default, rename = "limits_changes", skip_serializing_if = "is_default")]
    pub(crate) knows_format_2: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    #[default]
    OneShot,
    Supervisor,
    Worker,
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

impl Holder {
    pub(crate) fn this_process(cx: &Cx, role: Role) -> Self {
        Self {
            host: host_name(),
            pid: std::process::id(),
            since: Timestamp::now(cx),
            role,
            knows_format_2: true,
        }
    }

    /// Whether it takes requests from others.
    pub(crate) fn stays(&self) -> bool {
        self.role != Role::OneShot
    }

    /// Whether it is of this machine, and not to be found. It may yet live in a container.
    pub(crate) fn seems_dead(&self) -> bool {
        let pid = self.pid.try_into().ok().and_then(Pid::from_raw);
        self.host == host_name()
            && pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
    }

    /// Whether it is one of the workers of a shared database.
    pub fn is_worker(&self) -> bool {
        self.role == Role::Worker
    }

    /// The name of its machine.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Its process id there.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// When it took the stack.
    pub fn since(&self) -> SystemTime {
        self.since.time()
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (host, pid, since) = (printable(&self.host), self.pid, self.since);
        let what = if self.is_worker() {
            "worker"
        } else {
            "process"
        };
        write!(f, "{what} {pid} on {host} since {since}")
    }
}

/// The form that reports have.
pub(crate) fn shown_holder<S: Serializer>(
    holder: &Option<Holder>,
    to: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        host: &'a str,
        pid: u32,
        #[serde(serialize_with = "Timestamp::as_text")]
        since: Timestamp,
    }
    let shown = holder.as_ref().map(|holder| Shown {
        host: holder.host(),
        pid: holder.pid(),
        since: holder.since,
    });
    shown.serialize(to)
}
