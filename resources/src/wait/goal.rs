//! What completes a wait, and what fails it.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::{Counts, Received, Signals};

#[derive(Clone, Debug)]
pub(super) struct Goal {
    pub(super) senders: Senders,
    /// This many failures, from anyone, do not fail the wait.
    pub(super) tolerated: usize,
    /// A wait that has failed ends only once every sender has given its verdict.
    pub(super) all_verdicts: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Senders {
    /// So many successes, from anyone.
    Count(NonZeroUsize),
    /// A success from each of these, less those that are tolerated.
    Ids(Arc<Ids>),
}

/// At least one id, and none twice.
#[derive(Debug)]
pub(super) struct Ids {
    in_order: Vec<String>,
    set: HashSet<String>,
}

impl Senders {
    pub(super) fn of_ids(ids: impl Iterator<Item = String>) -> Option<Self> {
        let mut set = HashSet::new();
        let in_order: Vec<_> = ids.filter(|id| set.insert(id.clone())).collect();
        (!in_order.is_empty()).then(|| Self::Ids(Arc::new(Ids { in_order, set })))
    }
}

impl Goal {
    pub(super) fn one_success() -> Self {
        Self {
            senders: Senders::Count(NonZeroUsize::MIN),
            tolerated: 0,
            all_verdicts: false,
        }
    }

    pub(super) fn has_ids(&self) -> bool {
        matches!(self.senders, Senders::Ids(_))
    }

    /// How many successes complete the wait.
    pub(super) fn needed(&self) -> usize {
        match &self.senders {
            Senders::Count(count) => count.get(),
            Senders::Ids(ids) => ids.in_order.len().saturating_sub(self.tolerated),
        }
    }

    pub(super) fn has_too_many_failures(&self, counts: Counts) -> bool {
        counts.failures() > self.tolerated
    }

    /// Whether the list could show a verdict. If not, there is no need to read it.
    pub(super) fn could_be_decided(&self, counts: Counts) -> bool {
        if !self.has_too_many_failures(counts) {
            return counts.successes() >= self.needed();
        }
        let verdicts = counts.successes().saturating_add(counts.failures());
        !self.all_verdicts || verdicts >= self.needed().saturating_add(self.tolerated)
    }

    /// Whether the wait has failed, and has no verdict left to wait for.
    pub(super) fn ends_in_failure(&self, signals: &Signals) -> bool {
        let counts = signals.counts();
        self.has_too_many_failures(counts)
            && self.could_be_decided(counts)
            && (!self.all_verdicts || self.ids().all(|id| signals.has_verdict(id)))
    }

    /// Whether a success from this sender counts.
    pub(super) fn wants(&self, signal: &Received) -> bool {
        match (&self.senders, signal.signal().given_id()) {
            (Senders::Count(_), _) => true,
            (Senders::Ids(ids), Some(id)) => ids.set.contains(id),
            (Senders::Ids(_), None) => false,
        }
    }

    pub(super) fn received(&self, signals: &Signals) -> usize {
        match self.senders {
            Senders::Count(_) => signals.counts().successes(),
            Senders::Ids(_) => self.ids().filter(|id| signals.has_succeeded(id)).count(),
        }
    }

    pub(super) fn missing<'a>(&'a self, signals: &'a Signals) -> impl Iterator<Item = &'a str> {
        self.ids().filter(|id| !signals.has_succeeded(id))
    }

    fn ids(&self) -> impl Iterator<Item = &str> {
        let ids = match &self.senders {
            Senders::Count(_) => &[][..],
            Senders::Ids(ids) => &ids.in_order,
        };
        ids.iter().map(String::as_str)
    }
}
