//! Deleting what is no longer wanted.

use std::collections::HashSet;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::sync::lock;

use super::action::{Brief, resumption};
use super::walk::group;
use super::{Run, Setback};
use crate::instance::{Followup, Instance};
use crate::removal::{Stage, order, up_to};
use crate::status::{Action, Phase};

impl Run {
    /// Deletes every instance that the walk has shown to be removed or replaced.
    pub(super) async fn sweep(self: &Arc<Self>, cx: &Cx) -> Result<(), Setback> {
        let ledger = &self.tenure.ledger;
        let unwanted = lock(&self.census).unwanted(&lock(ledger));
        if unwanted.is_empty() {
            return Ok(());
        }
        let graph = order(&unwanted, &lock(ledger));
        let mut group = group();
        group.add_graph(&graph, |stage| async move {
            let row = match stage {
                Stage::Delete(id) => lock(ledger).get(id).cloned(),
                Stage::Unneeded(_) => None,
            };
            match row {
                Some(row) => Box::pin(self.delete(cx, &row)).await,
                None => Ok(()),
            }
        });
        self.judge(&group.run(cx).await)
    }

    /// Stops the services that are known to have left the stack, since a new one may want their
    /// ports. What has left with them, and needs them, is deleted while they still run.
    pub(super) async fn make_way(self: &Arc<Self>, cx: &Cx) -> Result<(), Setback> {
        let mut made = cx.wait(self.making_way.lock()).await?;
        if made.is_ok() {
            *made = self.clear_services(cx).await;
            // So that a delete which has failed here is not tried twice in one run.
            lock(&self.census).spares_removed |= made.is_err();
        }
        made.clone()
    }

    async fn clear_services(self: &Arc<Self>, cx: &Cx) -> Result<(), Setback> {
        let (tenure, ledger) = (&self.tenure, &self.tenure.ledger);
        let has_left = |row: &&Arc<Instance>| lock(&self.census).is_removed(&row.id.path);
        let is_in_the_way = |row: &&Arc<Instance>| {
            tenure.is_stoppable(row) && row.status.phase != Phase::Stopped && !row.placement.retain
        };
        let all = Vec::from_iter(lock(ledger).iter().cloned());
        let services = Vec::from_iter(all.iter().filter(is_in_the_way).filter(has_left));
        if services.is_empty() {
            return Ok(());
        }
        let left = Vec::from_iter(all.iter().filter(has_left).cloned());
        let graph = order(&left, &lock(ledger));
        let due = up_to(&graph, services.iter().map(|row| Stage::Delete(&row.id)));
        let unwanted = lock(&self.census).unwanted(&lock(ledger));
        let unwanted: HashSet<_> = unwanted.iter().map(|row| &row.id).collect();
        // A live resource may be about to get an heir, and needs no service to be deleted.
        let goes_early = |row: &Instance| {
            unwanted.contains(&row.id) && tenure.schema(row).is_some_and(|it| !it.is_live())
        };

        let mut group = group();
        group.add_graph(&graph, |stage| {
            let row = match stage {
                Stage::Delete(id) if due.contains(stage) => lock(ledger).get(id).cloned(),
                _ => None,
            };
            async move {
                match row {
                    Some(row) if is_in_the_way(&&row) => Box::pin(self.stop(cx, &row)).await,
                    Some(row) if goes_early(&row) => Box::pin(self.delete(cx, &row)).await,
                    _ => Ok(()),
                }
            }
        });
        self.judge(&group.run(cx).await)
    }

    async fn stop(&self, cx: &Cx, row: &Instance) -> Result<(), Setback> {
        self.may_start(cx)?;
        let stopped = self.tenure.stop(cx, &row.id).await;
        let row = lock(&self.tenure.ledger).get(&row.id).cloned();
        match (stopped, row) {
            (Err(Setback::Failed(_)), Some(row)) => Err(self.fail_once(cx, &row)),
            (stopped, _) => stopped,
        }
    }

    pub(super) async fn delete(
        self: &Arc<Self>,
        cx: &Cx,
        stored: &Instance,
    ) -> Result<(), Setback> {
        self.may_start(cx)?;
        let (tenure, mut row) = (&self.tenure, stored.clone());
        let Some(inputs) = stored.latest_inputs().filter(|_| !row.placement.retain) else {
            let reason = if row.placement.retain {
                "retained: only its record was dropped"
            } else {
                ""
            };
            let _pause = tenure.pause(cx, &row.id).await?;
            (row.status, row.reason) = (Action::Delete.at(Phase::Complete), reason.into());
            tenure.remove(cx, &row, |_| {}).await?;
            lock(&self.tally).deleted += usize::from(!row.nested);
            return Ok(());
        };
        let resumed = match row
            .followup()
            .filter(|_| row.status.action == Action::Delete)
        {
            Some(Followup::Resolve) => return Err(self.fail(cx, &row)),
            Some(Followup::Retry) if self.leaves_failed(&row) => return Err(self.fail(cx, &row)),
            Some(Followup::Recover) => Some(resumption(&row)),
            Some(Followup::Retry) | None => None,
        };
        let attempt = self.intend(cx, &mut row, Action::Delete, inputs.clone(), resumed)?;
        let driver = match self.driver(&row.type_name) {
            Ok(driver) => driver,
            Err(reason) => {
                row.fall_short(Phase::Failed, Followup::Retry, reason);
                let failure = self.fail(cx, &row);
                return tenure.put(cx, &row).await.and(Err(failure));
            }
        };
        self.perform(cx, row, Brief::new(driver, attempt)).await?;
        lock(&self.tally).deleted += 1;

        // Only now: a delete that is run again may need what the folder holds.
        let store = &tenure.engine.store;
        if let Some(folder) = store.folder().map(|folder| folder.of_instance(&stored.uid)) {
            // Most types never make one, and one that stays behind harms nothing.
            let _ = cx
                .shield(store.offload(cx, || std::fs::remove_dir_all(folder)))
                .await;
        }
        Ok(())
    }
}
