//! Settling one resource.

mod live;

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Attempt, Map, Schema};
use stepclock_resources::sync::lock;

use super::action::{Brief, Done};
use super::walk::Place;
use super::{Run, Setback};
use crate::decide::{Move, Target, decide, same_secrecy};
use crate::instance::{Inputs, Instance};
use crate::siblings::{Offer, Siblings};
use crate::stack::Declaration;
use crate::status::Phase;
use crate::store::HandleRow;

struct Step<'a> {
    run: &'a Arc<Run>,
    cx: &'a Cx,
    place: &'a Place,
    type_name: &'a str,
}

impl Run {
    pub(super) async fn step(
        self: &Arc<Self>,
        cx: &Cx,
        declaration: &Declaration,
        place: &Place,
        siblings: &Siblings,
    ) -> Result<Offer, Setback> {
        let step = Step {
            run: self,
            cx,
            place,
            type_name: declaration.type_name(),
        };
        let driver = self.driver(step.type_name);
        let props = declaration.properties(siblings).map_err(|p| p.summary());
        let (driver, props) = match driver.and_then(|driver| Ok((driver, props?))) {
            Ok((driver, props)) => (driver, props.as_map().cloned().unwrap_or_default()),
            Err(reason) => return Err(Box::pin(step.refuse(&reason)).await),
        };
        let row = step.settle(driver, props).await?;
        Ok(Offer {
            generation: row.id.generation,
            reference: row.reference(driver.schema()),
            attributes: Some(row.attributes(driver.schema())),
        })
    }
}

