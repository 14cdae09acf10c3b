//! A cycle, and how it is shown.

use std::{error, fmt};

use super::{Links, Node};
use crate::text::Escaped;

/// A message names this many keys from each end of a longer cycle.
const SHOWN_AT_EACH_END: usize = 25;

/// The cycle for which a [`Graph`](crate::Graph) refused an edge.
///
/// It prints as `dependency cycle: a -> b -> a`, where an arrow means "depends on".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CycleError<K> {
    keys: Vec<K>,
}

impl<K> CycleError<K> {
    pub(super) fn new(keys: Vec<K>) -> Self {
        Self { keys }
    }

    /// The keys of the cycle, once each. Each depends on the next, and the last on the first.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }
}

impl<K: fmt::Display> fmt::Display for CycleError<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("dependency cycle: ")?;
        let hidden = SHOWN_AT_EACH_END..self.keys.len().saturating_sub(SHOWN_AT_EACH_END);
        for (position, key) in self.keys.iter().enumerate() {
            if !hidden.contains(&position) {
                write!(f, "{} -> ", Escaped(key))?;
            } else if position == hidden.start {
                write!(f, "({} more) -> ", hidden.len())?;
            }
        }
        self.keys.first().map_or(Ok(()), |key| Escaped(key).fmt(f))
    }
}

impl<K: fmt::Debug + fmt::Display> error::Error for CycleError<K> {}

/// Finds a cycle among the nodes that a sort could not place.
///
/// Each of those has a dependency that is one too, so a walk along them must meet itself.
pub(super) fn among_unsorted(links: &[Links], sorted: &[Node]) -> Vec<Node> {
    let mut is_unsorted = vec![true; links.len()];
    for &node in sorted {
        is_unsorted[node] = false;
    }
    let (mut walk, mut position) = (Vec::new(), vec![None; links.len()]);
    let mut next = (0..links.len()).find(|&node| is_unsorted[node]);
    while let Some(node) = next {
        if let Some(start) = position[node].replace(walk.len()) {
            return walk.split_off(start);
        }
        walk.push(node);
        let mut dependencies = links[node].dependencies.iter().copied();
        next = dependencies.find(|&node| is_unsorted[node]);
    }
    walk
}
