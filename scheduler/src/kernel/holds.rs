//! The pending `io` calls that keep a fake clock from jumping.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::interrupt::SlowIo;
use crate::sync::lock;
use crate::time::Span;

#[derive(Default)]
pub(crate) struct Holds {
    any: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    live: BTreeMap<Hold, &'static Location<'static>>,
    taken: u64,
    slow_io: Option<SlowIo>,
}

/// One `io` call's claim on the clock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hold(NonZeroU64);

impl Holds {
    pub(crate) fn any(&self) -> bool {
        self.any.load(SeqCst)
    }

    pub(crate) fn take(&self, location: &'static Location<'static>) -> Hold {
        let mut state = lock(&self.state);
        let hold = Hold(NonZeroU64::MIN.saturating_add(state.taken));
        state.taken += 1;
        state.live.insert(hold, location);
        self.any.store(true, SeqCst);
        hold
    }

    /// Gives a hold up. False if it had already outlasted the clock's patience.
    pub(crate) fn release(&self, hold: Hold) -> bool {
        let mut state = lock(&self.state);
        let was_live = state.live.remove(&hold).is_some();
        self.any.store(!state.live.is_empty(), SeqCst);
        was_live
    }

    /// Voids every hold, and remembers the oldest for the messages of later interrupts.
    pub(crate) fn give_up_after(&self, patience: Span) {
        let mut state = lock(&self.state);
        if let Some((_, location)) = state.live.pop_first() {
            state.slow_io = Some(SlowIo { location, patience });
        }
        state.live.clear();
        self.any.store(false, SeqCst);
    }

    pub(crate) fn slow_io(&self) -> Option<SlowIo> {
        lock(&self.state).slow_io
    }
}
