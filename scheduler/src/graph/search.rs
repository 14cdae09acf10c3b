//! Mending the ranking for a new edge, or finding the cycle that the edge would close.
//!
//! One search goes through the dependents of the edge's dependent, lowest rank first. The other
//! goes through the dependencies of its dependency, highest rank first. They take one edge each in
//! turn, and stop when they pass each other, so the work is bounded by the smaller side. Only the
//! nodes that they have finished with have to move.

use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::iter;

use super::ranking::Ranking;
use super::{Links, Node};

/// Ranks `dependency` before `dependent`, and keeps every edge in order.
///
/// If `dependency` depends on `dependent`, it changes nothing, and gives the path between them.
pub(super) fn put_before(
    links: &[Links],
    ranking: &mut Ranking,
    dependency: Node,
    dependent: Node,
) -> Result<(), Vec<Node>> {
    if ranking.rank(dependency) < ranking.rank(dependent) {
        return Ok(());
    }
    // Most edges have a loose end, which can move by itself.
    if links[dependency].dependencies.is_empty() {
        ranking.move_before(dependent, &[dependency]);
        return Ok(());
    }
    if links[dependent].dependents.is_empty() {
        ranking.move_after(Some(dependency), &[dependent]);
        return Ok(());
    }

    let mut rising = Search::new(Direction::Rising, links, ranking, dependent);
    let mut falling = Search::new(Direction::Falling, links, ranking, dependency);
    while let (Some(low), Some(high)) = (rising.front(), falling.front())
        && ranking.rank(low) < ranking.rank(high)
    {
        let meeting = rising.step().filter(|&node| falling.has_reached(node));
        let meeting = meeting.or_else(|| falling.step().filter(|&node| rising.has_reached(node)));
        if let Some(meeting) = meeting {
            let mut path: Vec<Node> = falling.way_back(meeting).collect();
            path.reverse();
            path.extend(rising.way_back(meeting).skip(1));
            return Err(path);
        }
    }

    // What the rising search finished with ranks below its front, and must end up just below it.
    // What the falling one found above that front must come before them.
    let front = rising.front();
    let pivot = front.filter(|&front| ranking.rank(front) < ranking.rank(dependency));
    let (raised, lowered) = (rising.finished, falling.finished);
    match pivot {
        Some(pivot) => {
            let is_above = |&node: &Node| ranking.rank(node) > ranking.rank(pivot);
            let lowered = lowered.into_iter().rev().filter(is_above);
            let moved: Vec<Node> = lowered.chain(raised).collect();
            ranking.move_before(pivot, &moved);
        }
        None => ranking.move_after(Some(dependency), &raised),
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Direction {
    Rising,
    Falling,
}

struct Search<'a> {
    direction: Direction,
    links: &'a [Links],
    ranking: &'a Ranking,
    /// Each node that was reached, and from where.
    came_from: HashMap<Node, Option<Node>>,
    /// Those with edges left to follow, by urgency. The front stays on top until it is finished.
    open: BinaryHeap<(u64, Node)>,
    /// How many of the front's edges have been followed.
    followed: usize,
    /// Those with none left, in the order of the search.
    finished: Vec<Node>,
}

impl<'a> Search<'a> {
    fn new(direction: Direction, links: &'a [Links], ranking: &'a Ranking, start: Node) -> Self {
        let mut search = Self {
            direction,
            links,
            ranking,
            came_from: HashMap::new(),
            open: BinaryHeap::new(),
            followed: 0,
            finished: Vec::new(),
        };
        search.reach(start, None);
        search
    }

    fn front(&self) -> Option<Node> {
        self.open.peek().map(|&(_, node)| node)
    }

    fn has_reached(&self, node: Node) -> bool {
        self.came_from.contains_key(&node)
    }

    /// Follows one edge of the front and gives the node at its end, or else finishes the front.
    fn step(&mut self) -> Option<Node> {
        let front = self.front()?;
        let edges = match self.direction {
            Direction::Rising => &self.links[front].dependents,
            Direction::Falling => &self.links[front].dependencies,
        };
        let Some(&next) = edges.get(self.followed) else {
            self.open.pop();
            self.followed = 0;
            self.finished.push(front);
            return None;
        };
        self.followed += 1;
        self.reach(next, Some(front));
        Some(next)
    }

    fn reach(&mut self, node: Node, from: Option<Node>) {
        if let Entry::Vacant(entry) = self.came_from.entry(node) {
            entry.insert(from);
            let urgency = match self.direction {
                Direction::Rising => !self.ranking.rank(node),
                Direction::Falling => self.ranking.rank(node),
            };
            self.open.push((urgency, node));
        }
    }

    /// The path from a node that was reached back to the start.
    fn way_back(&self, from: Node) -> impl Iterator<Item = Node> {
        iter::successors(Some(from), |node| *self.came_from.get(node)?)
    }
}
