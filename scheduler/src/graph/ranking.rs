//! A list of nodes in which any two can be compared at once, and any can be moved cheaply.
//!
//! Each node has a number, its rank, that rises along the list. A node that moves takes a rank from
//! the gap at its new place. If that gap is too small, a stretch of the list around it is spread
//! out. The stretch must be sparser the wider it is, which makes a move cost O(log n), amortised.

use std::iter;

use super::Node;

/// The gap that is left behind each node at the end of the list.
const STRIDE: u64 = 1 << 32;
/// A range of ranks twice as wide may hold this many times more nodes.
const GROWTH: f64 = 1.5;

/// Stands before the first node and after the last, with rank zero, so that the list is a ring.
const ANCHOR: Slot = 0;

/// A node's number plus one, or the anchor.
type Slot = usize;

#[derive(Clone)]
pub(super) struct Ranking(Vec<Entry>);

#[derive(Clone, Copy, Default)]
struct Entry {
    rank: u64,
    before: Slot,
    after: Slot,
}

impl Default for Ranking {
    fn default() -> Self {
        Self(vec![Entry::default()])
    }
}

impl Ranking {
    pub(super) fn rank(&self, node: Node) -> u64 {
        self.0[node + 1].rank
    }

    /// Adds a node at the end.
    pub(super) fn push(&mut self) -> Node {
        let node = self.0.len() - 1;
        self.0.push(Entry::default());
        self.insert_after(self.0[ANCHOR].before, &[node]);
        node
    }

    /// Puts `nodes`, in that order, straight after `place`, or first. `place` is not among them.
    pub(super) fn move_after(&mut self, place: Option<Node>, nodes: &[Node]) {
        self.remove(nodes);
        self.insert_after(place.map_or(ANCHOR, |node| node + 1), nodes);
    }

    /// Puts `nodes`, in that order, straight before `place`, which is not among them.
    pub(super) fn move_before(&mut self, place: Node, nodes: &[Node]) {
        self.remove(nodes);
        self.insert_after(self.0[place + 1].before, nodes);
    }

    fn remove(&mut self, nodes: &[Node]) {
        for node in nodes {
            let Entry { before, after, .. } = self.0[node + 1];
            self.join(before, after);
        }
    }

    fn join(&mut self, before: Slot, after: Slot) {
        self.0[before].after = after;
        self.0[after].before = before;
    }

    fn insert_after(&mut self, place: Slot, nodes: &[Node]) {
        let next = self.0[place].after;
        let mut last = place;
        for node in nodes {
            self.join(last, node + 1);
            last = node + 1;
        }
        self.join(last, next);

        let low = self.0[place].rank;
        let high = match next {
            ANCHOR => u64::MAX,
            next => self.0[next].rank,
        };
        let count = nodes.len() + 1;
        match (high - low) / count as u64 {
            0 => self.make_room(place, last, count),
            gap => self.spread(place, count, low, gap.min(STRIDE)),
        }
    }

    /// Ranks the `count` entries from `first` to `last`, of which only `first` has a rank yet. It
    /// takes in their neighbours, until they all fit sparsely in an aligned range of ranks.
    fn make_room(&mut self, mut first: Slot, mut last: Slot, mut count: usize) {
        let centre = self.0[first].rank;
        let mut capacity = 1.0;
        for bits in 1..=u64::BITS {
            let mask = u64::MAX >> (u64::BITS - bits);
            let (low, high) = (centre & !mask, centre | mask);
            while first != ANCHOR && self.0[self.0[first].before].rank >= low {
                first = self.0[first].before;
                count += 1;
            }
            while self.0[last].after != ANCHOR && self.0[self.0[last].after].rank <= high {
                last = self.0[last].after;
                count += 1;
            }
            capacity *= GROWTH;
            if count as f64 <= capacity || bits == u64::BITS {
                return self.spread(first, count, low, mask / count as u64);
            }
        }
    }

    fn spread(&mut self, first: Slot, count: usize, low: u64, gap: u64) {
        let mut slot = first;
        for rank in iter::successors(Some(low), |rank| rank.checked_add(gap)).take(count) {
            self.0[slot].rank = rank;
            slot = self.0[slot].after;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn ranks_rise_along_the_list_however_often_one_gap_is_split() {
        for seed in 0..8 {
            let (random, mut ranking) = (Random::seeded(seed), Ranking::default());
            let mut list: Vec<Node> = (0..200).map(|_| ranking.push()).collect();
            for _ in 0..2000 {
                let moved = list.split_off(list.len() - 1 - random.below(4) as usize);
                let at = random.below(seed + 1) as usize;
                if seed % 2 == 0 {
                    ranking.move_before(list[at], &moved);
                } else {
                    ranking.move_after(at.checked_sub(1).map(|at| list[at]), &moved);
                }
                list.splice(at..at, moved);
                assert!(list.is_sorted_by(|&a, &b| ranking.rank(a) < ranking.rank(b)));
            }
        }
    }
}
