//! Telling in one comparison that a poll is an ordinary one.

use super::Phase;
use super::register::words;

/// Which thread is stepping, and in the low bits the innermost scope's phase and the test kit's
/// flag. One comparison then tells a yield point that nothing is out of the ordinary.
///
/// A thread is known by the address of a thread-local, which is cheaper to get than its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Presence(u64);

impl Presence {
    pub(super) const NOBODY: Self = Self(0);
    const PHASE: u64 = 0b011;
    const TRAPPED: u64 = 0b100;

    #[inline]
    pub(super) fn current() -> Self {
        #[repr(align(8))]
        struct Mark(#[expect(dead_code, reason = "gives it an address of its own")] u8);
        thread_local! {
            static MARK: Mark = const { Mark(0) };
        }
        MARK.with(|mark| Self(std::ptr::from_ref(mark).addr() as u64))
    }

    #[inline]
    pub(super) fn thread(self) -> Self {
        Self(self.0 & !(Self::PHASE | Self::TRAPPED))
    }

    #[inline]
    pub(super) fn phase(self) -> Phase {
        match self.0 & Self::PHASE {
            0 => Phase::Running,
            1 => Phase::Interrupted,
            _ => Phase::Expired,
        }
    }

    #[inline]
    pub(super) fn with(self, phase: Phase) -> Self {
        Self(self.0 & !Self::PHASE | phase as u64)
    }

    pub(super) fn trapped(self) -> Self {
        Self(self.0 | Self::TRAPPED)
    }
}

words! {
    Presence: |presence: Presence| presence.0, Presence;
}
