//! Takes the place of `spans.rs` when the `tracing` feature is off, and compiles to nothing.

use std::sync::Mutex;

use super::NodeId;
use super::tree::Tree;
use crate::EventKind;

#[derive(Default)]
pub(crate) struct Spans {}

pub(crate) struct Entered;

impl Entered {
    #[inline]
    pub(crate) fn exit(self) {}
}

impl Spans {
    #[inline]
    pub(crate) fn are_wanted(&self) -> bool {
        false
    }

    #[inline]
    pub(crate) fn enter(&self, _: NodeId) -> Entered {
        Entered
    }

    pub(super) fn record(&self, _: &Mutex<Tree>, _: NodeId, _: EventKind<'_>) {}
}
