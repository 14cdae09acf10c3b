//! Source locations as small numbers.

use std::panic::Location;
use std::ptr;
use std::sync::OnceLock;

const SLOT_BITS: u32 = 12;
const SLOTS: usize = 1 << SLOT_BITS;
/// How many slots a location may try. Past that, snapshots just do not say where it is.
const PROBES: usize = 16;

/// A hash table that is only added to, so reading it takes no lock.
static LOCATIONS: [OnceLock<&'static Location<'static>>; SLOTS] =
    [const { OnceLock::new() }; SLOTS];

/// Where a yield point stands in the source. Unlike a reference, it can pass through an atomic.
#[derive(Clone, Copy)]
pub(crate) struct Site(pub(super) u16);

impl Site {
    pub(crate) const UNKNOWN: Self = Self(0);

    #[inline]
    pub(crate) fn of(location: &'static Location<'static>) -> Self {
        // Locations lie close together in a program's data, so their addresses spread well.
        let home = (ptr::from_ref(location).addr() / align_of::<Location<'_>>()) % SLOTS;
        match LOCATIONS[home].get() {
            Some(known) if ptr::eq(*known, location) => Self::in_slot(home),
            _ => Self::probe(location, home),
        }
    }

    #[cold]
    fn probe(location: &'static Location<'static>, home: usize) -> Self {
        (0..PROBES)
            .map(|attempt| (home + attempt * attempt) % SLOTS)
            .find(|&slot| ptr::eq(*LOCATIONS[slot].get_or_init(|| location), location))
            .map_or(Self::UNKNOWN, Self::in_slot)
    }

    #[inline]
    fn in_slot(slot: usize) -> Self {
        Self(slot as u16 + 1)
    }

    pub(crate) fn location(self) -> Option<&'static Location<'static>> {
        let slot = usize::from(self.0).checked_sub(1)?;
        LOCATIONS.get(slot)?.get().copied()
    }
}
