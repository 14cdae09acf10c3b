//! Naming a member by number.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SUBMITTED: u64 = 1 << 39;
const GROUP_STRIDE: u64 = SUBMITTED << 1;

/// Names a member of one [`TaskGroup`](crate::TaskGroup).
///
/// A group's ids are ordered as its report is: first as added, and then as submitted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(u64);

impl TaskId {
    /// Its place among the added members, unless it was submitted.
    #[inline]
    pub(super) fn added_index(self) -> Option<u32> {
        (self.0 & SUBMITTED == 0).then_some(self.0 as u32)
    }
}

/// Leaves the group out, so that the same program prints the same text.
impl fmt::Debug for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.added_index() {
            Some(index) => write!(f, "TaskId({index})"),
            None => write!(f, "TaskId(submitted {})", self.0 % SUBMITTED),
        }
    }
}

/// The high bits of a group's ids. They only catch mistakes, so they may wrap around.
#[derive(Clone, Copy)]
pub(super) struct GroupId(u64);

impl GroupId {
    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(GROUP_STRIDE, Relaxed))
    }

    #[inline]
    pub(super) fn added(self, index: u32) -> TaskId {
        TaskId(self.0 | u64::from(index))
    }

    /// The place of `id`, if this group added it before the member at `index`.
    #[inline]
    pub(super) fn added_before(self, index: u32, id: TaskId) -> Option<u32> {
        let place = id.0 ^ self.0;
        (place < u64::from(index)).then_some(place as u32)
    }

    /// `None` once the numbers have run out.
    pub(super) fn submitted(self, serial: u64) -> Option<TaskId> {
        (serial < SUBMITTED).then_some(TaskId(self.0 | SUBMITTED | serial))
    }

    #[inline]
    #[track_caller]
    pub(super) fn assert_owns(self, id: TaskId) {
        assert!(
            id.0 ^ self.0 < GROUP_STRIDE,
            "{id:?} belongs to another group"
        );
    }
}
