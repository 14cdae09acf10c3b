//! Where the members of a running group are kept, whether they were added or submitted.

use std::collections::BTreeMap;
use std::hint::black_box;

use super::agenda::Rows;
use super::id::GroupId;
use super::mailbox::Notify;
use super::slot::{self, Record, Slot, State};
use super::{SkipCause, TaskId};
use crate::kernel::{Branch, Names, Row, Shared};
use crate::text::Text;

/// An added member keeps its slot for good. A submitted one is a *guest*: it takes a slot after
/// theirs, and gives that up when it ends.
pub(super) struct Members<'c, 'a, T, E> {
    // First, so that futures are dropped before their branches report it.
    pub(super) slots: Vec<Slot<'a, T, E>>,
    /// By slot, counted from the first after the added members'.
    guests: Vec<Option<Guest<'c, 'a, T, E>>>,
    added: Branch<'c>,
    added_count: usize,
    group: GroupId,
    vacant: Vec<u32>,
    seats: BTreeMap<TaskId, u32>,
    /// The guests that have ended and are to be reported.
    departed: BTreeMap<TaskId, (Text, Record<T, E>)>,
    /// The guests that have ended without success, for those that depend on them later.
    setbacks: BTreeMap<TaskId, SkipCause>,
}

struct Guest<'c, 'a, T, E> {
    id: TaskId,
    branch: Branch<'c>,
    /// How many dependencies it still waits for.
    waiting: usize,
    notify: Notify<'a, T, E>,
}

/// A member's slot, and its place in the tree of tasks.
pub(super) struct Seat<'m, 'c, 'a, T, E> {
    pub(super) slot: &'m mut Slot<'a, T, E>,
    pub(super) branch: &'m Branch<'c>,
    pub(super) row: usize,
}

/// What is remembered of a submitted member once it has ended.
#[derive(Clone, Copy)]
pub(super) struct Keep {
    /// Its name and outcome, for the report.
    pub(super) record: bool,
    /// Why a member that is submitted later, and depends on it, has to be skipped.
    pub(super) skip_cause: bool,
}

/// Each member that is to be reported, in the order of their ids.
pub(super) struct Roll<T, E> {
    pub(super) names: Names,
    pub(super) records: Vec<Record<T, E>>,
    /// The ids of the last so many.
    pub(super) submitted: Vec<TaskId>,
}

impl<'c, 'a, T, E> Members<'c, 'a, T, E> {
    pub(super) fn new(
        shared: &'c Shared,
        group: GroupId,
        mut slots: Vec<Slot<'a, T, E>>,
        names: Names,
    ) -> Self {
        slots.shrink_to_fit();
        Self {
            added_count: slots.len(),
            slots,
            guests: Vec::new(),
            added: Branch::graft(shared, names),
            group,
            vacant: Vec::new(),
            seats: BTreeMap::new(),
            departed: BTreeMap::new(),
            setbacks: BTreeMap::new(),
        }
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = u32> + use<T, E> {
        (0..self.slots.len()).map(|index| index as u32)
    }

    #[inline]
    pub(super) fn slot(&self, member: u32) -> &Slot<'a, T, E> {
        &self.slots[member as usize]
    }

