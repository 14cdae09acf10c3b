//! Dependencies by key, with no cycle among them.

mod cycle;
mod mermaid;
mod ranking;
mod search;

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::fmt;
use std::hash::Hash;

pub use self::cycle::CycleError;
use self::mermaid::Mermaid;
use self::ranking::Ranking;

/// A key's position among the keys, in the order in which they were added.
type Node = usize;

/// Which keys depend on which, for callers whose graph is data. It never holds a cycle.
///
/// [`TaskGroup::add_graph`](crate::TaskGroup::add_graph) runs a task for each key. Nothing here
/// recurses, so a chain can be as long as memory allows.
///
/// ```
/// use stepclock::Graph;
///
/// let mut graph = Graph::new();
/// graph.add_dependency("app", "database")?;
/// graph.add_dependency("database", "network")?;
/// assert!(graph.order().eq(&["network", "database", "app"]));
/// assert!(graph.reversed().order().eq(&["app", "database", "network"]));
///
/// let refused = graph.add_dependency("network", "app").unwrap_err();
/// assert_eq!(refused.to_string(), "dependency cycle: app -> database -> network -> app");
/// # Ok::<(), stepclock::CycleError<&str>>(())
/// ```
#[derive(Clone)]
pub struct Graph<K> {
    keys: Vec<K>,
    nodes: HashMap<K, Node>,
    links: Vec<Links>,
    /// Each edge as (dependent, dependency), so that a repeated one is found at once.
    edges: HashSet<(Node, Node)>,
    /// Some order in which each node follows its dependencies. An edge that agrees with it cannot
    /// close a cycle. It depends on the order of the edges, and so is never shown.
    ranking: Ranking,
}

#[derive(Clone, Default)]
struct Links {
    dependencies: Vec<Node>,
    dependents: Vec<Node>,
}

impl<K> Graph<K> {
    /// A graph with no keys.
    pub fn new() -> Self {
        Self {
            keys: Vec::new(),
            nodes: HashMap::new(),
            links: Vec::new(),
            edges: HashSet::new(),
            ranking: Ranking::default(),
        }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Every key, each after its dependencies. Where there is a choice, the one added first.
    pub fn order(&self) -> impl DoubleEndedIterator<Item = &K> + ExactSizeIterator {
        self.sorted().into_iter().map(|node| &self.keys[node])
    }

    /// The graph as a Mermaid flowchart, in which each arrow points up, at a dependency.
    ///
    /// Keys are escaped, so none can add markup or change the chart.
    ///
    /// ```
    /// let graph = stepclock::Graph::from_dependencies([("app", ["db"])])?;
    /// assert_eq!(
    ///     graph.mermaid().to_string(),
    ///     "flowchart BT\n    n0[\"app\"]\n    n1[\"db\"]\n    n0 --> n1\n",
    /// );
    /// # Ok::<(), stepclock::CycleError<&str>>(())
    /// ```
    pub fn mermaid(&self) -> impl fmt::Display
    where
        K: fmt::Display,
    {
        Mermaid(self)
    }

    /// The nodes in order. While the graph is being built, those behind a cycle are missing.
    fn sorted(&self) -> Vec<Node> {
        let counts = self.links.iter().map(|links| links.dependencies.len());
        let mut unmet: Vec<usize> = counts.collect();
        let free = (0..self.len()).filter(|&node| unmet[node] == 0);
        let mut ready: BinaryHeap<_> = free.map(Reverse).collect();
        let mut sorted = Vec::with_capacity(self.len());
        while let Some(Reverse(node)) = ready.pop() {
            sorted.push(node);
            for &dependent in &self.links[node].dependents {
                unmet[dependent] -= 1;
                if unmet[dependent] == 0 {
                    ready.push(Reverse(dependent));
                }
            }
        }
        sorted
    }

    fn link(&mut self, dependent: Node, dependency: Node) {
        if self.edges.insert((dependent, dependency)) {
            self.links[dependent].dependencies.push(dependency);
            self.links[dependency].dependents.push(dependent);
        }
    }
}

impl<K: Clone + Eq + Hash> Graph<K> {
    /// Builds a whole graph from each key and its dependencies, with one check for cycles.
    ///
    /// Its cost does not depend on the graph's shape or on the order of the entries. A key can
    /// have several entries, or be named only as a dependency.
    ///
    /// # Errors
    ///
    /// If there is a cycle.
    pub fn from_dependencies<D: IntoIterator<Item = K>>(
        entries: impl IntoIterator<Item = (K, D)>,
    ) -> Result<Self, CycleError<K>> {
        let mut graph = Self::new();
        let entries = entries.into_iter();
        let entries: Vec<_> = entries.map(|(key, on)| (graph.node(key), on)).collect();
        for (dependent, dependencies) in entries {
            for dependency in dependencies {
                let dependency = graph.node(dependency);
                graph.link(dependent, dependency);
            }
        }
        let sorted = graph.sorted();
        if sorted.len() < graph.len() {
            return Err(graph.refusal(cycle::among_unsorted(&graph.links, &sorted)));
        }
        graph.ranking.move_after(None, &sorted);
        Ok(graph)
    }

