//! The named tasks of a runner, kept where snapshots and messages can read them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::register::Register;
use super::{Names, Shared, Site, Traits, Wants};
use crate::sync::lock;
use crate::text::Text;
use crate::{Activity, EventKind, Instant, Status};

/// Names a task within its runner. Never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub(crate) u64);

impl NodeId {
    pub(crate) const ROOT: Self = Self(0);
}

pub(crate) struct Tree {
    pub(crate) root_name: Text,
    /// By the id of its first task, each block and the task that owns it.
    blocks: BTreeMap<NodeId, (NodeId, Arc<Block>)>,
    /// Each block again, as its owner and its first task.
    owned: BTreeSet<(NodeId, NodeId)>,
    notes: BTreeMap<NodeId, Text>,
    next_id: u64,
}

/// Sibling tasks with consecutive ids: one subtask, or all that were added to a group. Their owner
/// updates the rows through its own reference, and so takes no lock.
pub(crate) struct Block {
    pub(crate) names: Names,
    pub(crate) rows: Vec<Row>,
    /// The deadline of the scope around them.
    deadline: Instant,
    /// Their own, if any has one.
    own_deadlines: OnceLock<Box<[Register<Instant>]>>,
}

impl Block {
    fn new(names: Names, deadline: Instant) -> Self {
        Self {
            rows: (0..names.len()).map(|_| Row::vacant()).collect(),
            names,
            deadline,
            own_deadlines: OnceLock::new(),
        }
    }

    pub(crate) fn deadline(&self, index: usize) -> Instant {
        let own = self.own_deadlines.get().map(|all| all[index].get());
        self.deadline.min(own.unwrap_or(Instant::NEVER))
    }

    fn set_deadline(&self, index: usize, deadline: Instant) {
        let none = || self.rows.iter().map(|_| Register::new(Instant::NEVER));
        self.own_deadlines.get_or_init(|| none().collect())[index].set(deadline);
    }
}

/// What a task was doing when it was last polled.
pub(crate) struct Row {
    wake_at: Register<Instant>,
    traits: AtomicU32,
}

impl Row {
    /// In place of traits: the task has not started, or has ended.
    const VACANT: u32 = u32::MAX;

    fn vacant() -> Self {
        Self {
            wake_at: Register::new(Instant::NEVER),
            traits: AtomicU32::new(Self::VACANT),
        }
    }

    #[inline]
    fn start(&self) {
        self.set(Wants::untimed(Traits::label(
            Activity::Running,
            Site::UNKNOWN,
        )));
    }

    #[inline]
    pub(crate) fn set(&self, wants: Wants) {
        self.wake_at.set(wants.at);
        self.traits.store(wants.traits.0, Relaxed);
    }

    /// Sets what a live task wants, and gives what it wanted before.
    #[inline]
    pub(crate) fn replace(&self, wants: Wants) -> Wants {
        let old = self.wants();
        self.set(wants);
        old
    }

    #[inline]
    fn vacate(&self) {
        self.wake_at.set(Instant::NEVER);
        self.traits.store(Self::VACANT, Relaxed);
    }

    /// What a task wants, which must be live.
    #[inline]
    pub(crate) fn wants(&self) -> Wants {
        Wants {
            at: self.wakes_at(),
            traits: Traits(self.traits.load(Relaxed)),
        }
    }

    /// Never, unless the task is live.
    #[inline]
    pub(crate) fn wakes_at(&self) -> Instant {
        self.wake_at.get()
    }

    /// What a task wants, if it is live.
    pub(crate) fn get(&self) -> Option<Wants> {
        let wants = self.wants();
        (wants.traits.0 != Self::VACANT).then_some(wants)
    }
}

impl Tree {
    pub(super) fn new() -> Self {
        Self {
            root_name: "main".into(),
            blocks: BTreeMap::new(),
            owned: BTreeSet::new(),
            notes: BTreeMap::new(),
            next_id: NodeId::ROOT.0 + 1,
        }
    }

