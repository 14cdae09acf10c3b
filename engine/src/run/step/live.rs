//! What a step does more for a resource of a live type.

use std::sync::Arc;

use stepclock_resources::resource::host::Driver;
use stepclock_resources::resource::{Map, Schema, Site, Value};
use stepclock_resources::sync::lock;
use stepclock_resources::text::printable;

use super::Step;
use crate::course::Duty;
use crate::instance::{Inputs, Instance};
use crate::ledger::is_within;
use crate::run::debts::followed;
use crate::run::{Setback, Stay};
use crate::status::Phase;

impl Step<'_> {
    /// Makes the resource known to the supervisor, and runs the commands that it must come after.
    pub(super) async fn prepare(&self, schema: &Schema, props: &Map) -> Result<(), Setback> {
        let (tenure, path) = (&self.run.tenure, &self.place.path);
        let followed = followed(schema, props);
        let can_change =
            |row: Arc<Instance>| row.nested || tenure.schema(&row).is_some_and(Schema::is_live);
        if let Some(stray) =
            (followed.iter()).find(|one| !tenure.rows(one).pop().is_some_and(can_change))
        {
            let (property, stray) = (
                schema.reload_property().unwrap_or_default(),
                printable(stray),
            );
            let reason = format!(
                "{property}: \"{stray}\" is not a file of this stack; write {{get_resource: NAME}}"
            );
            return Err(self.refuse(&reason).await);
        }
        {
            let mut books = lock(&tenure.books);
            (books.positions).insert(path.clone(), self.place.position.clone());
            books
                .followers
                .extend((!followed.is_empty()).then(|| path.clone()));
        }

        let is_first = self.will_stay()
            && (lock(&tenure.progress).as_mut())
                .is_some_and(|it| !std::mem::replace(&mut it.course.is_supervised, true));
        if is_first {
            tenure
                .write(self.cx, |batch| tenure.add_progress(batch))
                .await?;
        }
        if followed.is_empty() {
            return Ok(());
        }
        let comes_first = |duty: &Duty| matches!(duty, Duty::Command(path) if followed.iter().any(|one| is_within(path, one)));
        self.run.pay(self.cx, self.will_stay(), comes_first).await
    }

    fn will_stay(&self) -> bool {
        self.run.tenure.terms.stay != Stay::Once
    }

    /// Keeps a resource whose inputs are unchanged, once it is ready. Gives `None` if it has to be
    /// updated all the same.
    pub(super) async fn keep_live(
        &self,
        driver: &Driver,
        stored: &Instance,
        inputs: &Inputs,
    ) -> Result<Option<Instance>, Setback> {
        let (run, cx, tenure, id) = (self.run, self.cx, &self.run.tenure, &stored.id);
        let latest = || {
            let row = lock(&tenure.ledger).get(id).cloned();
            row.as_deref().cloned().ok_or(Setback::Stopped)
        };
        let may_look = !run.is_following && !lock(&run.changed).contains(&id.path);
        let is_stopped = stored.status.phase == Phase::Stopped;
        if !tenure.wards.has(id) && !is_stopped {
            if may_look && self.has_drifted(driver, stored, inputs).await? {
                return Ok(None);
            }
            self.keep(stored, inputs).await?;
            tenure.watch_over(cx, id);
        } else if is_stopped && may_look {
            return Ok(None);
        } else {
            if self.place_anew(&mut stored.clone(), inputs) {
                let _pause = tenure.pause(cx, id).await?;
                let mut row = latest()?;
                self.place_anew(&mut row, inputs);
                tenure.put(cx, &row).await?;
            }
            self.count_unchanged();
        }

        run.until_well(cx, |other| other == id).await?;
        if driver.schema().reload_property().is_some() {
            let reload = Duty::Reload(id.path.clone());
            run.pay(cx, self.will_stay(), |duty| *duty == reload)
                .await?;
        }
        latest().map(Some)
    }

    async fn has_drifted(
        &self,
        driver: &Driver,
        row: &Instance,
        inputs: &Inputs,
    ) -> Result<bool, Setback> {
        let (cx, tenure) = (self.cx, &self.run.tenure);
        let mut placed = row.clone();
        placed.placement = self.place.placement.clone();
        let assignment = tenure.engine.assignment(cx, &placed, &self.run.directory);
        let site = Site::new(assignment, tenure.mailroom.clone());
        let state = row.state.as_ref().map(Value::reveal);
        let call = driver.drift(cx, &site, &inputs.props, state);
        match tenure.notices.follow(cx, &row.id.path, call).await {
            Ok(drift) => Ok(drift.is_some()),
            Err(_) if cx.interrupt().is_some() => Err(Setback::Stopped),
            Err(error) => Err(self.refuse(&error.to_string()).await),
        }
    }
}
