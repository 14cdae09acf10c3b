//! Pending yield points that their scope cannot reach by polling, and must wake.

use std::mem;
use std::task::Waker;

use super::{Phase, Timer, Timers, Traits, Wants};
use crate::Instant;

/// Holds a roster for each scope that needs one. The wakers that it gives back must be woken or
/// dropped only after its lock is released, since either can run any code.
///
/// An entry is *armed* while it has its waker and a timer in its roster. Then it
/// is *fired*, until its yield point is polled or dropped. Only the yield point frees it.
pub(crate) struct Table {
    entries: Slab<Entry>,
    rosters: Slab<Roster>,
}

/// Names a scope's roster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RosterId(pub(super) u32);

impl RosterId {
    /// The yield points that were polled outside the runner's step.
    pub(crate) const OUTSIDERS: Self = Self(0);
    pub(crate) const NONE: Self = Self(u32::MAX);
}

/// Names an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct EntryId(pub(super) u32);

struct Entry {
    waker: Option<Waker>,
    roster: RosterId,
    at: Instant,
    traits: Traits,
}

impl Entry {
    /// Whether `timer`, found among the `ticking` or other timers of `roster`, stands for this.
    fn is_armed_by(&self, timer: Timer, roster: RosterId, ticking: bool) -> bool {
        self.waker.is_some()
            && (self.at, self.roster) == (timer.at, roster)
            && self.traits.has(Traits::TICKING) == ticking
    }
}

struct Roster {
    timed: Timers,
    /// Apart from the rest, so that a manual step finds them without a search.
    ticking: Timers,
    /// The scope's phase when the armed entries were last polled.
    phase: Phase,
    members: u32,
    fired: u32,
    shielded: u32,
    asleep: u32,
    /// Its scope has ended, and it lasts only until its fired entries are gone.
    closed: bool,
}

/// The state of a roster, as its scope needs it.
#[derive(Clone, Copy)]
pub(crate) struct RosterSummary {
    pub(crate) wants: Wants,
    pub(crate) members: u32,
    /// Members that were woken and have not been polled since.
    pub(crate) fired: u32,
}

impl Roster {
    fn new(phase: Phase) -> Self {
        Self {
            timed: Timers::default(),
            ticking: Timers::default(),
            phase,
            members: 0,
            fired: 0,
            shielded: 0,
            asleep: 0,
            closed: false,
        }
    }

    fn timers(&mut self, ticking: bool) -> &mut Timers {
        if ticking {
            &mut self.ticking
        } else {
            &mut self.timed
        }
    }

    fn count(&mut self, traits: Traits, change: i32) {
        let change_if = |flag| if traits.has(flag) { change } else { 0 };
        self.members = self.members.wrapping_add_signed(change);
        self.asleep = self.asleep.wrapping_add_signed(change_if(Traits::ASLEEP));
        self.shielded = self
            .shielded
            .wrapping_add_signed(change_if(Traits::SHIELDED));
    }
}

impl Table {
    pub(crate) fn new() -> Self {
        let mut table = Self {
            entries: Slab::default(),
            rosters: Slab::default(),
        };
        table.open(Phase::Running);
        table
    }

    pub(super) fn open(&mut self, phase: Phase) -> RosterId {
        RosterId(self.rosters.insert(Roster::new(phase)))
    }

    /// Ends a scope's roster. Waking its members passes them to whichever scope polls them next.
    #[must_use]
    pub(crate) fn close(&mut self, id: RosterId) -> Vec<Waker> {
        let wakers = self.fire(id, Instant::NEVER, true);
        self.rosters.items[id.0 as usize].closed = true;
        self.free_if_spent(id);
        wakers
    }

    pub(super) fn is_closed(&self, id: RosterId) -> bool {
        self.rosters.items[id.0 as usize].closed
    }

    pub(super) fn enter(&mut self, id: RosterId, wants: Wants, waker: Waker) -> EntryId {
        let Wants { at, traits } = wants;
        let member = self.entries.insert(Entry {
            waker: Some(waker),
            roster: id,
            at,
            traits,
        });
        let roster = &mut self.rosters.items[id.0 as usize];
        roster.count(traits, 1);
        let ticking = traits.has(Traits::TICKING);
        roster.timers(ticking).push(Timer { at, member });
        EntryId(member)
    }

