//! What handles tell a running group, from any thread.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::id::GroupId;
use super::slot::Slot;
use super::wakes::WakeList;
use super::{Outcome, TaskId};
use crate::sync::Monitor;
use crate::text::Text;

pub(super) struct Mailbox<'a, T, E> {
    pub(super) group: GroupId,
    pub(super) inbox: Monitor<Inbox<'a, T, E>>,
    /// Changed only under the inbox's lock.
    has_mail: AtomicBool,
    pub(super) wakes: Arc<WakeList>,
}

pub(super) struct Inbox<'a, T, E> {
    pub(super) commands: Vec<Command<'a, T, E>>,
    pub(super) handles: usize,
    pub(super) submitted: u64,
    pub(super) is_closed: bool,
    pub(super) is_paused: bool,
    /// No member was running, and none could start, when the group last looked.
    was_idle: bool,
    has_ended: bool,
}

pub(super) enum Command<'a, T, E> {
    Admit(TaskId, NewMember<'a, T, E>),
    Cancel(TaskId),
    Drain,
}

/// A submitted task on its way to the group.
pub(super) struct NewMember<'a, T, E> {
    pub(super) name: Text,
    pub(super) slot: Slot<'a, T, E>,
    pub(super) after: Vec<TaskId>,
    pub(super) notify: Notify<'a, T, E>,
}

/// Hands a member's outcome to its ticket.
pub(super) type Notify<'a, T, E> = Box<dyn FnOnce(&Outcome<T, E>) + Send + 'a>;

/// All that was in the inbox at one moment.
pub(super) struct Mail<'a, T, E> {
    pub(super) commands: Vec<Command<'a, T, E>>,
    /// No task will follow these.
    pub(super) is_last: bool,
    pub(super) is_paused: bool,
}

impl<'a, T, E> Mailbox<'a, T, E> {
    /// Changes the inbox, and has the group look at it.
    pub(super) fn post<R>(&self, change: impl FnOnce(&mut Inbox<'a, T, E>) -> R) -> R {
        let (result, is_first) = self.inbox.quietly(|inbox| {
            inbox.was_idle = false;
            (change(inbox), !self.has_mail.swap(true, SeqCst))
        });
        if is_first {
            self.wakes.wake_group();
        }
        result
    }

    /// Ends once the group has read all its mail and has nothing to run.
    pub(super) fn idle(&self) -> impl Future<Output = ()> {
        self.inbox
            .until(|inbox| (inbox.was_idle || inbox.has_ended).then_some(()))
    }
}

impl<'a, T, E> Inbox<'a, T, E> {
    /// Adds a command that means nothing once the group has ended.
    pub(super) fn push(&mut self, command: Command<'a, T, E>) {
        if !self.has_ended {
            self.commands.push(command);
        }
    }
}

/// The group's end of its mailbox.
pub(super) struct Port<'a, T, E> {
    mailbox: Arc<Mailbox<'a, T, E>>,
    has_said_idle: bool,
}

impl<'a, T, E> Port<'a, T, E> {
    pub(super) fn new(group: GroupId) -> Self {
        let inbox = Monitor::new(Inbox {
            commands: Vec::new(),
            handles: 0,
            submitted: 0,
            is_closed: false,
            is_paused: false,
            was_idle: false,
            has_ended: false,
        });
        let mailbox = Arc::new(Mailbox {
            group,
            inbox,
            has_mail: AtomicBool::new(true),
            wakes: Arc::default(),
        });
        Self {
            mailbox,
            has_said_idle: false,
        }
    }

    pub(super) fn mailbox(&self) -> &Arc<Mailbox<'a, T, E>> {
        &self.mailbox
    }

    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.mailbox.has_mail.load(SeqCst)
    }

    pub(super) fn collect(&mut self) -> Mail<'a, T, E> {
        self.has_said_idle = false;
        self.mailbox.inbox.quietly(|inbox| {
            self.mailbox.has_mail.store(false, SeqCst);
            let mut commands = mem::take(&mut inbox.commands);
            if inbox.is_paused && inbox.handles == 0 {
                // Nobody is left to resume it.
                commands.push(Command::Drain);
            }
            Mail {
                commands,
                is_last: inbox.is_closed || inbox.handles == 0,
                is_paused: inbox.is_paused,
            }
        })
    }

    /// Refuses further tasks. The group must collect once more in this poll: nothing wakes it.
    pub(super) fn close(&self) {
        self.mailbox.inbox.quietly(|inbox| {
            inbox.is_closed = true;
            self.mailbox.has_mail.store(true, SeqCst);
        });
    }

    pub(super) fn say_idle(&mut self) {
        if !mem::replace(&mut self.has_said_idle, true) {
            let mailbox = &self.mailbox;
            mailbox
                .inbox
                .update(|inbox| inbox.was_idle = !self.has_mail());
        }
    }
}

impl<T, E> Drop for Port<'_, T, E> {
    fn drop(&mut self) {
        // These may hold handles, which would keep the mailbox alive, and which lock it to leave.
        let unread = self.mailbox.inbox.update(|inbox| {
            (inbox.is_closed, inbox.has_ended) = (true, true);
            mem::take(&mut inbox.commands)
        });
        drop(unread);
    }
}
