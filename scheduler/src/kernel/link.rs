//! How a pending yield point or scope stays in touch with the scope that polls it.

use std::mem;
use std::task::{Context, Waker};

use super::table::EntryId;
use super::{RosterId, Shared, Site, Traits, Wants};
use crate::sync::lock;

/// Carries one future's wants to the innermost scope, and takes them back when it is dropped.
pub(crate) struct Link<'a> {
    pub(crate) shared: &'a Shared,
    place: Place,
    /// The low bits of the number of the step that first polled the owner.
    first_step: u32,
}

/// Where the wants were last left: nowhere, in the frame, or in this entry of the table.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Place(u32);

impl Place {
    const NOWHERE: Self = Self(u32::MAX);
    const FRAME: Self = Self(u32::MAX - 1);

    #[inline]
    fn entry(self) -> Option<EntryId> {
        (self.0 < Self::FRAME.0).then_some(EntryId(self.0))
    }
}

impl<'a> Link<'a> {
    #[inline]
    pub(crate) fn new(shared: &'a Shared) -> Self {
        Self {
            shared,
            place: Place::NOWHERE,
            first_step: 0,
        }
    }

    /// Whether the owner has returned `Pending`, and has not finished since.
    #[inline]
    pub(crate) fn is_parked(&self) -> bool {
        self.place != Place::NOWHERE
    }

    /// The owner is being polled for the first time.
    #[inline]
    pub(crate) fn begin(&mut self) {
        self.first_step = self.shared.frame.step() as u32;
    }

    /// How many steps have begun since then, up to the one numbered `step`.
    #[inline]
    pub(crate) fn age_at(&self, step: u64) -> u64 {
        u64::from((step as u32).wrapping_sub(self.first_step))
    }

    /// Begins an owner that might be ready at once, and says whether it may go on in this step.
    ///
    /// Yielding in an interrupted scope would get that scope dropped, so there the owner draws on
    /// the allowance for reports instead. Once that is gone too, being dropped is the intent.
    #[inline]
    pub(crate) fn admit(&mut self, context: &Context<'_>) -> bool {
        let frame = &self.shared.frame;
        self.begin();
        if frame.is_interrupted() {
            frame.spend_report()
        } else {
            self.admit_on_budget(context, Traits::NONE)
        }
    }

    /// Whether there is budget left. If not, the owner is parked with `traits` for one step.
    #[inline]
    pub(crate) fn admit_on_budget(&mut self, context: &Context<'_>, traits: Traits) -> bool {
        let admitted = self.shared.frame.has_budget();
        if !admitted {
            self.park(context, Wants::next_step(Site::UNKNOWN).with(traits));
        }
        admitted
    }

    /// Finishes an admitted owner. It spends budget unless it has cost its task a step.
    #[inline]
    pub(crate) fn finish_and_pay(&mut self) {
        let frame = &self.shared.frame;
        if frame.is_here() && self.age_at(frame.step()) == 0 {
            frame.spend_budget();
        }
        self.finish();
    }

    /// Tells the innermost scope what the owner waits for. Only for use inside the step.
    #[inline]
    pub(crate) fn park(&mut self, context: &Context<'_>, wants: Wants) {
        if self.shared.frame.is_scopes_own(context.waker()) && self.place.entry().is_none() {
            self.park_in_frame(wants);
        } else {
            self.park_in_roster(context.waker(), wants);
        }
    }

    /// The same for an owner that is in no roster, and is polled with its scope's own waker.
    #[inline(always)]
    pub(crate) fn park_in_frame(&mut self, wants: Wants) {
        self.shared.frame.add_wants(wants);
        self.place = Place::FRAME;
    }

    #[inline]
    pub(crate) fn is_in_frame(&self) -> bool {
        self.place == Place::FRAME
    }

    /// Enters the owner in the innermost scope's roster, in place of any entry that it had.
    ///
    /// If the scope has no roster, this opens one and leaves it in the frame. The scope adopts it
    /// when this poll returns.
    #[inline(never)]
    fn park_in_roster(&mut self, waker: &Waker, wants: Wants) {
        let frame = &self.shared.frame;
        let waker = waker.clone();
        let mut table = lock(&self.shared.table);
        if frame.roster() == RosterId::NONE {
            frame.set_roster(table.open(frame.phase()));
            frame.add_wants(Wants::untimed(Traits::ROSTERED));
        }
        let replaced = self.place.entry().and_then(|entry| table.leave(entry));
        self.place = Place(table.enter(frame.roster(), wants, waker).0);
        drop(table);
        drop(replaced);
    }

    /// The same from outside the step, where the owner belongs to the runner's own scope.
    #[cold]
    pub(crate) fn park_outside(&mut self, context: &Context<'_>, wants: Wants) {
        let waker = context.waker().clone();
        let mut table = lock(&self.shared.table);
        let replaced = self.place.entry().and_then(|entry| table.leave(entry));
        if table.is_closed(RosterId::OUTSIDERS) {
            // The runner was interrupted since the owner looked. Have it look again.
            self.place = Place::FRAME;
            drop(table);
            waker.wake();
        } else {
            self.place = Place(table.enter(RosterId::OUTSIDERS, wants, waker).0);
            drop(table);
            self.shared.announce_outsider();
        }
        drop(replaced);
    }

    /// The owner is about to return `Ready`.
    #[inline]
    pub(crate) fn finish(&mut self) {
        if let Some(entry) = mem::replace(&mut self.place, Place::NOWHERE).entry() {
            leave_roster(self.shared, entry);
        }
    }

    /// The owner is being dropped while it is pending.
    #[inline(never)]
    fn abandon(&mut self) {
        let frame = &self.shared.frame;
        match self.place.entry() {
            Some(entry) => leave_roster(self.shared, entry),
            // Wants cannot be subtracted from the frame, so the scope gathers them afresh.
            None if frame.is_here() && frame.wants().matter() => {
                frame.add_wants(Wants::untimed(Traits::STALE));
            }
            None => {}
        }
    }
}

#[inline(never)]
fn leave_roster(shared: &Shared, entry: EntryId) {
    let waker = lock(&shared.table).leave(entry);
    if waker.is_some() && !shared.frame.is_here() {
        // The runner may be planning to wake for it.
        shared.announce_outsider();
    }
}

impl Drop for Link<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_parked() {
            self.abandon();
        }
    }
}
