//! What a pending future asks of the scope that polls it.

use super::Site;
use crate::{Activity, Instant};

/// What one or more pending futures need in order to go on.
#[derive(Clone, Copy)]
pub(crate) struct Wants {
    /// The first step at or after this must poll them. The origin means "the next step".
    pub(crate) at: Instant,
    pub(crate) traits: Traits,
}

impl Wants {
    pub(crate) const NOTHING: Self = Self::untimed(Traits::NONE);

    #[inline]
    pub(crate) const fn untimed(traits: Traits) -> Self {
        Self {
            at: Instant::NEVER,
            traits,
        }
    }

    #[inline]
    pub(crate) fn next_step(site: Site) -> Self {
        Self {
            at: Instant::ORIGIN,
            traits: Traits::label(Activity::Ready, site),
        }
    }

    /// The wants of both.
    #[inline]
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            at: self.at.min(other.at),
            traits: self.traits.and(other.traits),
        }
    }

    /// The same, but woken no later than `at`.
    #[inline]
    pub(crate) fn by(mut self, at: Instant) -> Self {
        self.at = self.at.min(at);
        self
    }

    #[inline]
    pub(crate) fn with(mut self, traits: Traits) -> Self {
        self.traits = self.traits.and(traits);
        self
    }

    /// Whether these would make a scope do anything, beyond describing itself in a snapshot.
    #[inline]
    pub(crate) fn matter(self) -> bool {
        self.at != Instant::NEVER || self.traits.0 & Traits::FLAGS != 0
    }
}

/// Flags in the low byte, which add up. Above them a label for snapshots, an activity and a site,
/// of which the last one given wins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Traits(pub(super) u32);

impl Traits {
    pub(crate) const NONE: Self = Self(0);
    /// A manual step must poll it, whatever the time.
    pub(crate) const TICKING: Self = Self(1);
    /// It must not be dropped before the grace ends.
    pub(crate) const SHIELDED: Self = Self(1 << 1);
    /// It waits for time to pass. Having a deadline does not count.
    pub(crate) const ASLEEP: Self = Self(1 << 2);
    /// Part of these wants belongs to a future that has since been dropped. Never leaves a scope.
    pub(crate) const STALE: Self = Self(1 << 3);
    /// More is wanted in a roster that has just been opened. Never leaves a scope either.
    pub(crate) const ROSTERED: Self = Self(1 << 4);

    /// The label of a task that waits for named tasks inside it.
    pub(crate) const CHILDREN: Self = Self::label(Activity::Children, Site::UNKNOWN);

    const FLAGS: u32 = 0xff;
    const ACTIVITIES: [Activity; 8] = [
        Activity::Foreign,
        Activity::Running,
        Activity::Ready,
        Activity::Ticking,
        Activity::Sleeping,
        Activity::Waiting,
        Activity::Io,
        Activity::Children,
    ];

    #[inline]
    pub(crate) const fn label(activity: Activity, site: Site) -> Self {
        Self((activity as u32) << 8 | (site.0 as u32) << 16)
    }

    #[inline]
    pub(crate) const fn and(self, other: Self) -> Self {
        let kept = if other.0 > Self::FLAGS {
            self.0 & Self::FLAGS
        } else {
            self.0
        };
        Self(kept | other.0)
    }

    #[inline]
    pub(crate) fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    #[inline]
    pub(crate) fn has_same_flags(self, other: Self) -> bool {
        (self.0 ^ other.0) & Self::FLAGS == 0
    }

    #[inline]
    pub(crate) fn without(self, flag: Self) -> Self {
        Self(self.0 & !flag.0)
    }

    /// The flag if `condition` holds, or else nothing.
    #[inline]
    pub(crate) fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    pub(crate) fn activity(self) -> Activity {
        Self::ACTIVITIES[(self.0 >> 8) as usize % Self::ACTIVITIES.len()]
    }

    pub(crate) fn site(self) -> Site {
        Site((self.0 >> 16) as u16)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_reads_back_and_replaces_an_earlier_one_while_flags_add_up() {
        for activity in Traits::ACTIVITIES {
            let traits = Traits::label(Activity::Io, Site(9))
                .and(Traits::SHIELDED)
                .and(Traits::label(activity, Site(7)))
                .and(Traits::TICKING);
            assert_eq!((traits.activity(), traits.site().0), (activity, 7));
            assert!(traits.has(Traits::SHIELDED) && traits.has(Traits::TICKING));
        }
    }
}
