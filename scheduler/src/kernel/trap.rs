//! The test kit's way to stop a task at a chosen yield point.

use std::panic::Location;
use std::sync::Mutex;

use crate::sync::lock;

/// Lists the yield points that a task passes, and springs at one of them.
pub(crate) struct Trap {
    spring_at: Option<usize>,
    passages: Mutex<Vec<Passage>>,
}

/// One moment at which a task can be stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Passage {
    pub(crate) location: &'static Location<'static>,
    /// The future inside a `wait` or `io` has been polled, so its effect may be half done.
    pub(crate) midway: bool,
}

impl Trap {
    pub(crate) fn new(spring_at: Option<usize>) -> Self {
        Self {
            spring_at,
            passages: Mutex::default(),
        }
    }

    /// Records a passage. True if the yield point must stay pending until the step ends.
    #[cold]
    pub(crate) fn pass(&self, passage: Passage) -> bool {
        let mut passages = lock(&self.passages);
        passages.push(passage);
        self.spring_at == Some(passages.len() - 1)
    }

    /// Where the trap has sprung, if it has.
    pub(crate) fn sprung(&self) -> Option<Passage> {
        lock(&self.passages).get(self.spring_at?).copied()
    }

    pub(crate) fn passages(&self) -> Vec<Passage> {
        lock(&self.passages).clone()
    }
}
