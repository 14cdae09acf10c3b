//! A priority queue from which any item can be taken out.

use crate::Instant;

/// Children of each node. Four share a cache line, and halve the depth of a binary heap.
const FAN: usize = 4;

/// A min-heap of table entries by time.
///
/// Each method takes the table's list of positions, indexed by entry, and keeps it up to date.
#[derive(Default)]
pub(super) struct Queue(Vec<Item>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub(super) at: Instant,
    pub(super) entry: u32,
}

impl Queue {
    pub(super) fn first(&self) -> Option<Item> {
        self.0.first().copied()
    }

    pub(super) fn push(&mut self, item: Item, positions: &mut [u32]) {
        self.0.push(item);
        self.lift(self.0.len() - 1, item, positions);
    }

    pub(super) fn remove(&mut self, entry: u32, positions: &mut [u32]) {
        let mut hole = positions[entry as usize] as usize;
        let Some(last) = self.0.pop().filter(|last| last.entry != entry) else {
            return;
        };
        // The last item most likely belongs at the bottom, so move the hole there and lift it.
        loop {
            let first_child = hole * FAN + 1;
            let children = first_child..self.0.len().min(first_child + FAN);
            let Some(child) = children.min_by_key(|&child| self.0[child].at) else {
                break;
            };
            self.place(hole, self.0[child], positions);
            hole = child;
        }
        self.lift(hole, last, positions);
    }

    /// Empties the queue, in no particular order.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = Item> {
        self.0.drain(..)
    }

    fn lift(&mut self, mut hole: usize, item: Item, positions: &mut [u32]) {
        while hole > 0 && item.at < self.0[(hole - 1) / FAN].at {
            let parent = (hole - 1) / FAN;
            self.place(hole, self.0[parent], positions);
            hole = parent;
        }
        self.place(hole, item, positions);
    }

    fn place(&mut self, position: usize, item: Item, positions: &mut [u32]) {
        self.0[position] = item;
        positions[item.entry as usize] = position as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn the_first_item_is_the_earliest_after_any_pushes_and_removals() {
        let random = Random::seeded(1);
        let (mut queue, mut positions, mut model) = (Queue::default(), [0; 200], [None; 200]);
        for _ in 0..20_000 {
            let entry = random.below(200) as u32;
            if model[entry as usize].take().is_some() {
                queue.remove(entry, &mut positions);
            } else {
                let at = Instant::from_nanos(random.below(1000));
                model[entry as usize] = Some(at);
                queue.push(Item { at, entry }, &mut positions);
            }
            let earliest = model.iter().flatten().min().copied();
            assert_eq!(queue.first().map(|item| item.at), earliest);
        }
    }
}
