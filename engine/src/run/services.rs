//! Stopping and restarting the stoppable resources, outside any walk.

use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::Attempt;
use stepclock_resources::sync::lock;

use super::action::Brief;
use super::desk::{Desk, Purpose};
use super::walk::{group, verdict};
use super::{Run, Setback, Stay, Tenure};
use crate::instance::{Followup, Instance, InstanceId};
use crate::removal::{Stage, order};
use crate::request::Pace;
use crate::status::{Action, Phase};

impl Tenure {
    /// Ends all supervision, and stops the services that are this holder's to stop: those that it
    /// started, or with `all` those that it adopted too.
    pub(super) async fn wind_up(self: &Arc<Self>, cx: &Cx, all: bool) -> Result<(), Setback> {
        // A successor on this host adopts what runs.
        let hands_over = self.terms.stay == Stay::Worker || self.is_aborted();
        let started = lock(&self.wards.started).clone();
        let rows = Vec::from_iter(lock(&self.ledger).iter().cloned());
        let goes = |row: &Instance| {
            !hands_over && self.is_stoppable(row) && (all || started.contains(&row.id))
        };
        let goes_by_id = |id: &InstanceId| {
            let row = lock(&self.ledger).get(id).cloned();
            row.is_some_and(|row| goes(&row))
        };
        // Each service is supervised until its turn, so that dropping the task kills them all.
        self.wards.close(goes_by_id);
        let stops_any = rows.iter().any(|row| goes(row));
        let mut stopped = Ok(());
        if stops_any {
            let graph = order(&rows, &lock(&self.ledger));
            let mut group = group().on_failure(stepclock::OnFailure::Continue);
            group.add_graph(&graph, |stage| async move {
                match stage {
                    Stage::Delete(id) if goes_by_id(id) => Box::pin(self.stop(cx, id)).await,
                    _ => Ok(()),
                }
            });
            stopped = verdict(&group.run(cx).await);
        }
        self.wards.close(|_| false);

        let mut has_news = false;
        if let Some(progress) = lock(&self.progress).as_mut().filter(|_| !hands_over) {
            let has_run = lock(&self.directory).is_some();
            has_news = stops_any || (has_run && progress.course.is_supervised);
            progress.course.is_supervised &= !has_run;
            match &stopped {
                Err(Setback::Failed(reason)) => {
                    (progress.status, progress.reason) =
                        (Action::Update.at(Phase::Failed), reason.to_string());
                }
                Ok(()) if stops_any && progress.status.is_complete() => {
                    progress.status = Action::Update.at(Phase::Stopped);
                }
                _ => {}
            }
        }
        if has_news {
            self.write(cx, |batch| self.add_progress(batch)).await?;
        }
        stopped
    }

    pub(super) async fn stop(self: &Arc<Self>, cx: &Cx, id: &InstanceId) -> Result<(), Setback> {
        let _pause = self.pause(cx, id).await?;
        let row = lock(&self.ledger).get(id).cloned();
        let Some(mut row) = row.as_deref().cloned() else {
            return Ok(());
        };
        let driver = self.engine.types.driver(&row.type_name);
        let (Some(driver), Some(inputs)) = (driver, row.latest_inputs()) else {
            return Ok(());
        };
        let site = Desk::new(self, driver, &row, Purpose::Errand).site(cx, Attempt::First);
        let call = driver.stop(cx, &site, &inputs.props);
        match self.notices.follow(cx, &id.path, call).await {
            // The record of an action that fell short says more.
            Ok(()) if row.intent.is_some() || row.status.phase == Phase::Stopped => Ok(()),
            Ok(()) => {
                row.stop("");
                self.put(cx, &row).await
            }
            Err(_) if cx.interrupt().is_some() => Err(Setback::Stopped),
            Err(error) => {
                self.give_up(cx, &mut row, &error);
                self.put(cx, &row).await?;
                Err(Setback::Failed(
                    format!("{}: {}", id.path, row.reason).into(),
                ))
            }
        }
    }

    /// Updates an instance with the inputs that it has, as the ruling with this number asks.
    pub(super) async fn restart(
        self: &Arc<Self>,
        cx: &Cx,
        number: i64,
        id: &InstanceId,
    ) -> Result<(), Setback> {
        self.halt.set(None);
        let pause = self.pause(cx, id).await?;
        let row = lock(&self.ledger).get(id).cloned();
        // One that was left for a holder that has gone is stale: this one starts what is stopped.
        let row = row.filter(|row| self.is_stoppable(row) && lock(&self.directory).is_some());
        let found = row.and_then(|row| {
            let driver = self.engine.types.driver(&row.type_name)?;
            Some((driver, row.latest_inputs()?.clone(), Instance::clone(&row)))
        });
        let Some((driver, inputs, mut row)) = found else {
            return self.write(cx, |batch| batch.ruled.push(number)).await;
        };
        let run = Run::new(self, Pace::default(), false);
        let action = row.next_action();
        let attempt = run.intend(cx, &mut row, action, inputs, None)?;
        row.fall_short(Phase::InProgress, Followup::Retry, String::new());
        self.put_with(cx, &row, |batch| batch.ruled.push(number))
            .await?;
        drop(pause);
        let restarted = run.perform(cx, row, Brief::new(driver, attempt)).await;
        self.stir();
        restarted.map(drop)
    }
}
