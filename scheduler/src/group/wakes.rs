//! Telling which member a wake is for, without a waker for each.
//!
//! The guarantee: after a member's waker is woken, that member is polled again, and sees all that
//! the waker did.
//!
//! - The group lends one spare waker to each member in turn. Its member index changes only while no
//!   clone of it exists. A member that leaves a clone behind keeps the waker for good.
//! - `listed` is set by the first wake, which puts the member on the list. The group clears it just
//!   before it polls the member, so a wake during the poll lists the member again.
//! - The group's own waker is woken when the list stops being empty, and only then.
//!
//! `tests/loom` checks this in every interleaving.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicU32, fence};
use crate::sync::{Mutex, lock};

/// The members that have been woken since their group last looked.
#[derive(Default)]
pub(super) struct WakeList {
    any: AtomicBool,
    state: Mutex<Woken>,
}

#[derive(Default)]
struct Woken {
    members: Vec<u32>,
    group: Option<Waker>,
}

impl WakeList {
    pub(super) fn wake_group(&self) {
        let group = lock(&self.state).group.clone();
        if let Some(group) = group {
            group.wake();
        }
    }

    fn push(&self, member: u32) {
        let mut state = lock(&self.state);
        let is_first = state.members.is_empty();
        state.members.push(member);
        self.any.store(true, Release);
        let group = is_first.then(|| state.group.clone()).flatten();
        drop(state);
        if let Some(group) = group {
            group.wake();
        }
    }
}

struct Signal {
    member: AtomicU32,
    /// The member is on the list, or is about to be polled.
    listed: AtomicBool,
    list: Arc<WakeList>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.listed.swap(true, AcqRel) {
            self.list.push(self.member.load(Relaxed));
        }
    }
}

pub(super) struct MemberWaker {
    signal: Arc<Signal>,
    waker: Waker,
}

impl MemberWaker {
    fn new(list: &Arc<WakeList>) -> Self {
        let signal = Arc::new(Signal {
            member: AtomicU32::new(0),
            listed: AtomicBool::new(false),
            list: list.clone(),
        });
        let waker = signal.clone().into();
        Self { signal, waker }
    }

    /// Swallows wakes until the next [`Self::arm`].
    pub(super) fn suppress(&self) {
        self.signal.listed.swap(true, AcqRel);
    }

    /// The waker for a poll that is about to begin.
    #[inline]
    pub(super) fn arm(&self) -> &Waker {
        if self.signal.listed.load(Relaxed) {
            self.signal.listed.swap(false, AcqRel);
        }
        &self.waker
    }
}

/// A group's side of its wakes. It lends one waker to each member in turn, and only a member that
/// clones it gets to keep it.
pub(super) struct Wakes {
    list: Arc<WakeList>,
    spare: MemberWaker,
    /// The same as the list's, to compare without a lock.
    group: Waker,
}

impl Wakes {
    pub(super) fn new(list: Arc<WakeList>) -> Self {
        Self {
            spare: MemberWaker::new(&list),
            list,
            group: Waker::noop().clone(),
        }
    }

    /// Adds the woken members to `due`. Later wakes go to `waker`.
    #[inline]
    pub(super) fn take_due(&mut self, waker: &Waker, due: &mut Vec<u32>) {
        if !self.group.will_wake(waker) {
            self.group = waker.clone();
            let replaced = lock(&self.list.state).group.replace(waker.clone());
            drop(replaced);
        }
        if self.list.any.load(Acquire) {
            let mut state = lock(&self.list.state);
            due.append(&mut state.members);
            self.list.any.store(false, Relaxed);
        }
    }

    #[inline]
    pub(super) fn lend(&self, member: u32) -> &MemberWaker {
        self.spare.signal.member.store(member, Relaxed);
        &self.spare
    }

    /// Takes the lent waker back. If a clone of it is about, gives it away instead.
    #[inline]
    pub(super) fn reclaim(&mut self) -> Option<MemberWaker> {
        // The spare holds two references itself: the signal, and the waker made from it.
        if Arc::strong_count(&self.spare.signal) > 2 {
            return Some(mem::replace(&mut self.spare, MemberWaker::new(&self.list)));
        }
        // Whichever thread dropped the last clone has also finished reading the member's index.
        fence(Acquire);
        None
    }
}

impl Drop for Wakes {
    /// A stray wake after the end must disturb nobody.
    fn drop(&mut self) {
        let group = lock(&self.list.state).group.take();
        drop(group);
    }
}
