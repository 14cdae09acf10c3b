//! A `tracing` span for each named task, with its notes and its outcome as events.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tracing::level_filters::LevelFilter;
use tracing::span::EnteredSpan;
use tracing::{Span, info, info_span, warn};

use super::NodeId;
use super::tree::Tree;
use crate::sync::lock;
use crate::text::Escaped;
use crate::{EventKind, Status};

const TARGET: &str = "stepclock";

/// The spans of a runner's live tasks. With no subscriber it stays empty, and takes no lock.
#[derive(Default)]
pub(crate) struct Spans {
    any: AtomicBool,
    live: Mutex<BTreeMap<NodeId, Span>>,
}

/// Keeps a task's span entered while the task is polled.
pub(crate) struct Entered(Option<EnteredSpan>);

impl Entered {
    #[inline]
    pub(crate) fn exit(self) {
        drop(self.0);
    }
}

impl Spans {
    /// Whether some subscriber may want an event.
    #[inline]
    pub(crate) fn are_wanted(&self) -> bool {
        LevelFilter::current() >= LevelFilter::WARN || self.any.load(Relaxed)
    }

    #[inline]
    pub(crate) fn enter(&self, node: NodeId) -> Entered {
        if !self.any.load(Relaxed) {
            return Entered(None);
        }
        Entered(self.span_of(node).map(Span::entered))
    }

    /// Opens a task's span inside the current one, writes an event to it, or closes it.
    #[cold]
    pub(super) fn record(&self, tree: &Mutex<Tree>, node: NodeId, kind: EventKind<'_>) {
        let name = Escaped(lock(tree).name(node).clone());
        match kind {
            EventKind::Started => {
                let span = info_span!(target: TARGET, "task", %name);
                if !span.is_disabled() {
                    lock(&self.live).insert(node, span);
                    self.any.store(true, Relaxed);
                }
            }
            EventKind::Noted(_) => {
                let span = self.span_of(node).unwrap_or_else(Span::current);
                info!(target: TARGET, parent: &span, "{kind}");
            }
            EventKind::Skipped => info!(target: TARGET, task = %name, "{kind}"),
            EventKind::Finished(status) => {
                let span = lock(&self.live).remove(&node);
                let span = span.unwrap_or_else(Span::current);
                // The name is repeated for a subscriber that takes warnings and no spans.
                if matches!(status, Status::Failed | Status::TimedOut) {
                    warn!(target: TARGET, parent: &span, task = %name, "{status}");
                } else {
                    info!(target: TARGET, parent: &span, "{status}");
                }
            }
        }
    }

    fn span_of(&self, node: NodeId) -> Option<Span> {
        lock(&self.live).get(&node).cloned()
    }
}
