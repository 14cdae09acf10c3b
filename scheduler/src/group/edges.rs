//! Which added members wait for which.

/// Each member's dependencies, as they are added.
#[derive(Default)]
pub(super) struct Needs {
    /// Those of the first member, then those of the second, and so on.
    dependencies: Vec<u32>,
    /// How many each has, up to the last that has any.
    counts: Vec<u32>,
}

impl Needs {
    /// `member` must be the last that was added.
    #[inline]
    pub(super) fn push(&mut self, member: u32, dependency: u32) {
        if self.counts.len() <= member as usize {
            self.counts.resize(member as usize + 1, 0);
        }
        self.counts[member as usize] += 1;
        self.dependencies.push(dependency);
    }
}

/// Each member's dependents, side by side in one list. All empty if there are no edges.
#[derive(Default)]
pub(super) struct Edges {
    /// Member `n` has `dependents[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    dependents: Vec<u32>,
    /// How many dependencies each member still waits for.
    waiting: Vec<u32>,
    released: Vec<u32>,
}

impl Edges {
    pub(super) fn new(members: usize, needs: Needs) -> Self {
        if needs.dependencies.is_empty() {
            return Self::default();
        }
        assert!(
            u32::try_from(needs.dependencies.len()).is_ok(),
            "a group has at most 4,294,967,295 edges"
        );
        let (mut starts, mut waiting) = (vec![0; members + 1], needs.counts);
        waiting.resize(members, 0);
        for &dependency in &needs.dependencies {
            starts[dependency as usize] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        // Filling each range from its end turns ends into starts, and keeps the edges' order.
        let mut dependents = vec![0; needs.dependencies.len()];
        let mut dependencies = needs.dependencies.iter().rev();
        for (member, &count) in waiting.iter().enumerate().rev() {
            for &dependency in dependencies.by_ref().take(count as usize) {
                let start = &mut starts[dependency as usize];
                *start -= 1;
                dependents[*start as usize] = member as u32;
            }
        }
        Self {
            starts,
            dependents,
            waiting,
            released: Vec::new(),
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

    /// Notes that `member` holds its dependents up no longer.
    #[inline]
    pub(super) fn release(&mut self, member: u32) {
        if !self.starts.is_empty() {
            self.released.push(member);
        }
    }

    /// Lists the members that have nothing left to wait for since the last call.
    ///
    /// Doing a whole round at once, in passes that have few branches, overlaps the cache misses.
    #[inline]
    pub(super) fn take_freed(&mut self, freed: &mut Vec<u32>) {
        let first = freed.len();
        for &member in &self.released {
            freed.extend_from_slice(self.dependents(member));
        }
        self.released.clear();
        let mut end = first;
        for position in first..freed.len() {
            let dependent = freed[position];
            let waiting = &mut self.waiting[dependent as usize];
            *waiting -= 1;
            freed[end] = dependent;
            end += usize::from(*waiting == 0);
        }
        freed.truncate(end);
    }

    #[inline]
    fn range(&self, member: u32) -> std::ops::Range<usize> {
        match self.starts.get(member as usize..) {
            Some(&[start, end, ..]) => start as usize..end as usize,
            _ => 0..0,
        }
    }
}
