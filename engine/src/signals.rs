//! How a signal gets from its sender to the mailbox of a handle.
//!
//! The [`listener`] stores it through the journal. The journal's writer reads it back, together with
//! those that other processes have stored, and hands it to the [`mailboxes`].

pub(crate) mod limits;
mod listener;
mod mailboxes;

pub(crate) use self::listener::SignalListener;
pub(crate) use self::mailboxes::Mailboxes;

/// The start of a handle's URL in a stack that has no listener. No such host can exist.
pub(crate) const NO_LISTENER: &str = "http://stepclock.invalid/v1/signal/";
