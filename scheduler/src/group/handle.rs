//! Steering a group while it runs.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::mailbox::{Command, Mailbox, NewMember};
use super::slot::{self, Slot, State};
use super::ticket::OutcomeSender;
use super::{Outcome, TaskId, Ticket};
use crate::text::Text;
use crate::{Cx, Interrupt, Result};

/// Submits work to a [`TaskGroup`](crate::TaskGroup), and pauses, drains or cancels it.
///
/// No method blocks, and all work from any thread, before the group runs too. The group ends when
/// it is idle and no handle is left.
///
/// ```
/// use stepclock::{FakeClock, Outcome, TaskGroup, TaskRunner};
///
/// let values = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     let mut group = TaskGroup::new();
///     let handle = group.handle();
///     group.add("planner", async move {
///         let first = handle.submit("first", async { Ok(1) })?;
///         let second = handle.task("second", async { Ok(2) }).after([first.id()]).submit()?;
///         assert_eq!(second.outcome(cx).await?, Outcome::Succeeded(()));
///         anyhow::Ok(0)
///     });
///     group.run(cx).await.into_result()
/// })
/// .run()?;
/// assert_eq!(values, [0, 1, 2]);
/// # anyhow::Ok(())
/// ```
pub struct GroupHandle<'a, T, E = Interrupt>(Arc<Mailbox<'a, T, E>>);

/// A task was submitted to a group that takes no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the group takes no more tasks: it has ended, or is ending")]
#[non_exhaustive]
pub struct GroupClosed;

impl<'a, T, E> GroupHandle<'a, T, E> {
    pub(super) fn new(mailbox: Arc<Mailbox<'a, T, E>>) -> Self {
        mailbox.inbox.quietly(|inbox| inbox.handles += 1);
        Self(mailbox)
    }

    /// Adds a member that depends on no other.
    ///
    /// # Errors
    ///
    /// If the group is closed, drained, interrupted, stopped by a failure, or has ended.
    pub fn submit(
        &self,
        name: impl Into<Cow<'static, str>>,
        future: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Result<Ticket, GroupClosed> {
        self.task(name, future).submit()
    }

    /// Prepares a member, to be given dependencies or a timeout and then submitted.
    pub fn task(
        &self,
        name: impl Into<Cow<'static, str>>,
        future: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Submission<'_, 'a, T, E> {
        Submission {
            mailbox: &self.0,
            name: name.into(),
            slot: Slot::new(State::Unstarted(slot::body(future))),
            after: Vec::new(),
        }
    }

    /// Cancels one member, or skips it if it has not started. Those that need it are skipped.
    ///
    /// This is no failure, so the other members run on.
    ///
    /// # Panics
    ///
    /// If `id` is from another group.
    #[track_caller]
    pub fn cancel(&self, id: TaskId) {
        self.0.group.assert_owns(id);
        self.0.post(|inbox| inbox.push(Command::Cancel(id)));
    }

    /// Starts nothing new until [`resume`](Self::resume). [`idle`](Self::idle) tells when the
    /// running members have ended.
    ///
    /// If the last handle is dropped while the group is paused, the group is
    /// [drained](Self::drain).
    pub fn pause(&self) {
        self.0.post(|inbox| inbox.is_paused = true);
    }

    /// Lets members start again.
    pub fn resume(&self) {
        self.0.post(|inbox| inbox.is_paused = false);
    }

    /// Waits until no member is running and none can start, or the group has ended.
    #[track_caller]
    pub fn idle(&self, cx: &Cx) -> impl Future<Output = Result<()>> {
        cx.wait(self.0.idle())
    }

    /// Takes no more tasks. The group ends once all its members have run, even if handles remain.
    pub fn close(&self) {
        self.0.post(|inbox| inbox.is_closed = true);
    }

    /// Takes no more tasks, and skips those that have not started. The running ones run on.
    pub fn drain(&self) {
        self.0.post(|inbox| {
            inbox.is_closed = true;
            inbox.push(Command::Drain);
        });
    }
}

impl<T, E> Clone for GroupHandle<'_, T, E> {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl<T, E> Drop for GroupHandle<'_, T, E> {
    fn drop(&mut self) {
        let left = self.0.inbox.quietly(|inbox| {
            inbox.handles -= 1;
            inbox.handles
        });
        if left == 0 {
            self.0.post(|_| {});
        }
    }
}

impl<T, E> fmt::Debug for GroupHandle<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupHandle").finish_non_exhaustive()
    }
}

/// A task that is being prepared for a running group. See [`GroupHandle::task`].
#[must_use = "the task is dropped unless it is submitted"]
pub struct Submission<'h, 'a, T, E> {
    mailbox: &'h Mailbox<'a, T, E>,
    name: Text,
    slot: Slot<'a, T, E>,
    after: Vec<TaskId>,
}

impl<'a, T, E> Submission<'_, 'a, T, E> {
    /// Makes the task wait for `dependencies`, which may have been added or submitted, and may have
    /// ended.
    ///
    /// # Panics
    ///
    /// If an id is from another group.
    #[track_caller]
    pub fn after(mut self, dependencies: impl IntoIterator<Item = TaskId>) -> Self {
        for id in dependencies {
            self.mailbox.group.assert_owns(id);
            self.after.push(id);
        }
        self
    }

    /// Interrupts the task this long after it starts. If it then returns an error, it counts as
    /// failed, not as cancelled.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.slot.scope().set_timeout(timeout.into());
        self
    }

    /// Sets how long its shields may go on after an interrupt, in place of the runner's grace.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.slot.scope().set_grace(grace.into());
        self
    }

    /// Submits it. The ticket tells how it ended, and the report has its value or its error.
    ///
    /// # Errors
    ///
    /// As for [`GroupHandle::submit`].
    pub fn submit(self) -> Result<Ticket, GroupClosed> {
        self.submit_with(|outcome| outcome.bare())
    }

    /// Submits the task. The ticket gives the result of calling `extract` on the task's outcome.
    /// `extract` can be `Outcome::clone`, for example.
    ///
    /// # Errors
    ///
    /// As for [`GroupHandle::submit`].
    pub fn submit_with<R: Send + 'a>(
        self,
        extract: impl FnOnce(&Outcome<T, E>) -> R + Send + 'a,
    ) -> Result<Ticket<R>, GroupClosed> {
        let sender = OutcomeSender::new();
        let outcome = sender.slot();
        let submission = NewMember {
            name: self.name,
            slot: self.slot,
            after: self.after,
            notify: Box::new(move |outcome| sender.fulfil(extract(outcome))),
        };
        // A refused task comes back, to be dropped outside the lock.
        let admitted = self.mailbox.post(|inbox| {
            let id = self.mailbox.group.submitted(inbox.submitted);
            let Some(id) = id.filter(|_| !inbox.is_closed) else {
                return Err(submission);
            };
            inbox.submitted += 1;
            inbox.commands.push(Command::Admit(id, submission));
            Ok(Ticket::new(id, outcome))
        });
        admitted.map_err(|_| GroupClosed)
    }
}

impl<T, E> fmt::Debug for Submission<'_, '_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Submission")
            .field("name", &self.name)
            .field("after", &self.after)
            .finish_non_exhaustive()
    }
}
