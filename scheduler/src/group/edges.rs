//! Which added members wait for which.

/// The member `to` waits for the member `from`.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub(super) from: u32,
    pub(super) to: u32,
}

/// Each member's dependents, side by side in one list. All empty if there are no edges.
#[derive(Default)]
pub(super) struct Edges {
    /// Member `n` has `dependents[starts[n]..starts[n + 1]]`.
    starts: Vec<usize>,
    dependents: Vec<u32>,
    /// How many dependencies each member still waits for.
    waiting: Vec<u32>,
}

impl Edges {
    pub(super) fn new(members: usize, edges: Vec<Edge>) -> Self {
        if edges.is_empty() {
            return Self::default();
        }
        let (mut starts, mut waiting) = (vec![0; members + 1], vec![0; members]);
        for edge in &edges {
            starts[edge.from as usize] += 1;
            waiting[edge.to as usize] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        // Filling each range from its end turns ends into starts, and keeps the edges' order.
        let mut dependents = vec![0; edges.len()];
        for edge in edges.iter().rev() {
            let start = &mut starts[edge.from as usize];
            *start -= 1;
            dependents[*start] = edge.to;
        }
        Self {
            starts,
            dependents,
            waiting,
        }
    }

    #[inline]
    pub(super) fn is_free(&self, member: u32) -> bool {
        self.waiting.get(member as usize).is_none_or(|&n| n == 0)
    }

    #[inline]
    pub(super) fn dependents(&self, member: u32) -> &[u32] {
        &self.dependents[self.range(member)]
    }

    /// Lists the dependents of `member` that waited only for it.
    #[inline]
    pub(super) fn release(&mut self, member: u32, freed: &mut Vec<u32>) {
        for &dependent in &self.dependents[self.range(member)] {
            let waiting = &mut self.waiting[dependent as usize];
            *waiting -= 1;
            if *waiting == 0 {
                freed.push(dependent);
            }
        }
    }

    #[inline]
    fn range(&self, member: u32) -> std::ops::Range<usize> {
        match self.starts.get(member as usize..) {
            Some(&[start, end, ..]) => start..end,
            _ => 0..0,
        }
    }
}