    /// `None` for a slot that a guest has left.
    #[inline]
    pub(super) fn seat(&mut self, member: u32) -> Option<Seat<'_, 'c, 'a, T, E>> {
        let (branch, row) = match (member as usize).checked_sub(self.added_count) {
            None => (&self.added, member as usize),
            Some(guest) => (&self.guests[guest].as_ref()?.branch, 0),
        };
        let slot = &mut self.slots[member as usize];
        Some(Seat { slot, branch, row })
    }

    #[inline]
    fn guest(&self, member: u32) -> Option<&Guest<'c, 'a, T, E>> {
        let guest = (member as usize).checked_sub(self.added_count)?;
        self.guests[guest].as_ref()
    }

    #[inline]
    pub(super) fn id(&self, member: u32) -> TaskId {
        self.guest(member)
            .map_or(self.group.added(member), |guest| guest.id)
    }

    /// The slot of a member that has not ended.
    pub(super) fn find_unfinished(&self, id: TaskId) -> Option<u32> {
        let member = id.added_index().or_else(|| self.seats.get(&id).copied())?;
        self.slot(member).outcome().is_none().then_some(member)
    }

    /// Why those that need a member which has ended must be skipped.
    pub(super) fn setback(&self, id: TaskId) -> Option<SkipCause> {
        match id.added_index() {
            Some(member) => self.slot(member).outcome()?.setback(id),
            None => self.setbacks.get(&id).copied(),
        }
    }

    /// Whether it can start. The queue may still hold a slot that another guest has since taken.
    #[inline]
    pub(super) fn is_ready(&self, member: u32) -> bool {
        self.slot(member).is_unstarted() && self.guest(member).is_none_or(|g| g.waiting == 0)
    }

    /// Notes that one of a guest's dependencies has ended. True if that was its last.
    pub(super) fn release_guest(&mut self, member: u32) -> bool {
        let guest = self.guests[member as usize - self.added_count].as_mut();
        guest.is_some_and(|guest| {
            guest.waiting -= 1;
            guest.waiting == 0
        })
    }

    /// Reads a little of each member, so that their cache misses overlap.
    #[inline]
    pub(super) fn warm(&self, members: &[u32]) {
        let mut seen = 0;
        for &member in members {
            let slot = self.slot(member);
            // Both ends, since a slot may lie across two cache lines.
            seen ^= u64::from(slot.is_running()) ^ u64::from(slot.extras.is_some());
            seen ^= self.row(member).map_or(0, |row| row.wakes_at().nanos());
        }
        for &member in members {
            if let State::Unstarted(body) | State::Running(body) = &self.slot(member).state {
                seen ^= body.warm();
            }
        }
        black_box(seen);
    }

    /// Seats a guest that waits for so many dependencies.
    pub(super) fn admit(
        &mut self,
        shared: &'c Shared,
        (id, name): (TaskId, Text),
        slot: Slot<'a, T, E>,
        waiting: usize,
        notify: Notify<'a, T, E>,
    ) -> u32 {
        let member = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot::new(State::Vacant));
            self.guests.push(None);
            slot::index(self.slots.len() - 1)
        });
        self.slots[member as usize] = slot;
        self.guests[member as usize - self.added_count] = Some(Guest {
            id,
            branch: Branch::graft(shared, Names::one(name)),
            waiting,
            notify,
        });
        self.seats.insert(id, member);
        member
    }

    /// Files a member's end. A guest is left out of the report unless it is to be kept.
    #[inline]
    pub(super) fn retire(&mut self, member: u32, record: Record<T, E>, keep: Keep) {
        if (member as usize) < self.added_count {
            self.slots[member as usize] = Slot::new(State::Ended(record));
        } else {
            self.see_off(member, record, keep);
        }
    }

    fn see_off(&mut self, member: u32, record: Record<T, E>, keep: Keep) {
        let Some(guest) = self.vacate(member) else {
            return;
        };
        if keep.skip_cause
            && let Some(cause) = record.outcome.setback(guest.id)
        {
            self.setbacks.insert(guest.id, cause);
        }
        (guest.notify)(&record.outcome);
        if keep.record {
            let name = guest.branch.name(0).clone();
            self.departed.insert(guest.id, (name, record));
        }
    }

    /// Removes a member that has no outcome, because it panicked.
    pub(super) fn discard(&mut self, member: u32) {
        self.vacate(member);
    }

    fn vacate(&mut self, member: u32) -> Option<Guest<'c, 'a, T, E>> {
        self.slots[member as usize] = Slot::new(State::Vacant);
        let guest = self.guests[(member as usize).checked_sub(self.added_count)?].take()?;
        self.seats.remove(&guest.id);
        self.vacant.push(member);
        Some(guest)
    }

    /// Every member must have ended.
    pub(super) fn into_roll(self) -> Roll<T, E> {
        let records = self.slots.into_iter().filter_map(|slot| match slot.state {
            State::Ended(record) => Some(record),
            _ => None,
        });
        let mut roll = Roll {
            records: records.collect(),
            names: self.added.into_names(),
            submitted: Vec::new(),
        };
        for (id, (name, record)) in self.departed {
            roll.submitted.push(id);
            roll.names.push(name);
            roll.records.push(record);
        }
        roll
    }
}

impl<T, E> Rows for Members<'_, '_, T, E> {
    #[inline]
    fn row(&self, member: u32) -> Option<&Row> {
        if (member as usize) < self.added_count {
            Some(self.added.row(member as usize))
        } else {
            self.guest(member).map(|guest| guest.branch.row(0))
        }
    }
}
