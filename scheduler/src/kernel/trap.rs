//! The test kit's way to stop a task at a chosen yield point.

use std::panic::Location;
use std::sync::Mutex;

use crate::sync::lock;

/// Lists the yield points that a task passes, and springs at one of them.
pub(crate) struct Trap(Mutex<State>);

struct State {
    passages: Vec<Passage>,
    spring_at: Option<usize>,
    /// It has sprung, and the kit has not yet acted on that.
    is_holding: bool,
}

/// One moment at which a task can be stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Passage {
    pub(crate) location: &'static Location<'static>,
    /// The future inside a `wait` or `io` has been polled, so its effect may be half done.
    pub(crate) midway: bool,
}

impl Trap {
    pub(crate) fn new(spring_at: Option<usize>) -> Self {
        Self(Mutex::new(State {
            passages: Vec::new(),
            spring_at,
            is_holding: false,
        }))
    }

    /// Records a passage. True if the yield point must stay pending until the step ends.
    #[cold]
    pub(crate) fn pass(&self, passage: Passage) -> bool {
        let mut state = lock(&self.0);
        if !state.is_holding {
            state.is_holding = state.spring_at == Some(state.passages.len());
            state.passages.push(passage);
        }
        state.is_holding
    }

    /// Lets yield points go on. True if it had sprung since the last call.
    pub(crate) fn release(&self) -> bool {
        std::mem::take(&mut lock(&self.0).is_holding)
    }

    pub(crate) fn take_passages(&self) -> Vec<Passage> {
        std::mem::take(&mut lock(&self.0).passages)
    }
}
