//! What sets one run apart from the others.

use super::Fault;
use crate::kernel::{ErrorSource, Passage, Shared, Trap};
use crate::random::Random;
use crate::time::Span;

/// The faults and the order of one run.
#[derive(Clone, Default)]
pub(super) struct Case {
    /// Each with the number of the passage at which it is to strike, earliest first.
    pub(super) faults: Vec<(Fault, usize)>,
    /// Of the order of group members, and of whatever else varies.
    pub(super) seed: Option<u64>,
    pub(super) varies_sides: bool,
    pub(super) longest_delay: Option<Span>,
    pub(super) is_one_of_many_orders: bool,
}

/// A fault that did strike.
#[derive(Clone, Copy)]
pub(super) struct Strike {
    pub(super) fault: Fault,
    pub(super) point: usize,
    pub(super) passage: Passage,
}

impl Case {
    /// The same run, with one more fault.
    pub(super) fn and(&self, fault: Fault, point: usize) -> Self {
        let mut case = self.clone();
        case.faults.push((fault, point));
        case
    }

    /// Sets up a new runner for this run, and gives its trap.
    pub(super) fn install<'s>(&self, shared: &'s Shared, errors: &[ErrorSource]) -> &'s Trap {
        let mut delays = None;
        if let Some(seed) = self.seed {
            shared.shuffle.get_or_init(|| Random::seeded(seed));
            // Each has a sequence of its own, so that varying one does not change another.
            let seeds = Random::seeded(!seed);
            let for_sides = Random::seeded(seeds.next());
            let for_delays = Random::seeded(seeds.next());
            if self.varies_sides {
                shared.side_shuffle.get_or_init(|| for_sides);
            }
            delays = self.longest_delay.map(|longest| (for_delays, longest));
        }
        let faults = self.faults.iter();
        let plan = faults.map(|&(fault, point)| (point, fault.action()));
        let trap = Trap::new(plan.collect(), errors.to_vec(), delays);
        shared.trap.get_or_init(|| Box::new(trap))
    }
}