    /// A task's parent, its block, and its place there.
    fn find(&self, node: NodeId) -> Option<(NodeId, &Block, usize)> {
        let (first, (parent, block)) = self.blocks.range(..=node).next_back()?;
        let index = (node.0 - first.0) as usize;
        (index < block.rows.len()).then_some((*parent, block, index))
    }

    pub(crate) fn name(&self, node: NodeId) -> &Text {
        let found = self.find(node);
        found.map_or(&self.root_name, |(_, block, index)| block.names.get(index))
    }

    /// The deadline of any task but the root.
    pub(crate) fn deadline(&self, node: NodeId) -> Option<Instant> {
        (self.find(node)).map(|(_, block, index)| block.deadline(index))
    }

    /// The task and each of its ancestors, ending with the root.
    pub(crate) fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| {
            let parent = self.find(node).map_or(NodeId::ROOT, |(parent, ..)| parent);
            (node != NodeId::ROOT).then_some(parent)
        })
    }

    /// The blocks that a task owns, newest first, each with the id of its first task.
    pub(crate) fn blocks_of(&self, owner: NodeId) -> impl Iterator<Item = (NodeId, &Block)> {
        let owned = self.owned.range((owner, owner)..=(owner, NodeId(u64::MAX)));
        owned
            .rev()
            .map(|(_, first)| (*first, &*self.blocks[first].1))
    }

    pub(crate) fn note(&self, node: NodeId) -> Option<&Text> {
        self.notes.get(&node)
    }

    /// Sets or removes a note, and gives the number of notes there are now.
    pub(super) fn set_note(&mut self, node: NodeId, note: Option<Text>) -> usize {
        match note {
            Some(note) => self.notes.insert(node, note),
            None => self.notes.remove(&node),
        };
        self.notes.len()
    }
}

/// A block's place in the tree, under the task that was running when it was grafted.
pub(crate) struct Branch<'a> {
    shared: &'a Shared,
    first: NodeId,
    block: Arc<Block>,
}

impl<'a> Branch<'a> {
    pub(crate) fn graft(shared: &'a Shared, names: Names) -> Self {
        let block = Arc::new(Block::new(names, shared.frame.deadline()));
        let mut tree = lock(&shared.tree);
        let first = NodeId(tree.next_id);
        tree.next_id += block.rows.len().max(1) as u64;
        let owner = shared.frame.node();
        tree.blocks.insert(first, (owner, block.clone()));
        tree.owned.insert((owner, first));
        Self {
            shared,
            first,
            block,
        }
    }

    #[inline]
    pub(crate) fn node(&self, index: usize) -> NodeId {
        NodeId(self.first.0 + index as u64)
    }

    #[inline]
    pub(crate) fn row(&self, index: usize) -> &Row {
        &self.block.rows[index]
    }

    pub(crate) fn name(&self, index: usize) -> &Text {
        self.block.names.get(index)
    }

    #[inline]
    pub(crate) fn start(&self, index: usize, own_deadline: Instant) {
        if own_deadline < self.block.deadline {
            self.block.set_deadline(index, own_deadline);
        }
        self.row(index).start();
        self.shared.announce(self.node(index), EventKind::Started);
    }

    #[inline]
    pub(crate) fn end(&self, index: usize, status: Status) {
        self.row(index).vacate();
        self.shared.task_ended(self.node(index), status);
    }

    /// Leaves the tree, and gives the names back.
    pub(crate) fn into_names(self) -> Names {
        let block = self.block.clone();
        drop(self);
        Arc::try_unwrap(block).map_or_else(|block| block.names.clone(), |block| block.names)
    }
}

impl Drop for Branch<'_> {
    /// Whatever is still live here is being dropped unfinished.
    fn drop(&mut self) {
        for (index, row) in self.block.rows.iter().enumerate() {
            if row.get().is_some() {
                self.end(index, Status::of_unfinished());
            }
        }
        let mut tree = lock(&self.shared.tree);
        if let Some((owner, _)) = tree.blocks.remove(&self.first) {
            tree.owned.remove(&(owner, self.first));
        }
    }
}