    /// Adds a key with no dependencies, and says whether it is new.
    pub fn add(&mut self, key: K) -> bool {
        let known = self.len();
        self.node(key) == known
    }

    /// Makes `dependent` depend on `dependency`, and adds either key if it is new.
    ///
    /// It searches from both ends at once, and only among the keys that the edge puts out of order.
    ///
    /// # Errors
    ///
    /// If the edge would close a cycle. The graph is then unchanged.
    pub fn add_dependency(&mut self, dependent: K, dependency: K) -> Result<(), CycleError<K>> {
        if dependent == dependency {
            return Err(CycleError::new(vec![dependent]));
        }
        let (dependent, dependency) = (self.node(dependent), self.node(dependency));
        search::put_before(&self.links, &mut self.ranking, dependency, dependent)
            .map_err(|cycle| self.refusal(cycle))?;
        self.link(dependent, dependency);
        Ok(())
    }

    /// Whether `key` is in the graph.
    pub fn contains<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.nodes.contains_key(key)
    }

    /// The keys on which `key` depends directly. There are none if it is not in the graph.
    pub fn dependencies<'a, Q: Eq + Hash + ?Sized>(
        &'a self,
        key: &Q,
    ) -> impl ExactSizeIterator<Item = &'a K> + use<'a, K, Q>
    where
        K: Borrow<Q>,
    {
        self.neighbours(self.nodes.get(key), |links| &links.dependencies)
    }

    /// The keys that depend directly on `key`. There are none if it is not in the graph.
    pub fn dependents<'a, Q: Eq + Hash + ?Sized>(
        &'a self,
        key: &Q,
    ) -> impl ExactSizeIterator<Item = &'a K> + use<'a, K, Q>
    where
        K: Borrow<Q>,
    {
        self.neighbours(self.nodes.get(key), |links| &links.dependents)
    }

    /// The graph with every edge turned round, for tearing down. Its order is this one's, backwards.
    #[must_use]
    pub fn reversed(&self) -> Self {
        let (mut reversed, sorted) = (Self::new(), self.sorted());
        let mut renamed = vec![0; self.len()];
        for &node in sorted.iter().rev() {
            renamed[node] = reversed.node(self.keys[node].clone());
            for &dependent in &self.links[node].dependents {
                reversed.link(renamed[node], renamed[dependent]);
            }
        }
        reversed
    }

    fn neighbours<'a>(
        &'a self,
        node: Option<&Node>,
        side: fn(&Links) -> &[Node],
    ) -> impl ExactSizeIterator<Item = &'a K> + use<'a, K> {
        let nodes = node.map_or(&[][..], |&node| side(&self.links[node]));
        nodes.iter().map(|&node| &self.keys[node])
    }

    /// Finds the key's node, or adds one that ranks last.
    fn node(&mut self, key: K) -> Node {
        *self.nodes.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.links.push(Links::default());
            self.ranking.push()
        })
    }

    fn refusal(&self, cycle: Vec<Node>) -> CycleError<K> {
        CycleError::new(cycle.iter().map(|&node| self.keys[node].clone()).collect())
    }
}

impl<K> Default for Graph<K> {
    fn default() -> Self {
        Self::new()
    }
}

/// Shows each key with its dependencies.
impl<K: fmt::Debug> fmt::Debug for Graph<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dependencies = self.links.iter().map(|links| {
            let nodes = links.dependencies.iter();
            nodes.map(|&node| &self.keys[node]).collect::<Vec<_>>()
        });
        let entries = self.keys.iter().zip(dependencies);
        f.debug_map().entries(entries).finish()
    }
}
