//! Keeping evaluation within its limits. A few lines of functions can describe a huge value.

use stepclock_resources::resource::{Data, Value};

use super::limits::{DEPTH, ITEM_WEIGHT, VALUE_WEIGHT, in_mib};

/// The limit that was reached.
#[derive(Clone, Copy, Debug)]
pub(super) enum Excess {
    Weight,
    Depth,
}

impl Excess {
    pub(super) fn message(self) -> String {
        match self {
            Self::Weight => format!("this makes more than {} of values", in_mib(VALUE_WEIGHT)),
            Self::Depth => format!("this value is nested more than {DEPTH} deep"),
        }
    }
}

/// What the evaluation of one resource or output has used.
#[derive(Debug, Default)]
pub(super) struct Budget {
    spent: usize,
}

impl Budget {
    pub(super) fn spent(&self) -> usize {
        self.spent.min(VALUE_WEIGHT)
    }

    pub(super) fn is_used_up(&self) -> bool {
        self.spent > VALUE_WEIGHT
    }

    /// Pays for so many items and bytes, before they are made.
    pub(super) fn spend(&mut self, items: usize, bytes: usize) -> Result<(), Excess> {
        let weight = items.saturating_mul(ITEM_WEIGHT).saturating_add(bytes);
        self.spent = self.spent.saturating_add(weight);
        if self.is_used_up() {
            return Err(Excess::Weight);
        }
        Ok(())
    }

    /// Pays for a value that will stand `depth` levels down. Its parts may be shared, and count
    /// each time: that is what it costs to store.
    pub(super) fn take(&mut self, value: &Value, depth: usize) -> Result<(), Excess> {
        if depth > DEPTH {
            return Err(Excess::Depth);
        }
        let bytes = match value.data() {
            Data::Map(map) => map.keys().map(str::len).sum(),
            _ => value.text().map_or(0, |text| text.len()),
        };
        self.spend(1, bytes)?;
        value
            .parts()
            .try_for_each(|part| self.take(part, depth + 1))
    }
}