    #[must_use]
    pub(super) fn leave(&mut self, id: EntryId) -> Option<Waker> {
        let entry = &mut self.entries.items[id.0 as usize];
        let (waker, roster_id) = (entry.waker.take(), entry.roster);
        let roster = &mut self.rosters.items[roster_id.0 as usize];
        roster.count(entry.traits, -1);
        roster.fired -= u32::from(waker.is_none());
        self.entries.release(id.0);
        self.free_if_spent(roster_id);
        waker
    }

    /// Fires the members that this poll of their scope must reach: all, if its phase has changed.
    #[must_use]
    pub(crate) fn fire_due(
        &mut self,
        id: RosterId,
        phase: Option<Phase>,
        now: Instant,
        ticks_end: bool,
    ) -> Vec<Waker> {
        let roster = &mut self.rosters.items[id.0 as usize];
        let changed = phase.is_some_and(|phase| mem::replace(&mut roster.phase, phase) != phase);
        self.fire(id, if changed { Instant::NEVER } else { now }, ticks_end)
    }

    /// Takes the wakers of the armed entries that are due by `up_to`, or that tick if `ticks_end`.
    ///
    /// A timer is never removed when its entry leaves, and the entry's place may have been used
    /// again since. So a timer counts only if it still matches what is there.
    fn fire(&mut self, id: RosterId, up_to: Instant, ticks_end: bool) -> Vec<Waker> {
        let roster = &mut self.rosters.items[id.0 as usize];
        let mut due = Vec::new();
        for ticking in [false, true] {
            let up_to = if ticking && ticks_end {
                Instant::NEVER
            } else {
                up_to
            };
            roster.timers(ticking).take_due(up_to, |timer| {
                let entry = self.entries.items.get_mut(timer.member as usize);
                let armed = entry.filter(|entry| entry.is_armed_by(timer, id, ticking));
                due.extend(armed.and_then(|entry| entry.waker.take()));
            });
        }
        roster.fired += due.len() as u32;
        due
    }

    pub(crate) fn fired(&self, id: RosterId) -> u32 {
        self.rosters.items[id.0 as usize].fired
    }

    /// What the roster's members want between them. It also drops timers that have no entry.
    pub(crate) fn summary(&mut self, id: RosterId) -> RosterSummary {
        let roster = &mut self.rosters.items[id.0 as usize];
        let (entries, members) = (&self.entries.items, roster.members as usize);
        let counted = Traits::SHIELDED
            .only_if(roster.shielded > 0)
            .and(Traits::ASLEEP.only_if(roster.asleep > 0));
        let mut wants = Wants::untimed(counted);
        for ticking in [false, true] {
            let is_live = |timer: Timer| {
                let entry = entries.get(timer.member as usize);
                entry.is_some_and(|entry| entry.is_armed_by(timer, id, ticking))
            };
            let timers = roster.timers(ticking);
            timers.tidy(members, is_live);
            if let Some(Timer { at, member }) = timers.earliest(is_live) {
                let traits = entries[member as usize].traits;
                wants = wants.and(Wants { at, traits });
            }
        }
        RosterSummary {
            wants,
            members: roster.members,
            fired: roster.fired,
        }
    }

    /// A closed roster is kept until its last entry leaves, since that entry still names it.
    fn free_if_spent(&mut self, id: RosterId) {
        let roster = &mut self.rosters.items[id.0 as usize];
        if roster.closed && roster.members == 0 && id != RosterId::OUTSIDERS {
            *roster = Roster::new(Phase::Running);
            self.rosters.release(id.0);
        }
    }
}

/// A list whose released places are used again.
struct Slab<T> {
    items: Vec<T>,
    vacant: Vec<u32>,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            vacant: Vec::new(),
        }
    }
}

impl<T> Slab<T> {
    fn insert(&mut self, item: T) -> u32 {
        if let Some(index) = self.vacant.pop() {
            self.items[index as usize] = item;
            return index;
        }
        self.items.push(item);
        self.items.len() as u32 - 1
    }

    fn release(&mut self, index: u32) {
        self.vacant.push(index);
        if self.vacant.len() == self.items.len() && self.items.len() > 64 {
            *self = Self::default();
        }
    }
}
