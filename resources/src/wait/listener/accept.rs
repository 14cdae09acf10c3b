//! Accepting connections, and choosing which to close when there are too many.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use futures_lite::future::zip;
use rustix::io::Errno;
use stepclock::{Cx, GroupHandle, Instant, Interrupt, OnFailure, TaskGroup, TaskId};

use super::Listener;
use super::connection::Connection;
use crate::sync::lock;
use crate::wait::Inbox;

/// Before accepting again, after an error or with no connection that may be closed.
const PAUSE: Duration = Duration::from_millis(10);

/// How long fewer connections are kept after the process ran out of file descriptors.
const SHORTAGE: Duration = Duration::from_secs(10);

type Members<'a> = GroupHandle<'a, (), Interrupt>;

pub(super) async fn serve(cx: &Cx, listener: &Listener, inbox: &impl Inbox) -> Interrupt {
    let roster = Roster::default();
    let mut group = TaskGroup::new()
        .on_failure(OnFailure::Continue)
        .forget_submitted();
    let accepting = accept(cx, listener, inbox, &roster, group.handle());
    let (Err(interrupt), _) = zip(accepting, group.run(cx)).await;
    interrupt
}

async fn accept<'a>(
    cx: &'a Cx,
    listener: &'a Listener,
    inbox: &'a impl Inbox,
    roster: &'a Roster,
    members: Members<'a>,
) -> stepclock::Result<Infallible> {
    let mut shortage: Option<(usize, Instant)> = None;
    loop {
        match cx.io(listener.socket.accept()).await? {
            Ok((socket, peer)) => {
                let limit = match shortage {
                    Some((limit, until)) if cx.now() < until => limit,
                    _ => listener.max_connections.get(),
                };
                close_down_to(cx, limit - 1, roster, &members).await?;

                // A TLS answer is several small writes, which must not wait for each other.
                let _ = socket.get_ref().set_nodelay(true);
                let activity = roster.join();
                let number = activity.number;
                let connection = Connection {
                    cx,
                    listener,
                    inbox,
                    socket,
                    peer,
                    activity,
                };
                // How it ends is nobody's concern, and the group would remember an error.
                let member = async move { connection.run().await.or(Ok(())) };
                if let Ok(token) = members.submit("connection", member) {
                    roster.update(number, |entry| entry.member = Some(token.id()));
                }
            }
            Err(error) if is_out_of_descriptors(&error) => {
                // The rest of the process needs descriptors too, so some are given back.
                let open = roster.lock().open.len();
                let limit = open - open.div_ceil(8);
                shortage = Some((limit.max(1), cx.now() + SHORTAGE));
                close_down_to(cx, limit, roster, &members).await?;
                cx.sleep(PAUSE).await?;
            }
            // The others concern one client, such as one that left while it was in the queue.
            Err(_) => cx.sleep(PAUSE).await?,
        }
    }
}

async fn close_down_to(
    cx: &Cx,
    limit: usize,
    roster: &Roster,
    members: &Members<'_>,
) -> stepclock::Result<()> {
    while roster.lock().open.len() > limit {
        match roster.remove_quietest() {
            Some(member) => members.cancel(member),
            None => cx.sleep(PAUSE).await?,
        }
    }
    Ok(())
}

fn is_out_of_descriptors(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::MFILE)
}

/// What a connection is doing, from the most to the least expendable.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Phase {
    /// No request with a good token is under way.
    Idle,
    /// It has shown a good token, and is sending the body.
    Sending,
    /// Its signal is being stored. It is never closed to make room.
    Storing,
}

/// The open connections.
#[derive(Default)]
struct Roster(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    open: HashMap<u64, Entry>,
    /// Counts every arrival and change of phase, and so puts them in order.
    events: u64,
}

struct Entry {
    phase: Phase,
    since: u64,
    member: Option<TaskId>,
}

impl Roster {
    fn join(&self) -> Activity<'_> {
        let mut entries = self.lock();
        entries.events += 1;
        let number = entries.events;
        let entry = Entry {
            phase: Phase::Idle,
            since: number,
            member: None,
        };
        entries.open.insert(number, entry);
        Activity {
            roster: self,
            number,
        }
    }

    fn update(&self, number: u64, change: impl FnOnce(&mut Entry)) {
        let Entries { open, events } = &mut *self.lock();
        if let Some(entry) = open.get_mut(&number) {
            *events += 1;
            entry.since = *events;
            change(entry);
        }
    }

    fn remove_quietest(&self) -> Option<TaskId> {
        let open = &mut self.lock().open;
        let (&number, _) = open
            .iter()
            .filter(|(_, entry)| entry.phase != Phase::Storing)
            .min_by_key(|(_, entry)| (entry.phase, entry.since))?;
        open.remove(&number)?.member
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        lock(&self.0)
    }
}

/// A connection's line in the roster, which goes when this is dropped.
pub(super) struct Activity<'a> {
    roster: &'a Roster,
    number: u64,
}

impl Activity<'_> {
    pub(super) fn enter(&self, phase: Phase) {
        self.roster.update(self.number, |entry| entry.phase = phase);
    }
}

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        self.roster.lock().open.remove(&self.number);
    }
}
