//! Which running members are due, and what they want as a whole.

use crate::Instant;
use crate::kernel::{Row, Timer, Timers, Traits, Wants};

/// The list of tickers may hold this many outdated entries, beyond one for each live one.
const SLACK: usize = 64;

/// An index over the members' rows. The rows are the truth, and entries here may be outdated.
#[derive(Default)]
pub(super) struct Agenda {
    timers: Timers,
    /// Members that want the very next step.
    next: Vec<u32>,
    tickers: Vec<u32>,
    ticking: usize,
    shielded: usize,
    asleep: usize,
}

/// Finds a member's row, unless its slot is vacant.
pub(super) trait Rows {
    fn row(&self, member: u32) -> Option<&Row>;

    #[inline]
    fn has_set(&self, timer: Timer) -> bool {
        self.row(timer.member)
            .is_some_and(|row| row.wakes_at() == timer.at)
    }
}

impl Agenda {
    /// Notes that `member`, which wanted `old`, now wants `new`.
    #[inline(always)]
    pub(super) fn change(&mut self, member: u32, old: Wants, new: Wants, now: Instant) {
        if new.at <= now {
            self.next.push(member);
        } else if new.at != old.at && new.at != Instant::NEVER {
            self.timers.push(Timer { at: new.at, member });
        }
        if !new.traits.has_same_flags(old.traits) {
            self.recount(member, old.traits, new.traits);
        }
    }

    #[inline]
    fn recount(&mut self, member: u32, old: Traits, new: Traits) {
        for (count, flag) in [
            (&mut self.ticking, Traits::TICKING),
            (&mut self.shielded, Traits::SHIELDED),
            (&mut self.asleep, Traits::ASLEEP),
        ] {
            *count = *count + usize::from(new.has(flag)) - usize::from(old.has(flag));
        }
        if new.has(Traits::TICKING) && !old.has(Traits::TICKING) {
            self.tickers.push(member);
        }
    }

    /// Adds the members that this step must poll to `due`, some perhaps twice.
    #[inline]
    pub(super) fn take_due(
        &mut self,
        now: Instant,
        ticks_end: bool,
        rows: &impl Rows,
        due: &mut Vec<u32>,
    ) {
        due.append(&mut self.next);
        self.timers.take_due(now, |timer| {
            if rows.has_set(timer) {
                due.push(timer.member);
            }
        });
        if ticks_end && self.ticking > 0 {
            if self.tickers.len() > self.ticking {
                self.prune_tickers(rows);
            }
            due.extend(&self.tickers);
        }
    }

    /// What the `running` members want between them.
    #[inline]
    pub(super) fn wants(&mut self, rows: &impl Rows, running: usize) -> Wants {
        self.timers.tidy(running, |timer| rows.has_set(timer));
        if self.tickers.len() > 2 * self.ticking + SLACK {
            self.prune_tickers(rows);
        }
        // A member that yielded may have been cancelled, and have ended, later in the same step.
        let is_live = |member| rows.row(member).is_some_and(|row| row.get().is_some());
        let at = if self.next.iter().copied().any(is_live) {
            Instant::ORIGIN
        } else {
            let earliest = self.timers.earliest(|timer| rows.has_set(timer));
            earliest.map_or(Instant::NEVER, |timer| timer.at)
        };
        let traits = Traits::TICKING
            .only_if(self.ticking > 0)
            .and(Traits::SHIELDED.only_if(self.shielded > 0))
            .and(Traits::ASLEEP.only_if(self.asleep > 0));
        Wants { at, traits }
    }

    fn prune_tickers(&mut self, rows: &impl Rows) {
        self.tickers.retain(|&member| {
            let live = rows.row(member).and_then(Row::get);
            live.is_some_and(|wants| wants.traits.has(Traits::TICKING))
        });
        self.tickers.sort_unstable();
        self.tickers.dedup();
    }
}
