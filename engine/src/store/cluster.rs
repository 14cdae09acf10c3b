//! What a database does beside storing, when several machines share it.

use std::collections::HashMap;
use std::time::Duration;

use super::{Answer, Cursor, Holder, Home};

/// As with a [`Backend`](super::Backend), a call that failed may still have taken effect.
pub(crate) trait Cluster: Send + Sync {
    /// This machine.
    fn home(&self) -> &Home;

    /// Begins a session, which lasts for `term` from each renewal.
    fn join(&self, term: Duration) -> Answer<'_, Ticket>;

    /// Renews all the leases of a session. None if it has been ended, and they with it.
    fn renew<'a>(&'a self, session: &'a str, term: Duration) -> Answer<'a, Option<Renewal>>;

    /// Ends the sessions that have expired, and counts them.
    fn reap(&self) -> Answer<'_, usize>;

    /// Ends a session, which frees its stacks.
    fn leave<'a>(&'a self, session: &'a str) -> Answer<'a, ()>;

    /// Leases stacks that are due, free, and at home on no other machine. Gives their fences.
    fn claim<'a>(
        &'a self,
        session: &'a str,
        me: &'a Holder,
        most: usize,
    ) -> Answer<'a, Vec<(String, i64)>>;

    /// Every stack that a session holds.
    fn leases<'a>(&'a self, session: &'a str) -> Answer<'a, Vec<Held>>;

    /// Every living holder, by stack.
    fn holders(&self) -> Answer<'_, HashMap<String, Holder>>;

    /// How full the handle with this token is, if there is one.
    fn fill<'a>(&'a self, token: &'a str) -> Answer<'a, Option<Fill>>;

    /// Hints of what is written from now on. Any may be lost.
    fn hints(&self) -> Answer<'_, Box<dyn Hints + '_>>;
}

pub(crate) trait Hints: Send {
    /// After an error there are no more.
    fn next(&mut self) -> Answer<'_, Hint>;
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hint {
    /// There may be a stack to claim.
    Work,
    /// This stack may have a new request, command or entry.
    Incoming(String),
}

pub(crate) struct Ticket {
    pub(crate) id: String,
    pub(crate) proof_of_life: Box<dyn Send + Sync>,
}

#[derive(Debug)]
pub(crate) struct Renewal {
    /// How long until another session expires, unless it is renewed. Zero if one has.
    pub(crate) next_expiry: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Held {
    pub(crate) stack: String,
    pub(crate) fence: i64,
    /// The cursor of a reader that has read all that came in for it.
    pub(crate) latest: Cursor,
    pub(crate) has_commands: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fill {
    pub(crate) is_open: bool,
    pub(crate) entries: usize,
    pub(crate) bytes: usize,
}
