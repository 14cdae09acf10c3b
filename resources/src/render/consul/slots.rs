//! Keeping within the connections that an agent allows.
//!
//! An agent takes 200 from one address. It counts a blocking query until the wait is over, even if
//! the client has gone. So we do the same, and use under half: a second stack fits beside this one,
//! and so does the successor of a killed supervisor.

use std::sync::Mutex;

use stepclock::Instant;

use crate::render::lock;

/// How many plain reads run at once, beside the blocking queries.
pub(super) const PLAIN_READS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Key,
    Service,
    PrefixWatch,
}

impl Purpose {
    /// Keys give way first, since any number of them can share the prefix watch's query.
    fn ceiling(self) -> usize {
        match self {
            Self::Key => 32,
            Self::Service => 84,
            Self::PrefixWatch => 88,
        }
    }
}

#[derive(Default)]
pub(super) struct Slots(Mutex<Usage>);

#[derive(Default)]
struct Usage {
    held: usize,
    /// When the agent will end each query that was dropped.
    abandoned: Vec<Instant>,
}

/// The right to one blocking query at a time.
pub(super) struct Slot<'a> {
    slots: &'a Slots,
    /// The latest end of the query that is under way.
    pub(super) busy_until: Option<Instant>,
}

impl Slots {
    pub(super) fn take(&self, purpose: Purpose, now: Instant) -> Option<Slot<'_>> {
        let mut usage = lock(&self.0);
        usage.abandoned.retain(|&end| end > now);
        (usage.held + usage.abandoned.len() < purpose.ceiling()).then(|| {
            usage.held += 1;
            Slot {
                slots: self,
                busy_until: None,
            }
        })
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut usage = lock(&self.slots.0);
        usage.held -= 1;
        usage.abandoned.extend(self.busy_until);
    }
}
