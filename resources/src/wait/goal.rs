//! What completes a wait.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::{Received, Signals};

#[derive(Clone, Debug)]
pub(super) enum Goal {
    /// So many successes, from anyone.
    Count(NonZeroUsize),
    /// A success from each of these.
    Ids(Arc<Ids>),
}

/// At least one id, and none twice.
#[derive(Debug)]
pub(super) struct Ids {
    in_order: Vec<String>,
    set: HashSet<String>,
}

impl Goal {
    pub(super) fn of_ids(ids: impl Iterator<Item = String>) -> Option<Self> {
        let mut set = HashSet::new();
        let in_order: Vec<_> = ids.filter(|id| set.insert(id.clone())).collect();
        (!in_order.is_empty()).then(|| Self::Ids(Arc::new(Ids { in_order, set })))
    }

    pub(super) fn needed(&self) -> usize {
        match self {
            Self::Count(count) => count.get(),
            Self::Ids(ids) => ids.in_order.len(),
        }
    }

    /// Whether a success from this sender counts.
    pub(super) fn wants(&self, signal: &Received) -> bool {
        match (self, signal.signal().given_id()) {
            (Self::Count(_), _) => true,
            (Self::Ids(ids), Some(id)) => ids.set.contains(id),
            (Self::Ids(_), None) => false,
        }
    }

    pub(super) fn received(&self, signals: &Signals) -> usize {
        match self {
            Self::Count(_) => signals.counts().successes(),
            Self::Ids(_) => self.needed() - self.missing(signals).count(),
        }
    }

    pub(super) fn missing<'a>(&'a self, signals: &'a Signals) -> impl Iterator<Item = &'a str> {
        let ids = match self {
            Self::Count(_) => &[][..],
            Self::Ids(ids) => &ids.in_order,
        };
        let ids = ids.iter().map(String::as_str);
        ids.filter(|id| !signals.has_succeeded(id))
    }
}
