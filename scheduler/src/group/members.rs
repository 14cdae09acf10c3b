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

/// An added member keeps its slot for good. A submitted one is a *late member*: it takes a slot
/// after theirs, and gives that up when it ends.
pub(super) struct Members<'c, 'a, T, E> {
    // First, so that futures are dropped before their branches report it.
    pub(super) slots: Vec<Slot<'a, T, E>>,
    /// By slot, counted from the first after the added members'.
    late_members: Vec<Option<LateMember<'c, 'a, T, E>>>,
    added: Branch<'c>,
    added_count: usize,
    group: GroupId,
    vacant: Vec<u32>,
    slot_by_id: BTreeMap<TaskId, u32>,
    /// The late members that have ended and are to be reported.
    departed: BTreeMap<TaskId, (Text, Record<T, E>)>,
    /// The late members that have ended without success, for those that depend on them later.
    skip_causes: BTreeMap<TaskId, SkipCause>,
}

struct LateMember<'c, 'a, T, E> {
    id: TaskId,
    branch: Branch<'c>,
    /// How many dependencies it still waits for.
    waiting: usize,
    notify: Notify<'a, T, E>,
}

/// A member's slot, and its place in the tree of tasks.
pub(super) struct Entry<'m, 'c, 'a, T, E> {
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
pub(super) struct Reported<T, E> {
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
            late_members: Vec::new(),
            added: Branch::graft(shared, names),
            group,
            vacant: Vec::new(),
            slot_by_id: BTreeMap::new(),
            departed: BTreeMap::new(),
            skip_causes: BTreeMap::new(),
        }
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = u32> + use<T, E> {
        (0..self.slots.len()).map(|index| index as u32)
    }

    #[inline]
    pub(super) fn slot(&self, member: u32) -> &Slot<'a, T, E> {
        &self.slots[member as usize]
    }

    /// `None` for a slot that a late member has left.
    #[inline]
    pub(super) fn entry(&mut self, member: u32) -> Option<Entry<'_, 'c, 'a, T, E>> {
        let (branch, row) = match (member as usize).checked_sub(self.added_count) {
            None => (&self.added, member as usize),
            Some(late_member) => (&self.late_members[late_member].as_ref()?.branch, 0),
        };
        let slot = &mut self.slots[member as usize];
        Some(Entry { slot, branch, row })
    }

    #[inline]
    fn late_member(&self, member: u32) -> Option<&LateMember<'c, 'a, T, E>> {
        let late_member = (member as usize).checked_sub(self.added_count)?;
        self.late_members[late_member].as_ref()
    }

    #[inline]
    pub(super) fn id(&self, member: u32) -> TaskId {
        self.late_member(member)
            .map_or(self.group.added(member), |late_member| late_member.id)
    }

    /// The slot of a member that has not ended.
    pub(super) fn find_unfinished(&self, id: TaskId) -> Option<u32> {
        let member = id
            .added_index()
            .or_else(|| self.slot_by_id.get(&id).copied())?;
        self.slot(member).outcome().is_none().then_some(member)
    }

    /// Why those that need a member which has ended must be skipped.
    pub(super) fn skip_cause(&self, id: TaskId) -> Option<SkipCause> {
        match id.added_index() {
            Some(member) => self.slot(member).outcome()?.skip_cause(id),
            None => self.skip_causes.get(&id).copied(),
        }
    }

    /// Whether it can start. The queue may still hold a slot that another late member has since taken.
    #[inline]
    pub(super) fn is_ready(&self, member: u32) -> bool {
        self.slot(member).is_unstarted() && self.late_member(member).is_none_or(|g| g.waiting == 0)
    }

    /// Notes that one of a late member's dependencies has ended. True if that was its last.
    pub(super) fn release_late_member(&mut self, member: u32) -> bool {
        let late_member = self.late_members[member as usize - self.added_count].as_mut();
        late_member.is_some_and(|late_member| {
            late_member.waiting -= 1;
            late_member.waiting == 0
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

    /// Adds a late member that waits for so many dependencies.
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
            self.late_members.push(None);
            slot::index(self.slots.len() - 1)
        });
        self.slots[member as usize] = slot;
        self.late_members[member as usize - self.added_count] = Some(LateMember {
            id,
            branch: Branch::graft(shared, Names::one(name)),
            waiting,
            notify,
        });
        self.slot_by_id.insert(id, member);
        member
    }

    /// Files a member's end. A late member is left out of the report unless it is to be kept.
    #[inline]
    pub(super) fn retire(&mut self, member: u32, record: Record<T, E>, keep: Keep) {
        if (member as usize) < self.added_count {
            self.slots[member as usize] = Slot::new(State::Ended(record));
        } else {
            self.retire_late_member(member, record, keep);
        }
    }

    fn retire_late_member(&mut self, member: u32, record: Record<T, E>, keep: Keep) {
        let Some(late_member) = self.vacate(member) else {
            return;
        };
        if keep.skip_cause
            && let Some(cause) = record.outcome.skip_cause(late_member.id)
        {
            self.skip_causes.insert(late_member.id, cause);
        }
        (late_member.notify)(&record.outcome);
        if keep.record {
            let name = late_member.branch.name(0).clone();
            self.departed.insert(late_member.id, (name, record));
        }
    }

    /// Removes a member that has no outcome, because it panicked.
    pub(super) fn discard(&mut self, member: u32) {
        self.vacate(member);
    }

    fn vacate(&mut self, member: u32) -> Option<LateMember<'c, 'a, T, E>> {
        self.slots[member as usize] = Slot::new(State::Vacant);
        let late_member =
            self.late_members[(member as usize).checked_sub(self.added_count)?].take()?;
        self.slot_by_id.remove(&late_member.id);
        self.vacant.push(member);
        Some(late_member)
    }

    /// Every member must have ended.
    pub(super) fn into_reported(self) -> Reported<T, E> {
        let records = self.slots.into_iter().filter_map(|slot| match slot.state {
            State::Ended(record) => Some(record),
            _ => None,
        });
        let mut reported = Reported {
            records: records.collect(),
            names: self.added.into_names(),
            submitted: Vec::new(),
        };
        for (id, (name, record)) in self.departed {
            reported.submitted.push(id);
            reported.names.push(name);
            reported.records.push(record);
        }
        reported
    }
}

impl<T, E> Rows for Members<'_, '_, T, E> {
    #[inline]
    fn row(&self, member: u32) -> Option<&Row> {
        if (member as usize) < self.added_count {
            Some(self.added.row(member as usize))
        } else {
            self.late_member(member)
                .map(|late_member| late_member.branch.row(0))
        }
    }
}
