//! Those who are told what happens to a stack.

use std::sync::Arc;

use crate::state::{Event, Summary};
use crate::store::Notes;

type EventObserver = Arc<dyn Fn(&Event) + Send + Sync>;
/// Is told the path of a resource, and a text.
type TextObserver = Arc<dyn Fn(&str, &str) + Send + Sync>;
type ReadyObserver = Arc<dyn Fn(&Summary) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Observers {
    pub(crate) on_event: Option<EventObserver>,
    pub(crate) on_note: Option<TextObserver>,
    pub(crate) on_log: Option<TextObserver>,
    pub(crate) on_ready: Option<ReadyObserver>,
}

impl Observers {
    pub(crate) fn tell_event(&self, event: &Event) {
        if let Some(observer) = &self.on_event {
            observer(event);
        }
    }

    /// Tells of the notes that differ from the earlier ones.
    pub(crate) fn tell_notes(&self, earlier: &Notes, notes: &Notes) {
        let Some(observer) = &self.on_note else {
            return;
        };
        for (path, note) in notes {
            if earlier.get(path) != Some(note) {
                observer(path, note);
            }
        }
    }

    pub(super) fn tell_ready(&self, summary: &Summary) {
        if let Some(observer) = &self.on_ready {
            observer(summary);
        }
    }
}
