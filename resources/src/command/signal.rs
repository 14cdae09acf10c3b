//! The signals that a command can be sent.

use std::fmt;

use rustix::process::Signal;

/// A signal that can be sent to a process.
///
/// ```
/// use stepclock_resources::command::UnixSignal;
///
/// assert_eq!(UnixSignal::from_name("sighup"), Some(UnixSignal::HUP));
/// assert_eq!(UnixSignal::HUP.to_string(), "SIGHUP");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnixSignal(pub(super) Signal);

impl UnixSignal {
    /// Hang up; many daemons reload on it.
    pub const HUP: Self = Self(Signal::HUP);
    /// Interrupt, as Ctrl-C does.
    pub const INT: Self = Self(Signal::INT);
    /// Quit.
    pub const QUIT: Self = Self(Signal::QUIT);
    /// Terminate.
    pub const TERM: Self = Self(Signal::TERM);
    /// Kill; it cannot be caught.
    pub const KILL: Self = Self(Signal::KILL);

    /// Finds any signal by a name such as `USR1` or `SIGUSR1`, in either letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.to_ascii_uppercase();
        let name = format!("SIG{}", name.strip_prefix("SIG").unwrap_or(&name));
        let signal: nix::sys::signal::Signal = name.parse().ok()?;
        Signal::from_named_raw(signal as i32).map(Self)
    }
}

impl fmt::Display for UnixSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name_of(self.0.as_raw()))
    }
}

/// Names a signal number. Real-time signals have no name.
pub(crate) fn name_of(number: i32) -> String {
    match nix::sys::signal::Signal::try_from(number) {
        Ok(signal) => signal.to_string(),
        Err(_) => format!("signal {number}"),
    }
}
