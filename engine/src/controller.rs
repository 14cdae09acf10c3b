//! Holds one stack, from taking its lease to giving it back. Only this module knows all the parts.
//!
//! [`lifecycle`] builds the parts and runs their tasks side by side. One of those is the
//! [`reconciler`], which decides what to run next.

mod admission;
mod eviction;
mod lifecycle;
mod observers;
mod reconciler;
mod terms;

use stepclock_resources::resource::Types;

pub(crate) use self::lifecycle::hold;
pub(crate) use self::observers::Observers;
pub(crate) use self::terms::{Stay, Terms};
use crate::store::Store;

/// Which stack to hold, and with what.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) store: Store,
    pub(crate) types: Types,
    pub(crate) name: String,
    pub(crate) observers: Observers,
    /// Whether the hooks of a run's changes wait for its end.
    pub(crate) defers_hooks: bool,
    /// None takes randomness from the system.
    pub(crate) seed: Option<u64>,
}