impl Step<'_> {
    async fn settle(&self, driver: &Driver, props: Map) -> Result<Instance, Setback> {
        let (run, cx, tenure) = (self.run, self.cx, &self.run.tenure);
        let is_live = driver.schema().is_live();
        if is_live {
            Box::pin(self.prepare(driver.schema(), &props)).await?;
        }
        let inputs = Inputs {
            fingerprint: self.fingerprint(driver, &props).await?,
            props,
        };
        let target = Target {
            type_name: self.type_name,
            schema: driver.schema(),
            inputs: &inputs,
        };
        let (mut must_replace, mut resumed) = (false, None);
        loop {
            let rows = tenure.rows(&self.place.path);
            let row = match decide(&rows, target, must_replace) {
                Move::Keep(row) if is_live => {
                    match Box::pin(self.keep_live(driver, row, &inputs)).await? {
                        Some(kept) => return Ok(kept),
                        None => row.clone(),
                    }
                }
                Move::Keep(row) => return self.keep(row, &inputs).await,
                Move::Apply(row) if self.is_left_failed(row, target) => {
                    return Err(run.fail(cx, row));
                }
                Move::Blocked(row) => return Err(run.fail(cx, row)),
                Move::Delete(row) => {
                    let mended = target.mend(row);
                    Box::pin(run.delete(cx, mended.as_ref().unwrap_or(row))).await?;
                    must_replace = false;
                    continue;
                }
                Move::Recover(row) => {
                    run.until_well(cx, |other| self.place.needs(other)).await?;
                    let may_redo = row.type_name == self.type_name
                        && row
                            .latest_inputs()
                            .is_some_and(|old| target.has_inputs(old));
                    match Box::pin(run.recover(cx, row, may_redo)).await? {
                        Done::Declined => must_replace = true,
                        Done::Abandoned(attempt) => resumed = Some(attempt),
                        Done::Finished(_) => {}
                    }
                    continue;
                }
                Move::Apply(row) => row.clone(),
                Move::Create | Move::Replace(_) => {
                    resumed = None;
                    tenure.new_instance(&self.place.path, self.type_name)?
                }
            };
            run.until_well(cx, |other| self.place.needs(other)).await?;
            match self
                .apply(driver, row, inputs.clone(), resumed.take())
                .await?
            {
                Done::Finished(row) => return Ok(*row),
                _ => must_replace = true,
            }
        }
    }

    /// A failure is tried again unasked once its inputs have changed.
    fn is_left_failed(&self, row: &Instance, target: Target<'_>) -> bool {
        let is_same = row
            .latest_inputs()
            .is_some_and(|old| target.has_inputs(old));
        is_same && self.run.leaves_failed(row)
    }

    /// A resource that has acted in this run is not asked again: it may have changed its own inputs.
    /// Nor is one whose properties are as they were, in a run that nobody asked for.
    async fn fingerprint(&self, driver: &Driver, props: &Map) -> Result<Option<String>, Setback> {
        let (run, path) = (self.run, &self.place.path);
        let has_acted = lock(&run.changed).contains(path);
        if !driver.schema().only_waits() && (has_acted || run.is_following) {
            let row = run.tenure.rows(path).pop();
            let old = row.as_deref().and_then(Instance::latest_inputs);
            if has_acted || old.is_some_and(|old| old.props == *props) {
                return Ok(old.and_then(|old| old.fingerprint.clone()));
            }
        }
        let directory =
            (run.tenure.engine.store).inside(&run.directory, &self.place.placement.folder);
        let asked = (run.tenure.mailroom).fingerprint(self.cx, driver, path, directory, props);
        match Box::pin(asked).await {
            Ok(fingerprint) => Ok(fingerprint),
            Err(_) if self.cx.interrupt().is_some() => Err(Setback::Stopped),
            Err(error) => Err(Box::pin(self.refuse(&error.to_string())).await),
        }
    }

    /// Brings the record up to date where that needs no action. Mostly there is nothing to write.
    async fn keep(&self, stored: &Instance, inputs: &Inputs) -> Result<Instance, Setback> {
        let mut row = stored.clone();
        if !row.status.is_complete() {
            row.complete();
        }
        if self.place_anew(&mut row, inputs) || !stored.status.is_complete() {
            self.run.tenure.put(self.cx, &row).await?;
        }
        self.count_unchanged();
        Ok(row)
    }

    /// Gives an instance what the declaration says now, and says whether that has to be stored.
    fn place_anew(&self, row: &mut Instance, inputs: &Inputs) -> bool {
        let placement = std::mem::replace(&mut row.placement, self.place.placement.clone());
        let old = row.applied.replace(inputs.clone());
        placement != row.placement
            || old.is_none_or(|old| old != *inputs || !same_secrecy(&old.props, &inputs.props))
    }

    fn count_unchanged(&self) {
        if !lock(&self.run.changed).contains(&self.place.path) {
            lock(&self.run.tally).unchanged += 1;
        }
    }

    async fn apply(
        &self,
        driver: &Driver,
        mut row: Instance,
        mut inputs: Inputs,
        resumed: Option<Attempt>,
    ) -> Result<Done, Setback> {
        if driver.schema().is_stoppable() && row.applied.is_none() {
            Box::pin(self.run.make_way(self.cx)).await?;
        }
        self.type_name.clone_into(&mut row.type_name);
        self.place.widen(&mut row);
        let opening = Box::pin(self.open_mailbox(driver.schema(), &row)).await?;
        if opening.is_some() {
            inputs.fingerprint = self.fingerprint(driver, &inputs.props).await?;
        }
        let action = row.next_action();
        let attempt = self
            .run
            .intend(self.cx, &mut row, action, inputs, resumed)?;
        let brief = Brief {
            opening,
            settles_at: Some(&self.place.placement),
            ..Brief::new(driver, attempt)
        };
        self.run.perform(self.cx, row, brief).await
    }

    /// Gives a handle its mailbox, which is stored with the intent.
    async fn open_mailbox(
        &self,
        schema: &Schema,
        row: &Instance,
    ) -> Result<Option<HandleRow>, Setback> {
        let tenure = &self.run.tenure;
        let has_begun = row.latest_inputs().is_some();
        if !schema.is_handle() || (has_begun && tenure.mailroom.of(&row.id).is_some()) {
            return Ok(None);
        }
        // A step that was held back at the last moment has left one that is not stored.
        tenure.mailroom.close(&row.id);
        let (token, owner) = (tenure.random_hex()?, Some(row.id.clone()));
        let prefix = match tenure
            .reception
            .open(self.cx, &tenure.engine.store, &token)
            .await
        {
            Ok(prefix) => prefix,
            Err(crate::Error::Interrupted(_)) => return Err(Setback::Stopped),
            // A supervisor has services to look after, whatever becomes of this request.
            Err(error) if tenure.is_settled() => return Err(self.refuse(&error.to_string()).await),
            Err(error) => return Err(tenure.abort(error)),
        };
        let handle = HandleRow { token, owner };
        tenure.mailroom.add(&handle, &prefix);
        Ok(Some(handle))
    }

    /// Fails the resource with no action. The record of an unfinished action is left as it is, and
    /// so is that of a resource which is being supervised.
    async fn refuse(&self, reason: &str) -> Setback {
        let tenure = &self.run.tenure;
        let stored = tenure.rows(&self.place.path).pop();
        let row = stored.map(|row| Ok(Instance::clone(&row)));
        let mut row =
            match row.unwrap_or_else(|| tenure.new_instance(&self.place.path, self.type_name)) {
                Ok(row) => row,
                Err(setback) => return setback,
            };
        let action = row.next_action();
        (row.status, row.reason) = (action.at(Phase::Failed), tenure.masked(reason));
        let failure = self.run.fail(self.cx, &row);
        if row.intent.is_none() && !tenure.wards.has(&row.id) {
            // If that fails, the fault is reported in place of this failure.
            let _ = tenure.put(self.cx, &row).await;
        }
        failure
    }
}
