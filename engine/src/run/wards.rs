//! Supervising the live resources, each as a member of one group that outlasts the runs.
//!
//! An instance that is being supervised is written by that task alone. Whoever else wants to act
//! on it, or write it, takes a [`Pause`].

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use stepclock::{Cx, GroupHandle, Ticket, Watch};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Attempt, ResourceError, Schema, Value};
use stepclock_resources::sync::lock;

use super::desk::{Desk, Purpose};
use super::{Run, Setback, Stay, Tenure};
use crate::instance::{Followup, Instance, InstanceId, Intent};
use crate::status::{Action, Phase};
use crate::store::next;
use crate::timestamp::Timestamp;

/// After so many changes of health a new run begins, which lets old timelines be dropped.
const EVENTS_PER_RUN: usize = 1000;

pub(super) struct Wards {
    group: GroupHandle<'static, ()>,
    seats: Mutex<HashMap<InstanceId, Seat>>,
    /// Every instance that has been unready, or has failed, since it was last seen to be well.
    troubled: Mutex<HashSet<InstanceId>>,
    /// The instances whose supervision has had nothing more to do, since their latest action.
    pub(super) finished: Mutex<HashSet<InstanceId>>,
    /// The stoppable instances that this holder has started.
    pub(super) started: Mutex<HashSet<InstanceId>>,
    events: AtomicUsize,
    /// Moves with a ward's health, a pause's end, and a debt.
    pub(super) pulse: Watch<()>,
}

#[derive(Clone)]
enum Seat {
    Supervised(Ticket),
    Paused,
}

/// The sole right to act on a live instance. Afterwards it is supervised, if it is fit to be.
pub(super) struct Pause {
    tenure: Arc<Tenure>,
    cx: Cx,
    id: InstanceId,
}

impl Wards {
    pub(super) fn new(group: GroupHandle<'static, ()>) -> Self {
        Self {
            group,
            seats: Mutex::default(),
            troubled: Mutex::default(),
            finished: Mutex::default(),
            started: Mutex::default(),
            events: AtomicUsize::default(),
            pulse: Watch::empty(),
        }
    }

    /// Whether it is supervised, or soon will be again.
    pub(super) fn has(&self, id: &InstanceId) -> bool {
        lock(&self.seats).contains_key(id)
    }

    pub(super) fn is_paused(&self, id: &InstanceId) -> bool {
        matches!(lock(&self.seats).get(id), Some(Seat::Paused))
    }

    pub(super) fn note_health(&self, id: &InstanceId) {
        lock(&self.troubled).insert(id.clone());
        self.pulse.set(());
    }

    pub(super) fn is_timeline_full(&self) -> bool {
        self.events.fetch_add(1, Ordering::Relaxed) % EVENTS_PER_RUN == EVENTS_PER_RUN - 1
    }

    /// Supervises nothing anew, and interrupts the supervision of the instances that are not spared.
    pub(super) fn close(&self, is_spared: impl Fn(&InstanceId) -> bool) {
        self.group.close();
        // In order, so that a run repeats exactly.
        let mut seats = Vec::from_iter(lock(&self.seats).clone());
        seats.sort_by(|a, b| a.0.cmp(&b.0));
        for (id, seat) in seats {
            if let (Seat::Supervised(ticket), false) = (seat, is_spared(&id)) {
                self.group.cancel(ticket.id());
            }
        }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        lock(&self.tenure.wards.seats).remove(&self.id);
        self.tenure.watch_over(&self.cx, &self.id);
        self.tenure.wards.pulse.set(());
    }
}

impl Tenure {
    pub(super) fn schema(&self, row: &Instance) -> Option<&Schema> {
        self.engine
            .types
            .schema(&row.type_name)
            .filter(|_| !row.nested)
    }

    pub(super) fn is_stoppable(&self, row: &Instance) -> bool {
        self.schema(row).is_some_and(Schema::is_stoppable)
    }

    /// Whether there is anything for a holder to stay for.
    pub(super) fn is_live(&self) -> bool {
        let is_supervised = !lock(&self.wards.seats).is_empty();
        self.terms.stay != Stay::Once
            && (is_supervised || lock(&self.ledger).iter().any(|row| self.is_stoppable(row)))
    }

    /// Ends the supervision of an instance, once nobody else has it paused.
    pub(super) async fn pause(
        self: &Arc<Self>,
        cx: &Cx,
        id: &InstanceId,
    ) -> stepclock::Result<Pause> {
        let mut pulse = self.wards.pulse.reader();
        let seat = loop {
            let seat = lock(&self.wards.seats).insert(id.clone(), Seat::Paused);
            if !matches!(seat, Some(Seat::Paused)) {
                break seat;
            }
            next(cx, &mut pulse).await?;
        };
        let pause = Pause {
            tenure: self.clone(),
            cx: cx.clone(),
            id: id.clone(),
        };
        if let Some(Seat::Supervised(ticket)) = seat {
            self.wards.group.cancel(ticket.id());
            cx.shield(ticket.outcome(cx)).await?;
        }
        Ok(pause)
    }

    /// Begins to supervise an instance as it is stored, if it is fit for that and has no seat.
    pub(super) fn watch_over(self: &Arc<Self>, cx: &Cx, id: &InstanceId) {
        let Some(row) = lock(&self.ledger).get(id).cloned() else {
            return;
        };
        let Some(driver) = self.engine.types.driver(&row.type_name) else {
            return;
        };
        let is_stoppable = driver.schema().is_stoppable();
        let is_fit = match row.followup() {
            None => row.status.phase != Phase::Stopped,
            Some(next) => {
                !is_stoppable
                    && next == Followup::Retry
                    && row.status == Action::Update.at(Phase::Failed)
            }
        };
        // Even a single run may need a service to be restarted. A holder that only rules runs none.
        let is_wanted =
            (is_stoppable || self.terms.stay != Stay::Once) && lock(&self.directory).is_some();
        let state = || row.state.as_ref().map(Value::reveal);
        if is_fit
            && is_wanted
            && !self.wards.has(id)
            && !lock(&self.wards.finished).contains(id)
            && state().is_some_and(|it| driver.stays_live(it))
        {
            let task = self.clone().supervise(cx.clone(), driver.clone(), row);
            if let Ok(ticket) = self.wards.group.submit(id.path.clone(), task) {
                lock(&self.wards.seats).insert(id.clone(), Seat::Supervised(ticket));
            }
        }
    }

    async fn supervise(
        self: Arc<Self>,
        cx: Cx,
        driver: Driver,
        row: Arc<Instance>,
    ) -> stepclock::Result<()> {
        let (cx, desk) = (&cx, Desk::new(&self, &driver, &row, Purpose::Care));
        let (Some(inputs), Some(state)) = (row.latest_inputs(), &row.state) else {
            return Ok(());
        };
        let site = desk.site(cx, Attempt::First);
        let call = driver.supervise(cx, &site, &inputs.props, state.reveal());
        let ended = self.notices.follow(cx, &row.id.path, call).await;
        if cx.interrupt().is_some() || self.is_aborted() {
            return Ok(());
        }

        let mut row = desk.row();
        match &ended {
            Ok(()) if driver.schema().is_stoppable() => row.stop("it ended by itself"),
            Ok(()) => {
                lock(&self.wards.finished).insert(row.id.clone());
                if row.intent.is_none() {
                    row.complete();
                }
            }
            Err(error) => self.give_up(cx, &mut row, error),
        }
        // If that fails, the tenure is ending.
        let _ = self.put(cx, &row).await;
        lock(&self.wards.seats).retain(|id, seat| *id != row.id || matches!(seat, Seat::Paused));
        self.wards.note_health(&row.id);
        let run = lock(&self.run).upgrade();
        if let (Some(run), Err(_)) = (run, ended) {
            run.fail_once(cx, &row);
        }
        self.stir();
        Ok(())
    }

    /// Leaves an instance as a failed update would, for `resolve` or `up` to try again.
    pub(super) fn give_up(&self, cx: &Cx, row: &mut Instance, error: &ResourceError) {
        row.intent = row.intent.take().or_else(|| {
            Some(Intent {
                inputs: row.applied.clone()?,
                key: self.random_hex().ok()?,
                began: Timestamp::now(cx),
                next: Followup::Retry,
                checkpoint: None,
            })
        });
        row.status.action = row.next_action();
        row.fall_short(
            Phase::Failed,
            Followup::Retry,
            self.masked(&error.to_string()),
        );
    }
}

impl Run {
    /// Waits while any of the instances that `matters` picks is unready, and fails if one has.
    pub(super) async fn until_well(
        &self,
        cx: &Cx,
        matters: impl Fn(&InstanceId) -> bool,
    ) -> Result<(), Setback> {
        let (tenure, wards) = (&self.tenure, &self.tenure.wards);
        let mut pulse = None;
        loop {
            let mut unwell = Vec::new();
            lock(&wards.troubled).retain(|id| {
                let row = lock(&tenure.ledger).get(id).cloned();
                let row = row.filter(|row| match row.status.phase {
                    Phase::InProgress => true,
                    Phase::Failed => row.intent.is_some() && !wards.has(id),
                    _ => false,
                });
                unwell.extend(row.clone().filter(|_| matters(id)));
                row.is_some()
            });
            let failed = unwell
                .iter()
                .filter(|row| row.status.phase == Phase::Failed);
            if let Some(row) = failed.min_by_key(|row| &row.id) {
                return Err(self.fail_once(cx, row));
            }
            if unwell.is_empty() {
                return Ok(());
            }
            let pulse = pulse.get_or_insert_with(|| wards.pulse.reader());
            let halted = async { tenure.until_halted(cx).await.map(|_| true) };
            let moved = async { next(cx, pulse).await.map(|()| false) };
            if Box::pin(cx.race(halted, moved)).await? {
                return Err(Setback::Stopped);
            }
        }
    }
}
